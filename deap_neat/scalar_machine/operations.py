"""Python's and numpy's operations on single numbers. Each takes and gives (number, kind) pairs.

An operation gives exactly what Python would, or else an unknown value. Its settings, such as what
`numpy.errstate` has silenced, are operands too.
"""

import enum
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels import memory
from deap_neat.kernels.jit import helper, kernel
from deap_neat.kernels.memory import WORD, call_at, likely
from deap_neat.scalar_machine.kinds import (
    ARRAY,
    BOOL,
    EXACT_INTS,
    FLOAT,
    FLOAT32,
    INHERITED,
    INT,
    NUMPY,
    OVERFLOW,
    SINGLE,
    UNKNOWN,
    VALUE_ERROR,
    ZERO_DIVISION,
    Value,
)

Formula = Callable[..., Value]


class Rule(enum.IntEnum):
    """How the kinds of an operation's result follow from those of its operands."""

    OTHER = enum.auto()
    ARITHMETIC = enum.auto()
    DIVISION = enum.auto()
    DIVISION_OR = enum.auto()
    DIVISION_IF = enum.auto()
    EXTREME = enum.auto()
    COMPARISON = enum.auto()
    SELECTION = enum.auto()
    COMPARED_SELECTION = enum.auto()
    RESCUE = enum.auto()
    AFTER = enum.auto()
    LIBM = enum.auto()


class Operation(NamedTuple):
    """A row of the table of operations."""

    formula: Formula
    rule: Rule
    #: Whether the result may be unknown though the operands are known.
    may_fail: bool
    #: The positions of the operands without which the result can be known.
    optional: tuple[int, ...]


#: By name. An operation's code is its position.
OPERATIONS: dict[str, Operation] = {}

# What `numpy.errstate` has silenced, where an operation runs.
NOTHING_SILENCED, DIVISION_SILENCED, ALL_SILENCED = range(3)
# What `to_int` does with a fraction.
FLOOR, CEIL, TRUNC, NEAREST = range(4)
# One of numpy's ufuncs, with its own loops over doubles and over float32, and the data that they
# take. `int_kind` is the kind that it gives for ints.
_UFUNC_FIELDS = "loop", "data", "single_loop", "single_data", "arity", "int_kind", "underflows"
UFUNC = np.dtype([(name, np.int64) for name in _UFUNC_FIELDS])

# numpy may report anything smaller as an underflow.
_TINY = sys.float_info.min
_TINY_SINGLE = float(np.finfo(np.float32).smallest_normal)
_MAX_SHIFT = 53
_NO_VALUE = 0.0, UNKNOWN


def _operation(
    rule: Rule = Rule.OTHER, *, may_fail: bool = True, optional: tuple[int, ...] = ()
) -> Callable[[Formula], Formula]:
    """A decorator that compiles a formula, and adds its row to the table."""

    def add_row(formula: Formula) -> Formula:
        name = formula.__name__.rstrip("_")
        OPERATIONS[name] = Operation(helper(formula), rule, may_fail, optional)
        return OPERATIONS[name].formula

    return add_row


def opcode(name: str) -> int:
    return list(OPERATIONS).index(name)


# Promotion


@helper
def _is_wide(a: Value) -> bool:
    """Whether it is a numpy.float64 or a numpy.int64."""
    return a[1] & (NUMPY | INT | SINGLE) == NUMPY | INT


@helper
def _as_single(a: Value) -> Value:
    """Unknown if numpy would warn of the cast."""
    number = float(np.float32(a[0]))
    is_in_range = number == a[0] or math.isnan(number) or _TINY_SINGLE <= abs(number) < math.inf
    return number, FLOAT32 | a[1] & (ARRAY | UNKNOWN) if is_in_range else UNKNOWN


@kernel
def _promoted_with_single(a: Value, b: Value) -> tuple[Value, Value]:
    if _is_wide(a) or _is_wide(b):
        return (a[0], a[1] & ~SINGLE), (b[0], b[1] & ~SINGLE)
    return _as_single(a), _as_single(b)


@helper
def _promoted(a: Value, b: Value) -> tuple[Value, Value]:
    """Two operands as numpy casts them: both are float32, or neither is."""
    if likely((a[1] | b[1]) & SINGLE == 0):
        return a, b
    return _promoted_with_single(a, b)


# Arithmetic


@helper
def _is_reported(result: float, a: float, b: float) -> bool:
    """Whether an operation made a NaN or an infinity, instead of passing one on."""
    if math.isnan(result):
        return not (math.isnan(a) or math.isnan(b))
    return math.isinf(result) and math.isfinite(a) and math.isfinite(b)


