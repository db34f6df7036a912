"""Recording a bounded sample of the calls that an `evaluate` makes to compiled trees."""

import contextlib
import contextvars
import ctypes
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np

from deap_neat.kernels import memory
from deap_neat.kernels.c_function import address_of
from deap_neat.kernels.jit import Array
from deap_neat.kernels.memory import Address, record_at
from deap_neat.neat.surrogate import RUN_LENGTH
from deap_neat.scalar_machine.kinds import UNKNOWN

#: The arguments of a call.
Call = tuple[Any, ...]

_MOST_RUNS = 16
#: Of an array that is larger than either of these, only a corner is kept.
MOST_ROWS = 1024
_MOST_ELEMENTS = 4096
_NUMBERS = {
    bool,
    int,
    float,
    *(np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"]),
}
# What stands before a program whose calls are counted. Like a program, it starts with the address
# of the function that runs it.
_COUNTING = np.dtype([("machine", np.int64), ("countdown", np.int64)])
_COUNTING_BYTES = _COUNTING.itemsize


class Recorder:
    """Runs of calls, spread evenly over all the calls to a tree, however many there are."""

    def __init__(self) -> None:
        self._runs: list[list[Call]] = [[]]
        self._gap = 0  # the calls between two runs
        self._countdown = ctypes.c_int64(0)  # each call lowers it, and is kept if it is negative

    @property
    def runs(self) -> list[list[Call]]:
        return [run for run in self._runs if run]

    def recording(self, function: Callable[..., Any], bind: Callable[..., Call]) -> Any:
        """The function, for calls from Python. `bind` gives a call's arguments in order."""

        def recorded(*args: Any, **keywords: Any) -> Any:
            self._countdown.value -= 1
            if self._countdown.value < 0:
                self.note(bind(*args, **keywords))
            return function(*args, **keywords)

        return recorded

    def counting(self, program: bytes) -> bytes:
        """A program of the scalar machine, for calls from numba. When a call is to be kept, its
        result is unknown, and so the caller turns to Python, which is to `note` it."""
        countdown = ctypes.addressof(self._countdown)
        return struct.pack("2q", _address_of_counting(), countdown) + program

    def note(self, arguments: Sequence[Any]) -> None:
        """Keep a call, if its turn has come and it has only numbers and arrays of them."""
        if self._countdown.value >= 0 or not all(map(_can_be_kept, arguments)):
            return
        self._runs[-1].append(_kept(arguments))
        if len(self._runs[-1]) < RUN_LENGTH:
            return
        self._countdown.value = self._gap
        if len(self._runs) == _MOST_RUNS:
            del self._runs[1::2]
            self._gap = 2 * self._gap + RUN_LENGTH + 1  # odd, so as not to keep step with episodes
        self._runs.append([])


def _can_be_kept(argument: Any) -> bool:
    if type(argument) is np.ndarray:
        return argument.dtype.type in _NUMBERS and argument.size > 0
    return type(argument) in _NUMBERS


def _kept(arguments: Sequence[Any]) -> Call:
    """With copies of the arrays' corners. All axes are cut at one length, so that they still fit
    each other."""
    arrays = [each for each in arguments if type(each) is np.ndarray]
    length = MOST_ROWS

    def corner(array: Array) -> Array:
        return np.asarray(array[(slice(length),) * array.ndim])

    while any(corner(array).size > _MOST_ELEMENTS for array in arrays):
        length //= 2
    return tuple(corner(each).copy() if type(each) is np.ndarray else each for each in arguments)


def _count_and_run(code: Address, inputs: Address) -> int:
    countdown = record_at(code, _COUNTING).countdown
    memory.set_word(countdown, memory.word_at(countdown) - 1)
    if memory.word_at(countdown) < 0:
        return UNKNOWN
    program = code + _COUNTING_BYTES
    return int(memory.call_at(memory.word_at(program), (program, inputs), np.int64))


@functools.cache
def _address_of_counting() -> Address:
    return address_of(_count_and_run)


#: While calls are recorded: the recorder for each tree, by its text.
recorders: contextvars.ContextVar[dict[str, Recorder] | None] = contextvars.ContextVar(
    "recorders", default=None
)


def calls_during(action: Callable[[], object], trees: Sequence[Any]) -> list[Any]:
    """For each tree, some runs of the calls that the action makes to it, if it compiles it."""
    by_text = {str(tree): Recorder() for tree in trees}
    with recorders.set(by_text), _one_numba_thread():
        action()
    return [by_text[str(tree)].runs for tree in trees]


@contextlib.contextmanager
def _one_numba_thread() -> Iterator[None]:
    """So that a `prange` makes its calls in one order."""
    try:
        numba.threading_layer()
    except ValueError:  # nothing has run in parallel, and asking for the threads would start them
        yield
        return
    n_threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        yield
    finally:
        numba.set_num_threads(n_threads)
