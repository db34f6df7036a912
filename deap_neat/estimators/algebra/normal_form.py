"""Cancelling and collecting, so that equal formulas look alike and no constant undoes another.

A rewritten formula equals the original wherever that is defined as plain mathematics, and the
columns have the signs that they have in the data. Products of sums are not multiplied out.
"""

import math
from collections.abc import Collection

from deap_neat.estimators.algebra.terms import (
    BRACKET,
    COLUMN,
    Base,
    Factor,
    Sum,
    Term,
    bracket,
    call,
    power_size,
    scaled,
)
from deap_neat.kernels.jit import Array

#: The functions whose meaning the algebra knows. It leaves all others as they are.
KNOWN_FUNCTIONS = {
    "exp": math.exp,
    "log": math.log,
    "sin": math.sin,
    "cos": math.cos,
    "tanh": math.tanh,
}
_ROUNDING = 1e-13  # a relative difference that only rounding errors make
_LARGEST_FOLDED_EXPONENT = 7  # exp(x + 3) becomes 20.1 exp(x), but exp(x - 88) reads better as is
_PHASE_TOLERANCE = 0.1  # radians from a quarter turn, within which a sine becomes a cosine
# These break ties: x / (x + k) reads better than 1 / (k / x + 1), and x (y + 1) than x y + x.
_DIVISION_SIZE = 0.1
_INNER_SIZE = 0.01

Powers = dict[Base, float]


class UndefinedError(ArithmeticError):
    """The formula has no finite real value."""


def _cleaned(exponent: float) -> float:
    nearest = round(12 * exponent) / 12
    return nearest if abs(exponent - nearest) < _ROUNDING else exponent


def _term(coefficient: float, powers: Powers) -> Term:
    exponents = ((base, _cleaned(exponent)) for base, exponent in powers.items())
    return Term(coefficient, tuple(sorted(Factor(*pair) for pair in exponents if pair[1])))


def _collected(terms: list[Term]) -> Sum:
    """Like terms as one, in a fixed order with the constant last."""
    totals: dict[tuple[Factor, ...], float] = {}
    for coefficient, factors in terms:
        total = totals.get(factors, 0.0) + coefficient
        if not math.isfinite(total):
            raise UndefinedError
        totals[factors] = total if abs(total) > _ROUNDING * abs(coefficient) else 0.0
    order = sorted(totals, key=lambda factors: (not factors, factors))
    return tuple(Term(totals[factors], factors) for factors in order if totals[factors])


def _split_constant(formula: Sum) -> tuple[float, Sum]:
    """The constant of a collected sum, and its other terms."""
    if formula and not formula[-1].factors:
        return formula[-1].coefficient, formula[:-1]
    return 0.0, formula


