"""From trees to programs, in two passes.

`expand` replaces every node by its recipe and every ADF call by the ADF, and computes once what a
tree computes twice. `allocate` drops what nothing uses, and gives the rest slots.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array, Records, helper, kernel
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
from deap_neat.machine.instructions import CONSTANT, INSTRUCTION, UNUSED
from deap_neat.machine.programs import BODY, START, STOP, Programs
from deap_neat.machine.tagged_constants import untagged
from deap_neat.trees.forest import Forest

MAX_STEPS = 50_000_000  # for one individual; nested ADFs multiply their sizes

# What a code stands for. `index` says which argument an ARGUMENT is, or which tree an ADF calls.
RECIPE, ARGUMENT, ADF, VALUE = range(4)
MEANING = np.dtype([("kind", "i8"), ("index", "i8"), ("most_steps", "i8")])

# Findings about an individual, as bits. See `variants.Variant` for the first three. With either of
# the others, its graph only gives 0.
COMPUTES_INTS = 1
WRAPS_INTS = 2
INEXACT = 4
NO_RECIPE = 8  # a primitive has to be called in Python
UNKNOWN_TYPES = 16  # a primitive's variant has not been made yet
#: What a node does in some state: its entry in the table, its result's type, and its findings.
OUTCOME = np.dtype([("entry", "i4"), ("type", "i4"), ("findings", "i8")])
NO_STATE = -1

_NEVER_FAILED = -2  # stands for the failure flag's value until a recipe may set it
_NO_SLOT = -1
# The columns of `_Scratch.calls`: where the caller goes on, and where the call's value belongs.
_NODE, _ROOT, _FRAME, _RESULT = range(4)


class Language(NamedTuple):
    """What the nodes of a vocabulary do, for arguments of the types that are known so far.

    A node starts in the *state* that has its code's number, and each argument's type leads it to
    another. The last state has its outcome.
    """

    meanings: Records  # a MEANING for each code
    transitions: Array  # states x types
    outcomes: Records  # an OUTCOME for each state
    table: RecipeTable
    has_tags: bool  # whether constants are as in `tagged_constants`; if not, all have type 0
    most_arguments: int


class _Scratch(NamedTuple):
    stack: Array  # of values
    types: Array  # of the values on the stack
    calls: Array  # a row for each ADF that has been entered; as many as an individual has trees
    seen: Array  # see `Builder`


class _Report(NamedTuple):
    findings: Array  # for each individual
    misses: Array  # a row for each with UNKNOWN_TYPES: the code, and the type of each argument


def expand(
    language: Language, forest: Forest, input_types: Array, n_results: int, traceable: bool
) -> tuple[Graphs, Array, Array]:
    """A graph for each individual, whose first `n_results` trees are its outputs and the others its
    ADFs; and the fields of `_Report`. With `traceable`, each constant node has a row of its own,
    which says where it is."""
    offsets = forest.tree_offsets()
    costs = np.empty(forest.n_trees, np.int64)
    n_rows, longest, largest = _count_rows(
        language.meanings, forest.nodes, offsets, n_results, costs
    )
    if longest > MAX_STEPS:
        raise ValueError(
            f"an individual takes more than {MAX_STEPS:,} steps, with its ADFs inlined"
        )
    graphs = Graphs.empty(len(forest), n_rows, len(input_types), n_results, longest)
    scratch = _Scratch(
        stack=np.empty(largest + language.table.width, np.int64),
        types=np.empty(largest, np.int64),
        calls=np.empty((forest.n_trees, 4), np.int64),
        seen=np.empty(table_size(2 * longest), np.int64),
    )
    report = _Report(
        findings=np.empty(len(forest), np.int64),
        misses=np.zeros((len(forest), 1 + language.most_arguments), np.int64),
    )
    trees = forest.nodes, offsets
    n_misses = _expand(language, trees, input_types, bool(traceable), scratch, graphs, report)
    return graphs, report.findings, report.misses[:n_misses]


@kernel
def _count_rows(
    meanings: Records, nodes: Records, offsets: Array, n_results: int, costs: Array
) -> tuple[int, int, int]:
    """Upper bounds on the rows of all graphs and of one, and the nodes of the largest individual.
    `costs` is scratch space, with a place for each tree of an individual."""
    n_trees = len(costs)
    total = 0
    longest = 0
    largest = 0
    for first in range(0, len(offsets) - 1, n_trees):
        n_rows = 1 + n_results  # the failure flag, and a "poison" for each result
        for tree in range(n_trees - 1, -1, -1):  # an ADF comes after the trees that call it
            cost = 0
            for i in range(offsets[first + tree], offsets[first + tree + 1]):
                meaning = meanings[np.uint64(nodes[np.uint64(i)].code)]
                cost += costs[meaning.index] if meaning.kind == ADF else meaning.most_steps
            costs[tree] = min(cost, MAX_STEPS)
            if tree < n_results:
                n_rows += costs[tree]
        total += n_rows
        longest = max(longest, n_rows)
        largest = max(largest, offsets[first + n_trees] - offsets[first])
    return total, longest, largest


@helper
def _state_of(language: Language, node: Records, types: Array, top: int) -> int:
    """The last state of a node whose arguments lie below `top`; or NO_STATE."""
    state = np.int64(node.code)
    for argument in range(node.arity):
        type_ = types[np.uint64(top - 1 - argument)]
        state = np.int64(language.transitions[np.uint64(state), np.uint64(type_)])
        if state == NO_STATE:
            break
    return int(state)


@kernel
def _expand(
    language: Language,
    trees: tuple[Records, Array],
    input_types: Array,
    traceable: bool,
    scratch: _Scratch,
    graphs: Graphs,
    report: _Report,
) -> int:
    """Each tree is read backwards, so a node finds its arguments on the stack, first on top.
    Returns the number of misses."""
    nodes, offsets = trees
    table = language.table
    stack = scratch.stack
    types = scratch.types
    calls = scratch.calls
    for place in range(len(scratch.seen)):
        scratch.seen[place] = EMPTY
    end = 0
    n_misses = 0
    for individual in range(len(graphs.bounds)):
        graph = Builder(graphs.rows, end, graphs.n_inputs, scratch.seen)
        first_tree = individual * len(calls)
        failed = _NEVER_FAILED
        findings = 0
        for output in range(graphs.results.shape[1]):
            root = offsets[first_tree + output]
            i = offsets[first_tree + output + 1]
            top = 0
            n_calls = 0
            frame = 0  # the arguments of the present ADF lie below this place of the stack
            while (i > root or n_calls) and findings < NO_RECIPE:
                if i == root:  # return from an ADF: its value takes the place of its arguments
                    n_calls -= 1
                    stack[calls[n_calls, _RESULT]] = stack[top - 1]
                    types[calls[n_calls, _RESULT]] = types[top - 1]
                    top = calls[n_calls, _RESULT] + 1
                    i = calls[n_calls, _NODE]
                    root = calls[n_calls, _ROOT]
                    frame = calls[n_calls, _FRAME]
                    continue
                i -= 1
                node = nodes[np.uint64(i)]
                meaning = language.meanings[np.uint64(node.code)]
                if meaning.kind == ARGUMENT:
                    place = frame - 1 - meaning.index
                    value = stack[place] if n_calls else meaning.index
                    type_ = types[place] if n_calls else input_types[np.uint64(meaning.index)]
                elif meaning.kind == VALUE:
                    bits, type_ = untagged(node.value) if language.has_tags else (node.value, 0)
                    value, end = add_constant(graph, end, bits, i if traceable else NO_NODE)
                elif meaning.kind == ADF:
                    calls[n_calls, _NODE] = i
                    calls[n_calls, _ROOT] = root
                    calls[n_calls, _FRAME] = frame
                    calls[n_calls, _RESULT] = top - node.arity
                    n_calls += 1
                    root = offsets[first_tree + meaning.index]
                    i = offsets[first_tree + meaning.index + 1]
                    frame = top
                    continue
                else:
                    state = _state_of(language, node, types, top)
                    if state == NO_STATE:
                        findings |= UNKNOWN_TYPES
                        report.misses[n_misses, 0] = node.code
                        for argument in range(node.arity):
                            report.misses[n_misses, 1 + argument] = types[top - 1 - argument]
                        n_misses += 1
                        break
                    outcome = language.outcomes[np.uint64(state)]
                    findings |= outcome.findings
                    if findings >= NO_RECIPE:
                        break
                    entry = table.entries[np.uint64(outcome.entry)]
                    if entry.failed and failed == _NEVER_FAILED:
                        failed, end = add_constant(graph, end, 0, NO_NODE)
                    values = stack[top:]
                    values[0] = failed
                    for argument in range(node.arity):
                        values[np.uint64(1 + argument)] = stack[np.uint64(top - 1 - argument)]
                    end = add_recipe(graph, end, table.steps, entry, values)
                    value = values[np.uint64(entry.result)]
                    failed = values[np.uint64(entry.failed)]
                    type_ = outcome.type
                    top -= node.arity
                stack[np.uint64(top)] = value
                types[np.uint64(top)] = type_
                top += 1
            graphs.results[individual, output] = stack[0]
        for output in range(graphs.results.shape[1]):
            value = graphs.results[individual, output]
            if findings >= NO_RECIPE:
                value, end = add_constant(graph, end, 0, NO_NODE)
            elif failed != _NEVER_FAILED:
                value, end = add_binary(graph, end, table.poison, value, failed)
            graphs.results[individual, output] = value
        graphs.bounds[individual, FIRST] = graph.first
        graphs.bounds[individual, END] = end
        report.findings[individual] = findings
    return n_misses


def allocate(graphs: Graphs) -> Programs:
    """Give each row that is needed a slot, reusing those whose values are dead. A program starts
    with the constants that are parameters, in the order of their rows."""
    out = _Allocation.of(graphs)
    n_slots, n_operations = _allocate(graphs, out)
    return Programs(out.code, out.spans, out.results, n_slots, graphs.longest, n_operations)


class _Allocation(NamedTuple):
    """The arrays of `Programs`, and scratch space for filling them in."""

    code: Records
    spans: Array
    results: Array
    slots: Array  # see `_Allocator`
    free: Array

    @classmethod
    def of(cls, graphs: Graphs) -> _Allocation:
        return cls(
            code=np.empty(len(graphs.rows), INSTRUCTION),
            spans=np.empty((len(graphs.bounds), 3), np.int64),
            results=np.empty(graphs.results.shape, np.int64),
            slots=np.empty(graphs.longest + 1, np.int64),
            free=np.empty(graphs.longest + 1, np.int64),
        )


class _Allocator(NamedTuple):
    """The slots of one graph, while it is read backwards."""

    rows: Records
    n_inputs: int
    slots: Array  # of each row, or _NO_SLOT until its last use has been met
    free: Array  # a stack of slots that may be used again


class _Counts(NamedTuple):
    n_slots: int
    n_free: int


@helper
def _is_last_use(allocator: _Allocator, value: int) -> bool:
    """Anything may be said of an input, which is never in the accumulator."""
    return bool(allocator.slots[np.uint64(max(value - allocator.n_inputs, 0))] == _NO_SLOT)


@helper
def _slot(allocator: _Allocator, counts: _Counts, value: Records) -> tuple[int, _Counts]:
    """A value's slot, which it takes at its last use."""
    if value < allocator.n_inputs:
        return value, counts
    row = np.uint64(value - allocator.n_inputs)
    if allocator.slots[row] == _NO_SLOT:
        if counts.n_free and allocator.rows[row].op != CONSTANT:
            counts = _Counts(counts.n_slots, counts.n_free - 1)
            allocator.slots[row] = allocator.free[np.uint64(counts.n_free)]
        else:  # constants are filled in once for many blocks, so they never share a slot
            allocator.slots[row] = counts.n_slots
            counts = _Counts(counts.n_slots + 1, counts.n_free)
    return allocator.slots[row], counts


