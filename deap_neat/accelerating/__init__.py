"""`accelerate`, and faster equals of DEAP's functions. Nothing here imports numba."""
