"""Landmarks become estimates. NumPy and Numba only."""
