"""Evaluators: trees are lowered to straight-line programs, and run on many cases at once."""
