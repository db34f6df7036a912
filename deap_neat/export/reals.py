"""The machine's floats as SymPy expressions, with the NaNs and infinities that protections test.

SymPy has neither: where a float would be NaN or infinite, an expression is complex, and a
comparison with it raises an error. So conditions are written on a second form of each value, which
is real everywhere, together with the conditions under which the float is NaN or infinite.

This module imports SymPy, so `symbolic` imports it only when it is needed.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import sympy as sp

from deap_neat.export.graph import exported
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.operation import Branching, FloatOperation, Partial

Expression = Any  # SymPy has no types for mypy
Condition = Any

#: Rounded down to the 15 digits that SymPy prints, or generated code would read it as infinity.
_LARGEST_FLOAT = sp.Float("1.79769313486231e308")
_LARGEST_EXACT_INTEGER = 2**53


class Real:
    """A finite real expression, and the base of all other values. Its operators are the machine's,
    so a comparison gives a value of 1 or 0. The properties are worked out only if a test needs
    them, since most values are never tested."""

    def __init__(self, plain: Expression) -> None:
        #: What users see. It is right wherever the float is finite.
        self.plain = plain
        #: Whether `plain` is known to be real everywhere, and free of `Piecewise`.
        self.is_ordinary = type(self) is Real

    @functools.cached_property
    def everywhere(self) -> Expression:
        """Equals `plain` where the float is finite, has its sign where it is infinite, and is real
        in any case. It has no `Piecewise`, which SymPy would multiply out inside a condition."""
        return self.plain

    @functools.cached_property
    def nan(self) -> Condition:
        return sp.false

    @functools.cached_property
    def pole(self) -> Condition:
        """Where the value is infinite, as 1 / 0 is."""
        return sp.false

    @functools.cached_property
    def overflow(self) -> Condition:
        """Where the value, unless it is NaN, is too large for a float."""
        return sp.false

    @functools.cached_property
    def holds(self) -> Condition:
        """Where the value counts as true."""
        return self.nan | self.pole | sp.Ne(self.everywhere, 0)

    def apply(self, op: str, *others: Real | float, is_bool: bool = False) -> Real:
        row = FLOAT_OPERATIONS[op]
        operands = [self, *map(real, others)]
        form = exported(row.sympy, op)
        if isinstance(form, Branching):
            return real(form.form(*operands))
        if isinstance(form, Partial):
            return _Result(row, form, operands)
        is_ordinary = all(each.is_ordinary for each in operands)
        if row.overflows or not is_ordinary:
            result = _Result(row, Partial(plain=form, everywhere=form), operands)
            result.is_ordinary = is_ordinary
            return result
        return Real(form(sp, *(each.plain for each in operands)))

    def mapped(self, function: Callable[[Expression], Expression]) -> Real:
        """A function that changes only the sign, and so keeps NaN and infinity what they are."""
        return Real(function(self.plain)) if type(self) is Real else _Signed(function, self)

    def where(self, yes: Real | float, no: Real | float) -> Real:
        if self.holds in (sp.true, sp.false):
            return real(yes if self.holds else no)
        return _Choice(self.holds, real(yes), real(no))

    def is_infinite(self) -> Real:
        return _Flag(
            self.pole | (sp.false if self.overflow == sp.false else self.overflow & ~self.nan)
        )

    def __neg__(self) -> Real:
        return self.apply("neg")

    def __abs__(self) -> Real:
        return self.apply("abs")

    def __and__(self, other: Real) -> Real:
        return _Flag(self.holds & other.holds)

    def __or__(self, other: Real) -> Real:
        return _Flag(self.holds | other.holds)

    def __lt__(self, other: Real | float) -> Real:
        return _Flag(_compared(sp.Lt, self, real(other)))

    def __le__(self, other: Real | float) -> Real:
        return _Flag(_compared(sp.Le, self, real(other)))

    def __gt__(self, other: Real | float) -> Real:
        return _Flag(_compared(sp.Lt, real(other), self))

    def __ge__(self, other: Real | float) -> Real:
        return _Flag(_compared(sp.Le, real(other), self))

    def __eq__(self, other: Real | float) -> Real:  # type: ignore[override]
        return _Flag(_compared(sp.Eq, self, real(other)))

    def __ne__(self, other: Real | float) -> Real:  # type: ignore[override]
        return _Flag(~(self == other).holds)


def real(value: Real | float) -> Real:
    """A constant as a `Real`. One that is a `Real` already is returned."""
    if isinstance(value, Real):
        return value
    if not math.isfinite(value):
        return _NotFinite(value)
    is_integer = float(value).is_integer() and abs(value) < _LARGEST_EXACT_INTEGER
    return Real(sp.Integer(int(value)) if is_integer else sp.Float(repr(value)))


class _NotFinite(Real):
    """A constant that is NaN or infinite."""

    def __init__(self, value: float) -> None:
        super().__init__(sp.Float(value))
        self.everywhere = sp.Integer(-1 if value < 0 else 1)
        self.nan = sp.S(math.isnan(value))
        self.pole = sp.S(math.isinf(value))


class _Flag(Real):
    """1 where a condition holds, and 0 elsewhere."""

    def __init__(self, condition: Condition) -> None:
        self.holds = condition
        self.is_ordinary = False

    @functools.cached_property
    def plain(self) -> Expression:
        return sp.Piecewise((1, self.holds), (0, True))

    @functools.cached_property
    def everywhere(self) -> Expression:
        return _indicator(self.holds)


class _Signed(Real):
    """The negation, or the size, of a value."""

    def __init__(self, function: Callable[[Expression], Expression], operand: Real) -> None:
        super().__init__(function(operand.plain))
        self._function = function
        self._operand = operand

    @functools.cached_property
    def everywhere(self) -> Expression:
        return self._function(self._operand.everywhere)

    @functools.cached_property
    def nan(self) -> Condition:
        return self._operand.nan

    @functools.cached_property
    def pole(self) -> Condition:
        return self._operand.pole

    @functools.cached_property
    def overflow(self) -> Condition:
        return self._operand.overflow


class _Result(Real):
    """The result of arithmetic. That on an infinity counts as NaN."""

    def __init__(self, row: FloatOperation, form: Partial, operands: list[Real]) -> None:
        self._row = row
        self._form = form
        self._operands = operands
        super().__init__(self._form.plain(sp, *(each.plain for each in operands)))

    @functools.cached_property
    def _real_operands(self) -> list[Expression]:
        return [each.everywhere for each in self._operands]

    @functools.cached_property
    def _has_odd_operand(self) -> Condition:
        return sp.Or(*(each.nan | each.pole for each in self._operands))

    def _operands_meet(self, test: Callable[..., Real] | None) -> Condition:
        return sp.false if test is None else test(*map(Real, self._real_operands)).holds

    @functools.cached_property
    def everywhere(self) -> Expression:
        return self._form.everywhere(sp, *self._real_operands)

    @functools.cached_property
    def nan(self) -> Condition:
        outside = self._operands_meet(self._row.outside_domain)
        return self._has_odd_operand | _without(outside, self._operands_meet(self._form.pole))

    @functools.cached_property
    def pole(self) -> Condition:
        return ~self._has_odd_operand & self._operands_meet(self._form.pole)

    @functools.cached_property
    def overflow(self) -> Condition:
        if not self._row.overflows:
            return sp.false
        form = self._form.size or self._form.everywhere
        size = sp.Abs(form(sp, *self._real_operands), evaluate=False)
        return (size.doit() if size.is_number else size) > _LARGEST_FLOAT


class _Choice(Real):
    """One value where a condition holds, and another elsewhere."""

    def __init__(self, condition: Condition, yes: Real, no: Real) -> None:
        self._condition = condition
        self._yes = yes
        self._no = no
        self._is_ramp = yes.plain == 0 and condition == (no <= 0).holds and self.nan == sp.false
        if self._is_ramp and self.pole == sp.false:
            super().__init__(sp.Max(0, no.plain, evaluate=False))
        else:
            super().__init__(sp.Piecewise((yes.plain, condition), (no.plain, True)))

    def _chosen(self, if_yes: Condition, if_no: Condition) -> Condition:
        return _if_possible(self._condition & if_yes) | _if_possible(~self._condition & if_no)

    @functools.cached_property
    def everywhere(self) -> Expression:
        yes = self._yes.everywhere
        no = self._no.everywhere
        if self._is_ramp:
            return sp.Max(0, no, evaluate=False)
        indicator = _indicator(self._condition)
        return indicator * yes + (1 - indicator) * no

    @functools.cached_property
    def nan(self) -> Condition:
        return self._chosen(self._yes.nan, self._no.nan)

    @functools.cached_property
    def pole(self) -> Condition:
        return self._chosen(self._yes.pole, self._no.pole)

    @functools.cached_property
    def overflow(self) -> Condition:
        return self._chosen(self._yes.overflow, self._no.overflow)


def _compared(relation: Any, a: Real, b: Real) -> Condition:
    """Where `relation` (Lt, Le or Eq) holds between two floats."""
    is_ordered = ~a.nan & ~b.nan
    if a is b:
        return is_ordered & relation(0, 0)
    # A real number of any size compares rightly, except with infinity itself.
    heeds_overflow = isinstance(a, _NotFinite) or isinstance(b, _NotFinite)
    a_is_top, a_is_bottom = _infinities(a, heeds_overflow)
    b_is_top, b_is_bottom = _infinities(b, heeds_overflow)
    is_below = (a_is_bottom & ~b_is_bottom) | (b_is_top & ~a_is_top)
    is_level = (a_is_bottom & b_is_bottom) | (a_is_top & b_is_top)
    by_infinities = (is_below & relation(0, 1)) | (is_level & relation(0, 0))
    are_finite = ~a_is_top & ~a_is_bottom & ~b_is_top & ~b_is_bottom
    if are_finite == sp.false:
        return is_ordered & by_infinities
    return is_ordered & (by_infinities | (are_finite & relation(a.everywhere, b.everywhere)))


def _infinities(value: Real, heeds_overflow: bool) -> tuple[Condition, Condition]:
    """Where a value is +inf, and where it is -inf."""
    is_infinite = value.pole | value.overflow if heeds_overflow else value.pole
    if is_infinite == sp.false:
        return sp.false, sp.false
    if isinstance(value, _Signed) and value._function is abs:
        return is_infinite, sp.false
    return is_infinite & (value.everywhere >= 0), is_infinite & (value.everywhere < 0)


def _indicator(condition: Condition) -> Expression:
    """1 where a condition holds and 0 elsewhere, without `Piecewise`."""
    if condition in (sp.true, sp.false):
        return sp.Integer(bool(condition))
    if not isinstance(condition, sp.Rel):
        parts = [_indicator(part) for part in condition.args]
        if isinstance(condition, sp.Not):
            return 1 - parts[0]
        return sp.Mul(*parts) if isinstance(condition, sp.And) else sp.sign(sum(parts))
    sign = sp.sign(condition.lhs - condition.rhs, evaluate=False)
    if condition.rel_op in ("==", "!="):
        return sign**2 if condition.rel_op == "!=" else 1 - sign**2
    if condition.rel_op in (">", "<="):
        is_above = sp.ceiling(sign / 2, evaluate=False)
        return is_above if condition.rel_op == ">" else 1 - is_above
    is_below = -sp.floor(sign / 2, evaluate=False)
    return is_below if condition.rel_op == "<" else 1 - is_below


def _without(condition: Condition, part: Condition) -> Condition:
    """Where a condition holds and a part of it does not."""
    alternatives = sp.Or.make_args(condition)
    if part in alternatives:
        return sp.Or(*(each for each in alternatives if each != part))
    requirements = sp.And.make_args(part)
    if condition in requirements:
        return condition & ~sp.And(*(each for each in requirements if each != condition))
    return _if_possible(condition & ~part)


def _if_possible(condition: Condition) -> Condition:
    """False if a condition contradicts itself, as x > 0 and x < 0 does; else the condition. This
    keeps what a protection has ruled out from being tested again further up the tree."""
    signs: dict[tuple[Expression, Expression], tuple[Condition, Condition]] = {}

    def in_symbols(part: Condition) -> Condition:
        if not isinstance(part, sp.Rel):
            return part.func(*map(in_symbols, part.args))
        part = part.canonical
        above, below = signs.setdefault((part.lhs, part.rhs), (sp.Dummy(), sp.Dummy()))
        holds = {">": above, "<": below, "!=": above | below}
        fails = {"<=": above, ">=": below, "==": above | below}
        return holds[part.rel_op] if part.rel_op in holds else ~fails[part.rel_op]

    if condition in (sp.true, sp.false):
        return condition
    abstract = in_symbols(condition)
    one_sign_each = (~above | ~below for above, below in signs.values())
    return condition if sp.satisfiable(sp.And(abstract, *one_sign_each)) else sp.false
