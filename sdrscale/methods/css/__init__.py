"""Central solution spaces (Dong, 2009): moment methods for curved predictors.

For a trial span η, x is regressed on monomials of ηᵀx, and the loss is the gap between a moment
method's contrasts of x and those of the fit. The loss has many minima, so several starts descend
on a sample, y chooses among their ends, and a few passes over all rows finish the winner.
`PolynomialIndex`, the polynomial fit of y that guides this search, is an estimator too. Start at
`css.py`.
"""
