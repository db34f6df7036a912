"""The maps and the launcher. The script launches itself; timings leave out the start-up.

    python launches.py [runs] [maps] [costs] [scaling] [encryption]

`scaling` and `encryption` make network namespaces, and so need root.
"""

import contextlib
import functools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import zmq
from common import creator, heading, random_trees, ratio, row, seconds
from deap import base, gp

import deap_neat as dn

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import namespaces

PSET = dn.primitives.koza_set(3)
WITH_CONSTANTS = dn.primitives.koza_set(3)
WITH_CONSTANTS.addEphemeralConstant("constant", functools.partial(random.uniform, -1, 1))
POPULATION = 500
LARGE = None
#: Only for the comparison, and only inside namespaces: it makes ZeroMQ ignore the run's keys.
WITHOUT_CURVE = """
import zmq
curve = {zmq.CURVE_SERVER, zmq.CURVE_SERVERKEY, zmq.CURVE_PUBLICKEY, zmq.CURVE_SECRETKEY}
set_option = zmq.Socket.set
zmq.Socket.set = zmq.Socket.setsockopt = lambda s, o, v: o in curve or set_option(s, o, v)
"""


# What is timed, inside a launch


def spin(n):
    """About 50 ns of Python for each of n."""
    return sum(i * i % 7 for i in range(n))


def simulation(tree):
    return (spin(40_000) % 1 + len(tree),)


def cheap(tree):
    return (gp.compile(tree, PSET)(0.1, 0.2, 0.3),)


def read_large(i):
    return spin(2000) + LARGE[i]


@functools.cache
def evaluator_on(n_rows, **options):
    X = np.random.default_rng(0).uniform(-3, 3, (n_rows, 3))
    y = np.sin(X[:, 0] * X[:, 1]) / (1 + X[:, 2] ** 2)
    return dn.NumericEvaluator(PSET, X, y, threads=1, **options)


@functools.cache
def some_trees():
    random.seed(0)
    return random_trees(PSET, POPULATION, 20)


def evolve(evaluate, ngen, seed=1, map_=dn.scoop_map, pset=PSET):
    random.seed(seed)
    toolbox = base.Toolbox()
    dn.register(toolbox, pset, crossover="subtree")
    toolbox.register("evaluate", evaluate)
    toolbox.register("map", map_)
    population = [creator.Individual(gp.genFull(pset, 2, 2)) for _ in range(POPULATION)]
    return dn.eaNeat(population, toolbox, 0.7, 0.3, ngen, verbose=False)[1][-1]


def with_large_global(megabytes, is_changing):
    global LARGE
    if LARGE is None or LARGE.nbytes != megabytes << 20:
        LARGE = np.arange(megabytes << 17, dtype=float)
    LARGE += is_changing
    return dn.scoop_map(read_large, range(POPULATION))


def score_trees(n_rows):
    return dn.scoop_map(evaluator_on(n_rows), some_trees())


def independent_runs():
    evaluator = evaluator_on(2000)
    return dn.scoop_runs(lambda seed: evolve(evaluator, 20, seed), range(8))


RUNS = {
    "eaNeat, 1,000,000 rows": lambda: evolve(evaluator_on(1_000_000), 2),
    "eaNeat, 2 ms of Python for each individual": lambda: evolve(simulation, 1),
    "8 independent runs": independent_runs,
    "eaNeat, 20 rows": lambda: evolve(evaluator_on(20), 30),
    "eaNeat, batches of 3,000 rows": lambda: evolve(evaluator_on(30_000, batch_size=3000), 10),
    "eaNeat, batches of 30,000 rows": lambda: evolve(evaluator_on(10**5, batch_size=30_000), 6),
    "eaNeat, a cheap evaluate": lambda: evolve(cheap, 6),
}
MAPS = {
    **{
        f"500 trees on {n_rows:,} rows": functools.partial(score_trees, n_rows)
        for n_rows in (100, 1000, 3000, 10_000, 30_000, 100_000)
    },
    "10 calls of `abs`": lambda: dn.scoop_map(abs, range(10)),
    "30,000 calls of `round`": lambda: dn.scoop_map(round, range(30_000)),
    "4 items of 1 ms": lambda: dn.scoop_map(lambda n: spin(n), [20_000] * 4),
    "100 items of 50 us": lambda: dn.scoop_map(lambda n: spin(n + 1), [1000] * 100),
    "100 items of 200 us": lambda: dn.scoop_map(lambda n: spin(n + 2), [4000] * 100),
    "one item of 20 ms among 200 of none": lambda: dn.scoop_map(spin, [0] * 200 + [400_000]),
    "`gp.compile` of 500 trees": lambda: dn.scoop_map(cheap, some_trees()),
    "`str` of 500 trees": lambda: dn.scoop_map(str, some_trees()),
    "sums of 40 arrays of 8 MB": lambda: dn.scoop_map(np.sum, [np.ones(1 << 20)] * 40),
    "40 results of 2 MB": lambda: dn.scoop_map(np.ones, [1 << 18] * 40),
    "50 ms, with a global of 64 MB": lambda: with_large_global(64, False),
    "50 ms, with a changing global of 32 MB": lambda: with_large_global(32, True),
}


def sleep_for(tree, mean, spread, generation):
    time.sleep(mean * random.uniform(1 - spread, 1 + spread))
    return (len(tree) % 7,)


def sleepy_run(work, spread, is_changing):
    """The seconds of sleep in five generations of `eaNeat`, over the seconds that they take."""
    generations = []

    def map_(_, individuals):
        """Each generation has the same work, however many of its individuals are new."""
        generations.append(time.time())
        version = generations[-1] if is_changing else 0
        evaluate = functools.partial(sleep_for, spread=spread, generation=version)
        return dn.scoop_map(evaluate, individuals, [work / len(individuals)] * len(individuals))

    evolve(len, 4, 1, map_, WITH_CONSTANTS)
    return work * len(generations) / (time.time() - generations[0])


