"""Sharing the items of a map between the origin and the other workers, its *helpers*.

The origin queues all but its own share with the engine, in rounds of chunks that shrink so that
everyone finishes together. It then works through its share, and takes back what is still queued.
"""

import collections
import logging
import math
import time
from typing import NamedTuple

from deap_neat.distributed.costs import ROUND_TRIP, SECONDS_PER_BYTE
from deap_neat.distributed.jobs import Progress
from deap_neat.distributed.pool import Pool
from deap_neat.distributed.transport import Shipment

#: The origin's and the broker's time for a chunk. Chunks must not come faster than that.
_SECONDS_PER_CHUNK = 0.00025
_NEGLIGIBLE_SHARE = 0.01  # of a map's time, for sending one more round of chunks
_RECALL_SECONDS = 0.25  # how often an idle origin asks for a chunk back
_SHORTEST_WAIT = 0.001
#: Beyond two chunks for each helper, no more is queued than this.
_MOST_QUEUED_BYTES = 64 << 20


class _Sent(NamedTuple):
    items: range
    shipment: Shipment


class _Round(NamedTuple):
    """What is still to be sent, of one chunk for each helper."""

    n_chunks: int = 0
    n_items: int = 0


class _Timing(NamedTuple):
    """Of a chunk that a helper ran."""

    n_items: int
    seconds: float


