"""The terms in which an estimator declares what does not change its answer."""

from enum import StrEnum


class Invariance(StrEnum):
    ROW_ORDER = "row order"
    UNITS_OF_X = "shifts and units of X"
    LINEAR_MAPS_OF_X = "linear maps of X"
    UNITS_OF_Y = "shifts and units of y"
    INCREASING_MAPS_OF_Y = "increasing maps of y"
    WEIGHTS_AS_REPEATS = "weights as repeated rows"
    CHUNKING = "chunking"


class Holds(StrEnum):
    EXACTLY = "exact"
    #: Within the error of sampled rows, starts or frequencies, well below the sampling error.
    NEARLY = "nearly"
