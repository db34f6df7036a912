"""`math`, numpy's elementwise functions and our own primitives, for the vector machine."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat import primitives
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.tracing.forms import Form, Holder
from deap_neat.tracing.library import (
    ANGLE_FORMULAS,
    MATH_OPERATIONS,
    UFUNC_FORMULAS,
    finite_number,
    library_with,
)
from deap_neat.tracing.sandbox import Sandbox, has_symbols, original
from deap_neat.tracing.vector_symbols import Indices, Shape, Vector, VectorExplorer, python_power

Function = Callable[..., Any]

_MAX_DECIMALS = 22  # 10 to this power is still exact
# numpy has other code for whole vector registers than for the elements that are left over.
_PROBE_LENGTHS = 1, 3, 67


def _operation(name: str) -> Function:
    """One of the machine's operations as a function, which raises nothing."""

    def apply(first: Vector, *others: Vector) -> Vector:
        if 1 + len(others) != FLOAT_OPERATIONS[name].arity:
            raise TypeError
        return first.apply(name, *others)

    return apply


def _tan(x: Vector, /) -> Vector:
    return x.apply("sin").apply("div", x.apply("cos"))


# `math`


def _checked(name: str, *operands: Vector) -> Vector:
    """An operation as `math` has it, with the errors that it raises."""
    row = FLOAT_OPERATIONS[name]
    result: Vector = _operation(name)(*operands)
    if row.outside_domain and row.outside_domain(*operands):
        raise ValueError
    if row.overflows and result.apply("overflowed", operands[0]):
        raise OverflowError
    return result


def _checked_tan(x: Vector, /) -> Vector:
    if x.is_inf():
        raise ValueError
    return _tan(x)


def _checked_fmod(a: Vector, b: Vector, /) -> Vector:
    result = a.apply("fmod", b)
    if (result != result) & (a <= a) & (b <= b):
        raise ValueError
    return result


_MATH_FORMULAS: dict[Any, Function] = {
    **{real: functools.partial(_checked, name) for real, name in MATH_OPERATIONS.items()},
    math.tan: _checked_tan,
    math.fmod: _checked_fmod,
    math.pow: lambda a, b: python_power(a, b, is_math=True),
}


# Our own primitives

_OUR_FORMULAS: dict[Any, Function] = {
    **{getattr(primitives, name): _operation(name) for name in ("sin", "cos", "exp", "tanh")},
    primitives.tan: _tan,
    primitives.div: _operation("div_or_keep"),
    primitives.inv: lambda x: x.where(x.explorer.symbol(1).apply("div", x), 1),
    primitives.log: _operation("log_abs"),
    primitives.sqrt: lambda x: (x <= 0).where(0, x).apply("sqrt"),
    primitives.power: lambda a, b: a.apply("pow", b).is_finite().where(a.apply("pow", b), 0),
    primitives.if_then_else: Vector.where,
}
# On single numbers, the type of their result depends on the path that they take.
_OURS_WITH_PATHS = primitives.div, primitives.inv, primitives.if_then_else


def _ours(sandbox: Sandbox, real: Any, *args: Any) -> Any:
    if not has_symbols(args):
        return real(*args)
    numbers = list(map(sandbox.explorer.symbol, args))
    holder = max(number.form.holder for number in numbers)
    if holder >= Holder.CELL:
        return _OUR_FORMULAS[real](*numbers).with_form(Form(float, holder))
    if real in _OURS_WITH_PATHS:
        return real.__wrapped__(*numbers)
    return _OUR_FORMULAS[real](*numbers).with_form(Form(float))


# numpy


@functools.cache
def _keeps_first_zero(choose: Function, a_is_column: bool, b_is_column: bool) -> bool | None:
    """Whether one of numpy's functions picks its first operand of 0 and -0, or else its second.
    None if there is no such rule. That depends on numpy's version, and on the CPU."""
    answers = set()
    for length in _PROBE_LENGTHS:
        for zero in 0.0, -0.0:
            a = np.full(length, zero) if a_is_column else zero
            b = np.full(length, -zero) if b_is_column else -zero
            answers.update(np.ravel(np.signbit(choose(a, b)) == np.signbit(zero)).tolist())
    return answers.pop() if len(answers) == 1 else None


def _extreme(choose: Function, is_beyond: Function, skips_nan: bool, a: Vector, b: Vector) -> Any:
    """The greater or the lesser of two values, as `choose` picks it."""
    keeps_first = _keeps_first_zero(choose, a.form.is_column, b.form.is_column)
    if keeps_first is None and not (a.constant or b.constant):
        a.explorer.makes_unsure_zero = True
    first_wins = is_beyond(a, b) | (a.operate("eq", b)) if keeps_first else is_beyond(a, b)
    return (first_wins | (b != b if skips_nan else a != a)).where(a, b)


