"""The neat-GP paper's protected operators (as in GPLAB) and function sets (as in ECJ).

The functions never raise. They take floats or arrays, work under `gp.compile`, and pickle.
"""

import functools
import math
import operator
import random
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.trees.deap_types import Pset

Function = Callable[..., Any]


def _elementwise(scalar: Function) -> Function:
    """Let a function on numbers take arrays too."""
    on_arrays = np.vectorize(scalar, otypes=[float])

    @functools.wraps(scalar)
    def function(*args: Any) -> Any:
        if np.ndarray in map(type, args):
            with np.errstate(all="ignore"):
                return on_arrays(*args)
        return scalar(*args)

    return function


@_elementwise
def div(a: float, b: float) -> float:
    """Protected division.

    :param a: The numerator.
    :param b: The divisor.
    :return: a / b, and a where b is 0.

    >>> from deap_neat.primitives import div
    >>> div(6.0, 3.0), div(6.0, 0.0)
    (2.0, 6.0)
    """
    return a / b if b else a


@_elementwise
def inv(x: float) -> float:
    """The protected reciprocal.

    :param x: A number or an array.
    :return: 1 / x, and 1 where x is 0.

    >>> from deap_neat.primitives import inv
    >>> inv(4.0), inv(0.0)
    (0.25, 1.0)
    """
    return 1 / x if x else 1.0


@_elementwise
def log(x: float) -> float:
    """The protected natural logarithm.

    :param x: A number or an array.
    :return: ln |x|, and 0 where x is 0.

    >>> from deap_neat.primitives import log
    >>> round(log(-2.0), 3), log(0.0)
    (0.693, 0.0)
    """
    return math.log(abs(x)) if x else 0.0


@_elementwise
def sqrt(x: float) -> float:
    """The protected square root.

    :param x: A number or an array.
    :return: The root, and 0 where x is not positive.

    >>> from deap_neat.primitives import sqrt
    >>> sqrt(9.0), sqrt(-9.0)
    (3.0, 0.0)
    """
    return 0.0 if x <= 0 else math.sqrt(x)


@_elementwise
def power(a: float, b: float) -> float:
    """The protected power.

    :param a: The base.
    :param b: The exponent.
    :return: a ** b, and 0 where that is not a finite real number.

    >>> from deap_neat.primitives import power
    >>> power(-2.0, 3.0), power(-2.0, 0.5)
    (-8.0, 0.0)
    """
    try:
        result = math.pow(a, b)
    except OverflowError, ValueError:
        return 0.0
    return result if math.isfinite(result) else 0.0


@_elementwise
def exp(x: float) -> float:
    """The exponential function.

    :param x: A number or an array.
    :return: e ** x, and infinity where that overflows.

    >>> from deap_neat.primitives import exp
    >>> exp(0.0), exp(1000.0)
    (1.0, inf)
    """
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


@_elementwise
def sin(x: float) -> float:
    """The sine.

    :param x: An angle in radians.
    :return: Its sine, and NaN at infinity.

    >>> from deap_neat.primitives import sin
    >>> sin(0.0), sin(float("inf"))
    (0.0, nan)
    """
    return math.nan if math.isinf(x) else math.sin(x)


@_elementwise
def cos(x: float) -> float:
    """The cosine.

    :param x: An angle in radians.
    :return: Its cosine, and NaN at infinity.

    >>> from deap_neat.primitives import cos
    >>> cos(0.0), cos(float("inf"))
    (1.0, nan)
    """
    return math.nan if math.isinf(x) else math.cos(x)


@_elementwise
def tan(x: float) -> float:
    """The tangent.

    :param x: An angle in radians.
    :return: Its tangent, and NaN at infinity.

    >>> from deap_neat.primitives import tan
    >>> tan(0.0), tan(float("inf"))
    (0.0, nan)
    """
    return math.nan if math.isinf(x) else math.tan(x)


@_elementwise
def tanh(x: float) -> float:
    """The hyperbolic tangent.

    :param x: A number or an array.
    :return: A value from -1 to 1.

    >>> from deap_neat.primitives import tanh
    >>> tanh(0.0), tanh(-50.0)
    (0.0, -1.0)
    """
    return math.tanh(x)


@_elementwise
def if_then_else(condition: float, yes: float, no: float) -> float:
    """A choice between two values, both of which have been computed.

    :param condition: Counts as true unless it is 0.
    :param yes: The value for true.
    :param no: The value for false.
    :return: `yes` or `no`.

    >>> from deap_neat.primitives import if_then_else
    >>> if_then_else(-0.5, 1.0, 2.0), if_then_else(0.0, 1.0, 2.0)
    (1.0, 2.0)
    """
    return yes if condition else no


def exp_neg(x: Any) -> Any:
    """The exponential decay.

    :param x: A number or an array.
    :return: e ** -x, and infinity where that overflows.

    >>> from deap_neat.primitives import exp_neg
    >>> exp_neg(0.0), exp_neg(1000.0)
    (1.0, 0.0)
    """
    return exp(-x)


def square(x: Any) -> Any:
    """The second power.

    :param x: A number or an array.
    :return: x * x, which is infinite where x ** 2 would raise OverflowError.

    >>> from deap_neat.primitives import square
    >>> square(-3.0)
    9.0
    """
    return x * x


