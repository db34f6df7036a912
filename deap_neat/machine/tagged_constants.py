"""A numeric tree's constants in 64 bits each, from which their types can be told.

A float is its own bits. A bool or an int is *tagged*: it takes one of the patterns that would be a
NaN with the sign bit set. Read as an int64, those are the numbers from -2**52 to 0, both excluded.
"""

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array, helper, kernel

#: The numbers by which a `VariantTable` knows the types of constants.
FLOAT_TYPE, INT_TYPE, BOOL_TYPE = range(3)
#: An int of this size or more is held as a float.
LONG_INT = 2**50

_NAN = 0x7FF8 << 48  # which has no sign
_BELOW_TAGS = -(2**52)
_ZERO = -(2**51)
_FALSE = -2  # and True is the next


def encode(constants: Sequence[Any]) -> Array:
    """Raises ValueError for a constant that is not a real number."""
    classes = list(map(type, constants))
    type_numbers = {class_: _type_number(class_) for class_ in set(classes)}
    if None in type_numbers.values():
        odd = next(each for each in constants if type_numbers[type(each)] is None)
        raise ValueError(f"a numeric tree's constants must be real numbers, not {odd!r}")
    floats = np.array(constants, float)
    bits = floats.view(np.int64)
    _tag(floats, np.array(list(map(type_numbers.get, classes)), np.int8), bits)
    return bits


@functools.lru_cache(maxsize=64)
def _type_number(class_: type) -> int | None:
    if issubclass(class_, bool | np.bool_):
        return BOOL_TYPE
    if issubclass(class_, numbers.Integral):
        return INT_TYPE
    return FLOAT_TYPE if issubclass(class_, numbers.Real) else None


@kernel
def _tag(floats: Array, types: Array, bits: Array) -> None:
    """`bits` is a view of `floats`."""
    for k in range(len(floats)):
        number = floats[k]
        if math.isnan(number):
            bits[k] = _NAN
        elif types[k] != FLOAT_TYPE and abs(number) < LONG_INT:
            bits[k] = (_FALSE if types[k] == BOOL_TYPE else _ZERO) + int(number)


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
