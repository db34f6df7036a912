"""The estimators' accuracy and size beside pyoperon and gplearn, at equal time on one thread."""

import argparse
import time
import warnings

import numpy as np
from common import heading, row
from data_sets import DEVELOPMENT, HELD_OUT
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor as GPlearn
from pyoperon.sklearn import SymbolicRegressor as Operon
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

import deap_neat as dn
from deap_neat import study
from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor

SECONDS = 5


def ours(X, y, seed, **options):
    model = NeatGPRegressor(time_limit=SECONDS, random_state=seed, **options).fit(X, y)
    return model, len(model.program_)


def operon(X, y, seed):
    """Its defaults, with our functions and 5 iterations of Levenberg-Marquardt. Its complexity
    counts a weighted variable as three nodes."""
    model = Operon(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,tanh,constant,variable",
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**12,
        max_time=SECONDS,
        random_state=seed,
    ).fit(X, y)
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


def regression(sets, args):
    heading("Data", "Test R²: ours", "pyoperon", "gplearn", "Nodes: ours", "pyoperon", "gplearn")
    table = []
    for name, load in sets.items():
        X, y = load(args.uci)
        scores, sizes = np.transpose(
            [medians(fit, X, y, args.seeds) for fit in (ours, operon, gplearn)]
        )
        row(name, *(f"{score:.4f}" for score in scores), *map(int, sizes))
        table.append(
            (scores[0] >= scores[1] - 0.005, sizes[0] <= sizes[1] / 2, scores[0] > scores[2])
        )
    is_level, is_small, beats_gplearn = np.transpose(table)
    print(
        f"\nOf {len(table)} sets: level with pyoperon or better on {is_level.sum()}, "
        f"at most half its size "
        f"on {is_small.sum()}, both on {(is_level & is_small).sum()}; "
        f"ahead of gplearn on {beats_gplearn.sum()}."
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
    for name in dn.problems.CLASSIFICATION:
        results = []
        for seed in range(args.seeds):
            problem = dn.problems.load(name, seed, args.uci)
            model = NeatGPClassifier(random_state=seed).fit(problem.X, problem.y)
            results.append((1 - model.score(problem.X_test, problem.y_test), len(model.program_)))
        (error, size), published = np.median(results, axis=0), study.PUBLISHED[name]["neat-GP"]
        row(name, error, published[0], size, published[3])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["regression", "development", "policies", "classification"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--uci", help="a folder with the UCI files; by default they come from OpenML"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    NeatGPRegressor(generations=2).fit(*DEVELOPMENT["diabetes (real)"](None))  # load the kernels
    if arguments.part in ("regression", "development"):
        regression(DEVELOPMENT | (HELD_OUT if arguments.part == "regression" else {}), arguments)
    else:
        {"policies": policies, "classification": classification}[arguments.part](arguments)