@helper
def _raises(kind: int, error: int) -> Value:
    """The result of an operation that raises, unless its operands are unknown already."""
    return 0.0, UNKNOWN if kind & UNKNOWN else UNKNOWN | error


@helper
def _float(
    result: float, kind: int, a: float, b: float, silenced: float, underflows: bool
) -> Value:
    """A result that is unknown if numpy would warn of it, or might be set to raise."""
    tiny = _TINY
    if kind & SINGLE:
        result = float(np.float32(result))
        tiny = _TINY_SINGLE
    if tiny <= abs(result) < math.inf or not kind & NUMPY or silenced == ALL_SILENCED:
        return result, kind
    has_underflowed = underflows and abs(result) <= tiny and a != 0 and b != 0
    return result, UNKNOWN if has_underflowed or _is_reported(result, a, b) else kind


@helper
def _whole(result: float, kind: int) -> Value:
    """An int has no -0."""
    return result + 0.0, kind if abs(result) < EXACT_INTS else UNKNOWN


@helper
def _arithmetic(result: float, a: Value, b: Value, silenced: Value, underflows: bool) -> Value:
    kind = a[1] | b[1]
    if likely(kind == FLOAT):
        return result, FLOAT
    if likely(kind == INT):
        return _whole(result, INT)
    kind &= INHERITED
    if kind & FLOAT == FLOAT:
        return _float(result, kind, a[0], b[0], silenced[0], underflows)
    return _whole(result, UNKNOWN if kind == BOOL | NUMPY else kind | INT)  # numpy's bools differ


@_operation(Rule.ARITHMETIC)
def add(a: Value, b: Value, silenced: Value) -> Value:
    a, b = _promoted(a, b)
    return _arithmetic(a[0] + b[0], a, b, silenced, False)


@_operation(Rule.ARITHMETIC)
def sub(a: Value, b: Value, silenced: Value) -> Value:
    a, b = _promoted(a, b)
    return _arithmetic(a[0] - b[0], a, b, silenced, False)


@_operation(Rule.ARITHMETIC)
def mul(a: Value, b: Value, silenced: Value) -> Value:
    a, b = _promoted(a, b)
    return _arithmetic(a[0] * b[0], a, b, silenced, True)


@_operation(Rule.DIVISION)
def div(a: Value, b: Value, silenced: Value) -> Value:
    a, b = _promoted(a, b)
    kind = (a[1] | b[1]) & INHERITED | FLOAT
    if likely(b[0] != 0) and likely(kind == FLOAT):
        return a[0] / b[0], FLOAT
    if b[0] == 0:
        if not kind & NUMPY:
            return _raises(kind, ZERO_DIVISION)
        if silenced[0] == DIVISION_SILENCED:
            return a[0] / b[0], kind
    return _float(a[0] / b[0], kind, a[0], b[0], silenced[0], True)


@_operation(Rule.DIVISION_OR, optional=(3,))
def div_or(a: Value, b: Value, silenced: Value, if_raised: Value) -> Value:
    """a / b, in a `try` that catches ZeroDivisionError."""
    quotient = div(a, b, silenced)
    return if_raised if quotient[1] & ZERO_DIVISION else quotient


@_operation(Rule.DIVISION_IF, optional=(0, 3))
def div_if(a: Value, b: Value, silenced: Value, at_zero: Value) -> Value:
    """a / b if b else at_zero."""
    return div(a, b, silenced) if b[0] != 0 else (at_zero[0], at_zero[1] | b[1] & UNKNOWN)


@helper
def _signed(result: float, a: Value) -> Value:
    kind = a[1] & INHERITED
    if likely(kind & FLOAT == FLOAT):
        return result, kind
    return result + 0.0, UNKNOWN if kind == BOOL | NUMPY else kind | INT


@_operation(Rule.ARITHMETIC)
def neg(a: Value) -> Value:
    return _signed(-a[0], a)


@_operation(Rule.ARITHMETIC)
def abs_(a: Value) -> Value:
    return _signed(abs(a[0]), a)


