"""Any `concurrent.futures.Executor` as an engine, and local processes as such an executor.

An executor cannot broadcast. So each chunk goes with a list of the variables that should be on the
worker's board. A worker that lacks some says so, and the chunk is sent again with them.
"""

import concurrent.futures
import contextlib
import logging
import os
import queue
import threading
import uuid
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

from deap_neat.distributed import map_lock, transport
from deap_neat.distributed.dask_random import give_dask_its_own_random
from deap_neat.distributed.engine import Letter
from deap_neat.kernels.threads import sharing_cores

#: A new process must import numpy and this package before it can work.
_SECONDS_TO_START = 0.5
#: A local worker ends after this long without work, so none outlives a killed script for long.
_IDLE_SECONDS = 300
_GRACE_SECONDS = 1.0
_IMPORT_TOKEN = uuid.uuid4().bytes

# A script makes its first population before its first map.
give_dask_its_own_random()


def _this_process() -> tuple[bytes, int]:
    """What no other process on any host has, not even a fork."""
    return _IMPORT_TOKEN, os.getpid()


class _Request(NamedTuple):
    """What a worker is sent. Dask takes equal requests for one, so each has a token of its own."""

    token: bytes
    origin: tuple[bytes, int]
    versions: dict[str, bytes]  # of every variable that should be on the board
    values: dict[str, object]  # of some of those
    arguments: tuple[Any, ...]


class _Board:
    """A worker's copy of the origin's variables."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, bytes], object] = {}  # by name and version
        self._versions: dict[str, bytes] = {}

    def update(self, request: _Request) -> list[str]:
        """Keep just the variables that the request lists. Returns the names of those missing."""
        self._versions = request.versions
        wanted = request.versions.items()
        self._values = {key: value for key, value in self._values.items() if key in wanted}
        for name, value in request.values.items():
            self._values[name, request.versions[name]] = value
        return [name for name, version in wanted if (name, version) not in self._values]

    def shared_variable(self, name: str) -> Any:
        return self._values.get((name, self._versions.get(name, b"")))

    def read_broadcasts(self, seconds: float = 0) -> bool:
        return False


_board = _Board()
#: The threads of a worker share its random generators and its modules' variables.
_one_at_a_time = threading.Lock()


def _serve(request: _Request) -> bytes | list[str]:
    """On a worker: the chunk's answer, or the names of the variables that it lacks."""
    if request.origin == _this_process():
        raise ValueError("it runs its tasks in the script's own process, but must use others")
    with _one_at_a_time, map_lock.turn(), sharing_cores():
        give_dask_its_own_random()
        return _board.update(request) or transport.serve(_board, *request.arguments)


class _Pending(NamedTuple):
    ticket: int
    request: _Request


