"""Hostile circumstances: odd node lists, huge trees, process pools, interrupts, no cache."""

import ast
import graphlib
import multiprocessing
import os
import platform
import random
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from deap import gp
from hypothesis import given
from support import ROOT, Min, gate_pset, neat_toolbox, python, seeds, trees

import deap_neat as dn

KOZA = dn.primitives.koza_set(2, [0.5])
X = np.random.default_rng(0).normal(size=(3000, 2))
LAYERS = [
    {"kernels"},
    {"scalar_machine"},
    {"native"},
    {"trees"},
    {"primitives", "lanes", "machine", "neat", "json_files"},
    {"tracing"},
    {"compiling"},
    {"evaluation", "accelerating"},
    {"distributed", "export", "local_search"},
    {"circuits"},
    {"problems"},
    {"evolution", "launch"},
    {"toolbox"},
    {"estimators", "study", "plots"},
    {"precompile"},
]


def test_imports_point_down():
    level = {name: k for k, names in enumerate(LAYERS) for name in names}
    for path in set((ROOT / "deap_neat").rglob("*.py")) - {ROOT / "deap_neat/__init__.py"}:
        own = path.relative_to(ROOT / "deap_neat").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("deap_neat"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert name == own or level[name] < level[own], (path, name)


def test_no_modules_import_each_other():
    """Not even for annotations alone."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / "deap_neat").rglob("*.py")
    }
    imports = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                imports[module] |= names & paths.keys()
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(paths)


def test_only_one_folder_knows_the_layout_of_objects():
    signs = "__basicsize__", "from_address", "import cpython", "layout import"
    for path in (ROOT / "deap_neat").rglob("*.py"):
        if path.parent.name != "native":
            assert not [sign for sign in signs if sign in path.read_text(encoding="utf-8")], path


@given(seeds)
def test_any_list_of_nodes_is_a_tree_or_an_error(seed):
    random.seed(seed)
    evaluator, toolbox = dn.NumericEvaluator(KOZA, X[:9], X[:9, 0]), neat_toolbox(KOZA)
    calls = [
        evaluator,
        lambda tree: toolbox.speciate([tree]),
        lambda tree: dn.distance(tree, tree),
        lambda tree: dn.simplify(tree, KOZA),
        lambda tree: toolbox.mutate(Min(tree)),
        lambda tree: dn.cxNeat(Min(tree), Min(tree)),
    ]
    for _ in range(20):
        tree = Min(
            random.choices(
                [*KOZA.mapping.values(), *KOZA.terminals[object] * 3], k=random.randrange(6)
            )
        )
        open_places = 1 + np.cumsum([0, *(node.arity - 1 for node in tree)])
        for call in calls:
            if open_places[-1] == 0 and open_places[:-1].all():
                call(tree)
            else:
                with pytest.raises(ValueError, match="malformed"):
                    call(tree)


def test_a_million_nodes_through_floats_and_the_operators():
    add, x0 = KOZA.mapping["add"], KOZA.mapping["x0"]
    tree = Min([add, x0] * 500_000 + [x0])
    evaluator = dn.NumericEvaluator(KOZA, [[1, 0], [2, 0]], [500_001, 1_000_002])
    assert evaluator(tree) == (0,)
    toolbox = neat_toolbox(KOZA, evaluator, max_depth=10**6)
    population, _ = dn.eaNeat([tree, Min([x0])], toolbox, 0.5, 0.5, 2, verbose=False)
    assert min(each.fitness.values for each in population) == (0,)


def test_reading_and_writing_lists_leaks_no_reference():
    pset = gate_pset(2)
    toolbox = neat_toolbox(pset, dn.BitSlicedEvaluator(pset, dn.problems.even_parity(2)))

    def count():
        dn.eaNeat(trees(pset, 50), toolbox, 0.7, 0.3, 5, verbose=False)
        return [sys.getrefcount(each) for each in (*pset.mapping.values(), gp.Terminal)]

    assert count() == count()


def test_python_threads_share_a_new_evaluator():
    evaluator, population = (
        dn.NumericEvaluator(KOZA, X, X[:, 0], linear_scaling=True),
        trees(KOZA, 300),
    )
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(evaluator.evaluate_many, [population] * 12))
    assert results == [evaluator.evaluate_many(population)] * 12


@pytest.mark.processes
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_process_pools(method):
    evaluator = dn.NumericEvaluator(KOZA, np.tile(X, (20, 1)), np.tile(X[:, 0], 20), threads=2)
    population, toolbox = trees(KOZA, 60, cls=gp.PrimitiveTree), neat_toolbox(KOZA, evaluator)
    expected = evaluator.evaluate_many(population)  # threads have run before the fork
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(toolbox.evaluate, population) == expected


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_an_evaluation_that_would_take_minutes(threads):
    pset = gate_pset(29)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(29), threads=threads)
    population, before = trees(pset, 1000, 8, 8), threading.active_count()
    evaluator(population[0])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    started = time.process_time()
    (timer := threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])).start()
    with pytest.raises(KeyboardInterrupt):
        evaluator.evaluate_many(population)
    timer.join()
    assert time.process_time() - started < 20  # far from a target: the whole takes minutes
    signal.signal(signal.SIGINT, previous)
    assert threading.active_count() <= before


@pytest.mark.processes
def test_an_install_with_nowhere_to_cache(tmp_path):
    """Files stand where the cache folders would go, which stops root too."""
    copy = tmp_path / "deap_neat"
    shutil.copytree(Path(dn.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        (folder / "__pycache__").touch()
    nowhere = str(copy / "__pycache__")
    env = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "HOME": nowhere,
        "XDG_CACHE_HOME": nowhere,
        "NUMBA_CACHE_DIR": "",
    }
    assert "Solved" in python(ROOT / "examples/parity.py", "--inputs", 3, env=env).stdout
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.processes
def test_importing_needs_no_jit_and_allocates_no_large_block():
    script = "import numba, tracemalloc; tracemalloc.start(); from deap_neat import *; "
    script += "now, peak = tracemalloc.get_traced_memory(); print(peak - now)"
    done = python("-c", script, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert int(done.stdout) < 10 * 2**20


@pytest.mark.processes
def test_the_smoke_test_for_emulated_cpus_passes_on_this_one():
    assert python(ROOT / "tests/scripts/smoke.py").stdout == f"Passed on {platform.machine()}\n"
