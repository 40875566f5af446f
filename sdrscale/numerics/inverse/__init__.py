"""What single inverse-regression methods need beyond the shared moments."""
