import sdrscale as sdr

ESTIMATORS = [
    sdr.Fourier(),
    sdr.Fourier(n_frequencies=256),
    sdr.Fourier(n_frequencies=None, target="mean"),
    sdr.Fourier(n_frequencies=None, density="kde", bandwidth=0.8, trim=0.1),
]
