import sdrscale as sdr

ESTIMATORS = [sdr.AutoDimension()]
