"""Problems on which to compare ways of searching. Each is a function from a seed to a Problem."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from common import gate_pset
from deap import gp
from sklearn import datasets

import deap_neat as dn


class Problem(NamedTuple):
    pset: Any
    evaluate: Callable  # gives an error to minimise


def boolean(table, *gates):
    def make(seed, **options):
        pset = gate_pset(table.n_inputs, *gates)
        return Problem(pset, dn.BitSlicedEvaluator(pset, table, threads=1, **options))

    return make


def regression(name):
    def make(seed, **options):
        data = dn.problems.load(name, seed)
        return Problem(
            data.pset, dn.NumericEvaluator(data.pset, data.X, data.y, threads=1, **options)
        )

    return make


def classification(X, y):
    X = (X - X.mean(axis=0)) / X.std(axis=0)

    def make(seed, **options):
        pset = dn.primitives.function_set(
            X.shape[1], (*dn.primitives.ARITHMETIC, "sin", "min", "max")
        )
        return Problem(pset, dn.NumericEvaluator(pset, X, y, metric="error", threads=1, **options))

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
    return X[:600, X[:600].std(axis=0) > 2], y[:600] < 5


WITH_XOR = operator.and_, operator.or_, operator.xor, operator.not_
#: The default crossover was chosen on these.
DEVELOPMENT = {
    "11-multiplexer": boolean(dn.problems.multiplexer(3)),
    "even-7 parity": boolean(dn.problems.even_parity(7), *WITH_XOR),
    "majority of 9": boolean(table_of(lambda *bits: sum(bits) > 4, 9)),
    "Koza-1": regression("Koza-1"),
    "Nguyen-7": regression("Nguyen-7"),
    "Pagie-1": regression("Pagie-1"),
    "breast tumours": classification(*datasets.load_breast_cancer(return_X_y=True)),
    "two moons": classification(*datasets.make_moons(300, noise=0.2, random_state=0)),
    "Santa Fe ant": ant,
}
HELD_OUT = {
    "4-bit comparator": boolean(table_of(lambda *bits: number(bits[:4]) < number(bits[4:]), 8)),
    "Nguyen-5": regression("Nguyen-5"),
    "Keijzer-6": regression("Keijzer-6"),
    "low digits": classification(*low_digits()),
}
PROBLEMS = DEVELOPMENT | HELD_OUT
