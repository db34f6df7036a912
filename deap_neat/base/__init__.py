"""Packed trees, and a primitive set read into a table. Imports nothing from the layers above."""
