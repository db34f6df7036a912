"""Which values of a graph Python would hold as ints, and how large they can get.

The bounds follow from the ranges of the columns alone, so finding them runs nothing on the data.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.machine.instructions import opcodes

#: What is known of a value: whether Python has an int for it, and how large that int can be.
BOUND = np.dtype([("size", np.float64), ("is_int", np.int64)])
NEVER, SOMETIMES, ALWAYS = range(3)

# The families of operations. One that is not listed gives a float of any size.
OTHER, CONSTANT, SUM, PRODUCT, POWER, SIGN, SIGN_COPY, ROUNDING, WAVE = range(9)
QUOTIENT, PROTECTED, REMAINDER, BITS, COMPARISON, TRUTH, CHOICE, INFINITY, PYTHON = range(9, 18)
_MEMBERS = {
    CONSTANT: "constant",
    SUM: "add sub",
    PRODUCT: "mul",
    POWER: "pow",
    SIGN: "neg abs poison",
    SIGN_COPY: "copysign",
    ROUNDING: "floor ceil trunc rint",
    WAVE: "sin cos",
    QUOTIENT: "div",
    PROTECTED: "div_or div_or_keep",
    REMAINDER: "fmod",
    BITS: "bit_and bit_or bit_xor",
    COMPARISON: "lt le eq ne",
    TRUTH: "and or fail_if fail_if_zero",
    CHOICE: "select",
    INFINITY: "is_inf overflowed fail_if_inf",
    PYTHON: "python_pair",
}
_FAMILIES = {name: family for family, names in _MEMBERS.items() for name in names.split()}


def family_of(op: str) -> int:
    """The family of the operation with this name."""
    return _FAMILIES.get(op, OTHER)


@functools.cache
def families() -> Array:
    """The family of each opcode."""
    return np.array([family_of(name) for name in opcodes(is_float=True)])


def exact_limit(dtype: np.dtype[np.floating]) -> float:
    """The dtype holds every int of a smaller size."""
    return float(2 ** (np.finfo(dtype).nmant + 1))


def bounds_of(columns: Sequence[Array]) -> Array:
    """A BOUND for each column."""
    bounds = np.empty(len(columns), BOUND)
    for k, column in enumerate(columns):
        is_whole = (column == np.trunc(column)).all()
        bounds[k] = abs(column).max(initial=0), ALWAYS if is_whole else NEVER
    return bounds


@helper
def bound_of(family: int, row: Records, bounds: Records) -> tuple[float, int]:
    """The fields of the BOUND of a row of a graph. `bounds` has those of the earlier values."""
    if family == CONSTANT:
        size = float(abs(np.int64(row.bits).view(np.float64)))
        return size, ALWAYS if size == np.floor(size) < math.inf else NEVER
    a = bounds[row.a]
    b = bounds[row.b]
    c = bounds[row.c]
    are_ints = min(a.is_int, b.is_int)
    if family == SUM:
        return a.size + b.size, are_ints
    if family == BITS:
        return 2 * (a.size + b.size), are_ints
    if family == PRODUCT:
        return a.size * b.size, are_ints
    if family == POWER:
        return max(a.size, 1) ** b.size, are_ints
    if family in (SIGN, SIGN_COPY):
        return a.size, a.is_int
    if family == ROUNDING:
        return (a.size if a.is_int == ALWAYS else math.inf), ALWAYS
    if family in (COMPARISON, TRUTH, INFINITY):
        return 1, ALWAYS
    if family == CHOICE:
        size = max(b.size if b.is_int else 0, c.size if c.is_int else 0)
        return size, b.is_int if b.is_int == c.is_int else SOMETIMES
    if family == PROTECTED:  # where b is 0, the result is c, or else a
        at_zero = c if row.c >= 0 else a
        return at_zero.size, min(at_zero.is_int, SOMETIMES)
    if family == REMAINDER:
        return min(a.size, b.size), are_ints
    return math.inf, NEVER
