"""BitSlicedEvaluator beside a C interpreter, and eaNeat beside eaSimple. Needs a C compiler."""

import ctypes
import operator
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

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

C_OPCODES = ["and_", "or_", "xor", "not_", "if_then_else"]
GATE_SETS = {
    "and or xor": (operator.and_, operator.or_, operator.xor),
    "and or not if": (operator.and_, operator.or_, operator.not_, if_then_else),
}


def c_library():
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("interpreter.c"), f"{folder}/interpreter.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(library)


def against_c(c, peak, gates, n_inputs, n_trees):
    table, pset = dn.problems.even_parity(n_inputs), gate_pset(n_inputs, *GATE_SETS[gates])
    evaluator = dn.BitSlicedEvaluator(pset, table, threads=1)
    n_words, opcodes = (
        table.words.shape[1],
        {n: i for i, n in enumerate(C_OPCODES + pset.arguments)},
    )
    cases = np.column_stack(
        [*(input_words(k, 0, n_words) for k in range(n_inputs)), table.words[0]]
    )

    def batch():
        trees = random_trees(pset, n_trees)
        code = np.array([opcodes[node.name] for tree in trees for node in tree], np.uint8)
        return trees, code, np.cumsum([0, *map(len, trees)]), np.empty(n_trees, np.int64)

    def in_c(batch):
        _, code, starts, errors = batch
        arguments = code, starts, n_trees, cases, n_words, n_inputs, errors
        c.count_errors(
            *(a.ctypes if hasattr(a, "ctypes") else ctypes.c_int64(a) for a in arguments)
        )

    batches = [batch() for _ in range(8)]
    times = side_by_side({"C": in_c, "ours": lambda b: dn.batch_map(evaluator, b[0])}, batches)
    work = evaluator.work
    nodes, executed = (
        count / len(batches) * 2**n_inputs for count in (work.nodes, work.operations)
    )
    gate_nodes = sum(node.arity > 0 for b in batches for tree in b[0] for node in tree)
    kept = f"{work.operations / gate_nodes:.0%}"
    assert [f for (f,) in evaluator.evaluate_many(batches[0][0])] == batches[0][3].tolist()
    row(
        *(gates, n_inputs, nodes / times["C"] / 1e9, nodes / times["ours"] / 1e9),
        *(ratio(times["C"], times["ours"]), kept, f"{executed / times['ours'] / peak:.0%}"),
    )


def whole_runs(address_bits, population, generations):
    table = dn.problems.multiplexer(address_bits)
    pset = gate_pset(table.n_inputs)
    cases = list(zip(table.inputs.tolist(), table.outputs[:, 0].tolist(), strict=True))

    def evaluate(individual):
        function = gp.compile(individual, pset)
        return (sum(function(*inputs) != output for inputs, output in cases),)

    def timed(algorithm, seed):
        random.seed(seed)
        toolbox, logs = stock_toolbox(pset, evaluate), []
        if algorithm is dn.eaNeat:
            dn.register(toolbox, pset)
            toolbox.register("evaluate", dn.BitSlicedEvaluator(pset, table, threads=1))
            toolbox.register("map", dn.batch_map)
        arguments = toolbox.population(population), toolbox, 0.8, 0.1, generations
        time = seconds(lambda: logs.append(algorithm(*arguments, verbose=False)[1]))
        offspring = population * generations
        return time / offspring * 1e6, sum(logs[0].select("nevals")[1:]) / offspring

    timed(dn.eaNeat, 0)
    stock, ours = (
        [statistics.median(x) for x in zip(*(timed(a, seed) for seed in (1, 2, 3)), strict=True)]
        for a in (algorithms.eaSimple, dn.eaNeat)
    )
    name = f"{table.n_inputs}-multiplexer, {population} x {generations}"
    row(name, stock[0], ours[0], ratio(stock[0], ours[0]), f"{stock[1]:.0%}, {ours[1]:.0%}")


def main():
    random.seed(0)
    c = c_library()
    c.peak.restype, rounds = ctypes.c_int64, ctypes.c_int64(20_000_000)
    peak = c.peak(rounds) / min(seconds(c.peak, rounds) for _ in range(5))
    print(f"Peak of vector logic: {peak / 1e9:,.0f} G bit operations/s")
    heading("Gates", "Inputs", "C, G/s", "Ours, G/s", "Ratio", "Gates executed", "Share of peak")
    for gates in GATE_SETS:
        for n_inputs, n_trees in (6, 1000), (11, 1000), (16, 1000), (20, 300), (24, 20):
            against_c(c, peak, gates, n_inputs, n_trees)
    heading("Run", "eaSimple, µs per offspring", "eaNeat", "Ratio", "Offspring evaluated")
    whole_runs(2, 300, 40)
    whole_runs(3, 300, 40)


if __name__ == "__main__":
    main()