def _clipped_below(a: Any, low: Any) -> Any:
    return np.clip(a, low, math.inf)


def _clipped_above(a: Any, high: Any) -> Any:
    return np.clip(a, -math.inf, high)


def _fmod(a: Vector, b: Vector) -> Vector:
    if float in (a.form.type, b.form.type):
        return a.apply("fmod", b)
    return b.where(a.apply("fmod", b).with_form(Form(int, Holder.NUMPY), "fmod"), 0)


def _reciprocal(x: Any) -> Any:
    if x.form.type is not float:
        x.explorer.refuse("it takes the reciprocal of an int")
    return 1 / x


_UFUNCS: dict[Any, Function] = {
    **{
        row.numpy_function: _operation(op)
        for op, row in FLOAT_OPERATIONS.items()
        if row.numpy_function
    },
    **UFUNC_FORMULAS,
    **{getattr(np, real.__name__): formula for real, formula in ANGLE_FORMULAS.items()},
    np.tan: _tan,
    np.fmod: _fmod,
    np.power: operator.pow,
    np.float_power: operator.pow,
    np.positive: operator.pos,
    np.isinf: Vector.is_inf,
    np.isfinite: Vector.is_finite,
    np.logical_and: _operation("and"),
    np.logical_or: _operation("or"),
    np.logical_xor: lambda a, b: (a == 0) != (b == 0),
    np.reciprocal: _reciprocal,
    np.sign: lambda x: (x > 0).where(1, (x < 0).where(-1, abs(x))),
    np.maximum: functools.partial(_extreme, np.maximum, operator.gt, False),
    np.minimum: functools.partial(_extreme, np.minimum, operator.lt, False),
    np.fmax: functools.partial(_extreme, np.fmax, operator.gt, True),
    np.fmin: functools.partial(_extreme, np.fmin, operator.lt, True),
    np.heaviside: lambda x, at_zero: (x > 0).where(1.0, (x < 0).where(0.0, x.where(x, at_zero))),
}


