"""Whole runs of the examples that keep their own `evaluate`, with `gp.compile` and `dn.compile`.

Targets: the job shop 3x with its Python simulator and 30x under numba, and the panel 3x.
Each run is the example's own script. The time that numba takes to compile the user's simulator is
also shown apart: only the first run pays it.
"""

import argparse
import contextlib
import io
import runpy
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from common import heading, ratio, row
from deap import gp
from numba.core import event

import deap_neat as dn

EXAMPLES = Path(__file__).parents[1] / "examples"
COMPILE = dn.compile


def stock(expr, pset, cache=0):
    return gp.compile(expr, pset)


def uncached(expr, pset, cache=0):
    return COMPILE(expr, pset)


# For each script: a name, a compiler and some options, for each run beside the stock one.
RUNS = {
    "job_shop": [("Python simulator", COMPILE, []), ("numba simulator", COMPILE, ["--numba"])],
    "factors": [("without cache=", uncached, []), ("with cache=", COMPILE, [])],
    "feature_construction": [("", COMPILE, [])],
}


class Run(NamedTuple):
    seconds: float
    numba_seconds: float
    fitnesses: list
    mean_size: float


def run(script, compiler, options):
    timer = event.TimingListener()
    with (
        mock.patch.object(dn, "compile", compiler),
        mock.patch.object(sys, "argv", [script, *options]),
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),  # of the classes that `creator` makes again
        event.install_listener("numba:compile", timer),
    ):
        start = time.perf_counter()
        names = runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
        seconds = time.perf_counter() - start
    fitnesses = [each.fitness.values[0] for each in names["population"]]
    size = np.mean(names["log"].select("size"))
    return Run(seconds, timer.duration if timer.done else 0.0, fitnesses, size)


def sameness(ours, theirs):
    if ours == theirs:
        return "equal"
    return "equal to 1e-9" if np.allclose(ours, theirs, rtol=1e-9, atol=0) else "different"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripts", nargs="+", choices=RUNS, default=list(RUNS))
    args, options = parser.parse_known_args()  # the others, such as --seed, go to the scripts
    heading(
        "Run",
        "Mean size",
        "gp.compile, s",
        "dn.compile, s",
        "Ratio",
        "Without numba's compiling",
        "Final fitnesses",
    )
    for script in args.scripts:
        run(script, COMPILE, ["--population", "20", "--generations", "0"])  # imports and kernels
        theirs = run(script, stock, options)
        for name, compiler, own_options in RUNS[script]:
            ours = run(script, compiler, options + own_options)
            row(
                f"{script} {name}",
                theirs.mean_size,
                theirs.seconds,
                ours.seconds,
                ratio(theirs.seconds, ours.seconds),
                ratio(theirs.seconds, ours.seconds - ours.numba_seconds),
                sameness(ours.fitnesses, theirs.fitnesses),
            )
