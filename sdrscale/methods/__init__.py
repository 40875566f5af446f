"""The estimator base, then one file for each method."""
