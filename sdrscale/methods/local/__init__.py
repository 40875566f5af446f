"""Local regression: MAVE, OPG and ADE.

A plane is fitted to y in a Gaussian window around each of a few hundred anchors. ADE averages the
planes' gradients, OPG takes the leading axes of their outer products, and MAVE turns the basis to
lower the planes' residuals. The windows then move into the new basis, and the step is repeated: on
a sample until it settles, and then a few times on all rows. Start at `solver.py` and `steps.py`.
"""
