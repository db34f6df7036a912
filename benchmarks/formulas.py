"""The estimators' accuracy and size beside pyoperon and gplearn, at equal time on one thread."""

import argparse
import re
import time
import warnings

import numpy as np
from common import heading, row
from data_sets import DEVELOPMENT, HELD_OUT, LOGISTIC
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor as GPlearn
from pyoperon.sklearn import SymbolicRegressor as Operon
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split

import deap_neat as dn
from deap_neat import study
from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor

SECONDS = 5
LEVEL = 0.005  # in R²


def ours(X, y, seed, **options):
    model = NeatGPRegressor(time_limit=SECONDS, random_state=seed, **options).fit(X, y)
    return model, len(model.program_)


def new_operon(seconds, seed):
    """Its defaults, with our functions and 5 iterations of Levenberg-Marquardt. Its complexity
    counts a weighted variable as three nodes."""
    return Operon(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,tanh,constant,variable",
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**12,
        max_time=int(seconds),
        random_state=seed,
    )


def operon(X, y, seed):
    model = new_operon(SECONDS, seed).fit(X, y)
    return model, model.stats_["model_complexity"]


def gplearn(X, y, seed):
    extra = {"exp": lambda x: np.exp(np.minimum(x, 100)), "square": np.square, "tanh": np.tanh}
    functions = [
        make_function(function=f, name=name, arity=1, wrap=False) for name, f in extra.items()
    ]
    functions += ["add", "sub", "mul", "div", "sin", "cos", "log", "sqrt"]
    model = GPlearn(
        function_set=functions, metric="rmse", generations=0, warm_start=True, random_state=seed
    )
    started = time.monotonic()
    while time.monotonic() - started < SECONDS:
        model.set_params(generations=model.generations + 1).fit(X, y)
    return model, model._program.length_


def medians(fit, X, y, n_seeds, **options):
    results = []
    for seed in range(n_seeds):
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
        model, size = fit(X_train, y_train, seed, **options)
        predictions = model.predict(X_test)
        results.append(
            (r2_score(y_test, predictions) if np.isfinite(predictions).all() else -np.inf, size)
        )
    return np.median(results, axis=0)


METHODS = {"ours": ours, "pyoperon": operon, "gplearn": gplearn}


def regression(args):
    methods = args.methods
    heading("Data", *(f"Test R²: {m}" for m in methods), *(f"Nodes: {m}" for m in methods))
    table = []
    for name, load in (DEVELOPMENT | HELD_OUT).items():
        if re.search(args.only, name):
            X, y = load(args.uci)
            table.append([medians(METHODS[method], X, y, args.seeds) for method in methods])
            scores, sizes = np.transpose(table[-1])
            row(name, *(f"{score:.4f}" for score in scores), *map(int, sizes))
    scores, sizes = np.transpose(table)
    for k, method in enumerate(methods[1:], start=1):
        is_level = scores[0] >= scores[k] - LEVEL
        is_small = sizes[0] < sizes[k] / 2
        print(
            f"\nOf {len(table)} sets, level with {method} or better on {is_level.sum()}, "
            f"under half its size on {is_small.sum()}, and both on {(is_level & is_small).sum()}."
        )


def policies(args):
    choices = "all", "size", "species", False
    heading("Test R² with optimize_constants", *map(str, choices))
    for name, load in DEVELOPMENT.items():
        scores = (
            medians(ours, *load(args.uci), args.seeds, optimize_constants=c)[0] for c in choices
        )
        row(name, *(f"{score:.4f}" for score in scores))


def classification(args):
    heading("Data", "Test error", "The paper's neat-GP", "Nodes", "The paper's")
    for name in filter(re.compile(args.only).search, dn.problems.CLASSIFICATION):
        results = []
        for seed in range(args.seeds):
            problem = dn.problems.load(name, seed, args.uci)
            model = NeatGPClassifier(random_state=seed).fit(problem.X, problem.y)
            results.append((1 - model.score(problem.X_test, problem.y_test), len(model.program_)))
        error, size = np.median(results, axis=0)
        published = study.PUBLISHED[name]["neat-GP"]
        row(name, error, published[0], size, published[3])


def calibration(args):
    heading("Linear log-odds", "Test log loss over logistic regression's: median", "Worst")
    for name, draw in LOGISTIC.items():
        ratios = []
        for seed in range(args.seeds):
            X, X_test, y, y_test = draw(seed)
            own, logistic = (
                log_loss(y_test, model.fit(X, y).predict_proba(X_test))
                for model in (NeatGPClassifier(random_state=seed), LogisticRegression())
            )
            ratios.append(own / logistic)
        row(name, f"{np.median(ratios):.3f}", f"{max(ratios):.3f}")


PARTS = {part.__name__: part for part in (regression, policies, classification, calibration)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--only", default="", help="a pattern for the names of data sets")
    parser.add_argument(
        "--uci", help="a folder with the UCI files; by default they come from OpenML"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    NeatGPRegressor(generations=7).fit(*DEVELOPMENT["diabetes (real)"](None))  # load the kernels
    PARTS[arguments.part](arguments)
