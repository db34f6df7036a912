"""The size limit: a tree may be only a little larger than the one that gives most for its size.

That tree is the bargain. A larger one takes its place, and so raises the limit, only by an error
that is lower in proportion. This rule is not the paper's.
"""

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.neat.ranking import errors_of

#: A tree's price is its error times its size plus this. So two more nodes on a small tree have to
#: take a hundredth off its error.
BASE_SIZE = 200
#: The nodes by which a tree may exceed the bargain. It is the room in which the search goes on.
SLACK = 30
#: A score has no known ideal. It is taken to lie beyond the best score, by this share of that.
IDEAL_MARGIN = 0.1


class SizeLimit:
    """The limit for some trees, given a column of costs for each objective.

    Each objective has its own bargain, and the largest of those sets the limit.
    """

    def __init__(self, costs: Array, sizes: Array) -> None:
        #: Indices of trees, one for each objective.
        self.bargains = [_bargain(column, sizes) for column in costs.T]
        self.most_nodes = int(sizes[self.bargains].max()) + SLACK
        #: Each tree's size over the limit; 1 for those within it.
        self.excess: Array = np.maximum(sizes / self.most_nodes, 1)

    @property
    def penalties(self) -> Array:
        """What each tree's shared fitness is multiplied by."""
        return self.excess * self.excess


def _bargain(costs: Array, sizes: Array) -> int:
    """The index of the tree with the lowest price; of several, the smallest."""
    with np.errstate(over="ignore"):
        prices = _errors(costs) * (sizes + BASE_SIZE)
    cheapest = np.flatnonzero(prices == prices.min())
    return int(cheapest[sizes[cheapest].argmin()])


def _errors(costs: Array) -> Array:
    """Unlike the errors of sharing, these do not shrink as a population of scores converges."""
    is_finite = np.isfinite(costs)
    best = costs.min(where=is_finite, initial=0)
    if best == 0:
        return errors_of(costs)
    errors = costs - best + IDEAL_MARGIN * -best
    return np.where(np.isnan(errors), np.inf, np.maximum(errors, 0))
