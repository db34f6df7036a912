"""Problems on which to compare ways of searching. Each is a function from a seed to a Problem."""

import functools
import operator
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from common import gate_pset
from deap import gp
from simulators import mean_tardiness, pendulum_score, random_shops, random_starts
from sklearn import datasets

import deap_neat as dn


class Problem(NamedTuple):
    pset: Any
    evaluate: Callable  # gives an error to minimise, or a score
    #: The error of a tree on cases that `evaluate` does not have. None if there are no others.
    test: Callable | None = None
    is_score: bool = False

    def test_error(self, tree):
        return (self.test or self.evaluate)(tree)[0]


def boolean(table, *gates):
    def make(seed, **options):
        pset = gate_pset(table.n_inputs, *gates)
        return Problem(
            pset, dn.BitSlicedEvaluator(pset, table, threads=1, check_direction=False, **options)
        )

    return make


def regression(name):
    def make(seed, **options):
        data = dn.problems.load(name, seed)
        evaluate = dn.NumericEvaluator(data.pset, data.X, data.y, threads=1, **options)
        return Problem(data.pset, evaluate, evaluate.with_cases(data.X_test, data.y_test))

    return make


def on_a_split(X, y, n_rows, functions, default_metric):
    """Each seed trains on another n rows, and tests on the rest."""
    X = (X - X.mean(axis=0)) / X.std(axis=0)

    def make(seed, metric=default_metric, **options):
        pset = dn.primitives.function_set(X.shape[1], (*dn.primitives.ARITHMETIC, *functions))
        pset.addEphemeralConstant("constant", functools.partial(random.uniform, -1, 1))
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n_rows])
        evaluate = dn.NumericEvaluator(
            pset, X[train], y[train], metric=metric, threads=1, check_direction=False, **options
        )
        return Problem(pset, evaluate, evaluate.with_cases(X[test], y[test]))

    return make


def noisy_regression(X, y):
    return on_a_split(X, (y - y.mean()) / y.std(), 200, ("sin", "cos"), "rmse")


def noisy_sum():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1200, 5))
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + generator.normal(0, 0.5, len(X))


def classification(X, y):
    return on_a_split(X, y, 300, ("sin", "min", "max"), "error")


def simulator(simulate, draw_cases, n_arguments, is_score):
    """A tree is a rule, which a simulator calls. A test has many more cases than a training."""

    def make(seed):
        pset = dn.primitives.function_set(n_arguments, (*dn.primitives.ARITHMETIC, "min", "max"))
        pset.addEphemeralConstant("constant", functools.partial(random.uniform, -1, 1))
        generator = np.random.default_rng(seed)
        training, test = draw_cases(generator, 6), draw_cases(generator, 200)
        sign = -1 if is_score else 1
        return Problem(
            pset,
            lambda tree: (simulate(dn.compile(tree, pset), training),),
            lambda tree: (is_score + sign * simulate(dn.compile(tree, pset), test),),
            is_score,
        )

    return make


# The Santa Fe trail (Langton; Koza 1992): the columns with food, in each row of a torus.
TRAIL = {
    0: (1, 2, 3),
    1: (3,),
    2: (3, 25, 26, 27),
    3: (3, 24, 29),
    4: (3, 24, 29),
    5: (3, 4, 5, 6, 8, 9, 10, 11, 12, 21, 22),
    6: (12, 29),
    7: (12, 20),
    8: (12, 20, 29),
    9: (12, 20),
    10: (20,),
    11: (12, 29),
    12: (12,),
    13: (12, 20, 26, 27, 28),
    14: (12, 20, 23),
    15: (17,),
    17: (12, 24),
    18: (12, 16, 27),
    19: (12, 16),
    20: (12, 16),
    21: (12, 16, 26),
    22: (12, 23),
    23: (12,),
    24: (3, 4, 7, 8, 9, 10, 11, 16),
    25: (1, 16),
    26: (1, 16),
    27: (1, 8, 9, 10, 11, 12, 13, 14),
    28: (1, 7),
    29: (7,),
    30: (2, 3, 4, 5),
}
SIDE = 32
MOVES = 600
ANT_ARITIES = {"forward": 0, "left": 0, "right": 0, "if_food_ahead": 2, "prog2": 2, "prog3": 3}
FORWARD, LEFT, RIGHT, IF_FOOD_AHEAD, PROG2, PROG3 = range(6)


