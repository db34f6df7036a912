"""Noticing, within nanoseconds, that a variable which compiled primitives read has changed.

This is the check of `tracing.bindings.Watch`, for each call of a compiled tree.
"""

import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import Address, record_at
from deap_neat.native import cpython
from deap_neat.native.cpython import NULL

#: What holds a variable, the variable's name, and the value that it is to keep.
Variable = tuple[Any, Any, Any]
#: The value of a variable that is not set.
MISSING = object()
#: As the name of a variable that a dict holds: the number of its items.
N_ITEMS = object()

# How a variable is read.
_ITEM, _LENGTH, _CODE, _ATTRIBUTE, _END = range(5)
_ROW = np.dtype([(name, np.int64) for name in ("how", "holder", "name", "expected")])
_ROW_BYTES = _ROW.itemsize


class NativeWatch:
    """Some variables, laid out for `is_current`, which takes `address`."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = list(variables)  # this keeps alive all that the rows point at
        rows = [self._row(*variable) for variable in self._variables]
        self._rows = np.array([*rows, (_END, NULL, NULL, NULL)], _ROW)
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
    while True:
        row = record_at(address, _ROW)
        if row.how == _END:
            return True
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
