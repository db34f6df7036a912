"""How many known laws the regressor recovers from 1,000 rows, beside pyoperon, on one thread.

A law is recovered if the error on fresh rows is under 1e-9 of y's spread. With noise, the formula's
constants are first fitted again on clean rows. pyoperon's always are, since it works in float32.
"""

import argparse
import ast
import csv
import functools
import itertools
import re
import time
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import fits
import numpy as np
import regressors
from common import heading, row
from scipy.optimize import least_squares

ROWS = 1000
TOLERANCE = 1e-9
OWN_LAWS = Path(__file__).with_name("other_laws.csv")
MATHEMATICS = {"pi": np.pi, "ln": np.log} | {
    name: getattr(np, name)
    for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "arcsin", "arccos")
}


class Law(NamedTuple):
    name: str
    #: Over x0, x1 and so on.
    formula: str
    lows: list[float]
    highs: list[float]

    def draw(self, rng):
        X = rng.uniform(self.lows, self.highs, (ROWS, len(self.lows)))
        return X, Formula(self.formula)(X)


def read_laws(path):
    """Each line has a name, a formula, and `name:low:high` for each input."""
    laws = []
    for line in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        inputs = [each.split(":") for each in line["ranges"].split()]
        columns = {name: f"x{k}" for k, (name, _, _) in enumerate(inputs)}
        formula = re.sub(r"\w+", lambda word, c=columns: c.get(word[0], word[0]), line["formula"])
        lows = [float(low) for _, low, _ in inputs]
        highs = [float(high) for _, _, high in inputs]
        laws.append(Law(line["name"], formula, lows, highs))
    return laws


def is_number(node):
    return isinstance(node, ast.Constant)


class Formula(ast.NodeTransformer):
    """Infix text as a function of the rows and of its constants. Whole exponents stay fixed."""

    def __init__(self, text):
        tree = ast.parse(text, mode="eval")
        self.size = self.count(tree.body)
        self.constants = []
        self.code = compile(ast.fix_missing_locations(self.visit(tree)), "formula", "eval")

    def count(self, node):
        """Nodes, as in our trees: a square is one, and so is a negative number."""
        if isinstance(node, ast.BinOp):
            is_square = isinstance(node.op, ast.Pow) and ast.unparse(node.right) == "2"
            return 1 + self.count(node.left) + (0 if is_square else self.count(node.right))
        if isinstance(node, ast.UnaryOp):
            return self.count(node.operand) + (not is_number(node.operand))
        return 1 + sum(map(self.count, node.args)) if isinstance(node, ast.Call) else 1

    def visit_BinOp(self, node):
        if isinstance(node.op, ast.Pow) and is_number(node.right) and node.right.value % 1 == 0:
            return ast.BinOp(self.visit(node.left), node.op, node.right)
        return self.generic_visit(node)

    def visit_Constant(self, node):
        self.constants.append(float(node.value))
        return ast.Name(f"c{len(self.constants) - 1}", ast.Load())

    def __call__(self, X, factors=1.0):
        names = {f"x{k}": column for k, column in enumerate(X.T)}
        names |= {f"c{k}": value for k, value in enumerate(np.multiply(self.constants, factors))}
        return eval(self.code, MATHEMATICS | names) + np.zeros(len(X))

    def refit(self, X, y):
        def residuals(factors):
            return np.nan_to_num((self(X, factors) - y) / y.std(), nan=1e6).clip(-1e6, 1e6)

        if self.constants:
            ones = np.ones(len(self.constants))
            tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
            self.constants *= least_squares(residuals, ones, method="lm", max_nfev=600, **tight).x


def ours(X, y, seconds, seed):
    model, size = regressors.ours(X, y, seconds, seed)
    return model.to_infix(), size


def operon(X, y, seconds, seed):
    """It stops once it fits as well as float32 can."""
    model, size = regressors.operon(X, y, seconds, seed, epsilon=1e-11)
    names = [f"x{k}" for k in range(X.shape[1])]
    return model.get_model_string(model.model_, precision=30, names=names).replace("^", "**"), size


METHODS = {"ours": ours, "pyoperon": operon}


def attempt(laws, name, method, noise, limit, seed):
    law = laws[name]
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    X, y = law.draw(rng)
    started = time.perf_counter()
    text, size = METHODS[method](X, y + noise * y.std() * rng.normal(size=ROWS), limit, seed)
    taken = time.perf_counter() - started
    formula = Formula(text)
    if noise or method != "ours":
        formula.refit(X, y)
    X, y = law.draw(rng)
    error = float(np.sqrt(np.mean((formula(X) - y) ** 2)) / y.std())
    size_ratio = size / Formula(law.formula).size
    return {"error": error, "size_ratio": size_ratio, "seconds": taken, "formula": text}


def summary(results):
    n_recovered = sum(result["error"] < TOLERANCE for result in results)
    return (
        f"{n_recovered} of {len(results)} ({n_recovered / len(results):.0%})",
        float(np.median([result["size_ratio"] for result in results])),
        float(np.median([result["seconds"] for result in results])),
    )


def main(args):
    files = [*(sorted(args.folder.glob("*.csv")) if args.folder else []), OWN_LAWS]
    sets = {
        path.stem: [
            law for law in read_laws(path) if re.search(args.only, f"{path.stem} {law.name}")
        ]
        for path in files
    }
    laws = {law.name: law for each in sets.values() for law in each}
    cases = [
        {"name": name, "method": method, "noise": noise, "limit": args.seconds, "seed": args.seed}
        for noise, name, method in itertools.product(args.noise, laws, args.methods)
    ]
    if "ours" in args.methods:
        regressors.load_our_kernels()
    results = fits.results_of(functools.partial(attempt, laws), cases, args)
    heading("Laws", "Noise", "Method", "Recovered", "Median size over the law's", "Median seconds")
    for noise, title, method in itertools.product(args.noise, sets, args.methods):
        group = fits.select(results, noise=noise, method=method)
        if group := [result for result in group if laws[result["name"]] in sets[title]]:
            row(title.replace("_", " ").capitalize(), f"{noise:.0%}", method, *summary(group))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="with more CSV files of laws")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--noise", nargs="+", type=float, default=[0, 0.01], help="of y's spread")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names of files and laws")
    fits.add_arguments(parser)
    warnings.simplefilter("ignore")
    main(parser.parse_args())
