"""`math`, numpy and our own primitives, for symbols; and tracing a function with them."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from deap_neat import primitives
from deap_neat.evaluation.machine.float_operations import LIBM_UNARY
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.tracing.explorer import Symbol, Untraceable
from deap_neat.evaluation.tracing.floats import FloatExplorer, NotReal, Number, power
from deap_neat.evaluation.tracing.sandbox import Sandbox, seems_written_for_arrays

Function = Callable[..., Any]


def _is_inf(x: Number) -> Number:
    return x.apply("is_inf", is_bool=True)


def _unary(name: str) -> Function:
    if name == "tan":
        return lambda x: x.apply("sin").apply("div", x.apply("cos"))
    return lambda x: x.apply(name)


_UNARY = "sin", "cos", "tan", "exp", "log", "tanh", "sqrt", *LIBM_UNARY
_OUTSIDE_DOMAIN: dict[str, Function] = {
    **dict.fromkeys(("sin", "cos", "tan"), _is_inf),
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
    "sqrt": lambda x: x < 0,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    "log1p": lambda x: x <= -1,
}


def _checked(name: str, x: Number) -> Number:
    """A function of `math`, with the errors that it raises."""
    if name in _OUTSIDE_DOMAIN and _OUTSIDE_DOMAIN[name](x):
        raise ValueError
    result: Number = _unary(name)(x)
    if name in ("exp", "exp2", "expm1", "sinh", "cosh") and result.apply("overflowed", x):
        raise OverflowError
    return result


def _log(x: Number, base: Number | None = None) -> Any:
    return _checked("log", x) if base is None else _checked("log", x) / _checked("log", base)


def _fmod(a: Number, b: Number) -> Number:
    result = a.apply("fmod", b)
    if (result != result) & (a == a) & (b == b):
        raise ValueError
    return result


def _nan_to_num(x: Number, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    most = float(np.finfo(float).max)
    infinite = (x > 0).where(
        most if posinf is None else posinf, -most if neginf is None else neginf
    )
    return (x != x).where(nan, _is_inf(x).where(infinite, x))


def _maximum(a: Number, b: Number) -> Any:
    return ((a >= b) | (a != a)).where(a, b)


def _minimum(a: Number, b: Number) -> Any:
    return ((a <= b) | (a != a)).where(a, b)


_COMMON: dict[str, Function] = {  # the same in math and in numpy
    "fabs": abs,
    "copysign": lambda a, b: a.apply("copysign", b),
    "hypot": lambda a, b: a.apply("hypot", b),
    "atan2": lambda a, b: a.apply("atan2", b),
    "isnan": lambda x: x != x,
    "isinf": _is_inf,
    "isfinite": Number.is_finite,
}
_MATH: dict[Any, Function] = {
    **{getattr(math, name): version for name, version in _COMMON.items()},
    **{getattr(math, name): functools.partial(_checked, name) for name in _UNARY},
    **{
        getattr(math, n): functools.partial(Number.rounded, op=n)
        for n in ("floor", "ceil", "trunc")
    },
    math.log: _log,
    math.fmod: _fmod,
    math.pow: functools.partial(power, is_math=True),
    int: lambda x: x if x.is_bool else x.rounded("trunc"),
    float: lambda x: x,
}
_NUMPY: dict[Any, Function] = {
    **{getattr(np, name): version for name, version in _COMMON.items()},
    **{
        getattr(np, n): _unary(n)
        for n in (*_UNARY, "floor", "ceil", "trunc", "rint")
        if hasattr(np, n)
    },
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.mod: operator.mod,
    np.power: power,
    np.float_power: power,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: abs,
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
    np.logical_and: lambda a, b: a.apply("and", b, is_bool=True),
    np.logical_or: lambda a, b: a.apply("or", b, is_bool=True),
    np.logical_xor: lambda a, b: (a == 0) != (b == 0),
    np.logical_not: lambda x: x == 0,
    np.fmod: lambda a, b: a.apply("fmod", b),
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.sign: lambda x: (x > 0).where(1, (x < 0).where(-1, abs(x))),
    np.maximum: _maximum,
    np.minimum: _minimum,
    np.clip: lambda x, low, high: _minimum(_maximum(x, low), high),
    np.where: Number.where,
    np.nan_to_num: _nan_to_num,
    np.float64: lambda x: x,
}
_OURS: dict[Any, Function] = {
    **{getattr(primitives, name): _unary(name) for name in ("sin", "cos", "tan", "exp", "tanh")},
    primitives.div: lambda a, b: a.apply("div_or_keep", b),
    primitives.inv: lambda x: x.where(x.explorer.symbol(1).apply("div", x), 1),
    primitives.log: _unary("log_abs"),
    primitives.sqrt: lambda x: (x <= 0).where(0, x).apply("sqrt"),
    primitives.power: lambda a, b: a.apply("pow", b).is_finite().where(a.apply("pow", b), 0),
    primitives.if_then_else: Number.where,
}


def _library(explorer: FloatExplorer) -> dict[Any, Function]:
    def lift(real: Any, version: Function, is_numpy: bool | None) -> Function:
        def call(*args: Any, **keywords: Any) -> Any:
            if not any(isinstance(arg, Symbol) for arg in (*args, *keywords.values())):
                with np.errstate(all="ignore"):
                    result = real(*args, **keywords)
                return result[()] if isinstance(result, np.ndarray) else result
            if is_numpy is False:
                explorer.require_scalars()
            numbers = list(map(explorer.symbol, args))
            if is_numpy is not None:
                numbers = [number.retyped(is_numpy) for number in numbers]
            try:
                result = version(*numbers, **keywords)
            except TypeError:
                explorer.refuse(f"it calls {real.__name__} with unusual arguments")
            return result.retyped(True) if is_numpy else result

        return call

    def errstate(**settings: str) -> Any:
        if not set(settings.values()) <= {"ignore", "warn"}:
            explorer.refuse("it makes numpy raise errors")
        return contextlib.nullcontext()

    def is_instance(value: Any, class_: Any) -> bool:
        if class_ is not complex:
            explorer.refuse("it tests the type of a value")
        return type(value) is NotReal or type(value) is complex

    library = {np.errstate: errstate, isinstance: is_instance, complex: complex}
    for table, is_numpy in (_MATH, False), (_NUMPY, True), (_OURS, None):
        library |= {real: lift(real, version, is_numpy) for real, version in table.items()}
    return library  # type: ignore[return-value]


Traced = tuple[Recipe, Callable[[], bool] | None]


def trace(function: Function, types: Sequence[type]) -> Traced:
    """The function's recipe, not to be modified, and a check that the variables it read are
    unchanged."""
    if not isinstance(function, Hashable):
        raise Untraceable("it uses a callable object")
    latest = _latest_trace(function, tuple(types))
    if not latest or (latest[0][1] and not latest[0][1]()):
        latest[:] = [_trace(function, types)]
    return latest[0]


@functools.lru_cache(maxsize=256)
def _latest_trace(function: Function, types: tuple[type, ...]) -> list[Traced]:
    return []


def _trace(function: Function, types: Sequence[type]) -> Traced:
    def attempt(on_arrays: bool) -> Traced:
        explorer = FloatExplorer(types, on_arrays)
        sandbox = Sandbox(explorer, _library(explorer))
        return explorer.finish(explorer.explore(sandbox.function(function))), sandbox.checker()

    if seems_written_for_arrays(function):
        with contextlib.suppress(Untraceable):
            return attempt(True)
    return attempt(False)
