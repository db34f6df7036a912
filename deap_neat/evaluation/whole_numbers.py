"""Finding the trees for which doubles cannot stand in for the ints of the data.

A product of ints may outgrow a double's digits. In a sum or a quotient, that is a rounding like any
other. But a remainder, a bit or an equality depends on the last digit, and Python code may ask for
an int. The trees in which that can happen are run on Python's own ints.
"""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from deap_neat.evaluation.machine.graphs import END, FIRST, Graphs
from deap_neat.evaluation.machine.instructions import opcodes
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.kernels.jit import Array, helper, kernel

# What is known of a value: a bound on its size, and which of these it is.
_FRACTION = 0  # Python would have a float
_EXACT = 1  # it may have an int, and the machine has that very number
_ROUNDED = 2  # it may have an int, of which the machine may have lost digits

# How an operation's result is bounded. Those that are not listed give a fraction of any size.
_ANY, _CONSTANT, _SUM, _PRODUCT, _SAME, _ROUNDING, _TRUTH, _CHOICE, _QUOTIENT = range(9)
_PROTECTED, _REMAINDER, _BITS, _EQUALITY, _POWER, _PYTHON = range(9, 15)
_RULES = {
    _CONSTANT: "constant",
    _SUM: "add sub",
    _PRODUCT: "mul",
    _SAME: "neg abs copysign poison",
    _ROUNDING: "floor ceil trunc rint",
    _TRUTH: "lt le and or is_inf overflowed",
    _CHOICE: "select",
    _QUOTIENT: "div",
    _PROTECTED: "div_or div_or_keep",
    _REMAINDER: "fmod",
    _BITS: "bit_and bit_or bit_xor",
    _EQUALITY: "eq ne",
    _POWER: "pow",
    _PYTHON: "python_pair",
}
_NEED_ALL_DIGITS = _REMAINDER, _BITS, _EQUALITY, _PYTHON


@functools.cache
def _rules() -> Array:
    """By opcode."""
    rules = np.full(len(opcodes(True)), _ANY)
    for rule, names in _RULES.items():
        rules[[opcodes(True)[name] for name in names.split()]] = rule
    return rules


def exact_limit(dtype: np.dtype[np.floating]) -> float:
    """The dtype holds every int of a smaller size."""
    return float(2 ** (np.finfo(dtype).nmant + 1))


def need_all_digits(recipes: Iterable[Recipe]) -> bool:
    """Whether some of the recipes depend on the last digit of an int."""
    steps = (step for each in recipes for step in each.needed(each.result, each.failed).values())
    return any(_rules()[opcodes(True)[step.op]] in _NEED_ALL_DIGITS for step in steps)


def describe(columns: Sequence[Array]) -> Array:
    """For each column, a row with the bound on its size, and whether it holds whole numbers."""
    rows = [(abs(each).max(initial=0), (each == np.trunc(each)).all()) for each in columns]
    return np.array(rows, float).reshape(-1, 2)


def needs_python(graphs: Graphs, inputs: Array, limit: float) -> Array:
    """For each graph, whether it has to run on Python's ints. `inputs` is what `describe` gives."""
    values = np.empty((graphs.n_inputs + graphs.longest + 1, 2))
    values[: graphs.n_inputs] = inputs
    values[-1] = 0, _EXACT  # for the operands that an operation lacks
    verdicts = np.zeros(len(graphs.bounds), bool)
    _judge(graphs, _rules(), limit, values, verdicts)
    return verdicts


@kernel
def _judge(graphs: Graphs, rules: Array, limit: float, values: Array, verdicts: Array) -> None:
    for graph in range(len(verdicts)):
        rows = graphs.rows[graphs.bounds[graph, FIRST] : graphs.bounds[graph, END]]
        for i in range(len(rows)):
            row = rows[i]
            rule = rules[row.op]
            a = values[row.a]
            b = values[row.b]
            if rule == _PYTHON:
                verdicts[graph] |= b[1] != _FRACTION
            elif rule in _NEED_ALL_DIGITS and row.a != row.b:
                verdicts[graph] |= min(a[1], b[1]) != _FRACTION and max(a[1], b[1]) == _ROUNDED
            if rule == _CONSTANT:
                bound = float(abs(np.int64(row.bits).view(np.float64)))
                state = float(_EXACT if bound == np.floor(bound) < math.inf else _FRACTION)
            else:
                bound, state = _result(rule, a, b, values[row.c])
            values[graphs.n_inputs + i, 0] = bound
            values[graphs.n_inputs + i, 1] = _ROUNDED if state and not bound < limit else state


@helper
def _result(rule: int, a: Array, b: Array, c: Array) -> tuple[float, float]:
    """The bound and the state of a result, given those of its operands."""
    joint = max(a[1], b[1]) if min(a[1], b[1]) != _FRACTION else _FRACTION
    if rule in (_SUM, _BITS):
        return (a[0] + b[0]) * (2 if rule == _BITS else 1), joint
    if rule == _PRODUCT:
        return a[0] * b[0], joint
    if rule == _SAME:
        return a[0], a[1]
    if rule == _ROUNDING:
        return a[0] + 1, max(a[1], _EXACT)
    if rule in (_TRUTH, _EQUALITY):
        return 1, _EXACT
    if rule == _CHOICE:
        return max(b[0], c[0]), max(b[1], c[1])
    if rule in (_QUOTIENT, _PROTECTED):  # which may give the int a or c
        bound = max(a[0], c[0]) if b[1] != _FRACTION else math.inf
        return bound, max(a[1], c[1]) if rule == _PROTECTED else _FRACTION
    if rule == _REMAINDER:
        return min(a[0], b[0]), joint
    if rule == _POWER:
        return (max(a[0], 1) ** b[0] if joint else math.inf), joint
    return math.inf, _FRACTION
