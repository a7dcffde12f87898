"""Observations become estimates. NumPy and Numba only."""
