"""Sums of simple terms, by stepwise regression. Noisy measurements seldom support more than such a
sum, and crossover is slow to collect its many small gains."""

import itertools
import random
from collections.abc import Collection, Iterator

import numpy as np

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.fitting import Fitter
from deap_neat.estimators.algebra.program import can_encode
from deap_neat.estimators.algebra.stepwise import select
from deap_neat.estimators.algebra.terms import Factors, Sum, Term, bracket, call, column
from deap_neat.estimators.description import MOST_COUNTED_ROWS, DescriptionCosts
from deap_neat.estimators.losses import LeastSquares
from deap_neat.kernels.jit import Array

_MOST_CURVES = 150
_MOST_PRODUCTS = 80
_RANDOM_PAIRS = 40
_TERM_LIMITS = range(4, 13)  # each selection draws one, so that the front gets sums of all sizes
_LEAST_PRICE_SHARE = 0.2  # curves are marked down, as they gain more once their shapes are fitted
_SOME_SLOPE = 2.0  # a term is priced with a coefficient other than 1
_STEP_STEEPNESS = 2.0  # for each standard deviation, until it is fitted
_P_KEPT = 0.8  # that a term of the best formula is on offer again; without it, others get a turn


class AdditiveSearch:
    """Proposes sums of simple terms, a different one each time. Use it with numpy's warnings off.

    :param X: The rows, in a random order.
    :param functions: The names of the functions that a term may have.
    """

    def __init__(
        self, X: Array, functions: Collection[str], costs: DescriptionCosts, rng: random.Random
    ) -> None:
        self._X = X[:MOST_COUNTED_ROWS]
        self._functions = functions
        self._costs = costs
        self._rng = rng
        self._least = X.min(axis=0).tolist()
        self._means = self._X.mean(axis=0).tolist()
        self._spreads = self._X.std(axis=0).tolist()
        self._columns = np.flatnonzero(self._spreads).tolist()
        n_rows = len(self._X)
        self._evaluator = Fitter(self._X, np.zeros(n_rows), np.ones(n_rows), precision=1)

    def propose(self, best: Sum, problem: LeastSquares) -> Sum:
        """A selection from the columns, the terms of the best formula so far, and a random stock
        of curves and products."""
        own = [term.factors for term in best if term.factors and can_encode((term,))]
        used = sorted(terms.columns_of(best))
        stock: list[Factors] = [(column(index),) for index in self._columns]
        stock += [factors for factors in own if self._rng.random() < _P_KEPT]
        stock += self._some(list(self._curves()), _MOST_CURVES)
        stock += self._some(list(self._products(own, used)), _MOST_PRODUCTS)
        for _ in range(_RANDOM_PAIRS if len(self._columns) > 1 else 0):
            stock.append(self._interaction(*self._rng.sample(self._columns, 2)))
        features = [Term(_SOME_SLOPE, factors) for factors in dict.fromkeys(stock)]
        values = np.zeros((len(self._X), len(features)))
        for k, feature in enumerate(features):
            values[:, k] = self._evaluator.values((feature,))
        values[:, ~np.isfinite(values).all(axis=0)] = 0
        prices = np.array([self._costs.of_term(feature) for feature in features])
        least = self._costs.of_linear_term
        prices = least + (prices - least) * self._rng.uniform(_LEAST_PRICE_SHARE, 1)
        target, weights = (each[: len(self._X)] for each in problem)
        offset, slopes = select(values, target, weights, prices, self._rng.choice(_TERM_LIMITS))
        return Term(offset), *(features[k].times(slope) for k, slope in slopes.items())

    def _some(self, stock: list[Factors], most: int) -> list[Factors]:
        return self._rng.sample(stock, min(len(stock), most))

    def _shifted(self, index: int, centre: float) -> Sum:
        return Term(1.0, (column(index),)), Term(-centre)

    def _interaction(self, *columns: int) -> Factors:
        return tuple(bracket(self._shifted(k, self._means[k])) for k in sorted(columns))

    def _curves(self) -> Iterator[Factors]:
        """Functions of one column."""
        for index in self._columns:
            yield (column(index, 2.0),)
            yield (bracket(self._shifted(index, self._means[index]), 2.0),)
            if self._least[index] >= 0 and "sqrt" in self._functions:
                yield (column(index, 0.5),)
            if self._least[index] > 0 and "div" in self._functions:
                yield (column(index, -1.0),)
            if self._least[index] > 0 and "log" in self._functions:
                yield (call("log", terms.product(column(index))),)
            if "tanh" in self._functions:
                step = self._shifted(index, float(self._rng.choice(self._X[:, index])))
                yield (call("tanh", terms.scaled(step, _STEP_STEEPNESS / self._spreads[index])),)

    def _products(self, own: list[Factors], used: list[int]) -> Iterator[Factors]:
        """Of a column with a term, or with a column, that the best formula has."""
        for factors, index in itertools.product(own, self._columns):
            yield (*factors, column(index))
        for first, second in itertools.product(used, self._columns):
            yield self._interaction(first, second)
            if self._least[second] > 0 and "div" in self._functions:
                yield column(first), column(second, -1.0)
