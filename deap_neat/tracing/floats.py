"""Symbols that behave as Python's floats do, exceptions included, or as numpy's and its arrays."""

import enum
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.tracing.explorer import Explorer, Outcome, Symbol, binary
from deap_neat.tracing.sandbox import original

_BY_WIDTH = bool, int, float  # mixing two gives the later one
# The operations whose result is an int if no operand is a float.
_ON_INTS = {"add", "sub", "mul", "neg", "abs", "fmod", "pow", "bit_and", "bit_or", "bit_xor"}
#: Those whose result is a float32 if their operands are.
WITHOUT_ROUNDING = {"neg", "abs", "copysign", "fmod", "floor", "ceil", "trunc", "rint"}
WITHOUT_ROUNDING |= {"lt", "le", "eq", "ne", "and", "or", "is_inf", "select"}
# These look only at whether an operand is 0, so numpy does not round it first.
_LOGICAL = "and", "or"
DTYPES = {np.dtype(type_): type_ for type_ in _BY_WIDTH}


class Precision(enum.IntEnum):
    """How numpy promotes a value. Mixing two gives the greater."""

    WEAK = 0  # Python's numbers and all bools, which take on that of the other operand
    SINGLE = 1  # float32: the machine holds it as a double, and rounds after each operation
    DOUBLE = 2  # float64 and int64


class Form(NamedTuple):
    """What Python's value would be. The machine holds all of them as floats."""

    type: type = float  # bool, int or float
    is_numpy: bool = False
    is_array: bool = False
    mask: Ref | None = None  # for `array[mask]`, which has only the elements that it picks
    precision: Precision = Precision.WEAK

    def settled(self) -> "Form":
        """The form of a result. What numpy computes from weak operands is not weak itself."""
        if self.type is bool or not self.is_numpy:
            return self._replace(precision=Precision.WEAK)
        return self._replace(precision=self.precision or Precision.DOUBLE)


class NotReal(Symbol):
    """The complex number that a negative float gives under a fractional power."""

    __slots__ = ()

    def __init__(self, explorer: "FloatExplorer") -> None:
        self.explorer = explorer


class Wrapped(Symbol):
    """Stands for something about an array that only numpy's functions may look into."""

    __slots__ = ("array",)

    def __init__(self, array: "Number") -> None:
        self.explorer = array.explorer
        self.array = array


class Shape(Wrapped):
    """`array.shape`."""

    __slots__ = ()


class Indices(Wrapped):
    """`numpy.nonzero(array)`."""

    __slots__ = ()


def _comparison(op: str) -> tuple[Any, Any]:
    return binary(lambda a, b: a.apply(op, b, is_bool=True))


def _additive(op: str) -> tuple[Any, Any]:
    def compute(a: "Number", b: "Number") -> "Number":
        if a.is_bool and b.is_bool and (a.is_numpy or b.is_numpy):
            a.explorer.refuse("it adds numpy's Booleans, which do not add as numbers do")
        return a.apply(op, b)

    return binary(compute)


def _bitwise(name: str, on_bools: str) -> tuple[Any, Any]:
    def compute(a: "Number", b: "Number") -> "Number":
        if a.is_bool and b.is_bool:
            return a.apply(on_bools, b, is_bool=True)
        return a.apply(f"bit_{name}", b)

    return binary(compute)


def _in_place(compute: Callable[[Any, Any], Any]) -> Any:
    """An augmented assignment, which changes an array and replaces a number."""

    def method(self: "Number", other: Any) -> Any:
        result = compute(self, other)
        return self.assign(result) if self.form.is_array else result

    return method


def _check_divisor(a: "Number", b: "Number") -> None:
    if not (a.is_numpy or b.is_numpy or a.explorer.decide(b.ref)):
        raise ZeroDivisionError


def _divide(a: "Number", b: "Number") -> "Number":
    _check_divisor(a, b)
    return a.apply("div", b)


def _divmod(a: "Number", b: "Number") -> tuple["Number", "Number"]:
    """The remainder takes the divisor's sign, where C's `fmod` takes the dividend's."""
    _check_divisor(a, b)
    b = b.with_precision(a.explorer.joined([a, b]).precision)
    remainder = a.apply("fmod", b)
    wrong_sign = remainder.apply("and", (b < 0).apply("ne", remainder < 0))
    quotient = ((a - remainder).apply("div", b) - wrong_sign).apply("rint")
    ratio = a.apply("div", b)
    quotient = b.where(quotient.apply("copysign", ratio), ratio)
    remainder = wrong_sign.where(remainder + b, remainder).apply("copysign", b)
    result_type = float if float in (a.form.type, b.form.type) else int
    return quotient.retyped(type=result_type), remainder.retyped(type=result_type)


