"""Random changes to a sum of terms. Each is a starting point for a fit with free exponents, which
then decides the columns of every term. So a move needs to guess only a formula's outline.

The chances and ranges in the moves only spread those guesses; the fit corrects them. The weights in
`Moves.__init__` say how often each move, and each kind of new factor, is tried.
"""

import functools
import random
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.features import Features
from deap_neat.estimators.algebra.fitting import Fitter
from deap_neat.estimators.algebra.normal_form import KNOWN_FUNCTIONS
from deap_neat.estimators.algebra.terms import (
    BRACKET,
    Base,
    Factor,
    Path,
    Sum,
    Term,
    bracket,
    call,
    column,
)
from deap_neat.kernels.jit import Array

FEATURE_MODES = "multiply", "bracket", "add product", "add"
_ONE = Term(1.0)
_COLUMN_EXPONENTS = 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, 2.0, -2.0
_BRACKET_EXPONENTS = 1.0, 1.0, -1.0, -1.0, -1.0, 0.5, -0.5, 2.0, -2.0
_CALL_EXPONENTS = 1.0, 1.0, 2.0, 2.0, -1.0, -2.0, -4.0
_NATURAL_COEFFICIENTS = 0.5, 1.0, 1.0, 2.0  # of an argument, in laws whose units are consistent
_NUDGE = 1e-6  # of a term, to find how the formula depends on it
_LONGEST_EXPANSION = 6  # terms
_MEMORY = 30  # groups, and parts
_LEAST_SHARE = 0.35  # of a group's largest exponent, for a column to belong to it


class Place(NamedTuple):
    """A term within a formula."""

    formula: Sum
    path: Path
    #: The sum at the end of the path.
    siblings: Sum
    position: int

    @property
    def term(self) -> Term:
        return self.siblings[self.position]

    def replaced(self, *new: Term) -> Sum:
        """The formula, with any number of terms in this one's place."""
        inner = *self.siblings[: self.position], *new, *self.siblings[self.position + 1 :]
        return terms.with_sum(self.formula, self.path, inner)

    def extended(self, new: Term) -> Sum:
        """The formula, with a further term beside this one."""
        return terms.with_sum(self.formula, self.path, (*self.siblings, new))


