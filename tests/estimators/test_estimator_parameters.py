"""The estimators' losses, starts, limits and ways to stop."""

import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from deap import gp
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score
from support import ROOT

from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor, options

SMALL = {"population_size": 100, "generations": 8, "random_state": 0}
X = np.random.default_rng(0).uniform(1, 3, (300, 3))
Y = 2.5 * X[:, 0] * X[:, 1] + 7
NOISE = np.random.default_rng(1).normal(size=len(X))
HARD = np.sin(3 * X[:, 0] * np.exp(np.cos(2 * X[:, 1]))) + X[:, 2]


def mean_absolute_error(y, predictions):
    return np.abs(y - predictions).mean()


@pytest.mark.parametrize(
    "loss", ["absolute", "huber", mean_absolute_error, lambda y, p: np.abs(y - p)]
)
def test_robust_losses_see_through_outliers(loss):
    y = Y + 0.05 * NOISE
    y[:6] += 1000
    model = NeatGPRegressor(loss=loss, generations=12, random_state=0).fit(X, y)
    assert model.score(X, Y) > 0.999


def test_a_users_loss_is_what_is_minimised():
    def pinball(y, predictions):
        return np.maximum(0.9 * (y - predictions), 0.1 * (predictions - y))

    y = Y + NOISE
    model = NeatGPRegressor(loss=pinball, **SMALL).fit(X, y)
    assert np.mean(model.predict(X) > y) == pytest.approx(0.9, abs=0.03)
    [entry] = [each for each in model.pareto_front_ if each["program"] is model.program_]
    assert entry["loss"] == pytest.approx(pinball(y, model.predict(X)).mean())


@pytest.mark.parametrize("loss", ["cubed", 3, r2_score, lambda y, p: np.zeros(2)])
def test_bad_losses(loss):
    with pytest.raises(ValueError, match="loss must"):
        NeatGPRegressor(loss=loss).fit(X, Y)


@pytest.mark.parametrize(
    ("tuned", "start"),
    [
        (True, "sin(2.9 * `mass (kg)` * exp(cos(2 * t))) + 1.2 * x2"),
        (False, "4 * (sin(3 * `mass (kg)` * exp(cos(2 * t))) + c) - 1"),
    ],
)
def test_initial_formulas(tuned, start):
    frame = pd.DataFrame(X, columns=["mass (kg)", "t", "c"])
    model = NeatGPRegressor(generations=0, optimize_constants=tuned, initial_formulas=["t", start])
    np.testing.assert_allclose(model.fit(frame, HARD).predict(frame), HARD, atol=1e-9)
    again = clone(model).set_params(initial_formulas=model.to_infix())
    np.testing.assert_allclose(again.fit(frame, HARD).predict(frame), HARD, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x0 +", "cannot read"),
        ("x7", "not among the columns"),
        ("erf(x0)", "not among the functions"),
        ("tan(x0)", "not among the functions"),
        ("sin(x0, x1)", "takes 1 arguments"),
        ("x0^2", r"with \*\*"),
        ("x0.real", "is not a number"),
        ("log(x0 - 2)", "not defined on every row"),
        (" + ".join(f"sin({k} * x0)" for k in range(1, 20)), "max_size"),
        ("-" * 1000 + "x0", "cannot read"),
        ("x0+" * 10_000, "at most"),
    ],
    ids=range(11),
)
def test_bad_initial_formulas(text, reason):
    with pytest.raises(ValueError, match=reason):
        NeatGPRegressor(initial_formulas=[text]).fit(X, Y)


@pytest.mark.parametrize("is_set_at_first", [True, False])
def test_a_warm_start_loses_nothing(is_set_at_first):
    model = NeatGPRegressor(**SMALL, warm_start=is_set_at_first).fit(X, HARD)
    for generations in 0, 0, 12:
        best = min(model.pareto_front_, key=lambda entry: entry["description_length"])
        model = pickle.loads(pickle.dumps(model))
        model.set_params(warm_start=True, generations=generations).fit(X, HARD)
        as_short = best["description_length"] + 1 / len(X)  # a nat, for another way to write it
        assert any(  # a front drops what a smaller and more accurate formula dominates
            entry["description_length"] < as_short
            or (entry["size"] <= best["size"] and entry["rmse"] <= best["rmse"])
            for entry in model.pareto_front_
        )
    with pytest.raises(ValueError, match="features"):
        model.fit(X[:, :2], HARD)


