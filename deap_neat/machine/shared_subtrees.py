"""Computing once what several programs of a batch have in common.

The offspring of one population are mostly made of the same subtrees. `share` merges their programs
into one graph, in which each distinct value is one row. A value whose further uses cost more than a
trip through the cache becomes a stage (see `Schedule`), and the programs are written again to read
it. Each value still comes from the same operations on the same operands, so no result changes.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.machine import lowering
from deap_neat.machine.columns import Columns
from deap_neat.machine.graphs import (
    EMPTY,
    END,
    FIRST,
    NO_NODE,
    ROW,
    Builder,
    Graphs,
    find_or_add,
)
from deap_neat.machine.instructions import CONSTANT, UNUSED, operations
from deap_neat.machine.programs import BODY, START, STOP, Programs, Schedule
from deap_neat.machine.vector import BLOCK_BYTES

MAX_PLACES = 1024
# Costs are rough counts of cycles for a block.
_SHORT_COST = 10
_LENGTHY_COST = 60
_STAGE_COST = 25  # of storing a value, and of the stage's own turn through the loop
_READ_COST = 3  # of reading it back, more than of reading an input
_LEAST_SAVING = 0.5  # for each instruction; less than this is within the error of the estimate
_LEAST_SAVING_ON_REPEATS = 2.5  # places take shorter tiles, in which fewer blocks are skipped
_PLANNING_COST = 150  # of `share`, for each instruction
_FIXED_PLANNING_COST = 1_000_000  # its code and arrays are seldom in a cache
# What sharing can be expected to save of an instruction, even among unrelated trees.
_SHORT_SAVING = 0.7
_LENGTHY_SAVING = 20
_N_SAMPLED = 32  # programs, by which a batch's share of lengthy instructions is judged
_MAX_COST = 2**20  # where counts saturate; they can grow exponentially in a graph
_MOST_GROWTH = 2  # of the code, through values that are computed again instead of cached
_NONE = UNUSED

#: What is known of each input, and of each row of the merged graph.
_VALUE = np.dtype(
    [
        ("first_use", "i4"),  # the program that computes it first
        ("last_use", "i4"),  # the last program that needs it
        ("n_readers", "i4"),  # the distinct rows and results that read it
        ("cost", "i4"),  # of computing it, given the operands that have other readers
        ("is_fixed", "i4"),  # whether it depends on constants alone
        ("n_uses", "i4"),  # how often it would be computed if it were not cached
        ("user", "i4"),  # the stage or program whose uses were counted last
        ("is_stage", "i4"),
        ("next_to_expire", "i4"),  # a list of the cached values that have the same last use
        ("place", "i4"),
        ("graph", "i4"),  # the latest graph that it was written into
        ("name", "i4"),  # and the value that stands for it there
    ]
)


class _Merged(NamedTuple):
    """All programs as one graph. Values are numbered as in `graphs`."""

    rows: Records
    values: Records  # of _VALUE
    results: Array  # programs x outputs: their values
    n_inputs: int


class _Scratch(NamedTuple):
    stack: Array  # of values
    free_places: Array  # a stack too
    stage_result: Array  # of one value
    expiring: Array  # for each program, the head of a list of `next_to_expire`


@functools.cache
def _costs(is_float: bool) -> Array:
    """What each opcode costs."""
    rows = operations(is_float).values()
    return np.array([0, *(_LENGTHY_COST if row.is_lengthy else _SHORT_COST for row in rows)])


def is_promising(programs: Programs, columns: Columns) -> bool:
    """Whether the columns are long enough for `share` to save more than it costs."""
    n_blocks = columns.n_bytes / BLOCK_BYTES
    cost = _PLANNING_COST + _FIXED_PLANNING_COST / (programs.n_operations or 1)
    if _LENGTHY_SAVING * n_blocks < cost:
        return False
    lengthy = _lengthy_share(programs.code, programs.spans[:_N_SAMPLED], _costs(columns.is_float))
    return (lengthy * _LENGTHY_SAVING + (1 - lengthy) * _SHORT_SAVING) * n_blocks > cost


@kernel
def _lengthy_share(code: Records, spans: Array, costs: Array) -> float:
    n_lengthy = 0
    n_instructions = 0
    for program in range(len(spans)):
        for i in range(spans[program, BODY], spans[program, STOP]):
            n_lengthy += costs[code[i].op] == _LENGTHY_COST
            n_instructions += 1
    return n_lengthy / max(n_instructions, 1)


def share(schedule: Schedule, columns: Columns) -> Schedule:
    """A schedule with stages that has the same outcome as one without; or that one, if its programs
    have nothing worth sharing."""
    programs = schedule.programs
    n_inputs = len(columns.inputs)
    n_programs = len(programs.spans)
    n_instructions = int((programs.spans[:, STOP] - programs.spans[:, START]).sum())
    merged = _Merged(
        rows=np.empty(n_instructions, ROW),
        values=np.zeros(n_inputs + n_instructions, _VALUE),
        results=np.empty(programs.results.shape, np.int64),
        n_inputs=n_inputs,
    )
    seen = np.full(table_size(n_instructions), EMPTY)
    slots = np.empty(programs.n_slots, np.int64)
    n_rows = _merge(programs, _costs(columns.is_float), seen, slots, merged)
    n_stages, saving = _choose_stages(merged, n_rows)
    least = _LEAST_SAVING_ON_REPEATS if columns.some_repeat else _LEAST_SAVING
    if not n_stages or saving < least * n_instructions:
        return schedule

    n_graphs = n_programs + n_stages
    most_places = min(n_stages, MAX_PLACES)
    graphs = Graphs.empty(
        n_graphs,
        n_rows=_MOST_GROWTH * n_instructions + programs.longest,
        n_inputs=n_inputs + most_places,
        n_results=programs.results.shape[1],
        longest=programs.longest,
    )
    scratch = _Scratch(
        stack=np.empty(programs.longest + 1, np.int64),
        free_places=np.arange(most_places)[::-1].copy(),
        stage_result=np.empty(1, np.int64),
        expiring=np.full(n_programs, _NONE),
    )
    destinations = np.empty(n_graphs, np.int64)
    n_written, n_places = _write(
        merged, n_rows, schedule.destinations, scratch, graphs, destinations
    )
    if n_written == _NONE:
        return schedule
    written = graphs._replace(bounds=graphs.bounds[:n_written], results=graphs.results[:n_written])
    return Schedule(lowering.allocate(written), destinations[:n_written], n_places)


@kernel
def _merge(programs: Programs, costs: Array, seen: Array, slots: Array, merged: _Merged) -> int:
    """Fill in `merged` as far as the values' costs, and return its number of rows. `slots` gets the
    value that each slot of the present program holds."""
    values = merged.values
    graph = Builder(merged.rows, 0, merged.n_inputs, seen)
    for slot in range(merged.n_inputs):
        slots[slot] = slot
    end = 0
    for program in range(len(programs.spans)):
        for i in range(programs.spans[program, START], programs.spans[program, STOP]):
            instruction = programs.code[np.uint64(i)]
            a = slots[np.uint64(instruction.a)] if instruction.a != UNUSED else UNUSED
            b = slots[np.uint64(instruction.b)] if instruction.b != UNUSED else UNUSED
            c = slots[np.uint64(instruction.c)] if instruction.c != UNUSED else UNUSED
            op: Any = np.int64(instruction.op)  # as the other callers have it
            value, new_end = find_or_add(graph, end, op, NO_NODE, (a, b, c), instruction.bits)
            slots[np.uint64(instruction.target)] = value
            if new_end > end:
                values[np.uint64(value)].first_use = program
                for operand in a, b, c:
                    values[np.uint64(max(operand, 0))].n_readers += operand != UNUSED
            end = new_end
        for k in range(programs.results.shape[1]):
            merged.results[program, k] = slots[programs.results[program, k]]
            values[merged.results[program, k]].n_readers += 1

    for i in range(end):
        row = merged.rows[np.uint64(i)]
        cost = costs[np.uint64(row.op)]
        is_fixed = True
        for operand in row.a, row.b, row.c:
            if operand != UNUSED:
                source = values[np.uint64(operand)]
                cost += source.cost if source.n_readers == 1 else min(source.cost, _STAGE_COST)
                is_fixed &= source.is_fixed != 0
        values[np.uint64(merged.n_inputs + i)].cost = min(cost, _MAX_COST)
        values[np.uint64(merged.n_inputs + i)].is_fixed = is_fixed
    return end


@helper
def _count_uses(value: Records, user: int, n_uses: int, last_use: int) -> None:
    """A stage or program computes a value once, however often it reads it."""
    if value.user != user:
        value.n_uses = min(value.n_uses + n_uses, _MAX_COST)
    value.user = user
    value.last_use = max(value.last_use, last_use)


@kernel
def _choose_stages(merged: _Merged, n_rows: int) -> tuple[int, int]:
    """Decide on each value after all that read it. Returns the number of stages, and the cost that
    they save. Users are numbered ~program, or by their value plus 1, so that 0 is none."""
    values = merged.values
    for program in range(len(merged.results)):
        for result in merged.results[program]:
            _count_uses(values[result], ~program, 1, program)
            values[result].is_stage = values[result].is_fixed
    n_stages = 0
    saving = 0
    for i in range(n_rows - 1, -1, -1):
        row = merged.rows[np.uint64(i)]
        number = merged.n_inputs + i
        value = values[np.uint64(number)]
        value.place = value.graph = _NONE
        if row.op == CONSTANT:
            value.is_stage = False
            continue
        saved = value.n_uses * value.cost
        if not value.is_fixed:  # a fixed one takes one block, and its readers have decided on it
            saved -= value.cost + _STAGE_COST + value.n_uses * _READ_COST
            value.is_stage = saved > 0
        n_stages += value.is_stage
        saving += value.is_stage * saved
        user = number + 1 if value.is_stage or value.n_uses > 1 else value.user
        n_uses = 1 if value.is_stage else value.n_uses
        last_use = value.first_use if value.is_stage else value.last_use
        for operand in row.a, row.b, row.c:
            if operand >= merged.n_inputs:
                source = values[np.uint64(operand)]
                _count_uses(source, user, n_uses, last_use)
                if source.is_fixed and not value.is_fixed:
                    source.is_stage = True
    return n_stages, saving


@helper
def _name(merged: _Merged, number: int, graph: int) -> int:
    """What stands for a value in a graph that is being written; _NONE until it has been computed,
    and for an operand that is UNUSED."""
    if number < merged.n_inputs:
        return number
    value = merged.values[np.uint64(number)]
    if value.place != _NONE:
        return int(merged.n_inputs + value.place)
    return int(value.name if value.graph == graph else _NONE)


@helper
def _write_value(
    merged: _Merged, number: int, stack: Array, graphs: Graphs, graph: int, end: int
) -> int:
    """Append the rows that a graph lacks for a value, operands first. Returns the graph's end."""
    if _name(merged, number, graph) != _NONE:
        return end
    stack[0] = number
    top = 0
    while top >= 0:
        row = merged.rows[np.uint64(stack[top] - merged.n_inputs)]
        a = _name(merged, row.a, graph)
        b = _name(merged, row.b, graph)
        c = _name(merged, row.c, graph)
        lacking = row.c if c == _NONE else UNUSED
        lacking = row.b if b == _NONE and lacking == UNUSED else lacking
        lacking = row.a if a == _NONE and lacking == UNUSED else lacking
        if lacking != UNUSED:
            top += 1
            stack[top] = lacking
            continue
        graphs.rows[np.uint64(end)] = row
        copy = graphs.rows[np.uint64(end)]
        copy.a = a
        copy.b = b
        copy.c = c
        value = merged.values[np.uint64(stack[top])]
        value.graph = graph
        value.name = graphs.n_inputs + end - graphs.bounds[graph, FIRST]
        end += 1
        top -= 1
    return end


