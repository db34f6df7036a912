"""Every public entry point on a small and a large input, and how time and memory scale."""

import copy
import itertools
import logging
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
from common import creator, gate_pset, heading, random_trees, ratio, row, seconds, side_by_side
from deap import base
from pyoperon.sklearn import SymbolicRegressor as Operon

import deap_neat as dn
from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor

EXAMPLES = Path(__file__).parents[1] / "examples"
KOZA = dn.primitives.koza_set(4, [0.5])


def typical(function, prepare=tuple):
    """Median seconds, over a fifth of a second of calls. `prepare` makes fresh arguments."""
    times, deadline = [], time.monotonic() + 0.2
    while not times or time.monotonic() < deadline:
        arguments, start = prepare(), time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def data(n_rows):
    X = np.random.default_rng(0).uniform(-2, 2, (n_rows, 4))
    return X, np.sin(X[:, 0] * X[:, 1]) / (1 + X[:, 2] ** 2) + 0.3 * X[:, 3]


def toolbox_for(evaluator, map_=dn.batch_map):
    toolbox = base.Toolbox()
    dn.register(toolbox, evaluator.pset, crossover="subtree")
    toolbox.register("evaluate", evaluator)
    toolbox.register("map", map_)
    return toolbox


def evolve(evaluator, n, ngen, **options):
    random.seed(1)
    population = [creator.Individual(dn.genNeat(evaluator.pset)) for _ in range(n)]
    return dn.eaNeat(population, toolbox_for(evaluator), 0.7, 0.3, ngen, verbose=False, **options)[
        0
    ]


