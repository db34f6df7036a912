"""The Python objects that kernels need. Their addresses differ from one process to the next, so
cached machine code cannot hold them: it is given the address of this table."""

import sys

import numpy as np

from deap_neat.compiling.arrays import float_errors

# The methods of `Program` that kernels call.
_METHODS = "lower", "split", "make_bytecode", "look_up", "on_arrays", "through_cache"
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
    "empty_like": np.empty_like,
    "errors_are_harmless": float_errors.are_harmless,
    "ndarray": np.ndarray,
    "new_array": np.array,
    **{name: sys.intern(name) for name in _METHODS},
}
KNOWN = np.dtype([(name, np.int64) for name in _OBJECTS])
_table = np.array(tuple(map(id, _OBJECTS.values())), KNOWN)
KNOWN_ADDRESS = _table.ctypes.data
