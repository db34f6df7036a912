"""What a map must do on any engine, printed as JSON. The command line names the engine."""

import contextlib
import decimal
import functools
import json
import operator
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from deap import base, creator, gp

import deap_neat as dn

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Error)
pset = dn.primitives.koza_set(1)
toolbox = base.Toolbox()
toolbox.register("mate", gp.cxOnePoint)
toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 17))
dn.register(toolbox, pset)
toolbox.register("compile", gp.compile, pset=pset)

N_ITEMS = 24
PAUSE = 0.005
OFFSET = 0
processes = {}  # by case, how many other than this one took part


class Diverged(Exception):
    def __init__(self, step, value):
        super().__init__(f"{value} at step {step}")
        self.step = step


class Rejected(Exception):
    def __init__(self, step):
        super().__init__(f"step {step}")


def noting_processes(name, function, items):
    def slowly(item):
        time.sleep(PAUSE)
        return function(item), os.getpid()

    values, ids = zip(*toolbox.map(slowly, items), strict=True)
    processes[name] = len(set(ids) - {os.getpid()})
    return values


def new_population(size):
    return [creator.Individual(dn.genNeat(pset)) for _ in range(size)]


def variables():
    global OFFSET

    def shifted(i):
        return i + OFFSET

    sums = []
    for offset in 10, 20:
        OFFSET = offset
        sums.append(noting_processes("variables", shifted, range(N_ITEMS)))
    return sums


def settings():
    with decimal.localcontext(prec=50), np.errstate(divide="raise"):
        return noting_processes(
            "settings", lambda _: (decimal.getcontext().prec, np.geterr()["divide"]), range(N_ITEMS)
        )


def draws():
    def draw(_):
        return random.random(), np.random.random()

    return noting_processes("draws", draw, range(N_ITEMS))


def edits():
    shared = {"a": "dict that all hold"}
    population = new_population(N_ITEMS)
    for individual in population:
        individual.shared = shared
        individual.stale = True

    def edit(individual):
        individual.value = float(toolbox.compile(individual)(0.5))
        individual.fitness.values = (len(individual),)
        individual[0 : len(individual)] = gp.PrimitiveTree.from_string(f"sin({individual})", pset)
        del individual.stale

    noting_processes("edits", edit, population)
    assert all(each.shared is shared for each in population)
    return [[str(each), each.value, each.fitness.values, sorted(vars(each))] for each in population]


def exceptions():
    origin = os.getpid()
    is_alone = sys.argv[1] == "alone"
    found = []
    for kind, arguments in (Diverged, (3, 1e9)), (Rejected, (3,)):

        def fail(_, kind=kind, arguments=arguments):
            if is_alone or os.getpid() != origin:
                raise kind(*arguments)

        try:
            dn.scoop_runs(fail, range(4), map=toolbox.map)
        except kind as error:
            found.append([str(error), getattr(error, "step", None)])
    return found


def use_evaluator(n_rows):
    x = np.linspace(-1, 1, n_rows)
    toolbox.register("evaluate", dn.NumericEvaluator(pset, x, np.sin(5 * x) + x**3, threads=1))


def best_of(population):
    return min((each.fitness.values, str(each)) for each in population)


def evolve(size):
    return best_of(dn.eaNeat(new_population(size), toolbox, 0.7, 0.3, 6, verbose=False)[0])


def large_table():
    use_evaluator(100_000)
    return evolve(100)


def runs():
    use_evaluator(100)
    results = dn.scoop_runs(lambda _: (evolve(50), os.getpid()), range(4), map=toolbox.map)
    processes["runs"] = len({process for _, process in results} - {os.getpid()})
    return [best for best, _ in results]


def islands():
    use_evaluator(100)
    populations = [new_population(50) for _ in range(4)]
    return list(map(best_of, dn.eaIslands(populations, toolbox, 0.7, 0.3, 6, interval=3)[0]))


def map_of(engine, stack):
    if engine == "scoop":
        return dn.scoop_map
    if engine in ("alone", "local"):
        return functools.partial(dn.pool_map, workers=1 if engine == "alone" else 3)
    if engine == "dask":
        import distributed

        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        )
        client = stack.enter_context(distributed.Client(stack.enter_context(cluster)))
        executor = client.get_executor()
    elif engine == "mpi":
        from mpi4py.futures import MPIPoolExecutor

        executor = MPIPoolExecutor()
    else:
        executor = ProcessPoolExecutor(2)
    return functools.partial(dn.pool_map, executor=stack.enter_context(executor))


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        toolbox.register("map", map_of(sys.argv[1], stack))
        dn.scoop_runs(lambda _: time.sleep(0.1), range(6), map=toolbox.map)  # workers start
        results = {}
        for case in variables, settings, draws, edits, exceptions, large_table, runs, islands:
            random.seed(1)
            results[case.__name__] = case()
    print(json.dumps({"results": results, "processes": processes}))
