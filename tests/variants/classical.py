import sdrscale as sdr

ESTIMATORS = [
    sdr.OLS(),
    sdr.KIR(),
    sdr.PIR(),
    sdr.CANCOR(),
    sdr.KthMoment(),
    sdr.SIRII(),
    sdr.PHD(),
    sdr.PHD(residuals=True),
    sdr.IHT(),
    sdr.SCR(),
    sdr.GCR(),
    sdr.IRE(),
]