def _ieee_power(a: "Number", b: "Number") -> "Number":
    """Small whole powers are multiplied out, which is many times faster."""
    exponent = b.constant
    if exponent in (2, 3, 4) and not a.is_bool:
        a = a.with_precision(a.explorer.joined([a, b]).precision)
        square = a * a
        product = square if exponent == 2 else square * (a if exponent == 3 else square)
        return product.retyped(**a.explorer.joined([a, b]).settled()._asdict())  # type: ignore[no-any-return]
    if a.form.is_array and a.form.type is float and exponent in (0.5, -1):  # as numpy does
        a = a.with_precision(a.explorer.joined([a, b]).precision)
        return a.apply("sqrt") if exponent == 0.5 else 1 / a
    return a.apply("pow", b)


def power(a: "Number", b: "Number", is_math: bool = False) -> Any:
    """`a ** b`, or `math.pow`, which raises ValueError where the other does not give a float."""
    result = _ieee_power(a, b)
    if (a.is_numpy or b.is_numpy) and not is_math:
        return result
    decide = a.explorer.decide
    exponent = b.constant
    is_known = exponent is not None and math.isfinite(exponent)
    finite = a.is_finite() if is_known else a.is_finite() & b.is_finite()
    is_whole = is_known and float(exponent).is_integer()
    if not is_whole and decide((finite & (result != result)).ref):
        if is_math:
            raise ValueError
        if decide(abs(a).apply("pow", b).apply("is_inf").ref):
            raise OverflowError
        return NotReal(a.explorer)
    if decide((finite & result.apply("is_inf", is_bool=True)).ref):
        if (is_known and exponent > 0) or decide(a.ref):
            raise OverflowError
        raise ValueError if is_math else ZeroDivisionError
    return result