class Sharing:
    """Gets the rest of a job done. Making it gives the workers the job's task."""

    def __init__(self, progress: Progress, pool: Pool) -> None:
        self._progress = progress
        self._job = progress.job
        self._costs = progress.job.costs
        self._pool = pool
        self._n_helpers = pool.mailbox.n_helpers()
        self._has_share = pool.mailbox.origin_works
        self._out: dict[int, _Sent] = {}  # by ticket
        self._returned: collections.deque[range] = collections.deque()  # for the origin to run
        self._round = _Round()
        self._timings: list[_Timing] = []
        self._n_shipped = 0
        self._shipping_seconds = 0.0
        pool.mailbox.open()
        self._delivery = self._job.deliver(pool)

    def run(self) -> None:
        """Return when every item has a result, or all before the first that raised."""
        progress = self._progress
        has_succeeded = False
        try:
            while progress.left or self._returned or self._out:
                self._feed()
                if self._returned:
                    progress.compute(self._returned.popleft())
                elif progress.left and (self._has_share or not self._out):
                    progress.compute(progress.take(self._own_size()))
                else:
                    self._wait()
                self._collect()
            self._learn_from_timings()
            has_succeeded = progress.first_failure is None
        finally:
            self._abandon(0)
            if not has_succeeded:
                self._pool.mailbox.abort()
            self._pool.shelf.tidy()

    # The sizes of chunks

    def _smallest_size(self) -> int:
        if not self._costs.computing:
            return 1
        seconds = max(ROUND_TRIP, self._n_helpers * _SECONDS_PER_CHUNK)
        fair_share = math.ceil(self._job.n_items / max(self._n_helpers + self._has_share, 1))
        return min(math.ceil(seconds / self._costs.computing), fair_share)

    def _own_size(self) -> int:
        if self._job.are_long or self._costs.computing is None:
            return 1
        return max(len(self._progress.left) // 2, self._smallest_size())

    def _helpers_size(self) -> int:
        """In each round, every helper gets a part of its share of what was left when it began.
        Those that get their chunks first get the larger ones."""
        if self._job.are_long:
            return 1
        if self._round.n_chunks <= 0 or self._round.n_items <= 0:
            part = 1 / 2
            if self._are_rounds_costly():  # as much as the slowest is likely to finish in time
                part = max(part, 1 / self._costs.unevenness)
            helpers_items = len(self._progress.left) * self._n_helpers / (self._n_helpers + 1)
            self._round = _Round(self._n_helpers, math.ceil(part * helpers_items))
        even_size = math.ceil(self._round.n_items / self._round.n_chunks)
        return max(even_size, self._smallest_size(), self._job.grain)

    def _are_rounds_costly(self) -> bool:
        duration = (self._costs.computing or math.inf) * self._job.n_items / (self._n_helpers + 1)
        return self._n_helpers * _SECONDS_PER_CHUNK > _NEGLIGIBLE_SHARE * duration

    # Sending and receiving

    def _feed(self) -> None:
        """Queue chunks until the origin is left with no more than each helper has."""
        began = time.perf_counter()
        n_out = sum(len(sent.items) for sent in self._out.values())
        queued_bytes = sum(sent.shipment.n_bytes for sent in self._out.values())
        # A long item that waits at the broker goes to whoever is free first, the origin included.
        keeps_share = not (self._job.are_long and self._pool.mailbox.can_recall)
        if len(self._out) < self._n_helpers:  # some are idle, so a round begins
            self._round = _Round()
        while self._progress.left and self._n_helpers and self._is_worth_shipping():
            size = self._helpers_size()
            n_kept = len(self._progress.left) - size
            head_start = (time.perf_counter() - began) / (self._costs.computing or math.inf)
            helpers_load = (n_out + size) // self._n_helpers - head_start
            is_own_share = n_kept <= 0 or (keeps_share and n_kept < helpers_load - size)
            if self._has_share and is_own_share:
                return
            if queued_bytes > _MOST_QUEUED_BYTES and len(self._out) >= 2 * self._n_helpers:
                return
            sent = self._send(self._progress.take(size))
            n_out += len(sent.items)
            queued_bytes += sent.shipment.n_bytes

    def _is_worth_shipping(self) -> bool:
        if self._job.are_long or self._costs.computing is None or len(self._out) < self._n_helpers:
            return True
        return (self._costs.shipping or 0) < self._costs.computing

    def _send(self, items: range) -> _Sent:
        started = time.perf_counter()
        ticket, shipment = self._pool.ship(self._delivery, self._job.chunk(items))
        self._out[ticket] = _Sent(items, shipment)
        self._round = _Round(self._round.n_chunks - 1, self._round.n_items - len(items))
        self._n_shipped += len(items)
        self._note_shipping(started, shipment.n_bytes)
        return self._out[ticket]

    def _wait(self) -> None:
        """With nothing left to do: take a queued chunk back, or wait for a result.

        Where that does no harm, the origin repeats a chunk that it could have finished by now:
        its worker may still be loading the kernels.
        """
        n_out = len(self._out)
        latest = next(reversed(self._out))
        if self._pool.mailbox.can_recall:
            self._pool.mailbox.recall(self._out, 1)
        own_seconds = len(self._out[latest].items) * (self._costs.computing or math.inf)
        will_repeat = self._has_share and self._job.may_repeat and own_seconds < _RECALL_SECONDS
        seconds = ROUND_TRIP + own_seconds if will_repeat else _RECALL_SECONDS
        deadline = time.monotonic() + seconds
        while self._out and not self._returned and time.monotonic() < deadline:
            self._collect(max(deadline - time.monotonic(), _SHORTEST_WAIT))
        if will_repeat and len(self._out) == n_out:
            self._returned.append(self._out.pop(latest).items)

    def _collect(self, seconds: float = 0) -> None:
        for ticket, answer in self._pool.mailbox.receive(seconds):
            sent = self._out.pop(ticket, None)
            if sent and answer is None:
                self._returned.append(sent.items)
            elif sent and answer is not None:
                self._unpack(sent, answer)
        if self._progress.first_failure is not None:
            self._abandon(self._progress.first_failure)
        n_helpers = self._pool.mailbox.n_helpers()
        if n_helpers < self._n_helpers and not self._pool.mailbox.can_recall:  # ours says it itself
            logging.getLogger("deap_neat").warning("A worker was lost; the origin does its work.")
        self._n_helpers = n_helpers

    def _unpack(self, sent: _Sent, answer: bytes) -> None:
        started = time.perf_counter()
        try:
            result, seconds = sent.shipment.result(answer)
        except (Exception, SystemExit) as error:
            self._progress.fail(sent.items, error)
            return
        self._note_shipping(started, len(answer))
        self._timings.append(_Timing(len(sent.items), seconds))
        self._progress.finish(sent.items, result)

    def _abandon(self, start: int) -> None:
        """Give up the chunks from this item on."""
        self._returned = collections.deque(items for items in self._returned if items.start < start)
        tickets = [ticket for ticket, sent in self._out.items() if sent.items.start >= start]
        if tickets:
            self._pool.mailbox.recall(tickets, len(tickets))
        for ticket in tickets:
            del self._out[ticket]

    # Measuring

    def _note_shipping(self, started: float, n_bytes: int) -> None:
        beyond_fixed_part = max(time.perf_counter() - started - _SECONDS_PER_CHUNK, 0)
        self._shipping_seconds += beyond_fixed_part + n_bytes * SECONDS_PER_BYTE
        self._costs.shipping = self._shipping_seconds / self._n_shipped

    def _learn_from_timings(self) -> None:
        """All the helpers' timings say more than the origin's last, unless they include loading."""
        timings = self._timings
        if timings and not self._job.may_repeat:
            n_items = sum(timing.n_items for timing in timings)
            self._costs.computing = sum(timing.seconds for timing in timings) / n_items
        if len(timings) > 1 and self._costs.computing:
            largest = max(timing.n_items for timing in timings)
            slowest = max(seconds / size for size, seconds in timings if size > largest / 2)
            self._costs.unevenness = max(slowest / self._costs.computing, 1)
