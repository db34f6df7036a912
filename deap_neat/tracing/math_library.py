"""`math`, the built-in functions and our own primitives, for the symbols of floats."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from deap_neat import primitives
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.tracing.floats import FloatExplorer, Form, NotReal, Number, power
from deap_neat.tracing.sandbox import has_symbols, original
from deap_neat.tracing.summation import compensated_sum, needs_compensation

Function = Callable[..., Any]

#: The name of the operation that each function of `math` is.
MATH_OPERATIONS = {
    row.math_function: op for op, row in FLOAT_OPERATIONS.items() if row.math_function
}


def is_inf(x: Number) -> Number:
    return x.apply("is_inf", is_bool=True)


def operation(name: str) -> Function:
    """One of the machine's operations as a function, which raises nothing."""

    def apply(first: Number, *others: Number) -> Number:
        if 1 + len(others) != FLOAT_OPERATIONS[name].arity:
            raise TypeError
        return first.apply(name, *others)

    return apply


def tan(x: Number, /) -> Number:
    return x.apply("sin").apply("div", x.apply("cos"))


def _checked(name: str, *operands: Number) -> Number:
    """An operation as `math` has it, with the errors that it raises."""
    row = FLOAT_OPERATIONS[name]
    result: Number = operation(name)(*operands)
    if row.outside_domain and row.outside_domain(*operands):
        raise ValueError
    if row.overflows and result.apply("overflowed", operands[0]):
        raise OverflowError
    return result


def _checked_tan(x: Number, /) -> Number:
    if is_inf(x):
        raise ValueError
    return tan(x)


def _log(x: Number, base: Number | None = None, /) -> Any:
    return _checked("log", x) if base is None else _checked("log", x) / _checked("log", base)


def _fmod(a: Number, b: Number, /) -> Number:
    result = a.apply("fmod", b)
    if (result != result) & (a == a) & (b == b):
        raise ValueError
    return result


#: The functions that are the same in `math` and in numpy, and are no single operation.
COMMON: dict[str, Function] = {
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "isnan": lambda x: x != x,
    "isinf": is_inf,
    "isfinite": Number.is_finite,
}
_ON_PYTHON_FLOATS: dict[Any, Function] = {
    **{getattr(math, name): version for name, version in COMMON.items()},
    **{real: functools.partial(_checked, name) for real, name in MATH_OPERATIONS.items()},
    math.tan: _checked_tan,
    math.floor: lambda x: x.rounded("floor"),
    math.ceil: lambda x: x.rounded("ceil"),
    math.trunc: lambda x: x.rounded("trunc"),
    math.log: _log,
    math.fmod: _fmod,
    math.pow: lambda a, b: power(a, b, is_math=True),
    float: lambda x: x,
}
_OURS: dict[Any, Function] = {
    **{getattr(primitives, name): operation(name) for name in ("sin", "cos", "exp", "tanh")},
    primitives.tan: tan,
    primitives.div: lambda a, b: a.apply("div_or_keep", b),
    primitives.inv: lambda x: x.where(x.explorer.symbol(1).apply("div", x), 1),
    primitives.log: operation("log_abs"),
    primitives.sqrt: lambda x: (x <= 0).where(0, x).apply("sqrt"),
    primitives.power: lambda a, b: a.apply("pow", b).is_finite().where(a.apply("pow", b), 0),
    primitives.if_then_else: Number.where,
}


def _on_python_floats(explorer: FloatExplorer, real: Function, *args: Any) -> Any:
    if not has_symbols(args):
        return real(*args)
    explorer.require_scalars()
    return _ON_PYTHON_FLOATS[real](
        *(Number(explorer, explorer.symbol(a).ref, Form()) for a in args)
    )


def _ours(explorer: FloatExplorer, real: Function, *args: Any) -> Any:
    if not has_symbols(args):
        return real(*args)
    return _OURS[real](*(explorer.symbol(each).as_double() for each in args))


def _int(explorer: FloatExplorer, x: Any, /) -> Any:
    if not has_symbols([x]):
        return int(x)
    explorer.require_scalars()
    number = explorer.symbol(x)
    return Number(explorer, number.ref, Form(int)) if number.is_bool else number.rounded("trunc")


def _sum(explorer: FloatExplorer, iterable: Iterable[Any], /, start: Any = 0) -> Any:
    terms = list(iterable)
    if has_symbols([start, *terms]) and needs_compensation(terms, start):
        numbers = list(map(explorer.symbol, terms))
        form = explorer.joined([explorer.symbol(start), *numbers])
        if form.type is float and not form.is_numpy:
            return compensated_sum(numbers, start)
    return sum(terms, start)


def _possible_classes(value: Any) -> list[type]:
    """A tree may pass an int or a bool wherever it may pass a float."""
    if type(value) is NotReal:
        return [complex]
    if type(value) is not Number:
        return [type(value)]
    if value.form.is_array:
        return [np.ndarray]
    return [np.float64, np.int64, np.bool_] if value.is_numpy else [float, int, bool]


def _is_instance(explorer: FloatExplorer, value: Any, classes: Any, /) -> bool:
    answers = {issubclass(each, original(classes)) for each in _possible_classes(value)}
    if len(answers) > 1 or (has_symbols([value]) and type(value) not in (Number, NotReal)):
        explorer.refuse("it tests the type of a value")
    return answers.pop()


def math_library(explorer: FloatExplorer) -> dict[Any, Function]:
    """Each function's version for this explorer's symbols."""
    bind = functools.partial
    return {
        **{real: bind(_on_python_floats, explorer, real) for real in _ON_PYTHON_FLOATS},
        **{real: bind(_ours, explorer, real) for real in _OURS},
        int: bind(_int, explorer),
        sum: bind(_sum, explorer),
        isinstance: bind(_is_instance, explorer),
    }
