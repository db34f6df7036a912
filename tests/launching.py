"""What the tests of the launcher share."""

import os
import time

import psutil
from support import ROOT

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
