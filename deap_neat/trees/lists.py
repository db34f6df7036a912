"""Kernels that read and fill Python lists through CPython's stable API, many times faster than a
Python loop. They take addresses: the caller keeps every object alive, and checks for lists."""

from typing import Any

import numpy as np
from numba import types

from deap_neat.kernels.hashing import GOLDEN
from deap_neat.kernels.jit import Array, gil_kernel, helper

_word = types.intp
_size = types.ExternalFunction("PyList_Size", _word(_word))
_item = types.ExternalFunction("PyList_GetItem", _word(_word, _word))
_append = types.ExternalFunction("PyList_Append", types.intc(_word, _word))
_type = types.ExternalFunction("PyObject_Type", _word(_word))
_release = types.ExternalFunction("Py_DecRef", types.void(_word))

SCOPE_SHIFT = 52  # an address and its scope make one key
KEY, CODE, ARITY = range(3)  # the columns of an address table


def key(thing: object, scope: int, for_instances: bool) -> int:
    return id(thing) + (scope << SCOPE_SHIFT) + for_instances


@helper
def _place(table: Array, key: int) -> Any:
    """The row that holds `key`, or the empty one where it would go."""
    mask = np.uint64(len(table) - 1)
    place = (np.uint64(key) * np.uint64(GOLDEN) >> np.uint64(40)) & mask
    while table[place, KEY] != key and table[place, KEY] != 0:
        place = (place + np.uint64(1)) & mask
    return place


@gil_kernel
def fill_table(rows: Array, table: Array) -> None:
    for row in range(len(rows)):
        place = _place(table, rows[row, KEY])
        for column in range(3):
            table[place, column] = rows[row, column]


@gil_kernel
def read_lists(trees: int, scopes: Array, table: Array, nodes: Any) -> tuple[int, int]:
    """Look up each node of each tree in `table`, by its address or else its class's. Returns the
    number of nodes, and of unknown ones, which get an empty row's code."""
    at = n_unknown = 0
    for t in range(_size(trees)):
        tree, scope = _item(trees, t), scopes[t % len(scopes)] << SCOPE_SHIFT
        size = _size(tree)
        if at + size > len(nodes):
            return -1, 0
        for i in range(size):
            address = _item(tree, i)
            place = _place(table, address + scope)
            if table[place, KEY] == 0:
                class_ = _type(address)
                _release(class_)
                place = _place(table, class_ + scope + 1)
                n_unknown += table[place, KEY] == 0
            node = nodes[np.uint64(at)]
            node.code, node.arity, node.value = table[place, CODE], table[place, ARITY], address
            at += 1
    return at, n_unknown


@gil_kernel
def append_objects(targets: int, addresses: Array, offsets: Array) -> bool:
    """Append to each list its run of objects. False if memory ran out."""
    for t in range(len(offsets) - 1):
        target = _item(targets, t)
        for i in range(offsets[t], offsets[t + 1]):
            if _append(target, addresses[np.uint64(i)]):
                return False
    return True
