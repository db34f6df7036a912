"""A module of the user's, with caches, compiled code and a handle that is opened on first use."""

import functools
import sqlite3

import numba
import numpy as np
from numba.experimental import jitclass

FOLD = 0
STEPS = 10
GAIN = 1
TABLE = np.zeros(200_000)  # so large that compiled code reads it in place
database = None


@functools.cache
def load_cases():
    return FOLD


@functools.cache
def read(path):
    return path.read_text()


@functools.cache
def registry():
    return {}


@functools.cache
def token():
    return np.random.default_rng().random()


registry()["filled"] = "on import"


class Loader:
    @classmethod
    @functools.cache
    def fold(cls):
        return FOLD


@numba.cfunc("int64(int64)")
def identity(n):
    return n


@numba.njit
def steps():
    return identity(STEPS)


@numba.njit
def twice_the_steps():
    return 2 * steps()


@numba.njit
def gain():
    return GAIN


@jitclass([])
class Walker:
    def __init__(self):
        pass

    def step(self):
        return np.random.random()


@numba.njit
def walk():
    return Walker().step()


def evaluated(text):
    return eval(text)


def query(number):
    global database
    if not database:
        database = sqlite3.connect(":memory:")
    return database.execute("select ?", [number]).fetchone()[0]
