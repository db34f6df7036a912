"""BitSlicedEvaluator beside a C interpreter, and eaNeat beside eaSimple. Needs a C compiler.

Usage: bits.py [evaluation] [runs]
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

import deap_neat as dn
from deap_neat.truth_tables.bitvectors import input_words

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


def against_c(c, peak, gates, n_inputs, n_trees):
    """A row of the table. Speeds are in nodes x cases a second."""
    table = dn.problems.even_parity(n_inputs)
    pset = gate_pset(n_inputs, *GATE_SETS[gates])
    evaluator = dn.BitSlicedEvaluator(pset, table, threads=1)
    n_words = table.words.shape[1]
    inputs = [input_words(k, 0, n_words) for k in range(n_inputs)]
    cases = np.column_stack([*inputs, table.words[0]])

    def in_c(batch):
        c.count_errors(batch.code, batch.starts, n_trees, cases, n_words, n_inputs, batch.errors)

    def ours(batch):
        dn.batch_map(evaluator, batch.trees)

    batches = [new_batch(pset, n_trees) for _ in range(N_BATCHES)]
    times = side_by_side({"C": in_c, "ours": ours}, batches)
    nodes = evaluator.work.nodes / N_BATCHES * table.n_cases
    executed = evaluator.work.operations / N_BATCHES * table.n_cases
    n_gates = sum(node.arity > 0 for batch in batches for tree in batch.trees for node in tree)
    row(
        gates,
        n_inputs,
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
    print(f"Peak of vector logic: {peak / 1e9:,.0f} G bit operations/s")
    heading("Gates", "Inputs", "C, G/s", "Ours, G/s", "Ratio", "Gates executed", "Share of peak")
    for gates in GATE_SETS:
        for n_inputs, n_trees in (6, 1000), (11, 1000), (16, 1000), (20, 300), (24, 20):
            against_c(c, peak, gates, n_inputs, n_trees)


def runs():
    heading("Run", "eaSimple, µs per offspring", "eaNeat", "Ratio", "Offspring evaluated")
    whole_runs(2, 300, 40)
    whole_runs(3, 300, 40)


def main():
    parts = {"evaluation": evaluation, "runs": runs}
    random.seed(0)
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
