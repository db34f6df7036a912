"""numpy's elementwise functions for the symbols of floats, with numpy's own signatures."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.tracing.floats import (
    FloatExplorer,
    Indices,
    Number,
    Precision,
    Shape,
    power,
)
from deap_neat.tracing.math_library import COMMON, is_inf, operation, tan
from deap_neat.tracing.sandbox import has_symbols, original
from deap_neat.tracing.ufunc_operators import UFUNC_OPERATORS

Function = Callable[..., Any]

_LOGICAL_UFUNCS = np.logical_and, np.logical_or, np.logical_xor
_MAX_DECIMALS = 22  # 10 to this power is still exact


def _maximum(a: Number, b: Number) -> Any:
    return ((a >= b) | (a != a)).where(a, b)


def _minimum(a: Number, b: Number) -> Any:
    return ((a <= b) | (a != a)).where(a, b)


_UFUNCS: dict[Any, Function] = {
    **{getattr(np, name): version for name, version in COMMON.items()},
    **{
        row.numpy_function: operation(op)
        for op, row in FLOAT_OPERATIONS.items()
        if row.numpy_function
    },
    np.tan: tan,
    **UFUNC_OPERATORS,
    np.power: power,
    np.float_power: power,
    np.positive: operator.pos,
    np.logical_and: lambda a, b: a.apply("and", b, is_bool=True),
    np.logical_or: lambda a, b: a.apply("or", b, is_bool=True),
    np.logical_xor: lambda a, b: (a == 0) != (b == 0),
    np.reciprocal: lambda x: 1 / x,
    np.sign: lambda x: (x > 0).where(1, (x < 0).where(-1, abs(x))),
    np.maximum: _maximum,
    np.minimum: _minimum,
    np.fmax: lambda a, b: ((a >= b) | (b != b)).where(a, b),
    np.fmin: lambda a, b: ((a <= b) | (b != b)).where(a, b),
    np.heaviside: lambda x, at_zero: (x > 0).where(1.0, (x < 0).where(0.0, x.where(x, at_zero))),
}


class _Numpy:
    """Each method has the name and the signature of numpy's function, as far as it is compiled.
    Other arguments raise a TypeError, for which the trace is refused."""

    def __init__(self, explorer: FloatExplorer) -> None:
        self._explorer = explorer

    def _number(self, value: Any) -> Number:
        """A copy that computes as numpy does."""
        return self._explorer.symbol(value).retyped(is_numpy=True)

    def _array(self, value: Number) -> Number:
        """For the functions that give an array without dimensions, where others give a number."""
        return value.retyped(is_numpy=True, is_array=True).settled()

    def _stored(self, result: Number, out: Any, where: Any = True) -> Number:
        (target,) = out if type(out) is tuple else (out,)
        if target is None and where is True:
            return result
        if type(target) is not Number:
            raise TypeError("without `out`, the other elements are left uninitialised")
        return target.assign(result, None if where is True else self._explorer.symbol(where))

    def ufunc(
        self, real: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None
    ) -> Number:
        if len(args) == real.nin + 1 and out is None:
            out = args[-1]
            args = args[:-1]
        operands = list(map(self._number, args))
        if dtype is not None and self._explorer.type_for(dtype) is not float:
            raise TypeError
        if dtype is not None or real is np.float_power:
            operands = [operand.as_double() for operand in operands]
        if real not in _LOGICAL_UFUNCS:
            precision = self._explorer.joined(operands).precision
            if precision == Precision.SINGLE and real in (np.degrees, np.radians):
                self._explorer.refuse("numpy has a factor of its own for angles in float32")
            operands = [operand.with_precision(precision) for operand in operands]
        result = _UFUNCS[real](*operands)
        form = self._explorer.joined(operands)._replace(type=self._result_type(real, operands))
        return self._stored(result.retyped(**form.settled()._asdict()), out, where)

    def _result_type(self, real: np.ufunc, operands: list[Number]) -> type:
        dtypes = [np.dtype(operand.form.type) for operand in operands]
        if real in (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert):
            return self._explorer.joined(operands).type  # floats may hold a tree's ints
        type_ = self._explorer.type_for(real.resolve_dtypes((*dtypes, None))[-1])
        if real is np.reciprocal and type_ is not float:
            self._explorer.refuse("it takes the reciprocal of an int")
        return type_

    def clip(
        self,
        a: Any,
        a_min: Any = None,
        a_max: Any = None,
        out: Any = None,
        *,
        min: Any = None,
        max: Any = None,
    ) -> Number:
        result = +self._number(a)
        low = min if a_min is None else a_min
        high = max if a_max is None else a_max
        if low is not None:
            result = _maximum(result, self._number(low))
        if high is not None:
            result = _minimum(result, self._number(high))
        return self._stored(result, out)

    def where(self, condition: Any, /, *choices: Any) -> Number | Indices:
        if not choices:
            return self.nonzero(condition)
        return self._array(self._number(condition).where(*choices))

    def nonzero(self, a: Any) -> Indices:
        return Indices(self._number(a))

    def nan_to_num(
        self, x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
    ) -> Number:
        number = self._number(x).settled()
        if number.form.type is not float:
            self._explorer.refuse("it calls nan_to_num on whole numbers")
        is_single = number.form.precision == Precision.SINGLE
        largest = float(np.finfo(np.float32 if is_single else np.float64).max)
        highest = largest if posinf is None else posinf
        lowest = -largest if neginf is None else neginf
        finite = is_inf(number).where((number > 0).where(highest, lowest), number)
        result = (number != number).where(nan, finite)
        return result if copy or not number.form.is_array else self._stored(result, x)

    def round(self, a: Any, decimals: int = 0, out: Any = None) -> Number:
        number = self._number(a)
        if type(decimals) is not int or not 0 <= decimals <= _MAX_DECIMALS:
            raise TypeError
        if number.form.type is not float:
            self._explorer.refuse("it rounds whole numbers")
        scale = 10.0**decimals
        result = (number * scale).apply("rint") / scale if decimals else number.apply("rint")
        return self._stored(result, out)

    around = round

    def array(self, object: Any, dtype: Any = None) -> Number:
        number = self._array(self._number(object))
        return number if dtype is None else number.astype(dtype)

    def asarray(self, a: Any, dtype: Any = None) -> Number:
        """An array of the right type is not copied."""
        copy = self.array(a, dtype)
        return a if type(a) is Number and a.form == copy.form else copy

    def copy(self, a: Any) -> Number:
        return self.array(a)

    def float64(self, x: Any, /) -> Number:
        number = self._number(x)
        return self.asarray(x, float) if number.form.is_array else number.as_double()

    def copyto(self, dst: Any, src: Any, *, where: Any = True) -> None:
        self._stored(self._number(src), dst, where)

    def isscalar(self, element: Any) -> bool:
        return not self._number(element).form.is_array

    def shape(self, a: Any) -> Shape:
        return self._number(a).shape

    def full_like(self, a: Any, fill_value: Any, dtype: Any = None) -> Number:
        model = self._array(self._number(a))
        type_ = model.form.type if dtype is None else self._explorer.type_for(dtype)
        fill = self._number(fill_value)
        if fill.form.is_array:
            raise TypeError
        precision = model.form.precision if dtype is None else Precision.DOUBLE
        form = model.form._replace(type=type_, precision=precision).settled()
        return Number(self._explorer, fill.astype(type_).with_precision(form.precision).ref, form)

    def ones_like(self, a: Any, dtype: Any = None) -> Number:
        return self.full_like(a, True, dtype)

    def zeros_like(self, a: Any, dtype: Any = None) -> Number:
        return self.full_like(a, False, dtype)

    def full(self, shape: Any, fill_value: Any, dtype: Any = None) -> Number:
        if type(shape) is not Shape:
            raise TypeError
        own_type = self._number(fill_value).form.type
        return self.full_like(shape.array, fill_value, own_type if dtype is None else dtype)

    def ones(self, shape: Any, dtype: Any = None) -> Number:
        return self.full(shape, True, float if dtype is None else dtype)

    def zeros(self, shape: Any, dtype: Any = None) -> Number:
        return self.full(shape, False, float if dtype is None else dtype)

    def errstate(self, **settings: str) -> contextlib.nullcontext[None]:
        if not set(settings.values()) <= {"ignore", "warn"}:
            self._explorer.refuse("it makes numpy raise errors")
        return contextlib.nullcontext()


def _call(
    explorer: FloatExplorer, real: Any, version: Function, /, *args: Any, **named: Any
) -> Any:
    """numpy's own function on plain numbers, and its version on symbols."""
    if has_symbols([*args, *named.values()]):
        return version(*args, **named)
    with np.errstate(all="ignore"):
        result = real(*original(args), **{name: original(each) for name, each in named.items()})
    if isinstance(result, np.ndarray):
        explorer.refuse(f"it makes an array of its own with {real.__name__}")
    return result


def numpy_library(explorer: FloatExplorer) -> dict[Any, Function]:
    """Each function's version for this explorer's symbols."""
    numpy = _Numpy(explorer)
    names = {name for name in vars(_Numpy) if not name.startswith("_")} - {"ufunc", "errstate"}
    versions: dict[Any, Function] = {getattr(np, name): getattr(numpy, name) for name in names}
    versions |= {real: functools.partial(numpy.ufunc, real) for real in _UFUNCS}
    library: dict[Any, Function] = {np.errstate: numpy.errstate}
    for real, version in versions.items():
        library[real] = functools.partial(_call, explorer, real, version)
    return library
