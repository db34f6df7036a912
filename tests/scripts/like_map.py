"""Maps that must give what `map` gives. It prints each case's outcome as JSON."""

import ctypes
import functools
import itertools
import json
import os
import random
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from random import gauss

import numpy as np
import settings
from deap import gp
from numpy.random import uniform

import deap_neat as dn

N = 12
K = 1
LOCK = threading.Lock()
RNG = np.random.default_rng(0)
PLAIN_RNG = random.Random(0)
LEGACY_RNG = np.random.RandomState(0)
COUNTER = itertools.count()
CONNECTION = None
LIBRARY = ctypes.CDLL(None)


class Scaler:
    offset = 0

    def __init__(self, i):
        self.i = i

    def value(self):
        return self.i * K + self.offset


@functools.cache
def cached(i):
    return i * K


def slowly(function, *arguments):
    time.sleep(0.004)
    return os.getpid(), function(*arguments)


def shared(function, items=range(N)):
    """`scoop_map`, of work that is worth sharing."""
    results = dn.scoop_map(functools.partial(slowly, function), items)
    SHARED.append(len({pid for pid, _ in results}) > 1)
    return [value for _, value in results]


SHARED = []


def await_workers():
    from scoop import SIZE

    while len(set(dn.scoop_runs(lambda _: time.sleep(0.02) or os.getpid(), range(SIZE)))) < SIZE:
        pass


def error_of(action):
    try:
        action()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def imports_inside(i):
    import settings as late

    return i * late.K


def with_lock(i):
    with LOCK:
        return i * K


def divide(i):
    try:
        return float(np.float64(1) / i)
    except FloatingPointError:
        return "protected"


def warns(i):
    return error_of(lambda: warnings.warn("careful", stacklevel=1))


READERS = {
    "a constant slice": lambda i: int(np.full((2, 2), i * K)[:, 0].sum()),
    "module's attribute": lambda i: i * settings.K,
    "module's function": settings.scaled,
    "decorated function": settings.wrapped,
    "import in a function": imports_inside,
    "getattr": lambda i: i * getattr(settings, "k".upper()),
    "object with a lock": lambda i: settings.SIMULATOR.step(i),
    "script's global beside a lock": with_lock,
    "shared library": lambda i: LIBRARY.abs(-i) * K,
    "script's class": lambda i: Scaler(i).value(),
    "cached function": cached,
    "numpy's errors": divide,
    "warnings": warns,
    "environment": lambda i: os.environ["LIKE_MAP"],
}


def variables():
    """The names of the cases in which a change under the main guard does not reach the workers."""
    global K
    wrong = []
    for value in 100, 7, 100:
        K = settings.K = settings.TABLE["k"] = settings.Limits.top = value
        Scaler.offset = settings.SIMULATOR.gain = value
        os.environ["LIKE_MAP"] = str(value)
        np.seterr(divide="raise" if value == 100 else "ignore")
        warnings.filterwarnings("error" if value == 100 else "ignore", "careful")
        cached.cache_clear()
        for name, function in READERS.items():
            if shared(function, range(N)[::-1]) != list(map(function, range(N)[::-1])):
                wrong.append(name)
        nested = [[settings.Item(i), Scaler(i)] for i in range(N)]
        if shared(lambda pair: pair[0].value() + pair[1].value(), nested) != [
            2 * i * value + value for i in range(N)
        ]:
            wrong.append("items' methods")
        if any(type(each) is not Scaler for each in shared(Scaler)):
            wrong.append("results' class")
    return wrong


def evaluator():
    pset = gp.PrimitiveSet("MAIN", 1)
    pset.addPrimitive(settings.times_k, 1)
    X = np.arange(3000.0)
    scorer = dn.NumericEvaluator(pset, X, X)
    trees = [gp.PrimitiveTree(gp.genFull(pset, depth, depth)) for depth in range(1, 9)]
    agreements = []
    for settings.K in 2, 3:
        agreements.append(dn.scoop_map(scorer, trees) == dn.batch_map(scorer, trees))
    return agreements


def noisy_metric():
    pset = dn.primitives.koza_set(1)
    X = np.arange(9.0)
    scorer = dn.NumericEvaluator(pset, X, X, metric=lambda *_: slowly(random.random)[1])
    trees = [gp.PrimitiveTree(gp.genFull(pset, 3, 3)) for _ in range(N)]
    state = random.getstate()
    expected = dn.batch_map(scorer, trees)
    random.setstate(state)
    return dn.scoop_map(scorer, trees) == expected


def draws():
    own = np.random.default_rng(5)
    frozen = functools.partial(np.random.uniform, -1, 1)
    drawers = {
        "random": lambda _: random.random(),
        "from random": lambda _: gauss(0, 1),
        "numpy": lambda _: np.random.normal(),
        "from numpy": lambda _: uniform(),
        "partial": lambda _: frozen(),
        "Generator": lambda _: RNG.random(),
        "spawn": lambda _: RNG.spawn(1)[0].random(),
        "Random": lambda _: PLAIN_RNG.random(),
        "RandomState": lambda _: LEGACY_RNG.normal(),
        "closure": lambda _: own.random(),
        "module's": settings.draw,
    }
    random.seed(1)
    return {name: shared(drawer) + shared(drawer) for name, drawer in drawers.items()}


def generators_as_items():
    ours = np.random.default_rng(0).spawn(N)
    theirs = np.random.default_rng(0).spawn(N)
    draw = np.random.Generator.random
    return [shared(lambda rng: rng.random(), ours) == list(map(draw, theirs)) for _ in range(2)]


def refusals():
    global CONNECTION
    CONNECTION = threading.Condition()
    held = threading.Lock()
    return {
        "iterator": error_of(lambda: shared(lambda _: next(COUNTER))),
        "made under the guard": error_of(lambda: shared(lambda _: bool(CONNECTION))),
        "closure": error_of(lambda: shared(lambda _: held.locked())),
        "one generator": error_of(lambda: shared(lambda rng: rng.random(), [RNG] * N)),
        "item": error_of(lambda: shared(bool, [LOCK] * N)),
        "result": error_of(lambda: shared(lambda _: threading.Lock())),
    }


def first_error():
    def fail(i):
        time.sleep(0.05 if i == 5 else 0)
        return i if i < 5 else {}[i]

    return error_of(lambda: shared(fail))


def threads():
    def runs(offset):
        return dn.scoop_runs(lambda _: slowly(random.random)[1], range(offset, offset + 8))

    def inner_threads(i):
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda k: sum(dn.scoop_map(abs, range(-k, 0))), [i, i]))

    with ThreadPoolExecutor(4) as pool:
        squares = pool.map(lambda k: shared(lambda i: i * k), range(4))
        seeded = pool.map(runs, range(4))
        return [
            list(squares) == [[i * k for i in range(N)] for k in range(4)],
            list(seeded) == [[random.Random(k + i).random() for i in range(8)] for k in range(4)],
            shared(inner_threads) == [i * (i + 1) for i in range(N)],
        ]


if __name__ == "__main__":
    cases = [variables, evaluator, noisy_metric, draws, generators_as_items, first_error, threads]
    if "scoop" in sys.modules:
        await_workers()
        cases.append(refusals)
    cases = [globals()[name] for name in sys.argv[1:]] or cases
    outcomes = {case.__name__: case() for case in cases}
    print(json.dumps(outcomes | {"shared": sum(SHARED) / len(SHARED)}))
