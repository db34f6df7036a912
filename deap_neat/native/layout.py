"""Where the parts of objects lie in memory, checked on samples when this module is imported.

Offsets are in bytes from an object's address. On a Python that is not known to have this layout,
`OBSTACLE` says why, and nothing else in this folder may be called.
"""

import ctypes
import functools
import platform
import sys
import sysconfig

import numpy as np

_WORD = 8  # bytes
_LAST_KNOWN_RELEASE = 3, 15

TYPE = _WORD  # after the reference count
_HEADER = TYPE + _WORD
#: The length of a tuple, a list, a dict or a bytes object.
LENGTH = _HEADER
#: The number of a float, and of numpy's float64, float32 and int64.
NUMBER = _HEADER
TUPLE_ITEMS = tuple.__basicsize__
#: Where a list holds the address of its items.
LIST_ITEMS = LENGTH + _WORD
BYTES_DATA = bytes.__basicsize__ - 1  # the size counts the closing zero
#: Where a ufunc holds its numbers of inputs, and the addresses of its loops and of their data.
UFUNC_INPUTS = _HEADER
UFUNC_LOOPS = UFUNC_INPUTS + 4 * ctypes.sizeof(ctypes.c_int)
UFUNC_DATA = UFUNC_LOOPS + _WORD
#: The function that a `functools.partial` calls.
PARTIAL_FUNCTION = _HEADER
# In a class: where its instances hold the address of the C function that takes their calls.
_CLASS_FAST_CALL_OFFSET = 7 * _WORD


def word_at(address: int) -> int:
    """The 64 bits that lie at an address."""
    return ctypes.c_int64.from_address(address).value


def _holds(thing: object, offset: int, content: bytes) -> bool:
    return ctypes.string_at(id(thing) + offset, len(content)) == content


def _fast_call_offset(class_: type) -> int:
    return word_at(id(class_) + _CLASS_FAST_CALL_OFFSET)


def _samples_fit() -> bool:
    """Whether some objects are laid out as this module says. No address is followed before the
    words around it have been found right."""
    item = object()
    list_ = [item]
    tuple_ = (item,)
    partial = functools.partial(print)
    numbers = np.float64(0.1), np.float32(0.1), np.int64(7)
    return (
        object.__basicsize__ == _HEADER
        and word_at(id(list_) + TYPE) == id(list)
        and all(word_at(id(sized) + LENGTH) == len(sized) for sized in (list_, {1: 2}, b"text"))
        and word_at(id(tuple_) + TUPLE_ITEMS) == id(item)
        and word_at(word_at(id(list_) + LIST_ITEMS)) == id(item)
        and _holds(b"text", BYTES_DATA, b"text")
        and _holds(0.1, NUMBER, np.float64(0.1).tobytes())
        and all(_holds(number, NUMBER, number.tobytes()) for number in numbers)
        and _holds(np.add, UFUNC_INPUTS, np.array([2, 1, 3], np.intc).tobytes())
        and word_at(id(partial) + PARTIAL_FUNCTION) == id(print)
        and _HEADER < _fast_call_offset(functools.partial) < functools.partial.__basicsize__
    )


def find_obstacle() -> str | None:
    """Why the objects of this Python must not be read directly; None if they may be."""
    if platform.python_implementation() != "CPython":
        return f"it is {platform.python_implementation()}"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "it is free-threaded"
    if ctypes.sizeof(ctypes.c_void_p) != _WORD:
        return "it is not a 64-bit build"
    if sys.version_info[:2] > _LAST_KNOWN_RELEASE:
        return "it is a later release than this package knows"
    return None if _samples_fit() else "its objects are laid out in an unknown way"


OBSTACLE = find_obstacle()


def require_known() -> None:
    """Raise RuntimeError unless the objects of this Python may be read directly."""
    if OBSTACLE:
        major, minor = _LAST_KNOWN_RELEASE
        raise RuntimeError(
            f"deap_neat cannot read trees on this Python, because {OBSTACLE}. It needs a 64-bit "
            f"CPython with the GIL, up to {major}.{minor}. Only deap_neat.compile works on others"
        )


def set_fast_call(partial: functools.partial[object], function_address: int) -> None:
    """Have a C function take the calls of a partial, until its state is set again. The function
    follows CPython's vectorcall protocol."""
    place = id(partial) + _fast_call_offset(functools.partial)
    ctypes.c_int64.from_address(place).value = function_address
