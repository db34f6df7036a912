"""The seven methods of the paper's Table 1, with the settings of its Tables 4 and 5."""

import dataclasses
import itertools
import random
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat import problems
from deap_neat.evaluation.evaluator import scorer_of
from deap_neat.evaluation.numeric import NumericEvaluator
from deap_neat.evolution.engine import Engine
from deap_neat.json_files.documents import StrPath
from deap_neat.neat.packed import Population
from deap_neat.neat.settings import Settings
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
_ODDS = 0.7, 0.3


class Result(NamedTuple):
    """Sizes and depths are of the last population; `seconds` is processor time."""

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
    """Those that the paper ran on a problem."""
    return list(METHODS)[: 4 if problem in problems.CLASSIFICATION else None]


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
    """One run. It seeds `random`; for one seed, all methods get the same data. `watch` is shown
    each packed population. `population` and `generations` are the paper's by default."""
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    _, pset, metric, X, y, X_test, y_test = problems.load(problem, seed, folder)
    n = population or (500 if metric == "rmse" else 200)
    ngen = generations or (100 if metric == "rmse" else 200)
    random.seed(seed)
    engine = Engine(
        scorer_of(NumericEvaluator(pset, X, y, metric=metric, threads=1)), METHODS[method]
    )
    started = time.process_time()
    if method == "Flat-OE":
        populations = engine.flat(engine.ramped_trees(n, 6), *_ODDS, budget=n * ngen)
    elif method == "GP":
        populations = itertools.islice(engine.standard(engine.ramped_trees(n, 6), *_ODDS), ngen + 1)
    else:
        populations = itertools.islice(engine.neat(engine.full_trees(n), *_ODDS), ngen + 1)
    for last in populations:
        if watch:
            watch(last)
    seconds = time.process_time() - started

    # The c of x + c is part of a unary function in the paper, and no node of its own.
    is_node = np.array([entry.ret is not Parameter for entry in engine.vocabulary.entries])
    sizes = np.add.reduceat(is_node[last.forest.nodes["code"]], last.forest.offsets[:-1], dtype=int)
    best = last.ranking.order[0]
    [tree] = engine.trees(last.forest.take(np.array([best])))
    [test_error] = NumericEvaluator(pset, X_test, y_test, metric=metric)(tree)
    return Result(
        *(problem, method, seed, test_error, float(sizes.mean()), float(last.forest.depths.mean())),
        *(int(sizes[best]), float(last.costs[best, 0]), seconds, engine.n_evaluations, str(tree)),
    )
