"""Recording a bounded sample of the calls that an `evaluate` makes to compiled trees."""

import contextlib
import contextvars
import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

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


class Recorder:
    """Runs of calls, spread evenly over all the calls to a tree, however many there are."""

    def __init__(self, run_length: int) -> None:
        self._run_length = run_length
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

    @property
    def countdown_address(self) -> int:
        """For calls from numba, which lower the count themselves."""
        return ctypes.addressof(self._countdown)

    def note(self, arguments: Sequence[Any]) -> None:
        """Keep a call, if its turn has come and it has only numbers and arrays of them."""
        if self._countdown.value >= 0 or not all(map(_can_be_kept, arguments)):
            return
        self._runs[-1].append(_kept(arguments))
        if len(self._runs[-1]) < self._run_length:
            return
        self._countdown.value = self._gap
        if len(self._runs) == _MOST_RUNS:
            del self._runs[1::2]
            self._gap = (
                2 * self._gap + self._run_length + 1
            )  # odd, so as not to keep step with episodes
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

    def corner(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray(array[(slice(length),) * array.ndim])

    while any(corner(array).size > _MOST_ELEMENTS for array in arrays):
        length //= 2
    return tuple(corner(each).copy() if type(each) is np.ndarray else each for each in arguments)


#: While calls are recorded: the recorder for each tree, by its text.
recorders: contextvars.ContextVar[dict[str, Recorder] | None] = contextvars.ContextVar(
    "recorders", default=None
)


def calls_during(action: Callable[[], object], trees: Sequence[Any], run_length: int) -> list[Any]:
    """For each tree, some runs of the calls that the action makes to it, if it compiles it."""
    by_text = {str(tree): Recorder(run_length) for tree in trees}
    with recorders.set(by_text), _one_numba_thread():
        action()
    return [by_text[str(tree)].runs for tree in trees]


@contextlib.contextmanager
def _one_numba_thread() -> Iterator[None]:
    """So that a `prange` makes its calls in one order."""
    import numba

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
