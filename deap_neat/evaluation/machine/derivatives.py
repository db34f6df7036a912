"""Reverse-mode differentiation of programs by their constants. The result is a program too."""

import functools
from typing import Any

import numpy as np

from deap_neat.evaluation.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.evaluation.machine.instructions import CONSTANT, INSTRUCTION, UNUSED, opcodes
from deap_neat.evaluation.machine.lowering import Graphs, RecipeTable, constant, emit, follow
from deap_neat.evaluation.machine.operation import FLAT
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.tracing.floats import FloatExplorer
from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array, kernel

_ONE = np.float64(1).view(np.int64).item()
MAX_PARAMETERS = 64  # of one program; further constants stay as they are


@functools.cache
def _rule_table() -> RecipeTable:
    """Entry 3 op + k is the rule for operand k, with the arguments a, b, c, y and g."""
    recipes: list[Recipe | None] = [None] * (3 * len(opcodes(True)))
    for name, operation in FLOAT_OPERATIONS.items():
        if operation.derivative is FLAT:
            continue
        for k in range(operation.arity):
            explorer = FloatExplorer([float] * 5, on_arrays=True)
            *operands, result, adjoint = explorer.arguments()
            terms = operation.derivative(adjoint, result, *operands[: operation.arity])
            if k < len(terms) and terms[k] is not None:
                explorer.recipe.result = terms[k].ref
                recipes[3 * opcodes(True)[name] + k] = explorer.recipe
    return RecipeTable.of(recipes, True, functools.partial(np.array, dtype=float))


def differentiate(graphs: Graphs, is_tunable: Array) -> tuple[Graphs, Array]:
    """For traceable graphs with one result: graphs whose results are that, and then its derivative
    by each parameter; and the parameters' positions in the forest, padded with -1.

    A parameter is a constant node for which `is_tunable` holds and on which the result depends.
    In its row, `last_uses` is its number + 1.
    """
    table, n = _rule_table(), len(graphs.bounds)
    growth = 1 + 3 * (table.width - 5)
    longest = growth * graphs.longest + 2
    positions = np.full((n, MAX_PARAMETERS), -1)
    out = Graphs(
        np.empty(growth * graphs.bounds[-1, 1] + 2 * n, INSTRUCTION),
        np.empty_like(graphs.bounds),
        np.empty((n, 1 + MAX_PARAMETERS), np.int64),
        graphs.n_inputs,
        longest,
    )
    longest = _differentiate(
        *(graphs.rows, graphs.bounds, graphs.results, graphs.n_inputs, is_tunable),
        *(
            table.entries,
            table.steps,
            opcodes(True)["add"],
            np.empty(table.width, np.int64),
        ),
        *(np.empty((2, graphs.longest), np.int64), np.full(table_size(longest), -1)),
        *(out.rows, out.bounds, out.results, positions),
    )
    most = (positions >= 0).sum(axis=1).max()
    used = out._replace(
        rows=out.rows[: out.bounds[-1, 1]], results=out.results[:, : 1 + most], longest=longest
    )
    return used, positions[:, :most].copy()


@kernel
def _differentiate(
    rows: Any,
    bounds: Array,
    results: Array,
    n_inputs: int,
    is_tunable: Array,
    entries: Any,
    steps: Any,
    add: int,
    refs: Array,
    work: Array,
    seen: Array,
    out: Any,
    out_bounds: Array,
    out_results: Array,
    positions: Array,
) -> int:
    varies, adjoints = work[0], work[1]
    end = longest = 0
    for graph in range(len(bounds)):
        first, length = end, bounds[graph, 1] - bounds[graph, 0]
        for i in range(length):
            out[first + i] = row = rows[bounds[graph, 0] + i]
            varies[i], adjoints[i] = row.target > 0 and is_tunable[row.target - 1], UNUSED
            for operand in row.a, row.b, row.c:
                varies[i] |= operand >= n_inputs and varies[operand - n_inputs]
        nought, end = constant(out, first, first + length, seen, 0, 0)
        seed, end = constant(out, first, end, seen, 0, _ONE)
        if results[graph, 0] >= n_inputs:
            adjoints[results[graph, 0] - n_inputs] = n_inputs + seed
        for i in range(length - 1, -1, -1):
            row = out[first + i]
            operands = row.a, row.b, row.c
            for k in range(3 if adjoints[i] != UNUSED else 0):
                entry, source = entries[3 * row.op + k], operands[k] - n_inputs
                if entry.index and source >= 0 and varies[source]:
                    refs[1], refs[2], refs[3], refs[4], refs[5] = (
                        row.a,
                        row.b,
                        row.c,
                        n_inputs + i,
                        adjoints[i],
                    )
                    end = follow(steps, entry, refs, out, first, end, seen, n_inputs)
                    term = refs[entry.result]
                    if adjoints[source] != UNUSED:
                        term, end = emit(
                            out, first, end, seen, add, 0, term, adjoints[source], UNUSED, 0
                        )
                        term += n_inputs
                    adjoints[source] = term
        for k in range(out_results.shape[1]):
            out_results[graph, k] = n_inputs + nought if k else results[graph, 0]
        count = 0
        for i in range(end - first):
            row = out[first + i]
            row.last_uses = 0
            is_parameter = i < length and row.op == CONSTANT and varies[i] and adjoints[i] != UNUSED
            if is_parameter and count < MAX_PARAMETERS:
                positions[graph, count] = row.target - 1
                row.last_uses = count = count + 1
                out_results[graph, count] = adjoints[i]
        out_bounds[graph, 0], out_bounds[graph, 1] = first, end
        longest = max(longest, end - first)
    return longest
