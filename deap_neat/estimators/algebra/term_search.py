"""A search among sums of terms, which finds laws that crossover seldom puts together.

A step changes a formula's outline at random, fits all its coefficients and exponents, and rounds
them. Formulas are kept in normal form, the best of each shape. The search starts again, on other
rows, whenever it stops gaining.
"""

import contextlib
import math
import random
from dataclasses import dataclass

import numpy as np

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.fitting import Effort, Fitter
from deap_neat.estimators.algebra.moves import FEATURE_MODES, Moves, Place
from deap_neat.estimators.algebra.normal_form import NormalForm, UndefinedError
from deap_neat.estimators.algebra.program import BLOCK, Program, can_encode, decode, encode
from deap_neat.estimators.algebra.rounding import Prices, round_exponents, round_numbers
from deap_neat.estimators.algebra.starts import power_law
from deap_neat.estimators.algebra.terms import Sum, Term
from deap_neat.estimators.functions import FunctionSet
from deap_neat.estimators.losses import LeastSquares
from deap_neat.kernels.hashing import new_generator
from deap_neat.kernels.jit import Array

_MOST_OPEN_COLUMNS = 10
_MOST_SQUARES = 5
_MOST_FREE_NUMBERS = 64
_LARGEST_EXPONENT = 12.0  # beyond it, a power is only standing in for an exponential
_FIT = Effort(iterations=40, tolerance=1e-3)
_REFIT_ITERATIONS = 15
_SAMPLE_BLOCKS = 1, 1, 2  # an episode draws one of these
_POOL = 100  # members
_CONTENDERS = 12
# Steps without progress, after which an episode ends.
_PATIENCE = 250
_PATIENCE_WHEN_EXACT = 50

# These are in the logarithm of the error.
_NODE_COST = 0.012
_PARENT_NODE_COST = 0.03
_TRIAL_COST = 0.3  # times the logarithm of the number of children that a parent has had
_LEAST_GAIN = 0.04  # over its parent, for a larger child to be worth rounding
_MOST_LOSS = 0.1  # likewise, for a child that is no larger
_PROGRESS = 0.3
_SAMPLING_ERROR = 0.12  # by which a sample may put two formulas in the wrong order

# Chances, for a step.
_P_POWER_LAW = 0.05  # that its parent is the power law of the start
_P_SHRINK = 0.7  # that it tries to shrink an exact formula, if there is one
_P_OPEN_COLUMNS = 0.7  # that the fit may bring any column into any term
_P_FIXED_BRACKETS = 0.7  # that the fit leaves the brackets' round exponents alone
_SMALL_PARENT_BIAS = 1.5  # the power of a uniform number, which is the parent's place in the front
_EXTRA_NODES = 4  # a parent may have so many more than the front's formula at that place

# Chances, for an episode.
_P_SEEDED = 0.4
_P_SQUARES = 0.75  # that it has the squares of signed columns, whose exponents a fit can change
_P_RELATIVE_ERRORS = 0.75  # a law that spans magnitudes shows its outline better in those
_LEAST_TYPICAL_SHARE = 0.05  # of the mean; the median of a narrow peak is next to nothing
_KNEE_MEDIANS = 0.3, 1, 3  # errors are relative where the target is larger than this
_KNEE_ERRORS = 0, 30, 30  # and larger than this many times what may be the noise


@dataclass
class Member:
    formula: Sum
    size: int
    log_error: float
    n_children: int = 0


