"""Several objectives as one error: Pareto fronts and crowding, as in NSGA-II (Deb et al. 2002)."""

import moocore
import numpy as np

from deap_neat.kernels.jit import Array


def fronts_of(costs: Array) -> Array:
    """Each row's front: 0 if no row dominates it, 1 if only those do, and so on.

    Rows with a NaN come after all the others.
    """
    is_sound = ~np.isnan(costs).any(axis=1)
    fronts = np.zeros(len(costs), np.int64)
    if is_sound.any():
        sound = np.nan_to_num(costs[is_sound])  # infinities become the largest floats
        if costs.shape[1] == 1:
            fronts[is_sound] = np.unique(sound[:, 0], return_inverse=True)[1]
        else:
            fronts[is_sound] = moocore.pareto_rank(sound)
    fronts[~is_sound] = fronts.max(initial=0) + 1
    return fronts


def crowding_distances(costs: Array, fronts: Array) -> Array:
    """How much room each row has in its front: infinite at the front's ends.

    It is the mean over the objectives of the gap between its two neighbours, as a share of the
    front's extent.
    """
    distances: Array = np.zeros(len(costs))
    for values in costs.T:
        order = np.lexsort((values, fronts))
        ordered = values[order]
        is_first = np.diff(fronts[order], prepend=-1) != 0
        is_last = np.roll(is_first, -1)
        with np.errstate(all="ignore"):
            extents = (ordered[is_last] - ordered[is_first])[np.cumsum(is_first) - 1]
            gaps = (np.roll(ordered, -1) - np.roll(ordered, 1)) / extents
        distances[order] += np.where(is_first | is_last, np.inf, np.fmax(gaps, 0))
    distances /= costs.shape[1]
    return distances


def is_repeat(costs: Array, sizes: Array) -> Array:
    """Whether each row equals that of a smaller tree, or of an earlier one of its size."""
    order = np.lexsort((sizes, *costs.T))
    repeats = np.zeros(len(costs), bool)
    repeats[order[1:]] = (costs[order[1:]] == costs[order[:-1]]).all(axis=1)
    return repeats


def pareto_errors(costs: Array, sizes: Array) -> Array:
    """An error for each row, from 1 up: its front's number, and up to a half more for crowding.

    A row that repeats another comes after all that do not, so that copies cannot fill the
    population. One with a NaN has an infinite error.
    """
    repeats = is_repeat(costs, sizes)
    fronts = fronts_of(costs)
    room = np.zeros(len(costs))
    room[~repeats] = crowding_distances(costs[~repeats], fronts[~repeats])
    errors = 1 + fronts + repeats * (fronts.max(initial=0) + 1) + 1 / (2 + room)
    return np.where(np.isnan(costs).any(axis=1), np.inf, errors)
