"""NumericEvaluator beside pyoperon, gplearn and DEAP on numpy columns; and whole runs."""

import functools
import math
import operator
import random
import statistics

import numpy as np
import pyoperon
from common import heading, random_trees, ratio, row, seconds, side_by_side, stock_toolbox
from deap import algorithms, gp
from gplearn import functions as gplearn_functions
from gplearn._program import _Program

import deap_neat as dn

N_INPUTS = 5
SETS = {"+ - * /": dn.primitives.ARITHMETIC, "Koza": dn.primitives.KOZA}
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


def evaluators(name, n_rows, n_trees, only_finite=False):
    pset = dn.primitives.function_set(N_INPUTS, SETS[name])
    pset.addEphemeralConstant("constant", constant)
    on_columns = gp.PrimitiveSet("MAIN", N_INPUTS, prefix="x")
    on_columns.context |= COLUMNWISE
    X = np.asfortranarray(np.random.default_rng(0).uniform(0.5, 3, (n_rows, N_INPUTS)))
    X32, y = X.astype(np.float32), X[:, 0] * X[:, 1]
    dataset, out = pyoperon.Dataset(X32), np.zeros(n_trees * n_rows, np.float32)
    single, double = (dn.NumericEvaluator(pset, X, y, dtype=d, threads=1) for d in ("f4", "f8"))

    def rmse(predictions):
        return np.sqrt(np.mean((predictions - y) ** 2))

    def fresh_trees(_):
        trees = random_trees(pset, n_trees * (2 if only_finite else 1))
        if only_finite:  # so that none is cut short
            judge = dn.NumericEvaluator(pset, X, y, dtype="f4")
            trees = [tree for tree in trees if judge(tree) != (math.inf,)][:n_trees]
        return trees

    batches = [
        (trees, [to_operon(tree, dataset) for tree in trees], list(map(to_gplearn, trees)))
        for trees in map(fresh_trees, range(6))
    ]
    contenders = {
        "float32": lambda b: dn.batch_map(single, b[0]),
        "float64": lambda b: dn.batch_map(double, b[0]),
        "pyoperon": lambda b: pyoperon.EvaluateTrees(
            b[1], dataset, pyoperon.Range(0, n_rows), out, 1
        ),
        "gplearn": lambda b: [rmse(program.execute(X)) for program in b[2]],
        "DEAP": lambda b: [rmse(gp.compile(tree, on_columns)(*X.T)) for tree in b[0]],
    }
    with np.errstate(all="ignore"):
        times = side_by_side(contenders, batches)
    executed = single.work.operations
    # Both ran the same trees: they agree wherever no protection came into play.
    theirs = out.reshape(n_trees, n_rows)[:, :20]
    ours = np.array([single.predict(tree, X[:20]) for tree in batches[-1][0]])
    assert np.isclose(ours, theirs, rtol=1e-2)[np.isfinite(theirs)].mean() > 0.7
    function_nodes = sum(node.arity > 0 for b in batches for tree in b[0] for node in tree)
    work = single.work.nodes / len(batches) * n_rows / 1e9
    row(
        *(name + ", finite trees" * only_finite, n_rows, *(work / time for time in times.values())),
        *(ratio(times["pyoperon"], times[dtype]) for dtype in ("float32", "float64")),
        f"{executed / function_nodes:.0%}",
    )


def protected_div(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def whole_run():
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
    random.seed(0)
    heading(
        *("Functions", "Rows", "float32, G/s", "float64", "pyoperon", "gplearn", "DEAP"),
        *("float32 / pyoperon", "float64 / pyoperon", "Functions executed"),
    )
    for name in SETS:
        for n_rows, n_trees in (20, 1000), (1000, 1000), (20_000, 200), (1_000_000, 20):
            evaluators(name, n_rows, n_trees)
    evaluators("Koza", 20_000, 200, only_finite=True)
    whole_run()


if __name__ == "__main__":
    main()
