"""Between Python's number objects and the scalar machine's values."""

from typing import Any

import numpy as np

from deap_neat.kernels.c_function import keep_for_ever
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import (
    Address,
    float_at,
    set_float,
    set_single,
    set_word,
    single_at,
    word_at,
)
from deap_neat.native import cpython
from deap_neat.native.cpython import NULL, Object
from deap_neat.native.layout import NUMBER
from deap_neat.scalar_machine.kinds import (
    ARRAY,
    BOOL,
    EXACT_INTS,
    FLOAT,
    FLOAT32,
    INT,
    NUMPY,
    UNKNOWN,
    Value,
)

# The addresses of these differ from one process to the next, so cached machine code cannot hold
# them. It is given the address of a KNOWN record, which has a field for each.
_OBJECTS = {
    "true": True,
    "false": False,
    "numpy_true": np.True_,
    "numpy_false": np.False_,
    "float": float,
    "int": int,
    "bool": bool,
    "numpy_float": np.float64,
    "numpy_single": np.float32,
    "numpy_int": np.int64,
    "new_array": np.array,
}
KNOWN = np.dtype([(name, np.int64) for name in _OBJECTS])
_known = np.array(tuple(map(id, _OBJECTS.values())), KNOWN)
keep_for_ever((_known, _OBJECTS))
KNOWN_ADDRESS = _known.ctypes.data


@helper
def _whole(number: int, kind: int) -> Value:
    return float(number), kind if abs(float(number)) < EXACT_INTS else UNKNOWN


@helper
def unbox(thing: Object, known: Any, scratch: Address) -> Value:
    """Unknown for anything but the exact types of `kinds.CLASSES`. `scratch` is a spare word."""
    class_ = cpython.type_of(thing)
    if class_ == known.float:
        return float_at(thing + NUMBER), FLOAT
    if class_ == known.int:
        set_word(scratch, 0)
        number = cpython.int_value(thing, scratch)
        return _whole(number, UNKNOWN if word_at(scratch) else INT)
    if class_ == known.numpy_float:
        return float_at(thing + NUMBER), FLOAT | NUMPY
    if class_ == known.numpy_single:
        return float(single_at(thing + NUMBER)), FLOAT32
    if class_ == known.numpy_int:
        return _whole(word_at(thing + NUMBER), INT | NUMPY)
    if class_ == known.bool:
        return (1.0 if thing == known.true else 0.0), BOOL
    if thing == known.numpy_true or thing == known.numpy_false:
        return (1.0 if thing == known.numpy_true else 0.0), BOOL | NUMPY
    return 0.0, UNKNOWN


@helper
def box(value: Value, known: Any, scratch: Address) -> Object:
    """A new reference to a known value's object. `scratch` is a spare word."""
    number, kind = value
    if kind == FLOAT:
        return cpython.new_float(number)  # type: ignore[no-any-return]
    if kind == INT:
        return cpython.new_int(int(number))  # type: ignore[no-any-return]
    is_bool = kind & FLOAT == BOOL
    thing = _box_bool(value, known) if is_bool else _box_numpys(number, kind & ~ARRAY, known)
    if kind & ARRAY and thing != NULL:
        set_word(scratch, thing)
        array: Object = cpython.vectorcall(known.new_array, scratch, 1, NULL)
        cpython.discard(thing)
        return array
    return thing


@helper
def _box_bool(value: Value, known: Any) -> Object:
    number, kind = value
    if kind & NUMPY:
        thing: Object = known.numpy_true if number else known.numpy_false
    else:
        thing = known.true if number else known.false
    cpython.retain(thing)
    return thing


@helper
def _box_numpys(number: float, kind: int, known: Any) -> Object:
    if kind == FLOAT32:
        thing: Object = cpython.new_instance(known.numpy_single, 0)
        if thing != NULL:
            set_single(thing + NUMBER, number)
    elif kind == FLOAT | NUMPY:
        thing = cpython.new_instance(known.numpy_float, 0)
        if thing != NULL:
            set_float(thing + NUMBER, number)
    else:
        thing = cpython.new_instance(known.numpy_int, 0)
        if thing != NULL:
            set_word(thing + NUMBER, int(number))
    return thing
