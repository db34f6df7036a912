"""Primitives as people write them, with their arities. Tests compare each with `gp.compile`."""

import functools
import inspect
import math
import numbers
import operator
from math import exp, sqrt

import numpy as np

from deap_neat import primitives

EPSILON = 1e-3
LIMIT = 1e6


# Scalars


def try_div(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def threshold_div(a, b):
    if abs(b) < 1e-6:
        return 1.0
    return a / b


def bare_except(a, b):
    try:
        return math.log(a) / math.sqrt(b)
    except:  # noqa: E722
        return -7.0


def only_some_errors(a, b):
    try:
        return math.exp(a) / b
    except OverflowError:
        return 5.0


def safe_power(a, b):
    try:
        result = a**b
    except ZeroDivisionError:
        return 1.0
    except OverflowError:
        return 2.0
    return 3.0 if isinstance(result, complex) else result


def safe_math_pow(a, b):
    try:
        return math.pow(a, b)
    except ValueError:
        return -1
    except OverflowError:
        return LIMIT


def safe_log(x):
    try:
        return math.log(x)
    except ValueError:
        return 0


def safe_exp(x):
    try:
        return exp(x)
    except OverflowError:
        return float("inf")


def safe_mod(a, b):
    try:
        return a % b
    except Exception:
        return a


def safe_int(x):
    try:
        return int(x)
    except ValueError, OverflowError:
        return 0


def horner(x, coefficients=(1, -2, 0.5)):
    total = 0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def accumulate(a, b):
    a += b
    a *= 2
    return a


def unused_division(a, b):
    ratio = a / b
    return ratio if a > 1 else b


def checked_root(x):
    if x < 0:
        raise ValueError("negative")
    return sqrt(x)


def with_finally(a, b):
    result = 0
    try:
        result = a // b
    except ZeroDivisionError:
        result = -1
    finally:
        result = result + 1
    return result


def clamp(x, *, low=-LIMIT, high=LIMIT):
    return max(low, min(high, x))


def finite_or_zero(x):
    return 0 if math.isnan(x) or math.isinf(x) else x


def numpy_in_a_try(a, b):
    try:
        return np.abs(a / b)
    except ZeroDivisionError:
        return 4.0


def scaled_by(factor):
    return lambda x: factor * try_div(1, x)


def clamped(function):
    @functools.wraps(function)
    def wrapper(*args):
        return clamp(function(*args))

    return wrapper


def median_of_three(a, b, c):
    return sorted([a, b, c])[1]


def if_then_else(condition, yes, no):
    return yes if condition else no


def if_less(a, b, yes, no):
    return yes if a < b else no


# Arrays


def deap_div(left, right):
    """As DEAP's own example for numpy divides."""
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.divide(left, right)
        if isinstance(x, np.ndarray):
            x[np.isinf(x)] = 1
            x[np.isnan(x)] = 1
        elif np.isinf(x) or np.isnan(x):
            x = 1
    return x


def masked_div(a, b):
    with np.errstate(all="ignore"):
        q = np.divide(a, b)
    if not isinstance(q, np.ndarray):
        return q if np.isfinite(q) else 1.0
    q[~np.isfinite(q)] = 1
    return q


def where_div(a, b):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.abs(b) > 0.001, np.divide(a, b), 1.0)


def out_div(a, b):
    return np.divide(a, b, out=np.ones_like(a, dtype=float), where=b != 0)


def picked_div(a, b):
    result = np.zeros(a.shape)
    mask = np.abs(b) > EPSILON
    result[mask] = a[mask] / b[mask]
    return result


def indexed_log(x):
    y = np.abs(x)
    y[np.where(y == 0)] = 1
    return np.log(y, out=y)


def aliased(x):
    y = x * 2.0
    same = y
    copy = y.copy()
    same += 1
    same[copy > 0] *= 3
    return y - copy


def overwrites(x):
    x[x < 0] = 0
    return x


def copies_first(x):
    x = np.array(x, dtype=float)
    x[x < 0] = 0
    return np.sqrt(x)


def cleans_in_place(a, b):
    q = a * b * 1.0
    np.nan_to_num(q, copy=False, posinf=7.0)
    return q


def copied_over(a, b):
    result = np.full_like(a, 0.5)
    np.copyto(result, b, where=a > b)
    return result


