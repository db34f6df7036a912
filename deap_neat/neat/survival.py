"""Who lives on: the dynamic depth limit, and replacement of the worst parents."""

import numpy as np

from deap_neat.kernels.jit import Array, kernel
from deap_neat.neat.ranking import Ranking, ranks_of


def dynamic_depth(depths: Array, costs: Array, n_parents: int, limit: int) -> tuple[Array, int]:
    """The limit of Silva and Costa (2009), for parents followed by their children.

    Children are judged in order of birth. One that is deeper than the limit raises it if it is
    strictly fitter than all before it, and is rejected otherwise. Returns the rejected children's
    indices among the children, and the new limit. A limit of 0 starts at the parents' depth.
    """
    limit = limit or int(depths[:n_parents].max(initial=1))
    ranks = ranks_of(Ranking(costs, np.zeros(len(costs))).order)
    is_record = (ranks == np.minimum.accumulate(ranks))[n_parents:]
    depths = depths[n_parents:]
    limits = np.maximum.accumulate(np.where(is_record, np.maximum(depths, limit), limit))
    return np.flatnonzero(depths > limits), int(limits.max(initial=limit))


def survivors(ranking: Ranking, shared: Array, n_parents: int, p_worst: float) -> Array:
    """The next population, as ascending indices into parents followed by children.

    The worst parents by shared fitness give way to the best children. The fittest of all stays.
    """
    best = ranking.order[0]
    n_new = min(int(p_worst * n_parents), len(shared) - n_parents)
    n_new = max(n_new, 1) if best >= n_parents else min(n_new, n_parents - 1)
    stays = np.zeros(len(shared), bool)
    _mark_survivors(ranking.order_by(shared), best, n_parents, n_new, stays)
    [indices] = stays.nonzero()
    return indices


@kernel
def _mark_survivors(order: Array, best: int, n_parents: int, n_new: int, stays: Array) -> None:
    """The best, and those first in `order`, until there are n_new children among n_parents."""
    stays[best] = True
    places_for_parents = n_parents - n_new - (best < n_parents)
    places_for_children = n_new - (best >= n_parents)
    for i in order:
        if i == best:
            continue
        if i < n_parents:
            stays[i] = places_for_parents > 0
            places_for_parents -= 1
        else:
            stays[i] = places_for_children > 0
            places_for_children -= 1
