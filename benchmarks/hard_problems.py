"""What the speed buys: large multiplexers and parity, with every solution checked on all cases."""

import argparse
import operator
import random
import statistics
import time

import numpy as np
from common import creator, gate_pset, heading, row
from deap import base, gp, tools

import deap_neat as dn


def evolve(pset, evaluators, n, deadline, **options):
    """The best tree, once each evaluator in turn has found no error. A stage starts from copies of
    the last one's best."""
    toolbox, population = base.Toolbox(), [dn.genNeat(pset) for _ in range(n)]
    dn.register(toolbox, pset, crossover="subtree", **options)
    toolbox.register("map", dn.batch_map)
    for evaluator in evaluators:
        toolbox.register("evaluate", evaluator)
        population, best = list(map(creator.Individual, population)), tools.HallOfFame(1)
        limit = max(deadline - time.monotonic(), 0)
        dn.eaNeat(
            population, toolbox, 0.7, 0.3, 10**9, None, best, False, target=0, time_limit=limit
        )
        population = [dn.simplify(best[0], pset, boolean=True)] * n
    return best[0]


def parity(n, is_staged, deadline):
    table, pset = (
        dn.problems.even_parity(n),
        gate_pset(n, operator.and_, operator.or_, operator.xor, operator.eq),
    )
    inputs, outputs = table.inputs, table.outputs
    # A stage has every case of the earlier inputs, and a third of those with the next input set.
    stages = [np.r_[: 2**k, 2**k : 2 ** (k + 1) : 3] for k in range(2, n) if is_staged]
    evaluators = (
        dn.BitSlicedEvaluator(pset, inputs[rows], outputs[rows]) for rows in [*stages, slice(None)]
    )
    best = evolve(pset, evaluators, 500 if is_staged else 2000, deadline)
    return best, dn.BitSlicedEvaluator(pset, table)(best)[0] / table.n_cases


def multiplexer_20(deadline):
    evaluator = dn.BitSlicedEvaluator(pset := gate_pset(20), dn.problems.multiplexer(4))
    best = evolve(pset, [evaluator], 2000, deadline, dynamic_depth=True)
    return best, best.fitness.values[0] / 2**20


def multiplexer_37(deadline):
    """Evolved on 65,536 random cases. A solution is checked on all 2**37, address by address."""
    pset, cases = gate_pset(37), np.random.default_rng(0).integers(2, size=(2**16, 37))
    targets = cases[np.arange(len(cases)), 5 + cases[:, :5] @ 2 ** np.arange(5)]
    best = evolve(
        pset, [dn.BitSlicedEvaluator(pset, cases, targets)], 4000, deadline, dynamic_depth=True
    )
    if best.fitness.values[0]:
        return best, best.fitness.values[0] / len(cases)
    lines, errors = (
        gate_pset(32, operator.xor, *(pset.context[p.name] for p in pset.primitives[object])),
        0,
    )
    differs = dn.BitSlicedEvaluator(lines, dn.TruthTable(32, np.zeros((1, 2**26), np.uint64)))
    for address in range(32):
        values = [gp.Terminal(address >> k & 1, False, object) for k in range(5)] + lines.terminals[
            object
        ]
        tree = [node if node.arity else values[int(node.name[3:])] for node in best]
        errors += differs([lines.mapping["xor"], values[5 + address], *tree])[0]
    return best, errors / 2**37


PROBLEMS = {
    "multiplexer-20": multiplexer_20,
    "multiplexer-37": multiplexer_37,
    "parity-12": lambda deadline: parity(12, False, deadline),
    "parity-20-staged": lambda deadline: parity(20, True, deadline),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", choices=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=300, help="for each run")
    args = parser.parse_args()
    heading(
        "Problem",
        "Solved",
        "Median seconds",
        "Longest",
        "Median nodes",
        "Median share of cases wrong",
    )
    for name in args.problems:
        runs = []
        for seed in range(1, args.seeds + 1):
            random.seed(seed)
            start = time.monotonic()
            tree, wrong = PROBLEMS[name](start + args.seconds)
            runs.append((time.monotonic() - start, len(tree), wrong))
        times, sizes, wrongs = zip(*runs, strict=True)
        medians = [float(statistics.median(each)) for each in (times, sizes, wrongs)]
        row(name, f"{wrongs.count(0)} of {args.seeds}", medians[0], max(times), *medians[1:])