def by_type(x):
    return np.maximum(x, 0.0) if not np.isscalar(x) else max(x, 0.0)


def raising_log(x):
    with np.errstate(all="raise"):
        try:
            return np.log(x)
        except FloatingPointError:
            return -9.0


# Neither: these are called


def halve(x):
    while 1 < abs(x) < math.inf:
        x /= 2
    return x


def try_gcd(a, b):
    try:
        return math.gcd(a, b)
    except TypeError:
        return 1


def try_centred(x):
    try:
        return x - np.mean(x)
    except Exception:
        return x


class Scale:
    factor = 3

    def __call__(self, x):
        return self.factor / x


def _named(module, names):
    return [getattr(module, name) for name in names.split()]


_MATH = """sin cos tan exp log sqrt tanh asin acos atan sinh cosh asinh acosh atanh log2 log10 log1p
    expm1 exp2 cbrt floor ceil trunc fabs erf erfc isnan isinf isfinite degrees radians"""
_NUMPY = """sin cos tan exp log sqrt tanh arcsin arccos arctan sinh cosh arcsinh arccosh arctanh
    log2 log10 log1p expm1 exp2 cbrt floor ceil trunc rint fabs abs negative sign square reciprocal
    isnan isinf isfinite logical_not degrees radians nan_to_num float64"""
_NUMPY_BINARY = """add subtract multiply divide floor_divide mod fmod power float_power maximum
    minimum fmax fmin arctan2 hypot copysign heaviside less less_equal greater greater_equal equal
    not_equal logical_and logical_or logical_xor"""


def _own(*functions):
    """With as many arguments as have no default."""

    def arity(function):
        parameters = inspect.signature(function).parameters.values()
        return sum(parameter.default is parameter.empty for parameter in parameters)

    return [(function, arity(function)) for function in functions]


