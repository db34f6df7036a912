"""Symbols of known types, which record the vector machine's operations.

They behave as Python's numbers do, exceptions included, or as numpy's and its arrays. The type of a
result is whatever the real operation gives for samples of its operands' types.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.tracing import forms
from deap_neat.tracing.explorer import Explorer, Outcome, Symbol
from deap_neat.tracing.forms import BY_WIDTH, DTYPES, Form, Holder, form_of
from deap_neat.tracing.number_symbols import OPERATORS, Number
from deap_neat.tracing.sandbox import original

# The operations that operators come to where their result is a bool.
_ON_BOOLS = {"add": "or", "mul": "and", "bit_and": "and", "bit_or": "or", "bit_xor": "ne"}
# On floats these may give -0, which an int never is.
_SIGNED_ZEROS = "mul", "neg", "floordiv", "mod", "fmod"
# Of their results, more than the sign of a zero depends on the sign of a zero.
_SIGN_SEERS = "copysign", "atan2"
_ROUNDINGS = {
    math.floor: "floor",
    math.ceil: "ceil",
    math.trunc: "trunc",
    int: "trunc",
    round: "rint",
}


class NotReal(Symbol):
    """The complex number that a negative float gives under a fractional power."""

    __slots__ = ()

    def __init__(self, explorer: VectorExplorer) -> None:
        self.explorer = explorer

    def is_instance(self, classes: Any) -> bool:
        return issubclass(complex, classes)


class Wrapped(Symbol):
    """Stands for something about an array that only numpy's functions may look into."""

    __slots__ = ("array",)

    def __init__(self, array: Vector) -> None:
        self.explorer = array.explorer
        self.array = array


class Shape(Wrapped):
    """`array.shape`."""

    __slots__ = ()


class Indices(Wrapped):
    """`numpy.nonzero(array)`."""

    __slots__ = ()


def _quotient(op: str, a: Vector, b: Vector, form: Form) -> Vector:
    """The result of /, // or %."""
    explorer = a.explorer
    if not form.is_numpy and not explorer.decide(b.ref):
        raise ZeroDivisionError
    result = a.apply(op, b).with_form(form, op)
    if not form.is_numpy or b.constant or explorer.decisions.get(b.ref):
        return result
    if form.type is int:  # numpy's ints give 0 for a division by 0
        return b.where(result, 0)
    explorer.sees_zero_sign |= op != "mod"
    return result


def _ieee_power(a: Vector, b: Vector) -> Vector:
    """Small whole powers are multiplied out, which is many times faster."""
    exponent = b.constant
    if exponent in (2, 3, 4):
        square = a.apply("mul", a)
        return square if exponent == 2 else square.apply("mul", a if exponent == 3 else square)
    if a.form.is_array and a.form.type is float and exponent == 0.5:  # as numpy does
        return a.apply("sqrt")
    return a.apply("pow", b)


def _numpy_power(a: Vector, b: Vector, form: Form) -> Vector:
    explorer = a.explorer
    if Form(bool, Holder.COLUMN) == a.form:
        explorer.refuse("it takes a power of Booleans, whose type depends on the exponent")
    if form.type is int and b.form.type is int and _is_negative(b):
        raise ValueError
    explorer.sees_zero_sign |= b.constant is None or b.constant < 0
    return _ieee_power(a, b).with_form(form, "pow")


def _is_negative(x: Vector) -> bool:
    return bool(x < 0 if x.constant is None else x.constant < 0)


def python_power(a: Vector, b: Vector, is_math: bool = False) -> Any:
    """`a ** b`, or `math.pow`, which raises ValueError where the other does not give a float."""
    result = _ieee_power(a, b)
    are_ints = float not in (a.form.type, b.form.type)
    if are_ints and not a.explorer.is_mixed and not _is_negative(b):
        return result.with_form(Form(int), "pow")
    exponent = b.constant
    is_known = exponent is not None and math.isfinite(exponent)
    finite = a.is_finite() if is_known else a.is_finite() & b.is_finite()
    is_whole = is_known and float(exponent).is_integer()
    if not is_whole and finite & (result != result):
        if is_math:
            raise ValueError
        if abs(a).apply("pow", b).is_inf():
            raise OverflowError
        return NotReal(a.explorer)
    if finite & result.is_inf():
        if (is_known and exponent > 0) or a:
            raise OverflowError
        raise ValueError if is_math else ZeroDivisionError
    return result.with_form(Form(int), "pow") if are_ints and not _is_negative(b) else result


