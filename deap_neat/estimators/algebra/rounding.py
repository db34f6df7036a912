"""Rounding fitted numbers as far as the fit allows: to 0, which drops a term or a factor, to whole
numbers and simple fractions, and at last to few digits."""

import math
from typing import NamedTuple

import numpy as np

from deap_neat.estimators.algebra.fitting import Effort, Fitter, move
from deap_neat.estimators.algebra.program import Program
from deap_neat.kernels.jit import Array, helper, kernel

# What a rounding is worth, in nodes.
_DROPPED_TERM = 5.0
_DROPPED_FACTOR = 4.0
_UNIT_NUMBER = 3.0  # 1 or -1, which needs no node
_WHOLE_NUMBER = 2.5
_FRACTION = 3.0  # over the denominator

_LARGEST_WHOLE_NUMBER = 1e6
_NEAR_A_HALF = 0.12
_MOST_FAILURES = 2  # roundings that the curvature allowed, and that a fit then did not bear out
_LARGEST_STEP = 30.0  # a number that the data does not determine is taken to be this uncertain
_RIDGE = 1e-14
_REFIT = Effort(iterations=12, tolerance=1e-4)
_ROUNDING_ERROR = 2e-14
_UNSEEN_DEVIATIONS = 0.2  # standard errors by which dropping digits may change a number


class Prices(NamedTuple):
    """Which roundings are tried, and what they may cost."""

    #: How much the logarithm of the error may rise for each node that is saved.
    per_node: float
    #: The largest denominators of fractions. For coefficients, 0 allows only dropping the term.
    exponent_denominator: int
    coefficient_denominator: int
    #: Multiplies the worth of a rounded exponent. It is large where no other can be written.
    exponent_worth: float = 1.0


class _Plan(NamedTuple):
    """The arrays have an entry for each free number."""

    numbers: Array
    is_exponent: Array
    is_candidate: Array
    #: As for `move`: it takes the chosen numbers to their goals, and lets the others make up.
    step: Array
    goals: Array
    #: The chosen numbers, from the cheapest.
    order: Array


def is_round(numbers: Array) -> Array:
    """Whether each is a whole number that is not huge, or a half, a third or a quarter."""
    is_small = abs(numbers) < _LARGEST_WHOLE_NUMBER
    twelfths = np.rint(12 * np.where(is_small, numbers, 0))
    is_simple = (twelfths % 3 == 0) | (twelfths % 4 == 0)
    return np.asarray(is_simple & (twelfths / 12 == numbers))


def round_numbers(fitter: Fitter, program: Program, prices: Prices) -> tuple[Program, float]:
    """A fitted copy in which some numbers are round and no longer free, and its loss."""
    program = program.copy()
    loss, curvature = fitter.fit(program, _REFIT)
    is_candidate = program.is_free.copy()
    n_failures = 0
    limit = len(curvature)
    while n_failures <= _MOST_FAILURES and np.isfinite(loss + curvature.sum()) and len(curvature):
        free = np.flatnonzero(program.is_free)
        plan = _Plan(
            numbers=program.numbers[free],
            is_exponent=program.is_exponent[free],
            is_candidate=is_candidate[free],
            step=np.zeros(len(free)),
            goals=np.zeros(len(free)),
            order=np.zeros(min(limit, len(free)), np.int64),
        )
        n_chosen, worth = _choose(_covariance(curvature / loss, prices), plan, prices)
        if not n_chosen:
            break
        chosen = plan.order[:n_chosen]
        trial = program.copy()
        move(program, plan.step, trial.numbers)
        trial.numbers[free[chosen]] = plan.goals[chosen]
        trial.is_free[free[chosen]] = False
        allowed = loss * math.exp(min(2 * prices.per_node * worth, 100))
        trial_loss, trial_curvature = fitter.fit(trial, _REFIT._replace(goal=allowed))
        if trial_loss <= allowed:
            program = trial
            loss = trial_loss
            curvature = trial_curvature
            limit = 2 * n_chosen
        elif n_chosen > 1:
            limit = n_chosen // 2
        else:
            is_candidate[free[chosen]] = False
            n_failures += 1
    return program, loss


def round_exponents(program: Program) -> Program:
    """A copy of a fitted program with every exponent fixed at a whole number, or at a half if it is
    near one, whatever that costs. Each term keeps its size."""
    rounded = program.copy()
    halves = np.rint(2 * program.numbers) / 2
    is_near = abs(halves - program.numbers) < _NEAR_A_HALF
    goals = np.where(is_near, halves, np.rint(program.numbers))
    is_exponent = program.is_exponent
    move(program, ((goals - program.numbers) * is_exponent)[program.is_free], rounded.numbers)
    rounded.numbers[is_exponent] = goals[is_exponent]
    rounded.is_free[is_exponent] = False
    return rounded


