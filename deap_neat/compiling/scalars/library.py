"""`math`, numpy, the built-in functions and our own primitives, for scalar symbols."""

import contextlib
import ctypes
import functools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from deap_neat import primitives
from deap_neat.compiling.scalars import kinds, operations
from deap_neat.compiling.scalars.kinds import BOOL, CLASSES, FLOAT, INT, NUMPY, kind_set
from deap_neat.compiling.scalars.symbols import NUMBERS, ROUNDABLE, Scalar, ScalarExplorer
from deap_neat.compiling.scalars.ufunc_loops import UFUNCS, loop_address
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.tracing.sandbox import has_symbols, original
from deap_neat.tracing.summation import compensated_sum, needs_compensation
from deap_neat.tracing.ufunc_operators import UFUNC_OPERATORS

Function = Callable[..., Any]

_LARGEST = sys.float_info.max
_FLOATS = kind_set(FLOAT, FLOAT | NUMPY, FLOAT | NUMPY | kinds.ARRAY)
# The functions of `math` that only call the C library, with their arities and whether they can
# overflow. `hypot` is not among them: Python has its own.
_FROM_LIBM: dict[Function, tuple[int, bool]] = {
    row.math_function: (row.arity, row.overflows)
    for row in FLOAT_OPERATIONS.values()
    if row.math_function and row.math_function is not math.hypot
}
_FROM_LIBM |= {math.tan: (1, False), math.fmod: (2, False), math.pow: (2, True)}
#: These wrap a function of scalars, to which they hand anything but an array.
OUR_WRAPPERS = [each for each, _ in primitives.FUNCTIONS.values() if hasattr(each, "__wrapped__")]


@functools.cache
def _libm_address(name: str) -> int:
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


def _log(x: Scalar, base: Scalar | None = None, /) -> Any:
    return _libm(math.log, x) if base is None else _libm(math.log, x) / _libm(math.log, base)


def _float(x: Scalar, /) -> Scalar:
    return x.converted(0, FLOAT)


def _numpy(x: Scalar, /) -> Scalar:
    return x.converted(FLOAT, NUMPY)


def _truth(x: Scalar, /) -> Scalar:
    return _numpy(x != 0)


def _as_ufunc(compute: Function) -> Function:
    """An operator's ufunc differs from it only in always giving one of numpy's types."""
    return lambda first, *others: compute(_numpy(first), *others)


def _ufunc(ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    address = loop_address(ufunc)
    if len(operands) != ufunc.nin or address is None:
        raise TypeError
    first = operands[0]
    return first.apply("ufunc", operands[-1], address, first.explorer.silenced)


def _clip(x: Scalar, low: Scalar, high: Scalar, /) -> Scalar:
    if (x == 0) & ((low == 0) | (high == 0)):  # which zero it gives depends on numpy's version
        x.explorer.leave_to_python()
    return _ufunc(np.minimum, _ufunc(np.maximum, x, low), high)


def _is_scalar(x: Scalar, /) -> bool:
    x.required(NUMBERS)
    return True


def _nan_to_num(
    x: Scalar, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Scalar:
    if copy is not True:
        raise TypeError
    number = x.required(_FLOATS)
    highest = _LARGEST if posinf is None else posinf
    lowest = -_LARGEST if neginf is None else neginf
    finite = (abs(number) == math.inf).where((number > 0).where(highest, lowest), number)
    result: Scalar = (number != number).where(nan, finite)
    return result.converted(0, FLOAT | NUMPY)


_OPERATORS: dict[np.ufunc, Function] = {
    **UFUNC_OPERATORS,
    np.logical_and: lambda a, b: _truth(a) & _truth(b),
    np.logical_or: lambda a, b: _truth(a) | _truth(b),
    np.logical_xor: lambda a, b: _truth(a) ^ _truth(b),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: _numpy(abs(_float(x)) == math.inf),
    np.isfinite: lambda x: _numpy(abs(_float(x)) < math.inf),
}
_VERSIONS: dict[Any, Function] = {
    **{function: functools.partial(_libm, function) for function in _FROM_LIBM},
    math.log: _log,
    math.fabs: lambda x, /: abs(_float(x)),
    math.degrees: lambda x, /: _float(x) * (180 / math.pi),
    math.radians: lambda x, /: _float(x) * (math.pi / 180),
    math.isnan: lambda x, /: _float(x) != _float(x),
    math.isinf: lambda x, /: abs(_float(x)) == math.inf,
    math.isfinite: lambda x, /: abs(_float(x)) < math.inf,
    math.floor: lambda x, /: x.rounded(operations.FLOOR),
    math.ceil: lambda x, /: x.rounded(operations.CEIL),
    math.trunc: lambda x, /: x.required(ROUNDABLE).rounded(operations.TRUNC),
    int: lambda x, /: x.rounded(operations.TRUNC),
    float: _float,
    **{ufunc: _as_ufunc(compute) for ufunc, compute in _OPERATORS.items()},
    **{ufunc: functools.partial(_ufunc, ufunc) for ufunc in UFUNCS},
    np.where: lambda condition, yes, no, /: condition.apply("where", yes, no),
    np.clip: _clip,
    np.float64: lambda x, /: x.required(NUMBERS).converted(0, FLOAT | NUMPY),
    np.isscalar: _is_scalar,
}


def _call(explorer: ScalarExplorer, real: Function, /, *args: Any, **keywords: Any) -> Any:
    """The real function on plain numbers, and its version on symbols."""
    if keywords:
        raise TypeError
    if has_symbols(args):
        return _VERSIONS[real](*map(explorer.symbol, args))
    try:
        with np.errstate(all="raise"):
            result = real(*args)
    except FloatingPointError:  # what happens depends on numpy's settings at the time
        explorer.leave_to_python()
    explorer.symbol(result)  # which refuses an array
    return result


def _is_instance(explorer: ScalarExplorer, value: Any, classes: Any, /) -> bool:
    if not has_symbols([value]):
        return isinstance(original(value), original(classes))
    number = explorer.symbol(value).required(NUMBERS)
    matches = [kind for kind, class_ in CLASSES.items() if issubclass(class_, original(classes))]
    if len(matches) in (0, len(CLASSES)):
        return bool(matches)
    return bool(number.apply("is_kind", kind_set(*matches)))


def _sum(explorer: ScalarExplorer, iterable: Iterable[Any], /, start: Any = 0) -> Any:
    terms = list(iterable)
    if not (has_symbols([start, *terms]) and needs_compensation(terms, start)):
        return sum(terms, start)
    numbers = list(map(explorer.symbol, terms))
    are_floats = [number.apply("is_kind", kind_set(FLOAT)) for number in numbers]
    if type(start) in (int, float) and functools.reduce(operator.and_, are_floats):
        return compensated_sum(numbers, start)
    whole = kind_set(BOOL, INT)  # how ints among floats are added depends on Python's version
    return sum((each.required(whole) for each in numbers), explorer.symbol(start).required(whole))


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


def scalar_library(explorer: ScalarExplorer) -> dict[Any, Function]:
    """Each function's version for this explorer's symbols."""
    library: dict[Any, Function] = {
        real: functools.partial(_call, explorer, real) for real in _VERSIONS
    }
    library[isinstance] = functools.partial(_is_instance, explorer)
    library[sum] = functools.partial(_sum, explorer)
    library[np.errstate] = lambda **settings: _silencing(explorer, settings)
    library[np.nan_to_num] = lambda x, *args, **named: _nan_to_num(
        explorer.symbol(x), *args, **named
    )
    return library
