"""The Python objects that kernels need. Their addresses differ from one process to the next, so
cached machine code cannot hold them: it is given the address of this table."""

import ctypes
import importlib
import sys

import numpy as np

from deap_neat.compiling.arrays import float_errors

# The methods of `Program` that kernels call.
_METHODS = (
    "lower",
    "split",
    "make_bytecode",
    "make_plain_bytecode",
    "look_up",
    "on_arrays",
    "through_cache",
)
_OBJECTS = {
    "none": None,
    "not_implemented": NotImplemented,
    "true": True,
    "false": False,
    "numpy_true": np.True_,
    "numpy_false": np.False_,
    "float": float,
    "int": int,
    "bool": bool,
    "numpy_float": np.float64,
    "numpy_int": np.int64,
    "numpy_bool": np.bool_,
    "numpy_single": np.float32,
    "empty_tuple": (),
    "float_dtype": np.dtype(np.float64),
    "single_dtype": np.dtype(np.float32),
    "int_dtype": np.dtype(np.int64),
    "bool_dtype": np.dtype(bool),
    "errors_are_harmless": float_errors.are_harmless,
    "ndarray": np.ndarray,
    "new_array": np.array,
    **{name: sys.intern(name) for name in _METHODS},
}
_NEW_LIKE_ARRAY = (
    277  # the place of PyArray_NewLikeArray in the table of numpy's stable C interface
)


def _numpy_function(place: int) -> int:
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p
    )
    contents_of = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    return int(contents_of(capsule, None)[place])


_ADDRESSES = {name: id(thing) for name, thing in _OBJECTS.items()}
_ADDRESSES["new_like_array"] = _numpy_function(_NEW_LIKE_ARRAY)
KNOWN = np.dtype([(name, np.int64) for name in _ADDRESSES])
_table = np.array(tuple(_ADDRESSES.values()), KNOWN)
KNOWN_ADDRESS = _table.ctypes.data
