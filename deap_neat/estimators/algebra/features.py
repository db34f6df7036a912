"""Small factors that gradient steps cannot find, such as cos(x0 - x1) or a narrow peak, and the
choice of the one that best explains some residuals."""

import functools
import math
import random
from collections.abc import Callable, Collection, Sequence

import numpy as np

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.terms import Factor, Factors, Sum, Term, bracket, call, column
from deap_neat.kernels.jit import Array, kernel, summing_helper

_MOST_COLUMNS = 12
_COMBINATIONS = 160  # of two or three columns
_FREQUENCIES = 0.5, 1.0, 2.0
_HALF_WAVES = np.arange(1, 48)  # across the range of one column
_PEAK_WIDTHS = 0.015, 0.05, 0.15  # as shares of a column's range
_PEAK_PLACES = 24
_SHORTLIST = 6


class Features:
    """A random stock of factors, with their values on some rows."""

    def __init__(self, X: Array, functions: Collection[str], rng: random.Random) -> None:
        self._X = X
        self._rng = rng
        self._makers: list[Callable[[], Factors]] = []
        self._rows: list[Array] = []
        self._waves = [name for name in ("sin", "cos") if name in functions]
        varying = np.flatnonzero(np.ptp(X, axis=0)).tolist()
        columns = rng.sample(varying, min(len(varying), _MOST_COLUMNS))
        with np.errstate(all="ignore"):
            for index in varying:
                self._add_powers(terms.product(column(index)), X[:, index])
            for index in columns:
                self._add_waves(terms.product(column(index)), X[:, index], _FREQUENCIES)
            for index in columns[:4]:
                frequencies = _HALF_WAVES * math.pi / np.ptp(X[:, index])
                self._add_waves(terms.product(column(index)), X[:, index], frequencies.tolist())
                if "exp" in functions:
                    self._add_peaks(index)
            for formula, values in self._combinations(columns).items():
                self._add_powers(formula, values)
                self._add_waves(formula, values, _FREQUENCIES)
            table = np.vstack([np.zeros((0, len(X))), *self._rows])
            self._scales = np.abs(table).max(axis=1)
            self._table = np.nan_to_num(table / self._scales[:, None]).astype(np.float32)

    def _combinations(self, columns: list[int]) -> dict[Sum, Array]:
        """Products, ratios, sums and differences of two columns; some with a third as a factor."""
        found: dict[Sum, Array] = {}
        X = self._X
        for _ in range(2 * _COMBINATIONS if len(columns) > 1 else 0):
            i, j, *others = self._rng.sample(columns, min(len(columns), 3))
            sign = self._rng.choice((1.0, -1.0))
            if self._rng.random() < 0.5:
                formula = terms.product(*sorted((column(i), column(j, sign))))
                values = X[:, i] * X[:, j] ** sign
            else:
                i, j = sorted((i, j))
                formula = (Term(1.0, (column(i),)), Term(sign, (column(j),)))
                values = X[:, i] + sign * X[:, j]
            if others and self._rng.random() < 0.4:
                exponent = self._rng.choice((1.0, -1.0))
                formula = terms.product(bracket(formula), column(others[0], exponent))
                values = values * X[:, others[0]] ** exponent
            found[formula] = values
            if len(found) == _COMBINATIONS:
                break
        return found

    def _add_powers(self, formula: Sum, values: Array) -> None:
        for exponent in 1.0, 2.0, -1.0:
            self._makers.append(functools.partial(_power, formula, exponent))
            self._rows.append(values**exponent)

    def _add_waves(self, formula: Sum, values: Array, frequencies: Sequence[float]) -> None:
        angles = np.outer(frequencies, values)
        for name in self._waves:
            self._makers += [functools.partial(_wave, name, formula, each) for each in frequencies]
            self._rows.append(getattr(np, name)(angles))

    def _add_peaks(self, index: int) -> None:
        values = self._X[:, index]
        centres = np.quantile(values, (np.arange(_PEAK_PLACES) + self._rng.random()) / _PEAK_PLACES)
        for share in _PEAK_WIDTHS:
            width = share * float(np.ptp(values))
            self._makers += [functools.partial(_peak, index, at, width) for at in centres.tolist()]
            self._rows.append(np.exp(-(((values - centres[:, None]) / width) ** 2)))

    def best(self, residuals: Array, direction: Array, keeps_direction: bool) -> Term | None:
        """One of the terms t for which direction * t is nearest to the residuals. With
        `keeps_direction`, a multiple of the direction itself may be added to that."""
        unit = float(np.abs(direction).max())
        if not (len(self._table) and 0 < unit < math.inf):
            return None
        direction = direction / unit
        if keeps_direction:
            residuals = residuals - direction * (direction @ residuals) / (direction @ direction)
        moments = np.empty((3, len(self._table)))
        _moments(self._table, direction * residuals, direction * direction, moments)
        products, squares, overlaps = moments
        if keeps_direction:
            squares = squares * (1 + 1e-6) - overlaps**2 / (direction @ direction)
        slopes = np.divide(products, squares, out=np.zeros_like(squares), where=squares > 0)
        place = min(int(_SHORTLIST * self._rng.random() ** 3), len(slopes) - 1)
        chosen = np.argpartition(-slopes * products, place)[place]
        if not slopes[chosen]:
            return None
        return Term(float(slopes[chosen] / unit / self._scales[chosen]), self._makers[chosen]())


def _power(formula: Sum, exponent: float) -> Factors:
    if len(formula) > 1:
        return (bracket(formula, exponent),)
    return tuple(Factor(base, own * exponent) for base, own in formula[0].factors)


def _wave(name: str, formula: Sum, frequency: float) -> Factors:
    return (call(name, terms.scaled(formula, frequency)),)


def _peak(index: int, centre: float, width: float) -> Factors:
    distance = Term(1.0, (column(index),)), Term(-centre)
    return (call("exp", (Term(-1 / width / width, (bracket(distance, 2.0),)),)),)


@summing_helper
def _sums(feature: Array, products: Array, squares: Array) -> tuple[float, float, float]:
    product = 0.0
    square = 0.0
    overlap = 0.0
    for i in range(len(feature)):
        product += feature[i] * products[i]
        square += feature[i] * squares[i] * feature[i]
        overlap += feature[i] * squares[i]
    return product, square, overlap


@kernel
def _moments(table: Array, products: Array, squares: Array, out: Array) -> None:
    for k in range(len(table)):
        out[0, k], out[1, k], out[2, k] = _sums(table[k], products, squares)
