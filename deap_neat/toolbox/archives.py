"""Keeping a hall of fame or a Pareto front up to date, with as few new objects as will do."""

import copy
import operator
from typing import Any

import numpy as np
from deap import tools

from deap_neat.evolution.population import Population
from deap_neat.kernels.jit import Array
from deap_neat.neat import pareto
from deap_neat.toolbox import fitness, individuals
from deap_neat.trees.deap_types import Individual

Archive = Any  # a tools.HallOfFame, a tools.ParetoFront, anything else with their `update`, or None


def update(archive: Archive, members: list[Individual]) -> None:
    """DEAP counts a NaN as better than anything, so its archives must never see one."""
    if archive is not None and members:
        is_sound = ~np.isnan(fitness.costs_of(members)).any(axis=1)
        sound = [members[i] for i in np.flatnonzero(is_sound).tolist()]
        if type(archive) is tools.HallOfFame:
            _update_hall_of_fame(archive, sound)
        else:
            archive.update(sound)


def _update_hall_of_fame(hall: Archive, members: list[Individual]) -> None:
    """As its own `update`; but of equally fit individuals it keeps the smallest, not the first."""
    if not members:
        return
    famous = {id(each) for each in hall}
    everyone = [*hall, *members]
    by_size = [everyone[i] for i in individuals.sizes_of(everyone).argsort(kind="stable").tolist()]
    kept: list[Individual] = []
    for each in sorted(by_size, key=operator.attrgetter("fitness"), reverse=True):
        if len(kept) == hall.maxsize:
            break
        unknown = [other for other in kept if not famous >= {id(each), id(other)}]
        if not any(hall.similar(each, other) for other in unknown):
            kept.append(each)
    refill(hall, [each if id(each) in famous else copy.deepcopy(each) for each in kept])


def may_enter(archive: Archive, offspring: Population, fitness_class: type) -> Array:
    """The indices of the offspring that have to be offered to an archive."""
    costs = offspring.costs
    if not fitness.compares_as_deap_does(fitness_class):
        return np.arange(len(costs))
    if type(archive) is tools.HallOfFame and len(archive) >= max(archive.maxsize, 1):
        worst = fitness.costs_of([archive[-1]])[0, 0]
        is_smaller = offspring.sizes < individuals.sizes_of([archive[-1]])
        may_win_a_tie = is_smaller | (costs.shape[1] > 1)
        return np.flatnonzero((costs[:, 0] < worst) | (may_win_a_tie & (costs[:, 0] == worst)))
    if type(archive) is tools.ParetoFront:
        rivals = fitness.costs_of(archive.items).reshape(len(archive), costs.shape[1])
        return np.flatnonzero(pareto.fronts_of(np.vstack((costs, rivals)))[: len(costs)] == 0)
    return np.arange(len(costs))


def refill(archive: Archive, members: list[Individual]) -> None:
    """Make these individuals, which are in its order, the whole of an archive."""
    archive.items[:] = members
    archive.keys[:] = [member.fitness for member in reversed(members)]


def evaluate_again(archive: Archive, toolbox: Any) -> int:
    """Give an archive's members the fitness of the present `evaluate`. Returns their number."""
    if not isinstance(archive, tools.HallOfFame):
        return 0
    members = list(map(toolbox.clone, archive))
    fitness.evaluate(members, toolbox.evaluate, toolbox.map)
    archive.clear()
    update(archive, members)
    return len(members)