class Episode:
    """The search from one start to the next, on one sample of the rows."""

    def __init__(
        self, X: Array, fitter: Fitter, functions: FunctionSet, rng: random.Random, max_size: int
    ) -> None:
        self._fitter = fitter
        self._rng = rng
        self._max_size = max_size
        self._functions = functions
        self._moves = Moves(X, fitter, functions.names, rng)
        self._normal_form = NormalForm(X, functions.names)
        self._prices = Prices(_NODE_COST, 2, 0, functions.exponent_worth)
        positive = np.flatnonzero((X.min(axis=0) > 0) & (np.ptp(X, axis=0) > 0)).tolist()
        self._open_columns = sorted(rng.sample(positive, min(len(positive), _MOST_OPEN_COLUMNS)))
        self._members: dict[object, Member] = {}
        self._front: list[Member] = []
        self._best_cost = math.inf
        self.n_stale = 0
        self.is_exact = False
        # Where y changes sign, least squares spoils this formula, so it stays a parent as it is.
        self._power_law = power_law(X, fitter.target, self._open_columns)
        constant = (Term(float(np.abs(fitter.target).mean())),)
        self.add(constant, opens_columns=False)
        self.add(self._power_law)
        for mode in FEATURE_MODES if not self.is_exact else ():
            if child := self._moves.with_feature(Place(constant, (), constant, 0), mode):
                self.add(child, opens_columns=False)

    @property
    def is_over(self) -> bool:
        return self.n_stale > (_PATIENCE_WHEN_EXACT if self.is_exact else _PATIENCE)

    def step(self) -> None:
        self.n_stale += 1
        if not self._members or self._rng.random() < _P_POWER_LAW:
            if child := self._moves.child(self._power_law):
                self.add(child)
            return
        should_shrink = self.is_exact and self._rng.random() < _P_SHRINK
        parent = self._front[-1] if should_shrink else self._parent()
        parent.n_children += 1
        if child := self._moves.child(parent.formula, should_shrink):
            is_larger = terms.size_of(child) > parent.size and not should_shrink
            goal = parent.log_error - _LEAST_GAIN if is_larger else parent.log_error + _MOST_LOSS
            self.add(child, goal, opens_columns=self._rng.random() < _P_OPEN_COLUMNS)

    def _parent(self) -> Member:
        """The best within a size, which is more often small than large. A parent gives way to
        others as its children fail."""
        sizes = [member.size for member in self.front()]
        limit = sizes[int(len(sizes) * self._rng.random() ** _SMALL_PARENT_BIAS)]
        limit += self._rng.randrange(0, _EXTRA_NODES + 1, 2)
        return min(
            (member for member in self._members.values() if member.size <= limit),
            key=lambda member: (
                member.log_error
                + _PARENT_NODE_COST * member.size
                + _TRIAL_COST * math.log1p(member.n_children)
            ),
        )

    def add(self, formula: Sum, goal: float = math.inf, opens_columns: bool = True) -> None:
        """Fit a formula; and if the logarithm of its error gets below `goal`, round and keep it."""
        program = encode(formula, self._open_columns if opens_columns else ())
        if np.count_nonzero(program.is_free) > _MOST_FREE_NUMBERS:
            program = encode(formula)
        effort = _FIT._replace(goal=math.exp(2 * goal))
        if self._rng.random() < _P_FIXED_BRACKETS:
            program.is_free[program.is_bracket_exponent & ~program.is_fitted_exponent] = False
        loss, _ = self._fitter.fit(program, effort)
        if not loss < effort.goal:
            return
        rounded = round_exponents(program)
        rounded_loss, _ = self._fitter.fit(rounded, effort._replace(iterations=_REFIT_ITERATIONS))
        bar = self._least_error(terms.size_of(formula) + _EXTRA_NODES)
        if 0.5 * math.log(loss) < bar - _LEAST_GAIN or loss <= self._fitter.floor:
            self._keep(*round_numbers(self._fitter, program, self._prices))
        if rounded_loss < effort.goal:
            if 0.5 * math.log(rounded_loss) < bar:
                rounded, rounded_loss = round_numbers(self._fitter, rounded, self._prices)
            self._keep(rounded, rounded_loss)

    def _least_error(self, size: int) -> float:
        return min((m.log_error for m in self.front() if m.size <= size), default=math.inf)

    def _keep(self, program: Program, loss: float) -> None:
        largest = np.abs(program.numbers[program.is_exponent]).max(initial=0)
        if largest > _LARGEST_EXPONENT or not math.isfinite(loss):
            return
        try:
            formula = self._normal_form(decode(program))
        except UndefinedError:
            return
        member = Member(formula, terms.size_of(formula), 0.5 * math.log(loss))
        if member.size > self._max_size or not formula:
            return
        shape = terms.shape_of(formula)
        known = self._members.get(shape)
        if known is not None:
            if known.log_error <= member.log_error + _FIT.tolerance:
                return
            if known.log_error < member.log_error + _LEAST_GAIN:
                member.n_children = known.n_children
        self._members[shape] = member
        if member.log_error < self._least_error(member.size) - _NODE_COST:
            self._front = _front_of([*self._front, member])
            self._moves.learn_from(formula)
        self.is_exact |= loss <= self._fitter.floor
        cost = member.log_error + 2 * _NODE_COST * member.size
        if cost < self._best_cost - _PROGRESS:
            self._best_cost = cost
            self.n_stale = 0
        if len(self._members) > _POOL:
            self._thin()

    def _thin(self) -> None:
        """Keep the half that is nearest to the best of its size or less."""

        def lag(shape: object) -> float:
            member = self._members[shape]
            return member.log_error - self._least_error(member.size)

        kept = sorted(self._members, key=lag)[: _POOL // 2]
        self._members = {shape: self._members[shape] for shape in kept}

    def front(self) -> list[Member]:
        """The members that beat all smaller ones, from the smallest."""
        return self._front

    def contenders(self) -> list[Member]:
        """The front, and the members so near to its best that only more rows can tell."""

        def cost(member: Member) -> float:
            return member.log_error + _NODE_COST * member.size

        ranked = sorted(self._members.values(), key=cost)[:_CONTENDERS]
        close = [member for member in ranked if cost(member) < cost(ranked[0]) + _SAMPLING_ERROR]
        others = [member for member in self._front if member not in close]
        return sorted(close + others, key=lambda member: member.size)


def _front_of(members: list[Member]) -> list[Member]:
    front: list[Member] = []
    for member in sorted(members, key=lambda member: (member.size, member.log_error)):
        if not front or member.log_error < front[-1].log_error - _NODE_COST:
            front.append(member)
    return front


class TermSearch:
    """
    :param X: The rows.
    :param problem: What to fit. It may be replaced at any time, for the next start.
    :param precision: An error below this counts as none.
    :param max_size: About the most nodes in a formula.
    """

    def __init__(
        self,
        X: Array,
        problem: LeastSquares,
        precision: float,
        functions: FunctionSet,
        max_size: int,
        rng: random.Random,
    ) -> None:
        self.problem = problem
        #: Good formulas from elsewhere, the best last. Some starts go on from them.
        self.seeds: list[Sum] = []
        #: The least error so far, which may be the noise.
        self.error = 0.0
        self.n_steps = 0
        self._X = X
        self._precision = precision
        self._functions = functions
        self._max_size = max_size
        self._rng = rng
        self._normal_form = NormalForm(X, functions.names)
        self._signed = np.flatnonzero((X.min(axis=0) < 0) & X.all(axis=0)).tolist()
        self._episode: Episode | None = None
        #: The columns whose squares the episode has as further columns.
        self._squared: list[int] = []

    def advance(self, n_steps: int) -> list[Sum]:
        """Take some steps. If that ends an episode, returns its best formulas."""
        with np.errstate(all="ignore"):
            episode = self._episode = self._episode or self._new_episode()
            for _ in range(n_steps):
                if episode.is_over:
                    return self.end_episode()
                self.n_steps += 1
                episode.step()
        return []

    def end_episode(self) -> list[Sum]:
        front = self._episode.contenders() if self._episode else []
        self._episode = None
        if not self._squared:
            return [member.formula for member in front]
        columns = [terms.product(terms.column(k)) for k in range(self._X.shape[1])]
        columns += [terms.product(terms.column(k, 2.0)) for k in self._squared]
        formulas = []
        for member in front:
            with contextlib.suppress(UndefinedError):
                formulas.append(self._normal_form(terms.substituted(member.formula, columns)))
        return formulas

    def _new_episode(self) -> Episode:
        rng = self._rng
        target, weights = self.problem
        n_rows = min(BLOCK * rng.choice(_SAMPLE_BLOCKS), len(target))
        rows = new_generator(rng).choice(len(target), n_rows, replace=False)
        target = target[rows]
        weights = weights[rows]
        typical = max(np.median(np.abs(target)), _LEAST_TYPICAL_SHARE * np.abs(target).mean())
        if typical and rng.random() < _P_RELATIVE_ERRORS:
            knee = typical * rng.choice(_KNEE_MEDIANS) + self.error * rng.choice(_KNEE_ERRORS)
            weights = weights / (1 + np.abs(target) / knee) ** 2
        self._squared = []
        if self._signed and rng.random() < _P_SQUARES:
            self._squared = rng.sample(self._signed, min(len(self._signed), _MOST_SQUARES))
        X = np.hstack((self._X[rows], self._X[rows][:, self._squared] ** 2))
        fitter = Fitter(X, target, weights, self._precision)
        episode = Episode(X, fitter, self._functions, rng, self._max_size)
        if rng.random() < _P_SEEDED:
            for seed in filter(can_encode, self.seeds):
                episode.add(seed)
        return episode
