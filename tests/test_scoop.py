"""Real SCOOP processes. The stock launcher listens on every interface, so it runs only inside
network namespaces that the test makes."""

import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from support import ROOT, gate_pset, neat_toolbox, python, trees

import deap_neat as dn

pytestmark = pytest.mark.processes
EVOLVE, MISHAPS = ROOT / "tests/scripts/evolve.py", ROOT / "tests/scripts/mishaps.py"


def launcher(n):
    return ["-m", "deap_neat.launch", "-n", str(n)] if n else []


def evolve(n, mode, folder, *checkpoint):
    folder.mkdir(exist_ok=True)
    return python(*launcher(n), EVOLVE, mode, folder, *checkpoint).stdout


def mishap(name):
    return python(*launcher(2), MISHAPS, name, check=False, timeout=120)


def all_gone(pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(is_running, pids))


@pytest.mark.parametrize("mode", ["evaluator", "simulation", "islands", "runs"])
def test_one_seed_gives_one_run_on_any_number_of_workers(mode, tmp_path):
    assert len({evolve(n, mode, tmp_path / str(n)) for n in (0, 2, 3)}) == 1
    assert len(list((tmp_path / "0").iterdir())) == 1
    assert all(len(list((tmp_path / str(n)).iterdir())) >= 2 for n in (2, 3))


@pytest.mark.parametrize(("mode", "n"), [("evaluator", 0), ("simulation", 2)])
def test_sigkill_at_random_moments_and_resume(mode, n, tmp_path):
    expected, path = evolve(0, mode, tmp_path), tmp_path / "run.json"
    for _ in range(4):
        before = path.exists() and path.stat().st_mtime_ns
        with subprocess.Popen([sys.executable, *launcher(n), EVOLVE, mode, tmp_path, path]) as run:
            while run.poll() is None and (path.exists() and path.stat().st_mtime_ns) == before:
                time.sleep(0.005)
            children = (
                [child.pid for child in psutil.Process(run.pid).children()]
                if n and run.poll() is None
                else []
            )
            time.sleep(random.uniform(0, 0.15))
            run.kill()
        assert all_gone(children)
    assert evolve(3, mode, tmp_path, path) == expected


@pytest.mark.parametrize("name", ["kill_busy", "kill_idle"])
def test_a_dead_worker_ends_the_run(name):
    done = mishap(name)
    assert done.returncode == 1
    assert "a worker died" in done.stderr


def test_a_workers_exception_arrives_with_its_traceback():
    done = mishap("raising")
    assert done.returncode == 1
    assert "KeyError: 'item 0 is bad'" in done.stderr
    assert 'mishaps.py", line' in done.stderr.partition("Raised on")[2]
    assert "in fail" in done.stderr


def test_an_unpicklable_result():
    done = mishap("unpicklable_result")
    assert done.returncode == 1
    assert "a result cannot be sent back" in done.stderr


def test_errors_can_be_caught():
    done = mishap("recovery")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == ["KeyError", "TypeError", "ValueError", "TypeError"]


def test_a_broadcast_during_a_poll_does_not_hang():
    assert mishap("late_broadcast").stdout == "1\n"


def test_a_long_task_runs_once():
    done = mishap("slow")
    assert (done.returncode, done.stdout) == (0, "ran 0\n")


def test_the_exit_status_is_the_scripts():
    assert mishap("status").returncode == 7
    assert "no script" in python(*launcher(2), "missing.py", check=False).stderr


