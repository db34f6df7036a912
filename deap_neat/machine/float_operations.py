"""The table of operations on floats. To add an operation, add a row.

The interpreter, the tracer, the tuning of constants and the exports all read it, and
tests/machine/test_operations.py checks every row. `operation.FloatOperation` describes the fields.

Operations follow IEEE 754 and never raise. True is 1 and False is 0; as in Python, anything but 0
counts as true. In a derivative, `y` is the result, and `g` the tree's derivative by the result.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from deap_neat.machine import elementary
from deap_neat.machine.c_library import CFunction
from deap_neat.machine.operation import (
    FLAT,
    LARGE_PIECES,
    ONE_LANE,
    SMALL_PIECES,
    Branching,
    Effect,
    FloatOperation,
    Lacking,
    OnInts,
    Operation,
    Partial,
    Symbolic,
)
from deap_neat.machine.vector import Vec, flag, where

_ERF_SLOPE = 2 / math.sqrt(math.pi)


# Parts of vector formulas


def _is_inf(x: Vec) -> Vec:
    return abs(x).equals(math.inf)


def _is_finite(x: Vec) -> Vec:
    return abs(x) < math.inf


def _as_integers(x: Vec) -> Vec:
    return where(abs(x) < 2.0**63, x, 0).convert("fptosi", ir.IntType(64))


_fmod = CFunction("fmod", arity=2)


def _divmod(a: Vec, b: Vec) -> tuple[Vec, Vec]:
    """Python's quotient and remainder. That takes the divisor's sign, and C's the dividend's."""
    remainder = _fmod(a, b)
    has_wrong_sign = remainder.differs(0) & ((b < 0) ^ (remainder < 0))
    quotient = ((a - remainder) / b - flag(has_wrong_sign, a)).call("rint")
    quotient = where(b.equals(0), a / b, quotient.call("copysign", a / b))
    remainder = where(has_wrong_sign, remainder + b, remainder)
    return quotient, remainder.call("copysign", b)


# Parts of derivatives and domains


def _sign(x: Symbolic) -> Any:
    """1 or -1, even at 0."""
    one = x.where(1, 1)
    return one.apply("copysign", x)


def _infinite(x: Symbolic) -> Any:
    return x.apply("is_inf", is_bool=True)


def _div_or_keep_derivative(g: Any, y: Any, a: Any, b: Any) -> tuple[Any, Any]:
    by_numerator = g.apply("div_or_keep", b)
    return by_numerator, b.where(-(by_numerator * y), 0)


def _pow_derivative(g: Any, y: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Where g is 0, a protection may have replaced a result of NaN, and 0 * NaN would be NaN."""
    by_base = a.where(g * b * y / a, 0)
    by_exponent = g * y * a.apply("log_abs")
    return g.where(by_base, 0), g.where(by_exponent, 0)


# Parts of SymPy forms. They use no `Piecewise`, so that they may stand inside a condition.


def _is_zero(sp: Any, x: Any) -> Any:
    """1 at 0, and 0 elsewhere."""
    return sp.S.Zero ** abs(x)


def _is_negative(sp: Any, x: Any) -> Any:
    return -sp.floor(sp.sign(x) / 2)


def _nonzero(sp: Any, x: Any) -> Any:
    """x, with 1 in the place of 0."""
    return x + _is_zero(sp, x)


def _real_log(sp: Any, x: Any) -> Any:
    """ln |x|, and something negative at 0."""
    return sp.log(abs(x) + _is_zero(sp, x) / 2)


def _real_power(sp: Any, a: Any, b: Any) -> Any:
    size = (abs(a) + _is_zero(sp, a) * _is_negative(sp, b)) ** b
    return size * sp.cos(sp.pi * b * _is_negative(sp, a))


def _within_one(sp: Any, x: Any) -> Any:
    return sp.Max(-1, sp.Min(1, x))


def _truncated(sp: Any, x: Any) -> Any:
    return sp.sign(x) * sp.floor(abs(x))


def _rounded_to_even(sp: Any, x: Any) -> Any:
    up = sp.floor(x + sp.S.Half)
    is_odd = up - 2 * sp.floor(up / 2)
    return up - is_odd * _is_zero(sp, up - x - sp.S.Half)


# Kinds of row

#: For what no vector instruction does, such as a function of the C library.
_lane_by_lane = functools.partial(FloatOperation, piece_bytes=ONE_LANE)


