"""The estimators find true laws, print them plainly, and are right under their defaults."""

import numpy as np
import pytest
import sympy
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score

from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor

X = np.random.default_rng(0).uniform(1, 10, (400, 4))
NOISE = np.random.default_rng(1).normal(size=len(X))


def evaluated(text, X):
    """Infix text as plain mathematics."""
    with np.errstate(divide="raise", invalid="raise"):
        return eval(text, vars(np) | {f"x{k}": column for k, column in enumerate(X.T)})


def fitted(X, y, **options):
    return NeatGPRegressor(random_state=0, **options).fit(X, y)


@pytest.mark.parametrize(
    "law",
    [
        "x0 / x1",
        "0.159 * x2 / (x0 * x1**2 * x3)",
        "x0 / (x1 * (x2 + 1))",
        "2.5 * x0 * sin(x1) + 7",
        "70 * x0**0.75",
        "x0**(2 / 3) * x1 - 5 / 3",
        "x0 * sqrt(x1**2 + x2**2)",
        "x0 * exp(-0.3 * x1 * x2 / x3)",
        "1e-200 * (x0 * x1 + x2)",
    ],
)
def test_a_law_is_printed_as_it_was_written(law):
    assert fitted(X, evaluated(law, X)).to_infix() == law


def test_noise_leaves_no_offset_and_no_odd_exponent():
    y = evaluated("x0 * x1**2 / (x2 + x3)", X)
    model = fitted(X, y + 0.01 * y.std() * NOISE, generations=30)
    assert model.to_infix() == "x0 * x1**2 / (x2 + x3)"


def test_even_powers_of_columns_with_both_signs():
    signed = X[:, :2] - 5.5
    y = evaluated("x1 / (x0**4 + 2)", signed)
    models = [NeatGPRegressor(random_state=seed).fit(signed, y) for seed in range(3)]
    for model in models:
        np.testing.assert_allclose(model.predict(signed), y, rtol=1e-9)
    # The CPU's order of summation steers a search, which may then end on a longer equal form.
    assert [model.to_infix() for model in models].count("x1 / (x0**4 + 2)") >= 2


def test_many_small_effects_in_noisy_data_are_collected():
    table = np.random.default_rng(2).normal(size=(3000, 10))
    truth = evaluated("x0 - x1 + x2**2 - x3**2 + x4 * x5 + x6", table)
    model = fitted(table[:400], truth[:400] + NOISE, generations=40, population_size=100)
    assert model.score(table[400:], truth[400:]) > 0.98


def test_few_skewed_rows_give_no_formula_that_runs_away():
    rng = np.random.default_rng(3)
    table = rng.lognormal(size=(2000, 5))
    truth = np.log(table[:, 0]) + np.sqrt(table[:, 1])
    for rows in np.arange(180).reshape(3, -1):
        model = fitted(table[rows], truth[rows] + 0.5 * NOISE[rows], generations=30)
        assert model.score(table, truth) > 0.7


def test_a_fraction_in_an_initial_formula_is_one_constant():
    y = evaluated("x0**(2 / 3) / x1**(1 / 3)", X)
    functions = ["add", "mul", "div", "exp", "log"]
    model = fitted(
        X, y, initial_formulas="x0**(2 / 3) * x1**(-1 / 3)", functions=functions, generations=0
    )
    np.testing.assert_allclose(model.predict(X), y)


def test_exports_are_open_to_calculus():
    model = fitted(X, 3.14159 * X[:, 0] / np.sqrt(X[:, 1]))
    expression = model.to_sympy()
    x0, x1 = sorted(expression.free_symbols, key=str)
    assert expression.diff(x1) == -3.14159 / 2 * x0 / x1 ** sympy.Rational(3, 2)
    assert sympy.solve(expression - 3.14159, x0) == [sympy.sqrt(x1)]
    assert model.to_latex(digits=3) == r"\frac{3.14 x_{0}}{\sqrt{x_{1}}}"


def test_no_formula_needs_a_protection():
    signed = np.column_stack((X[:, 0] - 5.5, np.floor(X[:, 1] / 4)))
    model = fitted(signed, np.log(abs(signed[:, 0])) + signed[:, 1] + 0.1 * NOISE, generations=20)
    assert model.score(signed, np.log(abs(signed[:, 0])) + signed[:, 1]) > 0.99
    for k, entry in enumerate(model.pareto_front_):
        values = evaluated(entry["formula"], signed)
        np.testing.assert_allclose(model.choose(k).predict(signed), values, atol=1e-9)


def test_text_predicts_as_the_model_does_on_unix_times():
    times = 1.7e9 + 1e4 * X[:, :1]
    y = (X[:, 0] - 4) ** 2 + 0.1 * NOISE
    model = fitted(times, y, generations=15)
    assert r2_score(y, evaluated(model.to_infix(), times)) > 0.999
    for k, entry in enumerate(model.pareto_front_):
        values = evaluated(entry["formula"], times)
        np.testing.assert_allclose(model.choose(k).predict(times), values, atol=1e-5)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_guard_against_poles_spares_true_laws(noise):
    temperatures = 288 + 2.2 * X[:, 1]
    on_a_curve = np.column_stack((X[:, 0], temperatures / X[:, 0]))
    both_signs = X[:, :1] - 5.5
    for data, law in (on_a_curve, "x0 * x1"), (both_signs, "1 / x0"):
        y = evaluated(law, data)
        assert fitted(data, y + noise * y.std() * NOISE, generations=10).to_infix() == law


def test_a_narrow_peak():
    wavelengths = 370 + 33 * X[:, :1]
    y = np.exp(-((wavelengths[:, 0] - 532) ** 2) / 72)
    assert fitted(wavelengths, y).to_infix(digits=3) == "exp(-0.0139 * (x0 - 532)**2)"


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_loss_is_that_of_logistic_regression_where_that_is_true(n_classes):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(21_000, 3))
    scores = (data @ [[0, 1.5, -1], [0, -1, 0], [0, 0.5, 2]] + [0, -4.3, 0])[:, :n_classes]
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    ours, logistic = (
        log_loss(labels[1000:], model.fit(data[:1000], labels[:1000]).predict_proba(data[1000:]))
        for model in (NeatGPClassifier(generations=15, random_state=0), LogisticRegression())
    )
    assert ours < 1.03 * logistic


def test_every_entry_of_a_classifiers_front_gives_log_odds():
    labels = special.expit(X[:, 0] - X[:, 1] + 1) > special.ndtr(NOISE)
    model = NeatGPClassifier(generations=10, random_state=0).fit(X, labels)
    for entry in model.pareto_front_:
        model.program_ = entry["program"]
        assert log_loss(labels, model.predict_proba(X)) == pytest.approx(entry["loss"])
    assert model.score(X, labels) > 0.85
