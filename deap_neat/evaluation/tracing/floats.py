"""Symbols that behave as Python's floats do, exceptions included, or as numpy's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.evaluation.machine.recipe import Recipe, Ref
from deap_neat.evaluation.tracing.explorer import Explorer, Outcome, Symbol, binary


class NotReal(Symbol):
    """The complex number that a negative float gives under a fractional power."""

    __slots__ = ()

    def __init__(self, explorer: "FloatExplorer") -> None:
        self.explorer = explorer


def _comparison(op: str) -> tuple[Any, Any]:
    return binary(lambda a, b: a.apply(op, b, is_bool=True))


def _additive(op: str) -> tuple[Any, Any]:
    def compute(a: "Number", b: "Number") -> "Number":
        if a.is_bool and b.is_bool and (a.is_numpy or b.is_numpy):
            a.explorer.refuse("it adds numpy's Booleans, which do not add as numbers do")
        return a.apply(op, b)

    return binary(compute)


def _bitwise(name: str) -> tuple[Any, Any]:
    def compute(a: "Number", b: "Number") -> "Number":
        if a.is_bool and b.is_bool:
            return a.apply({"and": "and", "or": "or", "xor": "ne"}[name], b, is_bool=True)
        return a.apply(f"bit_{name}", b)

    return binary(compute)


def _check_divisor(a: "Number", b: "Number") -> None:
    if not (a.is_numpy or b.is_numpy or a.explorer.decide(b.ref)):
        raise ZeroDivisionError


def _divide(a: "Number", b: "Number") -> "Number":
    _check_divisor(a, b)
    return a.apply("div", b)


def _divmod(a: "Number", b: "Number") -> tuple["Number", "Number"]:
    _check_divisor(a, b)
    remainder = a.apply("fmod", b)
    wrong_sign = remainder.apply("and", (b < 0).apply("ne", remainder < 0))
    quotient = ((a - remainder).apply("div", b) - wrong_sign).apply("rint")
    quotient = b.where(quotient, a.apply("div", b))
    return quotient, wrong_sign.where(remainder + b, remainder)


def power(a: "Number", b: "Number", is_math: bool = False) -> Any:
    """`a ** b`, or `math.pow`, which raises ValueError where the other does not give a float."""
    exponent = b.constant
    if exponent in (2, 3, 4):
        result = {2: a * a, 3: a * a * a, 4: (a * a) * (a * a)}[exponent]
    else:
        result = a.apply("pow", b)
    if (a.is_numpy or b.is_numpy) and not is_math:
        return result
    finite = (
        a.is_finite()
        if exponent is not None and math.isfinite(exponent)
        else a.is_finite() & b.is_finite()
    )
    is_whole = exponent is not None and float(exponent).is_integer()
    if not is_whole and a.explorer.decide((finite & (result != result)).ref):
        if is_math:
            raise ValueError
        if a.explorer.decide(abs(a).apply("pow", b).apply("is_inf").ref):
            raise OverflowError
        return NotReal(a.explorer)
    if a.explorer.decide((finite & result.apply("is_inf", is_bool=True)).ref):
        if (exponent is not None and exponent > 0) or a.explorer.decide(a.ref):
            raise OverflowError
        raise ValueError if is_math else ZeroDivisionError
    return result


class Number(Symbol):
    __slots__ = ("is_bool", "is_numpy", "ref")
    explorer: "FloatExplorer"

    def __init__(self, explorer: "FloatExplorer", ref: Ref, is_bool: bool, is_numpy: bool) -> None:
        self.explorer, self.ref, self.is_bool, self.is_numpy = explorer, ref, is_bool, is_numpy

    def apply(self, op: str, *others: Any, is_bool: bool = False) -> "Number":
        operands = [self, *map(self.explorer.symbol, others)]
        ref = self.explorer.emit(op, *(operand.ref for operand in operands))
        return Number(self.explorer, ref, is_bool, any(operand.is_numpy for operand in operands))

    def retyped(self, is_numpy: bool) -> "Number":
        return Number(self.explorer, self.ref, self.is_bool and is_numpy, is_numpy)

    def where(self, yes: Any, no: Any) -> "Number":
        return self.explorer.select(self.ref, *map(self.explorer.symbol, (yes, no)))

    def is_finite(self) -> "Number":
        return abs(self) < math.inf  # type: ignore[no-any-return]

    @property
    def constant(self) -> Any:
        return self.explorer.recipe.step(self.ref).value

    def rounded(self, op: str) -> "Number":
        """Python's roundings give an int, so they raise for what is not finite."""
        if not self.is_finite():
            raise ValueError if self != self else OverflowError
        return self.apply(op).retyped(False) + 0.0  # type: ignore[no-any-return]

    __add__, __radd__ = _additive("add")
    __sub__, __rsub__ = _additive("sub")
    __mul__, __rmul__ = binary(lambda a, b: a.apply("mul", b, is_bool=a.is_bool and b.is_bool))
    __truediv__, __rtruediv__ = binary(_divide)
    __floordiv__, __rfloordiv__ = binary(lambda a, b: _divmod(a, b)[0])
    __mod__, __rmod__ = binary(lambda a, b: _divmod(a, b)[1])
    __pow__, __rpow__ = binary(power)
    __and__, __rand__ = _bitwise("and")
    __or__, __ror__ = _bitwise("or")
    __xor__, __rxor__ = _bitwise("xor")
    __lt__, __gt__ = _comparison("lt")
    __le__, __ge__ = _comparison("le")
    __eq__, __ne__ = _comparison("eq")[0], _comparison("ne")[0]
    __hash__ = Symbol.__hash__

    def __neg__(self) -> "Number":
        return self.apply("neg")

    def __pos__(self) -> "Number":
        return self

    def __abs__(self) -> "Number":
        return self.apply("abs")

    def __invert__(self) -> Any:
        return self == 0 if self.is_bool and self.is_numpy else -self - 1

    def __round__(self, digits: int | None = None) -> "Number":
        return (
            self.rounded("rint") if digits is None else self.explorer.refuse("it rounds to digits")
        )

    def __bool__(self) -> bool:
        self.explorer.require_scalars()
        return self.explorer.decide(self.ref)


