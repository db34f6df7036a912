"""`math`, numpy and our own primitives, for the symbols of the scalar machine."""

import contextlib
import ctypes
import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from deap_neat import primitives
from deap_neat.kernels.c_function import keep_for_ever
from deap_neat.kernels.memory import Address
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.native.ufunc_loops import loop_of
from deap_neat.scalar_machine import kinds, operations
from deap_neat.scalar_machine.kinds import FLOAT, INT, NUMPY, SINGLE, kind_set
from deap_neat.tracing.library import MATH_OPERATIONS, UFUNC_FORMULAS, finite_number, library_with
from deap_neat.tracing.sandbox import Sandbox, has_symbols
from deap_neat.tracing.scalar_symbols import NUMBERS, Scalar, ScalarExplorer

Function = Callable[..., Any]

_DOUBLES = kind_set(FLOAT, FLOAT | NUMPY, FLOAT | NUMPY | kinds.ARRAY)
_SINGLES = kind_set(kinds.FLOAT32)
_PYTHONS = kind_set(kinds.BOOL, INT, FLOAT)
# The functions of `math` that only call the C library, with their arities and whether they can
# overflow. `hypot` is not among them: Python has its own.
_FROM_LIBM: dict[Function, tuple[int, bool]] = {
    function: (FLOAT_OPERATIONS[op].arity, FLOAT_OPERATIONS[op].overflows)
    for function, op in MATH_OPERATIONS.items()
    if function is not math.hypot
}
_FROM_LIBM |= {math.tan: (1, False), math.fmod: (2, False), math.pow: (2, True)}
# The ufuncs whose own loops the machine calls. The first never overflow or underflow, so a result
# of zero is no reason for numpy to report one.
_IN_RANGE = (
    "floor ceil trunc rint sign fabs sqrt cbrt log log2 log10 arccos arccosh cos "
    "maximum minimum fmax fmin copysign heaviside"
)
_UNDERFLOWING = (
    "sin tan arcsin arctan sinh cosh tanh arcsinh arctanh exp exp2 expm1 log1p degrees radians "
    "reciprocal power float_power arctan2 hypot fmod logaddexp"
)
# Their loops for ints give other numbers than their loops for doubles.
_OTHERWISE_ON_INTS = np.reciprocal, np.power


@functools.cache
def _libm_address(name: str) -> Address:
    """The C function that the `math` module itself calls."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else vars(math).get("__file__"))
    return ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0


def _libm(function: Function, *operands: Scalar) -> Scalar:
    arity, overflows = _FROM_LIBM[function]
    if len(operands) != arity:
        raise TypeError
    op = "libm_unary" if arity == 1 else "libm_binary"
    error = kinds.OVERFLOW if overflows else kinds.VALUE_ERROR
    result = operands[0].apply(op, *operands[1:], _libm_address(function.__name__), error)
    return result.or_raise(ValueError, OverflowError) if overflows else result.or_raise(ValueError)


@functools.cache
def _ufunc_address(ufunc: np.ufunc) -> Address | None:
    """Where the ufunc's `operations.UFUNC` lies. None if this numpy does not show its loop."""
    loop, data = loop_of(ufunc, np.float64)
    if not loop:
        return None
    on_ints = ufunc.resolve_dtypes((np.dtype(np.int64),) * ufunc.nin + (None,))[-1]
    int_kind = (FLOAT if on_ints.kind == "f" else INT) | NUMPY
    if ufunc in _OTHERWISE_ON_INTS:
        int_kind = kinds.UNKNOWN
    underflows = ufunc.__name__ in _UNDERFLOWING.split()
    fields = loop, data, *loop_of(ufunc, np.float32), ufunc.nin, int_kind, underflows
    record = np.array(fields, operations.UFUNC)
    keep_for_ever(record)
    return record.ctypes.data


