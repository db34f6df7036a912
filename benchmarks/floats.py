"""NumericEvaluator beside pyoperon, gplearn, DEAP on numpy columns and deap-er; and whole runs.

Usage: floats.py [evaluation] [deap-er] [offspring] [runs].
"""

import functools
import math
import operator
import random
import re
import statistics
import sys
from typing import NamedTuple

import numba
import numpy as np
import pyoperon
from common import heading, random_trees, ratio, row, seconds, side_by_side, stock_toolbox
from deap import algorithms, gp
from gplearn import functions as gplearn_functions
from gplearn._program import _Program
from offspring import offspring_heading, offspring_rows

import deap_neat as dn

N_INPUTS = 5
SETS = {"+ - * /": dn.primitives.ARITHMETIC, "Koza": dn.primitives.KOZA}
SIZES = (20, 1000), (1000, 1000), (20_000, 200), (1_000_000, 20)  # rows, and trees in a batch
N_BATCHES = 6
INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
GPLEARN = gplearn_functions._function_map | {"exp": gplearn_functions._Function(np.exp, "exp", 1)}
COLUMNWISE = {name: function.function for name, function in GPLEARN.items()}


def constant():
    return random.uniform(0.1, 2)


def to_operon(tree, dataset):
    stack = []
    for node in reversed(tree):
        if node.arity == 2:
            stack.append(f"({stack.pop()} {INFIX[node.name]} {stack.pop()})")
        elif node.arity:
            stack.append(f"{node.name}({stack.pop()})")
        else:
            stack.append(node.value if isinstance(node.value, str) else f"({node.value:.9f})")
    variables = {f"x{variable.Index}": variable.Hash for variable in dataset.Variables}
    parsed = pyoperon.InfixParser.Parse(stack[0], variables)
    assert parsed.Length == len(tree)
    return parsed


def to_gplearn(tree):
    program = _Program.__new__(_Program)
    program.program = [
        GPLEARN[n.name] if n.arity else int(n.value[1:]) if isinstance(n.value, str) else n.value
        for n in tree
    ]
    return program


def float_pset(name):
    pset = dn.primitives.function_set(N_INPUTS, SETS[name])
    pset.addEphemeralConstant("constant", constant)
    return pset


def data(n_rows):
    X = np.asfortranarray(np.random.default_rng(0).uniform(0.5, 3, (n_rows, N_INPUTS)))
    return X, X[:, 0] * X[:, 1]


def check_agreement(evaluator, trees, X, theirs):
    """Both ran the same trees: they agree wherever no protection came into play."""
    ours = evaluator.predict_many(trees, X[:20])
    theirs = theirs[:, :20]
    assert np.isclose(ours, theirs, rtol=1e-2)[np.isfinite(theirs)].mean() > 0.7


class Batch(NamedTuple):
    """The same trees in each library's form."""

    trees: list
    operon: list
    gplearn: list


def against_peers(name, n_rows, n_trees, only_finite=False):
    pset = float_pset(name)
    on_columns = gp.PrimitiveSet("MAIN", N_INPUTS, prefix="x")
    on_columns.context |= COLUMNWISE
    X, y = data(n_rows)
    X32 = X.astype(np.float32)  # the data set refers to it
    dataset = pyoperon.Dataset(X32)
    out = np.zeros(n_trees * n_rows, np.float32)
    single = dn.NumericEvaluator(pset, X, y, dtype=np.float32, threads=1)
    double = dn.NumericEvaluator(pset, X, y, threads=1)

    def rmse(predictions):
        return np.sqrt(np.mean((predictions - y) ** 2))

    def new_batch():
        trees = random_trees(pset, n_trees * (2 if only_finite else 1))
        if only_finite:  # so that none is cut short
            judge = dn.NumericEvaluator(pset, X, y, dtype=np.float32)
            trees = [tree for tree in trees if judge(tree) != (math.inf,)][:n_trees]
        operon = [to_operon(tree, dataset) for tree in trees]
        return Batch(trees, operon, list(map(to_gplearn, trees)))

    batches = [new_batch() for _ in range(N_BATCHES)]
    rows = pyoperon.Range(0, n_rows)
    contenders = {
        "float32": lambda batch: dn.batch_map(single, batch.trees),
        "float64": lambda batch: dn.batch_map(double, batch.trees),
        "pyoperon": lambda batch: pyoperon.EvaluateTrees(batch.operon, dataset, rows, out, 1),
        "gplearn": lambda batch: [rmse(program.execute(X)) for program in batch.gplearn],
        "DEAP": lambda batch: [rmse(gp.compile(tree, on_columns)(*X.T)) for tree in batch.trees],
    }
    with np.errstate(all="ignore"):
        times = side_by_side(contenders, batches)
    functions = sum(node.arity > 0 for batch in batches for tree in batch.trees for node in tree)
    work = single.work.nodes / len(batches) * n_rows / 1e9
    row(
        f"{name}, finite trees" if only_finite else name,
        n_rows,
        *(work / time for time in times.values()),
        ratio(times["pyoperon"], times["float32"]),
        ratio(times["pyoperon"], times["float64"]),
        f"{single.work.operations / functions:.0%}",
    )
    check_agreement(single, batches[-1].trees, X, out.reshape(n_trees, n_rows))


