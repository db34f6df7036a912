"""Python's and numpy's operations on single numbers. Each takes and gives (number, kind) pairs.

An operation gives exactly what Python would, or else an unknown value.
"""

import enum
import math
import sys
from typing import Any

import numpy as np

from deap_neat.compiling.memory import (
    WORD,
    call_at,
    float_at,
    record_at,
    set_float,
    set_word,
    stack_memory,
)
from deap_neat.compiling.scalars.kinds import (
    ARRAY,
    BOOL,
    EXACT_INTS,
    FLOAT,
    INHERITED,
    INT,
    NUMPY,
    OVERFLOW,
    UNKNOWN,
    VALUE_ERROR,
    ZERO_DIVISION,
)
from deap_neat.kernels.jit import gil_kernel, helper

Value = tuple[float, int]

_TINY = sys.float_info.min  # numpy may report anything smaller as an underflow
_MAX_SHIFT = 53

# What `numpy.errstate` has silenced, where an operation runs.
NOTHING_SILENCED, DIVISION_SILENCED, ALL_SILENCED = range(3)
# What `to_int` does with a fraction.
FLOOR, CEIL, TRUNC, NEAREST = range(4)
# One of numpy's own loops over doubles. `int_kind` is the kind that it gives for ints.
UFUNC = np.dtype([(name, np.int64) for name in ("loop", "data", "arity", "int_kind", "underflows")])


class Op(enum.IntEnum):
    """The operations. Their operands are a, b, c and d; a setting is given as a constant."""

    add = enum.auto()  # a + b; c is what is silenced, here and in the next four
    sub = enum.auto()
    mul = enum.auto()
    div = enum.auto()
    pow = enum.auto()
    div_or = enum.auto()  # a / b, and d where that raises ZeroDivisionError
    div_if = enum.auto()  # a / b, and d where b is 0
    floordiv = enum.auto()
    mod = enum.auto()
    neg = enum.auto()
    abs = enum.auto()
    lt = enum.auto()
    le = enum.auto()
    eq = enum.auto()
    ne = enum.auto()
    bit_and = enum.auto()
    bit_or = enum.auto()
    bit_xor = enum.auto()
    invert = enum.auto()
    lshift = enum.auto()
    rshift = enum.auto()
    select = enum.auto()  # b if a else c
    if_lt = enum.auto()  # c if a < b else d
    if_le = enum.auto()
    where = enum.auto()  # numpy.where(a, b, c)
    to_int = enum.auto()  # a, rounded in the way b
    convert = enum.auto()  # a, keeping the bits b of its kind and gaining the bits c
    is_kind = enum.auto()  # whether the kind of a is in the set b
    require = enum.auto()  # a if its kind is in the set b, and else unknown
    raised = enum.auto()  # whether computing a raised the error b
    rescue = enum.auto()  # c if computing a raised the error b, and else a
    after = enum.auto()  # a, if b is known
    libm_unary = enum.auto()  # the C function at c; an infinite result is the error d
    libm_binary = enum.auto()
    ufunc = enum.auto()  # the UFUNC at c; d is what is silenced


@helper
def _is_reported(result: float, a: float, b: float) -> bool:
    """Whether an operation made a NaN or an infinity, instead of passing one on."""
    if math.isnan(result):
        return not (math.isnan(a) or math.isnan(b))
    return math.isinf(result) and math.isfinite(a) and math.isfinite(b)


@helper
def _unknown(kind: int, error: int) -> Value:
    """The result of an operation that raises, unless its operands are unknown already."""
    return 0.0, UNKNOWN if kind & UNKNOWN else UNKNOWN | error


@helper
def arithmetic(result: float, a: Value, b: Value, silenced: float, may_underflow: bool) -> Value:
    """Give the result of adding, subtracting or multiplying its kind."""
    kind = a[1] | b[1]
    if kind == FLOAT:
        return result, FLOAT
    kind &= INHERITED
    if kind & FLOAT == FLOAT:
        return _numpy_float(result, kind, a[0], b[0], silenced, may_underflow)
    if kind == BOOL | NUMPY or not abs(result) < EXACT_INTS:  # numpy's bools have their own sums
        return 0.0, UNKNOWN
    return result + 0.0, kind | INT  # an int has no -0


