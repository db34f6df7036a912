"""Whole runs of the examples that keep their own `evaluate`, with `gp.compile` and `dn.compile`.

Each run is the example's own script. numba compiles the user's simulator afresh, as in a script's
first run, and the ratio is also shown without that time.
"""

import argparse
import contextlib
import io
import runpy
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numba
import numpy as np
from common import heading, row
from deap import gp
from numba.core import event

import deap_neat as dn

EXAMPLES = Path(__file__).parents[1] / "examples"
COMPILE = dn.compile
NJIT = numba.njit


def stock(expr, pset, cache=0):
    return gp.compile(expr, pset)


def uncached(expr, pset, cache=0):
    return COMPILE(expr, pset)


def njit_afresh(*args, **options):
    is_the_scripts = bool(args) and getattr(args[0], "__module__", "") == "__main__"
    return NJIT(*args, **(options | {"cache": False} if is_the_scripts else options))


class Trial(NamedTuple):
    """How a script is measured."""

    options: list  # for all its runs
    n_seeds: int
    contenders: dict  # by name: a compiler, and further options


TRIALS = {
    "job_shop": Trial(
        ["--population", "200", "--generations", "25"],
        1,
        {"Python simulator": (COMPILE, []), "numba simulator": (COMPILE, ["--numba"])},
    ),
    # The gain from the cache depends much on the trees that a run happens to evolve.
    "factors": Trial([], 7, {"without `cache=`": (uncached, []), "with `cache=`": (COMPILE, [])}),
    "feature_construction": Trial(
        [], 1, {"as it is": (COMPILE, []), "with `predict`": (COMPILE, ["--predict"])}
    ),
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
        mock.patch.object(numba, "njit", njit_afresh),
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


def spread(ratios):
    """The median, and the range if there are several."""
    text = f"{statistics.median(ratios):.1f}x"
    return text if len(ratios) == 1 else f"{text} ({min(ratios):.1f} to {max(ratios):.1f})"


def measure(script, trial):
    """Print a row for each contender. With several seeds, it has the medians."""
    settings = [[*trial.options, "--seed", str(1 + k)] for k in range(trial.n_seeds)]
    stock_runs = [run(script, stock, options) for options in settings]
    for name, (compiler, own_options) in trial.contenders.items():
        run(script, compiler, [*own_options, "--population", "20", "--generations", "0"])  # kernels
        runs = [run(script, compiler, options + own_options) for options in settings]
        pairs = list(zip(stock_runs, runs, strict=True))
        row(
            f"{script}.py, {name}",
            trial.n_seeds,
            statistics.median(each.mean_size for each in runs),
            statistics.median(each.seconds for each in stock_runs),
            statistics.median(each.seconds for each in runs),
            spread([old.seconds / new.seconds for old, new in pairs]),
            spread([old.seconds / (new.seconds - new.numba_seconds) for old, new in pairs]),
            sameness([each.fitnesses for each in runs], [each.fitnesses for each in stock_runs]),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripts", nargs="+", choices=TRIALS, default=list(TRIALS))
    args, options = parser.parse_known_args()  # the others, such as --jobs, go to the scripts
    heading(
        "Run",
        "Seeds",
        "Mean size",
        "gp.compile, s",
        "dn.compile, s",
        "Ratio",
        "Without compiling the simulator",
        "Final fitnesses",
    )
    for script in args.scripts:
        run(script, stock, ["--population", "20", "--generations", "0"])  # imports
        trial = TRIALS[script]
        measure(script, trial._replace(options=trial.options + options))