def read_large_slowly(i):
    time.sleep(0.5)
    return LARGE[i]


def peak_megabytes():
    """Of all the processes of the launch, while a global of 320 MB changes between five maps."""
    global LARGE
    LARGE = np.arange(40e6)
    for _ in range(5):
        LARGE += 1
        dn.scoop_runs(read_large_slowly, range(4))
    launcher = psutil.Process().parent().parent()
    total = 0
    for process in launcher, *launcher.children(recursive=True):
        status = Path(f"/proc/{process.pid}/status").read_text()
        total += int(status.partition("VmHWM:")[2].split()[0]) / 1000
    return total


def against_futures():
    from scoop import futures

    ours = statistics.median(seconds(dn.scoop_map, cheap, some_trees()) for _ in range(5))
    theirs = (seconds(lambda: list(futures.map(cheap, some_trees()))) for _ in range(3))
    return statistics.median(theirs) / ours


def is_encrypted():
    return int(sys.modules["scoop._control"].execQueue.socket.socket.mechanism == zmq.CURVE)


def timed(name, repeats):
    run = (RUNS | MAPS)[name]
    started = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - started) / repeats


def serve():
    """Answer each line of input, which is an expression, with its value."""
    for line in sys.stdin:
        print(eval(line), flush=True)


# The reports


@contextlib.contextmanager
def launched(command, **variables):
    """Yields a function that has an expression worked out inside the launch."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [*command, __file__, "serve"]
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as launch:

        def ask(expression):
            print(expression, file=launch.stdin, flush=True)
            return float(launch.stdout.readline())

        yield ask


def on_workers(n):
    return launched([sys.executable, "-m", "deap_neat.launch", "-n", str(n)])


def compare(first, second, name, rounds):
    """Median seconds in two launches, which take turns, and the median ratio between them."""
    first(f"timed({name!r}, 1)")
    second(f"timed({name!r}, 1)")
    repeats = max(round(0.03 / first(f"timed({name!r}, 1)")), 1)
    pairs = [[ask(f"timed({name!r}, {repeats})") for ask in (first, second)] for _ in range(rounds)]
    firsts, seconds_ = zip(*pairs, strict=True)
    quotient = statistics.median(one / other for one, other in pairs)
    return statistics.median(firsts), statistics.median(seconds_), quotient


def one_against_two(cases, rounds):
    """Target: no speed-up is below 0.95."""
    heading("Work", "1 worker, ms", "2 workers, ms", "Speed-up")
    with on_workers(1) as one, on_workers(2) as two:
        for name in cases:
            on_one, on_two, speed_up = compare(one, two, name, rounds)
            row(name, on_one * 1e3, on_two * 1e3, f"{speed_up:.2f}x")


def other_costs():
    heading("Measure", "Value")
    first = seconds(dn.scoop_map, abs, range(30_000))
    plain = seconds(lambda: list(map(lambda i: abs(i), range(30_000))))  # noqa: C417
    row("Without a launcher, the first `scoop_map` of 30,000 cheap items, ms", first * 1e3)
    row("That over the time of `map`", ratio(first, plain))
    with on_workers(2) as ask:
        row("Speed over `futures.map`, on a cheap evaluate", f"{ask('against_futures()'):.1f}x")
        megabytes = ask("peak_megabytes()")
        row("Sum of all processes' peaks, with a changing global of 320 MB, MB", megabytes)


@contextlib.contextmanager
def hosts(n_hosts):
    with tempfile.TemporaryDirectory() as name, namespaces.Cluster(n_hosts, Path(name)) as cluster:
        yield cluster, Path(name)


def scaling(n_workers=64):
    """Target: 80% with 10 s of work."""
    kinds = {
        "Equal items": (0, False),
        "From half to 1.5 times the mean": (0.5, False),
        "Equal items, and a function that changes": (0, True),
    }
    heading("Sleep in a generation", *kinds)
    with hosts(4) as (cluster, _):
        command = cluster.launch("--hosts", *cluster.hosts, "-n", n_workers)
        with launched(command) as ask:
            ask("sleepy_run(10, 0, False)")
            for work, rounds in (1, 3), (10, 5), (30, 1):
                speed_ups = [
                    statistics.median(ask(f"sleepy_run({work}, *{kind})") for _ in range(rounds))
                    for kind in kinds.values()
                ]
                row(f"{work} s", *(f"{each:.1f}x, {each / n_workers:.0%}" for each in speed_ups))


def encryption():
    """Target: under 5%."""
    heading("Work, on two hosts", "Plain, ms", "Encrypted, ms", "Cost")
    with hosts(2) as (cluster, folder):
        (folder / "sitecustomize.py").write_text(WITHOUT_CURVE)
        path = os.pathsep.join([str(folder), *sys.path])
        command = cluster.launch("--hosts", *cluster.hosts, "--")
        with launched(command, PYTHONPATH=path) as plain, launched(command) as encrypted:
            assert [plain("is_encrypted()"), encrypted("is_encrypted()")] == [0, 1]
            for name in RUNS:
                without, with_curve, quotient = compare(plain, encrypted, name, 9)
                row(name, without * 1e3, with_curve * 1e3, f"{1 / quotient - 1:+.1%}")


REPORTS = {
    "runs": lambda: one_against_two(RUNS, 5),
    "maps": lambda: one_against_two(MAPS, 11),
    "costs": other_costs,
    "scaling": scaling,
    "encryption": encryption,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or REPORTS:
        (REPORTS | {"serve": serve})[part]()
