"""The name that every layer uses for a NumPy array, and the weights of unweighted rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_ONES = np.ones(2**17)
_ONES.setflags(write=False)


def ones(n: int) -> Array:
    """Never to be written to: up to the length of a block, all callers share one array."""
    return _ONES[:n] if n <= len(_ONES) else np.ones(n)
