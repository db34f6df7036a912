"""What every numba kernel needs: compilation, hashing and random streams."""
