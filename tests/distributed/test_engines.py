"""One contract on every engine, and what is particular to `pool_map`."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import loky
import numpy as np
import pytest
from launching import SCRIPTS
from support import python

import deap_neat as dn
from deap_neat.distributed import executor_engine

CONTRACT = SCRIPTS / "contract.py"
MPIEXEC = Path(sys.executable).with_name("mpiexec")


@functools.cache
def outcome_on(engine):
    command = [sys.executable, CONTRACT, engine]
    if engine == "scoop":
        command[1:1] = "-m", "deap_neat.launch", "-n", "2"
    if engine == "mpi":
        if not MPIEXEC.exists():
            pytest.skip("MPICH is installed only on Linux")
        on_loopback = "-launcher", "fork", "-localhost", "127.0.0.1", "-iface", "lo"
        command[:1] = MPIEXEC, *on_loopback, "-n", "3", sys.executable, "-m", "mpi4py.futures"
    return json.loads(subprocess.check_output(command, timeout=300).splitlines()[-1])


@pytest.mark.processes
def test_one_process_gives_what_map_gives():
    results = outcome_on("alone")["results"]
    assert results["variables"] == [list(range(10, 34)), list(range(20, 44))]
    assert results["settings"] == [[50, "raise"]] * 24
    assert len(np.unique(results["draws"])) == 48
    assert all(text.startswith("sin(") for text, *_ in results["edits"])
    assert results["exceptions"] == [["1000000000.0 at step 3", 3], ["step 3", None]]


@pytest.mark.processes
@pytest.mark.parametrize("engine", ["local", "standard", "scoop", "dask", "mpi"])
def test_every_engine_gives_what_one_process_gives(engine):
    outcome = outcome_on(engine)
    assert outcome["results"] == outcome_on("alone")["results"]
    assert min(outcome["processes"].values()) > 0


def runs_on(function, n_runs=4, **options):
    return dn.scoop_runs(function, range(n_runs), map=functools.partial(dn.pool_map, **options))


@pytest.mark.processes
def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, time, deap_neat as dn\n"
        "print('once')\n"
        "slow = lambda _: time.sleep(0.1) or os.getpid()\n"
        "print(len(set(dn.pool_map(slow, range(20), workers=2))))\n"
    )
    assert python(script).stdout.split() == ["once", "2"]


@pytest.mark.processes
def test_a_killed_workers_items_run_again(caplog):
    origin = os.getpid()

    def fatal(seed):
        if os.getpid() != origin:
            os.kill(os.getpid(), signal.SIGKILL)
        return -seed

    assert runs_on(fatal, workers=2) == [0, -1, -2, -3]
    assert "A worker was lost" in caplog.text
    assert len(set(runs_on(lambda _: os.getpid(), workers=2))) == 2


@pytest.mark.processes
def test_after_ctrl_c_nothing_waits_for_the_abandoned_runs():
    origin = os.getpid()

    def endless(_):
        if os.getpid() != origin:
            time.sleep(3600)
        time.sleep(0.2)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runs_on(endless, workers=2)
    assert len(set(runs_on(lambda _: os.getpid(), workers=2))) == 2


class Counting(Executor):
    """One worker, and the bytes of shared data that it has been sent."""

    _max_workers = 1

    def __init__(self):
        self.inner = loky.ProcessPoolExecutor(1)
        self.n_bytes = 0

    def submit(self, function, *requests):
        for request in requests:
            values = request.values.values()
            self.n_bytes += sum(len(each) for each in values if isinstance(each, bytes))
        return self.inner.submit(function, *requests)

    def shutdown(self, wait=True):
        self.inner.shutdown(wait)


@pytest.mark.processes
def test_data_is_sent_once_and_a_new_worker_asks_for_it():
    data = np.arange(1_000_000.0)
    with Counting() as executor:
        for _ in range(3):
            assert runs_on(lambda k: data[k], executor=executor) == [0, 1, 2, 3]
        assert executor.n_bytes == data.nbytes
        executor.shutdown()
        executor.inner = loky.ProcessPoolExecutor(1)
        assert runs_on(lambda k: data[k], 2, executor=executor) == [0, 1]
        assert executor.n_bytes == 2 * data.nbytes


def test_an_executor_that_is_gone_is_named():
    executor = loky.ProcessPoolExecutor(1)
    executor.shutdown()
    with pytest.raises(RuntimeError, match="ProcessPoolExecutor given to pool_map cannot be used"):
        runs_on(abs, executor=executor)


def test_an_executor_that_fails_during_a_map_is_named():
    class Failing(Executor):
        def submit(self, function, *arguments):
            future = Future()
            future.set_exception(ConnectionError("the scheduler has gone"))
            return future

    with pytest.raises(RuntimeError, match=r"Failing given to pool_map.*scheduler has gone"):
        runs_on(abs, executor=Failing(), workers=2)


def test_threads_are_refused():
    with ThreadPoolExecutor(2) as threads, pytest.raises(RuntimeError, match="own process"):
        runs_on(abs, executor=threads)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "whole number"),
        ({"workers": 2.5}, "whole number"),
        ({"executor": map}, "must be a concurrent.futures.Executor"),
        ({"executor": Executor()}, "say with workers="),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dn.pool_map(abs, [1], **options)


def test_a_cheap_map_starts_no_process(monkeypatch):
    opened = []
    monkeypatch.setattr(executor_engine.LocalMailbox, "open", opened.append)
    monkeypatch.setattr(time, "perf_counter", lambda: 0.0)
    assert dn.pool_map(abs, range(-5, 0), workers=7) == [5, 4, 3, 2, 1]
    assert not opened
