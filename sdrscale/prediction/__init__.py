"""Prediction: any reducer, then a local-linear fit on its scores."""
