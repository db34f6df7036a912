"""Whole runs that stay packed: no Python object is made for an offspring."""
