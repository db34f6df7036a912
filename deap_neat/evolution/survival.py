"""The schemes for choosing survivors. A new one is a function and a row of SURVIVALS."""

from collections.abc import Callable

import numpy as np

from deap_neat.evolution.population import Population, is_first_occurrence
from deap_neat.evolution.run_view import RunView
from deap_neat.kernels.jit import Array
from deap_neat.neat import pareto, survival
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.size_limit import SizeLimit

#: Given n parents followed by their offspring, shared over all of them: n indices of survivors.
Survival = Callable[[RunView, Population, int], Array]


def worst_parents_give_way(run: RunView, everyone: Population, n: int) -> Array:
    """The paper's: the worst `p_worst` of the parents give way to the best offspring."""
    ranking = run.rank(everyone)
    chosen = survival.survivors(ranking, everyone.shared, n, run.settings.p_worst)
    if limit := run.size_limit(everyone):
        return _with_bargain(chosen, limit, ranking, everyone.shared)
    return chosen


def offspring_replace_parents(run: RunView, everyone: Population, n: int) -> Array:
    """The parents give way to every child within the size limit. The fittest individual stays."""
    ranking = run.rank(everyone)
    limit = run.size_limit(everyone)
    if limit is None:
        return survival.survivors(ranking, everyone.shared, n, p_worst=1.0)
    is_too_large = limit.excess > 1
    n_new = np.count_nonzero(~is_too_large[n:])
    shared = np.where(is_too_large, np.inf, everyone.shared)
    chosen = survival.survivors(ranking, shared, n, p_worst=(n_new + 0.5) / n)  # it rounds down
    return _with_bargain(chosen, limit, ranking, shared)


def _with_bargain(chosen: Array, limit: SizeLimit, ranking: Ranking, shared: Array) -> Array:
    """The first objective's bargain survives too, in the place of the worst but the fittest."""
    bargain = limit.bargains[0]
    others = np.flatnonzero(chosen != ranking.order[0])
    if bargain not in chosen and len(others):
        chosen[others[shared[chosen[others]].argmax()]] = bargain
    return chosen


def front_then_shared_fitness(run: RunView, everyone: Population, n: int) -> Array:
    """The Pareto front, its least crowded points first; and then the best by shared fitness."""
    errors = everyone.pareto_ranking.errors
    is_on_front = errors < 2
    order = np.lexsort(
        (everyone.sizes, np.where(is_on_front, errors, everyone.shared), ~is_on_front)
    )
    return np.sort(order[:n])


def users_choice(run: RunView, everyone: Population, n: int) -> Array:
    """The toolbox's `select` among parents and offspring, as in `eaMuPlusLambda`.

    Of trees with equal fitness it is offered only the smallest, as long as that leaves n. If it
    takes one twice, the fittest individual, as DEAP compares them, has the second place.
    """
    is_repeat = pareto.is_repeat(everyone.costs, everyone.sizes)
    is_nan = np.isnan(everyone.costs).any(axis=1)
    order = np.lexsort((everyone.sizes, is_repeat, is_nan))
    candidates = order[: max(np.count_nonzero(~is_repeat & ~is_nan), n)]
    chosen = run.users_selection(everyone, candidates, n)
    fittest = everyone.ranking.order[0]
    is_first = is_first_occurrence(chosen)
    if fittest not in chosen and not is_first.all():
        chosen[is_first.argmin()] = fittest
    return chosen


SURVIVALS: dict[str, Survival] = {
    "species": worst_parents_give_way,
    "generational": offspring_replace_parents,
    "pareto": front_then_shared_fitness,
    "keep": users_choice,
}
