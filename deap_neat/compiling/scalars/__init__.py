"""Pure trees on single numbers, with the very values, types and errors that Python gives."""
