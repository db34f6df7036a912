"""The search behind the estimators: from a table to the best formula of each size."""

import itertools
import math
import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp

from deap_neat.base.forest import Forest
from deap_neat.base.jit import Array
from deap_neat.base.vocabulary import Pset
from deap_neat.evaluation.machine.interpreter import Programs
from deap_neat.evaluation.numeric import NumericEvaluator
from deap_neat.neat.settings import Settings
from deap_neat.runs.engine import Engine
from deap_neat.tuning.search import LocalSearch, Policy

K = dict(rows=512, iters=4, pf=0.5, pen=0.4, mut=0.3, nmax=2000, thr=0.15, const=1, fin=1.0) | eval(
    os.environ.get("K", "{}")
)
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


class FormulaSearch(Engine):
    """neat-GP on a description length: the error, times a penalty for each node. Rows must come in
    a random order, since constants are tuned on the first ones. `n_rows` counts repeated rows."""

    def __init__(
        self, X: Array, y: Array, weights: Array | None, n_rows: float, options: Options, seed: int
    ) -> None:
        rng, self.options = random.Random(seed), options
        pset = primitive_set(X.shape[1], options.functions)
        for k in range(max(1, round(K["const"] * X.shape[1] / 3))):
            pset.addEphemeralConstant(f"constant{k}", _Constants(rng))

        def evaluator(rows: slice) -> NumericEvaluator:
            return NumericEvaluator(
                *(pset, X[rows], y[rows]),
                sample_weight=None if weights is None else weights[rows],
                linear_scaling=options.linear_scaling,
                dtype=options.dtype,
                threads=options.threads,
            )

        super().__init__(
            evaluator(slice(None)), Settings(crossover="subtree", threshold=K["thr"]), rng
        )
        self.scorer: NumericEvaluator = self.evaluator  # type: ignore[assignment]
        if options.policy:
            sample = self.scorer if len(y) <= K["rows"] else evaluator(slice(K["rows"]))
            self.local_search = LocalSearch(sample, options.policy, K["iters"], K["pf"])
        n_symbols = X.shape[1] + len(options.functions)
        n_rows = min(n_rows, K["nmax"])
        self.node_cost = K["pen"] * math.log(n_symbols * math.sqrt(n_rows)) / n_rows
        self.floor = (
            1e3
            * float(np.finfo(options.dtype).eps)
            * float(np.sqrt(np.mean(y * y)))
            / (100 if options.dtype == np.float32 else 1)
        )
        # Points between rows: a formula with a pole among the data shows itself there.
        generator = np.random.default_rng(seed)
        ends, share = (
            X[generator.integers(len(X), size=(2, _PROBES))],
            generator.random((_PROBES, 1)),
        )
        self._probes = self.scorer.columns_of(ends[0] * share + ends[1] * (1 - share))
        self._sane = 2 * y.min() - y.max() - self.floor, 2 * y.max() - y.min() + self.floor
        self.best_costs = np.full(options.max_size + 1, np.inf)
        self.best: dict[int, Forest] = {}  # by size

    def costs(self, forest: Forest) -> Array:
        sizes, costs = forest.sizes, np.full(len(forest), np.inf)
        small = np.flatnonzero(sizes <= self.options.max_size)
        errors = super().costs(forest if len(small) == len(forest) else forest.take(small))
        costs[small] = np.maximum(errors, self.floor) * np.exp(
            np.minimum(self.node_cost * sizes[small], 600)
        )
        records = small[costs[small] < self.best_costs[sizes[small]]]
        if len(records):
            is_sane = self._is_sane(self.scorer.lower(forest.take(records)))
            costs[records[~is_sane]] = np.inf
            records = records[np.argsort(costs[records], kind="stable")][: is_sane.sum()]
            for i in records[np.unique(sizes[records], return_index=True)[1]]:
                self.best_costs[sizes[i]], self.best[sizes[i]] = (
                    costs[i],
                    forest.take(np.array([i])),
                )
        return costs

    def _is_sane(self, programs: Programs) -> Array:
        outputs = self.scorer.scaled_outputs(programs, self._probes)[:, 0]
        return (outputs.min(axis=1) >= self._sane[0]) & (outputs.max(axis=1) <= self._sane[1])

    def run(self, deadline: float, tick: Callable[[], object]) -> None:
        first = self.ramped_trees(self.options.population_size, 4)
        populations, best, stale = self.neat(first, 1 - K["mut"], K["mut"]), math.inf, 0
        ngen = self.options.generations
        for self.gen, _ in enumerate(
            itertools.islice(populations, None if ngen is None else ngen + 1)
        ):
            size = self.best_costs.argmin()
            stale, best = (0 if self.best_costs[size] < best else stale + 1), self.best_costs[size]
            is_exact = best <= 1.001 * self.floor * math.exp(min(self.node_cost * size, 600))
            if time.monotonic() >= deadline or (is_exact and stale >= _PATIENCE):
                break
            tick()