class Moves:
    """Makes children for the rows of a fitter. Use it with numpy's warnings off."""

    def __init__(
        self, X: Array, fitter: Fitter, functions: Collection[str], rng: random.Random
    ) -> None:
        self._X = X
        self._fitter = fitter
        self._rng = rng
        self._functions = functions
        self._calls = [name for name in KNOWN_FUNCTIONS if name in functions]
        self._columns = np.flatnonzero(np.ptp(X, axis=0)).tolist() or [0]
        self._is_positive = (X.min(axis=0) > 0).tolist()
        self._groups: list[tuple[Factor, ...]] = []
        self._parts: list[Factor] = []
        self._moves: dict[Callable[[Place], Sum | None], float] = {
            self._add_factor: 30,
            self._add_term: 14,
            self._add_feature: 14,
            self._replace_factor: 6,
            self._drop_term: 4,
            self._drop_factor: 4,
            self._change_factor: 6,
            self._expand: 3,
            self._shift_column: 5,
            self._enclose: 8,
        }
        if not all(self._is_positive):
            self._moves[self._change_signed_exponent] = 12
        self._factors: dict[Callable[[Sum], Factor], float] = {
            self._binomial: 10,
            self._difference: 3,
            self._reused_factor: 4,
        }
        if self._calls:
            self._factors[self._call] = 7
        if "exp" in functions:
            self._factors[self._exponential_binomial] = 4

    @functools.cached_property
    def _features(self) -> Features:
        return Features(self._X, self._functions, self._rng)

    def learn_from(self, formula: Sum) -> None:
        """Note the parts of a good formula. Even a wrong outline tends to find the right groups of
        columns, such as v / c, and a right outline needs them to start from."""
        for path, inner in terms.inner_sums(formula):
            for term in inner:
                self._parts += [factor for factor in term.factors if factor.base.arguments]
                other = self._rng.choice(inner)
                if other is not term:
                    self._note_group([*term.factors, *(Factor(b, -e) for b, e in other.factors)])
                elif path:
                    self._note_group(list(term.factors))
        del self._groups[:-_MEMORY]
        del self._parts[:-_MEMORY]

    def _note_group(self, factors: list[Factor]) -> None:
        """As small whole exponents, in about the same proportions."""
        exponents: dict[Base, float] = {}
        for base, exponent in factors:
            exponents[base] = exponents.get(base, 0.0) + exponent
        sizes = list(map(abs, exponents.values()))
        if any(sizes):
            unit = min(size for size in sizes if size >= _LEAST_SHARE * max(sizes))
            whole = (Factor(base, float(round(own / unit))) for base, own in exponents.items())
            self._groups.append(tuple(factor for factor in whole if factor.exponent))

    def child(self, parent: Sum, should_shrink: bool = False) -> Sum | None:
        """None if the move that was drawn does not suit the parent."""
        sums = list(terms.inner_sums(parent))
        path, siblings = sums[0] if self._rng.random() < 0.3 else self._rng.choice(sums)
        if not siblings:
            return None
        [move] = self._rng.choices(list(self._moves), list(self._moves.values()))
        if should_shrink:
            removals = self._drop_term, self._drop_factor, self._replace_factor
            move = self._rng.choice((*removals, self._expand, self._change_factor))
        try:
            return move(Place(parent, path, siblings, self._rng.randrange(len(siblings))))
        except ZeroDivisionError, OverflowError:  # a part of it is 0 or huge on every row
            return None

    # Parts

    def _sign(self) -> float:
        return self._rng.choice((1.0, -1.0))

    def _between(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return float(low * (high / low) ** self._rng.random())

    def _magnitude(self, *formula: Term) -> float:
        """A typical absolute value."""
        sizes = np.abs(self._fitter.values(formula))
        return float(np.partition(sizes, 2 * len(sizes) // 3)[2 * len(sizes) // 3])

    def _monomial(self, formula: Sum) -> Term:
        """A product whose largest absolute value is 1: a power of a group that has proved useful,
        some factors of the formula, or a few columns."""
        rng = self._rng
        draw = rng.random()
        factors: list[Factor] = []
        if draw < 0.4 and self._groups:
            power = rng.choice(_COLUMN_EXPONENTS)
            factors = [Factor(base, power * own) for base, own in rng.choice(self._groups)]
        elif draw < 0.55:
            _, inner = rng.choice(list(terms.inner_sums(formula)))
            share = rng.choice((0.5, 1.0))
            sign = self._sign()
            known = rng.choice(inner).factors if inner else ()
            factors = [Factor(base, sign * own) for base, own in known if rng.random() < share]
        if not factors:
            n_columns = min(rng.choice((1, 1, 2, 2, 2, 3, 3, 4)), len(self._columns))
            for index in rng.sample(self._columns, n_columns):
                exponent = rng.choice(_COLUMN_EXPONENTS)
                may_divide = self._is_positive[index] or rng.random() < 0.2
                factors.append(column(index, exponent if may_divide else abs(exponent)))
        largest = float(np.abs(self._fitter.values(terms.product(*factors))).max())
        return Term(1 / largest, tuple(factors))

    def _small_term(self, formula: Sum) -> Term:
        """A monomial that can be added to 1 without a change of sign."""
        is_negative = self._rng.random() < 0.4
        size = -self._rng.uniform(0.2, 0.9) if is_negative else self._between(0.5, 20)
        return self._monomial(formula).times(size)

    def _binomial(self, formula: Sum) -> Factor:
        inner = [_ONE, self._small_term(formula)]
        if self._rng.random() < 0.15:
            inner.append(self._monomial(formula).times(self._between(0.5, 5)))
        return bracket(tuple(inner), self._rng.choice(_BRACKET_EXPONENTS))

    def _gap(self, index: int) -> Sum:
        """A column less another, or less a number within its range."""
        other = self._rng.choice([index, *self._columns])
        if other == index:
            subtrahend = Term(-float(self._rng.choice(self._X[:, index])) * (1 + _NUDGE))
        else:
            subtrahend = Term(self._rng.choice((-1.0, -1.0, 1.0)), (column(other),))
        return Term(1.0, (column(index),)), subtrahend

    def _difference(self, formula: Sum) -> Factor:
        gap = self._gap(self._rng.choice(self._columns))
        exponent = self._rng.choice((1.0, 1.0, 2.0, 2.0, -1.0, -2.0))
        if "exp" in self._functions and self._rng.random() < 0.3:
            square = Term(1.0, (bracket(gap, 2.0),))
            return call("exp", (square.times(-self._between(0.3, 3) / self._magnitude(square)),))
        return bracket(gap, exponent)

    def _reused_factor(self, formula: Sum) -> Factor:
        if not self._parts:
            return self._binomial(formula)
        part = self._rng.choice(self._parts)
        if self._rng.random() < 0.4:
            return part
        [inner] = part.base.arguments
        if self._calls and self._rng.random() < 0.5:
            return call(self._rng.choice(self._calls), inner)
        return bracket(inner, self._rng.choice(_BRACKET_EXPONENTS))

    def _call(self, formula: Sum) -> Factor:
        name = self._rng.choice(self._calls)
        monomial = self._monomial(formula)
        if name != "exp" and self._rng.random() < 0.35:
            argument = Term(self._rng.choice(_NATURAL_COEFFICIENTS), monomial.factors)
            return Factor(Base(name, ((argument,),)), self._rng.choice(_CALL_EXPONENTS))
        if name == "exp":
            return call(name, (monomial.times(self._sign() * self._between(0.5, 8)),))
        if name == "log" and self._rng.random() < 0.3:
            return call(name, (_ONE, self._small_term(formula)))
        if name == "log":
            return call(name, (monomial.times(self._between(0.5, 200)),))
        return call(name, (monomial.times(self._between(1, 10)),))

    def _exponential_binomial(self, formula: Sum) -> Factor:
        rate = self._monomial(formula).times(self._sign() * self._between(1, 12))
        if self._rng.random() < 0.25:
            rate = Term(self._sign() * self._rng.choice(_NATURAL_COEFFICIENTS), rate.factors)
        exponential = Term(-1.0, (call("exp", (rate,)),))
        if self._rng.random() < 0.5:
            exponential = exponential.times(-self._between(0.2, 3) / self._magnitude(exponential))
        return bracket((_ONE, exponential), self._rng.choice((1.0, -1.0, -1.0)))

    def _times_new_factor(self, term: Term, formula: Sum) -> Term:
        """The term keeps its typical size."""
        [make] = self._rng.choices(list(self._factors), list(self._factors.values()))
        factor = make(formula)
        values = self._fitter.values(terms.product(factor))
        middle = float(np.partition(values, len(values) // 2)[len(values) // 2])
        return term.times(np.copysign(1 / float(np.abs(values).mean()), middle), factor)

    # Moves

    def _add_factor(self, place: Place) -> Sum:
        term = self._times_new_factor(place.term, place.formula)
        if self._rng.random() < 0.15:
            term = self._times_new_factor(term, place.formula)
        return place.replaced(term)

    def _add_term(self, place: Place) -> Sum:
        draw = self._rng.random()
        new = _ONE if draw < 0.2 else self._monomial(place.formula)
        if draw > 0.7:
            new = place.term.times(new.coefficient, *new.factors)
        if self._rng.random() < 0.3:
            new = self._times_new_factor(new, place.formula)
        size = self._between(0.03, 0.7) * self._magnitude(*place.siblings) / self._magnitude(new)
        return place.extended(new.times(self._sign() * size))

    def _add_feature(self, place: Place) -> Sum | None:
        return self.with_feature(place, self._rng.choice(FEATURE_MODES))

    def with_feature(self, place: Place, mode: str) -> Sum | None:
        """Multiply a term by the feature that the residuals ask for, or by 1 plus that feature; or
        add that product, or the feature alone."""
        term = Term(self._magnitude(*place.siblings)) if mode == "add" else place.term
        values = self._fitter.values(place.formula)
        nudged = self._fitter.values(place.extended(term.times(_NUDGE)))
        direction = (nudged - values) / _NUDGE * self._fitter.roots
        residuals = (self._fitter.target - values) * self._fitter.roots
        if self._rng.random() < 0.5:  # so that a few large rows do not decide
            evener = 1 / (1 + np.abs(direction) / np.abs(direction).mean())
            direction *= evener
            residuals *= evener
        if mode == "multiply":
            residuals += direction
        feature = self._features.best(residuals, direction, keeps_direction=mode != "multiply")
        if feature is None:
            return None
        if mode == "bracket":
            return place.replaced(term.times(1.0, bracket((_ONE, feature))))
        both = term.times(feature.coefficient, *feature.factors)
        return place.replaced(both) if mode == "multiply" else place.extended(both)

    def _rescaled(self, new: Term, old: Term) -> Term:
        """The multiple of one term that is nearest to another."""
        values = self._fitter.values((new,))
        unit = float(np.abs(values).max())
        values = values / unit
        return new.times(float(values @ self._fitter.values((old,)) / (values @ values)) / unit)

    def _inner_factor(self, term: Term) -> tuple[Factor, Term] | None:
        """One of a term's brackets or calls, and the rest of the term."""
        choices = [factor for factor in term.factors if factor.base.arguments]
        if not choices:
            return None
        chosen = self._rng.choice(choices)
        return chosen, Term(term.coefficient, tuple(f for f in term.factors if f is not chosen))

    def _drop_term(self, place: Place) -> Sum | None:
        return place.replaced() if len(place.siblings) > 1 else None

    def _drop_factor(self, place: Place) -> Sum | None:
        parts = self._inner_factor(place.term)
        return parts and place.replaced(self._rescaled(parts[1], place.term))

    def _replace_factor(self, place: Place) -> Sum | None:
        parts = self._inner_factor(place.term)
        if parts is None:
            return None
        new = self._times_new_factor(parts[1], place.formula)
        return place.replaced(self._rescaled(new, place.term))

    def _change_factor(self, place: Place) -> Sum | None:
        """Another exponent, or another function of the same argument."""
        parts = self._inner_factor(place.term)
        if parts is None:
            return None
        (base, exponent), rest = parts
        if self._rng.random() < 0.6:
            factor = Factor(base, self._rng.choice(_BRACKET_EXPONENTS))
        else:
            factor = Factor(
                Base(self._rng.choice([BRACKET, *self._calls]), base.arguments), exponent
            )
        return place.replaced(self._rescaled(rest.times(1.0, factor), place.term))

    def _change_signed_exponent(self, place: Place) -> Sum | None:
        """A fit cannot change the exponent of a column that is not positive."""
        signed = [index for index in self._columns if not self._is_positive[index]]
        own = [base.column for base, _ in place.term.factors if base.column in signed]
        if not signed:
            return None
        index = self._rng.choice(own if own and self._rng.random() < 0.6 else signed)
        new = place.term.times(1.0, column(index, self._rng.choice((1.0, -1.0, 2.0, -2.0))))
        return place.replaced(new.times(self._magnitude(place.term) / self._magnitude(new)))

    def _expand(self, place: Place) -> Sum | None:
        """Multiply out a bracket, so that its terms can go their own ways."""
        parts = self._inner_factor(place.term)
        if parts is None:
            return None
        (base, exponent), rest = parts
        if base.name != BRACKET or exponent not in (1, 2):
            return None
        products = [rest]
        for _ in range(int(exponent)):
            products = [
                a.times(b.coefficient, *b.factors) for a in products for b in base.arguments[0]
            ]
        return place.replaced(*products) if len(products) <= _LONGEST_EXPANSION else None

    def _shift_column(self, place: Place) -> Sum | None:
        """Put a difference in the place of a column."""
        columns = [factor for factor in place.term.factors if not factor.base.arguments]
        if not columns:
            return None
        chosen = self._rng.choice(columns)
        exponent = self._rng.choice((1.0, 2.0, float(round(chosen.exponent) or 1)))
        others = [factor for factor in place.term.factors if factor is not chosen]
        new = Term(1.0, (*others, bracket(self._gap(chosen.base.column), exponent)))
        return place.replaced(self._rescaled(new, place.term))

    def _enclose(self, place: Place) -> Sum:
        """Write a sum s as (s**(1 / p) + t)**p, for a new term t; give it an exponent to fit, or a
        factor; or put it into a function."""
        whole = Term(1.0, (bracket(place.siblings),))
        if self._calls and self._rng.random() < 0.3:
            size = self._between(0.3, 1.5) / self._magnitude(whole)
            inner = terms.scaled(place.siblings, size)
            new = Term(1.0, (call(self._rng.choice(self._calls), inner),))
        elif len(place.siblings) > 1 and self._rng.random() < 0.5:
            sign = np.copysign(1.0, self._fitter.values(place.siblings).sum())
            new = Term(1.0, (bracket(terms.scaled(place.siblings, sign), 1 - _NUDGE),))
        elif len(place.siblings) > 1:
            new = self._times_new_factor(whole, place.formula)
        else:
            exponent = self._rng.choice((0.5, 0.5, -1.0, -1.0, -0.5, 2.0))
            factors = tuple(Factor(base, own / exponent) for base, own in place.term.factors)
            root = Term(1.0, factors)
            extra = self._monomial(place.formula)
            size = self._between(0.05, 1) * self._magnitude(root) / self._magnitude(extra)
            new = Term(1.0, (bracket((root, extra.times(size)), exponent),))
        return terms.with_sum(place.formula, place.path, (self._rescaled(new, whole),))