class Vector(Number):
    """A real number, or an array of them. An array's `ref` changes when it is assigned to."""

    __slots__ = ("form", "mask")
    explorer: VectorExplorer

    def __init__(
        self, explorer: VectorExplorer, ref: Ref, form: Form, mask: Ref | None = None
    ) -> None:
        super().__init__(explorer, ref)
        self.form = form
        #: For `array[mask]`, which has only the elements that it picks.
        self.mask = mask

    def apply(self, op: str, *others: Any, is_bool: bool = False) -> Vector:
        """One of the machine's operations, as a float or a bool. It raises nothing."""
        explorer = self.explorer
        operands = [self, *map(explorer.symbol, others)]
        explorer.sees_zero_sign |= op in _SIGN_SEERS
        holder = forms.joined(each.form for each in operands).holder
        form = Form(bool if is_bool else float, Holder.NUMPY if holder == Holder.CELL else holder)
        ref = explorer.emit(op, *(operand.ref for operand in operands))
        return Vector(explorer, ref, form, explorer.mask_of(operands))

    def with_form(self, form: Form, op: str = "") -> Vector:
        """A copy of another form. `op` is the operation that has just computed it."""
        explorer = self.explorer
        ref = self.ref
        if form.type is int and op:
            explorer.computed_ints.add(form)
            if op in _SIGNED_ZEROS and not explorer.is_mixed:
                ref = explorer.emit("add", ref, explorer.recipe.constant(0.0))
            elif op in _SIGNED_ZEROS:
                explorer.makes_unsure_zero = True
        return Vector(explorer, ref, form, self.mask)

    def operate(self, op: str, other: Vector) -> Any:
        if op in ("lshift", "rshift"):
            self.explorer.refuse("it shifts")
        form = self.explorer.form_from(OPERATORS[op], self, other)
        if op == "pow":
            return _numpy_power(self, other, form) if form.is_numpy else python_power(self, other)
        if op in ("div", "floordiv", "mod"):
            return _quotient(op, self, other, form)
        op = _ON_BOOLS.get(op, op) if form.type is bool else op
        return self.apply(op, other).with_form(form, op)

    def updated(self, result: Any) -> Any:
        return self.assign(result) if self.form.is_array else result

    def where(self, yes: Any, no: Any) -> Vector:
        explorer = self.explorer
        choices = [explorer.symbol(yes), explorer.symbol(no)]
        chosen = explorer.select(self.ref, *choices)
        form = chosen.form._replace(holder=max(chosen.form.holder, self.form.holder))
        return Vector(explorer, chosen.ref, form, explorer.mask_of([self, *choices]))

    def is_inf(self) -> Vector:
        return self.apply("is_inf", is_bool=True)

    def is_finite(self) -> Any:
        return self.apply("abs") < math.inf

    def as_float(self) -> Vector:
        if self.form.is_column:
            self.explorer.refuse("it does not work on arrays")
        return self.with_form(Form(float))

    def rounded(self, rounding: Callable[..., int]) -> Vector:
        """Python's roundings give an int, so they raise for what is not finite."""
        number = self.as_float()
        if self.form.type is not float and not self.explorer.is_mixed:
            return number.with_form(Form(int))
        if not number.is_finite():
            raise ValueError if number != number else OverflowError
        without_negative_zero: Vector = number.apply(_ROUNDINGS[rounding]) + 0.0
        return without_negative_zero.with_form(Form(int))

    def is_instance(self, classes: Any) -> bool:
        self.explorer.tests_types = True
        return isinstance(self.form.sample(), classes)

    def is_sum_of_floats(self, others: Sequence[Vector]) -> bool:
        return forms.joined(each.form for each in (self, *others)) == Form(float)

    def assign(self, value: Any, where: Vector | None = None) -> Vector:
        """Overwrite this array, or those of its elements for which `where` is true."""
        new = self.explorer.symbol(value)
        if not self.form.is_array:
            self.explorer.refuse("it assigns to the elements of a number")
        if BY_WIDTH.index(new.form.type) > BY_WIDTH.index(self.form.type):
            self.explorer.refuse("it assigns to an array of a narrower type")
        new = new if where is None else where.where(new, self)
        if new.form.holder > self.form.holder:
            self.explorer.refuse("it assigns a column to a single number")
        self.explorer.mask_of([self, new])  # which checks their masks
        self.ref = new.ref
        return self

    def _mask(self, index: Any) -> Vector:
        mask = index.array != 0 if type(index) is Indices else index
        if type(mask) is not Vector or mask.form.type is not bool or not self.form.is_array:
            self.explorer.refuse("it indexes by something other than a Boolean mask")
        if not (mask.form.is_column and self.form.is_column):
            self.explorer.refuse("it indexes by a single truth value")
        if mask.mask is not None or self.mask is not None:
            self.explorer.refuse("it indexes the result of indexing")
        return mask

    def __getitem__(self, index: Any) -> Vector:
        return Vector(self.explorer, self.ref, self.form, self._mask(index).ref)

    def __setitem__(self, index: Any, value: Any) -> None:
        mask = self._mask(index)
        new = self.explorer.symbol(value)
        if new.form.is_column and new.mask != mask.ref:
            self.explorer.refuse("it assigns an array to elements that it does not match")
        self.assign(Vector(self.explorer, new.ref, new.form), mask)

    @property
    def shape(self) -> Shape:
        return Shape(self._of_numpy("shape"))

    def copy(self) -> Vector:
        return self._of_numpy("copy").with_form(self.form)

    def astype(self, dtype: Any) -> Vector:
        type_ = self.explorer.type_for(dtype)
        if type_ is int and self.form.type is float:
            self.explorer.refuse("it converts an array of floats to ints")
        number: Any = self._of_numpy("astype")
        converted: Vector = number != 0 if type_ is bool else number
        return converted.with_form(self.form._replace(type=type_))

    def _of_numpy(self, attribute: str) -> Vector:
        """This, if it has an attribute that Python's own numbers lack."""
        if not self.form.is_numpy:
            self.explorer.refuse(f"it uses the attribute .{attribute} of a number")
        return self

    def __neg__(self) -> Vector:
        return self.apply("neg").with_form(self.explorer.form_from(operator.neg, self), "neg")

    def __pos__(self) -> Vector:
        return self.with_form(self.explorer.form_from(operator.pos, self))

    def __abs__(self) -> Vector:
        return self.apply("abs").with_form(self.explorer.form_from(abs, self))

    def __invert__(self) -> Any:
        if self.form.type is float:
            self.explorer.refuse("it inverts the bits of a float")
        return self == 0 if self.form.type is bool and self.form.is_numpy else -1 - self

    def __bool__(self) -> bool:
        return self.explorer.decide(self.as_float().ref)


