"""Keeping a hall of fame or a Pareto front up to date, with as few new objects as will do."""

from typing import Any

import numpy as np
from deap import tools

from deap_neat.kernels.jit import Array
from deap_neat.neat import pareto
from deap_neat.toolbox import fitness
from deap_neat.trees.vocabulary import Individual

Archive = Any  # a tools.HallOfFame, a tools.ParetoFront, anything else with their `update`, or None


def update(archive: Archive, members: list[Individual]) -> None:
    """DEAP counts a NaN as better than anything, so its archives must never see one."""
    if archive is not None and members:
        is_sound = ~np.isnan(fitness.costs_of(members)).any(axis=1)
        archive.update([members[i] for i in np.flatnonzero(is_sound).tolist()])


def may_enter(archive: Archive, costs: Array, fitness_class: type) -> Array:
    """The indices of the rows that have to be offered to an archive."""
    if not fitness.compares_as_deap_does(fitness_class):
        return np.arange(len(costs))
    if type(archive) is tools.HallOfFame and len(archive) >= max(archive.maxsize, 1):
        worst = fitness.costs_of([archive[-1]])[0, 0]
        may_win_a_tie = costs.shape[1] > 1
        return np.flatnonzero(costs[:, 0] <= worst if may_win_a_tie else costs[:, 0] < worst)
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
