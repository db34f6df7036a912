"""Reading the nodes of Python lists into arrays, and filling lists from arrays.

The kernels here are many times faster than a Python loop. In an array, an object is its address.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.hashing import GOLDEN, table_size
from deap_neat.kernels.jit import Array, Records, gil_kernel, helper
from deap_neat.native import layout
from deap_neat.native.cpython import Object, append, is_list, length_of, list_item, type_of

SCOPE_SHIFT = 52  # above any address, so that an address and its scope make one key
#: The code of a node that a table does not have.
UNKNOWN_CODE = -1

_KEY, _CODE, _ARITY = range(3)  # the columns of an address table, a hash table with linear probing
_EMPTY_ROW = 0, UNKNOWN_CODE, 0
_SPARSENESS = 8  # of an address table, so that a look-up seldom probes twice
_FOR_INSTANCES = 1  # addresses are aligned, so their lowest bit is free for this flag
_HASH_SHIFT = 40  # the high bits of a product are the well-mixed ones
_OUT_OF_MEMORY = -1
_TOO_MANY_NODES = -2


def key(thing: object, scope: int, for_instances: bool) -> int:
    """The key of a node; or, `for_instances`, that of all the nodes of a class."""
    return id(thing) + (scope << SCOPE_SHIFT) + _FOR_INSTANCES * for_instances


def address_table(rows: Sequence[tuple[int, int, int]]) -> Array:
    """A table for `read_nodes`, from keys with their codes and arities."""
    table = np.tile(_EMPTY_ROW, (table_size(_SPARSENESS * len(rows)), 1))
    _fill_table(np.array(rows, np.int64).reshape(-1, len(_EMPTY_ROW)), table)
    return table


def offsets_of_lists(trees: list[Any]) -> Array | None:
    """Where each tree would start, were they laid end to end. None if one is not a list."""
    layout.require_known()
    offsets = np.empty(len(trees) + 1, np.int64)
    return offsets if _fill_offsets(id(trees), offsets) else None


def read_nodes(
    trees: list[list[Any]], scopes: Array, table: Array, nodes: Records
) -> tuple[list[Any], int]:
    """Fill in the code, the arity and the address of each node of the trees, which must be lists.

    A node is looked up by its address, or else by its class's. Returns those that the table does
    not have by address, and the number that it does not have at all.
    """
    others: list[Any] = []
    n_read, n_unknown = _read_nodes(id(trees), scopes, table, nodes, id(others))
    if n_read == _OUT_OF_MEMORY:
        raise MemoryError
    if n_read != len(nodes):
        raise RuntimeError("a tree changed size while it was being read")
    return others, n_unknown


def append_objects(targets: list[list[Any]], addresses: Array, offsets: Array) -> None:
    """Append to each target, which must be a list, its run of objects, which must be alive."""
    layout.require_known()
    if not _append_objects(id(targets), addresses, offsets):
        raise MemoryError


@helper
def _place(table: Array, key: int) -> Any:
    """The row that holds `key`, or the empty one where it would go."""
    mask = np.uint64(len(table) - 1)
    place = (np.uint64(key) * np.uint64(GOLDEN) >> np.uint64(_HASH_SHIFT)) & mask
    while table[place, _KEY] != key and table[place, _KEY] != 0:
        place = (place + np.uint64(1)) & mask
    return place


@gil_kernel
def _fill_table(rows: Array, table: Array) -> None:
    for row in range(len(rows)):
        place = _place(table, rows[row, _KEY])
        for column in range(rows.shape[1]):
            table[place, column] = rows[row, column]


@gil_kernel
def _fill_offsets(trees: Object, offsets: Array) -> bool:
    offsets[0] = 0
    for t in range(length_of(trees)):
        if not is_list(list_item(trees, t)):
            return False
        offsets[t + 1] = offsets[t] + length_of(list_item(trees, t))
    return True


@gil_kernel
def _read_nodes(
    trees: Object, scopes: Array, table: Array, nodes: Records, others: Object
) -> tuple[int, int]:
    """Returns the number of nodes, or an error; and the number of unknown ones."""
    n_read = 0
    n_unknown = 0
    for t in range(length_of(trees)):
        tree = list_item(trees, t)
        scope = scopes[t % len(scopes)] << SCOPE_SHIFT
        size = length_of(tree)
        if n_read + size > len(nodes):
            return _TOO_MANY_NODES, 0
        for i in range(size):
            address = list_item(tree, i)
            place = _place(table, address + scope)
            if table[place, _KEY] == 0:
                if append(others, address):
                    return _OUT_OF_MEMORY, 0
                place = _place(table, type_of(address) + scope + _FOR_INSTANCES)
                n_unknown += table[place, _KEY] == 0
            node = nodes[np.uint64(n_read)]
            node.code = table[place, _CODE]
            node.arity = table[place, _ARITY]
            node.value = address
            n_read += 1
    return n_read, n_unknown


@gil_kernel
def _append_objects(targets: Object, addresses: Array, offsets: Array) -> bool:
    """False if memory ran out."""
    for t in range(len(offsets) - 1):
        target = list_item(targets, t)
        for i in range(offsets[t], offsets[t + 1]):
            if append(target, addresses[np.uint64(i)]):
                return False
    return True