def test_everything_listens_on_loopback():
    addresses = mishap("listen").stdout.split()
    assert len(addresses) == 4
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_leave_no_process(number):
    command = [sys.executable, *launcher(2), MISHAPS, "hang"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        pids = list(map(int, run.stdout.readline().split()))
        run.send_signal(number)
        assert run.wait(20) in (128 + number, -signal.SIGKILL)
    assert len(pids) == 3
    assert all_gone(pids)


def test_memory_is_flat_over_a_thousand_generations():
    done = mishap("memory")
    assert done.returncode == 0, done.stderr
    gains = list(map(float, done.stdout.split()))
    assert len(gains) == 6
    assert max(gains) < 2


@pytest.fixture
def stock_scoop(tmp_path):
    """Runs `python -m scoop` on two hosts: two namespaces, joined to each other alone."""
    here, there = (f"dn{os.getpid()}{suffix}" for suffix in "ab")
    commands = [f"netns add {here}", f"netns add {there}"]
    commands += [f"-n {here} link add eth0 type veth peer name eth0 netns {there}"]
    for k, name in enumerate((here, there), 1):
        commands += [f"-n {name} addr add 10.77.0.{k}/24 dev eth0"]
        commands += [f"-n {name} link set {link} up" for link in ("lo", "eth0")]
    (ssh := tmp_path / "ssh").write_text(
        "#!/bin/bash\n"
        f'[ "${{@: -2:1}}" = 10.77.0.2 ] && host={there} || host={here}\n'
        'exec nsenter --net=/run/netns/$host bash -c "${@: -1}"\n'
    )
    ssh.chmod(0o755)
    (tmp_path / "hosts").write_text("127.0.0.1 1\n10.77.0.2 1\n")

    def run(*arguments):
        command = ["nsenter", f"--net=/run/netns/{here}", sys.executable, "-m", "scoop", "-q"]
        command += ["--hostfile", tmp_path / "hosts", "--external-hostname", "10.77.0.1"]
        command += ["--ssh-executable", ssh, *arguments]
        with open(tmp_path / "out", "w+") as out:
            subprocess.run(command, stdout=out, timeout=60, check=True)
            out.seek(0)
            return out.read()

    try:
        try:
            for command in commands:
                subprocess.run(["ip", *command.split()], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"network namespaces cannot be made here: {error}")
        yield run
    finally:
        for name in filter(lambda name: os.path.exists(f"/run/netns/{name}"), (here, there)):
            for pid in subprocess.check_output(["ip", "netns", "pids", name]).split():
                subprocess.run(["kill", "-9", pid], capture_output=True)  # what the launch left
            subprocess.run(["ip", "netns", "del", name], check=True)


def test_two_hosts_under_the_stock_launcher(stock_scoop, tmp_path):
    assert len(set(stock_scoop(MISHAPS, "namespaces").split())) == 2
    (tmp_path / "pids").mkdir()
    assert stock_scoop(EVOLVE, "evaluator", tmp_path / "pids") == evolve(0, "evaluator", tmp_path)
    assert len(list((tmp_path / "pids").iterdir())) == 2


@pytest.mark.parametrize("name", ["kill_busy", "kill_idle"])
def test_under_the_stock_launcher_the_origin_does_a_dead_workers_part(stock_scoop, name):
    assert "[3, 2, 1]" in stock_scoop(MISHAPS, name)


def test_without_a_launcher():
    assert dn.scoop_map(pow, [2, 3], iter([3, 2, 1])) == [8, 9]
    assert dn.scoop_map(abs, []) == []
    assert dn.scoop_runs(lambda _: random.random(), [5]) == [random.Random(5).random()]
    pset = gate_pset(3)
    evaluator, population = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(3)), trees(pset, 9)
    assert dn.scoop_map(evaluator, population) == list(map(evaluator, population))


def test_only_a_function_that_draws_moves_the_generator():
    def sometimes(i):
        return (random.random(), np.random.rand()) if i > 9 else i

    state = random.getstate()
    first = dn.scoop_map(sometimes, range(12))
    assert dn.scoop_map(sometimes, range(12)) != first
    random.setstate(state)
    assert dn.scoop_map(sometimes, range(5)) == list(range(5))  # now it is thought to be quiet
    assert dn.scoop_map(sometimes, range(12)) == first


def test_islands_migrate():
    pset = gate_pset(3)
    toolbox = neat_toolbox(pset, lambda tree: (float(len(tree)),), p_worst=0)
    islands = [trees(pset, 5, depth, depth) for depth in (0, 6, 6)]
    _, logs = dn.eaIslands(islands, toolbox, 1, 0, 2, interval=1, migrants=2)
    assert [sum(len(tree) == 1 for tree in island) for island in islands] == [3, 2, 0]
    assert [log.select("gen") for log in logs] == [[0, 1, 2]] * 3
