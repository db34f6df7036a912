"""Finding the machine code with which numpy computes a ufunc on doubles."""

import ctypes
import functools

import numpy as np

from deap_neat.compiling.scalars.kinds import FLOAT, INT, NUMPY, UNKNOWN
from deap_neat.compiling.scalars.operations import UFUNC
from deap_neat.kernels.jit import Array
from deap_neat.kernels.memory import Address

# These never overflow or underflow, so a result of zero is no reason for numpy to report one.
_IN_RANGE = (
    "floor ceil trunc rint sign fabs sqrt cbrt log log2 log10 arccos arccosh cos "
    "maximum minimum fmax fmin copysign heaviside"
)
_OTHERS = (
    "sin tan arcsin arctan sinh cosh tanh arcsinh arctanh exp exp2 expm1 log1p degrees radians "
    "reciprocal power float_power arctan2 hypot fmod logaddexp"
)
UFUNCS: list[np.ufunc] = [getattr(np, name) for name in f"{_IN_RANGE} {_OTHERS}".split()]
# Their loops for ints give other numbers than their loops for doubles.
_OTHERWISE_ON_INTS = np.reciprocal, np.power


class _Ufunc(ctypes.Structure):
    """The start of numpy's PyUFuncObject, which is part of its stable C interface."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("loops", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
    )


@functools.cache
def _record(ufunc: np.ufunc) -> Array | None:
    fields = _Ufunc.from_address(id(ufunc))
    on_doubles = "d" * ufunc.nin + "->d"
    if not fields.loops or on_doubles not in ufunc.types:
        return None
    index = ufunc.types.index(on_doubles)
    if not fields.loops[index]:
        return None
    data = fields.data[index] if fields.data else 0
    underflows = ufunc.__name__ in _OTHERS.split()
    return np.array((fields.loops[index], data, ufunc.nin, _int_kind(ufunc), underflows), UFUNC)


def _int_kind(ufunc: np.ufunc) -> int:
    if ufunc in _OTHERWISE_ON_INTS:
        return UNKNOWN
    result = ufunc.resolve_dtypes((np.dtype(np.int64),) * ufunc.nin + (None,))[-1]
    return (FLOAT if result.kind == "f" else INT) | NUMPY


def loop_address(ufunc: np.ufunc) -> Address | None:
    """Where the ufunc's UFUNC record lies. None if this numpy does not show its loop."""
    record = _record(ufunc)
    return None if record is None else record.ctypes.data
