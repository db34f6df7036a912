"""DEAP's selections, with the same choices and random numbers, from each fitness read once."""

import functools
import operator
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from deap import base, tools

from deap_neat.trees.deap_types import Individual

Individuals = Sequence[Individual]
#: Given the candidates' values in a case: how far from the best one may be, and stay.
Tolerance = Callable[[list[Any]], Any]

_COMPARISONS = "__gt__", "__le__", "__eq__", "__hash__", "dominates", "values"
_SAFE_TO_ADD = 1e300  # a median adds two values, which must not overflow
_MOST_SORTED = 20_000  # the table of dominance takes a byte for each pair of distinct fitnesses


def _are_standard(fitnesses: list[Any]) -> bool:
    """Whether there are some, and they are compared as DEAP's own class does it."""
    classes = set(map(type, fitnesses))
    return bool(classes) and all(
        getattr(class_, name, None) is getattr(base.Fitness, name)
        for class_ in classes
        for name in _COMPARISONS
    )


def tournaments(
    individuals: Individuals, k: int, tournsize: int, fit_attr: str = "fitness"
) -> list[Individual]:
    """`tools.selTournament`."""
    fitnesses = list(map(operator.attrgetter(fit_attr), individuals))
    if tournsize < 1 or k * tournsize < len(fitnesses) or not _are_standard(fitnesses):
        return list(tools.selTournament(individuals, k, tournsize, fit_attr))
    entrants = [
        (fitness.wvalues, each) for fitness, each in zip(fitnesses, individuals, strict=True)
    ]
    choose = random.choice
    rounds = range(tournsize - 1)
    winners = []
    for _ in range(k):
        best, winner = choose(entrants)
        for _ in rounds:
            values, rival = choose(entrants)
            if not values <= best:  # as DEAP's `>` is, also for NaN
                best = values
                winner = rival
        winners.append(winner)
    return winners


def _lexicase(individuals: Individuals, k: int, tolerance: Tolerance) -> list[Individual]:
    if k <= 0:
        return []
    weights = individuals[0].fitness.weights
    rows = [each.fitness.values for each in individuals]

    def survivors(candidates: Sequence[int], case: int) -> list[int]:
        values = [rows[i][case] for i in candidates]
        pairs = zip(candidates, values, strict=True)
        if weights[case] > 0:
            bar = max(values) - tolerance(values)
            return [i for i, value in pairs if value >= bar]
        bar = min(values) + tolerance(values)
        return [i for i, value in pairs if value <= bar]

    everyone = range(len(rows))
    first_survivors = functools.cache(functools.partial(survivors, everyone))
    winners = []
    for _ in range(k):
        cases = list(range(len(rows[0])))
        random.shuffle(cases)
        candidates: Sequence[int] = everyone
        for case in cases:
            if len(candidates) <= 1:
                break
            candidates = (
                first_survivors(case) if candidates is everyone else survivors(candidates, case)
            )
        winners.append(individuals[random.choice(candidates)])
    return winners


def lexicase(individuals: Individuals, k: int) -> list[Individual]:
    """`tools.selLexicase`."""
    return _lexicase(individuals, k, lambda _: 0)


def epsilon_lexicase(individuals: Individuals, k: int, epsilon: float) -> list[Individual]:
    """`tools.selEpsilonLexicase`."""
    return _lexicase(individuals, k, lambda _: epsilon)


def automatic_epsilon_lexicase(individuals: Individuals, k: int) -> list[Individual]:
    """`tools.selAutomaticEpsilonLexicase`."""
    return _lexicase(individuals, k, _median_absolute_deviation)


def _median_absolute_deviation(values: list[Any]) -> Any:
    if len(set(values)) == 1 and type(values[0]) is float and abs(values[0]) < _SAFE_TO_ADD:
        return 0.0  # as is usual once only copies of a tree are left
    median = np.median(values)
    return np.median([abs(value - median) for value in values])


def nsga2(individuals: Individuals, k: int, nd: str = "standard") -> list[Individual]:
    """`tools.selNSGA2`."""
    fronts = _fronts(individuals, k) if nd == "standard" and k > 0 else None
    if fronts is None:
        return list(tools.selNSGA2(individuals, k, nd))
    for front in fronts:
        tools.emo.assignCrowdingDist(front)
    chosen = [each for front in fronts[:-1] for each in front]
    by_crowding = sorted(fronts[-1], key=lambda each: each.fitness.crowding_dist, reverse=True)
    return chosen + by_crowding[: k - len(chosen)]


def _fronts(individuals: Individuals, k: int) -> list[list[Individual]] | None:
    """`tools.sortNondominated`, in its very order; None if the fitnesses are not plain floats."""
    if not _are_standard([each.fitness for each in individuals]):
        return None
    groups: dict[tuple[Any, ...], list[Individual]] = {}
    for each in individuals:
        groups.setdefault(each.fitness.wvalues, []).append(each)
    are_floats = all(isinstance(value, float) for values in groups for value in values)
    if not are_floats or len(set(map(len, groups))) > 1 or len(groups) > _MOST_SORTED:
        return None
    points = np.array(list(groups))
    if np.isnan(points).any():
        return None
    dominates = ~np.eye(len(points), dtype=bool)  # they are distinct, so no worse means better
    for column in points.T:
        dominates &= column[:, None] >= column
    members = list(groups.values())
    n_dominators = dominates.sum(axis=0)
    front = np.flatnonzero(n_dominators == 0)
    fronts = []
    while True:
        fronts.append([each for i in front.tolist() for each in members[i]])
        if sum(map(len, fronts)) >= min(k, len(individuals)):
            return fronts
        released = dominates[front]
        n_dominators -= released.sum(axis=0)
        following = np.flatnonzero((n_dominators == 0) & released.any(axis=0))
        # DEAP lists a point when it comes to the last of the points that dominate it.
        from_the_end = released[::-1, following].argmax(axis=0)
        front = following[np.argsort(-from_the_end, kind="stable")]
