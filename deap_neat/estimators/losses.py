"""What a formula is judged by.

Both searches work by least squares. Every loss therefore gives the weighted least-squares problem
that has its gradient at some predictions, as in iteratively reweighted least squares. Formulas are
finished, compared and chosen by the loss itself.
"""

import abc
import copy
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from deap_neat.kernels.jit import Array

#: Given y and predictions: a loss for each row, or one number for all.
LossFunction = Callable[..., Array | float]

_PRECISION = 1e-12  # of y's spread: a smaller error is rounding
_LAST_DIGITS = 4e-15  # of y's size, likewise
_HUBER_DEVIATIONS = 1.345  # 95% as efficient as least squares, under normal noise
_DEVIATIONS_PER_MEDIAN = 1.4826
_OUTLIER_QUANTILE = 0.85
_OUTLIER_FACTOR = 5.0  # times that quantile of the errors
_OUTLIER_SHARE = 0.02  # of an outlier's excess, that counts when formulas are compared
_LONGEST_NEWTON_STEP = 20.0  # in log-odds
_DOUBTED_ROWS = 0.7  # how many labels, in all, are taken to be wrong
_CONFIDENCE = 0.4  # the share of the best formula's log-odds, around which searches work
_GROUPS = 32  # of rows, each of which costs a call of a loss that gives one number
_NUDGE = 1e-4


class LeastSquares(NamedTuple):
    target: Array
    weights: Array


def root_mean_square(values: Array, shares: Array) -> float:
    """It neither overflows nor underflows."""
    unit = float(np.abs(values).max())
    return unit * math.sqrt(shares @ (values / unit) ** 2) if 0 < unit < math.inf else unit


class Loss(abc.ABC):
    """A loss on some targets. Predictions must be finite."""

    #: Whether `least_squares` is the same for all predictions.
    is_quadratic = False
    #: Whether solving `least_squares` again and again is sure to lead to a minimum.
    is_solved_by_reweighting = True
    #: Whether `error` is a distance from y, and predictions are of y itself.
    is_regression = True

    def __init__(self, y: Array, weights: Array) -> None:
        self.y = y
        self.weights = weights
        self.shares = weights / weights.sum()
        spread = root_mean_square(y - self.shares @ y, self.shares)
        rounding = _PRECISION * spread + _LAST_DIGITS * root_mean_square(y, self.shares)
        #: A difference from y that counts as none.
        self.precision = max(rounding, np.finfo(float).tiny)

    def on_rows(self, rows: Array | slice) -> Self:
        some = copy.copy(self)
        some.y = self.y[rows]
        some.weights = self.weights[rows]
        some.shares = some.weights / some.weights.sum()
        return some

    @property
    def floor(self) -> float:
        """The `error` of an exact fit."""
        return self.precision

    def first_guess(self) -> float:
        """A constant that is about the best."""
        return float(np.quantile(self.y, 0.5, weights=self.shares, method="inverted_cdf"))

    def rmse(self, predictions: Array) -> float:
        return root_mean_square(self.y - predictions, self.shares)

    @abc.abstractmethod
    def mean(self, predictions: Array) -> float:
        """The loss, as users know it."""

    @abc.abstractmethod
    def error(self, predictions: Array) -> float:
        """A measure whose logarithm is the information that a row still needs, in nats."""

    @abc.abstractmethod
    def least_squares(self, predictions: Array, is_final: bool) -> LeastSquares:
        """Unless it `is_final`, the problem must also be fair to formulas that are far from these
        predictions."""


class SquaredLoss(Loss):
    is_quadratic = True

    def first_guess(self) -> float:
        return float(self.shares @ self.y)

    def mean(self, predictions: Array) -> float:
        rmse = self.rmse(predictions)
        return rmse * rmse

    def error(self, predictions: Array) -> float:
        return self.rmse(predictions)

    def least_squares(self, predictions: Array, is_final: bool) -> LeastSquares:
        return LeastSquares(self.y, self.weights)


