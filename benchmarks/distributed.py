"""scoop_map on 1 and on 2 workers. The script launches itself; timings leave out the start-up."""

import json
import random
import statistics
import subprocess
import sys
import time

import numpy as np
from common import creator, heading, random_trees, ratio, row, seconds
from deap import base, gp
from scoop import futures

import deap_neat as dn
from deap_neat.distributed import transport

PSET = dn.primitives.koza_set(3)


def simulation(tree):
    """About 2 ms of Python."""
    return (sum(i * i % 7 for i in range(25_000)) % 1 + len(tree),)


def cheap(tree):
    return (gp.compile(tree, PSET)(0.1, 0.2, 0.3),)


def evaluator_on(n_rows):
    X = np.random.default_rng(0).uniform(-3, 3, (n_rows, 3))
    return dn.NumericEvaluator(PSET, X, np.sin(X[:, 0] * X[:, 1]) / (1 + X[:, 2] ** 2), threads=1)


def evolve(evaluate, ngen, seed=1, map_=dn.scoop_map):
    random.seed(seed)
    toolbox = base.Toolbox()
    dn.register(toolbox, PSET, crossover="subtree")
    toolbox.register("evaluate", evaluate)
    toolbox.register("map", map_)
    population = [creator.Individual(gp.genFull(PSET, 2, 2)) for _ in range(500)]
    return dn.eaNeat(population, toolbox, 0.7, 0.3, ngen, verbose=False)[1][-1]


def measure():
    heavy, small, tiny = map(evaluator_on, (1_000_000, 2000, 20))
    evolve(heavy, 2)  # the kernels are loaded, and the data is sent
    runs = {
        "eaNeat, 1,000,000 rows": lambda: evolve(heavy, 8),
        "eaNeat, 2 ms of Python for each individual": lambda: evolve(simulation, 6),
        "8 independent runs": lambda: dn.scoop_runs(lambda s: evolve(small, 80, s), range(8)),
        "eaNeat, 20 rows": lambda: evolve(tiny, 100),
        "eaNeat, a cheap evaluate": lambda: evolve(cheap, 15),
    }
    results = {
        name: statistics.median(seconds(run) for _ in range(2)) for name, run in runs.items()
    }
    results["plain 20 rows"] = statistics.median(
        seconds(evolve, tiny, 100, 1, dn.batch_map) for _ in range(3)
    )
    results["plain cheap"] = statistics.median(seconds(evolve, cheap, 15, 1, map) for _ in range(3))
    trees = random_trees(PSET, 500, 20)
    for n_rows in 1000, 3000, 10_000, 30_000, 100_000:
        evaluator = evaluator_on(n_rows)
        results[f"map {n_rows}"] = statistics.median(
            seconds(dn.scoop_map, evaluator, trees) for _ in range(9)
        )
    if transport.n_helpers():
        results |= message_costs(heavy, trees)
        for name, map_ in (
            ("scoop_map", dn.scoop_map),
            ("futures.map", lambda *a: list(futures.map(*a))),
        ):
            results[name] = statistics.median(seconds(map_, cheap, trees) for _ in range(5))
    print(json.dumps(results))


def message_costs(evaluator, trees):
    """The origin's processor time for a chunk, and the time until its answer is back."""
    handle, chunk, rounds = transport.publish(len), evaluator.pack(trees[:10]), 300
    wall, busy = time.perf_counter(), time.process_time()
    for _ in range(rounds):
        shipment = transport.Shipment(handle, chunk)
        while not shipment.has_arrived():
            transport.wait_for_news(1)
        shipment.result()
    return {
        "trip": (time.perf_counter() - wall) / rounds,
        "chunk": (time.process_time() - busy) / rounds,
    }


def report():
    command = [sys.executable, "-m", "deap_neat.launch", "-n"]
    one, two = (
        json.loads(subprocess.check_output([*command, n, __file__, "measure"])) for n in "12"
    )
    heading("Work", "1 worker, s", "2 workers, s", "Speed-up")
    for name in list(one)[:5]:
        row(name, one[name], two[name], f"{one[name] / two[name]:.2f}x")
    print(
        f"\nAgainst batch_map or map on 1 worker, tiny problems on 2 take "
        f"{two['eaNeat, 20 rows'] / one['plain 20 rows']:.2f} and "
        f"{two['eaNeat, a cheap evaluate'] / one['plain cheap']:.2f} times as long.\n"
        f"On a cheap evaluate, scoop_map is "
        f"{ratio(two['futures.map'], two['scoop_map'])} futures.map."
    )
    heading("Rows, for 500 trees of 20 nodes", "1 worker, ms", "2 workers, ms", "Speed-up")
    for name in (name for name in one if name.startswith("map ")):
        row(int(name[4:]), one[name] * 1e3, two[name] * 1e3, f"{one[name] / two[name]:.2f}x")

    serial = one["plain 20 rows"] / 100
    print(
        f"\nA round trip takes {two['trip'] * 1e3:.2f} ms, "
        f"a chunk {two['chunk'] * 1e3:.2f} ms of the "
        f"origin's time, and the rest of a generation of 500 takes {serial * 1e3:.1f} ms.\n"
        "A model, not a measurement, of the speed-up of a generation with 500 evaluations:"
    )
    heading("Evaluation in a generation", *(f"{n} workers" for n in (16, 64, 256)))
    for work in 0.1, 1, 10, 100:
        times = (
            serial + work * -(-500 // n) / 500 + min(6 * n, 500) * two["chunk"] + two["trip"]
            for n in (16, 64, 256)
        )
        row(f"{work} s", *(ratio(serial + work, time) for time in times))


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["measure"] else report()
