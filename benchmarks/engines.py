"""`pool_map` on two cores, beside `map`, `multiprocessing.Pool.map` and Dask's own map.

Each is given two processes that work. The times are those of one generation's evaluation, with
start-up left out.
"""

import functools
import multiprocessing
import random

import distributed
import numpy as np
from common import heading, random_trees, row, side_by_side
from deap import gp

import deap_neat as dn

PSET = dn.primitives.koza_set(3)
POPULATION = 500
N_GENERATIONS = 6


def simulate(tree, n_steps):
    """About 50 ns of Python for each step."""
    return (sum(i * i % 7 for i in range(n_steps)) % 1 + len(tree),)


def cheap(tree):
    return (gp.compile(tree, PSET)(0.1, 0.2, 0.3),)


def evaluator_on(n_rows):
    X = np.random.default_rng(0).uniform(-3, 3, (n_rows, 3))
    return dn.NumericEvaluator(PSET, X, np.sin(X[:, 0] * X[:, 1]), threads=1)


def dask_client(n_workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    return distributed.Client(n_workers=n_workers, set_as_default=False, **options)


def dasks_map(client, function, individuals):
    trees = list(map(gp.PrimitiveTree, individuals))  # Dask cannot send the classes of `creator`
    return client.gather(client.map(function, trees, pure=False))


def main():
    random.seed(0)
    generations = [random_trees(PSET, POPULATION, 20) for _ in range(N_GENERATIONS)]
    work = {
        "1 ms of Python each": functools.partial(simulate, n_steps=20_000),
        "5 ms of Python each": functools.partial(simulate, n_steps=100_000),
        "`gp.compile` and one call": cheap,
        "`len`": len,
        "An evaluator on 1,000 rows": evaluator_on(1000),
        "An evaluator on 100,000 rows": evaluator_on(100_000),
    }
    with multiprocessing.Pool(2) as pool, dask_client(2) as client:
        maps = {
            "map": lambda function, trees: list(map(function, trees)),
            "`Pool.map`": pool.map,
            "`pool_map`": functools.partial(dn.pool_map, workers=2),
            "Dask's map": functools.partial(dasks_map, client),
            "`pool_map` on Dask": functools.partial(dn.pool_map, executor=client.get_executor()),
        }
        heading("500 trees", "`map`, ms", *list(maps)[1:])
        for name, function in work.items():
            contenders = {key: functools.partial(map_, function) for key, map_ in maps.items()}
            times = side_by_side(contenders, generations)
            gains = [f"{times['map'] / times[key]:.2f}x" for key in maps]
            row(name, 1000 * times["map"], *gains[1:])


if __name__ == "__main__":
    main()
