"""Names for DEAP's objects. It has no annotations, and `creator` makes its classes at run time."""

from typing import Any

Pset = Any  # a gp.PrimitiveSetTyped, or a list with one for each tree of an individual
Node = Any  # a gp.Primitive or a gp.Terminal
Individual = Any  # a gp.PrimitiveTree or a list of them, usually with a `fitness`
