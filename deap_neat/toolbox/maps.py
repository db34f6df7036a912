"""Maps for a toolbox, which let an evaluator see the whole list at once."""

import functools
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

from deap_neat.distributed.maps import map_on_workers, score_on_workers
from deap_neat.distributed.pool import PoolWorkers, ScoopWorkers, Workers
from deap_neat.evaluation.evaluator import (
    Evaluator,
    ScoreMap,
    evaluator_behind,
    overrides,
    score_map,
)
from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.toolbox.memo import is_memoized, map_past_memo


def _batch_evaluator(function: Callable[..., Any], n_iterables: int) -> Evaluator[Any] | None:
    """The evaluator whose `evaluate_many` does what mapping the function would, if there is one."""
    evaluator = evaluator_behind(function) if n_iterables == 1 else None
    return None if evaluator is None or overrides(evaluator, "__call__") else evaluator


def batch_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
    """Like `map`, but one of our evaluators takes all the individuals in one call.

    :param function: An evaluator, or any other function.
    :param iterables: The arguments, as for `map`.
    :return: The results, as a list.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> trees = [gp.PrimitiveTree.from_string(text, pset) for text in ("x0", "add(x0, x0)")]
    >>> dn.batch_map(dn.NumericEvaluator(pset, [1, 2], [2, 4], metric="mae"), trees)
    [(1.5,), (0.0,)]
    """
    if len(iterables) == 1 and is_memoized(function):
        return list(map_past_memo(batch_map, function, *iterables))
    if evaluator := _batch_evaluator(function, len(iterables)):
        return evaluator.evaluate_many(iterables[0])
    return list(map(function, *iterables))


def pool_map(
    function: Callable[..., Any],
    *iterables: Iterable[Any],
    workers: int | None = None,
    executor: Executor | None = None,
) -> list[Any]:
    """`batch_map`, on several processes where that pays. It needs no launcher and no main guard.

    :param function: As for `scoop_map`, which gives the same results. It may be a lambda.
    :param iterables: The arguments, as for `map`.
    :param workers: How many processes share the work, this one included; by default, one for each
        core. With an `executor`, how many that has, if it does not say so itself.
    :param executor: Any whose workers are processes, such as Dask's or mpi4py's, in place of this
        machine's.
    :return: The results, as a list.

    >>> import deap_neat as dn
    >>> dn.pool_map(lambda x: x * x, [2, 3], workers=2)
    [4, 9]
    """
    return _map_on(PoolWorkers(workers, executor), function, *iterables)


def scoop_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
    """`batch_map`, on SCOOP's workers where that pays. It also works without a launcher.

    :param function: An evaluator, or any other function. The random generators that it can reach
        are seeded for each item, so the results do not depend on the workers. It may change an
        individual, but must not rely on changing other arguments or globals.
    :param iterables: The arguments, as for `map`.
    :return: The results, as a list.

    >>> import deap_neat as dn
    >>> dn.scoop_map(pow, [2, 3], [3, 2])
    [8, 9]
    """
    return _map_on(ScoopWorkers(), function, *iterables)


def _map_on(workers: Workers, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
    if len(iterables) == 1 and is_memoized(function):
        return list(map_past_memo(functools.partial(_map_on, workers), function, *iterables))
    evaluator = _batch_evaluator(function, len(iterables))
    if evaluator is None:
        return map_on_workers(workers, function, list(zip(*iterables, strict=False)))
    token = score_map.set(functools.partial(score_on_workers, workers))
    try:
        return evaluator.evaluate_many(iterables[0])
    finally:
        score_map.reset(token)


def _bare(map_: Callable[..., Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """A map without the partials around it, and the keywords that they give it."""
    keywords: dict[str, Any] = {}
    while type(map_) is functools.partial and not map_.args:
        keywords = map_.keywords | keywords
        map_ = map_.func
    return map_, keywords


def workers_of(map_: Callable[..., Any]) -> Workers:
    """Where whole runs go: to the workers of a `pool_map`, or for any other map, to SCOOP's."""
    function, keywords = _bare(map_)
    return PoolWorkers(**keywords) if function is pool_map else ScoopWorkers()


def score_map_of(map_: Callable[..., Any]) -> ScoreMap | None:
    """What one of our maps does with packed trees; None for any other map."""
    function, _ = _bare(map_)
    if function is pool_map or function is scoop_map:
        return functools.partial(score_on_workers, workers_of(map_))
    return Scorer.score if function is batch_map else None
