"""Between DEAP's fitness objects and costs: the weighted values, negated, so less is better."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any

import numpy as np
from deap import base

from deap_neat.kernels.jit import Array
from deap_neat.toolbox.memo import map_past_memo
from deap_neat.trees.deap_types import Individual

Map = Callable[..., Iterable[Any]]


@functools.lru_cache(maxsize=64)
def is_stateless(fitness_class: Any) -> bool:
    """Whether new instances have no attributes, so that the slow __init__ can be passed over."""
    return not vars(fitness_class())


def is_standard(fitness_class: Any) -> bool:
    """Whether a fitness is nothing but its `wvalues`, which may then be set directly."""
    return is_stateless(fitness_class) and fitness_class.values is base.Fitness.values


def compares_as_deap_does(fitness_class: Any) -> bool:
    """Whether fitnesses are ordered, and dominate each other, by their `wvalues` alone."""
    names = "__lt__", "__le__", "__gt__", "__eq__", "dominates"
    return all(getattr(fitness_class, name, None) is getattr(base.Fitness, name) for name in names)


def violates_constraints(fitness: Any) -> bool:
    """Whether it is a `ConstrainedFitness` that has a violation in place of values."""
    violations = getattr(fitness, "constraint_violation", None)
    return not fitness.valid and violations is not None and sum(violations) > 0


def costs_of(individuals: Sequence[Individual]) -> Array:
    """A row for each individual. One that violates constraints has NaN, which loses to all else."""
    rows = [individual.fitness.wvalues for individual in individuals]
    lengths = set(map(len, rows))
    width = max(lengths, default=1) or n_objectives(individuals[0].fitness)
    if len(lengths) > 1 or 0 in lengths:
        rows = [_completed(individuals, i, width) for i in range(len(rows))]
    try:
        values = np.fromiter(itertools.chain.from_iterable(rows), float, len(rows) * width)
    except TypeError, ValueError:  # a value may be an array of one number
        values = np.array([_number(value) for row in rows for value in row], float)
    return -values.reshape(len(rows), width)


def _completed(individuals: Sequence[Individual], i: int, width: int) -> Any:
    fitness = individuals[i].fitness
    if violates_constraints(fitness):
        return [np.nan] * width
    if not fitness.valid:
        raise ValueError(f"individual {i} has no fitness; evaluate it first")
    if len(fitness.wvalues) != width:
        raise ValueError(
            f"individual {i} has {len(fitness.wvalues)} fitness values, and another has {width}"
        )
    return fitness.wvalues


def _number(value: Any) -> Any:
    if np.size(value) != 1:
        raise ValueError(
            f"a fitness value must be one number, not an array of the shape {np.shape(value)}"
        )
    return np.ravel(value)[0]


def n_objectives(fitness: Any) -> int:
    """Weights may be an endless iterable, so the values decide once there are any."""
    return len(fitness.wvalues) or (
        len(fitness.weights) if isinstance(fitness.weights, Sized) else 1
    )


def weights_of(fitness: Any) -> Array:
    n = n_objectives(fitness)
    weights = fitness.weights
    if isinstance(weights, Iterable):
        return np.fromiter(itertools.islice(weights, n), float)
    return np.full(n, 1.0 if weights is None else weights, float)


def declared_weights(fitness: Any) -> list[float] | None:
    """The weights, as a checkpoint compares them; None if they have no length."""
    return list(fitness.weights) if isinstance(fitness.weights, Sized) else None  # type: ignore[call-overload]


def check_length(n_values: int, fitness: Any) -> None:
    """Refuse an evaluation that gives more or fewer values than the fitness has weights."""
    if isinstance(fitness.weights, Sized) and n_values != len(fitness.weights):
        raise ValueError(
            f"evaluate gives {n_values} values, but the fitness has {len(fitness.weights)} "
            "weights. They must be as many; an evaluator's values are chosen by its `objectives`"
        )


def evaluate(individuals: Sequence[Individual], function: Callable[..., Any], map_: Map) -> None:
    """Set the individuals' fitness, as DEAP's algorithms do."""
    assign(individuals, map_past_memo(map_, function, individuals))


def assign(individuals: Sequence[Individual], results: Iterable[Any]) -> None:
    """Give each individual what `evaluate` returned for it."""
    for individual, values in zip(individuals, results, strict=True):
        try:
            individual.fitness.values = values
        except (AssertionError, TypeError) as error:
            if violates_constraints(individual.fitness):
                continue
            if not isinstance(values, Sized):
                raise TypeError(f"evaluate must return a tuple, not {values!r}") from error
            check_length(len(values), individual.fitness)
            raise


def evaluate_invalid(individuals: Sequence[Individual], toolbox: Any) -> int:
    """Evaluate the individuals that have no fitness, and count them."""
    invalid = [individual for individual in individuals if not individual.fitness.valid]
    evaluate(invalid, toolbox.evaluate, toolbox.map)
    return len(invalid)


def set_costs(individuals: Iterable[Individual], costs: Array) -> None:
    for individual, wvalues in zip(
        individuals, zip(*(-costs.T).tolist(), strict=True), strict=True
    ):
        individual.fitness.wvalues = wvalues


def inherit(child: Individual, parent: Individual) -> None:
    """Give a child its parent's fitness, with the attributes that DEAP's deepcopy would drop."""
    if is_stateless(parent.fitness.__class__):
        child.fitness.wvalues = parent.fitness.wvalues
    else:
        vars(child.fitness).update(copy.deepcopy(vars(parent.fitness)))


def reaches(costs: Array, weights: Array, target: float | Sequence[float]) -> bool:
    """Whether some row is at least as good as the target, in as many objectives as that has."""
    goals = np.atleast_1d(target)
    if len(goals) > len(weights):
        raise ValueError(f"target has {len(goals)} values, but the fitness has {len(weights)}")
    is_good_enough = (costs[:, : len(goals)] <= -goals * weights[: len(goals)]).all(axis=1)
    return bool((is_good_enough & ~np.isnan(costs).any(axis=1)).any())
