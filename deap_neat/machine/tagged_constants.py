"""A numeric tree's constants in 64 bits each, from which their types can be told.

A float is its own bits. A bool or an int is *tagged*: it takes one of the patterns that would be a
NaN with the sign bit set. Read as an int64, those are the numbers from -2**52 to 0, both excluded.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array, helper

#: The numbers by which a `VariantTable` knows the types of constants.
FLOAT_TYPE, INT_TYPE, BOOL_TYPE = range(3)
#: An int of this size or more is held as a float.
LONG_INT = 2**50

_BELOW_TAGS = -(2**52)
_ZERO = -(2**51)
_FALSE = -2  # and True is the next


def encode(constants: Sequence[Any]) -> Array:
    """Raises ValueError for a constant that is not a real number."""
    classes = set(map(type, constants))
    for class_ in classes - {float, int}:
        if not issubclass(class_, numbers.Real | np.bool_):
            odd = next(constant for constant in constants if type(constant) is class_)
            raise ValueError(f"a numeric tree's constants must be real numbers, not {odd!r}")
    floats = np.array(constants, float)
    floats[np.isnan(floats)] = math.nan  # which has no sign
    bits = floats.view(np.int64)
    for class_ in classes:
        if issubclass(class_, numbers.Integral | np.bool_):
            is_tagged = abs(floats) < LONG_INT
            if len(classes) > 1:
                is_tagged &= [type(constant) is class_ for constant in constants]
            zero = _FALSE if issubclass(class_, bool | np.bool_) else _ZERO
            bits[is_tagged] = zero + floats[is_tagged].astype(np.int64)
    return bits


def as_floats(bits: Array) -> Array:
    """The constants' numbers."""
    is_tagged = (bits > _BELOW_TAGS) & (bits < 0)
    return np.where(is_tagged, bits - np.where(bits >= _FALSE, _FALSE, _ZERO), bits.view(float))


def decode(bits: Array) -> list[Any]:
    """The reverse of `encode`, with Python's own numbers."""
    constants: list[Any] = bits.view(float).tolist()
    for position in np.flatnonzero((bits > _BELOW_TAGS) & (bits < 0)).tolist():
        tag = int(bits[position])
        constants[position] = bool(tag - _FALSE) if tag >= _FALSE else tag - _ZERO
    return constants


@helper
def untagged(bits: int) -> tuple[int, int]:
    """The bits of a constant's double, and its type."""
    if not _BELOW_TAGS < bits < 0:
        return bits, FLOAT_TYPE
    is_bool = bits >= _FALSE
    number = np.float64(bits - (_FALSE if is_bool else _ZERO))
    return np.float64(number).view(np.int64), BOOL_TYPE if is_bool else INT_TYPE  # type: ignore[return-value]
