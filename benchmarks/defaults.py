"""eaNeat beside eaSimple, on the same script and with equal offspring: errors and sizes."""

import argparse
import functools
import random
import statistics

from common import heading, row, stock_toolbox
from deap import algorithms, tools
from search_problems import PROBLEMS

import deap_neat as dn

POPULATION = 300
GENERATIONS = 60
DECIMALS = 12  # a smaller error is that of rounding
#: The options of `register`, or None for eaSimple.
METHODS = {
    "eaSimple": None,
    "eaNeat": {},
    "behaviour": {"speciation": "behaviour"},
    "neat": {"crossover": "neat"},
    "subtree": {"crossover": "subtree"},
    "lexicase": {"selection": "lexicase"},
}


def run(make_problem, options, seed):
    """The least error that a run finds, and the mean size of its last population."""
    problem = make_problem(seed)
    random.seed(seed)
    toolbox = stock_toolbox(problem.pset, problem.evaluate)
    toolbox.register("map", dn.batch_map)
    population = toolbox.population(n=POPULATION)
    best = tools.HallOfFame(1)
    algorithm = algorithms.eaSimple
    if options is not None:
        dn.register(toolbox, problem.pset, **options)
        algorithm = dn.eaNeat
    algorithm(population, toolbox, 0.7, 0.3, GENERATIONS, halloffame=best, verbose=False)
    return best[0].fitness.values[0], statistics.fmean(map(len, population))


def medians(name, options, seeds):
    errors, sizes = zip(*(run(PROBLEMS[name], options, seed) for seed in seeds), strict=True)
    return float(statistics.median(errors)), statistics.median(sizes)


def applies_to(name, method):
    """Some methods need an evaluator's cases, which the ant does not have."""
    return method not in ("behaviour", "lexicase") or hasattr(PROBLEMS[name](0).evaluate, "n_cases")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:3])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=21)
    args = parser.parse_args()
    heading("Median error / mean size", *args.methods)
    ratios = {method: [] for method in args.methods}
    for name in args.problems:
        cells = dict.fromkeys(args.methods, "")
        sizes = []
        for method in filter(functools.partial(applies_to, name), args.methods):
            error, size = medians(name, METHODS[method], range(args.seeds))
            cells[method] = f"{round(error, DECIMALS):.3g} / {size:.0f}"
            sizes.append(size)
            ratios[method].append(size / sizes[0])
        row(name, *cells.values())
    means = map(statistics.geometric_mean, ratios.values())
    row("Size over the first's, geometric mean", *(f"{mean:.2f}" for mean in means))


if __name__ == "__main__":
    main()
