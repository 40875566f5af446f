"""Each method straight from its formula, slow and obvious. Nothing here imports sdrscale."""
