"""Several objectives as one error: Pareto fronts and crowding, as in NSGA-II (Deb et al. 2002)."""

import moocore
import numpy as np

from deap_neat.kernels.jit import Array, helper, kernel

_LARGEST = np.finfo(float).max  # moocore is given this in the place of infinity
_MOOCORES_OBJECTIVES = 255  # it takes no more


def fronts_of(costs: Array) -> Array:
    """Each row's front: 0 if no row dominates it, 1 if only those do, and so on.

    Rows with a NaN come after all the others.
    """
    is_sound = ~np.isnan(costs).any(axis=1)
    fronts = np.zeros(len(costs), np.int64)
    if is_sound.any():
        sound = costs[is_sound].clip(-_LARGEST, _LARGEST)
        if costs.shape[1] == 1:
            fronts[is_sound] = np.unique(sound[:, 0], return_inverse=True)[1]
        elif costs.shape[1] <= _MOOCORES_OBJECTIVES:
            fronts[is_sound] = moocore.pareto_rank(sound)
        else:
            found = np.empty(len(sound), np.int64)
            _fronts_by_pairs(np.ascontiguousarray(sound), np.lexsort(sound.T), found)
            fronts[is_sound] = found
    fronts[~is_sound] = fronts.max(initial=0) + 1
    return fronts


@kernel
def _fronts_by_pairs(costs: Array, order: Array, fronts: Array) -> None:
    """A row lies one front behind the last row that dominates it. Those come earlier in `order`."""
    for place, i in enumerate(order):
        fronts[i] = 0
        for j in order[:place]:
            if fronts[j] >= fronts[i] and _dominates(costs[j], costs[i]):
                fronts[i] = fronts[j] + 1


@helper
def _dominates(a: Array, b: Array) -> bool:
    is_better = False
    for k in range(len(a)):
        if a[k] > b[k]:
            return False
        is_better |= a[k] < b[k]
    return is_better


def crowding_distances(costs: Array, fronts: Array) -> Array:
    """How much room each row has in its front: infinite at the front's ends.

    It is the mean over the objectives of the gap between its two neighbours, as a share of the
    front's extent.
    """
    distances: Array = np.zeros(len(costs))
    for values in np.ascontiguousarray(costs.T):
        _add_gaps(values, fronts, np.lexsort((values, fronts)), distances)
    distances /= costs.shape[1]
    return distances


@kernel
def _add_gaps(values: Array, fronts: Array, order: Array, distances: Array) -> None:
    """Add one objective's part. `order` sorts the rows by their fronts, and then by `values`."""
    first = 0
    while first < len(order):
        last = first
        while last + 1 < len(order) and fronts[order[last + 1]] == fronts[order[first]]:
            last += 1
        extent = values[order[last]] - values[order[first]]
        for k in range(first + 1, last):
            gap = (values[order[k + 1]] - values[order[k - 1]]) / extent
            distances[order[k]] += gap if gap > 0 else 0.0  # it may be NaN
        distances[order[first]] = distances[order[last]] = np.inf
        first = last + 1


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
