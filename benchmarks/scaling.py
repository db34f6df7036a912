"""How time and memory grow with the population, the data and the threads; and the waits."""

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
from common import gate_pset, heading, random_trees, ratio, row, seconds, side_by_side
from pyoperon.sklearn import SymbolicRegressor as Operon
from sweep import KOZA, data, evolve

import deap_neat as dn
from deap_neat.estimators import NeatGPRegressor

EXAMPLES = Path(__file__).parents[1] / "examples"
#: What a usual script uses of the package.
USUAL_NAMES = "NumericEvaluator, batch_map, eaNeat, register"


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
    small, medium = (min(seconds(evolve, few_rows, n, 50) for _ in range(3)) for n in (500, 5000))
    row("Time of eaNeat, from a population of 500 to 5,000", ratio(medium, small))
    row("From 5,000 to 50,000", ratio(seconds(evolve, few_rows, 50_000, 50), medium))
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
    for statement in f"from deap_neat import {USUAL_NAMES}", "from deap_neat import *":
        command = [sys.executable, "-c", statement]
        row(f"`{statement}`", min(seconds(subprocess.run, command) for _ in range(3)))
    for name in "multiplexer.py", "symbolic_regression.py", "multiplexer.py --address-bits=4":
        script, *options = name.split()
        command = [sys.executable, EXAMPLES / script, *options, "--generations=1"]
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            for state in "compiling", "cached":
                row(
                    f"{name} through one generation, {state}",
                    seconds(subprocess.run, command, env=env, capture_output=True, check=True),
                )
    gates = gate_pset(30)
    evaluator = dn.BitSlicedEvaluator(gates, dn.problems.even_parity(30))
    trees = random_trees(gates, 2000)
    delays = [interrupt_delay(evaluator, trees) for _ in range(5)]
    row("From Ctrl-C to the end of an evaluation on 30 inputs", statistics.median(delays))


def interrupt_delay(evaluator, trees):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    due = time.perf_counter() + 1
    try:
        evaluator.evaluate_many(trees)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise RuntimeError("the evaluation ended before it was interrupted")


if __name__ == "__main__":
    random.seed(7)
    against_operon()
    scaling()
    waiting()
