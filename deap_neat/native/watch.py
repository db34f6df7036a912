"""Noticing, within nanoseconds, that a variable which compiled primitives read has changed.

This is the check of `tracing.bindings.Watch`, for each call of a compiled tree. Python tells us of
every change to the dicts concerned, and their items are looked up only after one.
"""

import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import Address, record_at, word_at
from deap_neat.native import cpython, dict_changes
from deap_neat.native.cpython import NULL
from deap_neat.native.variables import MISSING, N_ITEMS, Variable

# How a variable is read, in the order of the rows. The row of _DICTS has the address of the count
# of changes, and that count as it was when the later rows last held.
_CODE, _ATTRIBUTE, _DICTS, _ITEM, _LENGTH, _END = range(6)
_ROW = np.dtype([(name, np.int64) for name in ("how", "holder", "name", "expected")])
_ROW_BYTES = _ROW.itemsize
_NEVER = -1


class NativeWatch:
    """Some variables, laid out for `is_current`, which takes `address`."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = list(variables)  # this keeps alive all that the rows point at
        rows = [self._row(*variable) for variable in self._variables]
        dicts = [holder for holder, _, _ in self._variables if isinstance(holder, dict)]
        if count_address := dict_changes.watch(dicts):
            rows.append((_DICTS, count_address, NULL, _NEVER))
        self._rows = np.array([*sorted(rows), (_END, NULL, NULL, NULL)], _ROW)
        self.address: Address = self._rows.ctypes.data

    @staticmethod
    def _row(holder: Any, name: Any, value: Any) -> tuple[int, ...]:
        if name is N_ITEMS:
            return _LENGTH, id(holder), NULL, value
        how = _ITEM if isinstance(holder, dict) else _ATTRIBUTE
        if type(holder) is types.FunctionType and name == "__code__":
            how = _CODE
        return how, id(holder), id(name), NULL if value is MISSING else id(value)


@helper
def is_current(address: Address) -> bool:
    """Whether the variables of a `NativeWatch` have the values that they had."""
    dicts_row = NULL
    while True:
        row = record_at(address, _ROW)
        if row.how == _END:
            if dicts_row != NULL:
                row = record_at(dicts_row, _ROW)
                row.expected = word_at(row.holder)
            return True
        if row.how == _DICTS:
            if word_at(row.holder) == row.expected:
                return True
            dicts_row = address
            address += _ROW_BYTES
            continue
        if row.how == _CODE:
            value = cpython.code_of(row.holder)
        elif row.how == _ITEM:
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
        address += _ROW_BYTES
