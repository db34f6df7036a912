"""Heartbeats on a connection. ZeroMQ's own thread answers them, whatever Python is busy with."""

import math
import os

import zmq

TIMEOUT_VARIABLE = "DEAP_NEAT_HEARTBEAT_TIMEOUT"
#: Long enough for a loaded host or a congested link, in seconds.
_DEFAULT_TIMEOUT = 15.0
_LONGEST_TIMEOUT = 1e6  # ZeroMQ counts milliseconds in 31 bits
_BEATS_PER_TIMEOUT = 5


def heartbeat_timeout() -> float:
    """The seconds of silence after which a peer counts as lost."""
    text = os.environ.get(TIMEOUT_VARIABLE) or str(_DEFAULT_TIMEOUT)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= _LONGEST_TIMEOUT:
        raise ValueError(f"{TIMEOUT_VARIABLE} must be from 1 to 1000000 seconds, not {text!r}")
    return seconds


def send_heartbeats(socket: zmq.Socket[bytes], timeout: float) -> None:
    """Have the connections that the socket makes from now on dropped when the peer falls silent."""
    socket.setsockopt(zmq.HEARTBEAT_IVL, int(timeout * 1000 / _BEATS_PER_TIMEOUT))
    socket.setsockopt(zmq.HEARTBEAT_TIMEOUT, int(timeout * 1000))
