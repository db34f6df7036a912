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

from deap_neat.trees.vocabulary import Pset

Function = Callable[..., Any]


def _elementwise(scalar: Function) -> Function:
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
    """a / b, and a where b is 0."""
    return a / b if b else a


@_elementwise
def inv(x: float) -> float:
    """1 / x, and 1 where x is 0."""
    return 1 / x if x else 1.0


@_elementwise
def log(x: float) -> float:
    """ln |x|, and 0 where x is 0."""
    return math.log(abs(x)) if x else 0.0


@_elementwise
def sqrt(x: float) -> float:
    """The square root, and 0 where x is not positive."""
    return 0.0 if x <= 0 else math.sqrt(x)


@_elementwise
def power(a: float, b: float) -> float:
    """a ** b, and 0 where that is not a finite real number."""
    try:
        result = math.pow(a, b)
    except (OverflowError, ValueError):
        return 0.0
    return result if math.isfinite(result) else 0.0


@_elementwise
def exp(x: float) -> float:
    """e ** x, and infinity where that overflows."""
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


@_elementwise
def sin(x: float) -> float:
    """NaN at infinity."""
    return math.nan if math.isinf(x) else math.sin(x)


@_elementwise
def cos(x: float) -> float:
    """NaN at infinity."""
    return math.nan if math.isinf(x) else math.cos(x)


@_elementwise
def tan(x: float) -> float:
    """NaN at infinity."""
    return math.nan if math.isinf(x) else math.tan(x)


@_elementwise
def tanh(x: float) -> float:
    return math.tanh(x)


@_elementwise
def if_then_else(condition: float, yes: float, no: float) -> float:
    """`yes` where the condition is not 0."""
    return yes if condition else no


def exp_neg(x: Any) -> Any:
    return exp(-x)


def square(x: Any) -> Any:
    return x * x


def cube(x: Any) -> Any:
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
ARITHMETIC = ("add", "sub", "mul", "div")
KOZA = (*ARITHMETIC, "sin", "cos", "exp", "log")


def function_set(n_inputs: int, names: Iterable[str]) -> Pset:
    """An untyped set of the named `FUNCTIONS`, whose arguments are x0, x1 and so on."""
    pset = gp.PrimitiveSet("MAIN", n_inputs, prefix="x")
    for name in names:
        if name not in FUNCTIONS:
            raise ValueError(f"there is no function {name!r}; choose from {', '.join(FUNCTIONS)}")
        pset.addPrimitive(*FUNCTIONS[name])
    return pset


def koza_set(n_inputs: int, constants: Sequence[float] = ()) -> Pset:
    """+ - * / sin cos exp log, and the given constants."""
    pset = function_set(n_inputs, KOZA)
    for constant in constants:
        pset.addTerminal(float(constant))
    return pset


def keijzer_set(n_inputs: int) -> Pset:
    """+ * 1/x -x sqrt, and constants from N(0, 5)."""
    pset = function_set(n_inputs, ("add", "mul", "inv", "neg", "sqrt"))
    pset.addEphemeralConstant("normal", _normal)
    return pset


def korns_set(n_inputs: int) -> Pset:
    """Koza's and x^2 x^3 sqrt tan tanh; a constant is any finite double."""
    pset = function_set(n_inputs, (*KOZA, "square", "cube", "sqrt", "tan", "tanh"))
    pset.addEphemeralConstant("double", _any_double)
    return pset


class Parameter:
    """The type of the constant in x^c, x + c and x * c, which fits nowhere else."""


def vladislavleva_set(n_inputs: int) -> Pset:
    """Set B: + - * / x^2 e^x e^-x, and x^c, x + c and x * c with c in [-5, 5]. It is typed, and
    has a type without functions: generate its trees with `deap_neat.genNeat`."""
    pset = gp.PrimitiveSetTyped("MAIN", [float] * n_inputs, float, prefix="x")
    for name in (*ARITHMETIC, "square", "exp", "exp_neg"):
        function, arity = FUNCTIONS[name]
        pset.addPrimitive(function, [float] * arity, float)
    for name in "power", "add", "mul":
        pset.addPrimitive(FUNCTIONS[name][0], [float, Parameter], float, name=f"{name}_c")
    pset.addEphemeralConstant("c", _within_five, Parameter)
    return pset


def classification_set(n_inputs: int) -> Pset:
    """+ - * / sin cos exp sqrt x^y |x| if, with no constants."""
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
