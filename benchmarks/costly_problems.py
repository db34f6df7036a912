"""Problems whose `evaluate` is the user's own: simulators, a backtest and a model's fit."""

import functools
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import simulators

import deap_neat as dn

FUNCTIONS = *dn.primitives.ARITHMETIC, "min", "max"
TEST_FACTOR = 10  # a test has so many times the cases of the training
TRADING_COST = 0.1


class Problem(NamedTuple):
    pset: Any
    #: Takes a compiled function for each tree, and then cases.
    judge: Callable
    training: Any
    test: Any
    is_score: bool = False
    n_trees: int = 1

    def fitness(self, individual, cases):
        trees = individual if self.n_trees > 1 else [individual]
        return (self.judge(*(dn.compile(tree, self.pset) for tree in trees), cases),)


def problem(judge, draw_cases, n_cases, n_arguments, *primitives, **options):
    pset = dn.primitives.function_set(n_arguments, FUNCTIONS[: 3 if primitives else None])
    for function, arity in primitives:
        pset.addPrimitive(function, arity)
    pset.addEphemeralConstant("constant", functools.partial(random.uniform, -1, 1))
    generator = np.random.default_rng(0)
    training = draw_cases(generator, n_cases)
    return Problem(pset, judge, training, draw_cases(generator, TEST_FACTOR * n_cases), **options)


def lag(series):
    return np.concatenate([series[:1], series[:-1]]) if np.ndim(series) else series


def smooth(series):
    """The mean of the last five days."""
    return np.convolve(series, np.full(5, 0.2))[: len(series)] if np.ndim(series) else series


def random_market(generator, n_days):
    """Each day's return, volume and news. Returns follow news, and turn back after busy days."""
    noise, volume, news = generator.normal(size=(3, n_days))
    drift = 0.4 * smooth(news) - 0.2 * noise * np.tanh(volume + 0.5)
    return noise + lag(drift), volume, news


def sharpe_ratio(signal, market):
    """Of holding the signal's tanh overnight, with costs, over a year."""
    with np.errstate(all="ignore"):
        positions = np.nan_to_num(np.tanh(signal(*market))) + np.zeros_like(market[0])
    gains = positions[:-1] * market[0][1:] - TRADING_COST * abs(np.diff(positions))
    return np.sqrt(252) * gains.mean() / (gains.std() + 0.01)


def random_table(generator, n_rows):
    x = generator.normal(size=(6, n_rows))
    y = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3] - x[4]) + generator.normal(0, 0.3, n_rows)
    return x, y


def error_of_a_linear_model(*arguments):
    """It is fitted to the features on half the rows, and judged on the others."""
    *features, (x, y) = arguments
    design = np.ones((len(y), 1 + len(features)))
    with np.errstate(all="ignore"):
        for k, feature in enumerate(features):
            design[:, k] = np.nan_to_num(np.clip(feature(*x), -100, 100))
    weights = np.linalg.lstsq(design[::2], y[::2])[0]
    return np.sqrt(np.mean((design[1::2] @ weights - y[1::2]) ** 2))


ON_ARRAYS = (np.maximum, 2), (np.minimum, 2), (np.tanh, 1)
#: The rule of screening was chosen on these.
DEVELOPMENT = {
    "dispatching": problem(simulators.mean_tardiness, simulators.random_shops, 50, 4),
    "control": problem(simulators.pendulum_score, simulators.random_starts, 30, 3, is_score=True),
    "packing": problem(simulators.wasted_room, simulators.random_items, 20, 3),
    "stock keeping": problem(simulators.stock_cost, simulators.random_demands, 15, 4),
    "features": problem(error_of_a_linear_model, random_table, 1000, 6, *ON_ARRAYS, n_trees=3),
}
HELD_OUT = {
    "routing": problem(simulators.route_length, simulators.random_customers, 30, 4),
    "trading": problem(
        sharpe_ratio, random_market, 3000, 3, *ON_ARRAYS, (lag, 1), (smooth, 1), is_score=True
    ),
    "a game": problem(simulators.moves_survived, simulators.random_pieces, 10, 4, is_score=True),
}
PROBLEMS = DEVELOPMENT | HELD_OUT
