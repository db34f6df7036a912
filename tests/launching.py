"""What the tests of the launcher share."""

import functools
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from support import ROOT, python

SCRIPTS = ROOT / "tests/scripts"
EVOLVE = SCRIPTS / "evolve.py"
MISHAPS = SCRIPTS / "mishaps.py"
ALL_MODES = "evaluator,simulation,islands,runs"


def impatient(**variables):
    """An environment in which a silent worker is soon given up."""
    return os.environ | {"DEAP_NEAT_HEARTBEAT_TIMEOUT": "2"} | variables


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return result


def all_gone(pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return eventually(lambda: not any(map(is_running, pids)))


def evaluators_of(mode, folder):
    """The process that made each evaluation of a run of evolve.py."""
    return (folder / mode).read_text().split()


class Outcome(NamedTuple):
    line: str
    n_evaluations: int


@functools.cache
def one_process():
    """By mode, the outcome of evolve.py without a launcher."""
    with tempfile.TemporaryDirectory() as folder:
        lines = python(EVOLVE, ALL_MODES, folder).stdout.splitlines()
        return {
            mode: Outcome(line, len(evaluators_of(mode, Path(folder))))
            for mode, line in zip(ALL_MODES.split(","), lines, strict=True)
        }


def check_like_one_process(output, folder, n_workers):
    """A run of all modes gave the same lines, evaluated nothing twice, and used its workers."""
    assert output.splitlines() == [outcome.line for outcome in one_process().values()]
    for mode, outcome in one_process().items():
        assert len(evaluators_of(mode, folder)) == outcome.n_evaluations
    assert len({pid for mode in one_process() for pid in evaluators_of(mode, folder)}) >= n_workers
