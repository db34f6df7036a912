"""Elementwise trees on arrays, on the vector machine; and the cache of subtrees."""
