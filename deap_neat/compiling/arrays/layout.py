"""Reading numpy's arrays in kernels that have only the address of the array object."""

from typing import Any

import numpy as np

from deap_neat.compiling import cpython
from deap_neat.compiling.cpython import Object, item
from deap_neat.compiling.memory import record_at
from deap_neat.kernels.jit import helper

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
_SWAPPED = ord(np.dtype(float).newbyteorder().byteorder)


@helper
def element_class(array: Object) -> Object:
    """Borrowed: `array.dtype.type`."""
    return record_at(record_at(array, ARRAY).dtype, _DTYPE).element_class  # type: ignore[no-any-return]


@helper
def is_fusable(thing: Object, known: Any) -> bool:
    """Whether this is a plain array of doubles or bools, with dimensions."""
    if cpython.type_of(thing) != known.ndarray:
        return False
    array = record_at(thing, ARRAY)
    is_swapped = record_at(array.dtype, _DTYPE).byte_order == _SWAPPED
    is_readable = element_class(thing) in (known.numpy_float, known.numpy_bool)
    return array.ndim > 0 and is_readable and not is_swapped


@helper
def size_of(array: Object) -> int:
    fields = record_at(array, ARRAY)
    size = 1
    for axis in range(fields.ndim):
        size *= item(fields.shape, axis)
    return size


@helper
def lines_up(array: Object, contiguous: Object) -> bool:
    """Whether an array's elements lie at even steps, in the order of a contiguous array's."""
    one = record_at(array, ARRAY)
    other = record_at(contiguous, ARRAY)
    if one.ndim != other.ndim:
        return False
    for axis in range(one.ndim):
        if item(one.shape, axis) != item(other.shape, axis):
            return False
    return one.ndim == 1 or one.flags & other.flags & CONTIGUOUS != 0  # type: ignore[no-any-return]
