"""sin, cos, exp, log and tanh in vector registers, within a few ULP, for either precision.

numba's wheels have no vector maths library, and LLVM calls the C library lane by lane. Each
function here reduces its argument to a short interval and evaluates a polynomial, which is a
Taylor series economised to the precision in hand.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from deap_neat.evaluation.machine.operation import Exceptional
from deap_neat.evaluation.machine.vector import Vec, rarely_where, where

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068001")


@functools.cache
def _pi() -> Fraction:
    """To 1,400 bits, by Machin's formula."""

    def arccot(n: int) -> int:
        return sum((-1) ** k * (2**1400 // n ** (2 * k + 1) // (2 * k + 1)) for k in range(310))

    return Fraction(16 * arccot(5) - 4 * arccot(239), 2**1400)


def _format(x: Vec) -> Any:
    return np.finfo(np.float32 if x.bits == 32 else np.float64)


def _polynomial(
    x: Vec, taylor: Callable[[int], Fraction], low: float, high: float, weight: float
) -> Vec:
    """The series on [low, high], to half a ULP once it is multiplied by `weight`."""
    terms = [taylor(k) for k in range(18)]
    scale = 2 / (Fraction(high) - Fraction(low))
    shift = -1 - scale * Fraction(low)
    chebyshev: list[list[Any]] = [[Fraction(1)], [shift, scale]]
    while len(chebyshev) < len(terms):
        rows = zip([*chebyshev[-1], 0], [0, *chebyshev[-1]], [*chebyshev[-2], 0, 0], strict=True)
        chebyshev.append([2 * shift * a + 2 * scale * b - c for a, b, c in rows])
    while abs(error := terms[-1] / chebyshev[-1][-1]) * weight < float(_format(x).eps) / 2:
        terms = [term - error * c for term, c in zip(terms, chebyshev.pop(), strict=True)][:-1]
    result = x.like(terms.pop())
    for term in reversed(terms):
        result = result.call("fmuladd", x, term)
    return result


def _nearest_integer(x: Vec, factor: float, bias: int = 0) -> tuple[Vec, Vec]:
    """The integer nearest to x * factor as a float, and with the bias in a word's low bits."""
    magic = 1.5 * 2.0 ** _format(x).nmant + bias
    shifted = x.call("fmuladd", factor, magic)
    return shifted - magic, shifted.as_words()


def _minus_multiple(x: Vec, k: Vec, constant: Fraction, n_parts: int) -> Vec:
    """x - k * constant, with the constant split into positive floats, which keeps a -0."""
    type_ = _format(x).dtype.type
    for _ in range(n_parts):
        part = type_(float(constant))
        part = np.nextafter(part, type_(0)) if Fraction(float(part)) > constant else part
        constant -= Fraction(float(part))
        x = k.call("fma", -part, x)  # it must be fused: LLVM emulates that where a CPU cannot
    return x


def _sine(x: Vec, is_cosine: bool) -> Vec:
    """x = k pi + r, where k is an integer, or for the cosine an integer less a half."""
    k, parity = _nearest_integer(x + math.pi / 2 if is_cosine else x, 1 / math.pi)
    r = _minus_multiple(x, k - 0.5 if is_cosine else k, _pi(), 3)
    return _signed_sine(r, parity)


def _signed_sine(r: Vec, parity: Vec) -> Vec:
    r = (r.as_words() ^ (parity << (r.bits - 1))).as_floats()
    square = r * r
    series = _polynomial(
        square, lambda n: Fraction((-1) ** (n + 1), math.factorial(2 * n + 3)), 0, 2.55, 4
    )
    return r * square.call("fmuladd", series, 1)


def _is_far_out(x: Vec) -> Vec:
    return abs(x) > (1e5 if x.bits == 32 else 1e13)


@functools.cache
def _half_turns() -> list[float]:
    """For each exponent e up to 1023, the four parts of 2**(e - 52) / pi, modulo 2."""
    table, inverse = [], (1 << 1400) * _pi().denominator // _pi().numerator
    for exponent in range(1024):
        rest = (inverse << exponent >> 52) % (2 << 1400)
        for place in 50, 103, 156, 209:
            part = (rest >> (1399 - place)) + 1 >> 1
            rest -= part << (1400 - place)
            table.append(math.ldexp(part, -place))
    return table


def _far_sine(x: Vec, is_cosine: bool) -> Vec:
    """Payne and Hanek's reduction, for doubles from 1 up. With |x| = m 2**(e - 52) for a whole m,
    only the fraction in `_half_turns` bears on the result."""
    words = x.as_words()
    m = ((words & (2**52 - 1)) | x.like(2.0**52).as_words()).as_floats()
    row = (((words >> 52) + 1) & 1023) * 4
    t0, t1, t2, t3 = (row.looked_up("half_turns", _half_turns(), k) for k in range(4))
    p0, p1 = m * t0, m * t1
    exact = (p0 - 2 * (p0 * 0.5).call("rint")) + m.call("fma", t0, -p0)
    k, parity = _nearest_integer(exact + p1 + 0.5 if is_cosine else exact + p1, 1)
    fraction = ((exact - (k - 0.5 if is_cosine else k)) + p1) + m.call("fma", t1, -p1)
    fraction = m.call("fma", t3, m.call("fma", t2, fraction))
    return _signed_sine(fraction * math.pi, parity if is_cosine else parity + (words >> 63))


def _any_sine(x: Vec, is_cosine: bool) -> Vec:
    def far_out() -> Vec:
        result = _far_sine(x.widened(), is_cosine)
        return result.convert("fptrunc", x.value.type.element)

    return rarely_where(_is_far_out(x) & (abs(x) < math.inf), far_out, _sine(x, is_cosine))


def _exp_parts(x: Vec) -> tuple[Vec, Vec, Vec]:
    """A word whose low bits hold k plus the exponent bias, r and s: exp(x) = 2**k (1 + r s)."""
    k, word = _nearest_integer(x, 1 / math.log(2), _format(x).maxexp - 1)
    r = _minus_multiple(x, k, _LN2, 2)
    series = _polynomial(r, lambda n: Fraction(1, math.factorial(n + 2)), -0.35, 0.35, 0.18)
    return word, r, r.call("fmuladd", series, 1)


def _power_of_two(exponent: Vec, model: Vec) -> Vec:
    return (exponent << _format(model).nmant).as_floats()  # type: ignore[no-any-return]


def exp(x: Vec) -> Vec:
    exponent, r, s = _exp_parts(x)
    return r.call("fmuladd", s, 1) * _power_of_two(exponent, x)


def _any_exp(x: Vec) -> Vec:
    limit = 110 if x.bits == 32 else 760
    x = where(x < -limit, -limit, x)  # NaN passes through both
    exponent, r, s = _exp_parts(where(x > limit, limit, x))
    # Two factors, so that neither overflows and a subnormal is rounded once.
    both = exponent + (_format(x).maxexp - 1)
    first, second = _power_of_two(both >> 1, x), _power_of_two(both - (both >> 1), x)
    return r.call("fmuladd", s, 1) * first * second


def tanh(x: Vec) -> Vec:
    exponent, r, s = _exp_parts(2 * where(abs(x) > 20, 20, abs(x)))
    scale = _power_of_two(exponent, x)
    expm1 = (r * s).call("fmuladd", scale, scale - 1)
    return (expm1 / (expm1 + 2)).call("copysign", x)


def _log(x: Vec, exponent_offset: int = 0) -> Vec:
    """For normal x = 2**k m with m near 1: log(m) = 2 atanh(s), where s = (m - 1) / (m + 1)."""
    form = _format(x)
    low = x.like(math.sqrt(0.5)).as_words()
    words = x.as_words() + (x.like(1).as_words() - low)
    m = ((words & ((1 << form.nmant) - 1)) + low).as_floats()
    s = (m - 1) / (m + 1)
    k = ((words >> form.nmant) | x.like(2.0**form.nmant).as_words()).as_floats()
    k = k - (2.0**form.nmant + form.maxexp - 1 + exponent_offset)
    series = _polynomial(s * s, lambda n: Fraction(2, 2 * n + 3), 0, 0.0295, 0.015)
    return k.call("fmuladd", _LN2, s * (s * s).call("fmuladd", series, 2))  # type: ignore[no-any-return]


def _is_abnormal(x: Vec) -> Vec:
    low, high = (x.like(bound).as_words() for bound in (_format(x).smallest_normal, math.inf))
    return x.as_words() - low >= high - low


def _any_log(x: Vec) -> Vec:
    def of_subnormals() -> Vec:
        return _log(x * 2.0**60, 60)

    result = rarely_where((x > 0) & (x < _format(x).smallest_normal), of_subnormals, _log(x))
    result = where(x > 0, result, where(x < 0, math.nan, x.like(-math.inf)))
    return where(x < math.inf, result, x)


def _size_or_one(x: Vec) -> Vec:
    return where(x.equals(0), 1, abs(x))


def _is_extreme(x: Vec) -> Vec:
    """Where exp(x) may be subnormal or infinite."""
    return abs(x) > (87 if x.bits == 32 else 708)


def sin(x: Vec) -> Vec:
    return _sine(x, is_cosine=False)


def cos(x: Vec) -> Vec:
    return _sine(x, is_cosine=True)


def log(x: Vec) -> Vec:
    return _log(x)


def log_abs(x: Vec) -> Vec:
    return _log(_size_or_one(x))


# sin, cos, exp, log and log_abs hold for ordinary arguments. These cover all the others.
FAR_SIN = Exceptional(_is_far_out, functools.partial(_any_sine, is_cosine=False))
FAR_COS = Exceptional(_is_far_out, functools.partial(_any_sine, is_cosine=True))
EXTREME_EXP = Exceptional(_is_extreme, _any_exp)
ABNORMAL_LOG = Exceptional(_is_abnormal, _any_log)
ABNORMAL_LOG_ABS = Exceptional(
    applies=lambda x: _is_abnormal(_size_or_one(x)),
    formula=lambda x: _any_log(_size_or_one(x)),
)
