"""The kernel that runs a schedule of programs over columns.

A program runs over a whole *tile* of blocks before the next one starts: it is decoded once, the CPU
learns its jumps, and the tile stays in the L2 cache for the other programs.

Where all that a program reads repeats itself within the tile, so does its result, and only the
distinct blocks are computed. That is so for constants, and on a full truth table for a tree that
ignores some of the inputs.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import count_bits
from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.machine import inner_loop
from deap_neat.machine.columns import (
    ADDRESS,
    CACHE_LINE_BYTES,
    OFFSET_MASK,
    OFFSET_SHIFT,
    Columns,
)
from deap_neat.machine.decoding import (
    BASE,
    LAYOUT_COLUMNS,
    MASK,
    NOTHING,
    ONE_BLOCK,
    WHOLE_COLUMN,
    decode,
    point,
)
from deap_neat.machine.inner_loop import END, LABEL, STEP_WORDS, TOTAL_LANES
from deap_neat.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.machine.programs import BODY, START, STOP, Programs, Schedule
from deap_neat.machine.reduction import FIRST_PARAMETER, Reduction
from deap_neat.machine.vector import BLOCK_BYTES

#: Totals are summed segment by segment, so that they do not depend on the number of threads.
SEGMENT_BYTES = 2**18
NO_PARAMETERS = np.zeros((0, 0))
_FEWEST_SAVED_STEPS = (
    64  # skipping fewer does not pay for running a program apart from its reduction
)


class Task(NamedTuple):
    """What to do with each program's results, on which data, and where the outcome goes."""

    loop: int  # the address of the inner loop
    variants: Array
    store: int  # the opcode
    is_float: bool
    lane_bytes: int
    columns: Array  # the rows of `Columns.layout` for the reduction's extras and the inputs
    n_extras: int
    n_bytes: int  # of a column
    some_repeat: bool  # whether some column repeats itself
    reduction: Records
    origin: int  # the row of slot 0 in a layout
    parameters: Array  # programs x parameters: the bits of doubles
    totals: Array  # segments x programs x totals x TOTAL_LANES
    stores: Array  # programs x stores x bytes
    n_results: int

    @classmethod
    def of(
        cls,
        n_programs: int,
        reduction: Reduction,
        columns: Columns,
        parameters: Array = NO_PARAMETERS,
    ) -> Task:
        n_unread = len(columns.extras) - len(reduction.extras)
        if n_unread < 0:
            raise ValueError("the reduction reads columns that the data lacks")
        n_segments = -(-columns.n_bytes // SEGMENT_BYTES)
        return cls(
            variants=inner_loop.variants(columns.is_float),
            loop=inner_loop.address(columns.dtype),
            store=opcodes(columns.is_float)["store"],
            is_float=columns.is_float,
            lane_bytes=columns.dtype.itemsize,
            columns=columns.layout[n_unread:],
            n_extras=len(reduction.extras),
            n_bytes=columns.n_bytes,
            some_repeat=columns.some_repeat,
            reduction=reduction.code,
            origin=1 + len(reduction.args) + len(reduction.code),
            parameters=parameters.view(np.int64),
            totals=np.zeros((n_segments, n_programs, len(reduction.totals), TOTAL_LANES), np.int64),
            stores=np.empty((n_programs, len(reduction.stores), columns.padded_bytes), np.uint8),
            n_results=len(reduction.results),
        )


class Workspace(NamedTuple):
    """A thread's own memory."""

    layout: Array  # see `decoding`
    steps: Array
    #: Bytes for a block for each row of the layout; then for a tile for each place of the cache,
    #: and for each result of a program that repeats itself.
    memory: Array
    tile_bytes: int

    @classmethod
    def of(
        cls, task: Task, n_slots: int, longest: int, n_places: int, tile_bytes: int
    ) -> Workspace:
        n_rows = task.origin + n_slots
        n_tiles = n_places + task.n_results * task.some_repeat
        n_bytes = CACHE_LINE_BYTES + n_rows * BLOCK_BYTES + n_tiles * (tile_bytes + BLOCK_BYTES)
        return cls(
            np.empty((n_rows, LAYOUT_COLUMNS), np.int64),
            np.empty((longest + task.n_results + len(task.reduction) + 1, STEP_WORDS), np.int64),
            np.empty(n_bytes, np.uint8),
            tile_bytes,
        )


@kernel
def run_tiles(
    schedule: Schedule,
    task: Task,
    workspace: Workspace,
    start: int,
    stop: int,
    first: int,
    end: int,
) -> int:
    """Run the programs from `first` to `end` on the bytes from `start` to `stop`. Unless `first` is
    0, those must be the one tile on which the last call ran the earlier programs.

    Returns the work done, in instructions x bytes.
    """
    programs = schedule.programs
    layout = workspace.layout
    steps = workspace.steps
    first_result = task.origin - task.n_extras - 1  # the reduction's slots count down
    first_place = task.origin - task.n_extras + len(task.columns)
    if first == 0:
        for row in range(len(layout)):
            point(layout, row, _block(workspace, row), ONE_BLOCK, row)
    executed = 0
    for tile in range(start, stop, workspace.tile_bytes):
        n_bytes = min(workspace.tile_bytes, stop - tile)
        _point_at_tile(layout, task.origin - task.n_extras, task.columns, tile)
        for program in range(first, end):
            destination = schedule.destinations[program]
            results = programs.results[program]
            n_operations = programs.spans[program, STOP] - programs.spans[program, BODY]
            is_stage = destination < 0
            skipped = 0
            if is_stage or task.some_repeat:
                skipped = _repeating_bits(programs, program, layout, task.origin, n_bytes)
            n_skipped_bytes = n_bytes - (n_bytes >> count_bits(skipped))
            runs_apart = n_operations * n_skipped_bytes >= _FEWEST_SAVED_STEPS * BLOCK_BYTES

            code = programs.code[programs.spans[program, START] : programs.spans[program, STOP]]
            n_steps, held = _decode_all(code, task, workspace, destination, 0, NOTHING)
            if is_stage or runs_apart:
                kept = results[:1] if is_stage else results
                place = ~destination if is_stage else schedule.n_places
                row = first_place + place if is_stage else first_result
                for k in range(len(kept)):
                    point(layout, row - k, _place(workspace, place + k), ~skipped, row - k)
                _decode_stores(task, layout, kept, row, held, steps[n_steps:])
                n_steps += len(kept)
                executed += n_operations * _execute(task, steps, n_steps, n_bytes, skipped)
                if is_stage:
                    continue
                n_steps = n_operations = 0
                held = NOTHING
            else:
                _alias_results(layout, first_result, task.origin, results)

            _point_at_outcome(layout, first_result - len(results), task, destination, tile)
            n_steps, _ = _decode_all(task.reduction, task, workspace, destination, n_steps, held)
            executed += n_operations * _execute(task, steps, n_steps, n_bytes, 0)
    return executed


@helper
def _block(workspace: Workspace, row: int) -> int:
    """The address of a row's own block."""
    start = np.int64(workspace.memory.ctypes.data)
    return int((start + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES) + row * BLOCK_BYTES


@helper
def _place(workspace: Workspace, place: int) -> int:
    """The address of a place. The gaps keep places from competing for one set of the L1 cache."""
    return _block(workspace, len(workspace.layout)) + place * (workspace.tile_bytes + BLOCK_BYTES)


@helper
def _point_at_tile(layout: Array, first_row: int, columns: Array, tile: int) -> None:
    for k in range(len(columns)):
        shift = columns[k, OFFSET_SHIFT]
        mask = columns[k, OFFSET_MASK]
        base = columns[k, ADDRESS] + ((tile >> shift) & mask)
        point(layout, first_row + k, base, ONE_BLOCK if shift else mask, first_row + k)


@helper
def _alias_results(layout: Array, first_row: int, origin: int, results: Array) -> None:
    """Make the rows of the reduction's results, counting down, stand for a program's own slots."""
    for k in range(len(results)):
        source = origin + results[k]
        point(layout, first_row - k, layout[source, BASE], layout[source, MASK], source)


@helper
def _point_at_outcome(layout: Array, first_row: int, task: Task, program: int, tile: int) -> None:
    """Set the rows of the reduction's totals and then of its stores, counting down."""
    row = first_row
    for k in range(task.totals.shape[2]):
        total = task.totals[tile // SEGMENT_BYTES, program, k]
        point(layout, row, np.int64(total.ctypes.data), ONE_BLOCK, row)
        row -= 1
    for k in range(task.stores.shape[1]):
        store = task.stores[program, k]
        point(layout, row, np.int64(store.ctypes.data) + tile, WHOLE_COLUMN, row)
        row -= 1


@helper
def _repeating_bits(
    programs: Programs, program: int, layout: Array, origin: int, n_bytes: int
) -> int:
    """The bits of a block's offset in the tile on which nothing that the program reads depends."""
    if n_bytes <= BLOCK_BYTES:
        return 0
    used = 0
    for slot in programs.results[program]:
        used |= layout[origin + slot, MASK]
    for i in range(programs.spans[program, BODY], programs.spans[program, STOP]):
        instruction = programs.code[np.uint64(i)]
        for slot in instruction.a, instruction.b, instruction.c:
            used |= layout[np.uint64(NOTHING if slot == UNUSED else origin + slot), MASK]
    limit = BLOCK_BYTES
    while limit < n_bytes:
        limit *= 2
    return int(~used & (limit - BLOCK_BYTES))


@helper
def _decode_all(
    code: Records, task: Task, workspace: Workspace, program: int, n_steps: int, held: int
) -> tuple[int, int]:
    """Fill in the constants of some instructions, and append their steps. Takes and returns the
    number of steps, and the row that the accumulator holds."""
    layout = workspace.layout
    for i in range(len(code)):
        row = code[np.uint64(i)]
        if row.op <= CONSTANT:
            is_constant = row.op == CONSTANT
            bits = row.bits if is_constant else task.parameters[program, FIRST_PARAMETER - row.op]
            inner_loop.fill(layout[task.origin + row.target, BASE], _in_every_lane(bits, task))
        else:
            fields = row.op, row.target, row.a, row.b, row.c, row.last_uses
            step = workspace.steps[np.uint64(n_steps)]
            held = decode(fields, task.variants, layout, task.origin, held, step)
            n_steps += 1
    return n_steps, held


@helper
def _in_every_lane(bits: int, task: Task) -> int:
    """64 bits of lanes that all hold a constant, given as the bits of a double or a word."""
    if task.lane_bytes == 8:
        return bits
    if task.is_float:
        single = np.float32(np.int64(bits).view(np.float64))
        bits = np.int64(np.float32(single).view(np.int32))  # type: ignore[assignment]
    width = 8 * task.lane_bytes
    bits &= (1 << width) - 1
    while width < 64:
        bits |= bits << width
        width *= 2
    return bits


@helper
def _decode_stores(
    task: Task, layout: Array, slots: Array, first_row: int, held: int, steps: Array
) -> None:
    """Fill in a step for each slot, which copies it to a row of the layout, counting down."""
    unused = np.int32(UNUSED)
    is_last_use = np.int32(len(slots) == 1)  # of several, two may be the same slot
    for k in range(len(slots)):
        target = np.int32(first_row - k - task.origin)
        fields = np.int32(task.store), target, np.int32(slots[k]), unused, unused, is_last_use
        held = decode(fields, task.variants, layout, task.origin, held, steps[k])


@helper
def _execute(task: Task, steps: Array, n_steps: int, n_bytes: int, skipped: int) -> int:
    """End the steps and run them. Returns how many bytes they ran on."""
    steps[n_steps, LABEL] = END
    n_blocks = inner_loop.execute(task.loop, steps.ctypes.data, n_steps + 1, n_bytes, skipped)
    return int(min(n_blocks * BLOCK_BYTES, n_bytes))
