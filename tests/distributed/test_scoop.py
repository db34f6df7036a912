"""The launcher and the maps on this machine, with real processes."""

import json
import os
import pstats
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from launching import (
    ALL_MODES,
    EVOLVE,
    MISHAPS,
    SCRIPTS,
    all_gone,
    check_like_one_process,
    evaluators_of,
    impatient,
    one_process,
)
from support import python

pytestmark = pytest.mark.processes


def launcher(n):
    return ["-m", "deap_neat.launch", "-n", str(n)] if n else []


def evolve(n, modes, folder, *checkpoint):
    return python(*launcher(n), EVOLVE, modes, folder, *checkpoint).stdout


def mishaps(*names, n=2, **options):
    return python(*launcher(n), MISHAPS, *names, check=False, timeout=120, **options)


def descendants(pid):
    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def test_one_seed_gives_one_run_on_any_number_of_workers(tmp_path):
    check_like_one_process(evolve(2, ALL_MODES, tmp_path), tmp_path, 2)
    for mode in ALL_MODES.split(","):
        assert len(set(evaluators_of(mode, tmp_path))) == 2


@pytest.fixture(scope="module")
def like_map():
    return json.loads(python(*launcher(3), SCRIPTS / "like_map.py").stdout)


def test_changes_under_the_main_guard_reach_the_workers(like_map):
    assert like_map["shared"] > 0.9
    assert like_map["variables"] == []
    assert like_map["evaluator"] == [True, True]


def test_every_kind_of_generator_gives_distinct_draws_on_any_number_of_workers(like_map):
    for name, draws in like_map["draws"].items():
        assert len(set(draws)) == len(draws), name
    alone = json.loads(python(SCRIPTS / "like_map.py", "draws").stdout)
    assert like_map["draws"] == alone["draws"]


def test_generators_among_the_items_or_in_a_metric_draw_as_under_map(like_map):
    assert like_map["generators_as_items"] == [True, True]
    assert like_map["noisy_metric"] is True


def test_the_first_bad_item_raises(like_map):
    assert like_map["first_error"] == "KeyError: 5"


def test_maps_from_several_threads(like_map):
    assert like_map["threads"] == [True, True, True]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("iterator", "`COUNTER` is an iterator"),
        ("made under the guard", "`CONNECTION` (a Condition) cannot be sent"),
        ("closure", "cannot pickle '_thread.lock'"),
        ("one generator", "several items draw from one generator"),
        ("item", "an item cannot be sent"),
        ("result", "a result cannot be sent back"),
    ],
)
def test_state_that_cannot_be_made_right_is_refused(like_map, case, message):
    assert message in like_map["refusals"][case]


@pytest.mark.parametrize(("mode", "n"), [("evaluator", 0), ("simulation", 2)])
def test_sigkill_at_random_moments_and_resume(mode, n, tmp_path):
    path = tmp_path / "run.json"
    for _ in range(2):
        before = path.exists() and path.stat().st_mtime_ns
        with subprocess.Popen([sys.executable, *launcher(n), EVOLVE, mode, tmp_path, path]) as run:
            while run.poll() is None and (path.exists() and path.stat().st_mtime_ns) == before:
                time.sleep(0.005)
            children = descendants(run.pid)
            time.sleep(random.uniform(0, 0.15))
            run.kill()
        assert all_gone(children)
    assert evolve(2, mode, tmp_path, path).strip() == one_process()[mode].line


def test_the_run_survives_every_worker_but_the_origin():
    cases = "kill_under_scoops_map", "kill_busy", "freeze_busy", "kill_idle"
    done = mishaps(*cases, n=5, env=impatient())
    assert (done.returncode, done.stdout) == (0, "survived\n" * 4)
    assert done.stderr.count("was lost. The others take over its work.") == 4
    assert done.stderr.count("was killed by signal 9") == 3


def test_an_item_that_kills_its_worker_ends_the_run_as_it_would_under_map():
    done = mishaps("poison", n=4)
    assert done.returncode == 128 + signal.SIGKILL
    assert "the script died" in done.stderr
    assert done.stderr.count("was killed by signal 9") <= 3


def test_a_workers_exception_arrives_with_its_traceback():
    done = mishaps("raising")
    assert done.returncode == 1
    assert "KeyError: 'item 0 is bad'" in done.stderr
    assert 'mishaps.py", line' in done.stderr.partition("Raised on")[2]
    assert "in fail" in done.stderr


def test_errors_can_be_caught_and_scoops_own_interface_works():
    done = mishaps("recovery", "scoops_own_interface", "late_broadcast", "status", n=3)
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout.split() == ["KeyError", "TypeError", "SystemExit"]


def test_a_long_item_runs_once():
    done = mishaps("slow", env=impatient())
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(done.stdout.splitlines()) == [f"ran {i}" for i in range(8)]


def test_only_the_launcher_listens_and_on_loopback():
    launchers, *others = mishaps("listen").stdout.splitlines()
    assert set(launchers.split()) == {"127.0.0.1"}
    assert others == [""] * 3


def test_scoops_flags_and_the_scripts_input(tmp_path):
    folder = tmp_path / "a $folder; 'quoted'"
    folder.mkdir()
    (folder / "prolog").write_text("export PROLOG=sourced")
    flags = ["--path", folder, "--prolog", folder / "prolog", "--nice", 19, "--profile", "-v"]
    done = python(*launcher(2), *flags, MISHAPS, "echo", "other_pids", input="typed\n")
    assert done.stdout == f"'typed' {folder} 19 sourced\n"
    assert "2 of 2 workers" in done.stderr
    profiles = [pstats.Stats(str(path)) for path in (folder / "profile").iterdir()]
    assert [profile.total_calls > 0 for profile in profiles] == [True, True]


def test_a_missing_script_is_named():
    done = python(*launcher(2), "missing.py", check=False)
    assert done.returncode == 1
    assert "no script 'missing.py'" in done.stderr


@pytest.mark.parametrize(
    ("number", "whom"),
    [(signal.SIGINT, "launcher"), (signal.SIGTERM, "launcher"), (signal.SIGKILL, "agent")],
)
def test_signals_leave_no_process(number, whom):
    command = [sys.executable, *launcher(2), MISHAPS, "hang"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        assert [run.stdout.readline(), run.stdout.readline()] == [b"hanging\n"] * 2
        pids = descendants(run.pid)
        os.kill(run.pid if whom == "launcher" else pids[0], number)
        assert run.wait(20) == (128 + number if whom == "launcher" else 1)
    # The agent, two workers and a child of each; tqdm's lock may add multiprocessing's tracker.
    assert len(pids) in (5, 6)
    assert all_gone(pids)


def test_memory_is_flat_over_many_generations():
    done = mishaps("memory")
    assert done.returncode == 0, done.stderr
    gains = list(map(float, done.stdout.split()))
    assert len(gains) == 6
    assert max(gains) < 2


def test_old_values_of_a_large_global_are_not_kept():
    done = mishaps("changing_global")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 8
