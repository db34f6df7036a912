"""`compile`: what `gp.compile` gives, faster, on scalars, on arrays and inside numba."""