@helper
def _numpy_float(
    result: float, kind: int, a: float, b: float, silenced: float, may_underflow: bool
) -> Value:
    """A result that is unknown if numpy would warn of it, or might be set to raise."""
    if _TINY <= abs(result) < math.inf or not kind & NUMPY or silenced == ALL_SILENCED:
        return result, kind
    underflowed = may_underflow and abs(result) < _TINY and a != 0 and b != 0
    return result, UNKNOWN if underflowed or _is_reported(result, a, b) else kind


@helper
def divide(a: Value, b: Value, silenced: float) -> Value:
    kind = (a[1] | b[1]) & INHERITED | FLOAT
    if b[0] == 0:
        if not kind & NUMPY:
            return _unknown(kind, ZERO_DIVISION)
        if silenced == DIVISION_SILENCED:
            return a[0] / b[0], kind
    if kind == FLOAT:
        return a[0] / b[0], FLOAT
    return _numpy_float(a[0] / b[0], kind, a[0], b[0], silenced, True)


@gil_kernel
def power(a: Value, b: Value, silenced: float) -> Value:
    kind = a[1] | b[1]
    has_numpy_bool = a[1] == BOOL | NUMPY or b[1] == BOOL | NUMPY
    if kind & (ARRAY | UNKNOWN) or has_numpy_bool:
        return 0.0, UNKNOWN
    if not (math.isfinite(a[0]) and math.isfinite(b[0])):
        return 0.0, UNKNOWN
    if kind & FLOAT != FLOAT and b[0] >= 0:
        return _whole_power(a[0], b[0], kind | INT)
    result = math.pow(a[0], b[0])
    if kind & NUMPY:
        if kind & FLOAT != FLOAT:  # numpy refuses an int to a negative power
            return 0.0, UNKNOWN
        return _numpy_float(result, kind, a[0], b[0], silenced, True)
    if math.isinf(result):
        return _unknown(kind, ZERO_DIVISION if a[0] == 0 else OVERFLOW)
    is_subnormal = 0 < abs(result) < _TINY  # for which some C libraries make Python raise
    return result, UNKNOWN if math.isnan(result) or is_subnormal else FLOAT


@helper
def _whole_power(base: float, exponent: float, kind: int) -> Value:
    if abs(base) <= 1:
        return math.pow(base, exponent), kind
    result = 1.0
    for _ in range(int(exponent)):
        result *= base
        if not abs(result) < EXACT_INTS:
            return 0.0, UNKNOWN
    return result, kind


@gil_kernel
def divide_whole(a: Value, b: Value, wants_quotient: bool) -> Value:
    """`a // b` or `a % b`."""
    kind = (a[1] | b[1]) & INHERITED
    if b[0] == 0:
        return _unknown(kind, 0 if kind & NUMPY else ZERO_DIVISION)
    if kind & UNKNOWN or kind == BOOL | NUMPY:
        return 0.0, UNKNOWN
    if kind & FLOAT != FLOAT:
        quotient, remainder = divmod(int(a[0]), int(b[0]))
        return float(quotient if wants_quotient else remainder), kind | INT
    ratio = a[0] / b[0]
    is_ordinary = a[0] == 0 or _TINY <= abs(ratio) < math.inf
    if not (is_ordinary and math.isfinite(b[0])):
        return 0.0, UNKNOWN
    return _float_divmod(a[0], b[0])[0 if wants_quotient else 1], kind


@helper
def _float_divmod(a: float, b: float) -> tuple[float, float]:
    remainder = np.fmod(a, b)
    quotient = (a - remainder) / b
    if remainder == 0:
        remainder = math.copysign(0.0, b)
    elif (b < 0) != (remainder < 0):
        remainder += b
        quotient -= 1
    if quotient == 0:
        return math.copysign(0.0, a / b), remainder
    whole = np.floor(quotient)
    return (whole + 1 if quotient - whole > 0.5 else whole), remainder


@helper
def signed(result: float, a: Value) -> Value:
    """Give the result of `-a` or `abs(a)` its kind."""
    if a[1] & FLOAT == FLOAT:
        return result, a[1] & INHERITED
    kind = a[1] & INHERITED
    return result + 0.0, UNKNOWN if kind == BOOL | NUMPY else kind | INT


