"""What version 0.2 wrote still opens. The files of 0.1 are tested beside their formats."""

import pickle
import shutil

import numpy as np
import pytest
from deap import gp
from support import ROOT, Min, evolve, neat_toolbox

import deap_neat as dn

DATA = ROOT / "tests" / "data"


def loaded(name):
    return pickle.loads((DATA / name).read_bytes())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_models_predict_and_go_on():
    stored = loaded("models-0.2.pickle")
    X, regressor, classifier = stored["X"], stored["regressor"], stored["classifier"]
    np.testing.assert_allclose(regressor.predict(X), stored["predictions"], rtol=1e-12)
    np.testing.assert_allclose(classifier.predict_proba(X), stored["probabilities"], atol=1e-12)
    assert regressor.to_infix() and classifier.to_infix()
    assert regressor.fit(X, stored["predictions"]).score(X, stored["predictions"]) > 0.999


def keijzer_run(population, ngen, **options):
    pset = dn.primitives.keijzer_set(1)
    toolbox = neat_toolbox(pset, dn.NumericEvaluator(pset, [1.0, 2, 3], [2.0, 6, 12]))
    return evolve(toolbox, population, ngen, **options)


def test_a_population_has_its_fitness_and_evolves():
    population = loaded("population-0.2.pickle")
    pset = dn.primitives.keijzer_set(1)
    for tree in population:
        errors = [gp.compile(tree, pset)(x) - x * (x + 1) for x in (1.0, 2.0, 3.0)]
        assert tree.fitness.values[0] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    best = min(tree.fitness.values for tree in population)
    later, _ = keijzer_run(population, 2)
    assert min(tree.fitness.values for tree in later) <= best


def test_a_checkpoint_resumes(tmp_path):
    path = shutil.copy(DATA / "checkpoint-v2.json", tmp_path)
    fresh = [Min(dn.genNeat(dn.primitives.keijzer_set(1))) for _ in range(12)]
    population, _ = keijzer_run(fresh, 3, checkpoint=path)
    assert list(map(str, population)) == list(map(str, loaded("population-0.2.pickle")))
    _, logbook = keijzer_run(population, 5, checkpoint=path)
    assert logbook.select("gen") == list(range(6))


def test_a_compiled_function():
    assert loaded("function-0.2.pickle")(3) == 10
