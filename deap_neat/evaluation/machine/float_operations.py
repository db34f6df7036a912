"""The machine's instructions on floats. They follow IEEE 754 and never raise. True is 1 and False
is 0; as in Python, anything but 0 counts as true."""

import math

from llvmlite import ir

from deap_neat.evaluation.machine import elementary
from deap_neat.evaluation.machine.vector import Effect, Operation, Vec, where

LIBM_UNARY = [
    *("asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"),
    *("exp2", "expm1", "log2", "log10", "log1p", "cbrt", "erf", "erfc"),
]
LIBM_BINARY = ["pow", "atan2", "hypot", "fmod"]


def _flag(mask: Vec, model: Vec) -> Vec:
    return where(mask, model.like(1), 0)


def _is_inf(x: Vec) -> Vec:
    return abs(x).equals(math.inf)


def _is_finite(x: Vec) -> Vec:
    return abs(x) < math.inf


def _bitwise(name: str) -> Operation:
    def formula(a: Vec, b: Vec) -> Vec:
        x, y = (where(abs(v) < 2.0**63, v, 0).convert("fptosi", ir.IntType(64)) for v in (a, b))
        return getattr(x, name)(y).convert("sitofp", a.value.type.element)  # type: ignore[no-any-return]

    return Operation(formula, 0)


def _squared_error(a: Vec, b: Vec) -> Vec:
    error = (a - b).widened()
    return error * error


FLOAT_OPERATIONS = {
    "copy": Operation(lambda a: a),
    "store": Operation(lambda a: a, effect=Effect.STORE),
    "neg": Operation(lambda a: -a),
    "abs": Operation(lambda a: abs(a)),
    "add": Operation(lambda a, b: a + b),
    "sub": Operation(lambda a, b: a - b),
    "mul": Operation(lambda a, b: a * b),
    "div": Operation(lambda a, b: a / b),
    "div_or": Operation(lambda a, b, at_zero: where(b.equals(0), at_zero, a / b)),
    "div_or_keep": Operation(lambda a, b: a / where(b.equals(0), 1, b)),
    "sqrt": Operation(lambda a: a.call("sqrt")),
    "copysign": Operation(lambda a, b: a.call("copysign", b), 64),
    "lt": Operation(lambda a, b: _flag(a < b, a)),
    "le": Operation(lambda a, b: _flag(a <= b, a)),
    "eq": Operation(lambda a, b: _flag(a.equals(b), a)),
    "ne": Operation(lambda a, b: _flag(a.differs(b), a)),
    "and": Operation(lambda a, b: _flag(a.differs(0) & b.differs(0), a), 64),
    "or": Operation(lambda a, b: _flag(a.differs(0) | b.differs(0), a), 64),
    "select": Operation(lambda s, a, b: where(s.equals(0), b, a)),
    "sin": elementary.SIN,
    "cos": elementary.COS,
    "exp": elementary.EXP,
    "log": elementary.LOG,
    "log_abs": elementary.LOG_ABS,
    "tanh": Operation(elementary.tanh, 128),
    **{
        name: Operation(lambda a, n=name: a.call(n), 64)
        for name in ("floor", "ceil", "trunc", "rint")
    },
    **{name: Operation(lambda a, n=name: a.libm(n), 0) for name in LIBM_UNARY},
    **{name: Operation(lambda a, b, n=name: a.libm(n, b), 0) for name in LIBM_BINARY},
    **{f"bit_{name}": _bitwise(f"__{name}__") for name in ("and", "or", "xor")},
    # Where Python would have raised, a flag is set. It turns the program's result into NaN.
    "fail_if": Operation(lambda failed, a: where(a.equals(0), failed, 1)),
    "fail_if_zero": Operation(lambda failed, a: where(a.equals(0), 1, failed)),
    "fail_if_inf": Operation(lambda failed, a: where(_is_inf(a), 1, failed)),
    "poison": Operation(lambda a, failed: where(failed.equals(0), a, math.nan)),
    "is_inf": Operation(lambda a: _flag(_is_inf(a), a), 64),
    "overflowed": Operation(lambda result, a: _flag(_is_inf(result) & _is_finite(a), a), 64),
    # Totals are kept in double precision.
    "sum": Operation(lambda a: a.widened(), effect=Effect.TOTAL),
    "sum_product": Operation(lambda a, b: a.widened() * b.widened(), effect=Effect.TOTAL),
    "sum_weighted_product": Operation(
        lambda a, b, w: a.widened() * b.widened() * w.widened(), effect=Effect.TOTAL
    ),
    "sum_squared_error": Operation(_squared_error, effect=Effect.TOTAL),
}