class VectorExplorer(Explorer):
    """Traces a function whose arguments have these forms.

    With `is_mixed`, the arguments have other forms in other rows, and one recipe has to serve them
    all. Ints then get the recipe of floats wherever that gives them the same number, and an int
    that is -0 on the machine stays so.
    """

    def __init__(self, argument_forms: Sequence[Form], is_mixed: bool = False) -> None:
        super().__init__(len(argument_forms))
        self._forms = argument_forms
        self.is_mixed = is_mixed
        # What has been found so far, on any path. `Trace` describes each.
        self.result_forms: set[Form] = set()
        self.makes_unsure_zero = False
        self.sees_zero_sign = False
        self.computed_ints: set[Form] = set()
        self.tests_types = False

    def arguments(self) -> list[Vector]:
        pairs = zip(self.recipe.args, self._forms, strict=True)
        return [Vector(self, ref, form) for ref, form in pairs]

    def symbol(self, value: Any) -> Vector:
        if type(value) is Vector:
            return value
        form = None if isinstance(value, Symbol) else form_of(value)
        if form is None or form.is_array:
            self.refuse(f"it computes with a {type(value).__name__}")
        return Vector(self, self.recipe.constant(float(value)), form)

    def form_from(self, function: Callable[..., Any], *operands: Vector) -> Form:
        """The form of what a real function gives for such operands."""
        try:
            with np.errstate(all="ignore"):
                sample = function(*(operand.form.sample() for operand in operands))
        except TypeError as error:
            self.refuse(f"it raises {error!r}")
        return form_of(sample) or self.refuse(f"it computes in {np.asarray(sample).dtype}")

    def type_for(self, dtype: Any) -> type:
        """bool, int or float, for what a function gives as a dtype."""
        if np.dtype(original(dtype)) not in DTYPES:
            self.refuse(f"it computes in {np.dtype(original(dtype))}")
        return DTYPES[np.dtype(original(dtype))]

    def mask_of(self, operands: Sequence[Vector]) -> Ref | None:
        """The mask by which all the columns among the operands were picked."""
        masks = {operand.mask for operand in operands if operand.form.is_column}
        if len(masks) > 1:
            self.refuse("it mixes arrays that were picked by different masks")
        return masks.pop() if masks else None

    def returned(self, value: Any) -> Vector | None:
        if type(value) is NotReal:
            return None
        result = self.symbol(value)
        if result.mask is not None:
            self.refuse("it returns only some of the elements")
        self.result_forms.add(result.form)
        return result

    def select(self, condition: Ref, yes: Vector, no: Vector) -> Vector:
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
        return Vector(self, ref, forms.joined([yes.form, no.form]))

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
