"""What every estimator shares: its training data, its checks and its way to a result."""