def _by_loop(ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    address = _ufunc_address(ufunc)
    if len(operands) != ufunc.nin or address is None:
        raise TypeError
    first = operands[0]
    return first.apply("ufunc", operands[-1], address, first.explorer.silenced)


def _numpy(x: Scalar) -> Scalar:
    return x.converted(FLOAT | SINGLE, NUMPY)


def _truth(x: Scalar) -> Scalar:
    return _numpy(x != 0)


def _by_formula(formula: Function, first: Scalar, *others: Scalar) -> Any:
    """An operator's ufunc differs from it only in always giving one of numpy's types."""
    return formula(first.apply("to_numpy", *(others or [first])), *others)


def _clip(x: Scalar, low: Scalar, high: Scalar, /) -> Scalar:
    # numpy promotes all three at once, which differs only if they mix float32 with others.
    is_single = x.apply("is_kind", _SINGLES)
    for bound in low, high:
        bound.required(_SINGLES | _PYTHONS if is_single else NUMBERS & ~_SINGLES)
    # Which of two zeros it gives depends on numpy's version.
    if ((x == 0) & ((low == 0) | (high == 0))) | ((low == 0) & (high == 0)):
        x.explorer.leave_to_python()
    return _by_loop(np.minimum, _by_loop(np.maximum, x.required(NUMBERS), low), high)


def _is_scalar(x: Scalar, /) -> bool:
    x.required(NUMBERS)
    return True


_NUMPY_FORMULAS: dict[Any, Function] = {
    **{ufunc: functools.partial(_by_formula, each) for ufunc, each in UFUNC_FORMULAS.items()},
    **{
        getattr(np, name): functools.partial(_by_loop, getattr(np, name))
        for name in f"{_IN_RANGE} {_UNDERFLOWING}".split()
    },
    np.logical_and: lambda a, b: _truth(a) & _truth(b),
    np.logical_or: lambda a, b: _truth(a) | _truth(b),
    np.logical_xor: lambda a, b: _truth(a) ^ _truth(b),
    np.isinf: lambda x: _numpy(abs(x.as_float()) == math.inf),
    np.isfinite: lambda x: _numpy(abs(x.as_float()) < math.inf),
    np.where: lambda condition, yes, no, /: condition.apply("where", yes, no),
    np.clip: _clip,
    np.float64: lambda x, /: x.required(NUMBERS).converted(0, FLOAT | NUMPY),
    np.isscalar: _is_scalar,
}


def _numpy_version(sandbox: Sandbox, real: Function, /, *args: Any) -> Any:
    """The real function on plain numbers, and its formula on symbols."""
    explorer: Any = sandbox.explorer
    if has_symbols(args):
        return _NUMPY_FORMULAS[real](*map(explorer.symbol, args))
    try:
        with np.errstate(all="raise"):
            result = real(*args)
    except FloatingPointError:  # what happens depends on numpy's settings at the time
        explorer.leave_to_python()
    explorer.symbol(result)  # which refuses an array
    return result


def _nan_to_num(
    sandbox: Sandbox,
    real: Function,
    /,
    x: Any,
    copy: Any = True,
    nan: Any = 0.0,
    posinf: Any = None,
    neginf: Any = None,
) -> Any:
    if copy is not True:
        raise TypeError
    number = sandbox.explorer.symbol(x).required(_DOUBLES)
    return finite_number(number, nan, posinf, neginf).converted(0, FLOAT | NUMPY)


@contextlib.contextmanager
def _silencing(explorer: ScalarExplorer, settings: dict[str, str]) -> Iterator[None]:
    categories = "divide", "invalid", "over", "under"
    ignored = {each for each in categories if settings.get(each, settings.get("all")) == "ignore"}
    outer = explorer.silenced
    explorer.silenced = operations.NOTHING_SILENCED
    if ignored == set(categories):
        explorer.silenced = operations.ALL_SILENCED
    elif ignored >= {"divide", "invalid"}:
        explorer.silenced = operations.DIVISION_SILENCED
    try:
        yield
    finally:
        explorer.silenced = outer


def _ours(sandbox: Sandbox, real: Any, *args: Any) -> Any:
    """Our primitives wrap a function of scalars, to which they hand anything but an array."""
    numbers = [sandbox.explorer.symbol(each).required(NUMBERS) for each in args]
    return sandbox.function(real.__wrapped__)(*numbers)


SCALAR_LIBRARY = library_with(
    {function: functools.partial(_libm, function) for function in _FROM_LIBM},
    {
        **dict.fromkeys(_NUMPY_FORMULAS, _numpy_version),
        np.nan_to_num: _nan_to_num,
        np.errstate: lambda sandbox, _, **settings: _silencing(sandbox.explorer, settings),
        **{f: _ours for f, _ in primitives.FUNCTIONS.values() if hasattr(f, "__wrapped__")},
    },
)
