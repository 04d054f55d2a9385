"""Compiled inference: weights are prepared, and NumPy calls are bound, only once."""
