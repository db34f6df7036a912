"""Telling whether stored fitnesses are still what the toolbox's `evaluate` gives."""

import copy
import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.seeding import Generator, StartingStates, streams_of
from deap_neat.evaluation.evaluator import evaluator_behind, scorer_of
from deap_neat.kernels.jit import Array
from deap_neat.toolbox import fitness, individuals
from deap_neat.trees.deap_types import Individual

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
    """The costs that `evaluate` gives each member under a fixed seed.

    One that draws random numbers, or edits its argument, cannot repeat a stored fitness. But it
    repeats these for as long as it stays the same.
    """
    own_generators = Survey(toolbox.evaluate).generators
    seeded = functools.partial(_call_seeded, toolbox.evaluate, own_generators)
    return fitness.costs_of(_evaluated_clones(members, seeded, toolbox.map, own_generators))


def _call_seeded(evaluate: Any, own_generators: list[Generator], individual: Individual) -> Any:
    for stream in streams_of(own_generators):
        stream.seed(_PROBE_SEED)
    return evaluate(individual)


def evaluated_again(members: Sequence[Individual], toolbox: Any) -> list[Individual]:
    """Clones with a new fitness."""
    own_generators = Survey(toolbox.evaluate).generators
    return _evaluated_clones(members, toolbox.evaluate, toolbox.map, own_generators)


def _evaluated_clones(
    members: Sequence[Individual], evaluate: Any, map_: fitness.Map, own_generators: list[Generator]
) -> list[Individual]:
    """No random number is used up, and no constant of the members is edited."""
    if not members:
        return []
    clones = individuals.fresh_clones(members, copy.deepcopy)
    if evaluator_behind(evaluate) is None:
        individuals.give_own_constants(clones)
    states = StartingStates(streams_of(own_generators))
    try:
        fitness.evaluate(clones, evaluate, map_)
    finally:
        states.restore()
    return clones


def contents_of(members: Sequence[Individual]) -> list[list[Any]]:
    """For each tree, its functions and the values of its terminals. See `is_edited`."""
    trees = individuals.all_trees(members, members[0]) if members else []
    return [[getattr(node, "value", node) for node in tree] for tree in trees]


def is_edited(before: list[list[Any]], members: Sequence[Individual]) -> bool:
    """Whether the members' contents are other objects than they were."""
    pairs = zip(before, contents_of(members), strict=True)
    return any(len(old) != len(new) or not all(map(operator.is_, old, new)) for old, new in pairs)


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
