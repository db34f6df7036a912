"""Symbols for numbers of any type, which record the scalar machine's operations.

Their types are known only when the program runs, so one trace serves ints, floats and numpy's
scalars alike.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from deap_neat.machine.recipe import Ref, Step
from deap_neat.scalar_machine import kinds, operations
from deap_neat.scalar_machine.kinds import CLASSES, kind_set
from deap_neat.scalar_machine.operations import NOTHING_SILENCED, OPERATIONS
from deap_neat.tracing.explorer import Explorer, Outcome
from deap_neat.tracing.number_symbols import Number

#: Every kind but the arrays without dimensions.
NUMBERS = kind_set(*CLASSES)
#: The kinds whose roundings are all Python's.
_ROUNDABLE = kind_set(kinds.BOOL, kinds.INT, kinds.FLOAT, kinds.FLOAT | kinds.NUMPY)

_ERRORS: dict[type[Exception], int] = {
    ZeroDivisionError: kinds.ZERO_DIVISION,
    ValueError: kinds.VALUE_ERROR,
    OverflowError: kinds.OVERFLOW,
}
# The errors that operators raise, and that the machine follows itself.
_RAISED_BY: dict[str, tuple[type[Exception], ...]] = {
    "div": (ZeroDivisionError,),
    "floordiv": (ZeroDivisionError,),
    "mod": (ZeroDivisionError,),
    "pow": (ZeroDivisionError, OverflowError),
}
# These take a last operand, which says what `numpy.errstate` has silenced.
_SILENCEABLE = "add", "sub", "mul", "div", "pow"
_ROUNDINGS = {
    math.floor: operations.FLOOR,
    math.ceil: operations.CEIL,
    math.trunc: operations.TRUNC,
    int: operations.TRUNC,
    round: operations.NEAREST,
}


class _GaveUp(ArithmeticError):
    """Ends a path that the machine leaves to Python."""


class Scalar(Number):
    """A bool, an int or a float, Python's or numpy's."""

    __slots__ = ()
    explorer: ScalarExplorer

    def apply(self, op: str, *others: Any) -> Scalar:
        """One of the machine's operations, on this and the other operands."""
        refs = [self.explorer.symbol(other).ref for other in others]
        ref = self.explorer.emit(op, self.ref, *refs)
        if OPERATIONS[op].may_fail:
            self.explorer.must_be_known.append(ref)
        return Scalar(self.explorer, ref)

    def or_raise(self, *errors: type[Exception]) -> Scalar:
        """Follow also the paths on which the operation that gave this raises these errors."""
        explorer = self.explorer
        for error in errors:
            if explorer.decide(
                explorer.emit("raised", self.ref, explorer.symbol(_ERRORS[error]).ref)
            ):
                explorer.must_be_known.remove(self.ref)
                raise error
        return self

    def required(self, allowed_kinds: int) -> Scalar:
        """This, for the kinds in the set. For the others, Python is asked."""
        return self.apply("require", allowed_kinds)

    def converted(self, kept_bits: int, new_bits: int) -> Scalar:
        """The same number as another kind."""
        return self.apply("convert", kept_bits, new_bits)

    def operate(self, op: str, other: Scalar) -> Scalar:
        settings = [self.explorer.silenced] if op in _SILENCEABLE else []
        return self.apply(op, other, *settings).or_raise(*_RAISED_BY.get(op, ()))

    def updated(self, result: Scalar) -> Scalar:
        self.required(NUMBERS)  # an array without dimensions would be changed
        return result

    def where(self, yes: Any, no: Any) -> Scalar:
        return self.explorer.select(self.ref, self.explorer.symbol(yes), self.explorer.symbol(no))

    def as_float(self) -> Scalar:
        return self.converted(0, kinds.FLOAT)

    def rounded(self, rounding: Callable[..., int]) -> Scalar:
        number = self.required(_ROUNDABLE) if rounding in (math.trunc, round) else self
        return number.apply("to_int", _ROUNDINGS[rounding]).or_raise(ValueError, OverflowError)

    def is_instance(self, classes: Any) -> bool:
        number = self.required(NUMBERS)
        matches = [kind for kind, class_ in CLASSES.items() if issubclass(class_, classes)]
        if len(matches) in (0, len(CLASSES)):
            return bool(matches)
        return bool(number.apply("is_kind", kind_set(*matches)))

    def is_sum_of_floats(self, others: Sequence[Scalar]) -> bool:
        are_floats = [each.apply("is_kind", kind_set(kinds.FLOAT)) for each in others]
        if self.constant is not None and functools.reduce(operator.and_, are_floats):
            return True
        for each in self, *others:  # how ints among floats are added depends on Python's version
            each.required(kind_set(kinds.BOOL, kinds.INT))
        return False

    def __neg__(self) -> Scalar:
        return self.apply("neg")

    def __pos__(self) -> Scalar:
        return self.apply("neg").apply("neg")

    def __abs__(self) -> Scalar:
        return self.apply("abs")

    def __invert__(self) -> Scalar:
        return self.apply("invert")

    def __bool__(self) -> bool:
        return self.explorer.decide(self.ref)


