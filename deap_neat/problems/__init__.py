"""Benchmark problems."""

from deap_neat.problems.boolean import even_parity, multiplexer
from deap_neat.problems.paper import CLASSIFICATION, REGRESSION, Problem, load
from deap_neat.problems.uci import load_uci

__all__ = [
    "CLASSIFICATION",
    "REGRESSION",
    "Problem",
    "even_parity",
    "load",
    "load_uci",
    "multiplexer",
]