class NormalForm:
    """Call it on a formula, for the normal form. It raises `UndefinedError` for such as 1 / 0.

    :param X: The data, for the signs of its columns.
    :param functions: The names of the functions that a result may have.
    """

    def __init__(self, X: Array, functions: Collection[str]) -> None:
        self._least = X.min(axis=0).tolist()
        self._has_sine_and_cosine = "sin" in functions and "cos" in functions

    def __call__(self, formula: Sum) -> Sum:
        try:
            return self._sum(formula)
        except (ArithmeticError, ValueError) as error:
            raise UndefinedError from error

    def _sum(self, formula: Sum) -> Sum:
        return _collected([new for term in formula if term.coefficient for new in self._term(term)])

    def _term(self, term: Term) -> Sum:
        coefficient = term.coefficient
        powers: Powers = {}
        exponential: list[Term] = []  # the argument of the one exp that a term may have
        for base, exponent in term.factors:
            if not exponent:
                continue
            raised = self._raised(self._value(base), exponent)
            coefficient *= raised.coefficient
            for factor in raised.factors:
                if factor.base.name == "exp":
                    exponential += scaled(factor.base.arguments[0], factor.exponent)
                else:
                    powers[factor.base] = powers.get(factor.base, 0.0) + factor.exponent
        if exponential:
            multiplier, factors = self._exp(_collected(exponential))
            coefficient *= multiplier
            for base, exponent in factors:
                powers[base] = powers.get(base, 0.0) + exponent
        for base in [base for base in powers if base.name == BRACKET]:
            coefficient *= self._balance(base, powers)
        result = _term(coefficient, powers)
        if len(result.factors) == 1:
            [(base, exponent)] = result.factors
            if base.name == BRACKET and exponent == 1:
                return scaled(base.arguments[0], coefficient)
        return (result,)

    def _value(self, base: Base) -> Sum:
        """A base as a sum in normal form."""
        if base.name == COLUMN:
            return (Term(1.0, (Factor(base),)),)
        arguments = tuple(map(self._sum, base.arguments))
        if base.name == BRACKET:
            return arguments[0]
        if base.name in KNOWN_FUNCTIONS:
            constant, rest = _split_constant(arguments[0])
            if not rest:
                return _collected([Term(KNOWN_FUNCTIONS[base.name](constant))])
            if base.name == "log":
                return self._log(arguments[0])
            if base.name != "exp":
                return (self._symmetric(base.name, constant, rest),)
        return (Term(1.0, (call(base.name, *arguments),)),)

    def _is_never_negative(self, base: Base) -> bool:
        if base.name == COLUMN:
            return bool(self._least[base.column] >= 0)
        if base.name != BRACKET:
            return base.name == "exp"
        return all(
            coefficient > 0 and all(self._is_never_negative(inner) for inner, _ in factors)
            for coefficient, factors in base.arguments[0]
        )

    def _raised(self, formula: Sum, exponent: float) -> Term:
        if not formula:
            return Term(math.pow(0, exponent))
        is_whole = exponent.is_integer()
        lead = formula[0].coefficient if is_whole else abs(formula[0].coefficient)
        multiplier = math.pow(lead, exponent)
        if len(formula) > 1:
            inner = tuple(Term(coefficient / lead, factors) for coefficient, factors in formula)
            return Term(multiplier, (bracket(inner, exponent),))
        outside = []
        inside = []  # the root of x**2 is not x, nor is that of x y the product of their roots
        for factor in formula[0].factors:
            if is_whole or not factor.exponent.is_integer() or self._is_never_negative(factor.base):
                outside.append(Factor(factor.base, factor.exponent * exponent))
            else:
                inside.append(factor)
        sign = formula[0].coefficient / lead
        if sign > 0 and len(inside) == 1 and inside[0].exponent % 2:
            outside.append(Factor(inside[0].base, inside[0].exponent * exponent))
        elif inside:
            outside.append(bracket((Term(sign, tuple(inside)),), exponent))
        elif sign < 0:
            raise UndefinedError
        return Term(multiplier, tuple(outside))

    def _exp(self, argument: Sum) -> Term:
        """Logarithms leave the argument as powers, and a small constant as a coefficient."""
        result = Term(1.0)
        kept = []
        for term in argument:
            if not term.factors and abs(term.coefficient) < _LARGEST_FOLDED_EXPONENT:
                result = result.times(math.exp(term.coefficient))
            elif [(base.name, exponent) for base, exponent in term.factors] == [("log", 1)]:
                power = self._raised(term.factors[0].base.arguments[0], term.coefficient)
                result = result.times(power.coefficient, *power.factors)
            else:
                kept.append(term)
        constant, rest = _split_constant(tuple(kept))
        if rest:
            return result.times(1.0, call("exp", tuple(kept)))
        return result.times(math.exp(constant))

    def _log(self, argument: Sum) -> Sum:
        if len(argument) == 1 and len(argument[0].factors) == 1 and argument[0].coefficient > 0:
            [(coefficient, [(base, exponent)])] = argument
            if base.name == "exp":
                return _collected([Term(math.log(coefficient)), *base.arguments[0]])
            if coefficient == 1 and exponent != 1 and self._is_never_negative(base):
                return (Term(exponent, (call("log", self._value(base)),)),)
        return (Term(1.0, (call("log", argument),)),)

    def _symmetric(self, name: str, phase: float, rest: Sum) -> Term:
        """sin, cos or tanh, with a positive first term and no needless turns in the phase."""
        sign = 1.0
        if rest[0].coefficient < 0:
            rest = scaled(rest, -1)
            phase = -phase
            sign = 1.0 if name == "cos" else -1.0
        if name != "tanh" and self._has_sine_and_cosine and not phase.is_integer():
            quarters = round(phase / (math.pi / 2))
            remainder = phase - quarters * math.pi / 2
            if abs(remainder) < _PHASE_TOLERANCE or abs(phase) > math.pi:
                quarters += name == "cos"
                name = "cos" if quarters % 2 else "sin"
                sign *= -1 if quarters % 4 >= 2 else 1
                phase = remainder
        return Term(sign, (call(name, _collected([Term(phase), *rest])),))

    def _balance(self, base: Base, powers: Powers) -> float:
        """Move powers of columns into or out of a bracket, so that the term is smallest. This
        changes `powers`, and returns a number that has come out of the bracket."""
        exponent = _cleaned(powers[base])
        inner = base.arguments[0]
        if not exponent or len(inner) < 2:
            return 1.0
        rows = [dict(term.factors) for term in inner]
        has_moved = False
        for each in sorted({each for row in rows for each in row if each.name == COLUMN}):
            if not exponent.is_integer() and not self._is_never_negative(each):
                continue
            shift = self._best_shift(each, rows, powers.get(each, 0.0), exponent)
            if shift:
                has_moved = True
                powers[each] = powers.get(each, 0.0) + shift * exponent
                for row in rows:
                    row[each] = _cleaned(row.pop(each, 0.0) - shift)
                    if not row[each]:
                        del row[each]
        if not has_moved:
            return 1.0
        del powers[base]
        terms = [_term(term.coefficient, row) for term, row in zip(inner, rows, strict=True)]
        multiplier, factors = self._raised(_collected(terms), exponent)
        for new_base, new_exponent in factors:
            powers[new_base] = powers.get(new_base, 0.0) + new_exponent
        return multiplier

    def _best_shift(self, base: Base, rows: list[Powers], outer: float, exponent: float) -> float:
        """The power of a column to take out of each term of a bracket, given the column's power
        outside the bracket, and the bracket's own."""
        exponents = [row.get(base, 0.0) for row in rows]
        has_numerator = [any(e > 0 for b, e in row.items() if b != base) for row in rows]

        def size(shift: float) -> float:
            total: float = power_size(_cleaned(outer + shift * exponent))
            for own, has_other in zip(exponents, has_numerator, strict=True):
                left = _cleaned(own - shift)
                needs_a_one = left <= 0 and not has_other
                total += power_size(left) + 2 * needs_a_one
                total += _DIVISION_SIZE * (left < 0) + _INNER_SIZE * (left != 0)
            return total

        may_divide = self._least[base.column] > 0
        shifts = [shift for shift in exponents if may_divide or shift == min(exponents)]
        return min([0.0, *shifts], key=size)