@_operation()
def pow_(a: Value, b: Value, silenced: Value) -> Value:
    a, b = _promoted(a, b)
    kind = a[1] | b[1]
    if kind & (ARRAY | UNKNOWN) or a[1] == BOOL | NUMPY or b[1] == BOOL | NUMPY:
        return _NO_VALUE
    if not (math.isfinite(a[0]) and math.isfinite(b[0])):
        return _NO_VALUE
    if kind & FLOAT != FLOAT and b[0] >= 0:
        return _whole(_whole_power(a[0], b[0]), kind | INT)
    if kind == FLOAT32:
        result = float(np.float32(a[0]) ** np.float32(b[0]))
        return _float(result, kind, a[0], b[0], silenced[0], True)
    result = math.pow(a[0], b[0])
    if kind == FLOAT | NUMPY:
        return _float(result, kind, a[0], b[0], silenced[0], True)
    if kind & NUMPY:  # it refuses an int to a negative power
        return _NO_VALUE
    if math.isinf(result):
        return _raises(kind, ZERO_DIVISION if a[0] == 0 else OVERFLOW)
    is_subnormal = 0 < abs(result) < _TINY  # for which some C libraries make Python raise
    return result, UNKNOWN if math.isnan(result) or is_subnormal else FLOAT


@helper
def _whole_power(base: float, exponent: float) -> float:
    """Exact, or else too large for an int of the machine."""
    if abs(base) <= 1:
        return math.pow(base, exponent)
    result = 1.0
    while exponent > 0 and abs(result) < EXACT_INTS:
        result *= base
        exponent -= 1
    return result


