"""Sharing a list of items between the origin and the other workers, by measured cost."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from deap_neat.distributed import transport
from deap_neat.distributed.transport import Handle, Shipment, Task

ROUND_TRIP = 0.002  # seconds: a generous figure for a message to a worker and back
_PATIENCE = 10.0  # seconds, beyond five times what a chunk should take

_overdue: list[Shipment] = []  # given up on; until they arrive, their workers count as busy
_is_busy = False  # a map inside a map runs where it is


@dataclass
class Costs:
    """Seconds for each item, as last measured."""

    computing: float | None = None
    shipping: float = 0.0
    one_by_one: bool = False  # each item is a chunk
    is_steady: bool = True  # what was cheap in the last map will be in this one

    def pays(self, n_items: int, n_workers: int) -> bool:
        """Whether sharing the items saves twice what it costs."""
        moved = n_items * (1 - 1 / min(n_workers, max(n_items, 1)))
        if self.computing is None or self.one_by_one:
            return moved > 0
        return moved * self.computing > 2 * (ROUND_TRIP + moved * self.shipping)


def spread(
    task: Task,
    publish: Callable[[], Handle],
    chunk_of: Callable[[int, int], Any],
    n: int,
    costs: Costs,
    on_result: Callable[[int, Any], object] | None = None,
) -> list[Any]:
    """`task(chunk_of(start, stop))` for consecutive ranges that cover n items, in order. A result
    that has `seconds` tells what the items cost better than the clock does. `on_result` gets each
    start and result as they come."""
    global _is_busy
    schedule, was_busy, _is_busy = _Schedule(task, chunk_of, n, costs, on_result), _is_busy, True
    try:
        return schedule.run(publish)
    finally:
        _is_busy = was_busy
        _overdue.extend(schedule.out)


class _Schedule:
    def __init__(
        self, task: Task, chunk_of: Callable[[int, int], Any], n: int, costs: Costs, on_result: Any
    ) -> None:
        self.task, self.chunk_of, self.n, self.costs = task, chunk_of, n, costs
        self.on_result, self.next = on_result, 0
        self.n_helpers = 0 if _is_busy else transport.n_helpers()
        self.results: dict[int, Any] = {}
        self.out: dict[Shipment, tuple[int, int]] = {}

    def run(self, publish: Callable[[], Handle]) -> list[Any]:
        if self.n_helpers and not self.costs.one_by_one:
            self.sample()
        if self.costs.pays(self.n - self.next, self.n_helpers + 1):
            handle = publish()
            while self.next < self.n:
                self.collect()
                while self.should_send():
                    self.send(handle, *self.take(self.chunk_size()))
                self.compute(*self.take(self.chunk_size()))
            self.wait()
        while self.next < self.n:
            self.compute(*self.take(1 if self.costs.one_by_one else self.n))
        return [self.results[start] for start in sorted(self.results)]

    def sample(self) -> None:
        """Time a few items here, if that is little to lose and may change the decision."""
        few = self.n // (8 * (self.n_helpers + 1))
        if self.costs.computing is None:
            for size in [1, max(few // 4, 1)] if few else []:  # the first warms up
                self.compute(*self.take(size))
        elif self.n and not (self.costs.is_steady or self.costs.pays(self.n, self.n_helpers + 1)):
            self.compute(*self.take(max(few, 1)))

    def finish(self, start: int, result: Any) -> None:
        self.results[start] = result
        if self.on_result:
            self.on_result(start, result)

    def take(self, size: int) -> tuple[int, int]:
        start, self.next = self.next, min(self.next + size, self.n)
        return start, self.next

    def chunk_size(self) -> int:
        """Chunks shrink as the list runs out, so that all finish together."""
        if self.costs.computing is None or self.costs.one_by_one:
            return 1
        worthwhile = math.ceil(ROUND_TRIP / max(self.costs.computing, 1e-9))
        parts = 2 * (self.n_helpers + 1)
        return max((self.n - self.next) // parts, self.n // (8 * parts), worthwhile)

    def should_send(self) -> bool:
        """Each helper has a chunk, and another waiting, while the origin has about as much."""
        size, sent = self.chunk_size(), sum(stop - start for start, stop in self.out.values())
        left_here = self.n - self.next - size
        has_room = len(self.out) + len(_overdue) < 2 * transport.n_helpers()
        return has_room and left_here > 0 and left_here >= (sent + size) // self.n_helpers - size

    def send(self, handle: Handle, start: int, stop: int) -> None:
        started = time.perf_counter()
        self.out[Shipment(handle, self.chunk_of(start, stop))] = start, stop
        spent = max(time.perf_counter() - started - ROUND_TRIP / 4, 0)  # less its fixed part
        self.costs.shipping = (self.costs.shipping + spent / (stop - start)) / 2

    def compute(self, start: int, stop: int) -> None:
        started = time.perf_counter()
        result = self.task(self.chunk_of(start, stop))
        seconds = getattr(result, "seconds", time.perf_counter() - started)
        self.costs.computing = seconds / (stop - start)
        self.finish(start, result)

    def collect(self) -> None:
        _overdue[:] = [shipment for shipment in _overdue if not shipment.has_arrived()]
        for shipment in [shipment for shipment in self.out if shipment.has_arrived()]:
            start, _ = self.out.pop(shipment)
            self.finish(start, shipment.result())

    def wait(self) -> None:
        """A worker may have died, and taken the broker with it: the origin then does its work."""
        started = time.monotonic()
        while True:
            self.collect()
            if not self.out:
                return
            shipment, (start, stop) = next(iter(self.out.items()))
            patience = _PATIENCE + 5 * (self.costs.computing or 0) * (stop - start)
            if transport.n_helpers() and time.monotonic() - started < patience:
                transport.wait_for_news(0.2)
                continue
            logging.getLogger("deap_neat").warning(
                "A worker is not answering; the origin does its work."
            )
            del self.out[shipment]
            _overdue.append(shipment)
            self.compute(start, stop)
