"""Numeric primitives and edge cases, and the values that `gp.compile` gives row by row."""

import functools
import math
import operator

import numpy as np
from deap import gp
from written_primitives import (
    bare_except,
    horner,
    numpy_in_a_try,
    only_some_errors,
    safe_power,
    scaled_by,
    try_div,
)

from deap_neat import primitives

EDGES = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -2.5, 1e-9, 7.25, 800.0, -800.0, 1e200, -1e200]
EPSILON = 1e-3


def reference(tree, pset, rows):
    function = gp.compile(tree, pset)
    values = []
    for row in np.asarray(rows).tolist():
        try:
            with np.errstate(all="ignore"):
                value = function(*row)
            values.append(math.nan if isinstance(value, complex) else float(value))
        except ArithmeticError, ValueError:
            values.append(math.nan)
        except TypeError as error:
            assert "complex" in str(error)
            values.append(math.nan)
    return np.array(values)


UNARY = [
    *(
        getattr(math, name)
        for name in [
            "sin",
            "cos",
            "tan",
            "exp",
            "log",
            "sqrt",
            "tanh",
            "asin",
            "acos",
            "atan",
            "sinh",
        ]
    ),
    *(
        getattr(math, name)
        for name in ["cosh", "asinh", "acosh", "atanh", "log2", "log10", "log1p", "expm1"]
    ),
    *(math.floor, math.ceil, math.trunc, math.fabs, math.erf, math.isnan, math.isfinite),
    *(np.sin, np.tan, np.exp, np.log, np.sqrt, np.arctan, np.sign, np.square, np.floor, np.rint),
    *(abs, round, int, float, bool, operator.neg, operator.not_, np.reciprocal, np.nan_to_num),
    *(horner, scaled_by(3), functools.partial(max, 0.0), lambda x: x**2, lambda x: x**-1),
    lambda x: x**0.5,
    lambda x: 2**x,
    lambda x: 1 / (1 + math.exp(-x)),
    lambda x: 1.0 if x == 7.25 else x,  # no sample of points would find this
    lambda x: math.log(abs(x)) if abs(x) > EPSILON else 0.0,
    lambda x: float(-1 < x <= 1) + math.pi,
    lambda x: np.clip(x, -1, 1),
    lambda x: math.sqrt(x) if x > 1 else math.log(x),
    *(function for function, arity in primitives.FUNCTIONS.values() if arity == 1),
]
BINARY = [
    *(
        getattr(operator, name)
        for name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
    ),
    *(getattr(operator, name) for name in ["lt", "le", "gt", "ge", "eq", "ne"]),
    *(min, max, pow, math.pow, math.atan2, math.hypot, math.fmod, math.copysign, math.log),
    *(np.add, np.divide, np.power, np.maximum, np.minimum, np.mod, np.logical_and, np.less),
    *(try_div, bare_except, only_some_errors, safe_power, numpy_in_a_try),
    *(primitives.div, primitives.power),
    lambda a, b: a / math.sqrt(1 + b * b),
    lambda a, b: (a and b) or not a,
    lambda a, b: np.where(np.abs(b) > 0.001, np.divide(a, b), 1.0),
]