def test_a_classifiers_warm_start():
    data, labels = load_iris(return_X_y=True)
    model = NeatGPClassifier(**SMALL, warm_start=True).fit(data, labels)
    assert model.fit(data, labels).score(data, labels) > 0.93
    with pytest.raises(ValueError, match="classes"):
        model.fit(data, labels + 1)


def test_a_callback_watches_and_stops_the_search():
    logs = []

    def report(front, logbook):
        logs.append(logbook)
        assert logbook[-1]["formula"] in [entry["formula"] for entry in front]
        return len(logbook) == 8

    watched = NeatGPRegressor(**SMALL | {"generations": 100}, callback=report).fit(X, HARD)
    assert logs[-1].select("gen") == list(range(8))
    assert watched.program_ == NeatGPRegressor(**SMALL | {"generations": 7}).fit(X, HARD).program_


def press_ctrl_c(front, logbook):
    if len(logbook) == 3:
        signal.raise_signal(signal.SIGINT)


def raise_an_interrupt(front, logbook):
    raise KeyboardInterrupt


@pytest.mark.parametrize("interrupt", [press_ctrl_c, raise_an_interrupt])
def test_ctrl_c_keeps_the_best_so_far(interrupt, caplog):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        data, labels = load_iris(return_X_y=True)
        for kind, inputs, y in (NeatGPRegressor, X, Y + NOISE), (NeatGPClassifier, data, labels):
            model = kind(generations=10**6, callback=interrupt, random_state=0).fit(inputs, y)
            assert model.score(inputs, y) > 0.9
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert "Interrupted" in caplog.text


def nesting(tree):
    depths = []
    for node in reversed(tree):
        below = max((depths.pop() for _ in range(node.arity)), default=0)
        depths.append(below + (node.arity > 0 and node.name not in ("add", "sub", "mul", "div")))
    return depths[0]


@pytest.mark.parametrize("limit", [0, 1])
def test_limits_hold_for_the_whole_front(limit):
    functions = ["add", "mul", "div", "sin", "square"]
    y = np.sin(2 * np.sin(3 * X[:, 0])) + X[:, 1]
    limits = {"max_nesting": limit, "max_size": 14, "functions": functions}
    model = NeatGPRegressor(generations=12, random_state=0, **limits).fit(X, y)
    programs = [entry["program"] for entry in model.pareto_front_]
    assert max(map(nesting, programs)) == limit
    assert max(map(len, programs)) <= 14 + 4
    assert {node.name for tree in programs for node in tree if node.arity} <= set(functions)


def test_choosing_another_entry():
    model = NeatGPRegressor(**SMALL).fit(X, HARD)
    front = model.pareto_front_
    assert model.choose(-1).to_infix() == front[-1]["formula"]
    assert model.choose(max_size=front[2]["size"] - 1).program_ is front[1]["program"]
    for arguments in {}, {"index": 99}, {"max_size": 0}, {"index": 0, "max_size": 9}:
        with pytest.raises(ValueError, match=r"entry|nodes"):
            model.choose(**arguments)
    classifier = NeatGPClassifier(**SMALL).fit(*load_iris(return_X_y=True))
    assert len(classifier.choose(0, label=2).program_[2]) == 1
    with pytest.raises(ValueError, match="label"):
        classifier.choose(0)


def test_a_tree_from_elsewhere_is_exported_with_its_protections():
    model = NeatGPRegressor(**SMALL).fit(X, Y)
    model.program_ = gp.PrimitiveTree.from_string("div(x0, sub(x1, x1))", model.pset_)
    assert model.to_infix() == "div(x0, x1 - x1)"


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 1), (3, 3), (-1, 8), (-2, 7), (-20, 1)])
def test_n_jobs_means_what_it_does_in_scikit_learn(n_jobs, threads, monkeypatch):
    monkeypatch.setattr(options, "available_threads", lambda: 8)
    assert options.options_of(NeatGPRegressor(n_jobs=n_jobs)).threads == threads


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_models_of_version_0_1_predict_export_and_clone_as_they_did():
    data, labels = load_iris(return_X_y=True)
    for model, outputs, text in pickle.loads((ROOT / "tests/data/iris-0.1.pickle").read_bytes()):
        predict = getattr(model, "predict_proba", model.predict)
        np.testing.assert_allclose(predict(data[::10]), outputs, rtol=1e-12)
        assert model.to_infix() == text
        assert clone(model).fit(data, labels).score(data, labels) > 0.9
        assert model.set_params(warm_start=True).fit(data, labels).score(data, labels) > 0.9
