"""What every numba kernel needs: compilation, raw memory, hashing, random streams and threads."""
