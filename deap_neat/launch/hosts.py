"""Which hosts take part, and how many workers each has."""

import collections
import itertools
import socket
import subprocess

from deap_neat.distributed import scoop_internals
from deap_neat.launch.arguments import Options
from deap_neat.launch.curve import LOOPBACK

#: In place of a number of workers, until the host has said how many cores it has.
ONE_A_CORE = 0


class LaunchError(Exception):
    """The run cannot start or go on. The message is for the user."""


def listed_hosts(options: Options) -> dict[str, int]:
    """The hosts, with the origin's first, and the number of workers that each is listed with."""
    try:
        listed = scoop_internals.find_hosts(options.hostfile, options.hosts)
    except (OSError, KeyError, ValueError, AssertionError, subprocess.SubprocessError) as error:
        raise LaunchError(f"the hosts cannot be read: {error!r}") from error
    except AttributeError as error:  # SCOOP's reading of a variable that is not set
        raise LaunchError("a range of hosts such as node[1-4] needs a SLURM allocation") from error
    counts: dict[str, int] = collections.defaultdict(int)
    for name, count in [(LOOPBACK, ONE_A_CORE)] if listed is None else listed:
        if name.startswith("-"):  # ssh would take it for an option
            raise LaunchError(f"{name!r} is not the name of a host")
        if not name.startswith("#"):
            counts[name] += count
    if not counts:
        raise LaunchError("no host is listed")
    return dict(counts)


def wanted_workers(options: Options) -> int | None:
    """The number of workers in all, if `-n` or the allocation gives it."""
    return options.n or scoop_internals.allocated_workers()


def needed_hosts(listed: dict[str, int], n_workers: int | None) -> dict[str, int]:
    """Without the hosts at the end of the list that are sure to get no worker."""
    needed: dict[str, int] = {}
    for name, count in listed.items():
        if n_workers is None or sum(max(each, 1) for each in needed.values()) < n_workers:
            needed[name] = count
    return needed


def place_workers(capacities: dict[str, int], n_workers: int | None) -> dict[str, int]:
    """As SCOOP does: fill the hosts in order, and deal any workers beyond that out in turn."""
    left = sum(capacities.values()) if n_workers is None else n_workers
    placed = {}
    for name, capacity in capacities.items():
        placed[name] = min(capacity, left)
        left -= placed[name]
    for name in itertools.islice(itertools.cycle(capacities), left):
        placed[name] += 1
    return placed


def is_this_machine(host: str, options: Options) -> bool:
    """Whether a host's workers are started without ssh."""
    hostname = socket.gethostname()
    own_names = [hostname, hostname.partition(".")[0], options.external_hostname]
    return host in own_names or host in scoop_internals.names_of_this_machine()
