import sdrscale as sdr

ESTIMATORS = [
    sdr.CSS(),
    sdr.CSS(sdr.DR(), loss="studentized"),
    sdr.PolynomialIndex(),
    sdr.PolynomialIndex(target="central"),
]
