"""Screening: the evaluations that it saves on simulators, and the time on large tables.

Usage: screening.py [simulators] [tables] [pyoperon]. Two runs go side by side.
"""

import functools
import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from common import heading, ratio, row, stock_toolbox
from costly_problems import PROBLEMS
from deap import algorithms, base, creator, gp, tools
from large_problems import KOZA, gates

import deap_neat as dn

SEEDS = range(21)
POPULATION = 100
GENERATIONS = 37  # about 3,000 evaluations
TABLE_POPULATION = 200
TABLE_GENERATIONS = 30
TABLES = {
    "Koza, 100,000 rows": lambda: KOZA(10**5),
    "Koza, a million rows": lambda: KOZA(10**6),
    "20-multiplexer, full table": lambda: functools.partial(
        dn.BitSlicedEvaluator, gates(20), dn.problems.multiplexer(4)
    ),
}
PEER_PATIENCE = 10  # pyoperon gets so many times our seconds

creator.create("Gain", base.Fitness, weights=(1.0,))
creator.create("Gaining", gp.PrimitiveTree, fitness=creator.Gain)
creator.create("Several", list, fitness=creator.Minimised)


class Outcome(NamedTuple):
    history: np.ndarray  # the least cost so far, after each evaluation
    test: float  # the best individual's fitness on fresh cases
    size: float  # the last population's mean
    overhead: float  # seconds outside `evaluate`, for each evaluation


def on_one_tree(operator, *individuals):
    k = random.randrange(len(individuals[0]))
    for individual, tree in zip(
        individuals, operator(*(each[k] for each in individuals)), strict=True
    ):
        individual[k] = tree
    return individuals


def search(name, seed, budget):
    """A run of eaSimple; or, given a budget of evaluations, one of eaNeat with screening."""
    problem = PROBLEMS[name]
    costs = []
    inside = []

    def evaluate(individual):
        start = time.perf_counter()
        fitness = problem.fitness(individual, problem.training)
        costs.append(-fitness[0] if problem.is_score else fitness[0])
        inside.append(time.perf_counter() - start)
        return fitness

    random.seed(seed)
    toolbox = stock_toolbox(problem.pset, evaluate)
    cls = creator.Gaining if problem.is_score else creator.Individual
    population = [cls(toolbox.expr()) for _ in range(POPULATION * problem.n_trees)]
    if problem.n_trees > 1:
        trees = map(gp.PrimitiveTree, population)
        population = list(map(creator.Several, zip(*[trees] * problem.n_trees, strict=True)))
    best = tools.HallOfFame(1)
    options = {"halloffame": best, "verbose": False}
    start = time.perf_counter()
    if budget:
        dn.register(toolbox, problem.pset, screening=True)
        dn.eaNeat(population, toolbox, 0.7, 0.3, budget, max_evals=budget, **options)
    else:
        for operator in ("mate", "mutate") if problem.n_trees > 1 else ():
            toolbox.register(operator, on_one_tree, getattr(toolbox, operator))
        algorithms.eaSimple(population, toolbox, 0.7, 0.3, GENERATIONS, **options)
    overhead = (time.perf_counter() - start - sum(inside)) / len(costs)
    sizes = [sum(map(len, each)) if problem.n_trees > 1 else len(each) for each in population]
    [test] = problem.fitness(best[0], problem.test)
    return Outcome(np.fmin.accumulate(costs), float(test), statistics.fmean(sizes), overhead)


def both_searches(name, seed):
    theirs = search(name, seed, None)
    return theirs, search(name, seed, len(theirs.history))


def median(values):
    return float(statistics.median(values))


def simulators(pool):
    heading(
        "Problem",
        "Evaluations: eaSimple",
        "Screening",
        "Ratio",
        "Fresh cases: eaSimple",
        "Screening",
        "Size: eaSimple",
        "Screening",
        "ms an evaluation",
    )
    ratios = []
    for name, problem in PROBLEMS.items():
        theirs, ours = zip(*pool.map(both_searches, [name] * len(SEEDS), SEEDS), strict=True)
        goal = median(each.history[-1] for each in theirs)
        spent = median(len(each.history) for each in theirs)
        needed = median(np.count_nonzero(each.history > goal) + 1 for each in ours)
        ratios.append(spent / needed)
        row(
            name + (", a score" if problem.is_score else ""),
            spent,
            needed if needed <= spent else "not reached",
            ratio(spent, needed),
            *(f"{median(each.test for each in runs):.4g}" for runs in (theirs, ours)),
            *(round(median(each.size for each in runs)) for runs in (theirs, ours)),
            1000 * median(each.overhead for each in ours),
        )
    row("Geometric mean", "", "", ratio(statistics.geometric_mean(ratios), 1), *[""] * 5)


@functools.cache
def evaluator_of(name, **options):
    evaluator = TABLES[name]()(threads=1, **options)
    timed_run(evaluator, 0, True, 1)  # to load the kernels
    return evaluator


def timed_run(evaluator, seed, screening, ngen, **limits):
    """The seconds that it takes, and the least error."""
    random.seed(seed)
    toolbox = stock_toolbox(evaluator.pset, evaluator)
    toolbox.register("map", dn.batch_map)
    dn.register(toolbox, evaluator.pset, screening=screening)
    population = toolbox.population(TABLE_POPULATION)
    start = time.perf_counter()
    dn.eaNeat(population, toolbox, 0.7, 0.3, ngen, verbose=False, **limits)
    return time.perf_counter() - start, min(each.fitness.values[0] for each in population)


def on_a_table(name, options, screening, ngen, limits, seed):
    return timed_run(evaluator_of(name, **options), seed, screening, ngen, **limits)


def medians_on(pool, name, options, screening, ngen, **limits):
    runs = pool.map(functools.partial(on_a_table, name, options, screening, ngen, limits), SEEDS)
    return [median(column) for column in zip(*runs, strict=True)]


def tables(pool):
    heading("Problem", "Error", "Without, s", "With screening, s", "Ratio")
    for name in TABLES:
        seconds, goal = medians_on(pool, name, {}, False, TABLE_GENERATIONS)
        ours, _ = medians_on(pool, name, {}, True, 10**6, target=goal, time_limit=2 * seconds)
        row(name, goal, seconds, ours, ratio(seconds, ours))


def operon_error(name, seconds, seed):
    from pyoperon.sklearn import SymbolicRegressor as Operon

    _, X, y = TABLES[name]().args
    functions = "add,sub,mul,div,sin,cos,exp,log,constant,variable"
    limits = {"generations": 10**6, "max_evaluations": 10**9, "max_time": seconds}
    model = Operon(functions, population_size=TABLE_POPULATION, random_state=seed, **limits)
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def pyoperon(pool):
    heading("Problem", "With screening, s", "Error", "pyoperon, s", "Error")
    options = {"dtype": "float32", "linear_scaling": True}
    for name in list(TABLES)[:2]:
        ours = medians_on(pool, name, options, True, TABLE_GENERATIONS // 3)
        seconds = max(round(PEER_PATIENCE * ours[0]), 1)
        theirs = pool.map(functools.partial(operon_error, name, seconds), SEEDS)
        row(name, *ours, *map(median, zip(*theirs, strict=True)))


if __name__ == "__main__":
    parts = {"simulators": simulators, "tables": tables, "pyoperon": pyoperon}
    with ProcessPoolExecutor(2) as pool:
        for part in sys.argv[1:] or parts:
            parts[part](pool)
