"""A module of the user's, whose variables the script changes under its main guard."""

import functools
import threading

import numpy as np

K = 1
TABLE = {"k": 1}
LOCK = threading.Lock()
RNG = np.random.default_rng(0)
NOTHING = object()


class Limits:
    top = 1


class Simulator:
    """It cannot be pickled whole."""

    def __init__(self):
        self.lock = threading.Lock()
        self.gain = 1

    def step(self, i):
        with self.lock:
            return i * self.gain


class Item:
    def __init__(self, i):
        self.i = i

    def value(self):
        return self.i * K


SIMULATOR = Simulator()


def scaled(i, offset=NOTHING):
    with LOCK:
        return i * K + TABLE["k"] + Limits.top + (0 if offset is NOTHING else offset)


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


@logged
def wrapped(i):
    return i * K


def draw(_):
    return RNG.random()


def times_k(a):
    return [a * K][0] if str(a) else a  # `str` keeps it from being traced