@helper
def _write_graph(merged: _Merged, results: Array, stack: Array, graphs: Graphs, graph: int) -> bool:
    """Write the graph after the last one, if there is room. A single result stands for all."""
    end = graphs.bounds[graph - 1, END] if graph else 0
    if end + graphs.longest > len(graphs.rows):
        return False
    graphs.bounds[graph, FIRST] = end
    for k in range(graphs.results.shape[1]):
        result = results[min(k, len(results) - 1)]
        end = _write_value(merged, result, stack, graphs, graph, end)
        graphs.results[graph, k] = _name(merged, result, graph)
    graphs.bounds[graph, END] = end
    return True


@kernel
def _write(
    merged: _Merged,
    n_rows: int,
    numbers: Array,
    scratch: _Scratch,
    graphs: Graphs,
    destinations: Array,
) -> tuple[int, int]:
    """Write each program, whose row in the outcome is in `numbers`, after the stages that it is the
    first to need. A stage for which no place is free is left out, and its readers compute it.

    Returns the number of graphs, or _NONE if they do not fit; and the most places in use.
    """
    values = merged.values
    free_places = scratch.free_places
    n_free = fewest_free = len(free_places)
    number = merged.n_inputs
    graph = 0
    for program in range(len(numbers)):
        while number < merged.n_inputs + n_rows and values[number].first_use == program:
            value = values[number]
            if value.is_stage and n_free:
                scratch.stage_result[0] = number
                if not _write_graph(merged, scratch.stage_result, scratch.stack, graphs, graph):
                    return _NONE, 0
                n_free -= 1
                value.place = free_places[n_free]
                value.next_to_expire = scratch.expiring[value.last_use]
                scratch.expiring[value.last_use] = number
                destinations[graph] = ~value.place
                graph += 1
            number += 1
        if not _write_graph(merged, merged.results[program], scratch.stack, graphs, graph):
            return _NONE, 0
        destinations[graph] = numbers[program]
        graph += 1
        fewest_free = min(fewest_free, n_free)
        expired = scratch.expiring[program]
        while expired != _NONE:
            free_places[n_free] = values[expired].place
            n_free += 1
            values[expired].place = _NONE
            expired = values[expired].next_to_expire
    return graph, len(free_places) - fewest_free
