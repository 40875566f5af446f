import sdrscale as sdr

ESTIMATORS = [sdr.SIR(), sdr.SAVE(), sdr.DR()]
