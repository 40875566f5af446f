"""Local-linear fits, and the descent of MAVE, OPG and ADE on them."""
