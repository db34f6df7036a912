"""The seven methods of the paper's Table 1, with the settings of its Tables 4 and 5."""

import dataclasses
import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from deap_neat import problems
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.evolution import methods
from deap_neat.evolution.population import Population
from deap_neat.evolution.scorer_run import ScorerRun
from deap_neat.evolution.settings import Settings
from deap_neat.json_files.documents import StrPath
from deap_neat.primitives import Parameter

_NEAT = Settings(dynamic_depth=True)
METHODS = {
    "GP": Settings(crossover="subtree", dynamic_depth=True),
    "Flat-OE": Settings(crossover="subtree", tournsize=10, max_depth=2**30),
    "neat-GP": _NEAT,
    "neat-GP-SC": dataclasses.replace(_NEAT, crossover="subtree"),
    "neat-GP-Spe": dataclasses.replace(_NEAT, mating="any"),
    "neat-GP-Sel": dataclasses.replace(_NEAT, selection="tournament"),
    "neat-GP-FS": dataclasses.replace(_NEAT, sharing=False),
}
_CXPB = 0.7
_MUTPB = 0.3
_RAMPED_DEPTH = 6  # of the first generation of GP and Flat-OE
# The population and the generations, by the problem's metric.
_BUDGETS = {"rmse": (500, 100), "error": (200, 200)}
_CLASSIFICATION_METHODS = ["GP", "Flat-OE", "neat-GP", "neat-GP-SC"]


class Result(NamedTuple):
    """One run's outcome. Means are of the last population, and `seconds` is processor time."""

    problem: str
    method: str
    seed: int
    test_error: float
    mean_size: float
    mean_depth: float
    best_size: int
    train_error: float
    seconds: float
    evaluations: int
    best: str


def methods_for(problem: str) -> list[str]:
    """List the methods that the paper ran on a problem.

    :param problem: A name from `problems.REGRESSION` or `problems.CLASSIFICATION`.
    :return: Names from `METHODS`.

    >>> from deap_neat import study
    >>> study.methods_for("sonar")
    ['GP', 'Flat-OE', 'neat-GP', 'neat-GP-SC']
    """
    return list(_CLASSIFICATION_METHODS if problem in problems.CLASSIFICATION else METHODS)


def _populations(run: ScorerRun, method: str, n: int, ngen: int) -> Iterator[Population]:
    def children_of(parents: Population, n_children: int) -> Population:
        order = parents.ranking.order
        return methods.children_of_tournaments(run, parents, order, n_children, _CXPB, _MUTPB)

    if method not in ("GP", "Flat-OE"):
        first = run.population_of(run.random_trees(n))
        return itertools.islice(methods.neat_gp(run, first, _CXPB, _MUTPB), ngen + 1)
    first = run.population_of(run.ramped_trees(n, _RAMPED_DEPTH))
    if method == "GP":
        return itertools.islice(methods.standard_gp(run, first, _CXPB, _MUTPB), ngen + 1)
    return methods.flat_oe(first, children_of, budget=n * ngen)


def run(
    problem: str,
    method: str,
    seed: int,
    *,
    folder: StrPath | None = None,
    population: int | None = None,
    generations: int | None = None,
    watch: Callable[[Population], object] | None = None,
) -> Result:
    """Make one run of the paper's study.

    :param problem: A name from `problems.REGRESSION` or `problems.CLASSIFICATION`.
    :param method: A name from `METHODS`.
    :param seed: Seeds `random`. For one seed, all methods get the same data.
    :param folder: Where the UCI files are. By default, they come from OpenML.
    :param population: The population's size. By default, the paper's.
    :param generations: The number of generations. By default, the paper's.
    :param watch: Is shown each packed population.
    :return: The errors, sizes and time, and the best tree as text.

    >>> from deap_neat import study
    >>> study.run("Koza-1", "neat-GP", seed=0, population=50, generations=2).method
    'neat-GP'
    """
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    data = problems.load(problem, seed, folder)
    papers_population, papers_generations = _BUDGETS[data.metric]
    random.seed(seed)
    scorer = FloatScorer(data.pset, data.X, data.y, options=FloatOptions(data.metric, threads=1))
    packed = ScorerRun(scorer, METHODS[method])
    started = time.process_time()
    n = population or papers_population
    for last in _populations(packed, method, n, generations or papers_generations):
        if watch:
            watch(last)
    seconds = time.process_time() - started

    # The c of x + c is part of a unary function in the paper, and no node of its own.
    is_node = np.array([entry.ret is not Parameter for entry in packed.vocabulary.entries])
    sizes = np.add.reduceat(is_node[last.forest.nodes["code"]], last.forest.offsets[:-1], dtype=int)
    best = last.ranking.order[0]
    best_tree = last.forest.take(np.array([best]))
    return Result(
        problem=problem,
        method=method,
        seed=seed,
        test_error=scorer.with_cases(data.X_test, data.y_test, None).score(best_tree).item(),
        mean_size=float(sizes.mean()),
        mean_depth=float(last.forest.depths.mean()),
        best_size=int(sizes[best]),
        train_error=float(last.costs[best, 0]),
        seconds=seconds,
        evaluations=packed.n_scored,
        best=str(packed.trees(best_tree)[0]),
    )
