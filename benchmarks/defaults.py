"""eaNeat beside eaSimple, on one script: test errors and sizes, in short runs and in long ones."""

import argparse
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from common import heading, row, stock_toolbox
from deap import algorithms, base, creator, gp, tools
from search_problems import PROBLEMS, problem_of

import deap_neat as dn

POPULATION = 200
SHORT = 20, 100  # the generations of eaSimple after which runs are compared
LONG = 500, 1500
DECIMALS = 12  # a smaller error is that of rounding

creator.create("Score", base.Fitness, weights=(1.0,))
creator.create("Scored", gp.PrimitiveTree, fitness=creator.Score)


class Outcome(NamedTuple):
    error: float  # the test error of the fittest tree so far
    size: float  # the population's mean

    def __str__(self):
        return f"{round(self.error, DECIMALS):.3g} / {self.size:.0f}"


class Search:
    """A run that goes on in stages. `options` are those of `register`, or None for eaSimple."""

    def __init__(self, name, seed, options):
        self.problem = problem_of(name, seed)
        random.seed(seed)
        self.toolbox = stock_toolbox(self.problem.pset, self.problem.evaluate)
        self.toolbox.register("map", dn.batch_map)
        cls = creator.Scored if self.problem.is_score else creator.Individual
        self.population = [cls(self.toolbox.expr()) for _ in range(POPULATION)]
        self.best = tools.HallOfFame(1)
        self.algorithm = algorithms.eaSimple if options is None else dn.eaNeat
        if options is not None:
            dn.register(self.toolbox, self.problem.pset, **options)

    def go_on(self, ngen, **limits):
        """The outcome after some more generations, and the evaluations that those took."""
        arguments = self.population, self.toolbox, 0.7, 0.3, ngen
        _, log = self.algorithm(*arguments, halloffame=self.best, verbose=False, **limits)
        size = statistics.fmean(map(len, self.population))
        return Outcome(self.problem.test_error(self.best[0]), size), sum(log.select("nevals"))


def stages(marks):
    return marks[0], marks[1] - marks[0]


def short_runs(name, seed):
    """eaSimple and eaNeat at each mark, with equal evaluations; then species by behaviour."""
    simple = Search(name, seed, None)
    theirs, budgets = zip(*map(simple.go_on, stages(SHORT)), strict=True)

    def ours(options):
        search = Search(name, seed, options)
        return [search.go_on(budget, max_evals=budget)[0] for budget in budgets]

    early, late = ours({})
    has_cases = hasattr(simple.problem.evaluate, "n_cases")
    by_behaviour = ours({"speciation": "behaviour"})[1:] if has_cases else []
    return theirs[0], early, theirs[1], late, *by_behaviour


def long_runs(name, seed):
    """eaNeat without the size limit at the last mark, and with it at each."""
    unlimited, _ = Search(name, seed, {"limit_size": False}).go_on(LONG[1])
    search = Search(name, seed, {})
    return unlimited, *(search.go_on(ngen)[0] for ngen in stages(LONG))


def medians(outcomes):
    return Outcome(*(float(statistics.median(each)) for each in zip(*outcomes, strict=True)))


#: The runs for one seed, the number of seeds, and the columns.
PARTS = {
    "short": (short_runs, 21, ("eaSimple, 20", "eaNeat", "eaSimple, 100", "eaNeat", "behaviour")),
    "long": (long_runs, 5, ("No size limit, 1,500", "The default, 500", "The default, 1,500")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    args = parser.parse_args()
    runs, n_seeds, columns = PARTS[args.part]
    heading("Test error / mean size", *columns)
    with ProcessPoolExecutor() as pool:
        jobs = {n: pool.map(runs, [n] * n_seeds, range(n_seeds)) for n in args.problems}
        for name, by_seed in jobs.items():
            cells = [medians(outcomes) for outcomes in zip(*by_seed, strict=True)]
            row(name, *cells, *[""] * (len(columns) - len(cells)))


if __name__ == "__main__":
    main()
