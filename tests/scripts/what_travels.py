"""Calls functions in a second process that does not import this script. Prints the outcomes."""

import decimal
import json
import pickle
import random
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import simulation

from deap_neat.distributed import seeding
from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.resources import refuse_iterators
from deap_neat.distributed.task_pickle import Parcel

WORKER = """
import pickle, sys
from deap_neat.distributed.task_pickle import unpack
while sys.stdin.buffer.peek():
    blobs, chunk = pickle.load(sys.stdin.buffer)
    try:
        contents = unpack(blobs)
        with contents.settings.assigned(), contents.assigned():
            answer = contents.task(chunk).values[0]
    except Exception as error:
        answer = f"{type(error).__name__}: {error}"
    sys.stdout.buffer.write(pickle.dumps(answer))
    sys.stdout.flush()
"""
LOCK = threading.Lock()
NUMBERS = iter([1, 2, 3])
OFFSET = 1
TOOLS = {"executor": ThreadPoolExecutor(), "size": 5}
database = None


def remote(function, *arguments, origin_first=False):
    """What the worker gets from a call. The origin may make it too, once it has surveyed."""
    survey = Survey(function)
    task = seeding.SeededFunction(function, survey.generators)
    chunk = seeding.Chunk([arguments], [0], 1, seeding.StartingStates(task.streams).map_seeds)
    if origin_first:
        function(*arguments)
    try:
        refuse_iterators(survey)
        parcel = Parcel(task, survey)
    except TypeError as error:
        return f"TypeError: {error}"
    blobs = [[bytes(parcel.pieces[digest]) for digest in blob] for blob in parcel.blobs]
    pickle.dump((blobs, chunk), worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def depth(n):
    return n and depth(n - 1) + 1


def settings():
    sys.setrecursionlimit(5000)
    with decimal.localcontext(prec=3, rounding=decimal.ROUND_DOWN):
        return [remote(lambda: str(decimal.Decimal(2) / 3)), remote(depth, 3000)]


def double(x):
    return 2 * x + OFFSET


def protected_eval(text):
    try:
        return eval(text)
    except Exception:
        return -1


def executed(text):
    exec(text, None, variables := {})
    return variables["y"]


def reflection():
    global OFFSET
    OFFSET = simulation.FOLD = 100
    return [
        remote(protected_eval, "double(3)"),
        remote(executed, "y = double(4)"),
        remote(lambda name: globals()[name](5), "double"),
        remote(protected_eval, "simulation.FOLD"),
        remote(simulation.evaluated, "FOLD"),
    ]


def changed_after_compiling():
    simulation.gain()
    simulation.GAIN = 2
    return remote(simulation.gain)


def refusals():
    return {
        "lock in eval": remote(protected_eval, "LOCK.locked()"),
        "iterator in eval": remote(protected_eval, "next(NUMBERS)"),
        "executor": remote(lambda: TOOLS["executor"].submit(int)),
        "lock": remote(lambda: LOCK.locked()),
        "frozen global": changed_after_compiling(),
    }


def caches():
    folds = []
    for simulation.FOLD in 1, 2:
        folds.append(remote(lambda: [simulation.load_cases(), simulation.Loader.fold()]))
    path = Path(sys.argv[1], "cases")
    texts = []
    for text in "ab":
        path.write_text(text)
        simulation.read.cache_clear()
        texts.append(remote(simulation.read, path))
    is_kept = remote(simulation.token) == remote(lambda: simulation.token())
    return [folds, texts, is_kept, remote(simulation.registry)]


def views():
    state = np.zeros((2, 3))
    column = state[::-1, 1]
    row = state[0]
    row.flags.writeable = False

    def step():
        column[:] = 1, 2
        return [state.tolist(), row.tolist(), row.flags.writeable]

    return remote(step)


@numba.njit
def offset_steps():
    return OFFSET + simulation.STEPS + int(simulation.TABLE[-1])


def compiled():
    global OFFSET
    outcomes = []
    for OFFSET in 1, 2:
        simulation.STEPS = 100 * OFFSET
        simulation.TABLE[-1] = 10 * OFFSET
        outcomes.append(remote(lambda: [simulation.twice_the_steps(), offset_steps()]))
    outcomes.append(remote(lambda: [offset_steps()]))
    return outcomes


def compiled_draws():
    outcomes = []
    for seed in 1, 1, 2:
        random.seed(seed)
        outcomes.append(remote(simulation.walk))
    return outcomes


def n_queries():
    global database
    if database is None:
        database = sqlite3.connect(":memory:")
        database.execute("create table queries (n)")
    database.execute("insert into queries values (1)")
    return database.total_changes


def handles():
    global database
    counts = [remote(n_queries, origin_first=True) for _ in range(3)]
    database = None
    counts.append(remote(n_queries, origin_first=True))
    return [counts, [remote(simulation.query, n, origin_first=True) for n in range(2)]]


def executor():
    unnamed = dict(TOOLS, executor=ThreadPoolExecutor())
    return [remote(lambda: TOOLS["size"]), remote(lambda: unnamed["size"])]


if __name__ == "__main__":
    cases = [settings, reflection, caches, views, compiled, compiled_draws, handles, executor]
    cases.append(refusals)  # last, since it leaves compiled code out of date
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    folder = Path(__file__).parent
    with subprocess.Popen([sys.executable, "-c", WORKER], cwd=folder, **pipes) as worker:
        print(json.dumps({case.__name__: case() for case in cases}))
