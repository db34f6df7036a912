"""The launcher's command line, which is SCOOP's."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass

_DESCRIPTION = """Run a script on SCOOP workers, on this machine or on many. Every connection is
authenticated and encrypted. The run outlives lost workers, its exit status is the script's, and no
process stays behind."""


@dataclass(frozen=True)
class Options:
    """The command line. The fields are named after its flags."""

    script: str
    args: list[str]
    n: int | None
    hosts: list[str] | None
    hostfile: str | None
    external_hostname: str | None
    ssh_executable: str
    tunnel: bool
    python_interpreter: str
    path: str
    pythonpath: str
    prolog: str | None
    nice: int | None
    profile: bool
    verbose: bool


def parse(arguments: Sequence[str] | None = None) -> Options:
    """The options. A bad command line ends the program with a message."""
    parser = _parser()
    found = vars(parser.parse_args(arguments))
    command = found.pop("command")
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        hint = ", and --hosts takes every word up to a flag or `--`" if found["hosts"] else ""
        parser.error(f"name a script{hint}")
    if found["n"] is not None and found["n"] < 1:
        parser.error("-n must be at least 1")
    if found.pop("b") != 1:
        parser.error("-b must be 1: there is one broker, inside the launcher")
    if found.pop("rsh"):
        parser.error("--rsh would send the run's keys unencrypted; use ssh")
    if found.pop("backend") != "ZMQ":
        parser.error("--backend must be ZMQ, since only that is encrypted")
    is_quiet = found.pop("quiet")
    found["verbose"] = bool(found["verbose"]) and not is_quiet
    return Options(script=command[0], args=command[1:], **found)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m deap_neat.launch", description=_DESCRIPTION)
    add = parser.add_argument
    add("-n", type=int, help="workers in all; default: what the hosts or the allocation give")
    hosts = parser.add_mutually_exclusive_group()
    hosts.add_argument(
        "--hosts", "--host", nargs="+", help="a worker for each; the first host runs the script"
    )
    hosts.add_argument(
        "--hostfile", help="a host on each line, with its number of workers or else one a core"
    )
    add("--external-hostname", help="this machine's name or address, as the others reach it")
    add("--ssh-executable", default="ssh", help="called with options, a host and a command")
    add("--tunnel", action="store_true", help="reach this machine through ssh, not open ports")
    add("--python-interpreter", default=sys.executable, help="on every host; default: this one")
    add("--path", "-p", default=os.getcwd(), help="the working directory on every host")
    add("--pythonpath", default=os.environ.get("PYTHONPATH", ""), help="default: this shell's")
    add("--prolog", help="a shell script to source on every host first")
    add("--nice", type=int, help="the workers' niceness")
    add("--profile", action="store_true", help="write profile/PID.prof for every worker")
    add("--verbose", "-v", action="count", help="list the hosts and their workers")
    add("--quiet", "-q", action="store_true", help="cancel --verbose")
    add("-b", type=int, default=1, help=argparse.SUPPRESS)
    add("--rsh", action="store_true", help=argparse.SUPPRESS)
    add("--backend", default="ZMQ", help=argparse.SUPPRESS)
    add("command", nargs=argparse.REMAINDER, metavar="script.py [args]")
    return parser
