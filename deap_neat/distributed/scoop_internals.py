"""Every use of SCOOP's internals, as they are in SCOOP 0.7.2.0.

Importing this file imports SCOOP and ZeroMQ, so a run without a launcher never does. Its parts:

- the mailbox through which the origin hands out chunks, under either launcher;
- shared variables;
- for `deap_neat.launch`: SCOOP's broker and workers, adapted to its needs.
"""

import collections
import contextlib
import functools
import math
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import scoop
import zmq
from scoop import _control, _types, futures, shared, utils
from scoop._comm import Shutdown, scoopzmq
from scoop._comm.scoopzmq import (
    INIT,
    REPLY,
    REQUEST,
    STATUS_ANS,
    STATUS_DONE,
    STATUS_GIVEN,
    STATUS_HERE,
    STATUS_REQ,
    TASK,
    VARIABLE,
)
from scoop.bootstrap.__main__ import Bootstrap
from scoop.broker import brokerzmq

from deap_neat.distributed.heartbeats import heartbeat_timeout
from deap_neat.distributed.watchdog import Queued, Started, Watchdog

Socket = zmq.Socket[bytes]
Frames = list[bytes]

# Messages that only the broker of `deap_neat.launch` understands.
_WITHDRAW = b"withdraw"  # the sender no longer asks for a task
_RECALL = b"recall"  # the sender wants some of its tasks back, if they are still queued
_RESULT = b"result"  # a REPLY and its STATUS_DONE in one
_LAST_RESULT = b"last"  # the same, with a REQUEST as well

_BROKER_NAME = b"broker"
_WORKER_COUNT = "deap_neat workers"  # a shared variable, set by the broker
_CHUNK = "chunk"  # marks the id of a future that carries a chunk
_NO_PARENT = (-1, 0)
#: A heartbeat cannot overtake a frame, so a long result is sent as frames of this size.
_FRAME_BYTES = 1 << 20
# As plain numbers, since operations on ZeroMQ's enumerations are slow.
_MORE = int(zmq.SNDMORE)
_EVENTS = int(zmq.EVENTS)
_READABLE = int(zmq.POLLIN)
_PROBE_SECONDS = 0.25
#: A task that two workers died on may be what killed them. It goes back to its sender.
_MOST_LOSSES = 2


def _communicator() -> Any:
    return _control.execQueue.socket


def _dumps(thing: object) -> bytes:
    return pickle.dumps(thing, pickle.HIGHEST_PROTOCOL)


def _send_frames(socket: Socket, frames: Sequence[bytes | memoryview]) -> None:
    """`send_multipart`, without its checks, which take longer than the sending."""
    for frame in frames[:-1]:
        socket.send(frame, _MORE)
    socket.send(frames[-1])


def _is_readable(socket: Socket) -> bool:
    return bool(socket.get(_EVENTS) & _READABLE)  # type: ignore[operator]


# The origin's mailbox


class Letter(NamedTuple):
    """What became of a chunk. Without an `answer`, it has come back and is still to be run."""

    ticket: int
    answer: bytes | None


