"""The estimators: a base that all share, and a folder for each family."""
