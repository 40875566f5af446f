"""Serial Numba loops over plain arrays."""
