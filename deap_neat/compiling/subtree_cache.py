"""Results of subtrees, kept so that offspring need not compute what their parents did."""

import collections
import copy
import itertools
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from deap_neat.tracing.bindings import Binding, all_hold, variables_read

#: A subtree: a token for each of its nodes, in prefix order.
Key = tuple[Hashable, ...]

MISS = object()
_ENTRY_BYTES = 400  # what an entry takes besides its array, and besides the tokens in its key
_TOKEN_BYTES = 64
_BY_VALUE = int, float, complex, str, bytes, np.generic, type(None)


def _n_bytes(value: Any) -> int | None:
    """The size of a copy of a value. None for an object that might hold, or share, much more."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    is_pandas = hasattr(value, "memory_usage")
    return sys.getsizeof(value) if is_pandas or isinstance(value, _BY_VALUE) else None


class SubtreeCache:
    """When it is full, the result that was used longest ago goes. It stores and hands out copies,
    so nothing that overwrites an array can spoil it. Several threads may use it."""

    def __init__(self) -> None:
        self.n_bytes = 0
        self._entries: collections.OrderedDict[Key, tuple[Any, int]] = collections.OrderedDict()
        self._lock = threading.Lock()
        self._serial_numbers = itertools.count()
        self._objects: dict[int, tuple[weakref.ref[Any], int]] = {}
        self._functions: dict[str, tuple[Callable[..., Any], list[Binding], int]] = {}

    def get(self, key: Key) -> Any:
        """A copy of the result, or MISS."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return MISS
            self._entries.move_to_end(key)
        return copy.copy(entry[0])

    def put(self, key: Key, value: Any, budget: int) -> None:
        """Keep a copy of the result, if it fits in the budget of bytes."""
        size = _n_bytes(value)
        if size is None or (size := size + _ENTRY_BYTES + _TOKEN_BYTES * len(key)) > budget:
            return
        entry = copy.copy(value), size
        with self._lock:
            self.n_bytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = entry
            while self.n_bytes > budget:
                self.n_bytes -= self._entries.popitem(last=False)[1][1]

    def value_token(self, value: Any) -> Hashable:
        """What stands for an input in keys; None if it cannot be recognised again. Views of the
        same elements, such as `X[:, 0]` made twice, are one input."""
        if isinstance(value, _BY_VALUE):
            return type(value).__name__, repr(value)
        if type(value) is not np.ndarray:
            return self._identity(value)
        owner = value
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        address = value.__array_interface__["data"][0]
        return self._identity(owner), address, value.shape, value.strides, value.dtype

    def _identity(self, thing: Any) -> int | None:
        """A number that no other object has, unlike an id, and that keeps nothing alive."""
        objects = self._objects
        address = id(thing)
        if address not in objects:
            try:
                reference = weakref.ref(thing, lambda _: objects.pop(address, None))
            except TypeError:
                return None
            objects.setdefault(address, (reference, next(self._serial_numbers)))
        return objects[address][1]

    def function_token(self, name: str, function: Callable[..., Any]) -> Hashable:
        """What stands for a primitive, until it is replaced or a variable that it reads changes."""
        known = self._functions.get(name)
        if known is None or known[0] is not function or not all_hold(known[1]):
            known = function, variables_read(function), next(self._serial_numbers)
            self._functions[name] = known
        return known[2]
