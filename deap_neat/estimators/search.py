"""The search behind the estimators: from a table to the best formula of each size."""

import itertools
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp

from deap_neat.evaluation.machine.interpreter import Programs
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.evolution.methods import neat_gp
from deap_neat.evolution.population import Population
from deap_neat.evolution.scorer_run import ScorerRun
from deap_neat.evolution.settings import Settings
from deap_neat.kernels.jit import Array
from deap_neat.local_search.constants import ConstantSearch, Policy
from deap_neat.neat.variation import hoists
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Pset

_TUNING_ROWS, _ITERATIONS, _P_FACTORS = 512, 4, 0.5
_NODE_NATS = 0.3  # the share of a full symbol and parameter that a node is charged
_MOST_ROWS = 2000  # more rows than this buy no more nodes
_SCREENING_ROWS, _SCREENING_SHARE = 256, 1 / 16
_NEARLY = 1.02
_PROBES = 2048
_PATIENCE = 10  # generations, once a formula fits exactly


@dataclass(frozen=True)
class Options:
    functions: Sequence[tuple[str, Callable[..., Any], int]]  # name, function, arity
    population_size: int
    generations: int | None
    max_size: int
    policy: Policy | None
    linear_scaling: bool
    dtype: Any
    threads: int | None


def primitive_set(n_inputs: int, functions: Sequence[tuple[str, Callable[..., Any], int]]) -> Pset:
    pset = gp.PrimitiveSet("MAIN", n_inputs, prefix="x")
    for name, function, arity in functions:
        pset.addPrimitive(function, arity, name=name)
    return pset


