"""Fourier methods (Zhu and Zeng, 2005): the span of the transformed gradient of the regression.

By parts, that transform is a mean over rows of (iω + g) exp(iτy + iωᵀz), where g is the gradient
of the log density of the whitened predictors z. g is estimated first. The outer products of the
transform are then summed over random frequencies, or exactly over pairs of rows, and the leading
eigenvectors are the directions. Start at `fourier.py` and `plan.py`.
"""
