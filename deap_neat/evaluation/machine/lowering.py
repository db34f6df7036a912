"""From trees to programs: every node is replaced by its recipe, and every ADF call by the ADF.

A value that a tree computes twice is computed once, and one that nothing uses is dropped.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.machine.instructions import (
    CONSTANT,
    INSTRUCTION,
    UNUSED,
    instruction,
    opcodes,
)
from deap_neat.evaluation.machine.interpreter import BODY, START, STOP, Programs
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.machine.tail import Encode
from deap_neat.kernels.hashing import combine, table_size
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Kind, Vocabulary

MAX_STEPS = 50_000_000  # for one individual; nested ADFs multiply their sizes
_RECIPE, _ARGUMENT, _ADF, _VALUE = range(4)
ENTRY = np.dtype([(name, "i8") for name in ("kind", "index", "start", "stop", "result", "failed")])
_NEVER_FAILED = -2


class RecipeTable(NamedTuple):
    """Recipes as arrays. A recipe's references count from its flag, through its arguments, to its
    steps, steps[start:stop]. `index` is an argument's number, or an ADF's position."""

    entries: Array
    steps: Array
    width: int  # the most references that one recipe has
    poison: int

    @classmethod
    def of(cls, recipes: Sequence[Recipe | None], is_float: bool, encode: Encode) -> "RecipeTable":
        entries, rows, width = np.zeros(len(recipes), ENTRY), list[tuple[int, ...]](), 1
        for code, recipe in enumerate(recipes):
            if recipe is not None:
                steps = recipe.needed(recipe.result, recipe.failed)
                refs = {ref: k for k, ref in enumerate([0, *recipe.args, *steps])}
                span = len(rows), len(rows) + len(steps)
                entries[code] = (
                    _RECIPE,
                    len(recipe.args),
                    *span,
                    refs[recipe.result],
                    refs[recipe.failed],
                )
                width = max(width, len(refs))
                for name, operands, value in steps.values():
                    bits = encode([value]).view(np.int64)[0] if name == "constant" else value or 0
                    op = opcodes(is_float)[name]
                    rows.append(instruction(op, 0, [refs[o] for o in operands], bits))
        poison = opcodes(is_float).get("poison", CONSTANT)
        return cls(entries, np.array(rows, INSTRUCTION), width, poison)

    def with_terminals(self, vocabulary: Vocabulary) -> "RecipeTable":
        """Fill in the entries of the codes that have no recipe."""
        kinds = {
            Kind.ARGUMENT: _ARGUMENT,
            Kind.ADF: _ADF,
            Kind.LITERAL: _VALUE,
            Kind.EPHEMERAL: _VALUE,
        }
        for code, entry in enumerate(vocabulary.entries):
            if entry.kind in kinds:
                self.entries[code] = kinds[entry.kind], entry.meaning or 0, 0, 0, 0, 0
        return self


class Graphs(NamedTuple):
    """Programs before they have slots. Graph i is rows[bounds[i, 0]:bounds[i, 1]]; an operand is
    an input's number, or n_inputs + the number of an earlier row of the graph."""

    rows: Array
    bounds: Array
    results: Array
    n_inputs: int
    longest: int


def expand(
    table: RecipeTable,
    forest: Forest,
    n_inputs: int,
    n_results: int,
    traceable: bool = False,
) -> Graphs:
    """The first `n_results` trees of each individual are its outputs, and the others its ADFs.
    With `traceable`, each constant node has a row of its own, whose target is its position + 1."""
    trees = forest.tree_offsets()
    costs = np.empty(forest.n_trees, np.int64)
    total, longest, largest = _count_steps(table.entries, forest.nodes, trees, n_results, costs)
    if longest > MAX_STEPS:
        raise ValueError(
            f"an individual takes more than {MAX_STEPS:,} steps, with its ADFs inlined"
        )
    graphs = Graphs(
        np.empty(total, INSTRUCTION),
        np.empty((len(forest), 2), np.int64),
        np.empty((len(forest), n_results), np.int64),
        n_inputs,
        longest,
    )
    _expand(
        *(
            table.entries,
            table.steps,
            table.poison,
            forest.nodes,
            trees,
            traceable,
        ),
        *(graphs.rows, graphs.bounds, graphs.results, n_inputs),
        np.empty(largest + table.width, np.int64),
        np.empty((forest.n_trees, 4), np.int64),
        np.full(table_size(2 * longest), -1),
    )
    return graphs


