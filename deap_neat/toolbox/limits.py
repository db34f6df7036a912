"""Finding the `gp.staticLimit`s that a user put on an operator, so that none is lost."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from deap import gp

from deap_neat.accelerating.cloning import is_height
from deap_neat.accelerating.replacing import LIMIT_CODE, original_of
from deap_neat.kernels.jit import Array
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.forest import Forest
from deap_neat.trees.packing import trees_of

Operator = Callable[..., Any]


@dataclass(frozen=True)
class EachTree:
    """A key written for one tree, applied to an individual that may have several."""

    key: Callable[[Any], Any]

    def __call__(self, individual: Individual) -> Any:
        return max(map(self.key, trees_of(individual)))


class Limit(NamedTuple):
    """The arguments of a `gp.staticLimit`."""

    key: Callable[[Any], Any]
    max_value: Any

    @property
    def _bare_key(self) -> Callable[[Any], Any]:
        return self.key.key if isinstance(self.key, EachTree) else self.key

    @property
    def is_on_height(self) -> bool:
        return is_height(self._bare_key)

    def is_on_size(self, n_trees: int) -> bool:
        return self._bare_key is len and n_trees == 1

    def exceeded(self, forest: Forest, individuals: Callable[[], list[Individual]]) -> Array:
        """A mask over a forest. Only a key of the user's own needs the forest's `individuals`."""
        if self.is_on_height:
            return np.asarray(forest.depths - 1 > self.max_value)
        if self.is_on_size(forest.n_trees):
            return np.asarray(forest.sizes > self.max_value)
        return np.array([self.key(each) > self.max_value for each in individuals()], bool)


class Bound(Protocol):
    """A `functools.partial`. As the type of a field, mypy would take that for a method."""

    @property
    def func(self) -> Operator: ...

    @property
    def args(self) -> tuple[Any, ...]: ...

    @property
    def keywords(self) -> dict[str, Any]: ...

    def __call__(self, *args: Any, **keywords: Any) -> Any: ...


class Limited(NamedTuple):
    """A toolbox operator, taken apart."""

    bound: Bound  # the function inside the static limits, with its arguments
    limits: list[Limit]  # from the outermost in

    @property
    def function(self) -> Operator:
        return self.bound.func


def is_deaps(function: Operator) -> bool:
    """DEAP's own operators take single trees, and never edit a node in place."""
    is_wrapper = bool(getattr(function, "__closure__", None))
    return getattr(function, "__module__", None) == gp.__name__ and not is_wrapper


def _closure(function: Operator) -> dict[str, Any]:
    if not inspect.isfunction(function) or not function.__closure__:
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def peel(registered: Operator) -> Limited:
    """Separate an operator from the partials and the static limits around it."""
    function = registered
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    limits = []
    while True:
        function = original_of(function)
        if isinstance(function, functools.partial):
            args = function.args + args
            keywords = function.keywords | keywords
            function = function.func
        elif getattr(function, "__code__", None) == LIMIT_CODE:
            cells = _closure(function)
            limits.append(Limit(cells["key"], cells["max_value"]))
            function = cells["func"]
        else:
            break
    if is_deaps(function):
        limits = [Limit(EachTree(key), max_value) for key, max_value in limits]
    return Limited(functools.partial(function, *args, **keywords), limits)


def wrapped_operators(registered: Operator) -> list[Limited]:
    """An operator, and every function that its decorators close over, however deeply."""
    found: list[Limited] = []
    seen: list[Operator] = []
    pending = [registered]
    while pending:
        if (function := pending.pop()) not in seen:
            seen.append(function)
            found.append(peel(function))
            bare = found[-1].function
            inner = [*_closure(bare).values(), getattr(bare, "__wrapped__", None)]
            pending += [
                f for f in inner if inspect.isfunction(f) or isinstance(f, functools.partial)
            ]
    return found


def with_limits(function: Operator, limits: list[Limit]) -> Operator:
    """The reverse of `peel`, for a bare function."""
    for limit in reversed(limits):
        function = gp.staticLimit(*limit)(function)
    return function
