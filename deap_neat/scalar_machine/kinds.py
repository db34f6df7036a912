"""A number as the scalar machine holds it: a double, and a *kind* that says what its type is.

The bits are chosen so that the OR of two kinds is the kind to which Python or numpy promotes them.
The one exception is a float32 with one of numpy's wider numbers.
"""

from typing import Any

import numpy as np

BOOL = 0
INT = 1
FLOAT = 3
NUMPY = 4  # numpy.bool, numpy.int64 or numpy.float64
ARRAY = 8  # an array without dimensions, as numpy.where gives
SINGLE = 16  # of a numpy.float32, whose double has been rounded to it
FLOAT32 = FLOAT | NUMPY | SINGLE
# The machine cannot tell: Python would raise, or warn, or need a long int or a complex number.
# Whatever depends on such a value is unknown too, and then Python is asked.
UNKNOWN = 32
# With UNKNOWN, from the operation that raises: these let the machine follow an `except` itself.
ZERO_DIVISION = 64
VALUE_ERROR = 128
OVERFLOW = 256
ARGUMENT = -1  # of a tree's leaf, whose value is then the argument's number

INHERITED = FLOAT32 | UNKNOWN  # the bits that an operation takes over from its operands
EXACT_INTS = 2.0**53  # a double holds every int of a smaller size

CLASSES: dict[int, type] = {
    BOOL: bool,
    INT: int,
    FLOAT: float,
    BOOL | NUMPY: np.bool_,
    INT | NUMPY: np.int64,
    FLOAT | NUMPY: np.float64,
    FLOAT32: np.float32,
}
_KINDS = {class_: kind for kind, class_ in CLASSES.items()}

#: A number and its kind, in a kernel and in memory.
Value = tuple[float, int]
VALUE = np.dtype([("number", np.float64), ("kind", np.int64)])
VALUE_BYTES = VALUE.itemsize


def kind_of(value: Any) -> int | None:
    """A number's kind. None for anything that the machine cannot hold exactly."""
    kind = _KINDS.get(type(value))
    if kind is None or (kind & FLOAT == INT and not -EXACT_INTS < value < EXACT_INTS):
        return None
    return kind


def kind_set(*kinds: int) -> int:
    """Some kinds as one number, with a bit for each."""
    return sum(1 << kind for kind in kinds)
