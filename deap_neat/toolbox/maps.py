"""Maps for a toolbox, which let an evaluator see the whole list at once."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from deap_neat.distributed.maps import map_on_workers, score_on_workers
from deap_neat.evaluation.evaluator import Evaluator
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest


def evaluator_behind(function: Callable[..., Any]) -> Evaluator | None:
    """The evaluator that `function` is, or merely forwards to. A decorator or a subclass's own
    `__call__` changes the result, so neither counts."""
    while type(function) is functools.partial and not function.args and not function.keywords:
        function = function.func
    is_plain = isinstance(function, Evaluator) and type(function).__call__ is Evaluator.__call__
    return function if is_plain else None  # type: ignore[return-value]


def batch_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
    """Like `map`, as a list. One of our evaluators takes all the individuals in one call."""
    if len(iterables) == 1 and (evaluator := evaluator_behind(function)):
        return evaluator.evaluate_many(iterables[0])
    return list(map(function, *iterables))


def scoop_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
    """`batch_map`, on SCOOP's workers where that pays. It also works without a launcher.

    A function that draws from `random` or `numpy.random` finds them seeded for each item, so the
    results do not depend on the workers. It must not rely on changing its arguments or globals.
    """
    if len(iterables) == 1 and (evaluator := evaluator_behind(function)):
        return evaluator.fitnesses(
            list(iterables[0]), functools.partial(score_on_workers, evaluator)
        )
    return map_on_workers(function, list(zip(*iterables, strict=False)))


def packed_scorer(map_: Any, evaluator: Evaluator) -> Callable[[Forest], Array] | None:
    """What one of our maps does with an evaluator, as a function of packed trees."""
    if (map_ := getattr(map_, "func", map_)) is scoop_map:
        return functools.partial(score_on_workers, evaluator)
    return evaluator.score if map_ is batch_map else None
