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
from deap_neat.estimators.algebra.moves import Moves
from deap_neat.estimators.algebra.normal_form import NormalForm, UndefinedError
from deap_neat.estimators.algebra.program import BLOCK, can_encode, decode, encode
from deap_neat.estimators.algebra.rounding import Prices, round_numbers
from deap_neat.estimators.algebra.starts import power_law
from deap_neat.estimators.algebra.terms import Sum, Term
from deap_neat.estimators.functions import FunctionSet
from deap_neat.estimators.losses import LeastSquares
from deap_neat.kernels.hashing import new_generator
from deap_neat.kernels.jit import Array

_MOST_OPEN_COLUMNS = 10
_MOST_FREE_NUMBERS = 64
_LARGEST_EXPONENT = 12.0  # beyond it, a power is only standing in for an exponential
_FIT = Effort(iterations=40, tolerance=1e-3)
# Costs are in the logarithm of the error.
_NODE_COST = 0.012
_PARENT_NODE_COSTS = 0.01, 0.3  # each step draws one between these, to choose its parent by
_TRIAL_COST = 0.35  # times the logarithm of the children that a parent has had
_LEAST_GAIN = 0.04  # over its parent, for a larger child to be worth rounding
_PROGRESS = 0.3
_PATIENCE = 250  # steps without progress
_POOL = 200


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
        self._best_cost = math.inf
        self.n_stale = 0
        self.is_exact = False
        # Where y changes sign, least squares spoils this formula, so it stays a parent as it is.
        self._power_law = power_law(X, fitter.target, self._open_columns)
        self.add((Term(float(np.abs(fitter.target).mean())),), opens_columns=False)
        self.add(self._power_law)

    def step(self) -> None:
        self.n_stale += 1
        if not self._members or self._rng.random() < 0.05:
            if child := self._moves.child(self._power_law):
                self.add(child)
            return
        parent = self._parent()
        parent.n_children += 1
        if child := self._moves.child(parent.formula):
            is_larger = terms.size_of(child) > parent.size
            goal = parent.log_error - _LEAST_GAIN if is_larger else parent.log_error + 0.1
            self.add(child, goal, opens_columns=self._rng.random() < 0.8)

    def _parent(self) -> Member:
        low, high = _PARENT_NODE_COSTS
        node_cost = low * (high / low) ** self._rng.random()
        return min(
            self._members.values(),
            key=lambda member: (
                member.log_error
                + node_cost * member.size
                + _TRIAL_COST * math.log1p(member.n_children)
            ),
        )

    def add(self, formula: Sum, goal: float = math.inf, opens_columns: bool = True) -> None:
        """Fit a formula; and if the logarithm of its error gets below `goal`, round and keep it."""
        program = encode(formula, self._open_columns if opens_columns else ())
        if np.count_nonzero(program.is_free) > _MOST_FREE_NUMBERS:
            program = encode(formula)
        effort = _FIT._replace(goal=math.exp(2 * goal))
        if self._rng.random() < 0.5:
            program.is_free[program.is_bracket_exponent & ~program.is_fitted_exponent] = False
        loss, _ = self._fitter.fit(program, effort)
        if not loss < effort.goal:
            return
        program.is_free[program.is_bracket_exponent] = True
        program, loss = round_numbers(self._fitter, program, self._prices)
        if np.abs(program.numbers[program.is_exponent]).max(initial=0) <= _LARGEST_EXPONENT:
            with contextlib.suppress(UndefinedError):
                self._keep(self._normal_form(decode(program)), loss)

    def _keep(self, formula: Sum, loss: float) -> None:
        member = Member(formula, terms.size_of(formula), 0.5 * math.log(loss))
        is_exact = loss <= self._fitter.floor
        if member.size > self._max_size or not formula or not math.isfinite(loss):
            return
        shape = terms.shape_of(formula)
        known = self._members.get(shape)
        if known is not None:
            if known.log_error <= member.log_error:
                return
            if known.log_error < member.log_error + _LEAST_GAIN:
                member.n_children = known.n_children
        self._members[shape] = member
        self.is_exact |= is_exact
        cost = member.log_error + 2 * _NODE_COST * member.size
        if cost < self._best_cost - _PROGRESS:
            self._best_cost = cost
            self.n_stale = 0
        if len(self._members) > _POOL:
            self._thin()

    def _thin(self) -> None:
        """Keep the half that is nearest to the best of its size or less."""
        front = self.front()

        def lag(shape: object) -> float:
            member = self._members[shape]
            return member.log_error - min(m.log_error for m in front if m.size <= member.size)

        kept = sorted(self._members, key=lag)[: _POOL // 2]
        self._members = {shape: self._members[shape] for shape in kept}

    def front(self) -> list[Member]:
        """The members that beat all smaller ones, from the smallest."""
        front: list[Member] = []
        for member in sorted(self._members.values(), key=lambda m: (m.size, m.log_error)):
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
        self.n_steps = 0
        self._X = X
        self._precision = precision
        self._functions = functions
        self._max_size = max_size
        self._rng = rng
        self._episode: Episode | None = None

    def advance(self, n_steps: int) -> list[Sum]:
        """Take some steps. If that ends an episode, returns its best formulas."""
        with np.errstate(all="ignore"):
            episode = self._episode = self._episode or self._new_episode()
            for _ in range(n_steps):
                if episode.is_exact or episode.n_stale > _PATIENCE:
                    return self.end_episode()
                self.n_steps += 1
                episode.step()
        return []

    def end_episode(self) -> list[Sum]:
        front = self._episode.front() if self._episode else []
        self._episode = None
        return [member.formula for member in front]

    def _new_episode(self) -> Episode:
        rng = self._rng
        target, weights = self.problem
        n_rows = min(BLOCK * rng.choice((1, 1, 1, 2)), len(target))
        rows = new_generator(rng).choice(len(target), n_rows, replace=False)
        target = target[rows]
        weights = weights[rows]
        typical = np.median(np.abs(target))
        if typical and rng.random() < 0.7:  # relative errors, where a law spans many magnitudes
            weights = weights / (1 + np.abs(target) / (typical * rng.choice((0.3, 1, 3)))) ** 2
        fitter = Fitter(self._X[rows], target, weights, self._precision)
        episode = Episode(self._X[rows], fitter, self._functions, rng, self._max_size)
        if rng.random() < 0.4:
            for seed in filter(can_encode, self.seeds):
                episode.add(seed)
        return episode
