"""sin, cos, exp, log and tanh in vector registers, within a few ULP, for either precision.

numba's wheels have no vector maths library, and LLVM calls the C library lane by lane. Each
function here reduces its argument to a short interval and evaluates a polynomial, which is a
Taylor series economised to the precision in hand.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from deap_neat.machine.operation import Exceptional
from deap_neat.machine.vector import Vec, rarely_where, where

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068001")
_PI_BITS = 1400  # enough to reduce the largest double, with four doubles' worth to spare
_MACHIN_TERMS = 310  # each gives over 4.6 bits
_TAYLOR_TERMS = 18  # more than any of the series needs in double precision
_DOUBLE_MANTISSA_BITS = 52
_DOUBLE_EXPONENTS = 1024  # those of numbers from 1 up
_PART_ENDS = 50, 103, 156, 209  # the last binary place of each double in a row of `_half_turns`

# By the number of bits of a float:
_FAR_OUT = {32: 1e5, 64: 1e13}  # beyond this, three parts of pi do not reduce an angle well enough
_EXP_NORMAL_LIMIT = {32: 87, 64: 708}  # within this, exp is neither subnormal nor infinite
_EXP_LIMIT = {32: 110, 64: 760}  # beyond this, it is 0 or infinite
_TANH_LIMIT = 20  # beyond this, tanh rounds to 1 in either precision
_SUBNORMAL_SHIFT = 60  # a subnormal times 2 to this power is normal


class _Series(NamedTuple):
    """A Taylor series, and where it is used."""

    coefficient: Callable[[int], Fraction]
    low: float
    high: float
    weight: float  # the most by which its error is multiplied, relative to the final result


#: (sin(r) / r - 1) / r**2 in powers of r**2, for r up to a little over pi / 2.
_SINE = _Series(lambda n: Fraction((-1) ** (n + 1), math.factorial(2 * n + 3)), 0, 2.55, 4)
#: (exp(r) - 1 - r) / r**2, for |r| up to ln(2) / 2.
_EXP = _Series(lambda n: Fraction(1, math.factorial(n + 2)), -0.35, 0.35, 0.18)
#: (2 atanh(s) / s - 2) / s**2 in powers of s**2, for |s| up to 3 - 2 sqrt(2).
_ATANH = _Series(lambda n: Fraction(2, 2 * n + 3), 0, 0.0295, 0.015)


@functools.cache
def _pi() -> Fraction:
    """To _PI_BITS places, by Machin's formula."""

    def arccot(n: int) -> int:
        odd_numbers = range(1, 2 * _MACHIN_TERMS, 2)
        return sum((-1) ** (k // 2) * (2**_PI_BITS // n**k // k) for k in odd_numbers)

    return Fraction(16 * arccot(5) - 4 * arccot(239), 2**_PI_BITS)


def _format(x: Vec) -> Any:
    return np.finfo(np.float32 if x.bits == 32 else np.float64)


def _polynomial(x: Vec, series: _Series) -> Vec:
    """The series to half a ULP. Chebyshev's economisation removes its highest terms."""
    terms = [series.coefficient(k) for k in range(_TAYLOR_TERMS)]
    tolerance = float(_format(x).eps) / 2
    scale = 2 / (Fraction(series.high) - Fraction(series.low))
    shift = -1 - scale * Fraction(series.low)
    chebyshev: list[list[Any]] = [[Fraction(1)], [shift, scale]]
    while len(chebyshev) < len(terms):
        rows = zip([*chebyshev[-1], 0], [0, *chebyshev[-1]], [*chebyshev[-2], 0, 0], strict=True)
        chebyshev.append([2 * shift * a + 2 * scale * b - c for a, b, c in rows])
    while abs(error := terms[-1] / chebyshev[-1][-1]) * series.weight < tolerance:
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
    """sin(r) for r within a quarter turn of 0, negated where the word `parity` is odd."""
    r = (r.as_words() ^ (parity << (r.bits - 1))).as_floats()
    square = r * r
    series = _polynomial(square, _SINE)
    return r * square.call("fmuladd", series, 1)


def _sine_margin(x: Vec) -> Vec:
    """Negative where x is far out."""
    return x.like(_FAR_OUT[x.bits]) - abs(x)


@functools.cache
def _half_turns() -> list[float]:
    """For each exponent e up to 1023, the four parts of 2**(e - 52) / pi, modulo 2."""
    table = []
    inverse = (1 << _PI_BITS) * _pi().denominator // _pi().numerator
    for exponent in range(_DOUBLE_EXPONENTS):
        rest = (inverse << exponent >> _DOUBLE_MANTISSA_BITS) % (2 << _PI_BITS)
        for place in _PART_ENDS:
            part = (rest >> (_PI_BITS - 1 - place)) + 1 >> 1  # rounded to the nearest
            rest -= part << (_PI_BITS - place)
            table.append(math.ldexp(part, -place))
    return table


def _far_sine(x: Vec, is_cosine: bool) -> Vec:
    """Payne and Hanek's reduction, for doubles from 1 up. With |x| = m 2**(e - 52) for a whole m,
    only the fraction in `_half_turns` bears on the result."""
    words = x.as_words()
    unit = 2**_DOUBLE_MANTISSA_BITS
    m = ((words & (unit - 1)) | x.like(unit).as_words()).as_floats()
    exponent = ((words >> _DOUBLE_MANTISSA_BITS) + 1) & (_DOUBLE_EXPONENTS - 1)  # without its bias
    row = exponent * len(_PART_ENDS)
    t0, t1, t2, t3 = (row.looked_up("half_turns", _half_turns(), k) for k in range(4))
    p0 = m * t0
    p1 = m * t1
    exact = (p0 - 2 * (p0 * 0.5).call("rint")) + m.call("fma", t0, -p0)
    k, parity = _nearest_integer(exact + p1 + 0.5 if is_cosine else exact + p1, 1)
    fraction = ((exact - (k - 0.5 if is_cosine else k)) + p1) + m.call("fma", t1, -p1)
    fraction = m.call("fma", t3, m.call("fma", t2, fraction))
    return _signed_sine(fraction * math.pi, parity if is_cosine else parity + (words >> 63))


def _any_sine(x: Vec, is_cosine: bool) -> Vec:
    def far_out() -> Vec:
        result = _far_sine(x.widened(), is_cosine)
        return result.convert("fptrunc", x.value.type.element)

    is_far_out = (abs(x) > _FAR_OUT[x.bits]) & (abs(x) < math.inf)
    return rarely_where(is_far_out, far_out, _sine(x, is_cosine))


def _exp_parts(x: Vec) -> tuple[Vec, Vec, Vec]:
    """A word whose low bits hold k plus the exponent bias, r and s: exp(x) = 2**k (1 + r s)."""
    k, word = _nearest_integer(x, 1 / math.log(2), _format(x).maxexp - 1)
    r = _minus_multiple(x, k, _LN2, 2)
    series = _polynomial(r, _EXP)
    return word, r, r.call("fmuladd", series, 1)


def _power_of_two(exponent: Vec, model: Vec) -> Vec:
    return (exponent << _format(model).nmant).as_floats()  # type: ignore[no-any-return]


def exp(x: Vec) -> Vec:
    exponent, r, s = _exp_parts(x)
    return r.call("fmuladd", s, 1) * _power_of_two(exponent, x)


def _any_exp(x: Vec) -> Vec:
    limit = _EXP_LIMIT[x.bits]
    x = where(x < -limit, -limit, x)  # NaN passes through both
    exponent, r, s = _exp_parts(where(x > limit, limit, x))
    # Two factors, so that neither overflows and a subnormal is rounded once.
    both = exponent + (_format(x).maxexp - 1)
    first = _power_of_two(both >> 1, x)
    second = _power_of_two(both - (both >> 1), x)
    return r.call("fmuladd", s, 1) * first * second


def tanh(x: Vec) -> Vec:
    exponent, r, s = _exp_parts(2 * where(abs(x) > _TANH_LIMIT, _TANH_LIMIT, abs(x)))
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
    series = _polynomial(s * s, _ATANH)
    return k.call("fmuladd", _LN2, s * (s * s).call("fmuladd", series, 2))  # type: ignore[no-any-return]


def _log_margin(x: Vec) -> Vec:
    """A word that is negative where x is anything but a positive, normal, finite number."""
    low = x.like(_format(x).smallest_normal).as_words()
    high = x.like(_format(x).max).as_words()
    return (x.as_words() - low) | (high - x.as_words())


def _any_log(x: Vec) -> Vec:
    def of_subnormals() -> Vec:
        return _log(x * 2.0**_SUBNORMAL_SHIFT, _SUBNORMAL_SHIFT)

    result = rarely_where((x > 0) & (x < _format(x).smallest_normal), of_subnormals, _log(x))
    result = where(x > 0, result, where(x < 0, math.nan, x.like(-math.inf)))
    return where(x < math.inf, result, x)


def _size_or_one(x: Vec) -> Vec:
    return where(x.equals(0), 1, abs(x))


def _exp_margin(x: Vec) -> Vec:
    """Negative where exp(x) may be subnormal or infinite."""
    return x.like(_EXP_NORMAL_LIMIT[x.bits]) - abs(x)


def sin(x: Vec) -> Vec:
    return _sine(x, is_cosine=False)


def cos(x: Vec) -> Vec:
    return _sine(x, is_cosine=True)


def log(x: Vec) -> Vec:
    return _log(x)


def log_abs(x: Vec) -> Vec:
    return _log(_size_or_one(x))


# sin, cos, exp, log and log_abs hold for ordinary arguments. These cover all the others.
FAR_SIN = Exceptional(_sine_margin, functools.partial(_any_sine, is_cosine=False))
FAR_COS = Exceptional(_sine_margin, functools.partial(_any_sine, is_cosine=True))
EXTREME_EXP = Exceptional(_exp_margin, _any_exp)
ABNORMAL_LOG = Exceptional(_log_margin, _any_log)
ABNORMAL_LOG_ABS = Exceptional(
    margin=lambda x: _log_margin(_size_or_one(x)),
    formula=lambda x: _any_log(_size_or_one(x)),
)