def allocate(graphs: Graphs) -> Programs:
    """Give each row that is needed a slot, reusing those whose values are dead."""
    code, spans = (
        np.empty(len(graphs.rows), INSTRUCTION),
        np.empty((len(graphs.bounds), 3), np.int64),
    )
    results = graphs.results.copy()
    work = np.empty((2, graphs.longest + 1), np.int64)
    n_slots, n_operations = _allocate(
        graphs.rows, graphs.bounds, graphs.n_inputs, work, code, spans, results
    )
    return Programs(code, spans, results, n_slots, graphs.longest, n_operations)


@kernel
def _count_steps(
    entries: Any, nodes: Any, trees: Array, n_results: int, costs: Array
) -> tuple[int, int, int]:
    """Upper bounds on all rows and on one individual's, and the largest individual's size."""
    total = longest = largest = 0
    for first in range(0, len(trees) - 1, len(costs)):
        steps = 1 + n_results
        for k in range(len(costs) - 1, -1, -1):
            cost = 0
            for i in range(trees[first + k], trees[first + k + 1]):
                entry = entries[np.uint64(nodes[np.uint64(i)].code)]
                cost += (
                    costs[entry.index] if entry.kind == _ADF else max(entry.stop - entry.start, 1)
                )
            costs[k] = min(cost, MAX_STEPS)
            steps += costs[k] if k < n_results else 0
        total, longest = total + steps, max(longest, steps)
        largest = max(largest, trees[first + len(costs)] - trees[first])
    return total, longest, largest


@helper
def emit(
    rows: Any,
    first: int,
    end: int,
    seen: Array,
    op: Any,
    tag: int,
    a: int,
    b: int,
    c: int,
    bits: int,
) -> tuple[int, int]:
    """Append a row to the graph rows[first:end] unless it has it. Returns its number in the graph,
    and the new end. `seen` is a hash table of rows, in which earlier graphs' count as empty."""
    place = combine(bits + tag + first, op + (a << 8) + (b << 26) + (c << 44))
    while True:
        place &= len(seen) - 1
        known = seen[np.uint64(place)]
        if known < first:
            seen[np.uint64(place)] = end
            row = rows[np.uint64(end)]
            row.op, row.target, row.a, row.b, row.c, row.bits = op, tag, a, b, c, bits
            return end - first, end + 1
        row = rows[np.uint64(known)]
        if (
            not (row.op ^ op)
            | (row.target ^ tag)
            | (row.a ^ a)
            | (row.b ^ b)
            | (row.c ^ c)
            | (row.bits ^ bits)
        ):
            return known - first, end
        place += 1


@helper
def follow(
    steps: Any, entry: Any, refs: Array, rows: Any, first: int, end: int, seen: Array, n_inputs: int
) -> int:
    """Emit a recipe's steps, given its flag and arguments in `refs`, which gets their values."""
    at = entry.index + 1
    for s in range(entry.start, entry.stop):
        step = steps[np.uint64(s)]
        a = refs[np.uint64(step.a)] if step.a >= 0 else UNUSED
        b = refs[np.uint64(step.b)] if step.b >= 0 else UNUSED
        c = refs[np.uint64(step.c)] if step.c >= 0 else UNUSED
        number, end = emit(rows, first, end, seen, np.int64(step.op), 0, a, b, c, step.bits)
        refs[np.uint64(at + s - entry.start)] = n_inputs + number
    return end


@helper
def constant(rows: Any, first: int, end: int, seen: Array, tag: int, bits: int) -> tuple[int, int]:
    return emit(rows, first, end, seen, CONSTANT, tag, UNUSED, UNUSED, UNUSED, bits)