@helper
def comparison(holds: bool, a: Value, b: Value) -> Value:
    return (1.0 if holds else 0.0), (a[1] | b[1]) & (NUMPY | UNKNOWN)


@helper
def choose(holds: Any, test_kind: int, yes: Value, no: Value) -> Value:
    number = yes[0] if holds else no[0]
    kind = yes[1] if holds else no[1]
    return number, kind | test_kind & UNKNOWN


@gil_kernel
def bitwise(op: int, a: Value, b: Value) -> Value:
    kind = (a[1] | b[1]) & INHERITED
    if kind & FLOAT == FLOAT or kind & UNKNOWN:
        return 0.0, UNKNOWN
    left = int(a[0])
    right = int(b[0])
    if op == Op.bit_and:
        result = float(left & right)
    elif op == Op.bit_or:
        result = float(left | right)
    elif op == Op.bit_xor:
        result = float(left ^ right)
    elif op == Op.invert and kind == BOOL | NUMPY:
        result = 1 - a[0]
    elif kind & INT == 0:  # shifted or inverted bools change their type, or warn
        return 0.0, UNKNOWN
    elif op == Op.invert:
        result = float(~left)
    elif not 0 <= right <= _MAX_SHIFT:
        return 0.0, UNKNOWN
    else:
        result = a[0] * (1 << right) if op == Op.lshift else float(left >> right)
    return result, kind if abs(result) < EXACT_INTS else UNKNOWN


@helper
def to_int(a: Value, rounding: float) -> Value:
    if not abs(a[0]) < EXACT_INTS:
        return _unknown(a[1], VALUE_ERROR if math.isnan(a[0]) else OVERFLOW * math.isinf(a[0]))
    if rounding == FLOOR:
        result = np.floor(a[0])
    elif rounding == CEIL:
        result = np.ceil(a[0])
    else:
        result = np.trunc(a[0]) if rounding == TRUNC else np.rint(a[0])
    return result + 0.0, INT | a[1] & UNKNOWN


@helper
def is_in(a: Value, kinds: float) -> bool:
    """Whether the value is known, and its kind is in the set."""
    return a[1] < UNKNOWN and int(kinds) >> a[1] & 1 != 0


@helper
def from_libm(result: float, a: Value, b: Value, error_if_infinite: float) -> Value:
    """Check the result of a C function as the `math` module does."""
    kind = FLOAT | (a[1] | b[1]) & UNKNOWN
    if abs(result) < math.inf or not _is_reported(result, a[0], b[0]):
        return result, kind
    is_outside_domain = math.isnan(result) or a[0] == 0
    return _unknown(kind, VALUE_ERROR if is_outside_domain else int(error_if_infinite))


@gil_kernel
def ufunc(a: Value, b: Value, address: float, silenced: float) -> Value:
    """Run numpy's own loop on one element, since it may round otherwise than the C library."""
    function = record_at(int(address), UFUNC)
    kind = (a[1] | b[1]) & INHERITED
    if kind & UNKNOWN or a[1] & FLOAT == BOOL or b[1] & FLOAT == BOOL:
        return 0.0, UNKNOWN
    # Three arrays of three words: the operands and the result, their addresses, and their strides.
    numbers = stack_memory() + 8 * WORD  # the loop may read a little beyond them
    addresses = numbers + 16 * WORD
    strides = addresses + 3 * WORD
    count = strides + 3 * WORD
    for k in range(function.arity + 1):
        set_float(numbers + 4 * k * WORD, a[0] if k == 0 else b[0])
        set_word(addresses + k * WORD, numbers + 4 * k * WORD)
        set_word(strides + k * WORD, WORD if k == function.arity else 0)
    set_word(count, 1)
    call_at(function.loop, (addresses, count, strides, function.data), None)
    result = float_at(numbers + 4 * function.arity * WORD)
    kind = FLOAT | NUMPY if kind & FLOAT == FLOAT else function.int_kind
    if kind == INT | NUMPY:
        return result + 0.0, kind if abs(result) < EXACT_INTS else UNKNOWN
    if silenced == DIVISION_SILENCED and not function.underflows:  # nor can it overflow, then
        return result, kind
    return _numpy_float(result, kind, a[0], b[0], silenced, function.underflows != 0)
