"""Telling whether stored fitnesses are still what the toolbox's `evaluate` gives."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.evaluation.evaluator import evaluator_behind, scorer_of
from deap_neat.kernels import generators
from deap_neat.kernels.jit import Array
from deap_neat.toolbox import fitness, individuals
from deap_neat.trees.vocabulary import Individual

_PROBE_SIZE = 16
_PROBE_SEED = 0
_ROUNDING = 1e-4  # the relative difference in a fitness that another CPU's rounding may make
# Rounding can make all the difference to a few trees, such as those that divide by nearly 0.
_LEAST_SHARE_ALIKE = 0.8


def fingerprint(evaluate: Any) -> list[str] | None:
    """The metric's name and a checksum of the cases, if `evaluate` is one of our evaluators."""
    evaluator = evaluator_behind(evaluate)
    if evaluator is None:
        return None
    metric = evaluator.metric if isinstance(evaluator.metric, str) else "a function"
    return [metric, scorer_of(evaluator).digest()]


def probe(members: Sequence[Individual], toolbox: Any) -> Array:
    """The costs of a few members under a fixed seed.

    An `evaluate` that draws random numbers cannot repeat a stored fitness, but it repeats these.
    """
    step = -(-len(members) // _PROBE_SIZE)
    clones = individuals.fresh_clones(members[::step], copy.deepcopy)
    with generators.restored():
        generators.seed_all(_PROBE_SEED)
        fitness.evaluate(clones, toolbox.evaluate, map)
    return fitness.costs_of(clones)


def evaluated_again(members: Sequence[Individual], toolbox: Any) -> list[Individual]:
    """Clones with a new fitness. No random number is used up."""
    if not members:
        return []
    clones = individuals.fresh_clones(members, copy.deepcopy)
    with generators.restored():
        fitness.evaluate(clones, toolbox.evaluate, toolbox.map)
    return clones


def take_over(clones: Sequence[Individual], members: Sequence[Individual]) -> None:
    """Give clones the species of their originals, and all else that the run keeps on those."""
    for clone, member in zip(clones, members, strict=True):
        for name in vars(member).keys() & individuals.RUN_ATTRIBUTES:
            setattr(clone, name, getattr(member, name))


def are_equal(stored: Array, now: Array) -> bool:
    return np.array_equal(stored, now, equal_nan=True)


def differ_beyond_rounding(stored: Array, now: Array) -> bool:
    if stored.shape != now.shape:
        return True
    are_alike = np.isclose(stored, now, rtol=_ROUNDING, atol=0, equal_nan=True).all(axis=1)
    return bool(are_alike.mean() < _LEAST_SHARE_ALIKE)
