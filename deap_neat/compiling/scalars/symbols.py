"""Symbols for numbers of any type, which record the scalar machine's operations.

Their types are known only when the program runs, so one trace serves ints, floats and numpy's
scalars alike.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from deap_neat.compiling.scalars import kinds
from deap_neat.compiling.scalars.kinds import CLASSES, kind_set
from deap_neat.compiling.scalars.operations import NEAREST, NOTHING_SILENCED
from deap_neat.machine.recipe import Ref, Step
from deap_neat.tracing.explorer import Explorer, Outcome, Symbol, binary

#: Every kind but the arrays without dimensions.
NUMBERS = kind_set(*CLASSES)
#: The kinds whose roundings are all Python's.
ROUNDABLE = kind_set(kinds.BOOL, kinds.INT, kinds.FLOAT, kinds.FLOAT | kinds.NUMPY)

_ERRORS: dict[type[Exception], int] = {
    ZeroDivisionError: kinds.ZERO_DIVISION,
    ValueError: kinds.VALUE_ERROR,
    OverflowError: kinds.OVERFLOW,
}
# These give a known value whenever their operands are known.
_INFALLIBLE = {"lt", "le", "eq", "ne", "select", "if_lt", "if_le", "where", "convert", "is_kind"}
# The operands that a result can be known without, for the operations that have such.
_OPTIONAL_OPERANDS = {
    "select": (1, 2),
    "if_lt": (2, 3),
    "if_le": (2, 3),
    "div_or": (3,),
    "div_if": (0, 3),
    "rescue": (2,),
    "raised": (0,),
}


class _GaveUp(ArithmeticError):
    """Ends a path that the machine leaves to Python."""


def _arithmetic(op: str, *errors: type[Exception]) -> tuple[Any, Any]:
    return binary(lambda a, b: a.apply(op, b, a.explorer.silenced).or_raise(*errors))


def _simple(op: str, *errors: type[Exception]) -> tuple[Any, Any]:
    return binary(lambda a, b: a.apply(op, b).or_raise(*errors))


def _in_place(compute: Callable[[Any, Any], Any]) -> Any:
    """An array without dimensions would be changed, where a number is replaced."""
    return lambda self, other: compute(self.required(NUMBERS), other)


class Scalar(Symbol):
    """A bool, an int or a float, Python's or numpy's."""

    __slots__ = ("ref",)
    explorer: "ScalarExplorer"

    def __init__(self, explorer: "ScalarExplorer", ref: Ref) -> None:
        self.explorer = explorer
        self.ref = ref

    def apply(self, op: str, *others: Any) -> "Scalar":
        """One of the machine's operations, on this and the other operands."""
        refs = [self.explorer.symbol(other).ref for other in others]
        ref = self.explorer.emit(op, self.ref, *refs)
        if op not in _INFALLIBLE:
            self.explorer.must_be_known.append(ref)
        return Scalar(self.explorer, ref)

    def or_raise(self, *errors: type[Exception]) -> "Scalar":
        """Follow also the paths on which the operation that gave this raises these errors."""
        explorer = self.explorer
        for error in errors:
            if explorer.decide(
                explorer.emit("raised", self.ref, explorer.symbol(_ERRORS[error]).ref)
            ):
                explorer.must_be_known.remove(self.ref)
                raise error
        return self

    def required(self, allowed_kinds: int) -> "Scalar":
        """This, for the kinds in the set. For the others, Python is asked."""
        return self.apply("require", allowed_kinds)

    def converted(self, kept_bits: int, new_bits: int) -> "Scalar":
        """The same number as another kind."""
        return self.apply("convert", kept_bits, new_bits)

    def rounded(self, rounding: int) -> "Scalar":
        return self.apply("to_int", rounding).or_raise(ValueError, OverflowError)

    def where(self, yes: Any, no: Any) -> "Scalar":
        """`yes if self else no`, without a path for each."""
        return self.explorer.select(self.ref, self.explorer.symbol(yes), self.explorer.symbol(no))

    __add__, __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub")
    __mul__, __rmul__ = _arithmetic("mul")
    __truediv__, __rtruediv__ = _arithmetic("div", ZeroDivisionError)
    __pow__, __rpow__ = _arithmetic("pow", ZeroDivisionError, OverflowError)
    __floordiv__, __rfloordiv__ = _simple("floordiv", ZeroDivisionError)
    __mod__, __rmod__ = _simple("mod", ZeroDivisionError)
    __divmod__, __rdivmod__ = binary(lambda a, b: (a // b, a % b))
    __and__, __rand__ = _simple("bit_and")
    __or__, __ror__ = _simple("bit_or")
    __xor__, __rxor__ = _simple("bit_xor")
    __lshift__, __rlshift__ = _simple("lshift")
    __rshift__, __rrshift__ = _simple("rshift")
    __lt__, __gt__ = _simple("lt")
    __le__, __ge__ = _simple("le")
    __eq__ = _simple("eq")[0]
    __ne__ = _simple("ne")[0]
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
    __ilshift__ = _in_place(operator.lshift)
    __irshift__ = _in_place(operator.rshift)

    def __neg__(self) -> "Scalar":
        return self.apply("neg")

    def __pos__(self) -> "Scalar":
        return self.apply("neg").apply("neg")

    def __abs__(self) -> "Scalar":
        return self.apply("abs")

    def __invert__(self) -> "Scalar":
        return self.apply("invert")

    def __round__(self, ndigits: int | None = None) -> "Scalar":
        if ndigits is not None:
            self.explorer.refuse("it rounds to digits")
        return self.required(ROUNDABLE).rounded(NEAREST)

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
                optional = _OPTIONAL_OPERANDS.get(step.op, ())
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