class AbsoluteLoss(Loss):
    def _errors(self, predictions: Array) -> Array:
        return np.asarray(np.abs(self.y - predictions))

    def _quantile(self, errors: Array, share: float) -> float:
        order = errors.argsort()
        place = min(int(np.searchsorted(self.shares[order].cumsum(), share)), len(order) - 1)
        return max(float(errors[order[place]]), self.precision)

    def _outlier_bound(self, errors: Array) -> float:
        return _OUTLIER_FACTOR * self._quantile(errors, _OUTLIER_QUANTILE)

    def _knee(self, errors: Array, is_final: bool) -> float:
        """The error up to which rows have full weight."""
        return self._quantile(errors, 0.03 if is_final else 0.5)

    def mean(self, predictions: Array) -> float:
        return float(self.shares @ self._errors(predictions))

    def error(self, predictions: Array) -> float:
        """Outliers count little, or their errors would hide all that sets formulas apart."""
        errors = self._errors(predictions)
        capped = np.minimum(errors, self._outlier_bound(errors))
        return float(self.shares @ (capped + _OUTLIER_SHARE * (errors - capped)))

    def least_squares(self, predictions: Array, is_final: bool) -> LeastSquares:
        errors = self._errors(predictions)
        knee = self._knee(errors, is_final)
        weights = self.weights * (knee / np.maximum(errors, knee))
        if not is_final:
            bound = self._outlier_bound(errors)
            weights *= (bound / np.maximum(errors, bound)) ** 2
        return LeastSquares(self.y, weights)


class HuberLoss(AbsoluteLoss):
    """Squared up to 1.345 standard deviations, which are estimated from the median error."""

    def _knee(self, errors: Array, is_final: bool) -> float:
        return _HUBER_DEVIATIONS * _DEVIATIONS_PER_MEDIAN * self._quantile(errors, 0.5)

    def mean(self, predictions: Array) -> float:
        errors = self._errors(predictions)
        return float(self.shares @ special.huber(self._knee(errors, is_final=True), errors))


class LogLoss(Loss):
    """y is 0 or 1, and predictions are log-odds once `offsets` are added to them. The labels are
    moved a little towards each other, which keeps the log-odds of separable classes finite."""

    is_regression = False

    def __init__(self, y: Array, weights: Array, offsets: Array) -> None:
        super().__init__(y, weights)
        self._offsets = offsets
        self._doubt = _DOUBTED_ROWS / max(len(y), float(weights.sum()))

    def on_rows(self, rows: Array | slice) -> Self:
        some = super().on_rows(rows)
        some._offsets = self._offsets[rows]
        return some

    @property
    def _labels(self) -> Array:
        return np.asarray(self.y + self._doubt * (1 - 2 * self.y))

    def first_guess(self) -> float:
        return float(special.logit(self.shares @ self._labels) - self.shares @ self._offsets)

    def rmse(self, predictions: Array) -> float:
        """Of the probabilities."""
        return super().rmse(special.expit(predictions + self._offsets))

    def _cross_entropy(self, labels: Array, predictions: Array) -> float:
        odds = predictions + self._offsets
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        return float(self.shares @ (softplus - labels * odds))

    def mean(self, predictions: Array) -> float:
        return self._cross_entropy(self.y, predictions)

    def error(self, predictions: Array) -> float:
        return math.exp(min(self._cross_entropy(self._labels, predictions), 100))

    def least_squares(self, predictions: Array, is_final: bool) -> LeastSquares:
        """Newton's method. A search gets it at less confident log-odds: else only the few rows at
        the present boundary would count."""
        if not is_final:
            predictions = _CONFIDENCE * predictions + (1 - _CONFIDENCE) * self.first_guess()
        chances = special.expit(predictions + self._offsets)
        gaps = self._labels - chances
        curvatures = np.maximum(chances * (1 - chances), np.abs(gaps) / _LONGEST_NEWTON_STEP)
        if not is_final:
            curvatures += 0.05 * (self.shares @ curvatures)
        return LeastSquares(predictions + gaps / curvatures, self.weights * curvatures)


