"""The estimators on tables of data: the regressor beside pyoperon and gplearn at equal time, and
the classifier beside the paper's neat-GP and logistic regression."""

import argparse
import functools
import itertools
import re
import warnings

import fits
import numpy as np
import regressors
from common import heading, row
from data_sets import LOGISTIC, REGRESSION
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split

import deap_neat as dn
from deap_neat import study
from deap_neat.estimators import NeatGPClassifier

SECONDS = 5
LEVEL = 0.005  # in R²
METHODS = {"ours": regressors.ours, "pyoperon": regressors.operon, "gplearn": regressors.gplearn}


def chosen(names, args):
    return [name for name in names if re.search(args.only, name)]


def on_each_seed(fit, names, args):
    cases = [{"data": name, "seed": seed} for name in names for seed in range(args.seeds)]
    return fits.results_of(fit, cases, args)


def median(results, measure, **wanted):
    return float(np.median([result[measure] for result in fits.select(results, **wanted)]))


def fit_regressor(uci, data, method, seed):
    X_train, X_test, y_train, y_test = train_test_split(*REGRESSION[data](uci), random_state=seed)
    model, size = METHODS[method](X_train, y_train, SECONDS, seed)
    predictions = model.predict(X_test)
    score = r2_score(y_test, predictions) if np.isfinite(predictions).all() else -np.inf
    return {"score": float(score), "size": size}


def regression(args):
    names = chosen(REGRESSION, args)
    methods = args.methods
    cases = [
        {"data": name, "method": method, "seed": seed}
        for seed, name, method in itertools.product(range(args.seeds), names, methods)
    ]
    if "ours" in methods:
        regressors.load_our_kernels()
    results = fits.results_of(functools.partial(fit_regressor, args.uci), cases, args)
    scores, sizes = (
        np.array([[median(results, measure, data=n, method=m) for m in methods] for n in names])
        for measure in ("score", "size")
    )
    heading("Data", *(f"Test R²: {m}" for m in methods), *(f"Nodes: {m}" for m in methods))
    for name, its_scores, its_sizes in zip(names, scores, sizes, strict=True):
        row(name, *(f"{score:.4f}" for score in its_scores), *its_sizes)
    heading(f"Of {len(names)} sets", f"Within {LEVEL} in R², or better", "Under half its nodes")
    for k, method in enumerate(methods[1:], start=1):
        is_level = scores[:, 0] >= scores[:, k] - LEVEL
        is_small = sizes[:, 0] < sizes[:, k] / 2
        row(f"{methods[0].capitalize()} against {method}", is_level.sum(), is_small.sum())


def fit_classifier(uci, data, seed):
    problem = dn.problems.load(data, seed, uci)
    model = NeatGPClassifier(random_state=seed).fit(problem.X, problem.y)
    return {"error": 1 - model.score(problem.X_test, problem.y_test), "size": len(model.program_)}


def classification(args):
    names = chosen(dn.problems.CLASSIFICATION, args)
    results = on_each_seed(functools.partial(fit_classifier, args.uci), names, args)
    heading("Data", "Test error", "The paper's neat-GP", "Nodes", "The paper's")
    for name in names:
        published = study.PUBLISHED[name]["neat-GP"]
        error = median(results, "error", data=name)
        row(name, error, published[0], median(results, "size", data=name), published[3])


def fit_beside_logistic_regression(data, seed):
    X, X_test, y, y_test = LOGISTIC[data](seed)
    own, logistic = (
        log_loss(y_test, model.fit(X, y).predict_proba(X_test))
        for model in (NeatGPClassifier(random_state=seed), LogisticRegression())
    )
    return {"ratio": own / logistic}


def calibration(args):
    names = chosen(LOGISTIC, args)
    results = on_each_seed(fit_beside_logistic_regression, names, args)
    heading("Linear log-odds", "Test log loss over logistic regression's: median", "Worst")
    for name in names:
        ratios = [result["ratio"] for result in fits.select(results, data=name)]
        row(name, f"{np.median(ratios):.3f}", f"{max(ratios):.3f}")


PARTS = {part.__name__: part for part in (regression, classification, calibration)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--only", default="", help="a pattern for the names of data sets")
    parser.add_argument(
        "--uci", help="a folder with the UCI files; by default they come from OpenML"
    )
    fits.add_arguments(parser)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    PARTS[arguments.part](arguments)
