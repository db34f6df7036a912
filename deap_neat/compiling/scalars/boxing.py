"""Between Python's number objects and the scalar machine's values."""

from typing import Any

from deap_neat.compiling.scalars.kinds import ARRAY, BOOL, EXACT_INTS, FLOAT, INT, NUMPY, UNKNOWN
from deap_neat.compiling.scalars.operations import Value
from deap_neat.kernels import cpython
from deap_neat.kernels.cpython import NULL, NUMBER, Object
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import Address, float_at, set_float, set_word, word_at


@helper
def whole(number: int, kind: int) -> Value:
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
        return whole(number, UNKNOWN if word_at(scratch) else INT)
    if class_ == known.numpy_float:
        return float_at(thing + NUMBER), FLOAT | NUMPY
    if class_ == known.numpy_int:
        return whole(word_at(thing + NUMBER), INT | NUMPY)
    if class_ == known.bool:
        return (1.0 if thing == known.true else 0.0), BOOL
    if thing == known.numpy_true or thing == known.numpy_false:
        return (1.0 if thing == known.numpy_true else 0.0), BOOL | NUMPY
    return 0.0, UNKNOWN


@helper
def box(value: Value, known: Any, scratch: Address) -> Object:
    """A new reference to a known value's object."""
    number, kind = value
    if kind == FLOAT:
        return cpython.new_float(number)  # type: ignore[no-any-return]
    if kind == INT:
        return cpython.new_int(int(number))  # type: ignore[no-any-return]
    thing = _box_others(number, kind & ~ARRAY, known)
    if kind & ARRAY and thing != NULL:
        set_word(scratch, thing)
        array: Object = cpython.vectorcall(known.new_array, scratch, 1, NULL)
        cpython.discard(thing)
        return array
    return thing


@helper
def _box_others(number: float, kind: int, known: Any) -> Object:
    if kind == FLOAT | NUMPY:
        thing: Object = cpython.new_instance(known.numpy_float, 0)
        if thing != NULL:
            set_float(thing + NUMBER, number)
    elif kind == INT | NUMPY:
        thing = cpython.new_instance(known.numpy_int, 0)
        if thing != NULL:
            set_word(thing + NUMBER, int(number))
    else:
        if kind == BOOL:
            thing = known.true if number else known.false
        else:
            thing = known.numpy_true if number else known.numpy_false
        cpython.retain(thing)
    return thing
