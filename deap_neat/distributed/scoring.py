"""Scoring packed trees on the workers. The data is sent once; after that, trees and scores."""

import functools
import time
import weakref
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from deap_neat.distributed import seeding
from deap_neat.distributed.costs import Costs
from deap_neat.distributed.jobs import Job
from deap_neat.distributed.pool import Pool
from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.scheduling import spread
from deap_neat.distributed.task_pickle import Parcel
from deap_neat.distributed.transport import Delivery
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest


class Compiled(Protocol):
    """A scorer's primitives, ready to run. It is replaced whenever they change."""

    @property
    def calls(self) -> Sized:
        """The primitives that run as Python."""


class Scorer(Protocol):
    """What scores packed trees. It can be pickled, hashed and weakly referenced."""

    @property
    def pset(self) -> object:
        """The primitive set, or a list of them."""

    @property
    def metric(self) -> object:
        """The name of a metric, or the user's function."""

    @property
    def threads(self) -> int | None:
        """The most threads to use, or None for one on each core."""

    @property
    def n_cases(self) -> int:
        """The number of fitness cases."""

    def compiled(self) -> Compiled:
        """The primitives as they are now."""

    def score(self, forest: Forest, score_distinct: Callable[[Forest], Array], /) -> Array:
        """A row for each individual. Equal ones are run once, by `score_distinct`."""

    def score_distinct(self, forest: Forest, /) -> Array:
        """A row for each individual."""


@dataclass(eq=False)
class _History:
    """What is known of one scorer."""

    costs: Costs
    delivery: Delivery | None = None
    compiled: Compiled | None = None  # when it was delivered
    python_parts: list[list[bytes]] | None = None  # the digests of its Python code and globals
    draws: bool | None = None  # whether that code draws random numbers


_histories: weakref.WeakKeyDictionary[Scorer, _History] = weakref.WeakKeyDictionary()


@functools.lru_cache(maxsize=16)
def _costs_of_kind(pset_id: int, metric_id: int, n_cases: int) -> Costs:
    """Scorers that are alike share their costs, as when each generation has its own batch."""
    return Costs()


def runs_python(scorer: Scorer) -> bool:
    """Whether some of the scorer's work holds the interpreter, so that threads cannot share it."""
    return bool(scorer.compiled().calls) or callable(scorer.metric)


def score_shared(scorer: Scorer, pool: Pool, forest: Forest) -> Array:
    """`scorer.score_distinct(forest)`, with the help of the pool's workers where that pays."""
    history = _histories.get(scorer)
    if history is None:
        costs = _costs_of_kind(id(scorer.pset), id(scorer.metric), scorer.n_cases)
        history = _histories[scorer] = _History(costs)
    parts = spread(_ScoringJob(scorer, history, forest), pool)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _ScoringJob(Job):
    def __init__(self, scorer: Scorer, history: _History, forest: Forest) -> None:
        self._scorer = scorer
        self._history = history
        self._forest = forest
        self._compiled = scorer.compiled()
        self._runs_python = runs_python(scorer)
        self.n_items = len(forest)
        self.costs = history.costs
        self.is_steady = True
        self.may_repeat = not self._runs_python
        self.needs_sample = self._runs_python and history.draws is None

    def chunk(self, items: range) -> Forest:
        if len(items) == self.n_items:
            return self._forest
        return self._forest.take(np.arange(items.start, items.stop))

    def compute(self, chunk: Forest) -> Array:
        if not self.needs_sample or self._history.draws is not None:
            return self._scorer.score_distinct(chunk)
        scores, drew = _watched(self._scorer, self._survey.generators, chunk)
        if drew or np.isfinite(scores).any():  # a tree that fails never reaches the metric
            self._history.draws = drew
        return scores

    @functools.cached_property
    def _survey(self) -> Survey:
        return Survey(self._scorer)

    @functools.cached_property
    def _python_parts(self) -> list[list[bytes]] | None:
        if not self._runs_python:
            return None
        parts = self._scorer.pset, self._scorer.metric
        return Parcel(functools.partial(tuple, parts), Survey(parts)).blobs

    def _current_delivery(self, pool: Pool) -> Delivery | None:
        history = self._history
        is_there = history.delivery and pool.shelf.find(history) == history.delivery.handle
        if is_there and history.compiled is self._compiled:
            return history.delivery if history.python_parts == self._python_parts else None
        return None

    def task_bytes(self, pool: Pool) -> int | None:
        if self._runs_python and self._history.draws is not False:
            return None  # only here do its numbers come in the order that `batch_map` has
        return 0 if self._current_delivery(pool) else self._survey.n_bytes

    def item_bytes(self, position: int) -> int:
        return self._forest.nodes.nbytes // self.n_items

    def deliver(self, pool: Pool) -> Delivery:
        if delivery := self._current_delivery(pool):
            return delivery
        started = time.perf_counter()
        task: Callable[[Forest], Array] = self._scorer.score_distinct
        if self._runs_python:
            task = functools.partial(_score_without_draws, self._scorer, self._survey.generators)
        parcel = Parcel(task, self._survey)
        self._history.delivery = pool.deliver(self._history, parcel, not self._runs_python)
        self._history.compiled = self._compiled
        self._history.python_parts = self._python_parts
        self.costs.delivering = time.perf_counter() - started
        return self._history.delivery


def _watched(
    scorer: Scorer, generators: list[seeding.Generator], forest: Forest
) -> tuple[Array, bool]:
    """The scores, and whether getting them drew a random number."""
    streams = seeding.streams_of(generators)
    before = [seeding.fingerprint(stream.state()) for stream in streams]
    scores = scorer.score_distinct(forest)
    return scores, before != [seeding.fingerprint(stream.state()) for stream in streams]


def _score_without_draws(
    scorer: Scorer, generators: list[seeding.Generator], forest: Forest
) -> Array:
    scores, drew = _watched(scorer, generators, forest)
    if drew:
        raise ValueError(
            "the evaluator's metric or one of its primitives drew a random number on a worker, "
            "so the result would depend on the workers. Map a function that calls the evaluator, "
            "which is seeded for each individual"
        )
    return scores
