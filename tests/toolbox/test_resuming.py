"""Checkpoints of runs whose `evaluate` draws or edits, and on unusual machines."""

import copy
import errno
import fcntl
import json
import os
import random

import numpy as np
import pytest
from support import ROOT, Min, arithmetic_pset, evolve, neat_toolbox, python, trees

import deap_neat as dn

PSET, X = arithmetic_pset(1), np.linspace(-1, 1, 20)
EVALUATOR = dn.NumericEvaluator(PSET, X, 2.7 * X**2)


def run(evaluate, ngen, path, map_=map, **options):
    random.seed(0)
    toolbox = neat_toolbox(PSET, evaluate)
    toolbox.register("map", map_)
    population, _ = evolve(toolbox, trees(PSET, 40), ngen, checkpoint=path, **options)
    return [(str(tree), tree.fitness.values) for tree in population]


@pytest.mark.parametrize("map_", [map, dn.scoop_map])
def test_a_checkpoint_leaves_the_users_generator_alone(map_, tmp_path):
    def outcome(path):
        generator = np.random.default_rng(0)

        def evaluate(tree):
            return (len(tree) + generator.random() + random.random(),)

        return run(evaluate, 8, path, map_)

    assert outcome(tmp_path / "run") == outcome(None)


def test_an_evaluate_that_tunes_constants_resumes(tmp_path):
    def evaluate(tree):
        for k, node in enumerate(tree):
            if isinstance(getattr(node, "value", None), float):
                tree[k] = copy.copy(node)
                tree[k].value += 0.1
        return EVALUATOR(tree)

    run(evaluate, 4, tmp_path / "run")
    assert run(evaluate, 8, tmp_path / "run") == run(evaluate, 8, None)


@pytest.mark.parametrize("place", [1, 17, 38])
def test_an_edit_that_touches_one_noisy_fitness_is_noticed(place, tmp_path):
    def noisy(tree):
        return (len(tree) + random.random(),)

    text, _ = run(noisy, 3, tmp_path / "run")[place]
    resumed = run(lambda tree: (noisy(tree)[0] + 1e3 * (str(tree) == text),), 3, tmp_path / "run")
    assert resumed[place][1][0] > 1e3


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.Philox, np.random.SFC64])
def test_any_global_bit_generator_resumes(bits, tmp_path):
    def outcome(ngen, path):
        np.random.set_bit_generator(bits(1))
        return run(lambda tree: (len(tree) + np.random.random(),), ngen, path)

    original = np.random.get_bit_generator()
    try:
        outcome(3, tmp_path / "run")
        assert outcome(6, tmp_path / "run") == outcome(6, None)
    finally:
        np.random.set_bit_generator(original)
    with pytest.raises(ValueError, match=f"generator was a '{bits.__name__}'"):
        run(EVALUATOR, 7, tmp_path / "run")


def test_a_file_system_without_locks(monkeypatch, caplog, tmp_path):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr("portalocker.portalocker.LOCKER", unsupported)
    run(EVALUATOR, 2, tmp_path / "run")
    assert "cannot be locked" in caplog.text
    assert run(EVALUATOR, 4, tmp_path / "run") == run(EVALUATOR, 4, None)


KILLED_WITH_A_CHILD = """
import os, sys
from deap_neat.toolbox.run_lock import RunLock
path, (ready, tell_ready), (done, tell_done) = sys.argv[1], os.pipe(), os.pipe()
if not (owner := os.fork()):
    lock = RunLock(path)
    lock.__enter__()
    if not os.fork():  # a worker, which outlives the run
        os.close(tell_done)
        os.write(tell_ready, b"!")
        os.read(done, 1)
    os._exit(0)
os.read(ready, 1)
os.waitpid(owner, 0)
with RunLock(path):
    print("free")
"""


@pytest.mark.processes
def test_a_forked_worker_does_not_keep_the_lock(tmp_path):
    assert python("-c", KILLED_WITH_A_CHILD, tmp_path / "run").stdout == "free\n"


def test_a_version_2_run_varies_every_child_and_has_no_size_limit(tmp_path):
    path = tmp_path / "run"
    text = (ROOT / "tests/data/checkpoint-v2.json").read_text()
    assert '"cxpb":0.7' in text
    path.write_text(text.replace('"cxpb":0.7', '"cxpb":0.0'))
    pset, mutants = dn.primitives.keijzer_set(1), []
    toolbox = neat_toolbox(pset, dn.NumericEvaluator(pset, [1.0, 2, 3], [2.0, 6, 12]))
    toolbox.register("mutate", lambda tree: (mutants.append(tree), (tree,))[1])
    for ngen in 5, 7:  # also once it has been saved as version 3
        population = [Min(dn.genNeat(pset)) for _ in range(12)]
        dn.eaNeat(population, toolbox, 0.0, 0.3, ngen, verbose=False, checkpoint=path)
        assert len(mutants) == 12 * (ngen - 3)
        assert json.loads(path.read_text())["settings"]["limit_size"] is False
