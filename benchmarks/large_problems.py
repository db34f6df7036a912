"""Problems with many cases. Each function gives one that makes an evaluator, given its options."""

import functools
import operator
import random

import numpy as np
from common import gate_pset, if_then_else

import deap_neat as dn


def constant():
    return random.uniform(0.1, 2)


def gates(n_inputs):
    return gate_pset(n_inputs, operator.and_, operator.or_, operator.not_, if_then_else)


def random_bits(n_cases):
    bits = np.random.default_rng(0).integers(2, size=(20, n_cases), dtype=bool).T
    addresses = np.packbits(bits[:, :4], axis=1, bitorder="little")[:, 0]
    targets = bits[np.arange(n_cases), 4 + addresses]  # the 20-multiplexer's
    return functools.partial(dn.BitSlicedEvaluator, gates(20), bits, targets)


def full_table(n_inputs):
    table = dn.problems.even_parity(n_inputs)
    return functools.partial(dn.BitSlicedEvaluator, gates(n_inputs), table)


def regression(functions, n_rows, **options):
    pset = dn.primitives.function_set(5, functions)
    pset.addEphemeralConstant("constant", constant)
    X = np.random.default_rng(0).uniform(0.5, 3, (5, n_rows)).T
    y = 10 * np.sin(X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return functools.partial(dn.NumericEvaluator, pset, X, y, **options)


ARITHMETIC = functools.partial(regression, dn.primitives.ARITHMETIC)
KOZA = functools.partial(regression, dn.primitives.KOZA)