class FloatExplorer(Explorer):
    def __init__(self, types: Sequence[type], on_arrays: bool) -> None:
        super().__init__(len(types))
        self._types, self._on_arrays = types, on_arrays

    def require_scalars(self) -> None:
        if self._on_arrays:
            self.refuse("it does not work on arrays")

    def arguments(self) -> list[Number]:
        pairs = zip(self.recipe.args, self._types, strict=True)
        return [Number(self, ref, type_ is bool, self._on_arrays) for ref, type_ in pairs]

    def symbol(self, value: Any) -> Number:
        if type(value) is Number:
            return value
        if not issubclass(type(value), int | float | np.integer | np.floating | np.bool_):
            self.refuse(f"it computes with a {type(value).__name__}")
        is_bool, is_numpy = isinstance(value, bool | np.bool_), isinstance(value, np.generic)
        return Number(self, self.recipe.constant(float(value)), is_bool, is_numpy)

    def returned(self, value: Any) -> Number | None:
        return None if type(value) is NotReal else self.symbol(value)

    def select(self, condition: Ref, yes: Number, no: Number) -> Number:
        test, if_nonzero = self.condition(condition)
        a, b = (yes.ref, no.ref) if if_nonzero else (no.ref, yes.ref)
        op, operands, _ = self.recipe.step(a)
        if a == b:
            ref = a
        elif op == "div" and operands[1] == test:  # protected division is one instruction
            is_kept = b == operands[0]
            ref = (
                self.emit("div_or_keep", *operands)
                if is_kept
                else self.emit("div_or", *operands, b)
            )
        else:
            ref = self.emit("select", test, a, b)
        return Number(self, ref, yes.is_bool and no.is_bool, yes.is_numpy or no.is_numpy)

    def finish(self, outcome: Outcome) -> Recipe:
        recipe = self.recipe
        if outcome.value is None:
            recipe.result = recipe.failed = recipe.constant(1.0)
            return recipe
        recipe.result = outcome.value.ref
        for ref, if_nonzero in outcome.failures:
            if if_nonzero and recipe.step(ref).op == "is_inf":
                recipe.failed = recipe.emit(
                    "fail_if_inf", recipe.failed, *recipe.step(ref).operands
                )
            else:
                op = "fail_if" if if_nonzero else "fail_if_zero"
                recipe.failed = recipe.emit(op, recipe.failed, ref)
        return recipe