@helper
def _write_constant(instruction: Records, slot: int, bits: int) -> None:
    instruction.op = CONSTANT
    instruction.target = slot
    instruction.a = instruction.b = instruction.c = UNUSED
    instruction.last_uses = 0
    instruction.bits = bits


@kernel
def _allocate(graphs: Graphs, out: _Allocation) -> tuple[int, int]:
    """Each program is written backwards, and ends where its graph does. Returns `n_slots` and
    `n_operations`."""
    most_slots = graphs.n_inputs
    n_operations = 0
    slots = out.slots
    code = out.code
    spans = out.spans
    results = out.results
    for graph in range(len(spans)):
        end = graphs.bounds[graph, END]
        rows = graphs.rows[graphs.bounds[graph, FIRST] : end]
        for i in range(len(rows)):
            slots[np.uint64(i)] = _NO_SLOT
        allocator = _Allocator(rows, graphs.n_inputs, slots, out.free)
        counts = _Counts(graphs.n_inputs, 0)
        for output in range(results.shape[1]):
            results[graph, output], counts = _slot(allocator, counts, graphs.results[graph, output])

        at = end
        for i in range(len(rows) - 1, -1, -1):
            row = rows[np.uint64(i)]
            target = slots[np.uint64(i)]
            if target == _NO_SLOT or row.op == CONSTANT:
                continue
            allocator.free[np.uint64(counts.n_free)] = target
            counts = _Counts(counts.n_slots, counts.n_free + 1)
            at -= 1
            instruction = code[np.uint64(at)]
            instruction.op = row.op
            instruction.target = target
            instruction.bits = row.bits
            instruction.last_uses = (
                _is_last_use(allocator, row.a)
                + 2 * _is_last_use(allocator, row.b)
                + 4 * _is_last_use(allocator, row.c)
            )
            instruction.a, counts = _slot(allocator, counts, np.int64(row.a))
            instruction.b, counts = _slot(allocator, counts, np.int64(row.b))
            instruction.c, counts = _slot(allocator, counts, np.int64(row.c))
        spans[graph, BODY] = at
        spans[graph, STOP] = end
        n_operations += end - at
        most_slots = max(most_slots, counts.n_slots)

        has_parameters = False
        for i in range(len(rows)):
            row = rows[np.uint64(i)]
            if row.op != CONSTANT:
                continue
            if row.is_parameter:
                has_parameters = True
            elif slots[np.uint64(i)] != _NO_SLOT:
                at -= 1
                _write_constant(code[at], slots[i], row.bits)
        if has_parameters:  # the first result depends on each, so each has a slot
            for i in range(len(rows) - 1, -1, -1):
                if rows[i].is_parameter:
                    at -= 1
                    _write_constant(code[at], slots[i], rows[i].bits)
        spans[graph, START] = at
    return most_slots, n_operations
