"""A `toolbox.map` that lets an evaluator see the whole list at once."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from deap_neat.evaluation.evaluator import Evaluator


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
