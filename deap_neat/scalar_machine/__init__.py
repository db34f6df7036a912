"""The scalar machine: pure trees on single numbers, with the values and types that Python gives."""
