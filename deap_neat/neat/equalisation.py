"""Flat operator equalisation (Silva 2011), the paper's other bloat control.

Each generation is to have equally many trees of every size.
"""

import numpy as np

from deap_neat.kernels.jit import Array, kernel

_EFFORT = 10  # populations' worth of children that a generation may try


class Bins:
    """A generation of n that is being filled, with a bin for each size up to the parents' largest.

    It starts with the best parent, whose size and first cost are given. At most `budget` children
    are tried.
    """

    def __init__(self, n: int, largest: int, best_size: int, best_cost: float, budget: int) -> None:
        self.n_tried = 0
        self._n_free = n - 1
        self._budget = min(budget, _EFFORT * n)
        self._capacity = round(n / largest)
        self._counts = np.zeros(largest + 1, np.int64)
        self._counts[best_size] = 1
        self._best_costs = np.full(largest + 1, np.inf)
        self._best_costs[best_size] = np.fmin(best_cost, np.inf)  # NaN counts as infinite

    @property
    def n_wanted(self) -> int:
        """How many children to try next.

        Rounding, or sizes that no tree can have, may leave the bins short of a population, so the
        effort is limited.
        """
        return min(self._n_free, self._budget - self.n_tried)

    def admit(self, sizes: Array, costs: Array) -> Array:
        """The indices of the children that are accepted, judged in order."""
        last = len(self._counts) - 1
        n_beyond = max(sizes.max() - last, 0)
        counts = np.concatenate((self._counts, np.zeros(n_beyond, np.int64)))
        best_costs = np.concatenate((self._best_costs, np.full(n_beyond, np.inf)))
        accepted = np.zeros(len(sizes), bool)
        last = _admit(sizes, costs.copy(), self._capacity, last, counts, best_costs, accepted)
        self._counts = counts[: last + 1]
        self._best_costs = best_costs[: last + 1]
        self._n_free -= int(accepted.sum())
        self.n_tried += len(sizes)
        return np.flatnonzero(accepted)


@kernel
def _admit(
    sizes: Array,
    costs: Array,
    capacity: int,
    last: int,
    counts: Array,
    best_costs: Array,
    accepted: Array,
) -> int:
    """Accept a child if its bin has room, or it beats that bin's best. Returns the last bin.

    Beyond the last bin, only the best of all is accepted, and it then opens bins up to its own.
    """
    record = np.inf
    for cost in best_costs:
        record = min(record, cost)
    for child in range(len(sizes)):
        size = sizes[child]
        cost = costs[child]
        if size > last:
            accepted[child] = cost < record
        else:
            accepted[child] = counts[size] < capacity or cost < best_costs[size]
        if accepted[child]:
            last = max(last, size)
            counts[size] += 1
            if cost < best_costs[size]:
                best_costs[size] = cost
            record = min(record, best_costs[size])
    return last
