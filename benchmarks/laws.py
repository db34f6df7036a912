"""How many known laws the regressor recovers from 1,000 rows, beside pyoperon, on one thread.

A law is recovered if the error on fresh rows is under 1e-9 of y's spread. With noise, the formula's
constants are first fitted again on clean rows. pyoperon's always are, since it works in float32.
"""

import argparse
import ast
import csv
import json
import re
import time
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import heading, row
from scipy.optimize import least_squares

from deap_neat.estimators import NeatGPRegressor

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
    model = NeatGPRegressor(time_limit=seconds, random_state=seed).fit(X, y)
    return model.to_infix(), len(model.program_)


def operon(X, y, seconds, seed):
    """As in formulas.py. It stops once it fits as well as float32 can."""
    from formulas import new_operon

    model = new_operon(seconds, seed).set_params(epsilon=1e-11).fit(X, y)
    names = [f"x{k}" for k in range(X.shape[1])]
    text = model.get_model_string(model.model_, precision=30, names=names)
    return text.replace("^", "**"), model.stats_["model_complexity"]


METHODS = {"ours": ours, "pyoperon": operon}


def attempt(law, method, noise, seconds, seed):
    rng = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
    X, y = law.draw(rng)
    started = time.perf_counter()
    text, size = METHODS[method](X, y + noise * y.std() * rng.normal(size=ROWS), seconds, seed)
    taken = time.perf_counter() - started
    formula = Formula(text)
    if noise or method != "ours":
        formula.refit(X, y)
    X, y = law.draw(rng)
    error = float(np.sqrt(np.mean((formula(X) - y) ** 2)) / y.std())
    size_ratio = size / Formula(law.formula).size
    return {"error": error, "size_ratio": size_ratio, "seconds": taken, "formula": text}


def summarise(results):
    heading("Laws", "Noise", "Method", "Recovered", "Median size / the law's", "Median seconds")
    groups = {}
    for result in results:
        groups.setdefault((result["set"], result["noise"], result["method"]), []).append(result)
    for (name, noise, method), group in sorted(groups.items()):
        n_recovered = sum(result["error"] < TOLERANCE for result in group)
        row(
            name,
            f"{noise:.0%}",
            method,
            f"{n_recovered} of {len(group)} ({n_recovered / len(group):.0%})",
            float(np.median([result["size_ratio"] for result in group])),
            float(np.median([result["seconds"] for result in group])),
        )


def main(args):
    files = [*(sorted(args.folder.glob("*.csv")) if args.folder else []), OWN_LAWS]
    lines = args.results.read_text().splitlines() if args.results and args.results.exists() else []
    results = list(map(json.loads, lines))
    keys = [
        {"set": path.stem, "law": law, "method": method, "noise": noise}
        for method in args.methods
        for noise in args.noise
        for path in files
        for law in read_laws(path)
        if re.search(args.only, f"{path.stem} {law.name}")
    ]
    deadline = time.monotonic() + args.stop_after
    warm_up = np.random.default_rng(0).uniform(1, 2, (ROWS, 3))
    NeatGPRegressor(generations=7).fit(warm_up[:, :2], warm_up[:, 2])  # loads the kernels
    for key in keys:
        law = key["law"]
        key["law"] = law.name
        if any(key.items() <= result.items() for result in results):
            continue
        if time.monotonic() > deadline:
            break
        result = key | attempt(law, key["method"], key["noise"], args.seconds, args.seed)
        results.append(result)
        verdict = "recovered" if result["error"] < TOLERANCE else f"{result['error']:9.1e}"
        print(f"{law.name:28} {verdict} {result['seconds']:4.1f} s  {result['formula'][:150]}")
        if args.results:
            with args.results.open("a") as file:
                print(json.dumps(result), file=file)
    summarise(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="with more CSV files of laws")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--noise", nargs="+", type=float, default=[0, 0.01], help="of y's spread")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names of files and laws")
    parser.add_argument("--results", type=Path, help="a file to add to; what it has is not rerun")
    parser.add_argument("--stop-after", type=float, default=np.inf, help="seconds")
    warnings.simplefilter("ignore")
    main(parser.parse_args())
