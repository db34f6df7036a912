"""Finding the graphs in which an int may get too long for a float to hold it exactly.

The bounds follow from the ranges of the columns alone, so finding them runs nothing on the data.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.graphs import END, FIRST, Graphs
from deap_neat.machine.instructions import CONSTANT, opcodes
from deap_neat.machine.operation import OnInts

#: What is known of a value: whether Python may have an int for it, and how large that can be.
BOUND = np.dtype([("size", np.float64), ("is_int", np.int64)])
NEVER, SOMETIMES, ALWAYS = range(3)


def exact_limit(dtype: np.dtype[np.floating]) -> float:
    """The dtype holds every int of a smaller size."""
    return float(2 ** (np.finfo(dtype).nmant + 1))


@functools.cache
def _rules(has_integers: bool) -> Array:
    """The `OnInts` of each opcode. On data without ints, rounding a float is taken to give one."""
    rules = np.full(len(opcodes(is_float=True)), OnInts.FLOAT)
    for name, row in FLOAT_OPERATIONS.items():
        keeps_floats = row.on_ints == OnInts.ROUNDING and not has_integers
        rules[opcodes(is_float=True)[name]] = OnInts.SAME if keeps_floats else row.on_ints
    return rules


class Survey(NamedTuple):
    """What the bounds say of some graphs."""

    may_round: Array  # for each graph, whether it may round an int
    rounds: Array  # the same for each row of those graphs
    result_is_int: Array  # graphs x outputs


def survey(graphs: Graphs, suspects: Array, inputs: Records, limit: float) -> Survey:
    """Find where the graphs that a mask marks may compute an int of `limit` or more.

    `inputs` has a BOUND for each column.
    """
    bounds = np.zeros(graphs.n_inputs + graphs.longest + 1, BOUND)  # the last is for UNUSED
    bounds[: graphs.n_inputs] = inputs
    found = Survey(
        suspects.copy(), np.empty(len(graphs.rows), bool), np.empty(graphs.results.shape, bool)
    )
    _survey(graphs, _rules(ALWAYS in inputs["is_int"].tolist()), limit, bounds, found)
    return found


@kernel
def _survey(graphs: Graphs, rules: Array, limit: float, bounds: Records, found: Survey) -> None:
    for graph in range(len(found.may_round)):
        if not found.may_round[graph]:
            continue
        found.may_round[graph] = False
        first = graphs.bounds[graph, FIRST]
        for i in range(first, graphs.bounds[graph, END]):
            row = graphs.rows[np.uint64(i)]
            rule = rules[np.uint64(row.op)]
            own = bounds[np.uint64(graphs.n_inputs + i - first)]
            own.size, own.is_int = _bound_of(rule, row, bounds)
            grows = OnInts.SUM <= rule <= OnInts.POWER
            found.rounds[i] = grows and own.is_int != NEVER and not own.size < limit
            found.may_round[graph] |= found.rounds[i]
        for output, result in enumerate(graphs.results[graph]):
            found.result_is_int[graph, output] = bounds[result].is_int == ALWAYS


@helper
def _bound_of(rule: int, row: Records, bounds: Records) -> tuple[float, int]:
    """The fields of the BOUND of a row of a graph. `bounds` has those of the earlier values."""
    if row.op == CONSTANT:
        size = float(abs(np.int64(row.bits).view(np.float64)))
        return size, ALWAYS if size == np.floor(size) < math.inf else NEVER
    a = bounds[row.a]
    b = bounds[row.b]
    c = bounds[row.c]
    are_ints = min(a.is_int, b.is_int)
    if rule == OnInts.SUM:
        return a.size + b.size, are_ints
    if rule == OnInts.PRODUCT:
        return a.size * b.size, are_ints
    if rule == OnInts.PROTECTED:  # where b is 0, the result is c, or else a
        at_zero = c if row.c >= 0 else a
        return at_zero.size, min(at_zero.is_int, SOMETIMES)
    if rule == OnInts.SAME:
        return a.size, a.is_int
    if rule == OnInts.POWER:
        return max(a.size, 1) ** b.size, are_ints
    if rule == OnInts.BITS:
        return 2 * (a.size + b.size), are_ints
    if rule == OnInts.QUOTIENT:
        return a.size, are_ints
    if rule == OnInts.REMAINDER:
        return b.size, are_ints
    if rule == OnInts.ROUNDING:
        return (a.size if a.is_int == ALWAYS else math.inf), ALWAYS
    if rule == OnInts.TRUTH:
        return 1, ALWAYS
    if rule == OnInts.CHOICE:
        size = max(b.size if b.is_int else 0, c.size if c.is_int else 0)
        return size, b.is_int if b.is_int == c.is_int else SOMETIMES
    return math.inf, NEVER
