"""Prediction: any reducer, then the link of the forward model on its scores."""
