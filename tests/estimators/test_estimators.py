"""The scikit-learn estimators."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from deap import gp
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ROOT, run_source

from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor

SMALL = {"population_size": 100, "generations": 8, "random_state": 0}
X = np.random.default_rng(0).uniform(1, 3, (300, 3))
Y = 2.5 * X[:, 0] * X[:, 1] + 7


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([NeatGPRegressor(**SMALL), NeatGPClassifier(**SMALL)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search():
    for estimator, y in (NeatGPRegressor(**SMALL), Y), (NeatGPClassifier(**SMALL), Y > 16):
        grid = {
            f"{type(estimator).__name__.lower()}__optimize_constants": [False, "size", "species"]
        }
        assert (
            GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=2)
            .fit(X, y)
            .best_score_
            > 0.9
        )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_raw_data_and_names_of_any_spelling(dtype):
    frame = pd.DataFrame(X * [1e6, 1e-7, 1], columns=["mass (kg)", "λ", "class"])
    model = NeatGPRegressor(random_state=0, dtype=dtype, generations=30).fit(frame, 1e30 * Y)
    np.testing.assert_allclose(model.predict(frame), 1e30 * Y, rtol=1e-5)
    assert len(model.program_) <= 11
    assert "`mass (kg)`" in model.to_infix()
    assert {symbol.name for symbol in model.to_sympy().free_symbols} == {"mass (kg)", "λ"}
    assert r"\text{mass (kg)}" in model.to_latex()
    np.testing.assert_allclose(run_source(model.to_numpy(), frame), model.predict(frame))
    assert gp.compile(model.program_, model.pset_)(*frame.iloc[0]) == pytest.approx(
        1e30 * Y[0], rel=1e-5
    )


def test_the_front_and_the_choice_on_noisy_data():
    rng = np.random.default_rng(0)
    y = Y + rng.normal(size=len(Y))
    model = NeatGPRegressor(random_state=0, generations=30).fit(X, y)
    sizes, errors = ([entry[key] for entry in model.pareto_front_] for key in ("size", "rmse"))
    assert sizes == sorted(set(sizes))
    assert errors == sorted(errors, reverse=True)
    for entry in model.pareto_front_:
        values = gp.compile(entry["program"], model.pset_)(*X.T)
        assert np.sqrt(np.mean((values - y) ** 2)) == pytest.approx(entry["rmse"])
    assert len(model.program_) <= 9
    assert len(NeatGPRegressor(**SMALL).fit(X, rng.normal(size=len(Y))).program_) == 1


def test_n_jobs_and_global_generators_change_nothing():
    big = np.random.default_rng(0).normal(size=(40_000, 2))
    models = [
        NeatGPRegressor(**SMALL, n_jobs=n).fit(big, np.sin(big[:, 0] * big[:, 1]))
        for n in (1, 3, -1)
    ]
    assert len({(str(model.program_), model.n_evaluations_) for model in models}) == 1


def test_a_rare_class_among_many_rows():
    data = np.random.default_rng(1).normal(size=(4000, 2))
    is_rare = data[:, 0] > 3
    model = NeatGPClassifier(**SMALL).fit(data, is_rare)
    assert model.decision_function(data)[is_rare].min() > np.quantile(
        model.decision_function(data), 0.99
    )


def cube_root(x):
    return np.cbrt(x)


def test_own_functions_and_finite_predictions():
    functions = [cube_root, (np.log, 1), lambda a, b: a * b]
    y = np.cbrt(X[:, 0]) * np.log(X[:, 1])
    model = NeatGPRegressor(functions=functions, linear_scaling=False, random_state=0).fit(X, y)
    assert model.score(X, y) > 1 - 1e-12
    assert model.predict([[1, -1, 1]]) == pytest.approx(y.mean())


def test_classes_of_any_kind_and_pickles():
    data, labels = load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"])[labels]
    model = pickle.loads(pickle.dumps(NeatGPClassifier(**SMALL).fit(data, names)))
    assert (model.predict(data) == names).mean() > 0.93
    np.testing.assert_allclose(model.predict_proba(data).sum(axis=1), 1)
    np.testing.assert_allclose(run_source(model.to_numpy(), data), model.decision_function(data))
    assert len(model.to_infix()) == len(model.pareto_front_) == 3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_models_pickled_by_version_0_1():
    regressor, classifier = pickle.loads((ROOT / "tests/data/models-0.1.pickle").read_bytes())
    np.testing.assert_allclose(regressor.predict(X), Y)
    assert classifier.score(X, Y > 16) > 0.95


def test_a_time_limit_ends_an_open_ended_search(monkeypatch, capsys):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    noise = np.random.default_rng(0).normal(size=len(Y))
    model = NeatGPRegressor(population_size=10, time_limit=150, verbose=True).fit(X, noise)
    assert "149gen" in capsys.readouterr().err
    assert model.n_evaluations_ > 150


@pytest.mark.parametrize(
    "options",
    [
        {"functions": ["nope"]},
        {"functions": []},
        {"population_size": 0},
        {"time_limit": -1},
        {"dtype": int},
        {"optimize_constants": "x"},
    ],
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=r"function|population_size|time_limit|dtype|policy"):
        NeatGPRegressor(**options).fit(X, Y)
