"""Reading numpy's arrays in kernels that have only the address of the array object."""

from typing import Any

import numpy as np

from deap_neat.compiling import cpython
from deap_neat.compiling.cpython import Object, item
from deap_neat.compiling.memory import record_at
from deap_neat.kernels.jit import helper

# numpy's PyArrayObject, which is part of its stable C interface.
ARRAY = np.dtype(
    [
        ("head", f"S{object.__basicsize__}"),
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


@helper
def is_fusable(thing: Object, known: Any) -> bool:
    """Whether this is a plain array of doubles or bools, with dimensions."""
    if cpython.type_of(thing) != known.ndarray:
        return False
    array = record_at(thing, ARRAY)
    return array.ndim > 0 and array.dtype in (known.float_dtype, known.bool_dtype)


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
