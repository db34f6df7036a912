"""What any Python script may do, on the launcher's workers. It writes to the working directory."""

import atexit
import concurrent.futures
import multiprocessing
import os
import signal
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from scoop import futures

import deap_neat as dn

LOG = open("log", "a")  # noqa: SIM115
if multiprocessing.current_process().name == "MainProcess":  # not in a pool
    atexit.register(Path(f"{os.getpid()}.exited").touch)


class Square(NamedTuple):
    area: int


def square(side):
    return Square(side * side)


def in_a_pool(function, argument):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, argument).result()


def on_a_worker(action):
    """What `action()` gives on a worker other than the origin."""
    origin = os.getpid()

    def run(_):
        return time.sleep(0.1) if os.getpid() == origin else [action()]

    while not (results := list(filter(None, dn.scoop_runs(run, range(2))))):
        pass
    return results[0][0]


def log(i):
    time.sleep(0.02)
    LOG.write(f"{i}\n")


def stay_busy():
    Path("busy").touch()
    time.sleep(100)


def warn_the_launcher():
    """The signals that reach the script when the launcher and a worker get a batch system's."""
    received = []
    launcher = psutil.Process().parent().parent()
    for number in signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, lambda got, _: received.append(signal.Signals(got).name))
        launcher.send_signal(number)
        os.kill(on_a_worker(os.getpid), number)
        while number.name not in received:
            on_a_worker(os.getpid)
    return received


if __name__ == "__main__":
    print(*warn_the_launcher())
    print(on_a_worker(lambda: in_a_pool(square, 5)), in_a_pool(square, 3))
    dn.scoop_runs(log, range(60))
    busy = futures.submit(stay_busy)
    futures.control.execQueue.flush()  # or SCOOP keeps it on the origin
    while not Path("busy").exists():
        time.sleep(0.01)
