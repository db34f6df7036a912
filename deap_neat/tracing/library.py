"""The functions of `math`, numpy and Python that are the same for the symbols of both machines."""

import math
import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.tracing.number_symbols import Number
from deap_neat.tracing.sandbox import Library, Sandbox, has_symbols, original

Function = Callable[..., Any]

#: The name of the operation that each function of `math` is.
MATH_OPERATIONS = {
    row.math_function: op for op, row in FLOAT_OPERATIONS.items() if row.math_function
}
#: Formulas for the ufuncs that Python's operators can express, given operands of numpy's types.
UFUNC_FORMULAS: dict[np.ufunc, Function] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.mod: operator.mod,
    np.negative: operator.neg,
    np.absolute: abs,
    np.square: lambda x: x * x,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.logical_not: lambda x: x == 0,
    np.isnan: lambda x: x != x,
}
#: For the functions of `math`, given Python's floats. They are also numpy's of the same names.
ANGLE_FORMULAS: dict[Function, Function] = {
    math.degrees: lambda x: x * (180 / math.pi),
    math.radians: lambda x: x * (math.pi / 180),
}


def finite_number(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    """`numpy.nan_to_num` of a double."""
    highest = sys.float_info.max if posinf is None else posinf
    lowest = -sys.float_info.max if neginf is None else neginf
    finite = (abs(x) == math.inf).where((x > 0).where(highest, lowest), x)
    return (x != x).where(nan, finite)


def _on_floats(formula: Function) -> Function:
    """The version of a function that turns its arguments into Python's floats."""

    def version(sandbox: Sandbox, real: Function, *args: Any) -> Any:
        if not has_symbols(args):
            return real(*args)
        return formula(*(sandbox.explorer.symbol(each).as_float() for each in args))

    return version


def _rounded(sandbox: Sandbox, real: Function, x: Any, /) -> Any:
    return sandbox.explorer.symbol(x).rounded(real) if has_symbols([x]) else real(x)


def _is_instance(sandbox: Sandbox, real: Function, value: Any, classes: Any, /) -> bool:
    if has_symbols([value]):
        return bool(value.is_instance(original(classes)))
    return isinstance(original(value), original(classes))


def _sum(sandbox: Sandbox, real: Function, iterable: Iterable[Any], /, start: Any = 0) -> Any:
    """Python's `sum` makes up for the rounding of floats. That of two is the best."""
    terms = list(iterable)
    starts_at_zero = type(start) in (int, float) and start == 0
    n_terms = len(terms) + (not starts_at_zero)
    if n_terms > 2 and has_symbols([start, *terms]):
        numbers = list(map(sandbox.explorer.symbol, terms))
        if sandbox.explorer.symbol(start).is_sum_of_floats(numbers):
            return _compensated_sum(numbers, start)
    return sum(terms, start)


def _compensated_sum(terms: Sequence[Number], start: Any) -> Any:
    """Neumaier's sum, as CPython computes it for its own floats."""
    total = start + terms[0]
    lost = 0.0 if type(start) is int else _rounding_error(terms[0], start, total)
    for term in terms[1:]:
        rounded = total + term
        lost = lost + _rounding_error(total, term, rounded)
        total = rounded
    is_usable: Any = (lost != 0) & (abs(lost) < math.inf)
    return is_usable.where(total + lost, total)


def _rounding_error(a: Any, b: Any, rounded_sum: Any) -> Any:
    return (abs(a) >= abs(b)).where((a - rounded_sum) + b, (b - rounded_sum) + a)


def library_with(math_formulas: Mapping[Any, Function], others: Mapping[Any, Function]) -> Library:
    """A machine's library, given its formulas for the functions of `math` that call the C library,
    and its other versions."""
    natural_log = math_formulas[math.log]

    def log(x: Number, base: Number | None = None) -> Any:
        return natural_log(x) if base is None else natural_log(x) / natural_log(base)

    formulas: dict[Any, Function] = {
        **math_formulas,
        **ANGLE_FORMULAS,
        math.log: log,
        math.fabs: abs,
        math.isnan: lambda x: x != x,
        math.isinf: lambda x: abs(x) == math.inf,
        math.isfinite: lambda x: abs(x) < math.inf,
        float: lambda x: x,
    }
    versions: dict[Any, Function] = {
        **{real: _on_floats(formula) for real, formula in formulas.items()},
        int: _rounded,
        math.floor: _rounded,
        math.ceil: _rounded,
        math.trunc: _rounded,
        isinstance: _is_instance,
        sum: _sum,
        **others,
    }
    return {id(real): version for real, version in versions.items()}
