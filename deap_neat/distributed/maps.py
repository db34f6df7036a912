"""Mapping a scorer, or any function, over the workers."""

import contextlib
import functools
import math
import operator
import sys
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from deap_neat.distributed import map_lock, seeding
from deap_neat.distributed.costs import Costs
from deap_neat.distributed.jobs import Job
from deap_neat.distributed.pool import Pool, Workers
from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.resources import refuse_iterators
from deap_neat.distributed.scheduling import spread
from deap_neat.distributed.scoring import Scorer, runs_python, score_shared
from deap_neat.distributed.seeding import Call, Chunk, Results
from deap_neat.distributed.task_pickle import Parcel
from deap_neat.distributed.transport import Delivery
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest

OnResult = Callable[[int, Any], object]

#: Of a long list, this many items are searched for classes; of a short one, one in this many.
_MOST_SAMPLED = 16


def score_on_workers(workers: Workers, scorer: Scorer, forest: Forest) -> Array:
    """`scorer.score`, with the help of the other workers where that pays."""
    threads_suffice = workers.are_local and scorer.threads is None and not runs_python(scorer)
    if not threads_suffice and is_outermost() and workers.pool():
        with _turn_with(workers) as pool:
            if pool:
                return scorer.score(forest, functools.partial(score_shared, scorer, pool))
    return scorer.score(forest, scorer.score_distinct)


def map_on_workers(
    workers: Workers,
    function: Callable[..., Any],
    calls: list[Call],
    are_long: bool = False,
    on_result: OnResult | None = None,
    keys: Sequence[int] | None = None,
) -> list[Any]:
    """`function(*call)` for each call, with the help of the other workers where that pays.

    :param workers: Which workers.
    :param function: It finds its random generators seeded, wherever it runs.
    :param calls: The arguments of each call.
    :param are_long: Share the calls out one by one, without measuring them.
    :param on_result: Called in this process with each call's position and value, as it comes.
    :param keys: For long calls, what tells their seeds apart; by default their positions.
    :return: The values, in the order of the calls.
    """
    if not calls:
        return []
    with _turn_with(workers) as pool:
        job = _FunctionJob(function, calls, are_long, on_result, keys)
        try:
            parts: list[Results] = spread(job, pool)
        finally:
            job.states.restore()
        job.states.advance(set().union(*(part.drawn_from for part in parts)))
    values = parts[0].values
    for part in parts[1:]:
        values += part.values
    return values


def is_outermost() -> bool:
    """Whether this is the script's own process, and no map is under way in it."""
    return not _is_scoop_helper() and not map_lock.is_mapping()


@contextlib.contextmanager
def _turn_with(workers: Workers) -> Iterator[Pool | None]:
    """Take a turn at mapping. Yields the other workers, if there are any for this map."""
    with map_lock.turn() as is_first:
        pool = workers.pool() if is_first and not _is_scoop_helper() else None
        yield pool if pool and pool.mailbox.n_helpers() > 0 else None


def _is_scoop_helper() -> bool:
    scoop = sys.modules.get("scoop")
    return getattr(scoop, "IS_RUNNING", False) and not getattr(scoop, "IS_ORIGIN", False)


def _identity(function: object) -> Hashable:
    """What costs are remembered by. Partials and closures are often made anew for each map."""
    if isinstance(function, functools.partial):
        parts = function.func, *function.args
        return tuple(_identity(part) for part in parts if callable(part))
    kind = type(function).__qualname__
    return getattr(function, "__code__", None) or (kind, str(getattr(function, "__name__", "")))


@functools.lru_cache(maxsize=256)
def _costs_of(identity: Hashable) -> Costs:
    return Costs()


class _FunctionJob(Job):
    def __init__(
        self,
        function: Callable[..., Any],
        calls: list[Call],
        are_long: bool,
        on_result: OnResult | None,
        keys: Sequence[int] | None,
    ) -> None:
        self.n_items = len(calls)
        self.are_long = are_long
        self.grain = 1 if are_long else math.ceil(len(calls) / seeding.MOST_SEEDINGS)
        self._identity = _identity(function)
        self.costs = Costs() if are_long else _costs_of(self._identity)
        self._calls = calls
        self._keys = keys or range(math.ceil(len(calls) / self.grain))
        self._on_result = on_result
        # The methods of the items' classes may read variables and generators too.
        self._roots = function, *map(type, calls[0])
        self.survey = Survey(*self._roots)
        self._task = seeding.SeededFunction(function, self.survey.generators)
        self.states = seeding.StartingStates(self._task.streams)

    def chunk(self, items: range) -> Chunk:
        keys = self._keys[items.start // self.grain : math.ceil(items.stop / self.grain)]
        return Chunk(self._calls[items.start : items.stop], keys, self.grain, self.states.map_seeds)

    def compute(self, chunk: Chunk) -> Results:
        return self._task(chunk)

    def task_bytes(self, pool: Pool) -> int:
        return self.survey.n_bytes

    def item_bytes(self, position: int) -> int:
        return Survey(self._calls[position], follow_code=False).n_bytes

    def deliver(self, pool: Pool) -> Delivery:
        refuse_iterators(self.survey)
        if self.survey.generators:
            self.states.restore()  # so that the parcel is the same as last time, if nothing drew
        is_first = pool.shelf.find(self._identity) is None
        started = time.perf_counter()
        parcel = Parcel(self._task, self._survey_with_inner_classes())
        packed = time.perf_counter()
        delivery = pool.deliver(self._identity, parcel, is_reusable=False)
        # What was sent for the first time may well not have to be sent again.
        self.costs.delivering = (packed if is_first else time.perf_counter()) - started
        return delivery

    def _survey_with_inner_classes(self) -> Survey:
        """Classes inside the items, such as ephemerals', then travel once and not in each chunk."""
        n_sampled = min(self.n_items // _MOST_SAMPLED, _MOST_SAMPLED)
        met = Survey(self._calls[:n_sampled], follow_code=False).definitions
        known = set(map(id, self.survey.definitions))
        classes = [each for each in met if isinstance(each, type) and id(each) not in known]
        if not classes:
            return self.survey
        wider = Survey(*self._roots, *sorted(classes, key=operator.attrgetter("__name__")))
        # A generator that only these reach is not seeded, so it must travel with the items.
        return wider if len(wider.generators) == len(self.survey.generators) else self.survey

    def finish(self, items: range, result: Results) -> None:
        if self._on_result:
            with self.states.in_place():
                for position, value in zip(items, result.values, strict=True):
                    self._on_result(position, value)
