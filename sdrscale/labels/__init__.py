"""Users' arrays and labels in, the same kind out, and the labelled result."""
