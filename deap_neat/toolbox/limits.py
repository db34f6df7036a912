"""Finding the `gp.staticLimit`s that a user put on an operator, so that none is lost."""

import functools
import inspect
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import Individual

Operator = Callable[..., Any]

_LIMIT_CODE = gp.staticLimit(len, 0)(len).__code__
_HEIGHT = repr(operator.attrgetter("height"))


@dataclass(frozen=True)
class EachTree:
    """A key written for one tree, applied to an individual that may have several."""

    key: Callable[[Any], Any]

    def __call__(self, individual: Individual) -> Any:
        return max(map(self.key, trees_of(individual)))


class Limit(NamedTuple):
    key: Callable[[Any], Any]
    max_value: Any

    def exceeded(self, forest: Forest, individuals: Callable[[], list[Individual]]) -> Array:
        key = self.key.key if isinstance(self.key, EachTree) else self.key
        if repr(key) == _HEIGHT:
            return np.asarray(forest.depths - 1 > self.max_value)
        if key is len and forest.n_trees == 1:
            return np.asarray(forest.sizes > self.max_value)
        return np.array(
            [self.key(individual) > self.max_value for individual in individuals()], bool
        )


def is_deaps(function: Operator) -> bool:
    """DEAP's own operators take single trees, and never edit a node in place."""
    return getattr(function, "__module__", None) == gp.__name__ and not getattr(
        function, "__closure__", None
    )


def _closure(function: Operator) -> dict[str, Any]:
    if not inspect.isfunction(function) or not function.__closure__:
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def peel(registered: Operator) -> tuple["functools.partial[Any]", list[Limit]]:
    """A toolbox operator without its outer static limits, and those limits."""
    bound = functools.partial(registered)
    while isinstance(inner := bound.func, functools.partial):
        keywords = inner.keywords | bound.keywords
        bound = functools.partial(inner.func, *inner.args, *bound.args, **keywords)
    function, limits = bound.func, []
    while getattr(function, "__code__", None) is _LIMIT_CODE:
        cells = _closure(function)
        function = cells["func"]
        limits.append(Limit(cells["key"], cells["max_value"]))
    if is_deaps(function):
        limits = [Limit(EachTree(key), max_value) for key, max_value in limits]
    return functools.partial(function, *bound.args, **bound.keywords), limits


def limits_to_keep(registered: Operator) -> list[Limit]:
    """Every static limit on a `mate` that is about to be replaced, however deeply it is wrapped."""
    core, limits = peel(registered)
    pending, seen = [core.func], []
    while pending:
        if (function := pending.pop()) not in seen:
            seen.append(function)
            bare, inner_limits = peel(function)
            limits += inner_limits
            wrapped = [*_closure(bare.func).values(), getattr(bare.func, "__wrapped__", None)]
            pending += [f for f in wrapped if inspect.isfunction(f) or type(f) is functools.partial]
    if len(seen) > 1:
        warnings.warn(
            "toolbox.mate is replaced. Its static limits are kept, but not its other decorators: "
            "apply those after deap_neat.register, or pass crossover='keep'",
            stacklevel=3,
        )
    return limits
