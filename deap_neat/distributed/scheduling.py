"""Sharing a list of items between the origin and the other workers, by measured cost.

The origin queues all but its own share at the broker, in chunks that shrink so that everyone
finishes together. It then works through its share, and takes back what is still queued.
"""

from __future__ import annotations

import abc
import collections
import logging
import math
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from deap_neat.distributed.costs import ROUND_TRIP, SECONDS_PER_BYTE, Costs
from deap_neat.distributed.survey import Survey

if TYPE_CHECKING:
    from deap_neat.distributed.pool import Pool
    from deap_neat.distributed.transport import Delivery, Shipment

#: Timing a part of the list this many times smaller than a worker's share loses little.
_SAMPLES_PER_SHARE = 8
#: With too few items for a sample, they are shared unmeasured if that costs no more seconds.
_BLIND_SECONDS = 0.02
#: The origin's and the broker's time for a chunk. Chunks must not come faster than that.
_SECONDS_PER_CHUNK = 0.00025
_NEGLIGIBLE_SHARE = 0.01  # of a map's time, for sending one more round of chunks
_RECALL_SECONDS = 0.25  # how often an idle origin asks for a chunk back
#: Beyond two chunks for each worker, no more is queued than this.
_MOST_QUEUED_BYTES = 64 << 20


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


def spread(job: Job, pool: Pool | None) -> list[Any]:
    """The results of chunks that cover the job's items, in order. If items raise, the exception is
    that of the first among them, as with `map`."""
    return _Schedule(job, pool).run()


class _Sent(NamedTuple):
    items: range
    shipment: Shipment


class _Round(NamedTuple):
    """What is still to be sent, of one chunk for each helper."""

    n_chunks: int
    n_items: int