class ExecutorMailbox:
    """The workers of an executor.

    :param executor: Its workers are other processes, which can import this package.
    :param n_workers: How many it has.
    """

    can_recall = False  # most executors commit to some tasks before a worker is free
    origin_works = False  # it may be a laptop, and the executor's threads need the interpreter

    def __init__(self, executor: Executor, n_workers: int) -> None:
        give_dask_its_own_random()
        self._executor = executor
        self._n_workers = n_workers
        self._values: dict[str, object] = {}
        self._versions: dict[str, bytes] = {}
        self._copies_due: dict[str, int] = {}  # by name, how many more chunks take it unasked
        self._pending: dict[Future[Any], _Pending] = {}
        self._done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

    @property
    def seconds_to_start(self) -> float:
        """The workers are taken to be running."""
        return 0.0

    def n_helpers(self) -> int:
        """The workers other than the origin."""
        return self._n_workers

    def open(self) -> None:
        """An executor is always ready."""

    def send(self, ticket: int, *arguments: object) -> None:
        """Queue a chunk. The first few after a broadcast take its value along."""
        due = self._copies_due
        self._copies_due = {name: count - 1 for name, count in due.items() if count > 1}
        self._send(ticket, arguments, due)

    def recall(self, tickets: Iterable[int], most: int) -> None:
        """Cancel up to `most` of these chunks, if the executor allows it."""
        wanted = set(tickets)
        futures = [future for future, sent in self._pending.items() if sent.ticket in wanted]
        for future in futures[::-1][:most]:
            future.cancel()

    def abort(self) -> None:
        """The executor is the user's, so a chunk that has begun runs to its end."""

    def receive(self, seconds: float = 0) -> list[Letter]:
        """The letters that have come, after waiting up to this long for one."""
        letters: list[Letter] = []
        with contextlib.suppress(queue.Empty):
            while True:
                letters += self._letters_from(self._done.get(timeout=seconds))
                seconds = 0
        return letters

    def broadcast(self, name: str, value: object) -> None:
        """Set a variable on every worker's board, or with None, delete it."""
        for table in self._values, self._versions, self._copies_due:
            table.pop(name, None)
        if value is not None:
            self._values[name] = value
            self._versions[name] = uuid.uuid4().bytes
            self._copies_due[name] = self._n_workers

    def drop_echoes(self, prefix: str) -> None:
        """Nothing is dropped, since a worker that starts later will ask for it."""

    def _send(self, ticket: int, arguments: tuple[Any, ...], names: Iterable[str]) -> None:
        values = {name: self._values[name] for name in names if name in self._values}
        token = uuid.uuid4().bytes
        request = _Request(token, _this_process(), dict(self._versions), values, arguments)
        future = self._submit(_serve, request)
        self._pending[future] = _Pending(ticket, request)
        future.add_done_callback(self._done.put)

    def _submit(self, function: Any, *arguments: object) -> Future[Any]:
        try:
            return self._executor.submit(function, *arguments)
        except Exception as error:
            self._recover(error)
            return self._executor.submit(function, *arguments)

    def _letters_from(self, future: Future[Any]) -> list[Letter]:
        if future not in self._pending:
            return []
        ticket, request = self._pending.pop(future)
        if future.cancelled():
            return [(ticket, None)]
        if error := future.exception():
            lost = [ticket, *(sent.ticket for sent in self._pending.values())]
            self._pending.clear()
            self._recover(error)
            return [(each, None) for each in lost]
        answer = future.result()
        if isinstance(answer, bytes):
            return [(ticket, answer)]
        # When enough copies are under way, one of them will reach that worker first.
        copies = [sent for sent in self._pending.values() if answer[0] in sent.request.values]
        names = [*request.values, *answer] if len(copies) < self._n_workers else []
        self._send(ticket, request.arguments, names)
        return []

    def _recover(self, error: BaseException) -> None:
        """Called when the executor itself has failed, and not an item."""
        raise RuntimeError(
            f"the {type(self._executor).__name__} given to pool_map cannot be used: {error}"
        ) from error


class LocalMailbox(ExecutorMailbox):
    """Processes on this machine. They start when first needed, and do not import the script."""

    origin_works = True

    def __init__(self, n_workers: int) -> None:
        super().__init__(_local_executor(n_workers), n_workers)
        self._greetings: list[Future[Any]] = []

    @property
    def seconds_to_start(self) -> float:
        """About how long it would be until a worker begins a chunk."""
        return 0.0 if any(each.done() for each in self._greetings) else _SECONDS_TO_START

    def open(self) -> None:
        """Have the workers start and import this package, if they have not been asked to yet."""
        if not self._greetings:
            self._greetings = [self._submit(_this_process) for _ in range(self._n_workers)]

    def abort(self) -> None:
        """Replace the workers if they stay busy, or the next map and the exit would wait."""
        running = [future for future in self._pending if not future.cancelled()]
        if concurrent.futures.wait(running, _GRACE_SECONDS).not_done:
            self._pending.clear()
            self._executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
            self._executor = _local_executor(self._n_workers)

    def _recover(self, error: BaseException) -> None:
        if not isinstance(error, concurrent.futures.BrokenExecutor):
            raise error
        logging.getLogger("deap_neat").warning("A worker was lost; the origin does its work.")
        self._executor = _local_executor(self._n_workers)


def _local_executor(n_workers: int) -> Executor:
    import loky

    executor: Executor = loky.ProcessPoolExecutor(n_workers, timeout=_IDLE_SECONDS)
    return executor


def size_of(executor: Any) -> int:
    """An executor's number of workers, for which the standard interface has no method."""
    if client := getattr(executor, "_client", None):  # Dask's
        return len(client.nthreads())
    if size := getattr(executor, "_max_workers", None) or getattr(executor, "num_workers", None):
        return int(size)
    raise ValueError(f"say with workers= how many processes the {type(executor).__name__} has")
