import sdrscale as sdr

ESTIMATORS = [sdr.AutoSDR(), sdr.AdditiveSDR(), sdr.SparseSIR()]