class Mailbox:
    """The origin's means of running `serve(*arguments)` on other workers.

    Chunks go straight to the broker and are unknown to SCOOP's queue on the origin, so SCOOP
    neither keeps small ones there nor sends long ones out twice.
    """

    def __init__(self, serve: Callable[..., bytes]) -> None:
        self._link = _communicator()
        self._is_closed = False
        self._letters: list[Letter] = []
        self._future = _types.Future(_NO_PARENT, _OnWorker(serve))
        del _control.futureDict[self._future.id]
        _ignore_broadcasts_in_polls()
        self._link.recvFuture = functools.partial(self._sort, self._link.recvFuture)
        self._watchdog = None
        if not isinstance(self._link, _Communicator):
            self._link.socket.sndtimeo = int(heartbeat_timeout() * 1000)  # or a send hangs
            self._watchdog = Watchdog(_StockBroker(self._link))
            self._future.kargs = {"watcher": _StockBroker.identity()}

    @property
    def can_recall(self) -> bool:
        """Whether the broker gives back chunks that no worker has taken."""
        return self._watchdog is None

    def n_helpers(self) -> int:
        """The other workers, as last heard."""
        if self._is_closed:
            return 0
        if self._watchdog is None:
            return int(shared.elements.get(_BROKER_NAME, {}).get(_WORKER_COUNT, scoop.SIZE)) - 1
        if scoop.SIZE:
            return max(int(scoop.SIZE) - 1 - self._watchdog.n_lost, 0)
        # SCOOP does not count the workers of a hostfile without counts. There may be one more.
        return max(self._watchdog.n_heard - self._watchdog.n_lost + 1, 0)

    def open(self) -> None:
        """Get ready to send. The origin may still be asking for work from SCOOP's own `map`."""
        if self.can_recall:
            self._send([_WITHDRAW])

    def send(self, ticket: int, *arguments: object) -> None:
        """Queue a chunk at the broker. `ticket` is a number that no other chunk has."""
        self._future.id = _future_id(ticket)
        self._future.args = arguments
        self._send([TASK, _task_id(ticket), _dumps(self._future)])
        self._future.args = ()
        if self._watchdog:
            self._watchdog.expect(ticket)

    def recall(self, tickets: Iterable[int], most: int) -> None:
        """Ask for up to `most` of these chunks back. Those that no worker has taken will come."""
        if self.can_recall:
            self._send([_RECALL, b"%d" % most, *map(_task_id, tickets)])

    def receive(self, seconds: float = 0) -> list[Letter]:
        """The letters that have come, after waiting up to this long for one."""
        try:
            if not self._is_closed:
                if seconds and not self._letters:
                    self._link._poll(math.ceil(seconds * 1000))
                _control.execQueue.updateQueue()
        except Shutdown, zmq.Again:  # SCOOP's launcher dismisses all workers when one fails
            self._close()
        if self._watchdog:
            for letter in self._letters:
                self._watchdog.forget(letter.ticket)
            lost = [] if self._is_closed else self._watchdog.lost_tickets()
            if self._watchdog.is_broker_lost:
                self._close()
            if not self.n_helpers():
                lost += self._watchdog.give_up()
            self._letters += [Letter(ticket, None) for ticket in lost]
        letters, self._letters = self._letters, []
        return letters

    def broadcast(self, name: str, value: object) -> None:
        """Set a shared variable. Unlike `shared.setConst`, this can replace one, and is quick."""
        self._send([VARIABLE, _dumps(name), _dumps(value), _dumps(scoop.worker)])

    def drop_echoes(self, prefix: str) -> None:
        """Free the origin's copies of its own shared variables whose names begin so."""
        self._letters = self.receive()
        own = shared.elements.get(scoop.worker, {})
        for name in [name for name in own if str(name).startswith(prefix)]:
            del own[name]

    def _send(self, frames: Frames) -> None:
        try:
            if not self._is_closed:
                _send_frames(self._link.socket, frames)
        except zmq.Again:
            self._close()

    def _close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._link.ZMQcontext.destroy(linger=0)

    def _sort(self, receive_futures: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        """Keep the chunks among the futures that arrive, and pass the rest on to SCOOP."""
        for future in receive_futures():
            if future.id[1] != _CHUNK:
                yield future
            else:  # one that has no result was not run, or failed outside `serve`
                self._letters.append(Letter(future.id[2], future.resultValue))


def _future_id(ticket: int) -> tuple[bytes, str, int]:
    return scoop.worker, _CHUNK, ticket


def _task_id(ticket: int) -> bytes:
    return _dumps(_future_id(ticket))


def _ignore_broadcasts_in_polls() -> None:
    """SCOOP takes a broadcast that arrives just as it polls for a task, and then waits for that
    task for ever. It reads broadcasts before every poll in any case."""
    link = _communicator()
    link.poller.register(link.infoSocket, 0)


class _OnWorker(NamedTuple):
    """A future's callable. Unpickling it prepares the worker, before SCOOP's next poll."""

    serve: Callable[..., bytes]

    def __reduce__(self) -> tuple[Any, ...]:
        return _prepared, (self.serve,)

    def __call__(self, *arguments: object, watcher: bytes | None = None) -> bytes:
        if watcher:
            ticket = _control.current.id[2]
            _communicator().socket.send_multipart([REPLY, b"%d" % ticket, watcher])
        return self.serve(*arguments)


@functools.cache
def _prepared(serve: Callable[..., bytes]) -> _OnWorker:
    _ignore_broadcasts_in_polls()
    return _OnWorker(serve)


class _StockBroker:
    """A second connection to the broker of `python -m scoop`, for a `Watchdog`."""

    def __init__(self, link: Any) -> None:
        self.context: zmq.Context[Socket] = link.ZMQcontext
        self._socket = self.context.socket(zmq.DEALER)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.IPV6, 1)
        self._socket.setsockopt(zmq.IDENTITY, self.identity())
        self._socket.connect(f"tcp://{scoop.BROKER.hostname}:{scoop.BROKER.task_port}")
        self.ask(0)
        self._socket.poll(int(heartbeat_timeout() * 1000))  # until it knows this socket

    @staticmethod
    def identity() -> bytes:
        return bytes(scoop.worker) + b" watchdog"

    def ask(self, ticket: int) -> None:
        self._socket.send_multipart([STATUS_REQ, _task_id(ticket)])

    def news(self) -> Iterator[Queued | Started]:
        while self._socket.poll(0):
            kind, subject, *_, detail = self._socket.recv_multipart()
            if kind == STATUS_ANS:
                yield Queued(pickle.loads(subject)[2], detail == STATUS_HERE)
            else:
                yield Started(int(subject), detail.decode())  # a worker's name is its address


