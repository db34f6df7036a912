"""Noticing, within nanoseconds, that a variable which compiled primitives read has changed.

This is the check of `tracing.bindings.Watch`, for each call of a compiled tree. Where dicts have
versions, one comparison covers all the globals of a module, and only if that differs are the
variables looked up.
"""

import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from deap_neat.kernels.jit import gil_kernel, helper
from deap_neat.kernels.memory import Address, record_at, word_at
from deap_neat.native import cpython
from deap_neat.native.cpython import NULL
from deap_neat.native.layout import DICT_VERSION, DICTS_HAVE_VERSIONS

#: What holds a variable, the variable's name, and the value that it is to keep.
Variable = tuple[Any, Any, Any]
#: The value of a variable that is not set.
MISSING = object()
#: As the name of a variable that a dict holds: the number of its items.
N_ITEMS = object()

# How a variable is read. A row of _ITEMS stands for the `n_items` rows of a dict, which follow it.
_ITEMS, _ITEM, _LENGTH, _CODE, _ATTRIBUTE, _END = range(6)
_ROW = np.dtype([(name, np.int64) for name in ("how", "holder", "name", "expected", "n_items")])
_ROW_BYTES = _ROW.itemsize
_NO_VERSION = -1


class NativeWatch:
    """Some variables, laid out for `is_current`, which takes `address`."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = list(variables)  # this keeps alive all that the rows point at
        rows_by_dict: dict[int, list[tuple[int, ...]]] = {}
        rows: list[tuple[int, ...]] = []
        for holder, name, value in self._variables:
            own_rows = rows_by_dict.setdefault(id(holder), []) if isinstance(holder, dict) else rows
            own_rows.append(self._row(holder, name, value))
        for dict_address, item_rows in rows_by_dict.items():
            rows += [(_ITEMS, dict_address, NULL, _NO_VERSION, len(item_rows)), *item_rows]
        self._rows = np.array([*rows, (_END, NULL, NULL, NULL, 0)], _ROW)
        self.address: Address = self._rows.ctypes.data

    @staticmethod
    def _row(holder: Any, name: Any, value: Any) -> tuple[int, ...]:
        if name is N_ITEMS:
            return _LENGTH, id(holder), NULL, value, 0
        how = _ITEM if isinstance(holder, dict) else _ATTRIBUTE
        if type(holder) is types.FunctionType and name == "__code__":
            how = _CODE
        return how, id(holder), id(name), NULL if value is MISSING else id(value), 0


@gil_kernel
def _all_hold(start: Address, n_rows: int) -> bool:
    """Whether the variables of some rows have the values that they had."""
    for address in range(start, start + n_rows * _ROW_BYTES, _ROW_BYTES):
        row = record_at(address, _ROW)
        if row.how == _ITEM:
            value = cpython.dict_item(row.holder, row.name)
        elif row.how == _LENGTH:
            value = cpython.length_of(row.holder)
        else:
            value = cpython.attribute(row.holder, row.name)
            if value == NULL:
                cpython.clear_error()
            cpython.discard(value)
        if value != row.expected:
            return False
    return True


@helper
def is_current(address: Address) -> bool:
    """Whether the variables of a `NativeWatch` have the values that they had."""
    while True:
        row = record_at(address, _ROW)
        if row.how == _END:
            return True
        if row.how == _CODE:
            holds = cpython.code_of(row.holder) == row.expected
        elif row.how != _ITEMS:
            holds = _all_hold(address, 1)
        elif DICTS_HAVE_VERSIONS and word_at(row.holder + DICT_VERSION) == row.expected:
            holds = True
        else:
            holds = _all_hold(address + _ROW_BYTES, row.n_items)
            if holds and DICTS_HAVE_VERSIONS:
                row.expected = word_at(row.holder + DICT_VERSION)
        if not holds:
            return False
        address += (1 + row.n_items) * _ROW_BYTES