@numba.njit
def food_left(program, food):
    """Walk a tree in prefix order, again and again, passing over the branches not taken."""
    ends = np.empty(len(program), np.int64)  # of each node's subtree
    for i in range(len(program) - 1, -1, -1):
        ends[i] = i + 1
        for _ in range((0, 0, 0, 2, 2, 3)[program[i]]):
            ends[i] = ends[ends[i]]
    is_passed_over = np.zeros(len(program), np.bool_)
    row = column = heading = moves = i = 0
    while moves < MOVES:
        row_ahead = (row + (0, 1, 0, -1)[heading]) % SIDE
        column_ahead = (column + (1, 0, -1, 0)[heading]) % SIDE
        if is_passed_over[i]:
            i = ends[i] % len(program)
            continue
        if program[i] == IF_FOOD_AHEAD:
            is_passed_over[i + 1] = not food[row_ahead, column_ahead]
            is_passed_over[ends[i + 1]] = food[row_ahead, column_ahead]
        elif program[i] == FORWARD:
            row, column = row_ahead, column_ahead
            food[row, column] = False
        elif program[i] in (LEFT, RIGHT):
            heading = (heading + (1 if program[i] == RIGHT else 3)) % 4
        moves += program[i] <= RIGHT
        i = (i + 1) % len(program)
    return food.sum()


def ant(seed):
    pset = gp.PrimitiveSet("ANT", 0)
    for name, arity in ANT_ARITIES.items():  # only `food_left` gives the names a meaning
        if arity:
            pset.addPrimitive(print, arity, name=name)
        else:
            pset.addTerminal(print, name=name)
    codes = {name: code for code, name in enumerate(ANT_ARITIES)}
    food = np.array(
        [[column in TRAIL.get(row, ()) for column in range(SIDE)] for row in range(SIDE)]
    )
    assert food.sum() == 89
    return Problem(
        pset, lambda tree: (food_left(np.array([codes[n.name] for n in tree]), food.copy()),)
    )


def table_of(function, n_inputs):
    return dn.TruthTable.from_function(function, n_inputs)


def number(bits):
    return sum(bit << k for k, bit in enumerate(bits))


def low_digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:, X.std(axis=0) > 2], y < 5


WITH_XOR = operator.and_, operator.or_, operator.xor, operator.not_
MOONS = datasets.make_moons(1300, noise=0.3, random_state=0)
#: The defaults were chosen on these.
DEVELOPMENT = {
    "Koza-1": regression("Koza-1"),
    "Nguyen-7": regression("Nguyen-7"),
    "Pagie-1": regression("Pagie-1"),
    "noisy sum": noisy_regression(*noisy_sum()),
    "noisy Friedman 1": noisy_regression(
        *datasets.make_friedman1(1200, 5, noise=2, random_state=0)
    ),
    "breast tumours": classification(*datasets.load_breast_cancer(return_X_y=True)),
    "two moons": classification(*MOONS),
    "11-multiplexer": boolean(dn.problems.multiplexer(3)),
    "even-7 parity": boolean(dn.problems.even_parity(7), *WITH_XOR),
    "majority of 9": boolean(table_of(lambda *bits: sum(bits) > 4, 9)),
    "Santa Fe ant": ant,
    "scheduling": simulator(mean_tardiness, random_shops, 4, is_score=False),
}
HELD_OUT = {
    "Nguyen-5": regression("Nguyen-5"),
    "Keijzer-6": regression("Keijzer-6"),
    "diabetes": noisy_regression(*datasets.load_diabetes(return_X_y=True)),
    "low digits": classification(*low_digits()),
    "4-bit comparator": boolean(table_of(lambda *bits: number(bits[:4]) < number(bits[4:]), 8)),
    "pendulum": simulator(pendulum_score, random_starts, 3, is_score=True),
}
PROBLEMS = DEVELOPMENT | HELD_OUT
#: Those that `problem_of` poses as a score to maximise, with its metric.
SCORES = {"two moons": "accuracy", "11-multiplexer": "hits", "diabetes": "r2"}


def problem_of(name, seed):
    """A problem whose `test_error` is an error, even where its `evaluate` gives a score."""
    problem = PROBLEMS[name](seed)
    if name not in SCORES:
        return problem
    evaluate = PROBLEMS[name](seed, metric=SCORES[name]).evaluate
    return Problem(problem.pset, evaluate, problem.test or problem.evaluate, is_score=True)
