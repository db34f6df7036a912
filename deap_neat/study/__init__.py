"""The experiments of the neat-GP paper. Comparing results needs scipy: the `study` extra."""

from deap_neat.study.methods import METHODS, Result, methods_for, run
from deap_neat.study.published import PUBLISHED
from deap_neat.study.report import compare, tables

__all__ = ["METHODS", "PUBLISHED", "Result", "compare", "methods_for", "run", "tables"]