class _Constants:
    """The ephemeral's generator. DEAP keeps its class for ever, so it holds only the generator."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def __call__(self) -> float:
        return self.rng.gauss(0, 1)


class FormulaSearch(ScorerRun):
    """neat-GP on a description length: the error, times a penalty for each node. Rows must come in
    a random order, since constants are tuned on the first ones. `n_rows` counts repeated rows."""

    scorer: FloatScorer
    local_search: ConstantSearch | None

    def __init__(
        self, X: Array, y: Array, weights: Array | None, n_rows: float, options: Options, seed: int
    ) -> None:
        rng, self.options = random.Random(seed), options
        pset = primitive_set(X.shape[1], options.functions)
        for k in range(max(1, round(X.shape[1] / 3))):
            pset.addEphemeralConstant(f"constant{k}", _Constants(rng))

        def evaluator(rows: slice) -> FloatScorer:
            return FloatScorer(
                pset,
                X[rows],
                y[rows],
                None if weights is None else weights[rows],
                FloatOptions(
                    "rmse", options.dtype, options.linear_scaling, threads=options.threads
                ),
            )

        super().__init__(evaluator(slice(None)), Settings(crossover="subtree"), rng)
        self.local_search = None
        if options.policy:
            sample = self.scorer if len(y) <= _TUNING_ROWS else evaluator(slice(_TUNING_ROWS))
            self.local_search = ConstantSearch(sample, options.policy, _ITERATIONS, _P_FACTORS)
            self.local_searches = [self._tune]
        n_screened, self._screen = max(_SCREENING_ROWS, int(_SCREENING_SHARE * len(y))), None
        if len(y) >= 3 * n_screened:
            screen = evaluator(slice(-n_screened, None))
            [ours], [whole] = screen.variances, self.scorer.variances
            if 0.7 * whole < ours < 1.4 * whole:  # else it misses a rare class, or outliers
                self._screen = screen
        self._screened_best = np.full(options.max_size + 1, np.inf)
        n_symbols = X.shape[1] + len(options.functions)
        n_rows = min(n_rows, _MOST_ROWS)
        self.node_cost = _NODE_NATS * math.log(n_symbols * math.sqrt(n_rows)) / n_rows
        # An error below this is rounding.
        precision = 1e-6 if options.dtype == np.float32 else 1e-12
        self.floor = precision * float(np.sqrt(np.mean(y * y)))
        # Points between rows: a formula with a pole among the data shows itself there.
        generator = np.random.default_rng(seed)
        ends = X[generator.integers(len(X), size=(2, _PROBES))]
        share = generator.random((_PROBES, 1))
        self._probes = self.scorer.columns_of(ends[0] * share + ends[1] * (1 - share))
        self._sane = 2 * y.min() - y.max() - self.floor, 2 * y.max() - y.min() + self.floor
        self.best_costs = np.full(options.max_size + 1, np.inf)
        self.best: dict[int, Forest] = {}  # by size

    def _tune(self, population: Population, offspring: Population, new: Array) -> None:
        search = self.local_search
        assert search is not None
        if search.policy == "species":
            self.speciate(everyone := population + offspring)
            offspring.species = everyone.species[len(population) :]
            offspring.next_species = everyone.next_species
        search.improve(
            offspring, new[search.choose(offspring, self.rng)[new]], self.costs_of, self.rng
        )

    def _penalised(self, evaluator: FloatScorer, forest: Forest, chosen: Array) -> Array:
        some = forest if len(chosen) == len(forest) else forest.take(chosen)
        errors = evaluator.score_distinct(some) if len(some) else np.empty(0)
        penalties = np.exp(np.minimum(self.node_cost * some.sizes, 600))
        return np.maximum(errors, self.floor) * penalties

    def costs_of(self, forest: Forest) -> Array:
        """On many rows, a tree is scored on all of them only if, on a sample, it comes near the
        best of its size or less. The others keep the sample's estimate, scaled by the best's."""
        sizes, costs = forest.sizes, np.full(len(forest), np.inf)
        chosen = np.flatnonzero(sizes <= self.options.max_size)
        self.n_scored += len(chosen)
        estimates = costs.copy()
        if self._screen:
            estimates[chosen] = self._penalised(self._screen, forest, chosen)
            bars = _NEARLY * np.minimum.accumulate(self._screened_best)
            chosen, best = (
                np.flatnonzero(estimates < bars.take(sizes, mode="clip")),
                self.best_costs.argmin(),
            )
            if self.best:
                costs = estimates * (self.best_costs[best] / self._screened_best[best])
        costs[chosen] = self._penalised(self.scorer, forest, chosen)
        records = chosen[costs[chosen] < np.minimum.accumulate(self.best_costs)[sizes[chosen]]]
        if len(records):
            is_sane = self._is_sane(self.scorer.lower(forest.take(records)))
            costs[records[~is_sane]] = np.inf
            records = records[np.argsort(costs[records], kind="stable")][: is_sane.sum()]
            for i in records[np.unique(sizes[records], return_index=True)[1]]:
                self.best_costs[sizes[i]], self._screened_best[sizes[i]] = costs[i], estimates[i]
                self.best[sizes[i]] = forest.take(np.array([i]))
        return costs

    def _is_sane(self, programs: Programs) -> Array:
        outputs = self.scorer.scaled_outputs(programs, self._probes)[:, 0]
        return (outputs.min(axis=1) >= self._sane[0]) & (outputs.max(axis=1) <= self._sane[1])  # type: ignore[no-any-return]

    def run(self, deadline: float, tick: Callable[[], object]) -> None:
        first = self.ramped_trees(self.options.population_size, 4)
        populations, best, stale = neat_gp(self, self.population_of(first), 0.7, 0.3), math.inf, 0
        ngen = self.options.generations
        for _ in itertools.islice(populations, None if ngen is None else ngen + 1):
            size = self.best_costs.argmin()
            stale, best = (0 if self.best_costs[size] < best else stale + 1), self.best_costs[size]
            is_exact = best <= 1.001 * self.floor * math.exp(min(self.node_cost * size, 600))
            if time.monotonic() >= deadline or (is_exact and stale >= _PATIENCE):
                break
            tick()
        self.prune()

    def prune(self) -> None:
        """From the largest best formula down, try each function's argument in its place, with the
        constants tuned again. That removes what the other constants can make up for."""
        for size in range(self.options.max_size, 1, -1):
            if self.local_search and self.best_costs[size] < self.best_costs[:size].min():
                variants = hoists(self.best[size])
                population = self.population_of(variants)
                sound = np.flatnonzero(np.isfinite(population.costs[:, 0]))
                self.local_search.tune(population, sound, self.costs_of)
