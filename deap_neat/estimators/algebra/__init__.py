"""Formulas as sums of products of powers: tidying them, fitting them, and searching among them."""