class _Schedule:
    def __init__(self, job: Job, pool: Pool | None) -> None:
        self.job = job
        self.costs = job.costs
        self.pool = pool
        self.n_helpers = pool.mailbox.n_helpers() if pool else 0
        self.left = range(job.n_items)  # neither computed nor sent
        self.returned: collections.deque[range] = collections.deque()  # for the origin to run
        self.out: dict[int, _Sent] = {}  # by ticket
        self.results: dict[int, Any] = {}  # by first item
        self.failures: dict[int, BaseException] = {}  # by first item
        self.sample: tuple[range, Any] | None = None
        self.was_trivial = (self.costs.computing or math.inf) * job.n_items < ROUND_TRIP
        self.shipping_seconds = 0.0
        self.n_shipped = 0
        self.timings: list[tuple[int, float]] = []  # each helper's chunk: its items and seconds
        self.round = _Round(0, 0)

    def run(self) -> list[Any]:
        while self.left:
            if self.pool and self.should_share(self.pool):
                self.share(self.pool)
            else:
                self.costs.time_alone += self.compute(self.take(self.size_alone()))
        if self.failures:
            raise self.failures[min(self.failures)]
        return [self.results[start] for start in sorted(self.results)]

    def take(self, size: int) -> range:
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
        self.costs.computing = seconds / len(items)
        self.sample = items, result
        self.finish(items, result)
        return seconds

    def finish(self, items: range, result: Any) -> None:
        self.results[items.start] = result
        self.job.finish(items, result)

    def fail(self, items: range, error: BaseException) -> None:
        """Only earlier items matter now, since one of them may fail too."""
        self.failures[items.start] = error
        self.left = range(0)
        self.returned = collections.deque(r for r in self.returned if r.start < items.start)
        self.abandon([t for t, sent in self.out.items() if sent.items.start > items.start])

    def abandon(self, tickets: list[int]) -> None:
        if self.pool and tickets:
            self.pool.mailbox.recall(tickets, len(tickets))
        for ticket in tickets:
            del self.out[ticket]

    # Deciding whether to share

    @property
    def sample_size(self) -> int:
        return self.job.n_items // (_SAMPLES_PER_SHARE * (self.n_helpers + 1))

    def size_alone(self) -> int:
        """The next items to run unshared: few enough to notice if sharing has come to pay."""
        n_done = self.left.start
        if self.job.are_long:
            return 1
        if not self.n_helpers:
            return len(self.left)
        if self.costs.computing is None or (self.job.needs_sample and not n_done):
            return 1
        if self.job.is_steady and (not n_done or n_done > self.job.grain):
            return len(self.left)
        if n_done and self.was_trivial:
            return len(self.left)
        if n_done <= self.job.grain:
            return max(self.sample_size // 4, 1)
        return min(3 * n_done, math.ceil(self.job.n_items / 4))

    def should_share(self, pool: Pool) -> bool:
        n_left = len(self.left)
        n_workers = self.n_helpers + 1
        if not self.n_helpers or n_left <= self.job.grain:
            return False
        if self.job.are_long:
            return True
        if self.job.needs_sample and not self.left.start:
            return False
        if self.costs.computing is None:
            return not self.sample_size and self.estimate_sending(pool) < _BLIND_SECONDS
        is_warming_up = self.sample_size > 1 and self.left.start == self.job.grain
        if is_warming_up and self.costs.computing < ROUND_TRIP:  # a first call is often slower
            return False
        if not self.costs.could_pay(n_left, n_workers):
            return False
        return self.estimate_sending(pool) < math.inf and self.costs.pays(n_left, n_workers)

    def estimate_sending(self, pool: Pool) -> float:
        """Bring the costs up to date, and return that of sending the task and all that is left."""
        task_bytes = self.job.task_bytes(pool)
        if task_bytes is None:
            return math.inf
        self.costs.note_task_size(task_bytes)
        item_bytes = self.job.item_bytes(self.left.start)
        self.costs.note_item_size(item_bytes)
        shipping = self.costs.shipping or item_bytes * SECONDS_PER_BYTE
        if self.costs.shipping is None and self.sample:
            items, result = self.sample
            result_bytes = Survey(result, follow_code=False).n_bytes / len(items)
            shipping += result_bytes * SECONDS_PER_BYTE
        if self.costs.computing is not None:
            self.costs.shipping = shipping
        return (self.costs.delivering or 0) + shipping * len(self.left)

    # Sharing

    def share(self, pool: Pool) -> None:
        self.costs.time_alone = 0.0
        pool.mailbox.open()
        delivery = self.job.deliver(pool)
        try:
            while self.left or self.returned or self.out:
                self.feed(pool, delivery)
                if self.returned:
                    self.compute(self.returned.popleft())
                elif self.left:
                    self.compute(self.take(self.own_size()))
                else:
                    self.wait(pool)
                self.collect(pool)
            self.note_timings()
        finally:
            self.abandon(list(self.out))
            pool.shelf.tidy()

    def smallest_size(self) -> int:
        if self.costs.computing is None or self.job.are_long:
            return 1
        seconds = max(ROUND_TRIP, self.n_helpers * _SECONDS_PER_CHUNK)
        fair_share = math.ceil(self.job.n_items / (self.n_helpers + 1))
        return min(math.ceil(seconds / max(self.costs.computing, 1e-9)), fair_share)

    def chunk_size(self) -> int:
        """In each round, every helper gets a part of its share of what was left when it began.
        Those that get their chunks first get the larger ones."""
        if self.job.are_long:
            return 1
        if self.round.n_chunks <= 0 or self.round.n_items <= 0:
            part = 1 / 2
            if self.are_rounds_costly():  # as much as the slowest is likely to finish in time
                part = max(part, 1 / self.costs.unevenness)
            helpers_items = len(self.left) * self.n_helpers / (self.n_helpers + 1)
            self.round = _Round(self.n_helpers, math.ceil(part * helpers_items))
        return max(math.ceil(self.round.n_items / self.round.n_chunks), self.smallest_size())

    def are_rounds_costly(self) -> bool:
        share = (self.costs.computing or math.inf) * self.job.n_items / (self.n_helpers + 1)
        return self.n_helpers * _SECONDS_PER_CHUNK > _NEGLIGIBLE_SHARE * share

    def note_timings(self) -> None:
        """Replace the origin's last timing with those of all workers."""
        if self.timings and not self.job.may_repeat:
            n_items = sum(size for size, _ in self.timings)
            self.costs.computing = sum(seconds for _, seconds in self.timings) / n_items
        if len(self.timings) > 1 and self.costs.computing:
            largest = max(size for size, _ in self.timings)
            slowest = max(seconds / size for size, seconds in self.timings if size > largest / 2)
            self.costs.unevenness = max(slowest / self.costs.computing, 1)

    def own_size(self) -> int:
        if self.job.are_long or self.costs.computing is None:
            return 1
        return max(len(self.left) // 2, self.smallest_size())

    def feed(self, pool: Pool, delivery: Delivery) -> None:
        """Queue chunks until the origin is left with no more than each helper has."""
        began = time.perf_counter()
        n_out = sum(len(sent.items) for sent in self.out.values())
        queued_bytes = sum(sent.shipment.n_bytes for sent in self.out.values())
        if len(self.out) < self.n_helpers:  # some are idle, so a round begins
            self.round = _Round(0, 0)
        while self.n_helpers and self.is_worth_shipping():
            size = max(self.chunk_size(), self.job.grain)
            n_kept = len(self.left) - size
            keeps_share = not (self.job.are_long and pool.mailbox.can_recall)
            head_start = (time.perf_counter() - began) / (self.costs.computing or math.inf)
            helpers_load = (n_out + size) // self.n_helpers - head_start
            if n_kept <= 0 or (keeps_share and n_kept < helpers_load - size):
                return
            if queued_bytes > _MOST_QUEUED_BYTES and len(self.out) >= 2 * self.n_helpers:
                return
            items = self.take(size)
            started = time.perf_counter()
            ticket, shipment = pool.ship(delivery, self.job.chunk(items))
            self.out[ticket] = _Sent(items, shipment)
            self.n_shipped += len(items)
            self.round = _Round(self.round.n_chunks - 1, self.round.n_items - len(items))
            self.note_shipping(started, shipment.n_bytes)
            n_out += len(items)
            queued_bytes += shipment.n_bytes

    def is_worth_shipping(self) -> bool:
        if self.job.are_long or self.costs.computing is None or len(self.out) < self.n_helpers:
            return True
        return (self.costs.shipping or 0) < self.costs.computing

    def note_shipping(self, started: float, n_bytes: int) -> None:
        seconds = max(time.perf_counter() - started - _SECONDS_PER_CHUNK, 0)
        self.shipping_seconds += seconds + n_bytes * SECONDS_PER_BYTE
        self.costs.shipping = self.shipping_seconds / self.n_shipped

    def wait(self, pool: Pool) -> None:
        """With nothing left to do: take a queued chunk back, or wait for a result."""
        n_out = len(self.out)
        pool.mailbox.recall(self.out, 1)
        latest = next(reversed(self.out))
        seconds = _RECALL_SECONDS
        if self.job.may_repeat and self.costs.computing:
            seconds = ROUND_TRIP + len(self.out[latest].items) * self.costs.computing
        deadline = time.monotonic() + seconds
        while self.out and not self.returned and time.monotonic() < deadline:
            self.collect(pool, min(max(deadline - time.monotonic(), 0.001), _RECALL_SECONDS))
        if self.job.may_repeat and self.costs.computing and len(self.out) == n_out:
            self.returned.append(self.out.pop(latest).items)  # its worker is slow to start

    def collect(self, pool: Pool, seconds: float = 0) -> None:
        for ticket, answer in pool.mailbox.receive(seconds):
            if ticket not in self.out:
                continue
            items, shipment = self.out.pop(ticket)
            if answer is None:
                self.returned.append(items)
                continue
            started = time.perf_counter()
            try:
                result, seconds_there = shipment.result(answer)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt):
                    raise
                self.fail(items, error)
                continue
            self.note_shipping(started, len(answer))
            self.timings.append((len(items), seconds_there))
            self.finish(items, result)
        n_helpers = pool.mailbox.n_helpers()
        if n_helpers < self.n_helpers and not pool.mailbox.can_recall:
            logging.getLogger("deap_neat").warning("A worker was lost; the origin does its work.")
        self.n_helpers = n_helpers
