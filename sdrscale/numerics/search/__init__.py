"""Losses over subspaces, and the optimiser that searches them."""