class Number(Symbol):
    """A real number, or an array of them. An array's `ref` changes when it is assigned to."""

    __slots__ = ("form", "ref")
    explorer: "FloatExplorer"

    def __init__(self, explorer: "FloatExplorer", ref: Ref, form: Form) -> None:
        self.explorer = explorer
        self.ref = ref
        self.form = form

    @property
    def is_bool(self) -> bool:
        return self.form.type is bool

    @property
    def is_numpy(self) -> bool:
        return self.form.is_numpy

    @property
    def constant(self) -> Any:
        """The value, if it does not depend on the arguments; else None."""
        return self.explorer.recipe.step(self.ref).value

    def apply(self, op: str, *others: Any, is_bool: bool = False) -> "Number":
        """One of the machine's operations, on this and the other operands."""
        operands = [self, *map(self.explorer.symbol, others)]
        self.explorer.check_operation(op, operands, is_bool)
        form = self.explorer.joined(operands)
        if op not in _LOGICAL:
            operands = [operand.with_precision(form.precision) for operand in operands]
        is_int = form.type is not float and op in _ON_INTS
        form = form._replace(type=bool if is_bool else int if is_int else float).settled()
        ref = self.explorer.emit(op, *(operand.ref for operand in operands))
        if form.precision == Precision.SINGLE and op not in WITHOUT_ROUNDING:
            ref = self.explorer.emit("to_single", ref)
        return Number(self.explorer, ref, form)

    def with_precision(self, precision: Precision) -> "Number":
        """This as numpy would cast it. A bool stays weak."""
        if self.is_bool or self.form.precision == precision:
            return self
        if precision != Precision.SINGLE:
            return self.retyped(precision=precision)
        if self.constant is None:
            ref = self.explorer.emit("to_single", self.ref)
        else:
            with np.errstate(over="ignore"):
                ref = self.explorer.recipe.constant(float(np.float32(self.constant)))
        return Number(self.explorer, ref, self.form._replace(type=float, precision=precision))

    def as_double(self) -> "Number":
        """A copy whose type is float, or float64."""
        return self.retyped(type=float, precision=Precision.DOUBLE)

    def settled(self) -> "Number":
        """A copy with the form of a result. See `Form.settled`."""
        return Number(self.explorer, self.ref, self.form.settled())

    def retyped(self, **changes: Any) -> "Number":
        """A copy with some fields of its form changed."""
        return Number(self.explorer, self.ref, self.form._replace(**changes))

    def where(self, yes: Any, no: Any) -> "Number":
        """`yes` where this is non-zero, and `no` elsewhere."""
        choices = [self.explorer.symbol(yes), self.explorer.symbol(no)]
        precision = self.explorer.joined(choices).precision
        chosen = self.explorer.select(self.ref, *(x.with_precision(precision) for x in choices))
        layout = self.explorer.joined([self, *choices])
        return chosen.retyped(is_array=layout.is_array, mask=layout.mask)

    def is_finite(self) -> "Number":
        return abs(self) < math.inf  # type: ignore[no-any-return]

    def rounded(self, op: str) -> "Number":
        """Python's roundings give an int, so they raise for what is not finite."""
        if not self.is_finite():
            raise ValueError if self != self else OverflowError
        without_negative_zero: Number = self.apply(op) + 0.0
        return without_negative_zero.retyped(**Form(int)._asdict())

    def assign(self, value: Any, where: "Number | None" = None) -> "Number":
        """Overwrite this array, or those of its elements for which `where` is true."""
        new = self.explorer.symbol(value)
        if not self.form.is_array:
            self.explorer.refuse("it assigns to the elements of a number")
        if _BY_WIDTH.index(new.form.type) > _BY_WIDTH.index(self.form.type):
            self.explorer.refuse("it assigns to an array of a narrower type")
        new = new.with_precision(self.form.precision)
        new = new if where is None else where.where(new, self)
        self.explorer.joined([self, new])  # which checks their masks
        self.explorer.check_assignment(self)
        self.ref = new.ref
        return self

    def _mask(self, index: Any) -> "Number":
        mask = index.array != 0 if type(index) is Indices else index
        if type(mask) is not Number or not mask.is_bool or not self.form.is_array:
            self.explorer.refuse("it indexes by something other than a Boolean mask")
        if not (mask.form.is_array and self.explorer.on_arrays):
            self.explorer.refuse("it indexes by a single truth value")
        if mask.form.mask is not None or self.form.mask is not None:
            self.explorer.refuse("it indexes the result of indexing")
        return mask

    def __getitem__(self, index: Any) -> "Number":
        return self.retyped(mask=self._mask(index).ref)

    def __setitem__(self, index: Any, value: Any) -> None:
        mask = self._mask(index)
        new = self.explorer.symbol(value)
        if new.form.is_array and new.form.mask != mask.ref:
            self.explorer.refuse("it assigns an array to elements that it does not match")
        self.assign(new.retyped(mask=None), mask)

    @property
    def shape(self) -> Shape:
        return Shape(self._of_numpy("shape"))

    def copy(self) -> "Number":
        return self._of_numpy("copy").retyped()

    def astype(self, dtype: Any) -> "Number":
        type_ = self.explorer.type_for(dtype)
        if type_ is bool:
            return (self._of_numpy("astype") != 0).retyped(is_array=self.form.is_array)  # type: ignore[no-any-return]
        if type_ is int and self.form.type is float:
            self.explorer.refuse("it converts an array of floats to ints")
        return self._of_numpy("astype").retyped(type=type_, precision=Precision.DOUBLE)

    def _of_numpy(self, attribute: str) -> "Number":
        """This, if it has an attribute that Python's own numbers lack."""
        if not self.is_numpy:
            self.explorer.refuse(f"it uses the attribute .{attribute} of a number")
        return self

    __add__, __radd__ = _additive("add")
    __sub__, __rsub__ = _additive("sub")
    __mul__, __rmul__ = binary(lambda a, b: a.apply("mul", b, is_bool=a.is_bool and b.is_bool))
    __truediv__, __rtruediv__ = binary(_divide)
    __floordiv__, __rfloordiv__ = binary(lambda a, b: _divmod(a, b)[0])
    __mod__, __rmod__ = binary(lambda a, b: _divmod(a, b)[1])
    __divmod__, __rdivmod__ = binary(_divmod)
    __pow__, __rpow__ = binary(power)
    __and__, __rand__ = _bitwise("and", on_bools="and")
    __or__, __ror__ = _bitwise("or", on_bools="or")
    __xor__, __rxor__ = _bitwise("xor", on_bools="ne")
    __lt__, __gt__ = _comparison("lt")
    __le__, __ge__ = _comparison("le")
    __eq__ = _comparison("eq")[0]
    __ne__ = _comparison("ne")[0]
    __hash__ = Symbol.__hash__
    __iadd__ = _in_place(operator.add)
    __isub__ = _in_place(operator.sub)
    __imul__ = _in_place(operator.mul)
    __itruediv__ = _in_place(operator.truediv)
    __ifloordiv__ = _in_place(operator.floordiv)
    __imod__ = _in_place(operator.mod)
    __ipow__ = _in_place(operator.pow)
    __iand__ = _in_place(operator.and_)
    __ior__ = _in_place(operator.or_)
    __ixor__ = _in_place(operator.xor)

    def __neg__(self) -> "Number":
        return self.apply("neg")

    def __pos__(self) -> "Number":
        return self.retyped(**self.explorer.joined([self]).settled()._asdict())

    def __abs__(self) -> "Number":
        return self.apply("abs", is_bool=self.is_bool and self.is_numpy)

    def __invert__(self) -> Any:
        return self == 0 if self.is_bool and self.is_numpy else -self - 1

    def __round__(self, ndigits: int | None = None) -> "Number":
        if ndigits is not None:
            self.explorer.refuse("it rounds to digits")
        return self.rounded("rint")

    def __bool__(self) -> bool:
        return self.explorer.decide(self.ref)