#: Both machines run these.
COMPILED = [
    *((each, 1) for each in _named(math, _MATH) + _named(np, _NUMPY)),
    *((each, 1) for each in (abs, round, int, float, bool, functools.partial(max, 0.0))),
    *((each, 1) for each in _named(operator, "neg pos not_ truth")),
    *((each, 2) for each in _named(operator, "add sub mul truediv floordiv mod pow")),
    *((each, 2) for each in _named(operator, "lt le gt ge eq ne")),
    *((each, 2) for each in _named(math, "pow atan2 fmod copysign log")),
    *((each, 2) for each in (min, max, pow, *_named(np, _NUMPY_BINARY))),
    (np.where, 3),
    (np.clip, 3),
    *primitives.FUNCTIONS.values(),
    *_own(try_div, threshold_div, bare_except, only_some_errors, safe_power, safe_math_pow),
    *_own(safe_log, safe_exp, safe_mod, safe_int, horner, accumulate, unused_division),
    *_own(checked_root, with_finally, clamp, finite_or_zero, numpy_in_a_try, scaled_by(3)),
    *_own(clamped(try_div), median_of_three, if_then_else, if_less),
    *_own(deap_div, masked_div, where_div, by_type),
    *_own(
        lambda x: x,
        lambda x: x**2,
        lambda x: x**3,
        lambda x: x**-1,
        lambda x: x**0.5,
        lambda x: 2**x,
        lambda x: 1 / (1 + math.exp(-x)),
        lambda x: 1 / (1 + np.exp(-x)),
        lambda x: 1.0 if x == 7.25 else x,  # no sample of points would find this
        lambda x: math.log(abs(x)) if abs(x) > EPSILON else 0.0,
        lambda x: float(-1 < x <= 1) + math.pi,
        lambda x: math.sqrt(x) if x > 1 else math.log(x),
        lambda x: x * (x > 0),
        lambda x: (x > 0) - (x < 0),
        lambda x: x if isinstance(x, numbers.Number) else 0,
        lambda x: np.clip(x, -1, 1),
        lambda x: np.sqrt(np.abs(x)),
        lambda x: np.sign(x) * np.log1p(np.abs(x)),
        lambda x: np.where(x > 0, 1, -1),
        lambda x: np.nan_to_num(x, True, 5.0),
        lambda x: np.nan_to_num(x, nan=2, posinf=3, neginf=-3),
        lambda a, b: a,
        lambda a, b: 2 * a,
        lambda a, b: (a + b) / 2,
        lambda a, b: a / b if b else 0,
        lambda a, b: a / b if b != 0 else 1.0,
        lambda a, b: a / (b + 1e-9),
        lambda a, b: a / math.sqrt(1 + b * b),
        lambda a, b: a / np.sqrt(1 + b**2),
        lambda a, b: a / np.where(b == 0, 1, b),
        lambda a, b: (a and b) or not a,
        lambda a, b: max(a, b, key=abs),
        lambda a, b: divmod(a, b)[1],
        lambda a, b: 1.0 if a > b else -1.0,
        lambda a, b: np.nan_to_num(np.divide(a, b)),
        lambda a, b: (a > 0) & (b > 0),
        lambda a, b: sum([a, b]),
        lambda a, b, c: sum((a, b, c)),
        lambda a, b, c: sum([a, b, c], 0.25),
        lambda a, b, c: sum(x * x for x in (a, b, c)),
        lambda a, b, c: sum([x / 3 for x in (a, b, c)]),
        lambda a, b, c: any(x > 1 for x in (a, b, c)),
        lambda a, b, c: all(x for x in (a, b, c)),
        lambda a, b, c: max(tuple(abs(x) for x in (a, b, c))),
        lambda a, b, c: functools.reduce(operator.mul, (a, b, c)),
        lambda a, b, c: b if a >= 0 else c,
        lambda a, b, c: np.where(a > 0, b, c),
    ),
]
#: The scalar machine runs these, which need ints or tell them from floats.
ON_WHOLE_NUMBERS = [
    *((each, 2) for each in _named(operator, "and_ or_ xor rshift")),
    *((each, 2) for each in _named(np, "bitwise_and bitwise_or bitwise_xor")),
    (operator.invert, 1),
    (np.invert, 1),
    *_own(
        lambda a, b: a << (b % 64),
        lambda x: x + 1 if isinstance(x, int) else x / 2,
        lambda x: 0 if isinstance(x, bool | np.floating) else x,
    ),
]
#: Only the vector machine runs these.
ON_ARRAYS = [
    (np.positive, 1),
    (np.round, 1),
    (math.hypot, 2),
    *_own(out_div, picked_div, indexed_log, aliased, overwrites, copies_first, cleans_in_place),
    *_own(
        copied_over,
        lambda x: np.round(x, 2),
        lambda x: np.clip(x, None, 1),
        lambda x: np.clip(x, a_min=0, a_max=None),
        lambda x: np.asarray(x),
        lambda x: np.asarray(x, dtype=np.float64) * 2,
        lambda x: np.log(x, where=x > 0, out=np.zeros_like(x)),
        lambda x: np.add(x, 1, np.ones_like(x)),
        lambda a, b: (a > b).astype(float),
        lambda a, b: (a > b).astype(int),
        lambda a, b: np.multiply(a > 0, b > 0, dtype=float),
    ),
]
#: These are called in Python.
CALLED = [
    (math.gamma, 1),
    (math.gcd, 2),
    (np.sinc, 1),
    (np.cumsum, 1),
    (np.mean, 1),
    (np.float32, 1),
    (Scale(), 1),
    *_own(halve, try_gcd, try_centred, raising_log),
    *_own(
        lambda x: round(x, 1),
        lambda x: {1.0: 5}.get(x, 0),
        lambda x: 1 if type(x) is float else 2,
        lambda x: x.real,
        lambda x: x.where(x > 0, 0),
        lambda x: np.roll(x, 1),
        lambda x: np.sin(x > 0) * x,
        lambda x: np.add.accumulate(x),
        lambda x: np.interp(x, [0, 1], [2, 5]),
        lambda a, b: pow(a, 2, b),
        lambda a, b: np.mean([a, b]),
        lambda a, b, c: math.fsum([a, b, c]),
        lambda a, b, c: math.hypot(a, b, c),
    ),
]
ALL = COMPILED + ON_WHOLE_NUMBERS + ON_ARRAYS + CALLED


def label(case):
    """A test's id."""
    function = case[0]
    name = getattr(function, "__name__", type(function).__name__)
    return f"line{function.__code__.co_firstlineno}" if name == "<lambda>" else name
