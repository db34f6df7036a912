"""From a formula that a search has found to the one that users see: in normal form, fitted under
the loss, and with its numbers rounded as far as the data allows."""

import math

import numpy as np
from scipy import optimize

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.fitting import Effort, Fitter
from deap_neat.estimators.algebra.normal_form import NormalForm
from deap_neat.estimators.algebra.program import Program, decode, encode
from deap_neat.estimators.algebra.rounding import Prices, is_round, round_numbers, shorten_numbers
from deap_neat.estimators.algebra.terms import Sum, Term
from deap_neat.estimators.functions import FunctionSet
from deap_neat.estimators.losses import Loss
from deap_neat.kernels.jit import Array

_FIT = Effort(iterations=30, tolerance=1e-6)
_REWEIGHTED_FIT = _FIT._replace(iterations=4)
_MOST_REWEIGHTINGS = 30
_MOST_HALVINGS = 4  # of a step that overshoots
_ROUGH_REWEIGHTINGS = 6  # where the simplex method follows
_NEGLIGIBLE_NATS = 0.02
_SIMPLEX_CALLS = 40  # for each number
_LARGEST_DENOMINATOR = 4
# What a rounding may cost for each node that it saves. On data that follows a law, round numbers
# are likely to be true; on noisy data they are not, and only spoil the predictions.
_LEAST_NODE_NATS = 0.03
_NODE_NATS_PER_LOG_GAIN = 0.5
_MOST_NODE_NATS = 1.6


class Finisher:
    """Finishes formulas on some rows. Use it with numpy's warnings off.

    :param n_rows: How many observations the rows stand for.
    """

    def __init__(self, X: Array, loss: Loss, n_rows: float, functions: FunctionSet) -> None:
        self._loss = loss
        self._n_rows = n_rows
        self._functions = functions
        self._normal_form = NormalForm(X, functions.names)
        guess = np.full(len(X), loss.first_guess())
        self._constant_error = max(loss.error(guess), loss.floor)
        self._fitter = Fitter(X, *loss.least_squares(guess, is_final=True), loss.precision)

    def fitted(self, formula: Sum) -> tuple[Sum, float]:
        """The formula with its numbers fitted, and its error."""
        program = _program_of(formula)
        error = self._fit(program)
        return decode(program), error

    def rounded(self, formula: Sum, error: float) -> Sum:
        """Given what `fitted` returns. It raises `UndefinedError` as `NormalForm` does."""
        gain = math.log(self._constant_error / min(error, self._constant_error))
        nats = min(_LEAST_NODE_NATS + _NODE_NATS_PER_LOG_GAIN * gain, _MOST_NODE_NATS)
        prices = Prices(
            per_node=nats / self._n_rows,
            exponent_denominator=_LARGEST_DENOMINATOR,
            coefficient_denominator=_LARGEST_DENOMINATOR,
            exponent_worth=self._functions.exponent_worth * _MOST_NODE_NATS / nats,
        )
        program = _program_of(formula)
        self._aim(program)
        if program.is_fitted_exponent.any():  # while they move, no coefficient has a fixed meaning
            program, _ = round_numbers(
                self._fitter, program, prices._replace(coefficient_denominator=0)
            )
            program = _program_of(self._normal_form(decode(program)))
            shorten_numbers(self._fitter, program, self._n_rows, program.is_exponent)
        program.is_free[program.is_exponent] = False
        program, _ = round_numbers(self._fitter, program, prices)
        if not self._loss.is_quadratic:
            self._fit(program)
        if not self._loss.is_solved_by_reweighting:
            self._search_simplex(program)
            return self._normal_form(decode(program))
        program = _program_of(self._normal_form(decode(program)))
        program.is_free[program.is_exponent | is_round(program.numbers)] = False
        shorten_numbers(self._fitter, program, self._n_rows, ~program.is_exponent)
        return decode(program)

    def _aim(self, program: Program) -> None:
        if not self._loss.is_quadratic:
            outputs = self._fitter.outputs(program)
            self._fitter.aim_at(*self._loss.least_squares(outputs, is_final=True))

    def _error(self, program: Program) -> float:
        outputs = self._fitter.outputs(program)
        if not np.isfinite(outputs).all():
            return math.inf
        return max(self._loss.error(outputs), self._loss.floor)

    def _fit(self, program: Program) -> float:
        """In place. Returns the error."""
        if self._loss.is_quadratic:
            self._fitter.fit(program, _FIT)
            return self._error(program)
        error = self._error(program)
        most = _MOST_REWEIGHTINGS if self._loss.is_solved_by_reweighting else _ROUGH_REWEIGHTINGS
        for _ in range(most if error < math.inf else 0):
            before = program.numbers.copy()
            self._aim(program)
            self._fitter.fit(program, _REWEIGHTED_FIT)
            new_error = self._error(program)
            for _ in range(_MOST_HALVINGS):
                if new_error <= error:
                    break
                program.numbers[:] = (program.numbers + before) / 2
                new_error = self._error(program)
            if not new_error < error:
                program.numbers[:] = before
                break
            nats = self._n_rows * math.log(error / new_error)
            error = new_error
            if nats < _NEGLIGIBLE_NATS:
                break
        return error

    def _search_simplex(self, program: Program) -> None:
        """Nelder and Mead's method, in place, for a loss whose gradient is only estimated."""
        start = program.numbers[program.is_free]
        if not len(start) or self._error(program) <= self._loss.floor:
            return

        def error(factors: Array) -> float:
            program.numbers[program.is_free] = start * factors
            return self._error(program) / self._constant_error

        options = {"maxfev": _SIMPLEX_CALLS * len(start)}
        best = optimize.minimize(error, np.ones(len(start)), method="Nelder-Mead", options=options)
        program.numbers[program.is_free] = start * best.x


def _program_of(formula: Sum) -> Program:
    """Of its exponents, exactly those that are not round already are free."""
    program = encode(formula)
    program.is_free[program.is_exponent] = program.is_fitted_exponent[program.is_exponent]
    return program


def line(offset: float, slope: float) -> Sum:
    """A line in column 0."""
    return Term(offset), Term(slope, (terms.column(0),))
