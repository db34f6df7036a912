"""Pickles evaluators and a table, or scores with pickled ones, in the layout of this process.

Usage: other_cpu.py OUTPUT [INPUT]. It prints its block size and its results.
"""

import json
import operator
import pickle
import sys
from pathlib import Path

import numpy as np
from deap import gp

import deap_neat as dn
from deap_neat.machine.vector import BLOCK_BYTES

N_BITS = 14  # from 12 inputs, a full table's columns are stored by blocks


def gates():
    pset = gp.PrimitiveSet("MAIN", N_BITS, prefix="x")
    pset.addPrimitive(operator.xor, 2)
    return pset


def travellers():
    """Sizes that fill an odd number of narrow blocks, so that the two paddings differ."""
    rng = np.random.default_rng(0)
    table = dn.problems.even_parity(N_BITS)
    X = rng.integers(-9, 9, (150, 2)).astype(float)
    words = rng.integers(0, 256, (700, 2))
    return {
        "table": table,
        "full table": dn.BitSlicedEvaluator(gates(), table),
        "rows of bits": dn.BitSlicedEvaluator(gates(), table.inputs[:5000], table.outputs[:5000]),
        "words": dn.WordEvaluator(
            dn.lanes.word_set(2, 8), words, words[:, 0], width=8, output_bits=range(8)
        ),
        "floats": dn.NumericEvaluator(
            dn.primitives.koza_set(2), X, X[:, 0], metric="mae", sample_weight=abs(X[:, 1])
        ),
    }


def results(objects):
    parity = "x0"
    for k in range(1, N_BITS):
        parity = f"xor({parity}, x{k})"
    texts = {"words": "xor(x0, x1)", "floats": "mul(x0, x1)"}
    found = {}
    for name, each in objects.items():
        evaluator = dn.BitSlicedEvaluator(gates(), each) if name == "table" else each
        tree = gp.PrimitiveTree.from_string(texts.get(name, parity), evaluator.pset)
        found[name] = [*evaluator(tree), evaluator.predict(tree).astype(float).tolist()]
    return found


if __name__ == "__main__":
    own = travellers()
    report = {"block": BLOCK_BYTES, "own": results(own)}  # so they are pickled after use
    Path(sys.argv[1]).write_bytes(pickle.dumps(own))
    if sys.argv[2:]:
        report["loaded"] = results(pickle.loads(Path(sys.argv[2]).read_bytes()))
    print(json.dumps(report))
