"""Lexicase, Pareto fronts and penalties for size, beside DEAP's own ways to the same ends."""

import argparse
import random
import statistics
import time

import moocore
import numpy as np
from common import (
    creator,
    gate_pset,
    heading,
    random_trees,
    ratio,
    row,
    seconds,
    side_by_side,
    stock_toolbox,
)
from deap import algorithms, base, gp, tools
from search_problems import PROBLEMS

import deap_neat as dn

creator.create("ErrorAndSize", base.Fitness, weights=(-1.0, -1.0))
creator.create("Point", gp.PrimitiveTree, fitness=creator.ErrorAndSize)
BOTH = ("metric", "size")
POPULATION = 200
GENERATIONS = 40
REFERENCE_SIZE = 100
FRONT_PROBLEMS = "11-multiplexer", "majority of 9", "Nguyen-7", "Pagie-1", "Keijzer-6", "two moons"


def lexicase():
    """500 selections among 500 trees, on 200 cases."""
    heading("Cases", "DEAP, ms", "From fitness values", "From the evaluator", "Ratio", "Ratio")
    creator.create("Errors", base.Fitness, weights=(-1.0,) * 200)
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (200, 3))
    bits = rng.random((200, 11)) < 0.5
    floats = dn.NumericEvaluator(
        dn.primitives.function_set(3, dn.primitives.ARITHMETIC), X, X[:, 0] ** 3 + X[:, 1]
    )
    gates = dn.BitSlicedEvaluator(gate_pset(11), bits, bits[:, 0] ^ bits[:, 1])
    for name, evaluator, deaps in (
        ("Floats", floats, tools.selAutomaticEpsilonLexicase),
        ("Bits", gates, tools.selLexicase),
    ):
        trees = random_trees(evaluator.pset, 500, 20)
        for tree, errors in zip(trees, evaluator.case_errors(trees).tolist(), strict=True):
            tree.fitness = creator.Errors(errors)
        ours = side_by_side(
            {
                "values": lambda batch: dn.selLexicase(batch, 500),
                "evaluator": lambda batch, e=evaluator: dn.selLexicase(batch, 500, e),
            },
            [trees] * 8,
        ).values()
        theirs = seconds(deaps, trees, 500)
        row(name, theirs * 1e3, *(t * 1e3 for t in ours), *(ratio(theirs, t) for t in ours))


def front_run(problem, is_ours, evaluate=None):
    """The error and the size of the last population's members. The script is the same for both."""
    toolbox = stock_toolbox(problem.pset, evaluate or problem.evaluate)
    toolbox.register("select", tools.selNSGA2)
    toolbox.register("map", dn.batch_map)
    population = [creator.Point(toolbox.expr()) for _ in range(POPULATION)]
    if is_ours:
        dn.register(toolbox, problem.pset)
        dn.eaNeat(population, toolbox, 0.7, 0.3, GENERATIONS, verbose=False)
    else:
        algorithms.eaMuPlusLambda(
            population, toolbox, POPULATION, POPULATION, 0.7, 0.3, GENERATIONS, verbose=False
        )
    return np.array([tree.fitness.values for tree in population])


def hypervolume(name, is_ours, seed):
    """The share that a run's front dominates, of the box up to the best input's error."""
    problem = PROBLEMS[name](seed, objectives=BOTH)
    inputs = [gp.PrimitiveTree([problem.pset.mapping[name]]) for name in problem.pset.arguments]
    reference = min(problem.evaluate.evaluate_many(inputs))[0], REFERENCE_SIZE
    random.seed(seed)
    return moocore.hypervolume(np.minimum(front_run(problem, is_ours) / reference, 1), ref=[1, 1])


def hypervolumes(seeds=range(5)):
    heading("Median hypervolume", "eaMuPlusLambda", "eaNeat")
    for name in FRONT_PROBLEMS:
        medians = [statistics.median(hypervolume(name, k, s) for s in seeds) for k in (False, True)]
        row(name, *(f"{median:.4f}" for median in medians))


