import sdrscale as sdr

ESTIMATORS = [sdr.AutoSDR(), sdr.SparseSIR()]
