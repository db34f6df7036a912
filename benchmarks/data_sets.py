"""Data for the estimators' benchmark."""

from pathlib import Path

import numpy as np
from sklearn import datasets

import deap_neat as dn


def generated(function, low, high, n_inputs, noise, n_rows=1000):
    def make(_):
        rng = np.random.default_rng(0)
        X = rng.uniform(low, high, (n_rows, n_inputs))
        y = function(*X.T)
        return X, y + noise * y.std() * rng.normal(size=n_rows)

    return make


def one_column_from_the_rest(load, column):
    def make(folder):
        X = load(folder)
        return np.delete(X, column, axis=1), X[:, column]

    return make


def uci(name):
    return lambda folder: dn.problems.load_uci(name, folder and Path(folder))[0]


REGRESSION = {
    "diabetes (real)": lambda _: datasets.load_diabetes(return_X_y=True, scaled=False),
    "wine: proline (real)": one_column_from_the_rest(lambda _: datasets.load_wine().data, 12),
    "breast tumours: concavity (real)": one_column_from_the_rest(
        lambda _: datasets.load_breast_cancer().data[:, :10], 6
    ),
    "Friedman 1 (noisy)": lambda _: datasets.make_friedman1(1000, noise=1, random_state=0),
    "Friedman 3 (noisy)": lambda _: datasets.make_friedman3(1000, noise=0.05, random_state=0),
    "Pagie-1 (exact)": generated(lambda x, y: 1 / (1 + x**-4) + 1 / (1 + y**-4), -5, 5, 2, 0),
    "Vladislavleva-1 (exact)": generated(
        lambda x, y: np.exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2), 0.3, 4, 2, 0
    ),
    "iris: petal width (real)": one_column_from_the_rest(lambda _: datasets.load_iris().data, 3),
    "Pima: glucose (real)": one_column_from_the_rest(uci("pima"), 1),
    "Parkinson's: HNR (real)": one_column_from_the_rest(uci("parkinsons"), 15),
    "Friedman 2 (noisy)": lambda _: datasets.make_friedman2(1000, noise=50, random_state=0),
    "damped oscillator (noisy)": generated(
        lambda a, t, w: a * np.exp(-0.4 * t) * np.cos(w * t), 0.5, 3, 3, 0.1
    ),
    "Keijzer-11 (exact)": generated(lambda x, y: x * y + np.sin((x - 1) * (y - 1)), -3, 3, 2, 0),
    "relativistic momentum (exact)": generated(
        lambda m, v, c: m * v / np.sqrt(1 - (v / (c + 2.2)) ** 2), 1, 3, 3, 0, 5000
    ),
}


def logistic(n_rows, intercept, slopes):
    """Classes whose log-odds are linear. The function gives X, X_test, y and y_test for a seed."""

    def draw(seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows + 100_000, len(slopes)))
        y = rng.logistic(size=len(X)) < intercept + X @ slopes
        return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]

    return draw


LOGISTIC = {
    "500 rows, 3 columns, 5% positive": logistic(500, -3.8, [1, -1, 0.5]),
    "1,000 rows, 5 columns, 5% positive": logistic(1000, -4.3, [1.5, -1, 0.5, 0, 0]),
    "2,000 rows, 10 columns, 5% positive": logistic(2000, -4.5, np.linspace(-1, 1, 10)),
    "300 rows, 4 columns, 50% positive": logistic(300, 0, [1, -0.5, 0.3, 0.2]),
}
