import sdrscale as sdr

ESTIMATORS = [
    sdr.MAVE(),
    sdr.MAVE(target="central"),
    sdr.MAVE(refine=False),
    sdr.OPG(),
    sdr.OPG(refine=False, bandwidth=1.0),
    sdr.ADE(),
]
