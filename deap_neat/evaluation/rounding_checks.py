"""Finding the trees for which floats cannot stand in for the ints of the data.

Most trees cannot outgrow the ints that a float holds exactly, which `integer_bounds` shows. Each of
the others gets a *check*: its graph, with the rules of `rounding_errors` for each value that may be
rounded. The machine runs the checks on the data. Where one doubts a row, the tree needs Python.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.rounding_errors import (
    FINISH,
    FIRST_ERROR,
    FIRST_OPERAND,
    MAY_ROUND,
    N_CASES,
    RESULT,
)
from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.machine import interpreter, lowering
from deap_neat.machine.columns import Columns
from deap_neat.machine.graphs import (
    EMPTY,
    END,
    FIRST,
    NO_NODE,
    ROW,
    Builder,
    Graphs,
    RecipeTable,
    add_constant,
    add_recipe,
)
from deap_neat.machine.instructions import MAX_OPERANDS
from deap_neat.machine.integer_bounds import Survey
from deap_neat.machine.reduction import Reduction

_NO_ERROR = -1
# How many rows the checks of one batch of graphs may have: some tens of megabytes.
_BATCH_ROWS = 2**20


class _Scratch(NamedTuple):
    errors: Array  # for each value, the value of its error, or _NO_ERROR; also at UNUSED
    values: Array  # for `add_recipe`; the first is the doubt so far
    seen: Array  # see `Builder`


def _counting_reduction() -> Reduction:
    reduction = Reduction(1, 0, True, np.array)
    reduction.total("sum", *reduction.results)
    return reduction


_COUNT_DOUBTS = _counting_reduction()


def are_doubtful(
    graphs: Graphs, chosen: Array, survey: Survey, rules: RecipeTable, columns: Columns
) -> Array:
    """For each chosen graph, whether it has to run on Python's ints to be right on these columns.

    `rules` is a `rule_table` for the graphs' operations.
    """
    verdicts = np.empty(len(chosen), bool)
    longest = rules.width * (graphs.longest + graphs.results.shape[1])
    batch_size = max(_BATCH_ROWS // longest, 1)
    for start in range(0, len(chosen), batch_size):
        batch = slice(start, start + batch_size)
        programs = lowering.allocate(_checks(graphs, chosen[batch], survey, rules, longest))
        verdicts[batch] = interpreter.run(programs, _COUNT_DOUBTS, columns).totals[:, 0]
    return verdicts


def _checks(
    graphs: Graphs, chosen: Array, survey: Survey, rules: RecipeTable, longest: int
) -> Graphs:
    """For each chosen graph, one of at most `longest` rows whose result is the doubt."""
    checks = Graphs(
        rows=np.empty(longest * len(chosen), ROW),
        bounds=np.empty((len(chosen), 2), np.int64),
        results=np.empty((len(chosen), 1), np.int64),
        n_inputs=graphs.n_inputs,
        longest=longest,
    )
    scratch = _Scratch(
        errors=np.full(graphs.n_inputs + graphs.longest + 1, _NO_ERROR),
        values=np.empty(rules.width, np.int64),
        seen=np.full(table_size(longest), EMPTY),
    )
    _write_checks(graphs, chosen, survey, rules, scratch, checks)
    return checks._replace(rows=checks.rows[: checks.bounds[-1, END]])


@kernel
def _write_checks(
    graphs: Graphs,
    chosen: Array,
    survey: Survey,
    rules: RecipeTable,
    scratch: _Scratch,
    checks: Graphs,
) -> None:
    values = scratch.values
    end = 0
    for number, source in enumerate(chosen):
        check = Builder(checks.rows, end, graphs.n_inputs, scratch.seen)
        first = graphs.bounds[source, FIRST]
        rows = graphs.rows[first : graphs.bounds[source, END]]
        for row in rows:
            checks.rows[end] = row
            end += 1
        values[0], end = add_constant(check, end, 0, NO_NODE)
        for i, row in enumerate(rows):
            case = MAY_ROUND * survey.rounds[first + i]
            operands = row.a, row.b, row.c
            for k in range(MAX_OPERANDS):
                case |= _pass_operand(scratch, k, np.int64(operands[k]))
            values[RESULT] = graphs.n_inputs + i
            error, end = _add_rule(check, end, rules, N_CASES * row.op + case, values)
            scratch.errors[graphs.n_inputs + i] = error
        for output, result in enumerate(graphs.results[source]):
            case = MAY_ROUND * survey.result_is_int[source, output]
            case |= _pass_operand(scratch, 0, result)
            _, end = _add_rule(check, end, rules, N_CASES * FINISH + case, values)
        checks.results[number, 0] = values[0]
        checks.bounds[number, FIRST] = check.first
        checks.bounds[number, END] = end


@helper
def _pass_operand(scratch: _Scratch, k: int, value: int | np.int64) -> int:
    """Make a value operand k of the next rule. Returns its bit of the case."""
    scratch.values[FIRST_OPERAND + k] = value
    scratch.values[FIRST_ERROR + k] = scratch.errors[value]
    return 0 if scratch.errors[value] == _NO_ERROR else 1 << k


@helper
def _add_rule(
    check: Builder, end: int, rules: RecipeTable, index: int, values: Array
) -> tuple[int, int]:
    """The error that a rule gives, and the new end. A missing rule does nothing."""
    rule = rules.entries[index]
    end = add_recipe(check, end, rules.steps, rule, values)
    values[0] = values[rule.failed]
    return (values[rule.result] if rule.result else _NO_ERROR), end