# Shared variables


def shared_variable(name: str) -> Any:
    """The latest value of a shared variable that this worker has read, or None."""
    return next((each[name] for each in shared.elements.values() if name in each), None)


def read_broadcasts(seconds: float = 0) -> bool:
    """Read the shared variables that have come, waiting up to this long. Whether there were any."""
    link = _communicator()
    has_news = bool(link.infoSocket.poll(seconds * 1000))
    link.pumpInfoSocket()
    return has_news


# The broker of `deap_neat.launch`


class Broker(brokerzmq.Broker):  # type: ignore[misc]
    """SCOOP's broker, made to outlive its workers. It listens nowhere until its owner binds
    `tasks` and `broadcasts`, so that they can be secured first.

    :param on_loss: Called in the broker's thread with the name of each worker that is lost.
    """

    task_socket: Any

    def __init__(self, on_loss: Callable[[str], object]) -> None:
        super().__init__("inproc://tasks", "inproc://broadcasts")
        self.tasks: Socket = self.task_socket
        self.broadcasts: Socket = self.info_socket
        self.task_socket = _Switchboard(self, on_loss)
        self.shared_variables = _Forgetful()

    @property
    def workers(self) -> frozenset[str]:
        """The names of the workers that are connected."""
        return frozenset(name.decode() for name in list(self.task_socket.workers))


class _Forgetful(dict[bytes, dict[bytes, bytes]]):
    """SCOOP keeps shared variables for workers that join later. Here none does."""

    def __missing__(self, sender: bytes) -> dict[bytes, bytes]:
        return {}