class _Numpy:
    """Each method has the name and the signature of numpy's function, as far as it is compiled.
    Other arguments raise a TypeError, for which the trace is refused."""

    def __init__(self, explorer: VectorExplorer) -> None:
        self._explorer = explorer

    def _held(self, value: Any, least: Holder) -> Vector:
        """A copy that is at least one of numpy's scalars, or at least an array."""
        number = self._explorer.symbol(value)
        return number.with_form(number.form._replace(holder=max(number.form.holder, least)))

    def _number(self, value: Any) -> Vector:
        return self._held(value, Holder.NUMPY)

    def _array(self, value: Any) -> Vector:
        return self._held(value, Holder.CELL)

    def _stored(self, result: Vector, out: Any, where: Any = True) -> Vector:
        (target,) = out if type(out) is tuple else (out,)
        if target is None and where is True:
            return result
        if type(target) is not Vector:
            raise TypeError("without `out`, the other elements are left uninitialised")
        return target.assign(result, None if where is True else self._explorer.symbol(where))

    def ufunc(
        self, real: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None
    ) -> Vector:
        if len(args) == real.nin + 1 and out is None:
            out = args[-1]
            args = args[:-1]
        operands = list(map(self._number, args))
        if dtype is not None and self._explorer.type_for(dtype) is not float:
            raise TypeError
        if dtype is not None or real is np.float_power:
            operands = [operand.astype(float) for operand in operands]
        form = self._explorer.form_from(real, *operands)
        return self._stored(_UFUNCS[real](*operands).with_form(form), out, where)

    def clip(
        self,
        a: Any,
        a_min: Any = None,
        a_max: Any = None,
        out: Any = None,
        *,
        min: Any = None,
        max: Any = None,
    ) -> Vector:
        low = min if a_min is None else a_min
        high = max if a_max is None else a_max
        if low is None or high is None:
            return self.ufunc(
                *((np.minimum, a, high) if low is None else (np.maximum, a, low)), out
            )
        number, low, high = map(self._number, (a, low, high))
        if low.form.is_column != high.form.is_column:  # which no probe covers
            self._explorer.makes_unsure_zero = True
        result = _extreme(_clipped_below, operator.gt, False, number, low)
        result = _extreme(_clipped_above, operator.lt, False, result, high)
        form = self._explorer.form_from(np.clip, number, low, high)
        return self._stored(result.with_form(form), out)

    def where(self, condition: Any, /, *choices: Any) -> Vector | Indices:
        if not choices:
            return self.nonzero(condition)
        return self._array(self._number(condition).where(*choices))

    def nonzero(self, a: Any) -> Indices:
        return Indices(self._number(a))

    def nan_to_num(
        self, x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
    ) -> Vector:
        number = self._number(x)
        result = finite_number(number, nan, posinf, neginf)
        result = result.with_form(self._explorer.form_from(np.nan_to_num, number))
        return result if copy or not number.form.is_array else self._stored(result, x)

    def round(self, a: Any, decimals: int = 0, out: Any = None) -> Vector:
        number = self._number(a)
        if type(decimals) is not int or not 0 <= decimals <= _MAX_DECIMALS:
            raise TypeError
        form = self._explorer.form_from(np.round, number)
        scale = 10.0**decimals
        if number.form.type is float or not decimals:
            number = (number * scale).apply("rint") / scale if decimals else number.apply("rint")
        return self._stored(number.with_form(form), out)

    around = round

    def array(self, object: Any, dtype: Any = None) -> Vector:
        number = self._array(object)
        return number if dtype is None else number.astype(dtype)

    def asarray(self, a: Any, dtype: Any = None) -> Vector:
        """An array of the right type is not copied."""
        copy = self.array(a, dtype)
        return a if type(a) is Vector and a.form == copy.form else copy

    def copy(self, a: Any) -> Vector:
        return self.array(a)

    def float64(self, x: Any, /) -> Vector:
        number = self._number(x)
        if number.form.is_column:
            return self.asarray(x, float)
        return number.with_form(Form(float, Holder.NUMPY))

    def copyto(self, dst: Any, src: Any, *, where: Any = True) -> None:
        self._stored(self._number(src), dst, where)

    def isscalar(self, element: Any) -> bool:
        return not self._number(element).form.is_array

    def shape(self, a: Any) -> Shape:
        return self._number(a).shape

    def full_like(self, a: Any, fill_value: Any, dtype: Any = None) -> Vector:
        model = self._array(a)
        type_ = model.form.type if dtype is None else self._explorer.type_for(dtype)
        fill = self._number(fill_value)
        if fill.form.is_column:
            raise TypeError
        form = model.form._replace(type=type_)
        return Vector(self._explorer, fill.astype(type_).ref, form, model.mask)

    def ones_like(self, a: Any, dtype: Any = None) -> Vector:
        return self.full_like(a, True, dtype)

    def zeros_like(self, a: Any, dtype: Any = None) -> Vector:
        return self.full_like(a, False, dtype)

    def full(self, shape: Any, fill_value: Any, dtype: Any = None) -> Vector:
        if type(shape) is not Shape:
            raise TypeError
        own_type = self._number(fill_value).form.type
        return self.full_like(shape.array, fill_value, own_type if dtype is None else dtype)

    def ones(self, shape: Any, dtype: Any = None) -> Vector:
        return self.full(shape, True, float if dtype is None else dtype)

    def zeros(self, shape: Any, dtype: Any = None) -> Vector:
        return self.full(shape, False, float if dtype is None else dtype)


# The name of the method of `_Numpy` for each of numpy's functions that is no ufunc.
_METHODS = {
    getattr(np, name): name for name in vars(_Numpy) if not name.startswith("_") and name != "ufunc"
}


def _numpy_version(sandbox: Sandbox, real: Any, /, *args: Any, **named: Any) -> Any:
    """numpy's own function on plain numbers, and its version on symbols."""
    explorer: Any = sandbox.explorer
    if has_symbols([*args, *named.values()]):
        numpy = _Numpy(explorer)
        if real in _METHODS:
            return getattr(numpy, _METHODS[real])(*args, **named)
        return numpy.ufunc(real, *args, **named)
    with np.errstate(all="ignore"):
        result = real(*original(args), **{name: original(each) for name, each in named.items()})
    if isinstance(result, np.ndarray):
        explorer.refuse(f"it makes an array of its own with {real.__name__}")
    return result


def _errstate(sandbox: Sandbox, real: Any, /, **settings: str) -> contextlib.nullcontext[None]:
    if not set(settings.values()) <= {"ignore", "warn"}:
        sandbox.explorer.refuse("it makes numpy raise errors")
    return contextlib.nullcontext()


_VERSIONS: dict[Any, Function] = {np.errstate: _errstate}
_VERSIONS |= dict.fromkeys(_OUR_FORMULAS, _ours)
_VERSIONS |= dict.fromkeys([*_UFUNCS, *_METHODS], _numpy_version)
VECTOR_LIBRARY = library_with(_MATH_FORMULAS, _VERSIONS)
