"""Which hosts take part, and how many workers each has."""

import collections
import itertools
import os
import re
import socket
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from deap_neat.distributed import scoop_internals
from deap_neat.launch.arguments import Options
from deap_neat.launch.curve import LOOPBACK

#: In place of a number of workers, until the host has said how many cores it has.
ONE_A_CORE = 0

#: A host, and its number of workers.
Listing = tuple[str, int]

_HOST = re.compile(
    r"""(?!-)  # ssh would take it for an option
    ( [\w.@-]+  # a name or an IPv4 address, perhaps after a user's name
    | [\w.@-]* : \w* : [\w.:%]*  # an IPv6 address
    | [\w.,-]* (\[ [\d,-]+ \] [\w.,-]*)+  # a range, such as node[1-4]
    )""",
    re.VERBOSE,
)
_WORKERS = re.compile(
    r"""((slots|cpu|np) \s* = \s*)? (?P<count> 0* [1-9] [0-9]*)
    (\s+ max[_-]slots = \d+ | \s+ \S+@.*)?  # Open MPI's limit, or SGE's queue""",
    re.VERBOSE,
)
#: In SLURM_TASKS_PER_NODE, where `2(x3),1` stands for `2,2,2,1`.
_TASKS_OF_NODES = re.compile(r"(?P<tasks>\d+)(\(x(?P<nodes>\d+)\))?")
_JOB_SIZE_VARIABLES = "SLURM_NTASKS", "PBS_NP", "NSLOTS"


class LaunchError(Exception):
    """The run cannot start or go on. The message is for the user."""


def listed_hosts(options: Options) -> dict[str, int]:
    """The hosts, with the origin's first, and the number of workers that each is listed with."""
    counts: dict[str, int] = collections.defaultdict(int)
    for name, count in _listings(options):
        counts[name] += count
    if not counts:
        raise LaunchError("no host is listed")
    return dict(counts)


def _listings(options: Options) -> Iterable[Listing]:
    """The hosts that the user names; or else those of the batch job; or else this machine."""
    if options.hostfile:
        return _read_hostfile(options.hostfile, default_count=ONE_A_CORE)
    if options.hosts:
        return [(name, 1) for word in options.hosts for name in _expand(word)]
    if "SLURM_NODELIST" in os.environ:
        return _slurm_listings()
    if "PBS_ENVIRONMENT" in os.environ:
        return _read_hostfile(_job_variable("PBS_NODEFILE"), default_count=1)
    if "PE_HOSTFILE" in os.environ:
        return _read_hostfile(_job_variable("PE_HOSTFILE"), default_count=1)
    for variable in _JOB_SIZE_VARIABLES:
        if variable in os.environ:
            return [(LOOPBACK, _job_count(variable))]
    return [(LOOPBACK, ONE_A_CORE)]


def _read_hostfile(path: str, default_count: int) -> Iterator[Listing]:
    """The hosts of a file. One whose line gives no number of workers has `default_count`."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise LaunchError(f"the hostfile {path} cannot be read: {error.strerror}") from error
    for number, line in enumerate(text.split("\n"), start=1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        try:
            names = _expand(words[0])
            count = _worker_count(" ".join(words[1:])) if words[1:] else default_count
        except LaunchError as error:
            hint = "A line is `HOST` or `HOST WORKERS`, in UTF-8"
            raise LaunchError(f"{path}, line {number}: {error}. {hint}") from error
        for name in names:
            yield name, count


def _worker_count(text: str) -> int:
    """The number of workers, from what follows the host on a line of a hostfile."""
    found = _WORKERS.fullmatch(text)
    if not found:
        raise LaunchError(f"{text!r} is not a number of workers from 1 up")
    return int(found["count"])


def _expand(word: str) -> list[str]:
    """The hosts that a name or a range stands for."""
    if not _HOST.fullmatch(word):
        raise LaunchError(f"{word!r} is not the name of a host")
    return _slurm_names(word)


def _slurm_names(node_list: str) -> list[str]:
    """The hosts of a list in SLURM's notation, such as `login,node[1-4]`."""
    if "[" not in node_list:
        return node_list.split(",")
    command = ["scontrol", "show", "hostnames", node_list]
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        raise LaunchError(
            f"SLURM's scontrol is needed to expand {node_list}, and cannot be run "
            f"({error.strerror}). Put it on the PATH, or name each host"
        ) from error
    names = done.stdout.split()
    if done.returncode or not names:
        raise LaunchError(f"scontrol could not expand {node_list}: {done.stderr.strip()}")
    return names


def _slurm_listings() -> Iterable[Listing]:
    """The nodes of the SLURM job, with a worker for each CPU of each task."""
    names = _slurm_names(_job_variable("SLURM_NODELIST"))
    cpus = _job_count("SLURM_CPUS_PER_TASK") if "SLURM_CPUS_PER_TASK" in os.environ else 1
    tasks = _job_variable("SLURM_TASKS_PER_NODE")
    counts: list[int] = []
    for found in _TASKS_OF_NODES.finditer(tasks):
        counts += [int(found["tasks"]) * cpus] * int(found["nodes"] or 1)
    if len(counts) != len(names):
        raise LaunchError(f"SLURM_TASKS_PER_NODE is {tasks!r}, but the job has {len(names)} nodes")
    return zip(names, counts, strict=True)


def _job_variable(name: str) -> str:
    """An environment variable that the batch system should have set."""
    if not os.environ.get(name):
        raise LaunchError(f"this job does not set {name}. Name its hosts with --hostfile")
    return os.environ[name]


def _job_count(name: str) -> int:
    """The number in an environment variable of the batch system."""
    text = _job_variable(name)
    if not text.isdecimal():
        raise LaunchError(f"{name} must be a whole number, not {text!r}")
    return int(text)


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


def remote_hosts(names: Iterable[str], options: Options) -> set[str]:
    """The hosts that are not this machine, and whose workers are therefore started with ssh."""
    hostname = socket.gethostname()
    own_names = [hostname, hostname.partition(".")[0], socket.getfqdn()]
    own_names += scoop_internals.names_of_this_machine()
    if options.external_hostname:
        own_names.append(options.external_hostname)
    local = {name.lower() for name in own_names}
    return {name for name in names if name.lower() not in local}
