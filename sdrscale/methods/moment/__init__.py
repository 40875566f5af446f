"""Moment methods: directions from the moments of X against functions of y.

One pass sums x and x xᵀ against slices, powers or splines of y, and whitens them. A method turns
those moments into a list of contrasts A_k, and the directions are the leading eigenvectors of the
candidate matrix Σ A_k A_kᵀ. The sums merge, which gives `partial_fit`, and their derivative gives
the tests and standard errors in `theory.py`. Start at `base.py`, then `sir.py`.
"""

from sdrscale.methods.moment.base import MomentMethod

__all__ = ["MomentMethod"]
