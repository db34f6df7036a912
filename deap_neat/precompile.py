"""Fill the cache of compiled kernels, so that no later run on this kind of CPU waits for them.

    python -m deap_neat.precompile

Each part uses some features on a small problem. It starts with the kernels that a run needs last,
so that as a helper it does not compile what the run is compiling itself.
"""

import argparse
import importlib.util
import os
import random
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import portalocker
from deap import base, gp

import deap_neat as dn
from deap_neat.compiling.changeover import changeover
from deap_neat.kernels import disk_cache, helpers

_LOWEST_PRIORITY = 19
_N_TREES = 50
_LEAST_EFFORT = 0.01
_MOST_LEVELS = 20
_N_MANY_ROWS = 20_000  # enough for trees to share their subtrees


class _Error(base.Fitness):  # type: ignore[misc]
    weights = (-1.0,)


class _Individual(gp.PrimitiveTree):  # type: ignore[misc]
    def __init__(self, nodes: Any) -> None:
        super().__init__(nodes)
        self.fitness = _Error()


def _trees(pset: Any) -> list[_Individual]:
    return [_Individual(gp.genHalfAndHalf(pset, 1, 5)) for _ in range(_N_TREES)]


def _toolbox(pset: Any, evaluate: Any, **settings: Any) -> Any:
    toolbox = base.Toolbox()
    dn.register(toolbox, pset, **settings)
    toolbox.register("evaluate", evaluate)
    toolbox.register("map", dn.batch_map)
    return toolbox


def _evolve(pset: Any, evaluate: Any, **settings: Any) -> None:
    dn.eaNeat(_trees(pset), _toolbox(pset, evaluate, **settings), 0.7, 0.3, 2, verbose=False)


def _numeric_pset() -> Any:
    pset = dn.primitives.koza_set(2)
    pset.addEphemeralConstant("precompiled", random.random)
    pset.addTerminal(1)
    return pset


def _rows(n_rows: int) -> tuple[Any, Any]:
    X = np.random.default_rng(0).uniform(1, 2, (n_rows, 2))
    return X, np.sin(X[:, 0] * X[:, 1])


def _compile() -> None:
    changeover.is_made = True
    pset = _numeric_pset()
    function = dn.compile("add(x0, mul(x1, add(1, 2)))", pset)
    for argument in 1.0, 1:
        function(argument, 2.0)


def _runs() -> None:
    pset = _numeric_pset()
    toolbox = _toolbox(pset, lambda tree: (float(len(tree)),))
    parents = _trees(pset)
    for tree in parents:
        tree.fitness.values = toolbox.evaluate(tree)
        tree.species = 0
    toolbox.vary(parents, _N_TREES, 0.7, 0.3)
    _evolve(pset, toolbox.evaluate)


def _evaluators() -> None:
    for n_inputs in 8, 20:
        gates = dn.lanes.word_set(n_inputs, width=1)
        evaluator: Any = dn.BitSlicedEvaluator(gates, dn.problems.even_parity(n_inputs))
        _evolve(gates, evaluator, selection="lexicase")
    pset = _numeric_pset()
    for dtype in np.float64, np.float32:
        _evolve(pset, dn.NumericEvaluator(pset, *_rows(_N_MANY_ROWS), dtype=dtype))
    evaluator = dn.NumericEvaluator(pset, *_rows(_N_TREES), linear_scaling=True)
    dn.tuneConstants(_trees(pset), evaluator)
    for settings in {"selection": "lexicase"}, {"speciation": "behaviour"}:
        _evolve(pset, evaluator, **settings)
    _evolve(pset, lambda tree: (abs(dn.compile(tree, pset)(1.0, 2.0)),), screening=True)


def _gates() -> None:
    from deap_neat.circuits.gate_search.search import GateSearch
    from deap_neat.evaluation.evaluator import scorer_of

    pset = dn.lanes.word_set(11, width=1)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(3))
    scorer = scorer_of(evaluator)
    search = GateSearch(scorer, evaluator.objectives, 0.0, _LEAST_EFFORT, _MOST_LEVELS, None)
    search.walk(scorer.pack(_trees(pset)[:1]), scorer, random)
    dn.tuneGates(_trees(pset), evaluator, effort=_LEAST_EFFORT)


def _formulas() -> None:
    if not importlib.util.find_spec("sklearn"):
        return
    from deap_neat.estimators import NeatGPRegressor
    from deap_neat.estimators.algebra import fitting, program, terms

    X, y = _rows(1000)
    fitter = fitting.Fitter(X, y, np.ones(len(y)), precision=1e-9)
    fitter.fit(program.encode(terms.product(terms.column(0))), fitting.Effort(1, 0.1))
    _runs()
    NeatGPRegressor(generations=12, population_size=_N_TREES, random_state=0).fit(X, y)


PARTS: dict[str, Callable[[], None]] = {
    "compile": _compile,
    "runs": _runs,
    "evaluators": _evaluators,
    "gates": _gates,
    "formulas": _formulas,
}


def fill(part: str) -> None:
    """Compile the kernels of one of the `PARTS` into the cache, and write its receipt."""
    random.seed(0)
    PARTS[part]()
    helpers.write_receipt(part, disk_cache.used_entries)


def _help_with(part: str) -> None:
    """Unless another helper on this machine is at it."""
    if hasattr(os, "nice"):
        os.nice(_LOWEST_PRIORITY)
    lock = helpers.receipt_of(part).with_suffix(".lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    with portalocker.Lock(lock, fail_when_locked=True):
        fill(part)


def main() -> None:
    parser = argparse.ArgumentParser("python -m deap_neat.precompile", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument("--helper", choices=PARTS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    os.environ[helpers.DISABLING_VARIABLE] = "1"
    if arguments.helper:
        _help_with(arguments.helper)
        return
    for part in arguments.parts or PARTS:
        started = time.monotonic()
        fill(part)
        print(f"{part}: {time.monotonic() - started:.1f} s")
    if not disk_cache.used_entries:
        raise SystemExit("Nothing could be cached. Set NUMBA_CACHE_DIR to a writable folder.")


if __name__ == "__main__":
    main()
