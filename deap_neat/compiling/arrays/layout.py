"""Reading numpy's arrays in kernels that have only the address of the array object."""

from typing import Any

import numpy as np

from deap_neat.compiling.scalars.kinds import BOOL, FLOAT, INT, UNKNOWN
from deap_neat.kernels import cpython
from deap_neat.kernels.cpython import Object, item
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import opaque, record_at

_HEAD = "head", f"S{object.__basicsize__}"
# numpy's PyArrayObject, which is part of its stable C interface.
ARRAY = np.dtype(
    [
        _HEAD,
        ("data", np.int64),
        ("ndim", np.int32),
        ("shape", np.int64),
        ("strides", np.int64),
        ("base", np.int64),
        ("dtype", np.int64),
        ("flags", np.int32),
    ],
    align=True,
)
CONTIGUOUS = 1 | 2  # the flags for C's order and for Fortran's
# The start of its PyArray_Descr. Equal dtypes need not be one object: an unpickled one is new.
_DTYPE = np.dtype([_HEAD, ("element_class", np.int64), ("codes", "S2"), ("byte_order", np.uint8)])
SINGLE = 128  # with FLOAT: numpy.float32
_SWAPPED = ord(np.dtype(float).newbyteorder().byteorder)


@helper
def element_kind(thing: Object, known: Any) -> int:
    """FLOAT, FLOAT | SINGLE, INT or BOOL for a plain array of those, and else UNKNOWN."""
    if cpython.type_of(thing) != known.ndarray:
        return UNKNOWN
    dtype = record_at(record_at(thing, ARRAY).dtype, _DTYPE)
    if dtype.byte_order == _SWAPPED:
        return UNKNOWN
    if dtype.element_class == known.numpy_float:
        return FLOAT
    if dtype.element_class == known.numpy_single:
        return FLOAT | SINGLE
    if dtype.element_class == known.numpy_int:
        return INT
    return BOOL if dtype.element_class == known.numpy_bool else UNKNOWN


@helper
def is_fusable(thing: Object, known: Any) -> bool:
    """Whether this is an array that the machine can read. Ints may be too long for it, and numpy
    treats an array without dimensions in some ways as a number."""
    kind = element_kind(thing, known)
    return kind != UNKNOWN and kind != INT and record_at(thing, ARRAY).ndim > 0


@helper
def size_of(array: Object) -> int:
    fields = record_at(array, ARRAY)
    size = 1
    for axis in range(fields.ndim):
        size = opaque(size * item(fields.shape, axis))
    return size


@helper
def have_one_shape(first: Object, second: Object) -> bool:
    one = record_at(first, ARRAY)
    other = record_at(second, ARRAY)
    if one.ndim != other.ndim:
        return False
    axis = 0
    while axis < one.ndim and item(one.shape, axis) == item(other.shape, axis):
        axis += 1
    return bool(axis == one.ndim)


@helper
def lines_up(array: Object, contiguous: Object) -> bool:
    """Whether an array's elements lie at even steps, in the order of a contiguous array's."""
    one = record_at(array, ARRAY)
    has_order = one.ndim == 1 or one.flags & record_at(contiguous, ARRAY).flags & CONTIGUOUS != 0
    return has_order and have_one_shape(array, contiguous)