def front_speed():
    heading("Two objectives", "eaMuPlusLambda, µs per offspring", "eaNeat", "Ratio")
    table = dn.problems.multiplexer(3)
    for name, inputs, targets, error in (
        ("Nguyen-7", *dn.problems.load("Nguyen-7")[3:5], lambda gaps: np.sqrt(np.mean(gaps**2))),
        ("Pagie-1", *dn.problems.load("Pagie-1")[3:5], lambda gaps: np.sqrt(np.mean(gaps**2))),
        ("11-multiplexer", table.inputs, table.outputs[:, 0], np.count_nonzero),
    ):
        problem = PROBLEMS[name](0, objectives=BOTH)

        def with_gp_compile(tree, pset=problem.pset, rows=inputs.tolist(), y=targets, error=error):  # noqa: B008
            function = gp.compile(tree, pset)
            with np.errstate(all="ignore"):
                value = error(np.array([function(*case) for case in rows], float) - y)
            return np.fmin(value, np.inf), len(tree)

        random.seed(0)
        ours = statistics.median(seconds(front_run, problem, True) for _ in range(7))
        theirs = seconds(front_run, problem, False, with_gp_compile)
        n_offspring = POPULATION * GENERATIONS
        row(name, theirs / n_offspring * 1e6, ours / n_offspring * 1e6, ratio(theirs, ours))


def penalties():
    """batch_map on the least data, where the cost of the options shows most."""
    heading("500 trees on 20 rows", "µs each", "Over the plain evaluator")
    options = {"Plain": {}, "parsimony": {"parsimony": 0.01}, "objectives": {"objectives": BOTH}}
    data = dn.problems.load("Nguyen-7")
    pset = data.pset
    evaluators = {
        name: dn.NumericEvaluator(pset, data.X, data.y, **each) for name, each in options.items()
    }
    batches = [random_trees(pset, 500, 30) for _ in range(41)]
    times = side_by_side(
        {n: lambda b, e=e: dn.batch_map(e, b) for n, e in evaluators.items()}, batches
    )
    for name, time_ in times.items():
        row(name, time_ / 500 * 1e6, f"{time_ / times['Plain'] - 1:+.1%}")


def multiplexer(seeds=range(10), limit=15):
    """The 20-multiplexer under selection="lexicase", until no case of the full table is wrong."""
    heading(
        "batch_size", "Solved", "Median seconds", "Longest", "Median generations", "Median nodes"
    )
    pset = gate_pset(20)
    for batch_size in 256, None:
        evaluator = dn.BitSlicedEvaluator(
            pset, dn.problems.multiplexer(4), batch_size=batch_size, threads=1
        )
        toolbox = base.Toolbox()
        dn.register(toolbox, pset, selection="lexicase")
        toolbox.register("evaluate", evaluator)
        toolbox.register("map", dn.batch_map)
        results = []
        for seed in seeds:
            random.seed(seed)
            started = time.perf_counter()
            population = [creator.Individual(dn.genNeat(pset)) for _ in range(500)]
            best = tools.HallOfFame(1)
            _, log = dn.eaNeat(
                population, toolbox, 0.7, 0.3, 10**6, None, best, False, target=0, time_limit=limit
            )
            elapsed = time.perf_counter() - started
            results.append((best[0].fitness.values == (0,), elapsed, len(log), len(best[0])))
        solved, times, generations, sizes = zip(*results, strict=True)
        medians = [statistics.median(each) for each in (times, generations, sizes)]
        row(batch_size, f"{sum(solved)} of {len(solved)}", medians[0], max(times), *medians[1:])


PARTS = {
    part.__name__: part for part in (lexicase, front_speed, hypervolumes, penalties, multiplexer)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    random.seed(0)
    for part in parser.parse_args().parts:
        PARTS[part]()
