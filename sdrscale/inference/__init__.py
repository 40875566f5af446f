"""How many directions, which predictors, and how sure."""
