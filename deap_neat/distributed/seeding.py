"""Mapping a function that may draw random numbers, so that it does not matter where it runs."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

_CHEAP = 0.002  # seconds for a call. Seeding takes about a fiftieth of that.


class Chunk(NamedTuple):
    calls: list[tuple[Any, ...]]
    first_seed: int
    is_quiet: bool  # the function is cheap, and has never drawn a number


class Results(NamedTuple):
    values: list[Any]
    drew: bool
    seconds: float  # in the function itself

    @property
    def is_quiet(self) -> bool:
        return not self.drew and self.seconds < _CHEAP * len(self.values)


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def _states() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


def _differ(first: tuple[Any, Any], second: tuple[Any, Any]) -> bool:
    (python_a, (_, keys_a, *rest_a)), (python_b, (_, keys_b, *rest_b)) = first, second
    return bool(python_a != python_b or rest_a != rest_b or keys_a.tobytes() != keys_b.tobytes())


@contextlib.contextmanager
def _generators_restored() -> Iterator[tuple[Any, Any]]:
    python, numpy = before = _states()
    try:
        yield before
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def call_seeded(function: Callable[..., Any], chunk: Chunk) -> Results:
    """Each call finds `random` and numpy's global generator seeded for its place in the list.
    For a quiet function that is left out, and made up for if it draws after all."""
    with _generators_restored() as before:
        if chunk.is_quiet:
            started = time.perf_counter()
            values = [function(*args) for args in chunk.calls]
            seconds = time.perf_counter() - started
            if not _differ(before, _states()):
                return Results(values, False, seconds)
        values, drew, seconds = [], False, 0.0
        for seed, args in enumerate(chunk.calls, chunk.first_seed):
            seed_all(seed)
            seeded, started = None if drew else _states(), time.perf_counter()
            values.append(function(*args))
            seconds += time.perf_counter() - started
            drew = seeded is None or _differ(seeded, _states())
    return Results(values, drew, seconds)
