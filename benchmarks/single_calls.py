"""One call of an evaluator on small data, beside `gp.compile` of the same tree alone."""

import random

import numpy as np
from common import gate_pset, heading, random_trees, ratio, row, side_by_side
from deap import gp

import deap_neat as dn

N_TREES = 500
TREE_SIZE = 30


def constant():
    return random.uniform(0.1, 2)


def evaluators():
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 3, (20, 5))
    words = rng.integers(256, size=(64, 4))
    koza = dn.primitives.koza_set(5)
    koza.addEphemeralConstant("constant", constant)

    def on_words(*constants):
        pset = dn.lanes.word_set(4, 8, constants=constants)
        return dn.WordEvaluator(pset, words, words[:, 0], width=8, output_bits=range(8))

    return {
        "Bits, 64 cases": dn.BitSlicedEvaluator(gate_pset(6), dn.problems.multiplexer(2)),
        "Words, 64 cases": on_words(),
        "Words, with constants": on_words(3, 77),
        "Floats, 20 rows, with constants": dn.NumericEvaluator(koza, X, X[:, 0]),
        "Floats, with `linear_scaling`": dn.NumericEvaluator(koza, X, X[:, 0], linear_scaling=True),
    }


def compare(name, evaluator):
    pset = evaluator.pset
    contenders = {
        "call": lambda trees: list(map(evaluator, trees)),
        "predict": lambda trees: list(map(evaluator.predict, trees)),
        "batch": lambda trees: dn.batch_map(evaluator, trees),
        "compile": lambda trees: [gp.compile(tree, pset) for tree in trees],
    }
    times = side_by_side(contenders, [random_trees(pset, N_TREES, TREE_SIZE) for _ in range(6)])
    microseconds = [time / N_TREES * 1e6 for time in times.values()]
    row(name, *microseconds, ratio(times["compile"], times["call"]))


if __name__ == "__main__":
    random.seed(0)
    heading("Evaluator", "A call, µs", "`predict`", "In `batch_map`", "`gp.compile`", "Over a call")
    for each in evaluators().items():
        compare(*each)
