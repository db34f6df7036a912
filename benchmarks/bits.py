"""BitSlicedEvaluator beside a C interpreter, and eaNeat beside eaSimple. Needs a C compiler.

Usage: bits.py [evaluation] [offspring] [runs]
"""

import ctypes
import operator
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import (
    gate_pset,
    heading,
    if_then_else,
    random_trees,
    ratio,
    row,
    seconds,
    side_by_side,
    stock_toolbox,
)
from deap import algorithms, gp
from offspring import offspring_heading, offspring_rows

import deap_neat as dn
from deap_neat.machine.bitvectors import input_words, pack_bits

N_BATCHES = 8
PEAK_ROUNDS = 20_000_000
C_OPCODES = ["and_", "or_", "xor", "not_", "if_then_else"]
GATE_SETS = {
    "and or xor": (operator.and_, operator.or_, operator.xor),
    "and or not if": (operator.and_, operator.or_, operator.not_, if_then_else),
}


def c_library():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_name("interpreter.c")
        library = f"{folder}/interpreter.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        c = ctypes.CDLL(library)
    array = np.ctypeslib.ndpointer(flags="C")
    number = ctypes.c_int64
    c.count_errors.argtypes = array, array, number, array, number, number, array
    c.peak.argtypes = [number]
    c.peak.restype = number
    return c


class Batch(NamedTuple):
    """Trees, and the same trees as the C interpreter takes them."""

    trees: list
    code: np.ndarray
    starts: np.ndarray
    errors: np.ndarray  # the C interpreter's results


def new_batch(pset, n_trees):
    opcodes = {name: code for code, name in enumerate(C_OPCODES + pset.arguments)}
    trees = random_trees(pset, n_trees)
    code = np.array([opcodes[node.name] for tree in trees for node in tree], np.uint8)
    return Batch(trees, code, np.cumsum([0, *map(len, trees)]), np.empty(n_trees, np.int64))


def full_table(pset):
    """An evaluator of even parity, and its cases as signals x words."""
    table = dn.problems.even_parity(len(pset.arguments))
    inputs = [input_words(k, 0, table.words.shape[1]) for k in range(table.n_inputs)]
    return dn.BitSlicedEvaluator(pset, table, threads=1), np.vstack([*inputs, table.words[0]])


def random_rows(pset, n_cases):
    """Likewise for random cases, in which no block repeats."""
    bits = np.random.default_rng(0).integers(2, size=(n_cases, len(pset.arguments) + 1), dtype=bool)
    evaluator = dn.BitSlicedEvaluator(pset, bits[:, :-1], bits[:, -1], threads=1)
    return evaluator, pack_bits(bits, "cases")


def against_c(c, peak, labels, evaluator, words, n_trees):
    """A row of the table. Speeds are in nodes x cases a second."""
    pset = evaluator.pset
    n_inputs = evaluator.n_inputs
    n_words = words.shape[1]
    cases = np.ascontiguousarray(words.T)

    def in_c(batch):
        c.count_errors(batch.code, batch.starts, n_trees, cases, n_words, n_inputs, batch.errors)

    def ours(batch):
        dn.batch_map(evaluator, batch.trees)

    batches = [new_batch(pset, n_trees) for _ in range(N_BATCHES)]
    times = side_by_side({"C": in_c, "ours": ours}, batches)
    nodes = evaluator.work.nodes / N_BATCHES * evaluator.n_cases
    executed = evaluator.work.operations / N_BATCHES * evaluator.n_cases
    n_gates = sum(node.arity > 0 for batch in batches for tree in batch.trees for node in tree)
    row(
        *labels,
        nodes / times["C"] / 1e9,
        nodes / times["ours"] / 1e9,
        ratio(times["C"], times["ours"]),
        f"{evaluator.work.operations / n_gates:.0%}",
        f"{executed / times['ours'] / peak:.0%}",
    )
    our_errors = [errors for (errors,) in evaluator.evaluate_many(batches[0].trees)]
    assert our_errors == batches[0].errors.tolist()


def whole_runs(address_bits, population, generations):
    table = dn.problems.multiplexer(address_bits)
    pset = gate_pset(table.n_inputs)
    cases = list(zip(table.inputs.tolist(), table.outputs[:, 0].tolist(), strict=True))

    def evaluate(individual):
        function = gp.compile(individual, pset)
        return (sum(function(*inputs) != output for inputs, output in cases),)

    def timed(algorithm, seed):
        """Microseconds per offspring, and the share of the offspring that were evaluated."""
        random.seed(seed)
        toolbox = stock_toolbox(pset, evaluate)
        if algorithm is dn.eaNeat:
            dn.register(toolbox, pset)
            toolbox.register("evaluate", dn.BitSlicedEvaluator(pset, table, threads=1))
            toolbox.register("map", dn.batch_map)
        first = toolbox.population(population)
        results = []
        time = seconds(
            lambda: results.extend(algorithm(first, toolbox, 0.8, 0.1, generations, verbose=False))
        )
        _, logbook = results
        offspring = population * generations
        return time / offspring * 1e6, sum(logbook.select("nevals")[1:]) / offspring

    def medians(algorithm):
        return np.median([timed(algorithm, seed) for seed in (1, 2, 3)], axis=0).tolist()

    timed(dn.eaNeat, 0)  # loads the kernels
    stock_time, stock_share = medians(algorithms.eaSimple)
    our_time, our_share = medians(dn.eaNeat)
    name = f"{table.n_inputs}-multiplexer, {population} x {generations}"
    shares = f"{stock_share:.0%}, {our_share:.0%}"
    row(name, stock_time, our_time, ratio(stock_time, our_time), shares)


def evaluation():
    c = c_library()
    peak = c.peak(PEAK_ROUNDS) / min(seconds(c.peak, PEAK_ROUNDS) for _ in range(5))
    heading("Gates", "Cases", "C, G/s", "Ours, G/s", "Ratio", "Gates executed", "Share of peak")
    for name, gates in GATE_SETS.items():
        for n_inputs, n_trees in (6, 1000), (11, 1000), (16, 1000), (20, 300), (24, 20):
            labels = name, f"all of {n_inputs} inputs"
            against_c(c, peak, labels, *full_table(gate_pset(n_inputs, *gates)), n_trees)
        for exponent, n_trees in (16, 1000), (20, 300):
            labels = name, f"{2**exponent:,} random, 20 inputs"
            against_c(c, peak, labels, *random_rows(gate_pset(20, *gates), 2**exponent), n_trees)


def offspring():
    """Runs on 4,096 cases of the 20-multiplexer. They are timed on all, in order and shuffled."""
    table = dn.problems.multiplexer(4)
    pset = gate_pset(table.n_inputs)
    order = np.random.default_rng(0).permutation(table.n_cases)
    inputs = table.inputs[order]
    outputs = table.outputs[order]
    sample = dn.BitSlicedEvaluator(pset, inputs[:4096], outputs[:4096], threads=1)
    large = {
        "20-multiplexer, full table": dn.BitSlicedEvaluator(pset, table, threads=1),
        "20-multiplexer, shuffled": dn.BitSlicedEvaluator(pset, inputs, outputs, threads=1),
    }
    offspring_heading()
    offspring_rows(sample, large)


def runs():
    heading("Run", "eaSimple, µs per offspring", "eaNeat", "Ratio", "Offspring evaluated")
    whole_runs(2, 300, 40)
    whole_runs(3, 300, 40)


def main():
    parts = {"evaluation": evaluation, "offspring": offspring, "runs": runs}
    for name in sys.argv[1:] or parts:
        random.seed(0)
        parts[name]()


if __name__ == "__main__":
    main()