def entry_points(n_trees, size, n_inputs, folder):
    """Seconds by name, for populations of n_trees trees, and 2**n_inputs cases."""
    (X, y), table, gates = data(2**n_inputs), dn.problems.even_parity(n_inputs), gate_pset(n_inputs)
    lanes, words = dn.lanes.word_set(4, 16), (X * 9999).astype(np.uint16, casting="unsafe")
    makers = {
        "BitSlicedEvaluator": lambda: dn.BitSlicedEvaluator(gates, table, threads=1),
        "WordEvaluator": lambda: dn.WordEvaluator(
            lanes, words, words[:, 0], width=16, output_bits=range(16), threads=1
        ),
        "NumericEvaluator": lambda: dn.NumericEvaluator(KOZA, X, y, threads=1),
    }
    times = {}
    for name, make in makers.items():
        ev = make()
        trees = random_trees(ev.pset, 200, size)
        ev(trees[0])
        one = lambda trees=trees: [random.choice(trees)]  # noqa: E731
        times[f"{name}: construction"] = typical(make)
        times[f"{name}: one call"] = typical(ev, one)
        times[f"{name}: batch_map, each"] = typical(dn.batch_map, lambda a=(ev, trees): a) / 200
        times[f"{name}: predict"] = typical(ev.predict, one)
        times[f"{name}: case_errors, each"] = (
            typical(ev.case_errors, lambda a=(trees[:50],): a) / 50
        )
    times["NumericEvaluator: scoop_map alone, each"] = (
        typical(lambda: dn.scoop_map(ev, trees)) / 200
    )
    times["tuneConstants, each"] = (
        typical(dn.tuneConstants, lambda: (copy.deepcopy(trees[:20]), ev)) / 20
    )

    def clones(n):
        return lambda: copy.deepcopy(random.sample(trees, n))

    times["distance"] = typical(dn.distance, clones(2))
    times["cxNeat"] = typical(dn.cxNeat, clones(2))
    times["cxSubtree"] = typical(dn.cxSubtree, clones(2))
    times["mutSubtree"] = typical(lambda tree: dn.mutSubtree(tree, KOZA), clones(1))
    times["genNeat"] = typical(lambda: dn.genNeat(KOZA))
    for export in dn.simplify, dn.to_infix, dn.to_numpy:
        times[export.__name__] = typical(lambda tree, export=export: export(tree, KOZA), clones(1))
    formula = random_trees(KOZA, 1, size // 5)[0]
    times["to_latex, by SymPy, of a fifth of the nodes"] = typical(
        lambda: dn.to_latex(formula, KOZA)
    )
    times["to_verilog"] = typical(dn.to_verilog, lambda: (*random_trees(gates, 1, size), gates))
    times["save_tree"] = typical(lambda: dn.save_tree(trees[0], KOZA, folder / "tree"))
    times["load_tree"] = typical(lambda: dn.load_tree(folder / "tree", KOZA))

    few_rows = dn.NumericEvaluator(KOZA, *data(20))
    toolbox, population = toolbox_for(few_rows), evolve(few_rows, n_trees, 30)
    parents = toolbox.selectParents(population)

    def offspring():
        children = toolbox.vary(parents, n_trees, 0.7, 0.3)
        for child, fitness in zip(children, few_rows.evaluate_many(children), strict=True):
            child.fitness.values = fitness
        return population, children

    def checkpointed(name):
        dn.eaNeat(list(population), toolbox, 0.7, 0.3, 0, verbose=False, checkpoint=folder / name)

    names = map(str, itertools.count())
    each = {
        "speciate": typical(lambda old, new: toolbox.speciate(old + new), offspring),
        "share": typical(lambda: toolbox.share(population)),
        "selectParents": typical(lambda: toolbox.selectParents(population)),
        "vary": typical(lambda: toolbox.vary(parents, n_trees, 0.7, 0.3)),
        "survive": typical(toolbox.survive, offspring),
        "eaNeat on 20 rows": typical(lambda: evolve(few_rows, n_trees, 30)) / 30,
        "a new checkpoint": typical(checkpointed, lambda: [next(names)]),
        "resuming and saving": typical(checkpointed, lambda: ["0"]),
    }
    times |= {f"{name}, each": value / n_trees for name, value in each.items()}

    rows = np.hstack([table.inputs, table.outputs])
    texts = {
        "truth": "".join(map(str, table.outputs[::-1, 0])),
        "pla": "\n".join("".join(map(str, case)) for case in rows.tolist()),
        "plu": "\n".join(
            " ".join(map(str, 2 ** np.arange(32) @ part))
            for part in rows.reshape(-1, 32, n_inputs + 1)
        ),
    }
    for suffix, text in texts.items():
        (path := folder / f"table.{suffix}").write_text(
            f".i {n_inputs}\n.o 1\n" * (suffix != "truth") + text
        )
        times[f"TruthTable.read, .{suffix}"] = typical(dn.TruthTable.read, lambda path=path: [path])
    for model, target in (NeatGPRegressor, y), (NeatGPClassifier, y > 0):
        model = model(generations=5, random_state=0)
        times[f"{type(model).__name__}: fit, 500 x 5"] = typical(model.fit, lambda t=target: (X, t))
        times[f"{type(model).__name__}: predict"] = typical(model.predict, lambda: [X])
    return times


def against_operon():
    heading(
        "fit, 500 x 100, rows", "pyoperon, s", "Ours, s", "Ratio", "Trees scored: pyoperon", "Ours"
    )
    common = {"population_size": 500, "generations": 100}
    theirs = Operon("add,sub,mul,div,sin,cos,exp,log,constant,variable", **common)
    ours = NeatGPRegressor(
        functions=dn.primitives.KOZA, dtype="float32", optimize_constants=False, **common
    )
    for n_rows in 20, 1000, 10_000:
        X, y = data(n_rows)
        y = y + np.random.default_rng(0).normal(0, 0.05, n_rows)  # so that neither stops early
        models = {"theirs": theirs, "ours": ours}
        fits = {
            k: lambda s, m=m, X=X, y=y: m.set_params(random_state=s).fit(X, y)
            for k, m in models.items()
        }
        times = side_by_side(fits, range(4))
        row(
            n_rows,
            *times.values(),
            ratio(*times.values()),
            theirs.stats_["evaluation_count"],
            ours.n_evaluations_,
        )


def scaling():
    heading("Change", "Factor")
    few_rows, gates = dn.NumericEvaluator(KOZA, *data(20)), gate_pset(24)
    small, large = (min(seconds(evolve, few_rows, n, 50) for _ in range(3)) for n in (500, 5000))
    row("Time of eaNeat, from a population of 500 to 5,000", ratio(large, small))
    trees = random_trees(KOZA, 100)
    evaluators = [dn.NumericEvaluator(KOZA, *data(n), threads=1) for n in (100_000, 1_000_000)]
    small, large = (seconds(each.evaluate_many, trees) for each in evaluators)
    row("Time of evaluation, from 100,000 rows to 1,000,000", ratio(large, small))
    X, y = data(1_000_000)
    tracemalloc.start()
    dn.NumericEvaluator(KOZA, X, y).evaluate_many(trees)
    row(
        "Peak memory of that evaluator, over its data's size",
        f"{tracemalloc.get_traced_memory()[1] / (X.nbytes + y.nbytes):.2f}x",
    )
    tracemalloc.stop()
    bits = dn.BitSlicedEvaluator(gates, dn.problems.even_parity(24))
    for name, evaluator, batch in (
        ("24 inputs", bits, random_trees(gates, 500)),
        ("1,000,000 rows", evaluators[1], trees),
    ):
        runs = {
            n: lambda b, n=n, e=evaluator: (setattr(e, "threads", n), e.evaluate_many(b))
            for n in (1, 2)
        }
        one, two = side_by_side(runs, [batch] * 4).values()
        row(f"Speed on {name}, from 1 thread to 2", f"{one / two:.2f}x")


def waiting():
    heading("Wait", "Seconds")
    row(
        "import deap_neat",
        min(seconds(subprocess.run, [sys.executable, "-c", "import deap_neat"]) for _ in range(3)),
    )
    for name in "multiplexer.py", "symbolic_regression.py":
        with tempfile.TemporaryDirectory() as cache:
            command, env = (
                [sys.executable, EXAMPLES / name, "--generations=1"],
                os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            for state in "compiling", "cached":
                row(
                    f"{name} through one generation, {state}",
                    seconds(subprocess.run, command, env=env, capture_output=True, check=True),
                )
    gates = gate_pset(30)
    evaluator, trees = (
        dn.BitSlicedEvaluator(gates, dn.problems.even_parity(30)),
        random_trees(gates, 2000),
    )
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.perf_counter()
    try:
        evaluator.evaluate_many(trees)
    except KeyboardInterrupt:
        row("From Ctrl-C to the end of an evaluation on 30 inputs", time.perf_counter() - start - 1)


def main():
    logging.getLogger("deap_neat").setLevel(logging.ERROR)  # each resumption would be announced
    random.seed(7)
    columns = []
    for sizes in (100, 15, 6), (100, 15, 6), (5000, 150, 16):  # the first loads the kernels
        with tempfile.TemporaryDirectory() as folder:
            columns.append(entry_points(*sizes, Path(folder)))
    heading("Entry point", "Small, µs", "Large, µs")
    for name in columns[0]:
        row(name, columns[1][name] * 1e6, columns[2][name] * 1e6)
    against_operon()
    scaling()
    waiting()


if __name__ == "__main__":
    main()