@kernel
def _expand(
    entries: Any,
    steps: Any,
    poison: int,
    nodes: Any,
    trees: Array,
    traceable: bool,
    rows: Any,
    bounds: Array,
    results: Array,
    n_inputs: int,
    stack: Array,
    calls: Array,
    seen: Array,
) -> None:
    """Each tree is read backwards, so a node finds its arguments on the stack, first on top."""
    end = 0
    for individual in range(len(bounds)):
        first, failed, own = end, _NEVER_FAILED, individual * len(calls)
        for k in range(results.shape[1]):
            i, root = trees[own + k + 1], trees[own + k]
            top = n_calls = frame = 0
            while i > root or n_calls:
                if i == root:  # return from an ADF: its value takes the place of its arguments
                    n_calls -= 1
                    base = calls[n_calls, 3]
                    stack[base], top = stack[top - 1], base + 1
                    i, root, frame = calls[n_calls, 0], calls[n_calls, 1], calls[n_calls, 2]
                    continue
                i -= 1
                node = nodes[np.uint64(i)]
                entry = entries[np.uint64(node.code)]
                if entry.kind == _ARGUMENT:
                    value = stack[frame - 1 - entry.index] if n_calls else entry.index
                elif entry.kind == _VALUE:
                    value, end = constant(rows, first, end, seen, (i + 1) * traceable, node.value)
                    value += n_inputs
                elif entry.kind == _ADF:
                    calls[n_calls, 0], calls[n_calls, 1] = i, root
                    calls[n_calls, 2], calls[n_calls, 3] = frame, top - node.arity
                    i, root = trees[own + entry.index + 1], trees[own + entry.index]
                    n_calls, frame = n_calls + 1, top
                    continue
                else:
                    if entry.failed and failed == _NEVER_FAILED:
                        failed, end = constant(rows, first, end, seen, 0, 0)
                        failed += n_inputs
                    refs = stack[top:]
                    refs[0] = failed
                    for argument in range(node.arity):
                        refs[np.uint64(1 + argument)] = stack[np.uint64(top - 1 - argument)]
                    end = follow(steps, entry, refs, rows, first, end, seen, n_inputs)
                    value, failed = refs[np.uint64(entry.result)], refs[np.uint64(entry.failed)]
                    top -= node.arity
                stack[np.uint64(top)] = value
                top += 1
            results[individual, k] = stack[0]
        if failed != _NEVER_FAILED:
            for k in range(results.shape[1]):
                value = results[individual, k]
                value, end = emit(rows, first, end, seen, poison, 0, value, failed, UNUSED, 0)
                results[individual, k] = n_inputs + value
        bounds[individual, 0], bounds[individual, 1] = first, end


@helper
def _is_last_use(operand: int, n_inputs: int, work: Array) -> Any:
    return work[0, np.uint64(max(operand - n_inputs, 0))] < 0


@helper
def _slot(operand: Any, rows: Any, first: int, n_inputs: int, work: Array, counts: Any) -> Any:
    """An operand's slot, taken at its last use. `counts` is (slots in all, free ones)."""
    n_slots, n_free = counts
    if operand < n_inputs:
        return operand, counts
    number = np.uint64(operand - n_inputs)
    if work[0, number] < 0:
        if n_free and rows[np.uint64(first) + number].op != CONSTANT:
            n_free -= 1
            work[0, number] = work[1, np.uint64(n_free)]
        else:  # constants are filled in once for many blocks, so they never share a slot
            work[0, number] = n_slots
            n_slots += 1
    return work[0, number], (n_slots, n_free)


@kernel
def _allocate(
    rows: Any, bounds: Array, n_inputs: int, work: Array, code: Any, spans: Array, results: Array
) -> tuple[int, int]:
    """Backwards through each graph. work[0] holds the rows' slots, and work[1] the free slots."""
    most, n_operations = n_inputs, 0
    for graph in range(len(bounds)):
        first, end = bounds[graph, 0], bounds[graph, 1]
        for number in range(end - first):
            work[0, np.uint64(number)] = -1
        counts = n_inputs, 0
        for k in range(results.shape[1]):
            results[graph, k], counts = _slot(
                results[graph, k], rows, first, n_inputs, work, counts
            )
        at = spans[graph, STOP] = end
        for i in range(end - 1, first - 1, -1):
            row, target = rows[np.uint64(i)], work[0, np.uint64(i - first)]
            if target >= 0 and row.op != CONSTANT:
                work[1, np.uint64(counts[1])] = target
                counts = counts[0], counts[1] + 1
                at -= 1
                out = code[np.uint64(at)]
                out.op, out.target, out.bits = row.op, target, row.bits
                out.last_uses = (
                    _is_last_use(row.a, n_inputs, work)
                    + 2 * _is_last_use(row.b, n_inputs, work)
                    + 4 * _is_last_use(row.c, n_inputs, work)
                )
                out.a, counts = _slot(np.int64(row.a), rows, first, n_inputs, work, counts)
                out.b, counts = _slot(np.int64(row.b), rows, first, n_inputs, work, counts)
                out.c, counts = _slot(np.int64(row.c), rows, first, n_inputs, work, counts)
        spans[graph, BODY] = at
        n_operations += end - at
        for i in range(first, end):
            if rows[np.uint64(i)].op == CONSTANT and work[0, np.uint64(i - first)] >= 0:
                at -= 1
                code[at] = rows[i]
                code[at].target = work[0, i - first]
        spans[graph, START] = at
        most = max(most, counts[0])
    return most, n_operations
