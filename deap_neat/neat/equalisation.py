"""Flat operator equalisation (Silva 2011), the paper's other bloat control: each generation is to
have equally many trees of every size."""

import numpy as np

from deap_neat.kernels.jit import Array, kernel

_EFFORT = 10  # populations' worth of children that a generation may try


class Bins:
    """A generation that is being filled, with a bin for each size up to the parents' largest.
    It starts with the best parent, whose size and first cost are given."""

    def __init__(self, n: int, largest: int, best_size: int, best_cost: float, budget: int) -> None:
        self.places, self.n_tried, self._budget = n - 1, 0, min(budget, _EFFORT * n)
        self._capacity = round(n / largest)
        self._counts, self._best = np.zeros(largest + 1, np.int64), np.full(largest + 1, np.inf)
        self._counts[best_size], self._best[best_size] = 1, np.fmin(best_cost, np.inf)

    @property
    def n_wanted(self) -> int:
        """How many children to try next. Rounding, or sizes that no tree can have, may leave the
        bins short of a population, so the effort is limited."""
        return min(self.places, self._budget - self.n_tried)

    def admit(self, sizes: Array, costs: Array) -> Array:
        """The indices of the children that are accepted, judged in order."""
        extra = 0, max(sizes.max() + 1 - len(self._counts), 0)
        last = len(self._counts) - 1
        counts, best = (
            np.pad(self._counts, extra),
            np.pad(self._best, extra, constant_values=np.inf),
        )
        accepted = np.zeros(len(sizes), bool)
        last = _admit(sizes, costs.copy(), self._capacity, last, best.min(), counts, best, accepted)
        self._counts, self._best = counts[: last + 1], best[: last + 1]
        self.places, self.n_tried = self.places - accepted.sum(), self.n_tried + len(sizes)
        return np.flatnonzero(accepted)


@kernel
def _admit(
    sizes: Array,
    costs: Array,
    capacity: int,
    last: int,
    record: float,
    counts: Array,
    best: Array,
    accepted: Array,
) -> int:
    """A child is accepted if its bin has room, or it beats that bin's best; beyond the last bin,
    only if it is the best of all, and it then opens bins up to its own."""
    for child in range(len(sizes)):
        size, cost = sizes[child], costs[child]
        if cost < record if size > last else counts[size] < capacity or cost < best[size]:
            accepted[child], last = True, max(last, size)
            counts[size] += 1
            best[size] = cost if cost < best[size] else best[size]
            record = min(record, best[size])
    return last
