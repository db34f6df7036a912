"""What the launcher, its agents and their workers tell each other.

Orders go down pipes, as lines of JSON: that is how the keys stay off command lines and out of
files. An agent's reports come back over a secured socket.
"""

import json
import os
import signal
from typing import Any, NamedTuple

from deap_neat.launch.curve import ClientKeys


class Ports(NamedTuple):
    """Where the launcher listens."""

    workers: int
    origin: int  # without heartbeats, so that the script survives a pause in a debugger
    broadcasts: int
    agents: int


class Plan(NamedTuple):
    """The first order to an agent."""

    host: str
    is_remote: bool
    launcher: str  # its name or address, as this host reaches it
    ports: Ports
    keys: ClientKeys
    heartbeat_timeout: float
    script: str
    arguments: list[str]
    environment: dict[str, str]  # for the workers, where the host does not set these itself
    nice: int | None
    profile: bool

    @classmethod
    def from_json(cls, fields: list[Any]) -> Plan:
        """The plan, from the lists that JSON has made of it."""
        plan = cls(*fields)
        return plan._replace(ports=Ports(*plan.ports), keys=ClientKeys(*plan.keys))


class Start(NamedTuple):
    """The order to start workers. The one with number 0 is the origin."""

    numbers: list[int]
    n_workers: int  # on all hosts


class Hello(NamedTuple):
    """An agent's first report."""

    versions: dict[str, str]
    n_cores: int


class Ended(NamedTuple):
    """An agent's report that one of its workers has ended. A negative status is a signal."""

    number: int
    process: int
    status: int


#: The order to let the script begin, once every worker is connected.
GO = "go"
#: A batch system's warnings. They are for the script, and end no other process.
WARNING_SIGNALS = signal.SIGUSR1, signal.SIGUSR2
#: An agent's request that a worker exit. Scripts leave this signal alone, and a worker that is not
#: yet ready for it ignores it.
DISMISSAL = signal.SIGURG


def worker_name(host: str, number: int) -> str:
    """A worker's name at the broker, and in messages."""
    return f"worker {number} on {host}"


def write_order(descriptor: int, order: object) -> None:
    """Send an order down a pipe. If its reader has ended, that is noticed elsewhere."""
    line = json.dumps(order).encode() + b"\n"
    try:
        while line:
            line = line[os.write(descriptor, line) :]
    except BrokenPipeError:
        return


def read_order(descriptor: int) -> Any:
    """The next order, without reading past it. Raises EOFError when the pipe has closed."""
    line = bytearray()
    while not line.endswith(b"\n"):
        byte = os.read(descriptor, 1)
        if not byte:
            raise EOFError
        line += byte
    return json.loads(line)