def cube(x: Any) -> Any:
    """The third power.

    :param x: A number or an array.
    :return: x * x * x, which is infinite where x ** 3 would raise OverflowError.

    >>> from deap_neat.primitives import cube
    >>> cube(-3.0)
    -27.0
    """
    return x * x * x


#: The functions that `function_set` and the estimators know by name, with their arities.
FUNCTIONS: dict[str, tuple[Function, int]] = {
    function.__name__: (function, arity)
    for arity, functions in {
        1: (operator.neg, abs, inv, square, cube, sqrt, exp, exp_neg, log, sin, cos, tan, tanh),
        2: (operator.add, operator.sub, operator.mul, div, power, min, max),
        3: (if_then_else,),
    }.items()
    for function in functions
}
#: Names for `function_set`.
ARITHMETIC = ("add", "sub", "mul", "div")
KOZA = (*ARITHMETIC, "sin", "cos", "exp", "log")


def function_set(n_inputs: int, names: Iterable[str]) -> Pset:
    """A primitive set of functions chosen by name.

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :param names: Keys of `FUNCTIONS`.
    :return: An untyped set, with no constants.

    >>> from deap_neat.primitives import function_set
    >>> pset = function_set(2, ["add", "sqrt"])
    >>> pset.arguments
    ['x0', 'x1']
    >>> [function.name for function in pset.primitives[object]]
    ['add', 'sqrt']
    """
    pset = gp.PrimitiveSet("MAIN", n_inputs, prefix="x")
    for name in names:
        if name not in FUNCTIONS:
            raise ValueError(f"there is no function {name!r}; choose from {', '.join(FUNCTIONS)}")
        pset.addPrimitive(*FUNCTIONS[name])
    return pset


def koza_set(n_inputs: int, constants: Sequence[float] = ()) -> Pset:
    """Koza's function set: + - * / sin cos exp log.

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :param constants: Numbers to add as terminals.
    :return: An untyped set.

    >>> from deap_neat.primitives import koza_set
    >>> pset = koza_set(1, constants=[1])
    >>> [terminal.format() for terminal in pset.terminals[object]]
    ['x0', '1.0']
    """
    pset = function_set(n_inputs, KOZA)
    for constant in constants:
        pset.addTerminal(float(constant))
    return pset


def keijzer_set(n_inputs: int) -> Pset:
    """Keijzer's function set: + * 1/x -x sqrt.

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :return: An untyped set, with normal random constants of mean 0 and deviation 5.

    >>> from deap_neat.primitives import keijzer_set
    >>> pset = keijzer_set(1)
    >>> [function.name for function in pset.primitives[object]]
    ['add', 'mul', 'inv', 'neg', 'sqrt']
    """
    pset = function_set(n_inputs, ("add", "mul", "inv", "neg", "sqrt"))
    pset.addEphemeralConstant("normal", _normal)
    return pset


def korns_set(n_inputs: int) -> Pset:
    """Korns's function set: Koza's, and x^2 x^3 sqrt tan tanh.

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :return: An untyped set, in which a random constant is any finite double.

    >>> from deap_neat.primitives import korns_set
    >>> len(korns_set(5).primitives[object])
    13
    """
    pset = function_set(n_inputs, (*KOZA, "square", "cube", "sqrt", "tan", "tanh"))
    pset.addEphemeralConstant("double", _any_double)
    return pset


class Parameter:
    """The type of the constant in x^c, x + c and x * c, which fits nowhere else.

    >>> from deap_neat.primitives import Parameter, vladislavleva_set
    >>> vladislavleva_set(1).mapping["power_c"].args == [float, Parameter]
    True
    """


def vladislavleva_set(n_inputs: int) -> Pset:
    """Vladislavleva's set B: + - * / x^2 e^x e^-x, and x^c, x + c and x * c with c in [-5, 5].

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :return: A typed set. The type of c has no functions, so generate trees with `genNeat`.

    >>> from deap_neat.primitives import vladislavleva_set
    >>> pset = vladislavleva_set(2)
    >>> [function.name for function in pset.primitives[float]][-3:]
    ['power_c', 'add_c', 'mul_c']
    """
    pset = gp.PrimitiveSetTyped("MAIN", [float] * n_inputs, float, prefix="x")
    for name in (*ARITHMETIC, "square", "exp", "exp_neg"):
        function, arity = FUNCTIONS[name]
        pset.addPrimitive(function, [float] * arity, float)
    for name in "power", "add", "mul":
        pset.addPrimitive(FUNCTIONS[name][0], [float, Parameter], float, name=f"{name}_c")
    pset.addEphemeralConstant("c", _within_five, Parameter)
    return pset


def classification_set(n_inputs: int) -> Pset:
    """The neat-GP paper's set for classification: + - * / sin cos exp sqrt x^y |x| if.

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :return: An untyped set, with no constants.

    >>> from deap_neat.primitives import classification_set
    >>> len(classification_set(9).primitives[object])
    11
    """
    names = "sin", "cos", "exp", "sqrt", "power", "abs", "if_then_else"
    return function_set(n_inputs, ARITHMETIC + names)


def _normal() -> float:
    return random.gauss(0, 5)


def _within_five() -> float:
    return random.uniform(-5, 5)


def _any_double() -> float:
    while not math.isfinite(value := struct.unpack("<d", random.randbytes(8))[0]):
        pass
    return float(value)
