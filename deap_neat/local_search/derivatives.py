"""Reverse-mode differentiation of graphs by their constants. The result is a graph too.

The *adjoint* of a value is the derivative of the graph's result by that value. The rules come from
the table in `float_operations`.
"""

import functools
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.graphs import (
    EMPTY,
    END,
    FIRST,
    NO_NODE,
    Builder,
    Graphs,
    RecipeTable,
    add_binary,
    add_constant,
    add_recipe,
)
from deap_neat.machine.instructions import CONSTANT, MAX_OPERANDS, opcodes
from deap_neat.machine.operation import FLAT
from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.forms import Form, Holder
from deap_neat.tracing.vector_symbols import VectorExplorer

MAX_PARAMETERS = 64  # of one program; further constants stay as they are
_BITS_OF_ONE = np.float64(1).view(np.int64).item()
_ADD = opcodes(is_float=True)["add"]
_NO_ADJOINT = -1
_N_SEEDS = 2  # rows that every graph gets: the constants 0 and 1
# A rule's arguments, as references of its recipe.
_RULE_ARGUMENTS = _A, _B, _C, _RESULT, _ADJOINT = range(1, 6)


class _Scratch(NamedTuple):
    varies: Array  # for each row, whether it depends on a tunable constant
    adjoints: Array  # for each row, the value of its adjoint
    values: Array  # for `add_recipe`
    seen: Array  # see `Builder`


@functools.cache
def _rule_table() -> RecipeTable:
    """Entry MAX_OPERANDS * opcode + k gives what the operation adds to the adjoint of operand k."""
    numbers = opcodes(is_float=True)
    recipes: list[Recipe | None] = [None] * (MAX_OPERANDS * len(numbers))
    for name, operation in FLOAT_OPERATIONS.items():
        if operation.derivative is FLAT:
            continue
        for k in range(operation.arity):
            explorer = VectorExplorer([Form(float, Holder.COLUMN)] * len(_RULE_ARGUMENTS))
            *operands, result, adjoint = explorer.arguments()
            terms = operation.derivative(adjoint, result, *operands[: operation.arity])
            if k < len(terms) and terms[k] is not None:
                explorer.recipe.result = terms[k].ref
                recipes[MAX_OPERANDS * numbers[name] + k] = explorer.recipe
    return RecipeTable.of(recipes, True, functools.partial(np.array, dtype=float))


def differentiate(graphs: Graphs, is_tunable: Array) -> tuple[Graphs, Array]:
    """Add derivatives to traceable graphs that have one result each.

    A graph's *parameters* are the constant nodes for which `is_tunable` holds, by position in the
    forest, and on which its result depends. Returns graphs whose results are the old one, and then
    its derivative by each parameter; and graphs x parameters of positions, padded with NO_NODE.
    """
    rules = _rule_table()
    n_graphs = len(graphs.bounds)
    # For each operand, a row may bring the steps of a rule, and an addition.
    most_steps = rules.width - 1 - len(_RULE_ARGUMENTS)
    growth = 1 + MAX_OPERANDS * (most_steps + 1)
    extended = Graphs.empty(
        n_graphs,
        n_rows=growth * graphs.bounds[-1, END] + _N_SEEDS * n_graphs,
        n_inputs=graphs.n_inputs,
        n_results=1 + MAX_PARAMETERS,
        longest=growth * graphs.longest + _N_SEEDS,
    )
    scratch = _Scratch(
        varies=np.empty(graphs.longest, bool),
        adjoints=np.empty(graphs.longest, np.int64),
        values=np.empty(rules.width, np.int64),
        seen=np.full(table_size(extended.longest), EMPTY),
    )
    positions = np.full((n_graphs, MAX_PARAMETERS), NO_NODE)
    longest, most = _differentiate(graphs, is_tunable, rules, scratch, extended, positions)
    trimmed = extended._replace(
        rows=extended.rows[: extended.bounds[-1, END]],
        results=extended.results[:, : 1 + most].copy(),
        longest=longest,
    )
    return trimmed, positions[:, :most].copy()


@helper
def _propagate(graph: Builder, end: int, i: int, rules: RecipeTable, scratch: _Scratch) -> int:
    """Add the share of row i to the adjoints of its operands. Returns the graph's new end."""
    row = graph.rows[graph.first + i]
    operands = row.a, row.b, row.c
    values = scratch.values
    for k in range(MAX_OPERANDS):
        rule = rules.entries[MAX_OPERANDS * row.op + k]
        source = operands[k] - graph.n_inputs
        if not (rule.n_args and source >= 0 and scratch.varies[source]):
            continue
        values[_A] = row.a
        values[_B] = row.b
        values[_C] = row.c
        values[_RESULT] = graph.n_inputs + i
        values[_ADJOINT] = scratch.adjoints[i]
        end = add_recipe(graph, end, rules.steps, rule, values)
        adjoint = values[rule.result]
        if scratch.adjoints[source] != _NO_ADJOINT:
            adjoint, end = add_binary(graph, end, _ADD, adjoint, scratch.adjoints[source])
        scratch.adjoints[source] = adjoint
    return end


@kernel
def _differentiate(
    graphs: Graphs,
    is_tunable: Array,
    rules: RecipeTable,
    scratch: _Scratch,
    extended: Graphs,
    positions: Array,
) -> tuple[int, int]:
    """Fill in `extended` and `positions`. Returns the most rows and parameters of any graph."""
    n_inputs = graphs.n_inputs
    varies = scratch.varies
    adjoints = scratch.adjoints
    end = 0
    longest = 0
    most_parameters = 0
    for number in range(len(graphs.bounds)):
        graph = Builder(extended.rows, end, n_inputs, scratch.seen)
        n_rows = graphs.bounds[number, END] - graphs.bounds[number, FIRST]
        for i in range(n_rows):
            row = graphs.rows[graphs.bounds[number, FIRST] + i]
            graph.rows[graph.first + i] = row
            adjoints[i] = _NO_ADJOINT
            varies[i] = row.node != NO_NODE and is_tunable[row.node]
            for operand in row.a, row.b, row.c:
                varies[i] |= operand >= n_inputs and varies[operand - n_inputs]
        end += n_rows

        zero, end = add_constant(graph, end, 0, NO_NODE)
        one, end = add_constant(graph, end, _BITS_OF_ONE, NO_NODE)
        result = graphs.results[number, 0]
        if result >= n_inputs:
            adjoints[result - n_inputs] = one
        for i in range(n_rows - 1, -1, -1):
            if adjoints[i] != _NO_ADJOINT:
                end = _propagate(graph, end, i, rules, scratch)

        extended.results[number, 0] = result
        for k in range(MAX_PARAMETERS):
            extended.results[number, 1 + k] = zero
        n_parameters = 0
        for i in range(n_rows):
            row = graph.rows[graph.first + i]
            matters = row.op == CONSTANT and varies[i] and adjoints[i] != _NO_ADJOINT
            if matters and n_parameters < MAX_PARAMETERS:
                row.is_parameter = True
                positions[number, n_parameters] = row.node
                extended.results[number, 1 + n_parameters] = adjoints[i]
                n_parameters += 1
        extended.bounds[number, FIRST] = graph.first
        extended.bounds[number, END] = end
        longest = max(longest, end - graph.first)
        most_parameters = max(most_parameters, n_parameters)
    return longest, most_parameters
