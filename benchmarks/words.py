"""Words and individuals of several trees, beside gp.compile case by case, on 4,096 cases."""

import random

import numpy as np
from common import gate_pset, heading, random_trees, ratio, row, side_by_side
from deap import gp

import deap_neat as dn

N_CASES = 4096
N_TREES = 40


def compare(name, evaluator, plain, make_individual):
    batches = [[make_individual() for _ in range(N_TREES)] for _ in range(4)]
    assert [(plain(each),) for each in batches[0]] == evaluator.evaluate_many(batches[0])
    contenders = {
        "plain": lambda batch: list(map(plain, batch)),
        "batch": lambda batch: dn.batch_map(evaluator, batch),
        "single": lambda batch: list(map(evaluator, batch)),
    }
    times = side_by_side(contenders, batches)
    ratios = (ratio(times["plain"], times[way]) for way in ("batch", "single"))
    row(name, *(time / N_TREES * 1e6 for time in times.values()), *ratios)


def words(width):
    names = [*dn.lanes.BITWISE, "shift_left", "rotate_right"]
    pset = dn.lanes.word_set(4, width, names, [random.getrandbits(width) for _ in range(3)])
    cases = [[random.getrandbits(width) for _ in range(5)] for _ in range(N_CASES)]

    def plain(tree):
        f = gp.compile(tree, pset)
        return sum((f(a, b, c, d) ^ target).bit_count() for a, b, c, d, target in cases)

    inputs, targets = np.hsplit(np.array(cases, np.uint64), [4])
    evaluator = dn.WordEvaluator(
        pset, inputs, targets, width=width, output_bits=range(width), threads=1
    )
    compare(f"Words of {width} bits", evaluator, plain, lambda: random_trees(pset, 1)[0])


def several_trees():
    table = dn.TruthTable.from_function(lambda *_: random.choices((0, 1), k=3), 12)
    inputs = table.inputs.tolist()
    outputs = table.outputs.T.tolist()
    pset = gate_pset(12)

    def errors(function, targets):
        return sum(function(*case) != target for case, target in zip(inputs, targets, strict=True))

    compare(
        "Three outputs, a tree each",
        dn.BitSlicedEvaluator(pset, table, threads=1),
        lambda trees: sum(map(errors, (gp.compile(tree, pset) for tree in trees), outputs)),
        lambda: random_trees(pset, 3),
    )
    main = gate_pset(12)
    adf = gate_pset(3)
    adf.name = "ADF"
    main.addADF(adf)
    compare(
        "A tree and an ADF",
        dn.BitSlicedEvaluator([main, adf], table.output(0), threads=1),
        lambda trees: errors(gp.compileADF(trees, [main, adf]), outputs[0]),
        lambda: random_trees(main, 1) + random_trees(adf, 1, 12),
    )


if __name__ == "__main__":
    random.seed(0)
    heading("Individuals", "gp.compile, µs each", "batch_map", "One by one", "Ratio", "One by one")
    for each in 3, 25, 64:
        words(each)
    several_trees()