def evaluation():
    heading(
        "Functions",
        "Rows",
        "float32, G/s",
        "float64",
        "pyoperon",
        "gplearn",
        "DEAP",
        "float32 / pyoperon",
        "float64 / pyoperon",
        "Functions executed",
    )
    for name in SETS:
        for n_rows, n_trees in SIZES:
            against_peers(name, n_rows, n_trees)
    against_peers("Koza", 20_000, 200, only_finite=True)


@numba.njit
def exp_for_deap_er(op, depth, stack, columns, constants, scratch):
    """deap-er has no exp of its own, and takes further functions as a kernel like this."""
    for k in range(stack.shape[1]):
        stack[depth - 1, k] = math.exp(stack[depth - 1, k])
    return depth


def against_deap_er(their_gp, their_pset, name, n_rows, n_trees):
    pset = float_pset(name)
    X, y = data(n_rows)
    by_rows = np.ascontiguousarray(X)
    evaluator = dn.NumericEvaluator(pset, X, y, threads=1)
    dispatch = exp_for_deap_er if "exp" in pset.context else None

    def new_batch(size=40):
        trees = random_trees(pset, n_trees, size)
        texts = [re.sub(r"(\w+)\(", r"v\1(", str(tree)) for tree in trees]
        return trees, [their_gp.lower_tree(text, their_pset) for text in texts]

    def theirs(batch):
        return their_gp.interpret_tapes(batch[1], by_rows, backend="numba", dispatch=dispatch)

    batches = [new_batch() for _ in range(N_BATCHES)]
    contenders = {"ours": lambda batch: dn.batch_map(evaluator, batch[0]), "deap-er": theirs}
    times = side_by_side(contenders, batches)
    work = evaluator.work.nodes / len(batches) * n_rows / 1e9
    speeds = [work / time for time in times.values()]
    row(name, n_rows, *speeds, ratio(times["deap-er"], times["ours"]))
    small = new_batch(size=6)  # in large trees, its other protection of log shows nearly everywhere
    check_agreement(evaluator, small[0], X, theirs(small))


def deap_er():
    from deap_er import gp as their_gp

    their_pset = their_gp.make_column_pset([f"x{k}" for k in range(N_INPUTS)])
    their_gp.add_numpy_primitives(their_pset)
    their_pset.add_primitive(np.exp, [their_gp.Array], their_gp.Array, name="vexp")
    their_pset.add_ephemeral_constant("constant", constant, their_gp.Array)
    their_gp.bind_numba_opcode("vexp", their_gp.USER_BASE)
    heading("Functions", "Rows", "float64, G/s", "deap-er", "Ratio")
    for name in SETS:
        for n_rows, n_trees in SIZES:
            against_deap_er(their_gp, their_pset, name, n_rows, n_trees)


def offspring():
    """Runs on 200 rows of a sum of terms like Friedman's. They are timed on 20,000."""
    X, _ = data(20_000)
    y = 10 * np.sin(X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    offspring_heading()
    for name in SETS:
        pset = float_pset(name)
        sample = dn.NumericEvaluator(pset, X[:200], y[:200], threads=1)
        offspring_rows(sample, {name: dn.NumericEvaluator(pset, X, y, threads=1)})


def protected_div(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def runs():
    """The problem and settings of DEAP's symbreg example."""
    pset = gp.PrimitiveSet("MAIN", 1)
    for function in operator.add, operator.sub, operator.mul, protected_div:
        pset.addPrimitive(function, 2)
    for function in operator.neg, math.cos, math.sin:
        pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("rand101", functools.partial(random.randint, -1, 1))
    points = [x / 10 for x in range(-10, 10)]

    def evaluate(individual):
        f = gp.compile(individual, pset)
        return (math.fsum((f(x) - x**4 - x**3 - x**2 - x) ** 2 for x in points) / len(points),)

    def timed(algorithm, seed):
        random.seed(seed)
        toolbox = stock_toolbox(pset, evaluate, (1, 2))
        if algorithm is dn.eaNeat:
            dn.register(toolbox, pset)
            y = [x**4 + x**3 + x**2 + x for x in points]
            toolbox.register(
                "evaluate", dn.NumericEvaluator(pset, points, y, metric="mse", threads=1)
            )
            toolbox.register("map", dn.batch_map)
        time = seconds(algorithm, toolbox.population(300), toolbox, 0.5, 0.1, 40, verbose=False)
        return time / (300 * 40) * 1e6

    timed(dn.eaNeat, 0)
    times = [[timed(a, seed) for a in (algorithms.eaSimple, dn.eaNeat)] for seed in range(1, 21)]
    stock, ours = map(statistics.fmean, zip(*times, strict=True))
    heading("Run", "eaSimple, µs per offspring", "eaNeat", "Ratio")
    row("symbreg, 300 x 40", stock, ours, ratio(stock, ours))


def main():
    parts = {"evaluation": evaluation, "deap-er": deap_er, "offspring": offspring, "runs": runs}
    for name in sys.argv[1:] or parts:
        random.seed(0)
        parts[name]()


if __name__ == "__main__":
    main()