class FunctionLoss(Loss):
    """A user's loss, which is least where the predictions equal y."""

    is_solved_by_reweighting = False

    def __init__(self, y: Array, weights: Array, function: LossFunction) -> None:
        super().__init__(y, weights)
        self._function = function
        self._is_weighted = bool(np.ptp(weights))
        guess = np.full(len(y), self.first_guess())
        shape = np.shape(function(y.copy(), guess.copy()))
        if shape not in ((), y.shape):
            raise ValueError(
                f"loss must return one number, or one for each of the {len(y)} rows, not an array "
                f"of shape {shape}"
            )
        self._is_by_row = bool(shape)
        self._least = self._perfect_loss()
        # The power of the errors with which it grows: 2 for squares, 1 for absolute values.
        far = self.mean(guess) - self._least
        near = self.mean((y + guess) / 2) - self._least
        if far < 0:
            raise ValueError("loss must be lowest where the predictions equal y; is it a score?")
        self._degree = float(np.clip(np.log2(far / near), 1, 4)) if 0 < near < far else 1.0
        self._floor = max(self.error(y + self.precision), np.finfo(float).tiny)

    def _perfect_loss(self) -> float:
        loss = self.mean(self.y)
        return loss if math.isfinite(loss) else 0.0

    def on_rows(self, rows: Array | slice) -> Self:
        some = super().on_rows(rows)
        some._least = some._perfect_loss()
        return some

    @property
    def floor(self) -> float:
        return self._floor

    def _call(self, predictions: Array) -> Array:
        is_told = self._is_weighted and not self._is_by_row
        keywords = {"sample_weight": self.weights} if is_told else {}
        with np.errstate(all="ignore"):
            return np.asarray(self._function(self.y.copy(), predictions.copy(), **keywords), float)

    def mean(self, predictions: Array) -> float:
        losses = self._call(predictions)
        loss = float(self.shares @ losses if self._is_by_row else losses)
        return math.inf if math.isnan(loss) else loss

    def error(self, predictions: Array) -> float:
        return float(max(self.mean(predictions) - self._least, 0) ** (1 / self._degree))

    def least_squares(self, predictions: Array, is_final: bool) -> LeastSquares:
        """A row's weight is how fast the loss grows with its squared error."""
        errors = predictions - self.y
        squares = (errors / max(float(np.abs(errors).max()), self.precision)) ** 2
        if self._is_by_row:
            growth = self._call(predictions + _NUDGE * errors) - self._call(predictions)
        else:
            growth = np.zeros(len(errors))
            before = self.mean(predictions)
            for group in np.array_split(errors.argsort(), min(_GROUPS, len(errors))):
                nudged = predictions.copy()
                nudged[group] += _NUDGE * errors[group]
                growth[group] = (self.mean(nudged) - before) / self.shares[group].sum()
                squares[group] = np.average(squares[group], weights=self.shares[group])
        with np.errstate(all="ignore"):
            slopes = growth / squares
        is_known = np.isfinite(slopes) & (slopes > 0)
        if not is_known.any():
            return LeastSquares(self.y, self.weights)
        most = np.quantile(slopes[is_known], 0.97 if is_final else 0.7)
        slopes = np.where(np.isfinite(slopes), slopes, most).clip(1e-12 * most, most)
        return LeastSquares(self.y, self.weights * slopes / most)


NAMED_LOSSES: dict[str, type[Loss]] = {
    "squared": SquaredLoss,
    "absolute": AbsoluteLoss,
    "huber": HuberLoss,
}


def regression_loss(choice: str | LossFunction, y: Array, weights: Array) -> Loss:
    if callable(choice):
        return FunctionLoss(y, weights, choice)
    if not isinstance(choice, str) or choice not in NAMED_LOSSES:
        raise ValueError(
            f"loss must be one of {', '.join(NAMED_LOSSES)}, or a function, not {choice!r}"
        )
    return NAMED_LOSSES[choice](y, weights)
