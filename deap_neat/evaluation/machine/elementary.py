"""sin, cos, exp, log and tanh in vector registers, within a few ULP, for either precision.

numba's wheels have no vector maths library, and LLVM calls the C library lane by lane. Each
function here reduces its argument to a short interval and evaluates a polynomial, which is a
Taylor series economised to the precision in hand.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir

from deap_neat.evaluation.machine.vector import Vec, rarely_where, where

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068001")


def _format(x: Vec) -> Any:
    return np.finfo(np.float32 if x.bits == 32 else np.float64)


def _polynomial(
    x: Vec, taylor: Callable[[int], Fraction], low: float, high: float, weight: float
) -> Vec:
    """The series on [low, high], to a quarter ULP once it is multiplied by `weight`."""
    terms = [taylor(k) for k in range(18)]
    scale = 2 / (Fraction(high) - Fraction(low))
    shift = -1 - scale * Fraction(low)
    chebyshev = [[Fraction(1)], [shift, scale]]
    while len(chebyshev) < len(terms):
        rows = zip([*chebyshev[-1], 0], [0, *chebyshev[-1]], [*chebyshev[-2], 0, 0], strict=True)
        chebyshev.append([2 * shift * a + 2 * scale * b - c for a, b, c in rows])
    while abs(error := terms[-1] / chebyshev[-1][-1]) * weight < float(_format(x).eps) / 4:
        terms = [term - error * c for term, c in zip(terms, chebyshev.pop(), strict=True)][:-1]
    result = x.like(terms.pop())
    for term in reversed(terms):
        result = result.call("fmuladd", x, term)
    return result


def _nearest_integer(x: Vec) -> tuple[Vec, Vec]:
    """The integer as a float, and a word whose low bits hold it."""
    shifted = x + (magic := 1.5 * 2.0 ** _format(x).nmant)
    return shifted - magic, shifted.as_words()


def _parts(x: Vec, constant: Fraction, n: int) -> list[float]:
    """Floats of x's precision whose sum is ever closer to the constant."""
    parts: list[float] = []
    for _ in range(n):
        parts.append(float(_format(x).dtype.type(float(constant - sum(map(Fraction, parts))))))
    return parts


def _minus_multiple(x: Vec, k: Vec, constant: Fraction, n_parts: int) -> Vec:
    # A true fused multiply-add is needed here. LLVM emulates it on a CPU that has none.
    for part in _parts(x, constant, n_parts):
        x = k.call("fma", -part, x)
    return x


def _sine(x: Vec, is_cosine: bool) -> Vec:
    """x = k pi + r, where k is an integer, or for the cosine an integer less a half."""
    k, parity = _nearest_integer(x * (1 / math.pi) + 0.5 if is_cosine else x * (1 / math.pi))
    r = _minus_multiple(x, k - 0.5 if is_cosine else k, _PI, 3)
    square = r * r
    series = _polynomial(
        square, lambda n: Fraction((-1) ** (n + 1), math.factorial(2 * n + 3)), 0, 2.55, 4
    )
    value = r * square.call("fmuladd", series, 1)
    value = (value.as_words() ^ (parity << (x.bits - 1))).as_floats()
    if not is_cosine:
        value = where(x.equals(0), x, value)

    def far_out() -> Vec:
        if x.bits == 32:
            return _sine(x.widened(), is_cosine).convert("fptrunc", ir.FloatType())
        return x.libm("cos" if is_cosine else "sin")

    return rarely_where(
        (abs(x) > (1e5 if x.bits == 32 else 1e13)) & (abs(x) < math.inf), far_out, value
    )


def sin(x: Vec) -> Vec:
    return _sine(x, False)


def cos(x: Vec) -> Vec:
    return _sine(x, True)


def _clamp(x: Vec, low: float, high: float) -> Vec:
    """NaN passes through."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


def _exp_parts(x: Vec) -> tuple[Vec, Vec]:
    """k, in the low bits of a word, and q, where exp(x) = 2**k (1 + q)."""
    k, word = _nearest_integer(x * (1 / math.log(2)))
    r = _minus_multiple(x, k, _LN2, 2)
    series = _polynomial(r, lambda n: Fraction(1, math.factorial(n + 2)), -0.35, 0.35, 0.35)
    return word, (r * r).call("fmuladd", series, r)


def _power_of_two(k: Vec, model: Vec) -> Vec:
    return ((k + (_format(model).maxexp - 1)) << _format(model).nmant).as_floats()  # type: ignore[no-any-return]


def exp(x: Vec) -> Vec:
    limit = 110 if x.bits == 32 else 760
    k, q = _exp_parts(_clamp(x, -limit, limit))
    half = k >> 1  # two factors, so that neither overflows and a subnormal is rounded once
    first = _power_of_two(half, x)
    return q.call("fmuladd", first, first) * _power_of_two(k - half, x)  # type: ignore[no-any-return]


def tanh(x: Vec) -> Vec:
    k, q = _exp_parts(2 * where(abs(x) > 20, 20, abs(x)))
    scale = _power_of_two(k, x)
    expm1 = q.call("fmuladd", scale, scale - 1)
    return (expm1 / (expm1 + 2)).call("copysign", x)  # type: ignore[no-any-return]


def _log_of_normal(x: Vec, exponent_offset: int) -> Vec:
    """x = 2**k m with m near 1, and log(m) = 2 atanh(s) for s = (m - 1) / (m + 1)."""
    form = _format(x)
    low = x.like(math.sqrt(0.5)).as_words()
    words = x.as_words() + (x.like(1).as_words() - low)
    m = ((words & ((1 << form.nmant) - 1)) + low).as_floats()
    k = ((words >> form.nmant) | x.like(2.0**form.nmant).as_words()).as_floats()
    k = k - (2.0**form.nmant + form.maxexp - 1 + exponent_offset)
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, lambda n: Fraction(2, 2 * n + 3), 0, 0.0295, 0.015)
    return k.call("fmuladd", _LN2, s * (s * s).call("fmuladd", series, 2))


def log(x: Vec, at_zero: float = -math.inf) -> Vec:
    def unusual() -> Vec:
        subnormal = _log_of_normal(x * 2.0**60, 60)
        return where(x < 0, math.nan, where(x < 1, subnormal, x))

    usual = where(x.equals(0), at_zero, _log_of_normal(x, 0))
    is_normal = (x >= _format(x).smallest_normal) & (x < math.inf)
    return rarely_where(~(is_normal | x.equals(0)), unusual, usual)
