"""Noticing, within nanoseconds, that a variable which compiled primitives read has changed.

Up to Python 3.13 a dict holds a version number that every change advances, so one comparison
covers all the globals of a module. Only if that differs are the variables looked up.
"""

import ctypes
import sys
import types
from collections.abc import Iterable

import numpy as np

from deap_neat.kernels import cpython
from deap_neat.kernels.cpython import NULL
from deap_neat.kernels.jit import gil_kernel, helper
from deap_neat.kernels.memory import WORD, Address, offset_of, record_at, word_at
from deap_neat.tracing.bindings import MISSING, Binding

_WATCH = np.dtype([(name, np.int64) for name in ("start", "rare", "stop")])
# Something that holds variables[start:stop]. They are unchanged if `signal` points at `expected`.
_HOLDER = np.dtype([(name, np.int64) for name in ("signal", "expected", "dict", "start", "stop")])
_VARIABLE = np.dtype([(name, np.int64) for name in ("holder", "name", "value")])
_HOLDER_BYTES = _HOLDER.itemsize
_VARIABLE_BYTES = _VARIABLE.itemsize

_CELL_CONTENTS = offset_of(id(MISSING), types.CellType(MISSING))
_DICT_VERSION = object.__basicsize__ + WORD


def _dicts_have_versions() -> bool:
    sample = {"key": 0}
    version = ctypes.c_int64.from_address(id(sample) + _DICT_VERSION)
    before = version.value
    sample["key"] = 1
    return version.value != before


_HAVE_VERSIONS = _dicts_have_versions()
_NEVER = -1  # an `expected` that no signal has: it is not even a reference count


class Watch:
    """Some variables, laid out for `is_current`, which takes `address`."""

    def __init__(self, bindings: Iterable[Binding]) -> None:
        groups: dict[int, dict[str, Binding]] = {}
        # Attributes, such as a function's code, come last: only `holds` checks them.
        for binding in sorted(bindings, key=lambda each: _is_rarely_changed(each.holder)):
            groups.setdefault(id(binding.holder), {})[sys.intern(binding.name)] = binding
        self._groups = groups  # which keeps alive all that the rows point at
        variables = [
            (id(binding.holder), id(name), NULL if binding.value is MISSING else id(binding.value))
            for group in groups.values()
            for name, binding in group.items()
        ]
        self._variables = np.array(variables, _VARIABLE)
        self._holders = np.zeros(len(groups), _HOLDER)
        start = self._variables.ctypes.data
        n_rare = 0
        for row, group in enumerate(groups.values()):
            holder = next(iter(group.values())).holder
            stop = start + len(group) * _VARIABLE_BYTES
            self._holders[row] = _signal(holder), _NEVER, isinstance(holder, dict), start, stop
            n_rare += _is_rarely_changed(holder)
            start = stop
        first = self._holders.ctypes.data
        end = first + self._holders.nbytes
        self._header = np.array((first, end - n_rare * _HOLDER_BYTES, end), _WATCH)
        self.address: Address = self._header.ctypes.data

    def holds(self) -> bool:
        """Whether all the variables have the values that they had."""
        return _all_hold(self.address)


def _is_rarely_changed(holder: object) -> bool:
    return not isinstance(holder, dict | types.CellType)


def _signal(holder: object) -> Address:
    """A word that changes with the holder's variables. If it has none, the object's own address."""
    if isinstance(holder, types.CellType):
        return id(holder) + _CELL_CONTENTS
    return id(holder) + _DICT_VERSION * (_HAVE_VERSIONS and isinstance(holder, dict))


@gil_kernel
def _looks_the_same(holder_address: Address) -> bool:
    """Look a holder's variables up. If they are unchanged, its present signal stands for that."""
    holder = record_at(holder_address, _HOLDER)
    owner = NULL
    for address in range(holder.start, holder.stop, _VARIABLE_BYTES):
        variable = record_at(address, _VARIABLE)
        owner = variable.holder
        if holder.dict:
            value = cpython.dict_item(owner, variable.name)
        else:
            value = cpython.attribute(owner, variable.name)
            if value == NULL:
                cpython.clear_error()
            cpython.discard(value)
        if value != variable.value:
            return False
    if holder.signal != owner:
        holder.expected = word_at(holder.signal)
    return True


@helper
def _hold(start: Address, stop: Address) -> bool:
    while start < stop:
        holder = record_at(start, _HOLDER)
        if word_at(holder.signal) != holder.expected and not _looks_the_same(start):
            return False
        start += _HOLDER_BYTES
    return True


@helper
def is_current(watch_address: Address) -> bool:
    """Whether the globals, cells and names of a `Watch` have the values that they had."""
    watch = record_at(watch_address, _WATCH)
    return _hold(watch.start, watch.rare)


@gil_kernel
def _all_hold(watch_address: Address) -> bool:
    watch = record_at(watch_address, _WATCH)
    return _hold(watch.start, watch.stop)