def _bitwise(name: str, combine: Callable[[Vec, Vec], Vec]) -> FloatOperation:
    """Python's &, | or ^ on whole numbers."""

    def formula(a: Vec, b: Vec) -> Vec:
        return combine(_as_integers(a), _as_integers(b)).convert("sitofp", a.value.type.element)

    return _lane_by_lane(
        formula,
        derivative=FLAT,
        numpy=f"1.0 * np.bitwise_{name}(np.int64({{0}}), np.int64({{1}}))",
        sympy=Lacking("SymPy has no bitwise arithmetic (for logic, pass boolean=True)"),
        on_ints=OnInts.BITS,
    )


#: Where Python would raise, the SymPy expression is undefined by itself, so it ignores the flag.
_FIRST_OPERAND = Branching(lambda first, _: first)

FLOAT_OPERATIONS = {
    # Arithmetic
    "neg": FloatOperation(
        lambda a: -a,
        derivative=lambda g, y, a: (-g,),
        numpy="-{0}",
        sympy=Branching(lambda a: a.mapped(operator.neg)),
        on_ints=OnInts.SAME,
    ),
    "abs": FloatOperation(
        lambda a: abs(a),
        derivative=lambda g, y, a: (g * _sign(a),),
        numpy="np.abs({0})",
        sympy=Branching(lambda a: a.mapped(abs)),
        math_function=math.fabs,
        numpy_function=np.fabs,
        on_ints=OnInts.SAME,
    ),
    "add": FloatOperation(
        lambda a, b: a + b,
        derivative=lambda g, y, a, b: (g, g),
        numpy="{0} + {1}",
        sympy=lambda sp, a, b: a + b,
        on_ints=OnInts.SUM,
    ),
    "sub": FloatOperation(
        lambda a, b: a - b,
        derivative=lambda g, y, a, b: (g, -g),
        numpy="{0} - {1}",
        sympy=lambda sp, a, b: a - b,
        on_ints=OnInts.SUM,
    ),
    "mul": FloatOperation(
        lambda a, b: a * b,
        derivative=lambda g, y, a, b: (g * b, g * a),
        numpy="{0} * {1}",
        sympy=lambda sp, a, b: a * b,
        on_ints=OnInts.PRODUCT,
    ),
    "div": FloatOperation(
        lambda a, b: a / b,
        derivative=lambda g, y, a, b: (g / b, -(g / b * y)),
        numpy="np.divide({0}, {1})",
        sympy=Partial(
            plain=lambda sp, a, b: a / b,
            everywhere=lambda sp, a, b: a / _nonzero(sp, b),
            pole=lambda a, b: (b == 0) & (a != 0),
        ),
        outside_domain=lambda a, b: b == 0,
    ),
    "div_or": FloatOperation(
        lambda a, b, at_zero: where(b.equals(0), at_zero, a / b),
        derivative=lambda g, y, a, b, at_zero: (
            b.where(g / b, 0),
            b.where(-(g / b * y), 0),
            b.where(0, g),
        ),
        numpy="np.where({1} == 0, {2}, np.divide({0}, {1}))",
        sympy=Branching(lambda a, b, at_zero: (b == 0).where(at_zero, a.apply("div_or_keep", b))),
        on_ints=OnInts.PROTECTED,
    ),
    "div_or_keep": FloatOperation(
        lambda a, b: a / where(b.equals(0), 1, b),
        derivative=_div_or_keep_derivative,
        numpy="{0} / np.where({1} == 0, 1.0, {1})",
        sympy=lambda sp, a, b: a / _nonzero(sp, b),
        on_ints=OnInts.PROTECTED,
    ),
    "fmod": _lane_by_lane(
        _fmod,
        derivative=lambda g, y, a, b: (g, g * (y - a) / b),
        numpy="np.fmod({0}, {1})",
        sympy=Partial(
            plain=lambda sp, a, b: a - b * _truncated(sp, a / b),
            everywhere=lambda sp, a, b: a - b * _truncated(sp, a / _nonzero(sp, b)),
        ),
        numpy_function=np.fmod,
        outside_domain=lambda a, b: (b == 0) | _infinite(a),
        on_ints=OnInts.REMAINDER,
    ),
    "floordiv": _lane_by_lane(
        lambda a, b: _divmod(a, b)[0],
        derivative=FLAT,
        numpy="np.floor_divide({0}, {1})",
        sympy=Partial(
            plain=lambda sp, a, b: sp.floor(a / b),
            everywhere=lambda sp, a, b: sp.floor(a / _nonzero(sp, b)) + a * _is_zero(sp, b),
            pole=lambda a, b: (b == 0) & (a != 0),
        ),
        outside_domain=lambda a, b: (b == 0) | _infinite(a),
        on_ints=OnInts.QUOTIENT,
    ),
    "mod": _lane_by_lane(
        lambda a, b: _divmod(a, b)[1],
        derivative=lambda g, y, a, b: (g, g * (y - a) / b),
        numpy="np.mod({0}, {1})",
        sympy=Partial(
            plain=lambda sp, a, b: sp.Mod(a, b),
            everywhere=lambda sp, a, b: sp.Mod(a, _nonzero(sp, b)),
        ),
        outside_domain=lambda a, b: (b == 0) | _infinite(a),
        on_ints=OnInts.REMAINDER,
    ),
    "copysign": FloatOperation(
        lambda a, b: a.call("copysign", b),
        piece_bytes=SMALL_PIECES,
        derivative=lambda g, y, a, b: (g * _sign(a) * _sign(b),),
        numpy="np.copysign({0}, {1})",
        sympy=Branching(lambda a, b: (b < 0).where(-abs(a), abs(a))),
        math_function=math.copysign,
        numpy_function=np.copysign,
        on_ints=OnInts.SAME,
    ),
    # Tests and choices
    "lt": FloatOperation(
        lambda a, b: flag(a < b, a),
        derivative=FLAT,
        numpy="1.0 * ({0} < {1})",
        sympy=Branching(lambda a, b: a < b),
        on_ints=OnInts.TRUTH,
    ),
    "le": FloatOperation(
        lambda a, b: flag(a <= b, a),
        derivative=FLAT,
        numpy="1.0 * ({0} <= {1})",
        sympy=Branching(lambda a, b: a <= b),
        on_ints=OnInts.TRUTH,
    ),
    "eq": FloatOperation(
        lambda a, b: flag(a.equals(b), a),
        derivative=FLAT,
        numpy="1.0 * ({0} == {1})",
        sympy=Branching(lambda a, b: a == b),
        on_ints=OnInts.TRUTH,
    ),
    "ne": FloatOperation(
        lambda a, b: flag(a.differs(b), a),
        derivative=FLAT,
        numpy="1.0 * ({0} != {1})",
        sympy=Branching(lambda a, b: a != b),
        on_ints=OnInts.TRUTH,
    ),
    "and": FloatOperation(
        lambda a, b: flag(a.differs(0) & b.differs(0), a),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="1.0 * np.logical_and({0}, {1})",
        sympy=Branching(lambda a, b: a & b),
        on_ints=OnInts.TRUTH,
    ),
    "or": FloatOperation(
        lambda a, b: flag(a.differs(0) | b.differs(0), a),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="1.0 * np.logical_or({0}, {1})",
        sympy=Branching(lambda a, b: a | b),
        on_ints=OnInts.TRUTH,
    ),
    "select": FloatOperation(
        lambda selector, yes, no: where(selector.equals(0), no, yes),
        derivative=lambda g, y, selector, yes, no: (
            None,
            selector.where(g, 0),
            selector.where(0, g),
        ),
        numpy="np.where({0} != 0, {1}, {2})",
        sympy=Branching(lambda selector, yes, no: selector.where(yes, no)),
        on_ints=OnInts.CHOICE,
    ),
    "is_inf": FloatOperation(
        lambda a: flag(_is_inf(a), a),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="1.0 * np.isinf({0})",
        sympy=Branching(lambda a: a.is_infinite()),
        on_ints=OnInts.TRUTH,
    ),
    "overflowed": FloatOperation(
        lambda result, a: flag(_is_inf(result) & _is_finite(a), a),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="1.0 * (np.isinf({0}) & np.isfinite({1}))",
        sympy=Branching(lambda result, a: result.is_infinite() & (abs(a) < math.inf)),
    ),
    # Powers and roots
    "sqrt": FloatOperation(
        lambda a: a.call("sqrt"),
        derivative=lambda g, y, a: (y.where(g / (y + y), 0),),
        numpy="np.sqrt({0})",
        sympy=Partial(plain=lambda sp, a: sp.sqrt(a), everywhere=lambda sp, a: sp.sqrt(abs(a))),
        math_function=math.sqrt,
        numpy_function=np.sqrt,
        outside_domain=lambda a: a < 0,
    ),
    "cbrt": _lane_by_lane(
        CFunction("cbrt", arity=1),
        derivative=lambda g, y, a: (y.where(g / (3 * y * y), 0),),
        numpy="np.cbrt({0})",
        sympy=lambda sp, a: sp.sign(a) * sp.cbrt(abs(a)),
        math_function=math.cbrt,
        numpy_function=np.cbrt,
    ),
    "pow": _lane_by_lane(
        CFunction("pow", arity=2),
        derivative=_pow_derivative,
        numpy="np.pow({0}, {1})",
        sympy=Partial(
            plain=lambda sp, a, b: a**b,
            everywhere=_real_power,
            pole=lambda a, b: (a == 0) & (b < 0),
            size=lambda sp, a, b: abs(a) ** b,
        ),
        outside_domain=lambda a, b: (a == 0) & (b < 0) | (a < 0) & (b.apply("floor") < b),
        overflows=True,
        on_ints=OnInts.POWER,
    ),
    "hypot": _lane_by_lane(
        CFunction("hypot", arity=2),
        derivative=lambda g, y, a, b: (y.where(g * a / y, 0), y.where(g * b / y, 0)),
        numpy="np.hypot({0}, {1})",
        sympy=lambda sp, a, b: sp.sqrt(a**2 + b**2),
        math_function=math.hypot,
        numpy_function=np.hypot,
    ),
    # Exponentials and logarithms
    "exp": FloatOperation(
        elementary.exp,
        exception=elementary.EXTREME_EXP,
        derivative=lambda g, y, a: (g * y,),
        numpy="np.exp({0})",
        sympy=lambda sp, a: sp.exp(a),
        math_function=math.exp,
        numpy_function=np.exp,
        overflows=True,
    ),
    "exp2": _lane_by_lane(
        CFunction("exp2", arity=1),
        derivative=lambda g, y, a: (g * y * math.log(2),),
        numpy="np.exp2({0})",
        sympy=lambda sp, a: 2**a,
        math_function=math.exp2,
        numpy_function=np.exp2,
        overflows=True,
    ),
    "expm1": _lane_by_lane(
        CFunction("expm1", arity=1),
        derivative=lambda g, y, a: (g * (y + 1),),
        numpy="np.expm1({0})",
        sympy=lambda sp, a: sp.exp(a) - 1,
        math_function=math.expm1,
        numpy_function=np.expm1,
        overflows=True,
    ),
    "log": FloatOperation(
        elementary.log,
        exception=elementary.ABNORMAL_LOG,
        derivative=lambda g, y, a: (g / a,),
        numpy="np.log({0})",
        sympy=Partial(plain=lambda sp, a: sp.log(a), everywhere=_real_log, pole=lambda a: a == 0),
        math_function=math.log,
        numpy_function=np.log,
        outside_domain=lambda a: a <= 0,
    ),
    "log_abs": FloatOperation(
        elementary.log_abs,
        exception=elementary.ABNORMAL_LOG_ABS,
        derivative=lambda g, y, a: (a.where(g / a, 0),),
        numpy="np.log(np.where({0} == 0, 1.0, np.abs({0})))",
        sympy=lambda sp, a: sp.log(abs(_nonzero(sp, a))),
    ),
    "log2": _lane_by_lane(
        CFunction("log2", arity=1),
        derivative=lambda g, y, a: (g / (a * math.log(2)),),
        numpy="np.log2({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.log(a, 2),
            everywhere=lambda sp, a: _real_log(sp, a) / sp.log(2),
            pole=lambda a: a == 0,
        ),
        math_function=math.log2,
        numpy_function=np.log2,
        outside_domain=lambda a: a <= 0,
    ),
    "log10": _lane_by_lane(
        CFunction("log10", arity=1),
        derivative=lambda g, y, a: (g / (a * math.log(10)),),
        numpy="np.log10({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.log(a, 10),
            everywhere=lambda sp, a: _real_log(sp, a) / sp.log(10),
            pole=lambda a: a == 0,
        ),
        math_function=math.log10,
        numpy_function=np.log10,
        outside_domain=lambda a: a <= 0,
    ),
    "log1p": _lane_by_lane(
        CFunction("log1p", arity=1),
        derivative=lambda g, y, a: (g / (a + 1),),
        numpy="np.log1p({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.log(1 + a),
            everywhere=lambda sp, a: _real_log(sp, 1 + a),
            pole=lambda a: a == -1,
        ),
        math_function=math.log1p,
        numpy_function=np.log1p,
        outside_domain=lambda a: a <= -1,
    ),
    # Trigonometry
    "sin": FloatOperation(
        elementary.sin,
        exception=elementary.FAR_SIN,
        derivative=lambda g, y, a: (g * a.apply("cos"),),
        numpy="np.sin({0})",
        sympy=lambda sp, a: sp.sin(a),
        math_function=math.sin,
        numpy_function=np.sin,
        outside_domain=_infinite,
    ),
    "cos": FloatOperation(
        elementary.cos,
        exception=elementary.FAR_COS,
        derivative=lambda g, y, a: (-(g * a.apply("sin")),),
        numpy="np.cos({0})",
        sympy=lambda sp, a: sp.cos(a),
        math_function=math.cos,
        numpy_function=np.cos,
        outside_domain=_infinite,
    ),
    "asin": _lane_by_lane(
        CFunction("asin", arity=1),
        derivative=lambda g, y, a: (g / (1 - a * a).apply("sqrt"),),
        numpy="np.asin({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.asin(a),
            everywhere=lambda sp, a: sp.asin(_within_one(sp, a)),
        ),
        math_function=math.asin,
        numpy_function=np.asin,
        outside_domain=lambda a: abs(a) > 1,
    ),
    "acos": _lane_by_lane(
        CFunction("acos", arity=1),
        derivative=lambda g, y, a: (-g / (1 - a * a).apply("sqrt"),),
        numpy="np.acos({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.acos(a),
            everywhere=lambda sp, a: sp.acos(_within_one(sp, a)),
        ),
        math_function=math.acos,
        numpy_function=np.acos,
        outside_domain=lambda a: abs(a) > 1,
    ),
    "atan": _lane_by_lane(
        CFunction("atan", arity=1),
        derivative=lambda g, y, a: (g / (1 + a * a),),
        numpy="np.atan({0})",
        sympy=lambda sp, a: sp.atan(a),
        math_function=math.atan,
        numpy_function=np.atan,
    ),
    "atan2": _lane_by_lane(
        CFunction("atan2", arity=2),
        derivative=lambda g, y, a, b: (g * b / (a * a + b * b), -g * a / (a * a + b * b)),
        numpy="np.atan2({0}, {1})",
        # At the origin the result is 0, and SymPy's is undefined.
        sympy=lambda sp, a, b: sp.atan2(a, b + _is_zero(sp, a**2 + b**2)),
        math_function=math.atan2,
        numpy_function=np.atan2,
    ),
    # Hyperbolic and error functions
    "sinh": _lane_by_lane(
        CFunction("sinh", arity=1),
        derivative=lambda g, y, a: (g * a.apply("cosh"),),
        numpy="np.sinh({0})",
        sympy=lambda sp, a: sp.sinh(a),
        math_function=math.sinh,
        numpy_function=np.sinh,
        overflows=True,
    ),
    "cosh": _lane_by_lane(
        CFunction("cosh", arity=1),
        derivative=lambda g, y, a: (g * a.apply("sinh"),),
        numpy="np.cosh({0})",
        sympy=lambda sp, a: sp.cosh(a),
        math_function=math.cosh,
        numpy_function=np.cosh,
        overflows=True,
    ),
    "tanh": FloatOperation(
        elementary.tanh,
        piece_bytes=LARGE_PIECES,
        derivative=lambda g, y, a: (g * (1 - y * y),),
        numpy="np.tanh({0})",
        sympy=lambda sp, a: sp.tanh(a),
        math_function=math.tanh,
        numpy_function=np.tanh,
    ),
    "asinh": _lane_by_lane(
        CFunction("asinh", arity=1),
        derivative=lambda g, y, a: (g / (a * a + 1).apply("sqrt"),),
        numpy="np.asinh({0})",
        sympy=lambda sp, a: sp.asinh(a),
        math_function=math.asinh,
        numpy_function=np.asinh,
    ),
    "acosh": _lane_by_lane(
        CFunction("acosh", arity=1),
        derivative=lambda g, y, a: (g / (a * a - 1).apply("sqrt"),),
        numpy="np.acosh({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.acosh(a),
            everywhere=lambda sp, a: sp.acosh(1 + abs(a - 1)),
        ),
        math_function=math.acosh,
        numpy_function=np.acosh,
        outside_domain=lambda a: a < 1,
    ),
    "atanh": _lane_by_lane(
        CFunction("atanh", arity=1),
        derivative=lambda g, y, a: (g / (1 - a * a),),
        numpy="np.atanh({0})",
        sympy=Partial(
            plain=lambda sp, a: sp.atanh(a),
            everywhere=lambda sp, a: (_real_log(sp, 1 + a) - _real_log(sp, 1 - a)) / 2,
            pole=lambda a: abs(a) == 1,
        ),
        math_function=math.atanh,
        numpy_function=np.atanh,
        outside_domain=lambda a: abs(a) >= 1,
    ),
    "erf": _lane_by_lane(
        CFunction("erf", arity=1),
        derivative=lambda g, y, a: (g * (-a * a).apply("exp") * _ERF_SLOPE,),
        numpy="np.vectorize(math.erf, [float])({0})",
        sympy=lambda sp, a: sp.erf(a),
        math_function=math.erf,
    ),
    "erfc": _lane_by_lane(
        CFunction("erfc", arity=1),
        derivative=lambda g, y, a: (g * (-a * a).apply("exp") * -_ERF_SLOPE,),
        numpy="np.vectorize(math.erfc, [float])({0})",
        sympy=lambda sp, a: sp.erfc(a),
        math_function=math.erfc,
    ),
    # Whole numbers. The roundings of `math` return an int, so the tracer has rules for them.
    "floor": FloatOperation(
        lambda a: a.call("floor"),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="np.floor({0})",
        sympy=lambda sp, a: sp.floor(a),
        numpy_function=np.floor,
        on_ints=OnInts.ROUNDING,
    ),
    "ceil": FloatOperation(
        lambda a: a.call("ceil"),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="np.ceil({0})",
        sympy=lambda sp, a: sp.ceiling(a),
        numpy_function=np.ceil,
        on_ints=OnInts.ROUNDING,
    ),
    "trunc": FloatOperation(
        lambda a: a.call("trunc"),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="np.trunc({0})",
        sympy=_truncated,
        numpy_function=np.trunc,
        on_ints=OnInts.ROUNDING,
    ),
    "rint": FloatOperation(
        lambda a: a.call("rint"),
        piece_bytes=SMALL_PIECES,
        derivative=FLAT,
        numpy="np.rint({0})",
        sympy=_rounded_to_even,
        numpy_function=np.rint,
        on_ints=OnInts.ROUNDING,
    ),
    "bit_and": _bitwise("and", operator.and_),
    "bit_or": _bitwise("or", operator.or_),
    "bit_xor": _bitwise("xor", operator.xor),
    # Where Python would have raised, a flag is set. It turns the program's result into NaN.
    "fail_if": FloatOperation(
        lambda failed, a: where(a.equals(0), failed, 1),
        derivative=lambda g, y, failed, a: (a.where(0, g),),
        numpy="np.where({1} != 0, 1.0, {0})",
        sympy=_FIRST_OPERAND,
    ),
    "fail_if_zero": FloatOperation(
        lambda failed, a: where(a.equals(0), 1, failed),
        derivative=lambda g, y, failed, a: (a.where(g, 0),),
        numpy="np.where({1} == 0, 1.0, {0})",
        sympy=_FIRST_OPERAND,
    ),
    "fail_if_inf": FloatOperation(
        lambda failed, a: where(_is_inf(a), 1, failed),
        derivative=lambda g, y, failed, a: (_infinite(a).where(0, g),),
        numpy="np.where(np.isinf({1}), 1.0, {0})",
        sympy=_FIRST_OPERAND,
    ),
    "poison": FloatOperation(
        lambda a, failed: where(failed.equals(0), a, math.nan),
        derivative=lambda g, y, a, failed: (g,),
        numpy="np.where({1} != 0, np.nan, {0})",
        sympy=_FIRST_OPERAND,
        on_ints=OnInts.SAME,
    ),
}


def _squared_error(a: Vec, b: Vec) -> Vec:
    error = (a - b).widened()
    return error * error


#: Operations that only reductions use. No tree contains them. Totals are doubles.
FLOAT_INTERNALS = {
    "store": Operation(lambda a: a, effect=Effect.STORE),
    "sum": Operation(lambda a: a.widened(), effect=Effect.TOTAL),
    "sum_product": Operation(lambda a, b: a.widened() * b.widened(), effect=Effect.TOTAL),
    "sum_weighted_product": Operation(
        lambda a, b, weight: a.widened() * b.widened() * weight.widened(), effect=Effect.TOTAL
    ),
    "sum_squared_error": Operation(_squared_error, effect=Effect.TOTAL),
}
