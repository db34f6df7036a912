"""Getting a task to SCOOP's workers, and chunks of work there and back.

A *task* is a function of one chunk. It is broadcast once, and workers keep the latest few.
"""

import collections
import contextlib
import hashlib
import os
import pickle
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from deap_neat.distributed.pickling import dumps

Task = Callable[[Any], Any]

_KEPT = 4  # tasks, on the broker and on each worker
_INLINE_BYTES = 2048
_BROADCAST_WAIT = 60.0
_SEND_WAIT_MS = 10_000

_published: collections.OrderedDict[bytes, str] = collections.OrderedDict()  # on the origin
_loaded: collections.OrderedDict[bytes, Task] = collections.OrderedDict()  # on a worker
_is_shut_down = False


def n_helpers() -> int:
    """The other workers that this process may hand work to."""
    scoop: Any = sys.modules.get("scoop")
    is_started = getattr(sys.modules.get("scoop.futures"), "_controller", None) is not None
    return scoop.SIZE - 1 if is_started and scoop.IS_ORIGIN and not _is_shut_down else 0


@contextlib.contextmanager
def _noting_shutdown() -> Iterator[None]:
    """SCOOP dismisses all the workers when one fails. The origin then carries on alone."""
    import zmq
    from scoop._comm import Shutdown

    global _is_shut_down
    _communicator().socket.setsockopt(zmq.SNDTIMEO, _SEND_WAIT_MS)  # else a dead broker blocks
    try:
        yield
    except (Shutdown, zmq.Again):
        _is_shut_down = True
        _communicator().ZMQcontext.destroy(linger=0)


def _communicator() -> Any:
    communicator = sys.modules["scoop._control"].execQueue.socket
    # SCOOP takes a broadcast that arrives just as it polls for a task, and then waits for that task
    # for ever. It reads broadcasts before every poll in any case.
    communicator.poller.register(communicator.infoSocket, 0)
    return communicator


class Handle(NamedTuple):
    """How a worker finds a task: in the handle itself, or in one of SCOOP's shared variables."""

    digest: bytes
    source: bytes | str

    @property
    def is_live(self) -> bool:
        return isinstance(self.source, bytes) or self.digest in _published


def publish(task: Task) -> Handle:
    payload = dumps(task)
    digest = hashlib.sha256(payload).digest()
    if len(payload) <= _INLINE_BYTES:
        return Handle(digest, payload)
    if digest not in _published:
        is_full = len(_published) == _KEPT
        name = _published.popitem(last=False)[1] if is_full else f"deap_neat task {len(_published)}"
        # What `shared.setConst` sends. That could not replace a variable, so tasks would pile up.
        with _noting_shutdown():
            _communicator().sendVariable(name, (digest, payload))
        _published[digest] = name
    _published.move_to_end(digest)
    return Handle(digest, _published[digest])


def _load(handle: Handle) -> Task:
    from scoop import shared

    if handle.digest not in _loaded:
        payload: Any
        digest, payload, deadline = handle.digest, handle.source, time.monotonic() + _BROADCAST_WAIT
        while isinstance(handle.source, str):
            digest, payload = shared.getConst(handle.source, timeout=0) or (b"", b"")
            if digest == handle.digest:
                break
            if time.monotonic() > deadline:
                raise TimeoutError("the function and its data did not reach this worker")
            time.sleep(0.002)
        _loaded[digest] = pickle.loads(payload)
        if len(_loaded) > _KEPT:
            _loaded.popitem(last=False)
    _loaded.move_to_end(handle.digest)
    return _loaded[handle.digest]


def _serve(handle: Handle, chunk: bytes) -> tuple[bytes, str]:
    """On a worker: the result, or an exception and its traceback. SCOOP itself sees only bytes,
    because it loses tracebacks, and goes down when something does not pickle."""
    _communicator()
    try:
        result = _load(handle)(pickle.loads(chunk))
        try:
            return dumps(result), ""
        except Exception as error:
            raise TypeError(f"a result cannot be sent back from a worker: {error}") from error
    except (Exception, SystemExit) as error:
        where = f"Raised on {socket.gethostname()}, in process {os.getpid()}:\n"
        try:
            pickle.loads(payload := dumps(error))
        except Exception:
            payload = dumps(RuntimeError(repr(error)))
        return payload, where + traceback.format_exc().rstrip()


class Shipment:
    """A chunk on its way. It goes straight to the broker, and the origin never asks SCOOP for work,
    so that SCOOP neither keeps small tasks on the origin nor sends long ones out twice."""

    def __init__(self, handle: Handle, chunk: Any) -> None:
        from scoop import futures

        with _noting_shutdown():
            self._future = futures.submit(_serve, handle, dumps(chunk))
        self.has_arrived()

    def has_arrived(self) -> bool:
        if not _is_shut_down:
            with _noting_shutdown():
                return bool(self._future.done())
        return False

    def result(self) -> Any:
        payload, remote_traceback = self._future.result()
        result = pickle.loads(payload)
        if remote_traceback:
            result.add_note(remote_traceback)
            raise result
        return result


def wait_for_news(seconds: float) -> None:
    with _noting_shutdown():
        _communicator()._poll(seconds * 1000)