class FloatExplorer(Explorer):
    """Traces a function of arguments with these declared types: Python's numbers, or arrays."""

    def __init__(self, types: Sequence[type], on_arrays: bool) -> None:
        super().__init__(len(types))
        self.on_arrays = on_arrays
        self.forms = [
            Form(bool if type_ is bool else float, is_numpy=on_arrays, is_array=on_arrays).settled()
            for type_ in types
        ]

    def check_operation(self, op: str, operands: list[Number], is_bool: bool) -> None:
        """A subclass may refuse an operation."""

    def check_assignment(self, array: Number) -> None:
        """A subclass may refuse an assignment to an array."""

    def require_scalars(self) -> None:
        if self.on_arrays:
            self.refuse("it does not work on arrays")

    def decide(self, ref: Ref) -> bool:
        self.require_scalars()
        return super().decide(ref)

    def arguments(self) -> list[Number]:
        pairs = zip(self.recipe.args, self.forms, strict=True)
        return [Number(self, ref, form) for ref, form in pairs]

    def symbol(self, value: Any) -> Number:
        if type(value) is Number:
            return value
        if not issubclass(type(value), int | float | np.integer | np.floating | np.bool_):
            self.refuse(f"it computes with a {type(value).__name__}")
        is_numpy = isinstance(value, np.generic)
        plain = value.item() if is_numpy else value
        type_ = next((each for each in _BY_WIDTH if isinstance(plain, each)), float)
        return Number(self, self.recipe.constant(float(value)), Form(type_, is_numpy).settled())

    def type_for(self, dtype: Any) -> type:
        """bool, int or float, for what a function gives as a dtype."""
        if np.dtype(original(dtype)) not in DTYPES:
            self.refuse(f"it computes in {np.dtype(original(dtype))}")
        return DTYPES[np.dtype(original(dtype))]

    def joined(self, operands: Sequence[Number]) -> Form:
        """The form that numbers have in common. Arrays without dimensions give a number."""
        forms = [operand.form for operand in operands]
        masks = {form.mask for form in forms if form.is_array}
        if len(masks) > 1:
            self.refuse("it mixes arrays that were picked by different masks")
        return Form(
            type=max((form.type for form in forms), key=_BY_WIDTH.index),
            is_numpy=any(form.is_numpy for form in forms),
            is_array=self.on_arrays and bool(masks),
            mask=masks.pop() if masks else None,
            precision=max(form.precision for form in forms),
        )

    def returned(self, value: Any) -> Number | None:
        if type(value) is NotReal:
            return None
        result = self.symbol(value)
        if result.form.mask is not None:
            self.refuse("it returns only some of the elements")
        return result

    def select(self, condition: Ref, yes: Number, no: Number) -> Number:
        test, if_nonzero = self.condition(condition)
        at_nonzero, at_zero = (yes.ref, no.ref) if if_nonzero else (no.ref, yes.ref)
        step = self.recipe.step(at_nonzero)
        is_protected_division = step.op == "div" and step.operands[1] == test
        if at_nonzero == at_zero:
            ref = at_zero
        elif is_protected_division and at_zero == step.operands[0]:
            ref = self.emit("div_or_keep", *step.operands)
        elif is_protected_division:
            ref = self.emit("div_or", *step.operands, at_zero)
        else:
            ref = self.emit("select", test, at_nonzero, at_zero)
        return Number(self, ref, self.joined([yes, no]))

    def finish(self, outcome: Outcome) -> Recipe:
        """The recipe, with its result and its failure flag."""
        recipe = self.recipe
        if outcome.value is None:
            recipe.result = recipe.failed = recipe.constant(1.0)
            return recipe
        recipe.result = outcome.value.ref
        for ref, if_nonzero in outcome.failures:
            step = recipe.step(ref)
            if if_nonzero and step.op == "is_inf":
                recipe.failed = recipe.emit("fail_if_inf", recipe.failed, *step.operands)
            else:
                op = "fail_if" if if_nonzero else "fail_if_zero"
                recipe.failed = recipe.emit(op, recipe.failed, ref)
        return recipe
