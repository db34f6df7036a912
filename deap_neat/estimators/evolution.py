"""neat-GP on a description length: from a table to the best tree of each size."""

import math
import random

import numpy as np

from deap_neat.estimators import poles, rows
from deap_neat.estimators.algebra.prefix import Tokens
from deap_neat.estimators.description import MOST_COUNTED_ROWS
from deap_neat.estimators.functions import (
    Primitive,
    counts_as_nesting,
    primitive_set,
    tokens_of,
    tree_of,
    unprotected,
)
from deap_neat.estimators.losses import LeastSquares
from deap_neat.estimators.options import Options
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.evolution import generation
from deap_neat.evolution.population import Population
from deap_neat.evolution.scorer_run import ScorerRun
from deap_neat.evolution.settings import Settings
from deap_neat.kernels.jit import Array
from deap_neat.local_search.constants import ConstantSearch
from deap_neat.neat.variation import hoists
from deap_neat.trees.deap_types import Pset
from deap_neat.trees.forest import Forest

_CROSSOVER_RATE = 0.7
_MUTATION_RATE = 0.3
_FIRST_DEPTH = 4
_COLUMNS_PER_CONSTANT = 3  # so that a quarter of new leaves are constants
_TUNING_ROWS = 256
_TUNING_ITERATIONS = 4
_P_FACTORS = 0.5
_NODE_SHARE = 0.3  # of the cost of a full symbol and parameter, that a node is charged
_LARGEST_LOG_PENALTY = 600  # its exponential is finite
_SCREENING_ROWS = 256
_SCREENING_SHARE = 1 / 16
_SCREENING_MARGIN = 1.02  # a tree this near to the best, on the sample, is scored on all rows
_LIKE_VARIANCE = 1.4  # a sample that is further off has missed a rare class, or outliers
_PRECISIONS = {"float32": 1e-6, "float64": 1e-12}