@kernel
def _divmod(a: Value, b: Value) -> tuple[float, float, int]:
    """The quotient, the remainder, and their kind."""
    kind = (a[1] | b[1]) & INHERITED
    if b[0] == 0:
        return 0.0, 0.0, _raises(kind, 0 if kind & NUMPY else ZERO_DIVISION)[1]
    if kind & (UNKNOWN | SINGLE) or kind == BOOL | NUMPY:
        return 0.0, 0.0, UNKNOWN
    if kind & FLOAT != FLOAT:
        return float(int(a[0]) // int(b[0])), float(int(a[0]) % int(b[0])), kind | INT
    ratio = a[0] / b[0]
    if not (math.isfinite(b[0]) and (a[0] == 0 or _TINY <= abs(ratio) < math.inf)):
        return 0.0, 0.0, UNKNOWN
    remainder = np.fmod(a[0], b[0])
    quotient = (a[0] - remainder) / b[0]
    if remainder != 0 and (b[0] < 0) != (remainder < 0):
        remainder += b[0]
        quotient -= 1
    whole = np.floor(quotient)
    whole += quotient - whole > 0.5
    return math.copysign(whole, ratio), math.copysign(remainder, b[0]), kind


@_operation()
def floordiv(a: Value, b: Value) -> Value:
    quotient, _, kind = _divmod(a, b)
    return quotient, kind


@_operation()
def mod(a: Value, b: Value) -> Value:
    _, remainder, kind = _divmod(a, b)
    return remainder, kind


# Bits


@helper
def _as_int(a: Value) -> int:
    return int(a[0]) if abs(a[0]) < EXACT_INTS else 0


@helper
def _bitwise(result: float, a: Value, b: Value) -> Value:
    kind = (a[1] | b[1]) & INHERITED
    return _whole(float(result), UNKNOWN if kind & FLOAT == FLOAT else kind)


@_operation()
def bit_and(a: Value, b: Value) -> Value:
    return _bitwise(_as_int(a) & _as_int(b), a, b)


@_operation()
def bit_or(a: Value, b: Value) -> Value:
    return _bitwise(_as_int(a) | _as_int(b), a, b)


@_operation()
def bit_xor(a: Value, b: Value) -> Value:
    return _bitwise(_as_int(a) ^ _as_int(b), a, b)


@_operation()
def invert(a: Value) -> Value:
    if a[1] & INHERITED == BOOL | NUMPY:
        return 1 - a[0], BOOL | NUMPY
    return _bitwise(-a[0] - 1, a, a) if a[1] & INT else _NO_VALUE  # Python warns of ~True


@helper
def _shifted(a: Value, b: Value, is_left: bool) -> Value:
    if not (0 <= b[0] <= _MAX_SHIFT and (a[1] | b[1]) & INT):
        return _NO_VALUE
    factor = float(1 << int(b[0]))
    return _bitwise(a[0] * factor if is_left else np.floor(a[0] / factor), a, b)


@_operation()
def lshift(a: Value, b: Value) -> Value:
    return _shifted(a, b, True)


@_operation()
def rshift(a: Value, b: Value) -> Value:
    return _shifted(a, b, False)


# Tests and choices


@helper
def _comparison(holds: bool, a: Value, b: Value) -> Value:
    return (1.0 if holds else 0.0), (a[1] | b[1]) & (NUMPY | UNKNOWN)


@_operation(Rule.COMPARISON, may_fail=False)
def lt(a: Value, b: Value) -> Value:
    a, b = _promoted(a, b)
    return _comparison(a[0] < b[0], a, b)


@_operation(Rule.COMPARISON, may_fail=False)
def le(a: Value, b: Value) -> Value:
    a, b = _promoted(a, b)
    return _comparison(a[0] <= b[0], a, b)


@_operation(Rule.COMPARISON, may_fail=False)
def eq(a: Value, b: Value) -> Value:
    a, b = _promoted(a, b)
    return _comparison(a[0] == b[0], a, b)


@_operation(Rule.COMPARISON, may_fail=False)
def ne(a: Value, b: Value) -> Value:
    a, b = _promoted(a, b)
    return _comparison(a[0] != b[0], a, b)


@helper
def _either(holds: bool, yes: Any, no: Any) -> Any:
    """One of two words. With masks, since a branch on the data would often be mispredicted."""
    return no ^ (yes ^ no) & -np.int64(holds)


@helper
def _choice(holds: bool, test_kind: int, yes: Value, no: Value) -> Value:
    bits = _either(holds, np.float64(yes[0]).view(np.int64), np.float64(no[0]).view(np.int64))
    return np.int64(bits).view(np.float64), _either(holds, yes[1], no[1]) | test_kind & UNKNOWN


@_operation(Rule.EXTREME, may_fail=False)
def least(a: Value, b: Value) -> Value:
    """a if a < b else b, for whose number CPUs have an instruction."""
    return (a[0] if lt(a, b)[0] else b[0]), if_lt(a, b, a, b)[1]


@_operation(Rule.EXTREME, may_fail=False)
def greatest(a: Value, b: Value) -> Value:
    """b if a < b else a."""
    return (b[0] if lt(a, b)[0] else a[0]), if_lt(a, b, b, a)[1]


@_operation(Rule.SELECTION, may_fail=False, optional=(1, 2))
def select(test: Value, yes: Value, no: Value) -> Value:
    return _choice(test[0] != 0, test[1], yes, no)


@_operation(Rule.COMPARED_SELECTION, may_fail=False, optional=(2, 3))
def if_lt(a: Value, b: Value, yes: Value, no: Value) -> Value:
    a, b = _promoted(a, b)
    return _choice(a[0] < b[0], a[1] | b[1], yes, no)


@_operation(Rule.COMPARED_SELECTION, may_fail=False, optional=(2, 3))
def if_le(a: Value, b: Value, yes: Value, no: Value) -> Value:
    a, b = _promoted(a, b)
    return _choice(a[0] <= b[0], a[1] | b[1], yes, no)


@_operation(may_fail=False)
def where(test: Value, yes: Value, no: Value) -> Value:
    """`numpy.where`."""
    yes, no = _promoted(yes, no)
    kind = (yes[1] | no[1]) & INHERITED | test[1] & UNKNOWN | NUMPY | ARRAY
    return select(test, yes, no)[0], kind


# Kinds


@_operation()
def to_int(a: Value, rounding: Value) -> Value:
    if not abs(a[0]) < EXACT_INTS:
        return _raises(a[1], VALUE_ERROR if math.isnan(a[0]) else OVERFLOW * math.isinf(a[0]))
    if rounding[0] == FLOOR:
        result = np.floor(a[0])
    elif rounding[0] == CEIL:
        result = np.ceil(a[0])
    else:
        result = np.trunc(a[0]) if rounding[0] == TRUNC else np.rint(a[0])
    return result + 0.0, INT | a[1] & UNKNOWN


@_operation(may_fail=False)
def convert(a: Value, kept_bits: Value, new_bits: Value) -> Value:
    return a[0], a[1] & (int(kept_bits[0]) | UNKNOWN) | int(new_bits[0])


@_operation(may_fail=False)
def to_numpy(a: Value, other: Value) -> Value:
    """a as an operand of a ufunc. Beside a float32, Python's own numbers stay what they are."""
    return a[0], a[1] & INHERITED | (0 if other[1] & SINGLE else NUMPY)


@helper
def _is_in(a: Value, kind_set: Value) -> bool:
    return a[1] < UNKNOWN and int(kind_set[0]) >> a[1] & 1 != 0


@_operation(may_fail=False)
def is_kind(a: Value, kind_set: Value) -> Value:
    return (1.0 if _is_in(a, kind_set) else 0.0), BOOL | a[1] & UNKNOWN


@_operation()
def require(a: Value, kind_set: Value) -> Value:
    """a if its kind is in the set, and else unknown."""
    return a if _is_in(a, kind_set) else _NO_VALUE


# Errors


@_operation(optional=(0,))
def raised(attempt: Value, error: Value) -> Value:
    """Whether the operation that gave `attempt` raised the error."""
    return (1.0 if attempt[1] & int(error[0]) else 0.0), BOOL


@_operation(Rule.RESCUE, optional=(2,))
def rescue(attempt: Value, error: Value, if_raised: Value) -> Value:
    return _choice(attempt[1] & int(error[0]) != 0, BOOL, if_raised, attempt)


@_operation(Rule.AFTER)
def after(a: Value, other: Value) -> Value:
    """a, if the other value is known."""
    return a[0], a[1] | other[1] & UNKNOWN


# Libraries


@helper
def _as_math_does(result: float, a: Value, b: Value, error_if_infinite: Value) -> Value:
    kind = FLOAT | (a[1] | b[1]) & UNKNOWN
    if likely(abs(result) < math.inf) or not _is_reported(result, a[0], b[0]):
        return result, kind
    is_outside_domain = math.isnan(result) or a[0] == 0
    return _raises(kind, VALUE_ERROR if is_outside_domain else int(error_if_infinite[0]))


@_operation(Rule.LIBM)
def libm_unary(a: Value, address: Value, error_if_infinite: Value) -> Value:
    """A function of the C library, with the errors that `math` makes of its result."""
    result = call_at(int(address[0]), (a[0],), np.float64)
    return _as_math_does(result, a, a, error_if_infinite)


@_operation(Rule.LIBM)
def libm_binary(a: Value, b: Value, address: Value, error_if_infinite: Value) -> Value:
    result = call_at(int(address[0]), (a[0], b[0]), np.float64)
    return _as_math_does(result, a, b, error_if_infinite)


@helper
def _is_extreme(a: Value, function: Any) -> bool:
    """Whether a step inside numpy's vector code may report an error that the result hides."""
    if a[1] & SINGLE and 0 < a[0] * a[0] < _TINY_SINGLE:
        return True
    return bool(function.underflows) and math.isinf(a[0])


@_operation()
def ufunc(a: Value, b: Value, address: Value, silenced: Value) -> Value:
    """The UFUNC at the address. For one of a single operand, b is a."""
    function = memory.record_at(int(address[0]), UFUNC)
    has_bool = a[1] & FLOAT == BOOL or b[1] & FLOAT == BOOL
    a, b = _promoted(a, b)
    kind = (a[1] | b[1]) & INHERITED
    if kind & UNKNOWN or has_bool or (kind & SINGLE and not function.single_loop):
        return _NO_VALUE
    if silenced[0] != ALL_SILENCED and (_is_extreme(a, function) or _is_extreme(b, function)):
        return _NO_VALUE
    result = _run_loop(int(address[0]), a[0], b[0], kind & SINGLE != 0)
    kind = kind | NUMPY if kind & FLOAT == FLOAT else function.int_kind
    if kind == INT | NUMPY:
        return _whole(result, kind)
    if silenced[0] == DIVISION_SILENCED and not function.underflows:  # nor can it overflow, then
        return result, kind
    return _float(result, kind, a[0], b[0], silenced[0], function.underflows != 0)


# The bytes between operands: numpy takes another path for arrays that lie close together.
_SPACING = 16 * WORD


@kernel
def _run_loop(address: int, a: float, b: float, is_single: bool) -> float:
    """Run numpy's own loop on one element, since it may round otherwise than the C library."""
    function = memory.record_at(address, UFUNC)
    count = memory.stack_memory()
    pointers = count + WORD
    strides = pointers + 3 * WORD
    element_bytes = WORD // 2 if is_single else WORD
    memory.set_word(count, 1)
    for k in range(3):
        place = count + (k + 1) * _SPACING
        if is_single:
            memory.set_single(place, a if k == 0 else b)
        else:
            memory.set_float(place, a if k == 0 else b)
        memory.set_word(pointers + k * WORD, place)
        memory.set_word(strides + k * WORD, element_bytes if k == function.arity else 0)
    result = count + (function.arity + 1) * _SPACING
    if is_single:
        call_at(function.single_loop, (pointers, count, strides, function.single_data), None)
        return float(memory.single_at(result))
    call_at(function.loop, (pointers, count, strides, function.data), None)
    return float(memory.float_at(result))
