"""The Fourier matrix, and the scores of the density that it needs."""
