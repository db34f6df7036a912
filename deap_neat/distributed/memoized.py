"""Functions that remember what they made of their globals: `functools.cache`'s and numba's.

A worker keeps such a function from map to map. It has the function forget whenever what the
function reads has changed, or the origin's has been made to forget. numba is not imported here.
"""

import contextlib
import functools
import weakref
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from deap_neat.distributed.ownership import is_importable, is_users
from deap_neat.distributed.variables import Variable

CachedFunction: type = type(functools.cache(abs))

_MOST_BYTES_FROZEN = 10**6  # of a global array that numba copies into its code


def is_from_numba(thing: object) -> bool:
    """Whether numba defines this object's class."""
    return str(type(thing).__module__).startswith("numba.")


def wraps_users_function(thing: object) -> bool:
    """Whether this is what a decorator has made of a function of the user's."""
    function = getattr(thing, "__wrapped__", None)
    return isinstance(function, FunctionType) and is_users(function.__globals__.get("__name__"))


def is_memoized(thing: object) -> bool:
    """Whether this is a function of the user's under `functools.cache` or `numba.jit`."""
    is_jitted = is_from_numba(thing) and hasattr(type(thing), "recompile")
    return (is_jitted or isinstance(thing, CachedFunction)) and wraps_users_function(thing)


def is_read_in_place(value: object) -> bool:
    """Whether this is an array of which, as a global, numba freezes only the address."""
    if not isinstance(value, np.ndarray):
        return False
    return value.nbytes > _MOST_BYTES_FROZEN or not value.flags.forc


class Inputs(NamedTuple):
    """A summary of all that a memoized function reads."""

    digest: str = ""
    n_memoized: int = 0  # the memoized functions that it reaches, so more than its callees do
    has_variables: bool = False
    arrays: Sequence[object] = ()  # that compiled code reads in place


class Memo(NamedTuple):
    """A memoized function, as the origin has it."""

    function: Any
    inputs: Inputs
    n_resets: int

    def refresh(self) -> None:
        """On a worker: have the function forget what it made of other inputs."""
        known = _refreshed_for.get(self.function)
        if known == (self.inputs.digest, self.n_resets):
            return
        if known or self._may_differ_as_imported():
            _forget(self.function)
        _refreshed_for[self.function] = self.inputs.digest, self.n_resets

    def keep_arrays(self) -> None:
        """On a worker: keep the arrays alive for as long as the code that was compiled for them."""
        if self.inputs.arrays:
            for compiled in self.function.overloads.values():
                _arrays_read_by.setdefault(compiled.library, self.inputs.arrays)

    def _may_differ_as_imported(self) -> bool:
        if isinstance(self.function, CachedFunction):
            return self.inputs.has_variables or self.n_resets > 0
        was_compiled_on_import = is_importable(self.function) and not self.function._can_compile
        return bool(self.function.overloads) and (self.n_resets > 0 or not was_compiled_on_import)


_refreshed_for: weakref.WeakKeyDictionary[Any, tuple[str, int]] = weakref.WeakKeyDictionary()
_arrays_read_by: weakref.WeakKeyDictionary[Any, Sequence[object]] = weakref.WeakKeyDictionary()


class Memos(Variable):
    """Stands last among the variables. Its value is a list: of the memoized functions on the
    origin, and of a `Memo` for each on a worker."""

    @contextlib.contextmanager
    def assigned(self) -> Iterator[None]:
        """Refresh each function after those that it calls, whose code numba links into it."""
        memos: Any = self.value
        for memo in sorted(memos, key=lambda memo: memo.inputs.n_memoized):
            memo.refresh()
        try:
            yield
        finally:
            for memo in memos:
                memo.keep_arrays()


def _forget(function: Any) -> None:
    if isinstance(function, CachedFunction):
        type(function).cache_clear(function)  # type: ignore[attr-defined]
    else:
        function.recompile()


class _CountingClear:
    """Takes the place of a function's `cache_clear`, which leaves no trace of its own."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self.n_calls = 0

    def __call__(self) -> None:
        self.n_calls += 1
        _forget(self._function)


def n_resets(function: Any) -> int:
    """A number that grows when the user calls the function's `cache_clear` or `recompile`."""
    if hasattr(function, "recompile"):
        stats = function.stats
        return int(stats.cache_hits.total() + stats.cache_misses.total() - len(function.overloads))
    if not isinstance(function.cache_clear, _CountingClear):
        function.cache_clear = _CountingClear(function)
    return int(function.cache_clear.n_calls)


def frozen_globals(jitted: Any) -> Iterator[tuple[str, object]]:
    """The names and values of the globals in numba's record of what it has compiled. The record
    lacks the attributes of modules, and is empty for code that came from numba's disk cache."""
    for compiled in jitted.overloads.values():
        blocks = getattr(compiled.type_annotation, "blocks", {})
        for block in blocks.values():
            for statement in block.body:
                source = getattr(statement, "value", None)
                if is_from_numba(source) and type(source).__name__ == "Global":
                    yield source.name, source.value  # type: ignore[union-attr]
