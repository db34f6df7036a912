"""Programs before they have slots, and the recipes from which kernels build them.

A *graph* is a list of rows, each an operation on inputs and earlier rows. A *value* names either:
it is an input's number, or the number of inputs plus the row's number within its graph.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.hashing import combine
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.machine.instructions import CONSTANT, UNUSED, opcodes, padded
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.reduction import Encode

ROW = np.dtype(
    [
        ("op", "i4"),
        ("node", "i4"),  # for a traceable constant, its position in the forest; else NO_NODE
        ("a", "i4"),
        ("b", "i4"),
        ("c", "i4"),
        ("is_parameter", "i4"),  # whether it is a constant that will be tuned
        ("bits", "i8"),  # as in an instruction
    ]
)
NO_NODE = -1
FIRST, END = range(2)  # the columns of `Graphs.bounds`
EMPTY = -1  # a place in `Builder.seen` that holds no row

# A recipe. Its references count from its flag, through its arguments, to its steps, which are
# `RecipeTable.steps[start:stop]`.
ENTRY = np.dtype([(name, "i8") for name in ("n_args", "start", "stop", "result", "failed")])


class Graphs(NamedTuple):
    rows: Records  # of ROW
    bounds: Array  # a graph is rows[FIRST:END]
    results: Array  # graphs x outputs: their values
    n_inputs: int
    longest: int  # no graph has more rows

    @classmethod
    def empty(
        cls, n_graphs: int, n_rows: int, n_inputs: int, n_results: int, longest: int
    ) -> Graphs:
        """Arrays for a kernel to fill in."""
        bounds = np.empty((n_graphs, 2), np.int64)
        results = np.empty((n_graphs, n_results), np.int64)
        return cls(np.empty(n_rows, ROW), bounds, results, n_inputs, longest)


class RecipeTable(NamedTuple):
    """Recipes as arrays, with an entry for each."""

    entries: Records  # of ENTRY
    steps: Records  # of ROW, with references for operands
    width: int  # the most references that one recipe has
    poison: int  # the opcode that turns a result into NaN if the flag is set

    @classmethod
    def of(cls, recipes: Sequence[Recipe | None], is_float: bool, encode: Encode) -> RecipeTable:
        entries = np.zeros(len(recipes), ENTRY)
        rows: list[tuple[int, ...]] = []
        width = 1
        for code, recipe in enumerate(recipes):
            if recipe is None:
                continue
            steps = recipe.needed(recipe.result, recipe.failed)
            refs = {ref: k for k, ref in enumerate([0, *recipe.args, *steps])}
            width = max(width, len(refs))
            start = len(rows)
            for name, operands, value in steps.values():
                bits = encode([value]).view(np.int64)[0] if name == "constant" else 0
                a, b, c = padded([refs[operand] for operand in operands])
                rows.append((opcodes(is_float)[name], NO_NODE, a, b, c, False, bits))
            result = refs[recipe.result]
            failed = refs[recipe.failed]
            entries[code] = len(recipe.args), start, len(rows), result, failed
        poison = opcodes(is_float).get("poison", CONSTANT)  # no recipe on words can fail
        return cls(entries, np.array(rows, ROW), width, poison)


class Builder(NamedTuple):
    """The graph that a kernel is writing, rows[first:end]. Its functions below take the end, and
    return the new one."""

    rows: Records
    first: int
    n_inputs: int
    seen: Array  # a hash table of places in `rows`, in which earlier graphs' count as empty


@helper
def find_or_add(
    graph: Builder, end: int, op: int, node: int, operands: tuple[int, int, int], bits: int
) -> tuple[int, int]:
    """The value of a row, which is appended unless the graph has it; and the new end."""
    a, b, c = operands
    to_value = graph.n_inputs - graph.first
    # The shifts spread the fields over the key, and fields that overlap cost only a collision.
    place = combine(bits + node + graph.first, op + (a << 8) + (b << 26) + (c << 44))
    while True:
        place &= len(graph.seen) - 1
        known = graph.seen[np.uint64(place)]
        if known < graph.first:
            graph.seen[np.uint64(place)] = end
            row = graph.rows[np.uint64(end)]
            row.op = op
            row.node = node
            row.a = a
            row.b = b
            row.c = c
            row.is_parameter = False
            row.bits = bits
            return end + to_value, end + 1
        row = graph.rows[np.uint64(known)]
        # One test of all the fields, since each test would be a branch that is hard to predict.
        difference = (row.op ^ op) | (row.node ^ node) | (row.bits ^ bits)
        difference |= (row.a ^ a) | (row.b ^ b) | (row.c ^ c)
        if not difference:
            return known + to_value, end
        place += 1


@helper
def add_binary(graph: Builder, end: int, op: int, a: int, b: int) -> tuple[int, int]:
    """The value of op(a, b), and the new end."""
    return find_or_add(graph, end, op, NO_NODE, (a, b, UNUSED), 0)


@helper
def add_constant(graph: Builder, end: int, bits: int, node: int) -> tuple[int, int]:
    """The value of a constant, and the new end."""
    return find_or_add(graph, end, CONSTANT, node, (UNUSED, UNUSED, UNUSED), bits)


@helper
def add_recipe(graph: Builder, end: int, steps: Records, entry: Records, values: Array) -> int:
    """Follow a recipe, and return the new end. `values` is indexed by the recipe's references: it
    holds the flag and the arguments, and gets the values of the steps."""
    to_reference = 1 + entry.n_args - entry.start
    for i in range(entry.start, entry.stop):
        step = steps[np.uint64(i)]
        a = values[np.uint64(step.a)] if step.a >= 0 else UNUSED
        b = values[np.uint64(step.b)] if step.b >= 0 else UNUSED
        c = values[np.uint64(step.c)] if step.c >= 0 else UNUSED
        op: Any = np.int64(step.op)  # as the other callers have it, so that one version is compiled
        value, end = find_or_add(graph, end, op, NO_NODE, (a, b, c), step.bits)
        values[np.uint64(i + to_reference)] = value
    return end
