"""Between sums of terms and trees. A tree is a list of tokens in prefix order: a function's name,
a column's number (an int), or a constant (a float)."""

import functools
import math
from collections.abc import Mapping

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.terms import BRACKET, COLUMN, Base, Factor, Sum, Term

Token = str | int | float
Tokens = list[Token]

_POWERS = {"inv": -1.0, "sqrt": 0.5, "square": 2.0, "cube": 3.0}
_LONGEST_PRODUCT = 12  # a higher power is not written out as x * x * ...
_DIVISOR_DIGITS = 4  # x / 9.81 reads better than 0.1019367991845 * x
_ROUNDING = 1e-13


class UnwritableError(Exception):
    """The formula cannot be written as a tree that is allowed. The message says why."""


def read(tokens: Tokens, arities: Mapping[str, int]) -> Sum:
    """A tree as a sum, with nothing cancelled yet."""
    stack: list[Sum] = []
    for token in reversed(tokens):
        if isinstance(token, str):
            stack.append(_applied(token, [stack.pop() for _ in range(arities[token])]))
        elif isinstance(token, int):
            stack.append(terms.product(terms.column(token)))
        else:
            stack.append((Term(token),))
    return stack[0]


def _applied(name: str, arguments: list[Sum]) -> Sum:
    first = arguments[0]
    last = arguments[-1]
    if name == "add":
        return first + last
    if name == "sub":
        return first + terms.scaled(last, -1)
    if name == "neg":
        return terms.scaled(first, -1)
    if name in ("mul", "div"):
        exponent = 1.0 if name == "mul" else -1.0
        return terms.product(terms.bracket(first), terms.bracket(last, exponent))
    if name in _POWERS:
        return terms.product(terms.bracket(first, _POWERS[name]))
    if name == "power" and not any(term.factors for term in last):
        return terms.product(terms.bracket(first, sum(term.coefficient for term in last)))
    if name == "exp_neg":
        return terms.product(terms.call("exp", terms.scaled(first, -1)))
    return terms.product(terms.call(name, *arguments))


def _short_reciprocal(number: float) -> float | None:
    """1 / number, if that has few digits and the number itself has many."""

    def shortened(value: float) -> float:
        return float(f"{value:.{_DIVISOR_DIGITS}g}")

    if not 0 < abs(number) < 1 or shortened(number) == number:
        return None
    reciprocal = shortened(1 / number)
    return reciprocal if math.isclose(reciprocal * number, 1, rel_tol=_ROUNDING) else None


class Writer:
    """Writes sums as small trees of the named functions, and of add and mul."""

    def __init__(self, functions: frozenset[str]) -> None:
        self.functions = functions

    def write(self, formula: Sum) -> Tokens:
        """Raises `UnwritableError` if the functions do not suffice."""
        if not formula:
            return [0.0]
        ordered = sorted(
            map(_turned, _factored(formula)),
            key=lambda term: (self._is_subtracted(term), not term.factors),
        )
        tokens = self._term(ordered[0])
        for term in ordered[1:]:
            if self._is_subtracted(term):
                tokens = ["sub", *tokens, *self._term(term.times(-1))]
            else:
                tokens = ["add", *tokens, *self._term(term)]
        return tokens

    def _is_subtracted(self, term: Term) -> bool:
        return term.coefficient < 0 and "sub" in self.functions

    def _term(self, term: Term) -> Tokens:
        coefficient, factors = term
        above = self._powers([factor for factor in factors if factor.exponent > 0])
        below = self._powers([Factor(base, -power) for base, power in factors if power < 0])
        divisor = _short_reciprocal(coefficient) if above and "div" in self.functions else None
        if divisor and divisor > 0:
            below.insert(0, [divisor])
        elif coefficient != 1 or not above:
            above.insert(0, [float(coefficient)])
        if not below:
            return _product(above)
        if "div" in self.functions:
            return ["div", *_product(above), *_product(below)]
        if "inv" in self.functions:
            inverse: Tokens = ["inv", *_product(below)]
        else:
            inverse = self._call("power", _product(below), [-1.0])
        return inverse if above == [[1.0]] else _product([*above, inverse])

    def _powers(self, factors: list[Factor]) -> list[Tokens]:
        """Square roots share one sign."""
        roots = [self._base(base) for base, exponent in factors if exponent == 0.5]
        others = [self._power(self._base(base), power) for base, power in factors if power != 0.5]
        return [*others, self._power(_product(roots), 0.5)] if roots else others

    def _power(self, base: Tokens, exponent: float) -> Tokens:
        if exponent == 1:
            return base
        for name, own in _POWERS.items():
            if exponent == own and name in self.functions:
                return [name, *base]
        if "power" in self.functions:
            return ["power", *base, exponent]
        is_short = exponent <= _LONGEST_PRODUCT
        if is_short and exponent.is_integer():
            if exponent % 2 == 0 and "square" in self.functions:
                return ["square", *self._power(base, exponent / 2)]
            return ["mul", *self._power(base, exponent - 1), *base]
        if is_short and (4 * exponent).is_integer() and "sqrt" in self.functions:
            return ["sqrt", *self._power(base, 2 * exponent)]
        return self._call("exp", ["mul", exponent, *self._call("log", base)])

    def _base(self, base: Base) -> Tokens:
        if base.name == COLUMN:
            return [base.column]
        if base.name == BRACKET:
            return self.write(base.arguments[0])
        if base.name == "exp" and "exp" not in self.functions:
            return self._call("exp_neg", self.write(terms.scaled(base.arguments[0], -1)))
        return self._call(base.name, *map(self.write, base.arguments))

    def _call(self, name: str, *arguments: Tokens) -> Tokens:
        if name not in self.functions:
            raise UnwritableError(f"it needs {name}, which is not among the functions")
        return [name, *(token for argument in arguments for token in argument)]


def _product(factors: list[Tokens]) -> Tokens:
    return functools.reduce(lambda left, right: ["mul", *left, *right], factors)


def _turned(term: Term) -> Term:
    """-2 * (x - y) as 2 * (y - x)."""
    if term.coefficient < 0:
        for k, (base, exponent) in enumerate(term.factors):
            is_odd_bracket = base.name == BRACKET and exponent % 2 == 1
            if is_odd_bracket and any(inner.coefficient < 0 for inner in base.arguments[0]):
                turned = terms.bracket(terms.scaled(base.arguments[0], -1), exponent)
                return Term(-term.coefficient, (*term.factors[:k], turned, *term.factors[k + 1 :]))
    return term


def _factored(formula: Sum) -> Sum:
    """The sum, with a factor or a coefficient that several terms share written once."""
    if len(formula) < 2:
        return formula
    sharers: dict[Factor | float, list[Term]] = {}
    for term in formula:
        for factor in term.factors:
            sharers.setdefault(factor, []).append(term)
        if abs(term.coefficient) != 1 and term.factors:
            sharers.setdefault(abs(term.coefficient), []).append(term)
    group = max(sharers.values(), key=len, default=[])
    if len(group) < 2:
        return formula
    common = [factor for factor in group[0].factors if all(factor in t.factors for t in group)]
    magnitudes = {abs(term.coefficient) for term in group}
    multiplier = magnitudes.pop() if len(magnitudes) == 1 else 1.0
    inner = tuple(
        Term(coefficient / multiplier, tuple(each for each in factors if each not in common))
        for coefficient, factors in group
    )
    joined = Term(multiplier, (*common, terms.bracket(inner)))
    if terms.size_of((joined,)) >= terms.size_of(tuple(group)):
        return formula
    return (joined, *_factored(tuple(term for term in formula if term not in group)))
