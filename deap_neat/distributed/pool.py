"""The other workers, as the origin sees them, and which of them a map is to use."""

import functools
import itertools
import multiprocessing
import os
import sys
from collections.abc import Hashable
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Integral
from typing import Protocol

from deap_neat.distributed import executor_engine
from deap_neat.distributed.engine import Mailbox
from deap_neat.distributed.task_pickle import Parcel
from deap_neat.distributed.transport import Delivery, Shipment
from deap_neat.distributed.worker_cache import Shelf
from deap_neat.kernels.threads import available_threads

_IMPORTING_PROCESS = os.getpid()
#: Each pool holds the data that its workers have, so only those that were last used are kept.
_MOST_POOLS = 2


class Pool:
    """Sends tasks and chunks through an engine. Only one thread uses it at a time."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.mailbox = mailbox
        self.shelf = Shelf(mailbox)
        self._tickets = itertools.count(1)

    def deliver(self, owner: Hashable, parcel: Parcel, is_reusable: bool) -> Delivery:
        """Give the workers a task, in place of its owner's previous one."""
        return Delivery(self.shelf.put(owner, parcel), parcel.common, is_reusable)

    def ship(self, delivery: Delivery, chunk: object) -> tuple[int, Shipment]:
        """Queue a chunk for the first worker that is free. Its letter will bear the ticket."""
        shipment = Shipment(delivery, chunk)
        ticket = next(self._tickets)
        self.mailbox.send(ticket, *shipment.arguments)
        return ticket, shipment


class Workers(Protocol):
    """Where a map runs."""

    @property
    def are_local(self) -> bool:
        """Whether they have only the cores that this process's threads could use."""

    def pool(self) -> Pool | None:
        """None if this process must do all the work itself."""


class ScoopWorkers:
    """Those of a SCOOP launch, if there is one."""

    are_local = False

    def pool(self) -> Pool | None:
        """None unless a launcher runs the script in this very process, and not in its parent."""
        is_launched = getattr(sys.modules.get("scoop"), "IS_ORIGIN", False)
        return _scoop_pool() if is_launched and os.getpid() == _IMPORTING_PROCESS else None


@dataclass(frozen=True)
class PoolWorkers:
    """The arguments of `pool_map`."""

    workers: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        is_count = isinstance(self.workers, Integral) and self.workers >= 1
        if self.workers is not None and not is_count:
            raise ValueError(f"workers must be a whole number from 1 up, not {self.workers!r}")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {type(self.executor)}. "
                "A Dask client gives one with get_executor()"
            )

    @property
    def are_local(self) -> bool:
        """Whether they have only the cores that this process's threads could use."""
        return self.executor is None

    def pool(self) -> Pool | None:
        """None where no process can be started."""
        if self.are_local and multiprocessing.current_process().daemon:
            return None
        return _executor_pool(self, os.getpid())


@functools.cache
def _scoop_pool() -> Pool:
    from deap_neat.distributed.scoop_engine import ScoopMailbox

    return Pool(ScoopMailbox())


@functools.lru_cache(maxsize=_MOST_POOLS)
def _executor_pool(choice: PoolWorkers, process: int) -> Pool | None:
    """A fork cannot use its parent's workers, so each `process` has its own."""
    if choice.executor is not None:
        n_workers = choice.workers or executor_engine.size_of(choice.executor)
        return Pool(executor_engine.ExecutorMailbox(choice.executor, n_workers))
    n_helpers = (choice.workers or available_threads()) - 1
    return Pool(executor_engine.LocalMailbox(n_helpers)) if n_helpers else None
