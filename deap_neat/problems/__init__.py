"""Benchmark problems."""

from deap_neat.problems.boolean import even_parity, multiplexer

__all__ = ["even_parity", "multiplexer"]
