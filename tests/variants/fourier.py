import sdrscale as sdr

ESTIMATORS = [
    sdr.Fourier(),
    sdr.Fourier(target="mean", density="normal", n_frequencies=None),
    sdr.Fourier(density="kde", n_frequencies=None, bandwidth=0.8, trim=0.1),
]
