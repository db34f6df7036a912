"""From DEAP fitnesses to the paper's error, and the orders in which individuals are preferred."""

import functools
import math

import numpy as np

from deap_neat.kernels.jit import Array

_HEADROOM = 4  # costs are divided by this, so that a sum of two of their differences is finite


def errors_of(costs: Array) -> Array:
    """The non-negative error to minimise that Equation 3 and the budgets assume.

    It is the cost itself where none is negative. Otherwise, as when `hits` are maximised, the
    ideal is unknown: errors are measured from a point that lies beyond the best cost by the others'
    median gap to it, so that even the best still feel the size of their species.
    """
    if costs.min(initial=0) == 0:  # so none is NaN either
        return costs
    finite = costs[np.isfinite(costs)]
    if len(finite) and finite.min() < 0:
        best = finite.min() / _HEADROOM
        gaps = np.sort(finite / _HEADROOM - best)
        n_best = np.searchsorted(gaps, 0, "right")
        median_gap = gaps[(n_best + len(gaps) - 1) // 2]
        costs = costs / _HEADROOM - best + (median_gap or 1.0)
    return np.where(np.isnan(costs), np.inf, np.maximum(costs, 0))


def mean(values: Array) -> float:
    """A mean that does not overflow."""
    with np.errstate(over="ignore"):
        total = float(np.add.reduce(values))
    return total / len(values) if math.isfinite(total) else float((values / len(values)).sum())


class Ranking:
    """Individuals from best to worst, and their errors.

    `costs` has a row for each individual: its weighted fitness values, negated, so that lower is
    better. Rows compare as DEAP compares fitnesses, objective by objective. A row with a NaN comes
    last. Ties go to the smaller tree, then to the earlier one.
    """

    def __init__(self, costs: Array, sizes: Array) -> None:
        self._first = costs[:, 0]
        self._tiebreakers = [sizes, *costs.T[:0:-1]]  # as np.lexsort takes them: the last decides
        if np.isnan(costs).any():
            broken = np.isnan(costs).any(axis=1)
            self._first = np.where(broken, np.nan, self._first)
            self._tiebreakers.append(broken)

    @functools.cached_property
    def errors(self) -> Array:
        return errors_of(self._first)

    @functools.cached_property
    def _ties(self) -> Array:
        """Indices from best to worst, were the first objective equal."""
        keys = self._tiebreakers
        if len(keys) == 1 and keys[0].max(initial=0) < 2**16:
            return keys[0].astype(np.uint16).argsort(kind="stable")  # numpy sorts these by radix
        return np.lexsort(keys)

    def order_by(self, stand_in: Array) -> Array:
        """Indices from best to worst, with a stand-in for the first objective."""
        return self._ties[stand_in[self._ties].argsort(kind="stable")]

    @functools.cached_property
    def order(self) -> Array:
        """Indices from best to worst."""
        return self.order_by(self._first)


def ranks_of(order: Array) -> Array:
    """Each index's position in `order`."""
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks
