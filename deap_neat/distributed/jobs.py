"""The work of one map, and how far it has got."""

import abc
import math
import time
from typing import Any

from deap_neat.distributed.costs import Costs
from deap_neat.distributed.pool import Pool
from deap_neat.distributed.transport import Delivery


class Job(abc.ABC):
    """The work of one map."""

    n_items: int
    costs: Costs
    grain = 1  # chunks start at multiples of this
    are_long = False  # each item is worth a chunk of its own, whatever it costs to send
    is_steady = False  # what was cheap in the last map will be in this one
    needs_sample = False  # some items must run on the origin before any are shared
    may_repeat = False  # running an item twice does no harm

    @abc.abstractmethod
    def chunk(self, items: range) -> object:
        """What the task needs for these items."""

    @abc.abstractmethod
    def compute(self, chunk: Any) -> Any:
        """The task's result for a chunk, on the origin."""

    @abc.abstractmethod
    def task_bytes(self, pool: Pool) -> int | None:
        """About how much `deliver` would handle; None if the job must stay on the origin."""

    @abc.abstractmethod
    def item_bytes(self, position: int) -> int:
        """About how large an item is."""

    @abc.abstractmethod
    def deliver(self, pool: Pool) -> Delivery:
        """Give the workers the task."""

    def finish(self, items: range, result: Any) -> None:  # noqa: B027
        """Called with each result as it comes."""


class Progress:
    """The items of a job that nobody has begun, and the outcomes of the others."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.left = range(job.n_items)
        self.latest: tuple[range, Any] | None = None  # the origin's last items and their result
        self._results: dict[int, Any] = {}  # by first item
        self._failures: dict[int, BaseException] = {}  # by first item

    def take(self, size: int) -> range:
        """The next items: this many, rounded up to the job's grain."""
        size = math.ceil(size / self.job.grain) * self.job.grain
        taken = self.left[:size]
        self.left = self.left[size:]
        return taken

    def compute(self, items: range) -> float:
        """Run items on the origin, and return the seconds that they took."""
        started = time.perf_counter()
        try:
            result = self.job.compute(self.job.chunk(items))
        except Exception as error:
            self.fail(items, error)
            return 0.0
        seconds = time.perf_counter() - started
        self.job.costs.computing = seconds / len(items)
        self.latest = items, result
        self.finish(items, result)
        return seconds

    def finish(self, items: range, result: Any) -> None:
        """Note the result of a chunk."""
        self._results[items.start] = result
        self.job.finish(items, result)

    def fail(self, items: range, error: BaseException) -> None:
        """Note that a chunk raised. No further item is begun."""
        self._failures[items.start] = error
        self.left = range(0)

    @property
    def first_failure(self) -> int | None:
        """Where the first chunk that raised begins. Only earlier ones can change the outcome."""
        return min(self._failures, default=None)

    def outcome(self) -> list[Any]:
        """The chunks' results in order. Like `map`, it raises the first exception instead."""
        if self._failures:
            raise self._failures[min(self._failures)]
        return [self._results[start] for start in sorted(self._results)]