class _Switchboard:
    """Stands between SCOOP's broker and its task socket. It notices lost workers, queues their
    tasks again, and answers the messages that SCOOP does not know."""

    def __init__(self, broker: Any, on_loss: Callable[[str], object]) -> None:
        self._broker = broker
        self._socket: Socket = broker.task_socket
        self._socket.rcvtimeo = int(_PROBE_SECONDS * 1000)
        self._on_loss = on_loss
        self.workers: set[bytes] = set()
        self._unreachable: set[bytes] = set()
        self._unfinished: dict[bytes, Frames] = {}  # by id, the message that brought each task
        self._losses: collections.Counter[bytes] = collections.Counter()
        self._for_broker: collections.deque[Frames] = collections.deque()
        self._next_probe = 0.0
        self._probe_until = 0.0
        self._disconnections = self._socket.context.socket(zmq.PAIR)
        self._disconnections.setsockopt(zmq.RCVHWM, 0)  # a full one would stall all connections
        self._socket.monitor("inproc://disconnections", zmq.EVENT_DISCONNECTED)
        self._disconnections.connect("inproc://disconnections")

    def poll(self, _timeout: int) -> bool:
        if time.monotonic() >= self._next_probe:
            self._probe()
        while self._unreachable:
            self._lose(self._unreachable.pop())
        if not self._for_broker:
            with contextlib.suppress(zmq.Again):
                self._handle(self._socket.recv_multipart())
        return bool(self._for_broker)

    def recv_multipart(self) -> Frames:
        return self._for_broker.popleft()

    def send_multipart(self, frames: Frames) -> None:
        try:
            _send_frames(self._socket, frames)
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            self._unreachable.add(frames[0])

    def _probe(self) -> None:
        """ZeroMQ drops a connection whose heartbeat stops. Whose it was shows only in a failed
        send, so for a while every worker is sent a message that it ignores."""
        now = time.monotonic()
        self._next_probe = now + _PROBE_SECONDS
        while _is_readable(self._disconnections):
            self._disconnections.recv_multipart()
            self._probe_until = now + heartbeat_timeout()
        for worker in self.workers if now < self._probe_until else ():
            self.send_multipart([worker, STATUS_ANS, _dumps(None), STATUS_GIVEN])

    def _handle(self, message: Frames) -> None:
        sender, kind, *body = message
        if kind == INIT:
            self.workers.add(sender)
        if sender not in self.workers:  # it was given up, and its tasks are another's now
            return
        if kind in (_RESULT, _LAST_RESULT):
            task_id, destination, *frames = body
            self._finish(sender, task_id)
            self.send_multipart([destination, REPLY, b"".join(frames)])
            if kind == _LAST_RESULT:
                self._handle([sender, REQUEST])
        elif kind == STATUS_DONE:
            self._finish(sender, body[0])
        elif kind == _WITHDRAW:
            self._withdraw(sender)
        elif kind == _RECALL:
            self._recall(sender, int(body[0]), set(body[1:]))
        elif kind == TASK:  # a worker may also pass on a task that it was given
            self._broker.assigned_tasks[sender].discard(body[0])
            self._unfinished.setdefault(body[0], message)
            self._for_broker.append(message)
        elif kind != REQUEST or sender not in self._broker.available_workers:
            self._for_broker.append(message)

    def _finish(self, worker: bytes, task_id: bytes) -> None:
        self._broker.assigned_tasks[worker].discard(task_id)
        self._unfinished.pop(task_id, None)
        self._losses.pop(task_id, None)

    def _withdraw(self, worker: bytes) -> None:
        if worker in self._broker.available_workers:
            self._broker.available_workers.remove(worker)

    def _recall(self, sender: bytes, most: int, task_ids: set[bytes]) -> None:
        queue = self._broker.unassigned_tasks
        for entry in [entry for entry in reversed(queue) if entry[0] in task_ids][:most]:
            queue.remove(entry)
            self._give_back(entry[0])

    def _give_back(self, task_id: bytes) -> None:
        owner, _, _, task = self._unfinished[task_id]
        self._finish(owner, task_id)
        self.send_multipart([owner, TASK, task])

    def _lose(self, worker: bytes) -> None:
        self._withdraw(worker)
        for task_id in self._broker.assigned_tasks.pop(worker, set()) & self._unfinished.keys():
            self._losses[task_id] += 1
            if self._losses[task_id] < _MOST_LOSSES:
                self._for_broker.append(self._unfinished[task_id])
            else:
                self._give_back(task_id)
        if worker in self.workers:
            self.workers.remove(worker)
            count = [_dumps(_WORKER_COUNT), _dumps(len(self.workers)), _dumps(_BROKER_NAME)]
            self._broker.info_socket.send_multipart([VARIABLE, *count])
            self._on_loss(worker.decode())


