"""Noticing lost chunks under `python -m scoop`, whose broker does not, and may die with a worker.

A worker announces each chunk that it starts, and the origin then keeps a connection with heartbeats
to that worker. How long a chunk runs plays no part.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import zmq
from zmq.utils.monitor import recv_monitor_message

from deap_neat.distributed.heartbeats import heartbeat_timeout, send_heartbeats

_CHECK_SECONDS = 0.2


class Queued(NamedTuple):
    """The broker's answer to whether a chunk is still waiting for a worker."""

    ticket: int
    is_queued: bool


class Started(NamedTuple):
    """A worker's word that it has begun a chunk."""

    ticket: int
    address: str


class Broker(Protocol):
    """A connection to the broker."""

    context: zmq.Context[zmq.Socket[bytes]]

    def ask(self, ticket: int) -> None:
        """Have the broker send a `Queued` for this chunk."""

    def news(self) -> Iterator[Queued | Started]:
        """What has arrived."""


class _Pulse:
    """A connection to a worker that carries only heartbeats."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], address: str) -> None:
        self._socket = context.socket(zmq.DEALER)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.IPV6, 1)
        send_heartbeats(self._socket, heartbeat_timeout())
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._monitor = self._socket.get_monitor_socket(events)
        self._socket.connect(f"tcp://{address}")
        self._deadline: float | None = time.monotonic() + heartbeat_timeout()

    def has_stopped(self) -> bool:
        while self._monitor.poll(0):
            is_up = recv_monitor_message(self._monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self._deadline = None if is_up else 0.0
        return self._deadline is not None and time.monotonic() > self._deadline


class Watchdog:
    """Follows the chunks that are out, and tells which of them will not come back."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._holders: dict[int, str | None] = {}  # by ticket, the worker that has started it
        self._pulses: dict[str, _Pulse] = {}
        self._stopped: set[str] = set()
        self._n_lost_unheard = 0  # workers that were given a chunk, and never began it
        self._next_check = 0.0
        self._asked_at: float | None = None  # if the broker has yet to answer
        self._stalled_since: float | None = None  # chunks are out, and no worker is on one
        self.is_broker_lost = False

    @property
    def n_heard(self) -> int:
        """The workers that have started a chunk."""
        return len(self._pulses)

    @property
    def n_lost(self) -> int:
        """The workers that are gone."""
        return len(self._stopped) + self._n_lost_unheard

    def expect(self, ticket: int) -> None:
        """Note that a chunk has been sent."""
        self._holders[ticket] = None

    def forget(self, ticket: int) -> None:
        """Note that a chunk is back."""
        self._holders.pop(ticket, None)
        self._stalled_since = None

    def give_up(self) -> list[int]:
        """Forget all chunks, and return their tickets."""
        tickets = list(self._holders)
        self._holders.clear()
        self._stalled_since = None
        return tickets

    def lost_tickets(self) -> list[int]:
        """The chunks that have been lost since the last call."""
        self._read_news()
        now = time.monotonic()
        if now < self._next_check:
            return []
        self._next_check = now + _CHECK_SECONDS
        if self._asked_at is not None and now - self._asked_at > heartbeat_timeout():
            self.is_broker_lost = True
            return self.give_up()
        if any(self._holders.values()):
            self._stalled_since = None
        elif self._stalled_since is not None and now - self._stalled_since > heartbeat_timeout():
            self._n_lost_unheard += 1
            return self.give_up()
        self._stopped = {address for address, pulse in self._pulses.items() if pulse.has_stopped()}
        lost = [ticket for ticket, holder in self._holders.items() if holder in self._stopped]
        for ticket in lost:
            self.forget(ticket)
        if self._holders and self._asked_at is None:
            self._broker.ask(next(iter(self._holders)))
            self._asked_at = now
        return lost

    def _read_news(self) -> None:
        for news in self._broker.news():
            if isinstance(news, Started):
                if news.address not in self._pulses:
                    self._pulses[news.address] = _Pulse(self._broker.context, news.address)
                if news.ticket in self._holders:
                    self._holders[news.ticket] = news.address
                continue
            self._asked_at = None
            # While no worker has been lost, a queued chunk is waiting for one to start up.
            is_stalled = news.ticket in self._holders and (not news.is_queued or self.n_lost)
            if is_stalled and self._stalled_since is None:
                self._stalled_since = time.monotonic()
