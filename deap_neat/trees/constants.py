"""Reading a node's constant from a kernel that holds the GIL, through CPython's stable API."""

import math
import sys

import numpy as np
from numba import types

from deap_neat.kernels.jit import Array, helper

_word = types.intp
_attribute = types.ExternalFunction("PyObject_GetAttr", _word(_word, _word))
_type = types.ExternalFunction("PyObject_Type", _word(_word))
_release = types.ExternalFunction("Py_DecRef", types.void(_word))
_as_double = types.ExternalFunction("PyFloat_AsDouble", types.float64(_word))
_error = types.ExternalFunction("PyErr_Occurred", _word())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())

_ATTRIBUTE = sys.intern("value")
_NAME, _FLOAT, _INT = range(3)
#: The objects that `plain_number` needs, whose addresses differ from process to process.
KNOWN = np.array([id(_ATTRIBUTE), id(float), id(int)])
_SMALL = 2**24  # an int below this is exact in either precision


@helper
def plain_number(node: int, known: Array) -> float:
    """The value of the node at an address, if that is a float or a small int; and else NaN."""
    number = math.nan
    value = _attribute(node, known[_NAME])
    if value:
        class_ = _type(value)
        if class_ == known[_FLOAT] or class_ == known[_INT]:
            number = _as_double(value)
        if class_ == known[_INT] and abs(number) >= _SMALL:
            number = math.nan
        _release(class_)
        _release(value)
    if _error():  # it will be raised again when Python reads the value
        _clear_error()
        return math.nan
    return number
