"""Asking Python for a tree's result from inside numba, and bringing its errors to the caller.

numba's own exceptions have a class and a message that are fixed when it compiles, and it drops one
that ends a `prange` on another thread than the caller's.
"""

import ctypes
import struct
import threading
from typing import Any

import numpy as np
from numba.core import cgutils

from deap_neat.compiling.linking import Tree
from deap_neat.compiling.recording import Recorder
from deap_neat.kernels.memory import Address
from deap_neat.native.callbacks import RAISED
from deap_neat.scalar_machine.kinds import BOOL, FLOAT, INT, NUMPY, VALUE, VALUE_BYTES

# An argument or a result is passed as a VALUE; but an int or a bool fills `number` as an int64.
UNSIGNED = INT | NUMPY  # marks a uint64, such as the index of a `prange`
_FORMATS = {BOOL: "qq", INT: "qq", UNSIGNED: "Qq", FLOAT: "dq"}
_CLASSES = {BOOL: bool, INT: int, UNSIGNED: int, FLOAT: float}

# The threads that have passed a tree to numba have the attribute `is_caller`.
_this_thread = threading.local()
# By the identity of one of numba's threads: its latest error, and the fallback that raised it.
_latest_errors: dict[int, tuple[Fallback, Exception]] = {}


class _ErrorInPrange(Exception):
    """Stands for an error on one of numba's threads. numba makes an instance only when no `try`
    has caught it, and then drops that."""

    def __init__(self, message: str) -> None:
        fallback, error = _latest_errors.pop(threading.get_ident())
        fallback.dropped = error


# The errors that a simulator can catch. A status is a position in this list, _DONE or RAISED.
_ERRORS: list[tuple[type[Exception], str]] = [
    (ZeroDivisionError, "a primitive of the compiled tree divides by zero"),
    (OverflowError, "a result in the compiled tree is too large"),
    (ValueError, "a primitive of the compiled tree is outside its domain"),
    (TypeError, "a value in the compiled tree, or its result, has the wrong type"),
    (ArithmeticError, "a primitive of the compiled tree raised an error"),
    (_ErrorInPrange, ""),
]
*_, _OTHER_ARITHMETIC, _IN_PRANGE, _DONE = range(len(_ERRORS) + 1)


def note_caller() -> None:
    """Record that this thread passes a tree to numba, and so gets the errors raised on it."""
    _this_thread.is_caller = True


class Fallback:
    """Calls a tree's primitives where the machine cannot tell the result."""

    def __init__(self, tree: Tree, n_arguments: int, recorder: Recorder | None) -> None:
        self._tree = tree
        self._recorder = recorder
        self._n_bytes = (1 + n_arguments) * VALUE_BYTES
        self.dropped: Exception | None = None

    def __call__(self, passed: Address) -> int:
        """Fill in the result, and return a status. `passed` has a VALUE for the result, of the kind
        that is wanted, and then one for each argument."""
        block = ctypes.string_at(passed, self._n_bytes)
        kinds = np.frombuffer(block, VALUE)["kind"].tolist()
        _, *arguments = [
            _CLASSES[kind](struct.unpack_from(_FORMATS[kind], block, k * VALUE_BYTES)[0])
            for k, kind in enumerate(kinds)
        ]
        if self._recorder:
            self._recorder.note(arguments)
        try:
            result = _packed(self._tree.plain(*arguments), kinds[0])
        except Exception as error:
            if not hasattr(_this_thread, "is_caller"):
                _latest_errors[threading.get_ident()] = self, error
                return _IN_PRANGE
            for status, (class_, _) in enumerate(_ERRORS):
                if isinstance(error, class_):
                    return status
            if isinstance(error, Warning):
                return _OTHER_ARITHMETIC
            raise  # such as the error of an alarm's handler
        ctypes.memmove(passed, result, VALUE_BYTES)
        return _DONE

    def raise_dropped(self) -> None:
        """Raise the error that numba has dropped since the last call of this, if there is one."""
        error = self.dropped
        self.dropped = None
        if error is not None:
            raise error


def _packed(result: Any, kind: int) -> bytes:
    converted = _CLASSES[kind](result)
    if kind != FLOAT and converted != result:
        raise TypeError(f"the tree's result, {result!r}, is not of the pset's type")
    if kind == INT and converted.bit_length() >= 64:
        raise OverflowError("the tree's result does not fit in 64 bits")
    return struct.pack(_FORMATS[kind], converted, kind)


def write_raising(context: Any, builder: Any, status: Any) -> None:
    """Write the code that raises the error which a status stands for."""
    with builder.if_then(builder.icmp_signed("==", status, status.type(RAISED))):
        context.call_conv.return_exc(builder)
    for position, (class_, message) in enumerate(_ERRORS):
        with builder.if_then(builder.icmp_signed("==", status, status.type(position))):
            context.call_conv.return_user_exc(builder, class_, (message,))


def write_final_check(api: Any, builder: Any, fallback: Any) -> None:
    """Write the code with which numba's wrapper of a simulator ends in any error that is left."""
    if builder.function.return_value.type != api.pyobj:  # it is no such wrapper
        return
    with builder.if_then(builder.not_(api.c_api_error())):
        api.decref(api.call_method(fallback, "raise_dropped"))
    with builder.if_then(api.c_api_error(), likely=False):
        builder.ret(cgutils.get_null_value(api.pyobj))