def _covariance(lower: Array, prices: Prices) -> Array:
    """The inverse of a relative curvature, of which the lower triangle is given."""
    diagonal = np.diag(lower) * (1 + _RIDGE) + prices.per_node / _LARGEST_STEP**2
    scales = np.outer(diagonal**-0.5, diagonal**-0.5)
    correlations = (lower + lower.T) * scales
    np.fill_diagonal(correlations, 1)
    try:
        return np.asarray(np.linalg.inv(correlations) * scales)
    except np.linalg.LinAlgError:
        return np.zeros_like(lower)  # no number may move


@helper
def _goal(value: float, is_exponent: bool, option: int, prices: Prices) -> tuple[float, float]:
    """A round number and its worth. Option -1 is 0, option 0 is 1 or -1, and the others are
    denominators."""
    scale = prices.exponent_worth if is_exponent else 1.0
    if option < 0:
        return 0.0, scale * (_DROPPED_FACTOR if is_exponent else _DROPPED_TERM)
    if option == 0:
        return np.copysign(1.0, value), scale * _UNIT_NUMBER
    worth = _WHOLE_NUMBER if option == 1 else _FRACTION / option
    is_small = abs(value) < _LARGEST_WHOLE_NUMBER
    return np.rint(value * option) / option, scale * worth * is_small


@kernel
def _choose(covariance: Array, plan: _Plan, prices: Prices) -> tuple[int, float]:
    """Fill in the plan, with the roundings that a quadratic model of the loss finds worth their
    cost. Returns how many there are, and their worth. The covariance is used up."""
    n = len(plan.numbers)
    total_worth = 0.0
    for n_chosen in range(len(plan.order)):
        best = -1
        best_ratio = 1.0
        best_change = 0.0
        best_worth = 0.0
        for k in range(n):
            is_exponent = plan.is_exponent[k]
            if not (plan.is_candidate[k] and covariance[k, k] > 0):
                continue
            unit = 1.0 if is_exponent else plan.numbers[k]
            value = plan.numbers[k] + unit * plan.step[k]
            last = prices.exponent_denominator if is_exponent else prices.coefficient_denominator
            gain = 0.0
            for option in range(-1, last + 1 if last else 0):
                goal, worth = _goal(value, is_exponent, option, prices)
                change = (goal - value) / unit
                cost = 0.5 * np.log1p(change * change / covariance[k, k]) / prices.per_node
                if worth - cost > gain:  # the number's best goal so far
                    gain = worth - cost
                    plan.goals[k] = goal
                    if cost / worth < best_ratio or best == k:
                        best = k
                        best_ratio = cost / worth
                        best_change = change
                        best_worth = worth
        if best < 0:
            return n_chosen, total_worth
        plan.order[n_chosen] = best
        plan.is_candidate[best] = False
        total_worth += best_worth
        _condition(covariance, plan.step, best, best_change)
    return len(plan.order), total_worth


@helper
def _condition(covariance: Array, step: Array, fixed: int, change: float) -> None:
    """Change one entry of the step and hold it there; the others follow by least squares."""
    for j in range(len(step)):
        share = covariance[j, fixed] / covariance[fixed, fixed]
        step[j] += share * change
        for k in range(len(step) if j != fixed else 0):
            covariance[j, k] -= share * covariance[fixed, k]
    for k in range(len(step)):
        covariance[fixed, k] = 0


def shorten_numbers(fitter: Fitter, program: Program, n_rows: float, is_chosen: Array) -> None:
    """Fit; then fix the chosen free numbers, without the digits that `n_rows` rows leave open."""
    if not (is_chosen & program.is_free).any():
        return
    loss, curvature = fitter.fit(program, _REFIT._replace(tolerance=0.01 / n_rows))
    free = np.flatnonzero(program.is_free)
    slack = _UNSEEN_DEVIATIONS * np.sqrt(loss / n_rows / np.diag(curvature))
    slack = np.maximum(slack, _ROUNDING_ERROR)
    slack *= np.where(program.is_exponent[free], 1, abs(program.numbers[free]))
    for k, allowed in zip(free.tolist(), slack.tolist(), strict=True):
        if is_chosen[k] and math.isfinite(allowed):
            program.numbers[k] = _shortest(float(program.numbers[k]), allowed)
            program.is_free[k] = False


def _shortest(number: float, slack: float) -> float:
    for digits in range(2, 16):
        short = float(f"{number:.{digits}g}")
        if abs(short - number) <= slack:
            return short
    return number
