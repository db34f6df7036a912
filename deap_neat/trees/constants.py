"""Reading a node's constant from a kernel that holds the GIL.

This covers the *plain* constants, which need no check and no conversion by Python.
"""

import sys
from typing import NamedTuple

import numpy as np

from deap_neat.kernels import cpython
from deap_neat.kernels.jit import helper

_ATTRIBUTE = sys.intern("value")


class Plain(NamedTuple):
    """Which constants are plain, and how they are put in 64 bits. It is of use only in the process
    that made it."""

    #: If so, floats are plain too, and so are negative ints; all become doubles.
    as_doubles: bool
    largest_int: np.uint64
    one: int = 1  # what the word of an int is a multiple of
    # Addresses, which a cached kernel cannot hold itself.
    name: int = id(_ATTRIBUTE)
    float_class: int = id(float)
    int_class: int = id(int)
    bool_class: int = id(bool)


@helper
def read_constant(node: int, plain: Plain) -> tuple[bool, int]:
    """Whether the value of the node at an address is plain, and if so its 64 bits."""
    is_plain = False
    bits = np.int64(0)
    value = cpython.attribute(node, plain.name)
    if value:
        class_ = cpython.type_of(value)
        is_int = class_ in (plain.int_class, plain.bool_class)
        if plain.as_doubles and (is_int or class_ == plain.float_class):
            number = cpython.float_value(value)
            is_plain = not is_int or abs(number) <= plain.largest_int
            bits = np.float64(number).view(np.int64)
        elif is_int:
            word = cpython.unsigned_value(value)
            is_plain = word <= plain.largest_int
            bits = np.int64(word) * plain.one
        cpython.discard(value)
    if cpython.pending_error():  # Python will come to its own verdict on the value
        cpython.clear_error()
        is_plain = False
    return is_plain, int(bits)