# The workers of `deap_neat.launch`


class _NoPeers:
    """Stands for the socket on which SCOOP's workers listen to each other."""

    def poll(self, _timeout: int) -> bool:
        return False


class _Communicator(scoopzmq.ZMQCommunicator):  # type: ignore[misc]
    """SCOOP's connection of a worker, over sockets that are given to it. It listens nowhere."""

    def __init__(self, tasks: Socket, broadcasts: Socket) -> None:
        self.ZMQcontext = tasks.context
        self.socket = tasks
        self.infoSocket = broadcasts
        self.direct_socket = _NoPeers()
        self.broker_set = {scoop.BROKER}
        self.poller = zmq.Poller()
        self.poller.register(tasks, zmq.POLLIN)
        self._has_asked = False  # for a task, along with the last result
        self.has_left = False
        shared.elements = {}
        tasks.send_multipart([INIT, _dumps(scoop.CONFIGURATION)])
        answers = 0
        while answers < 2:  # the configuration and the other brokers, between probes
            answers += tasks.recv_multipart()[0] != STATUS_ANS

    def addPeer(self, peer: bytes) -> None:
        """Results go through the broker."""

    def sendStatusRequest(self, future: Any) -> None:
        """SCOOP's search for lost tasks runs long ones twice. The broker looks after them."""

    def _sendReply(self, destination: bytes, task_id: bytes, future: bytes) -> None:
        if self.has_left:  # the task was interrupted, so this is not its outcome
            sys.exit()
        view = memoryview(future)
        frames = [view[start : start + _FRAME_BYTES] for start in range(0, len(view), _FRAME_BYTES)]
        self._has_asked = not len(_control.execQueue)
        kind = _LAST_RESULT if self._has_asked else _RESULT
        _send_frames(self.socket, [kind, task_id, destination, *frames])

    def sendRequest(self) -> None:
        if not self._has_asked:
            self.socket.send(REQUEST)
        self._has_asked = False

    def _poll(self, milliseconds: int) -> bool:
        """As SCOOP's, which takes several times as long to learn that nothing has come."""
        if self.has_left:
            sys.exit()
        if _is_readable(self.infoSocket):
            self.pumpInfoSocket()
        has_news = _is_readable(self.socket) or (
            milliseconds > 0 and bool(self.poller.poll(milliseconds))
        )
        if has_news:
            self._has_asked = False
        return has_news

    def shutdown(self) -> None:
        """The launcher ends the other workers."""
        if not self.ZMQcontext.closed:
            self.ZMQcontext.destroy(linger=0)


class Role(NamedTuple):
    """A worker's place in a launch."""

    name: str
    is_origin: bool
    n_workers: int
    script: str


def join(role: Role, tasks: Socket, broadcasts: Socket) -> None:
    """Make this process a SCOOP worker, on sockets that are connected to the broker."""
    bootstrap = Bootstrap()
    bootstrap.makeParser()
    flags = [f"--size={role.n_workers}", f"--workingDirectory={os.getcwd()}"]
    if role.is_origin:
        flags.append("--origin")
    bootstrap.args = bootstrap.parser.parse_args([*flags, role.script])
    bootstrap.log = utils.initLogging(0)
    bootstrap.setScoop()
    scoop.worker = role.name.encode()
    _types.Communicator = functools.partial(_Communicator, tasks, broadcasts)
    _control.execQueue = _types.FutureQueue()


def work(run_script: Callable[[], object]) -> object:
    """On the origin, return `run_script()`. Elsewhere, run tasks until `leave` is called."""
    return futures._startup(run_script)


def leave() -> NoReturn:
    """Raise SystemExit on a worker. SCOOP catches that in a task, so the worker raises it again
    before it would send or receive anything more."""
    _communicator().has_left = True
    sys.exit()


def names_of_this_machine() -> list[str]:
    """The names under which SCOOP starts workers without ssh."""
    return list(utils.localHostnames)
