"""Kernels that read and fill Python lists.

They are many times faster than a Python loop. They take lists by their addresses, so the caller
checks that they are lists, as `fill_offsets` does, and keeps them alive.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.cpython import append, is_list, length_of, list_item, type_of
from deap_neat.kernels.hashing import GOLDEN
from deap_neat.kernels.jit import Array, Records, gil_kernel, helper

SCOPE_SHIFT = 52  # above any address, so that an address and its scope make one key
KEY, CODE, ARITY = range(3)  # the columns of an address table, a hash table with linear probing
_EMPTY_ROW = 0, -1, 0
OUT_OF_MEMORY = -1
TOO_MANY_NODES = -2
_FOR_INSTANCES = 1  # addresses are aligned, so their lowest bit is free for this flag
_HASH_SHIFT = 40  # the high bits of a product are the well-mixed ones


def key(thing: object, scope: int, for_instances: bool) -> int:
    """The key of a node; or, `for_instances`, that of all the nodes of a class."""
    return id(thing) + (scope << SCOPE_SHIFT) + _FOR_INSTANCES * for_instances


@helper
def _place(table: Array, key: int) -> Any:
    """The row that holds `key`, or the empty one where it would go."""
    mask = np.uint64(len(table) - 1)
    place = (np.uint64(key) * np.uint64(GOLDEN) >> np.uint64(_HASH_SHIFT)) & mask
    while table[place, KEY] != key and table[place, KEY] != 0:
        place = (place + np.uint64(1)) & mask
    return place


def empty_table(size: int) -> Array:
    """An address table, whose size must be a power of two."""
    return np.tile(_EMPTY_ROW, (size, 1))


def fill_table(rows: Sequence[tuple[int, int, int]], table: Array) -> None:
    """Enter keys with their codes and arities. The table must stay partly empty."""
    _fill_table(np.array(rows, np.int64).reshape(-1, len(_EMPTY_ROW)), table)


@gil_kernel
def _fill_table(rows: Array, table: Array) -> None:
    for row in range(len(rows)):
        place = _place(table, rows[row, KEY])
        for column in range(rows.shape[1]):
            table[place, column] = rows[row, column]


@gil_kernel
def fill_offsets(trees: int, offsets: Array) -> bool:
    """Where each tree would start, were they laid end to end. False if one is not a list."""
    offsets[0] = 0
    for t in range(length_of(trees)):
        if not is_list(list_item(trees, t)):
            return False
        offsets[t + 1] = offsets[t] + length_of(list_item(trees, t))
    return True


@helper
def read_into(
    trees: int, scopes: Array, table: Array, nodes: Records, kept: int
) -> tuple[int, int]:
    """Look up each node of each tree in `table`, by its address or else by its class's.

    A node that the table does not have by address is appended to the list `kept`. Returns the
    number of nodes, or an error; and the number of unknown ones, which get an empty row's code.
    """
    n_read = 0
    n_unknown = 0
    for t in range(length_of(trees)):
        tree = list_item(trees, t)
        scope = scopes[t % len(scopes)] << SCOPE_SHIFT
        size = length_of(tree)
        if n_read + size > len(nodes):
            return TOO_MANY_NODES, 0
        for i in range(size):
            address = list_item(tree, i)
            place = _place(table, address + scope)
            if table[place, KEY] == 0:
                if append(kept, address):
                    return OUT_OF_MEMORY, 0
                place = _place(table, type_of(address) + scope + _FOR_INSTANCES)
                n_unknown += table[place, KEY] == 0
            node = nodes[np.uint64(n_read)]
            node.code = table[place, CODE]
            node.arity = table[place, ARITY]
            node.value = address
            n_read += 1
    return n_read, n_unknown


@gil_kernel
def read_lists(
    trees: int, scopes: Array, table: Array, nodes: Records, kept: int
) -> tuple[int, int]:
    """`read_into`, for a caller in Python."""
    return read_into(trees, scopes, table, nodes, kept)


@gil_kernel
def append_objects(targets: int, addresses: Array, offsets: Array) -> bool:
    """Append to each list its run of objects. False if memory ran out."""
    for t in range(len(offsets) - 1):
        target = list_item(targets, t)
        for i in range(offsets[t], offsets[t + 1]):
            if append(target, addresses[np.uint64(i)]):
                return False
    return True
