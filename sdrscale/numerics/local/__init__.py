"""Local-linear fits, and the iteration of MAVE, OPG and ADE on them."""