class ScalarExplorer(Explorer):
    """Its recipe's constants are Python's own objects, and None for an unknown value. The result
    is unknown wherever the function raises, so the recipe has no failure flag."""

    def __init__(self, arity: int) -> None:
        super().__init__(arity)
        self.must_be_known: list[Ref] = []  # what the present path computed, and could fail
        self.silenced = NOTHING_SILENCED

    def arguments(self) -> list[Scalar]:
        self.must_be_known = []
        self.silenced = NOTHING_SILENCED
        return [Scalar(self, ref) for ref in self.recipe.args]

    def symbol(self, value: Any) -> Scalar:
        if type(value) is Scalar:
            return value
        if type(value) not in CLASSES.values():
            self.refuse(f"it computes with a {type(value).__name__}")
        return Scalar(self, self.recipe.constant(None if kinds.kind_of(value) is None else value))

    def leave_to_python(self) -> NoReturn:
        """End the present path with an unknown result, even if the function catches this."""
        self.must_be_known.append(self.recipe.constant(None))
        raise _GaveUp

    def returned(self, value: Any) -> Scalar:
        """Python would have raised also in a step whose result the function does not use."""
        result = self.symbol(value).ref
        covered = self.known_with(result, *self.decisions)
        for ref in reversed(self.must_be_known):
            if ref not in covered:
                result = self.emit("after", result, ref)
                covered |= self.known_with(ref)
        return Scalar(self, result)

    def known_with(self, *refs: Ref) -> set[Ref]:
        """The values that are sure to be known if these are."""
        known = set(refs)
        for ref, step in reversed(self.recipe.steps.items()):
            if ref in known:
                optional = OPERATIONS[step.op].optional if step.operands else ()
                known.update(each for k, each in enumerate(step.operands) if k not in optional)
        return known

    def merge(self, test: Ref, yes: Outcome, no: Outcome) -> Outcome:
        if yes.value is None and (no.value is None or self.recipe.step(test).op == "raised"):
            return no  # whose result is unknown already where the operation raises
        unknown = Scalar(self, self.recipe.constant(None))
        choices = [unknown if each.value is None else each.value for each in (yes, no)]
        return Outcome(self.select(test, *choices))

    def select(self, condition: Ref, yes: Scalar, no: Scalar) -> Scalar:
        test, if_nonzero = self.condition(condition)
        choices = (yes.ref, no.ref) if if_nonzero else (no.ref, yes.ref)
        step = self._selection(test, *choices)
        return Scalar(self, self.emit(step.op, *step.operands))

    def _selection(self, test: Ref, yes: Ref, no: Ref) -> Step:
        """One instruction for a test and a choice, where there is one."""
        testing = self.recipe.step(test)
        if testing.op == "lt" and testing.operands in ((yes, no), (no, yes)):
            return Step("least" if testing.operands == (yes, no) else "greatest", testing.operands)
        if testing.op in ("lt", "le"):
            return Step(f"if_{testing.op}", (*testing.operands, yes, no))
        if testing.op == "raised" and testing.operands[0] == no:
            attempt = self.recipe.step(no)
            if attempt.op == "div":
                return Step("div_or", (*attempt.operands, yes))
            return Step("rescue", (*testing.operands, yes))
        choice = self.recipe.step(yes)
        if choice.op == "div" and choice.operands[1] == test:
            return Step("div_if", (*choice.operands, no))
        return Step("select", (test, yes, no))