class _Constants:
    """The ephemeral's generator. DEAP keeps its class for ever, so it holds only the generator."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def __call__(self) -> float:
        return self.rng.gauss(0, 1)


def bred_functions(options: Options) -> dict[str, Primitive]:
    """`power` is slow, and mostly undefined. It is left out where exp and log can stand in."""
    functions = unprotected(options.functions.chosen)
    if {"exp", "log", "mul"} <= functions.keys():
        functions.pop("power", None)
    return functions


def _breeding_set(n_inputs: int, options: Options, rng: random.Random) -> Pset:
    pset = primitive_set(n_inputs, bred_functions(options))
    for k in range(max(1, round(n_inputs / _COLUMNS_PER_CONSTANT))):
        pset.addEphemeralConstant(f"constant{k}", _Constants(rng))
    return pset


class Evolution(ScorerRun):
    """A tree's cost is its error, times a penalty for each node. One that is undefined on some row
    is discarded, so none relies on a protection.

    :param X: The rows, in a random order, since constants are tuned on the first ones.
    :param n_rows: How many observations they stand for.
    :param probes: See `poles.Probes.within`.
    """

    scorer: FloatScorer

    def __init__(
        self,
        X: Array,
        problem: LeastSquares,
        n_rows: float,
        probes: Array,
        options: Options,
        rng: random.Random,
    ) -> None:
        self._X = X
        self._options = options
        self._pset = _breeding_set(X.shape[1], options, rng)
        self._set_problem(problem)
        super().__init__(self.scorer, Settings(crossover="subtree"), rng)
        self.local_searches = [self._tune] if options.policy else []
        self._probes = self.scorer.columns_of(probes)
        self._nests = np.array([counts_as_nesting(e.name) for e in self.vocabulary.entries])
        self._nests &= self.vocabulary.arities > 0
        n_symbols = X.shape[1] + len(options.functions.chosen)
        n_rows = min(n_rows, MOST_COUNTED_ROWS)
        node_cost = _NODE_SHARE * math.log(n_symbols * math.sqrt(n_rows)) / n_rows
        log_penalties = node_cost * np.arange(options.max_size + 1)
        self._penalties = np.exp(np.minimum(log_penalties, _LARGEST_LOG_PENALTY))

    def _set_problem(self, problem: LeastSquares) -> None:
        options = self._options
        target, weights = problem
        #: What the target was divided by.
        self.target_unit = rows.units(target).item() if options.linear_scaling else 1.0
        target = target / self.target_unit
        shares = weights / weights.mean() if np.ptp(weights) else None
        settings = FloatOptions(
            "rmse", options.dtype, options.linear_scaling, threads=options.threads, calls="rows"
        )

        def scorer_on(some: slice) -> FloatScorer:
            some_shares = None if shares is None else shares[some]
            return FloatScorer(self._pset, self._X[some], target[some], some_shares, settings)

        self.scorer = scorer_on(slice(None))
        [variance] = self.scorer.variances
        self._floor = _PRECISIONS[options.dtype.name] * math.sqrt(np.mean(target * target))
        self._spread = max(math.sqrt(variance), self._floor, np.finfo(float).tiny)
        if options.policy:
            sample = self.scorer if len(target) <= _TUNING_ROWS else scorer_on(slice(_TUNING_ROWS))
            self._tuner = ConstantSearch(sample, options.policy, _TUNING_ITERATIONS, _P_FACTORS)
        self._screen: FloatScorer | None = None
        n_screened = max(_SCREENING_ROWS, int(_SCREENING_SHARE * len(target)))
        if len(target) >= 3 * n_screened:
            screen = scorer_on(slice(-n_screened, None))
            if variance / _LIKE_VARIANCE < screen.variances[0] < variance * _LIKE_VARIANCE:
                self._screen = screen
        # By size: the best tree, its cost, and its cost on the screening sample.
        self._best: dict[int, Forest] = {}
        self._best_costs = np.full(options.max_size + 1, np.inf)
        self._best_estimates = np.full(options.max_size + 1, np.inf)

    # The run

    def start(self, survivors: Forest | None) -> None:
        """The first generation: any survivors of an earlier run, and random trees."""
        n = self._options.population_size
        forest = self.ramped_trees(n, _FIRST_DEPTH)
        if survivors is not None:
            forest = (survivors + forest).take(np.arange(n))
        self.population = self.population_of(forest)
        generation.prepare(self.population, self)

    def advance(self) -> None:
        self.population, _ = generation.next_generation(
            self.population, self, _CROSSOVER_RATE, _MUTATION_RATE, self.evaluate
        )

    def aim_at(self, problem: LeastSquares) -> None:
        """Go on with another target, or other weights."""
        records = list(self._best.values())
        self._set_problem(problem)
        if records:
            self.costs_of(sum(records[1:], records[0]))
        self.start(self.population.forest)

    def admit(self, trees: list[Tokens]) -> None:
        """Put trees in the place of the worst."""
        trees = [tokens for tokens in trees if len(tokens) <= self._options.max_size]
        trees = trees[-len(self.population) :]
        if trees:
            forest = self.scorer.pack(tree_of(tokens, self._pset) for tokens in trees)
            worst = self.population.ranking.order[-len(trees) :]
            self.population.replace(worst, forest, self.costs_of(forest)[:, None])
            generation.prepare(self.population, self)

    @property
    def is_exact(self) -> bool:
        """Whether some tree's error is only rounding."""
        return bool((self._best_costs <= self._floor * self._penalties).any())

    def records(self) -> list[Tokens]:
        """The trees that cost less than all smaller ones, each with its line; the best last."""
        costs = self._best_costs
        sizes = np.flatnonzero(costs[1:] < np.minimum.accumulate(costs)[:-1]) + 1
        if not len(sizes):
            return []
        forest = sum((self._best[size] for size in sizes[1:]), self._best[sizes[0]])
        trees = list(map(tokens_of, self.trees(forest)))
        if not self._options.linear_scaling:
            return trees
        parameters = self.scorer.lines(forest)
        lines = (parameters * self.target_unit).tolist()
        return [["add", a, "mul", b, *tree] for (a, b), tree in zip(lines, trees, strict=True)]

    def prune(self) -> None:
        """From the largest best tree down, try each function's argument in its place, with the
        constants tuned again. That removes what the other constants can make up for."""
        for size in range(self._options.max_size, 1, -1):
            if self._best_costs[size] < self._best_costs[:size].min():
                variants = self.population_of(hoists(self._best[size]))
                sound = np.flatnonzero(np.isfinite(variants.costs[:, 0]))
                self._tuner.tune(variants, sound, self.costs_of)

    def _tune(self, population: Population, offspring: Population, new: Array) -> None:
        if self._tuner.policy == "species":
            everyone = population + offspring
            self.speciate(everyone)
            offspring.species = everyone.species[len(population) :]
            offspring.next_species = everyone.next_species
        chosen = new[self._tuner.choose(offspring, self.rng)[new]]
        n_tuned = math.ceil(self._options.tuned_share * len(chosen))
        best = np.argsort(offspring.costs[chosen, 0], kind="stable")[:n_tuned]
        self._tuner.improve(offspring, np.sort(chosen[best]), self.costs_of, self.rng)

    # Costs

    def costs_of(self, forest: Forest) -> Array:
        """On many rows, a tree is scored on all of them only if, on a sample, it comes near the
        best of its size or less. The others keep the sample's estimate, scaled by the best's."""
        costs = np.full(len(forest), np.inf)
        estimates = costs.copy()
        chosen = np.flatnonzero(self._is_allowed(forest))
        self.n_scored += len(chosen)
        if self._screen:
            estimates[chosen] = self._penalised(self._screen, forest, chosen)
            bars = _SCREENING_MARGIN * np.minimum.accumulate(self._best_estimates)
            chosen = np.flatnonzero(estimates < bars.take(forest.sizes, mode="clip"))
            if self._best:
                best = self._best_costs.argmin()
                costs = estimates * (self._best_costs[best] / self._best_estimates[best])
        costs[chosen] = self._penalised(self.scorer, forest, chosen)
        self._note_records(forest, chosen, costs, estimates)
        return costs

    def _is_allowed(self, forest: Forest) -> Array:
        is_allowed: Array = forest.sizes <= self._options.max_size
        if self._options.max_nesting < math.inf and len(forest):
            functions = np.flatnonzero(self._nests[forest.nodes["code"]])
            n_places = len(forest.nodes) + 1
            ends = functions + forest.nodes["span"][functions]
            changes = np.bincount(functions, minlength=n_places) - np.bincount(
                ends, minlength=n_places
            )
            depths = np.maximum.reduceat(changes.cumsum()[:-1], forest.offsets[:-1])
            is_allowed &= depths <= self._options.max_nesting
        return is_allowed

    def _penalised(self, scorer: FloatScorer, forest: Forest, chosen: Array) -> Array:
        if not len(chosen):
            return np.empty(0)
        some = forest if len(chosen) == len(forest) else forest.take(chosen)
        errors = np.maximum(scorer.score_distinct(some), self._floor)
        with np.errstate(over="ignore"):
            return np.asarray(errors * self._penalties[some.sizes])

    def _note_records(self, forest: Forest, scored: Array, costs: Array, estimates: Array) -> None:
        """Keep the trees that beat all of their size or less, once they have paid for any pole."""
        sizes = forest.sizes
        bars = np.minimum.accumulate(self._best_costs)
        records = scored[costs[scored] < bars[sizes[scored]]]
        if not len(records):
            return
        outputs = self.scorer.outputs(forest.take(records), self._probes)[:, 0]
        errors = costs[records] / self._penalties[sizes[records]] / self._spread
        has_pole = poles.has_unseen_pole(outputs, len(self._X), errors)
        costs[records[has_pole]] *= poles.POLE_PENALTY
        records = records[costs[records] < bars[sizes[records]]]
        records = records[np.argsort(costs[records], kind="stable")]
        for i in records[np.unique(sizes[records], return_index=True)[1]]:
            self._best[sizes[i]] = forest.take(np.array([i]))
            self._best_costs[sizes[i]] = costs[i]
            self._best_estimates[sizes[i]] = estimates[i]
