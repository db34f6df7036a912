"""Running programs over columns, on several threads where that pays.

A program runs over a whole *tile* of blocks before the next one starts: it is decoded once, the CPU
learns its jumps, and the tile stays in the L2 cache for the other programs. A costly function of an
input, such as sin(x), is kept for them too, as a *memo*.
"""

import collections
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.machine import inner_loop
from deap_neat.evaluation.machine.columns import (
    ADDRESS,
    CACHE_LINE_BYTES,
    OFFSET_MASK,
    OFFSET_SHIFT,
    Columns,
)
from deap_neat.evaluation.machine.decoding import (
    BASE,
    LAYOUT_COLUMNS,
    MASK,
    NOTHING,
    ONE_BLOCK,
    WHOLE_COLUMN,
    Fields,
    decode,
    point,
)
from deap_neat.evaluation.machine.inner_loop import END, IS_COSTLY, LABEL, STEP_WORDS, TOTAL_LANES
from deap_neat.evaluation.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.evaluation.machine.tail import FIRST_PARAMETER, Tail
from deap_neat.evaluation.machine.vector import BLOCK_BYTES
from deap_neat.kernels.jit import Array, Records, helper, kernel

#: Totals are summed segment by segment, so that they do not depend on the number of threads.
_SEGMENT_BYTES = 2**18
# Work is counted in instructions x bytes.
_JOB_WORK = 2**29  # some milliseconds, so that Ctrl-C is soon noticed
_WORTH_A_THREAD = 2**25  # less than this is done before a thread has started
_JOBS_PER_THREAD = 16  # so that the threads finish at about the same time
_MEMO_BYTES = 2**20  # all memos together, which have to stay in a cache to be of use
_MAX_MEMOS = 64  # they are searched one by one
_COPY = opcodes(is_float=True)["copy"]
_STORE = opcodes(is_float=True)["store"]
_NO_PARAMETERS = np.zeros((0, 0))

START, BODY, STOP = range(3)  # the columns of `Programs.spans`


class Programs(NamedTuple):
    """A batch of programs. Slots from 0 are the inputs, then constants and temporaries."""

    code: Array  # of INSTRUCTION
    spans: Array  # a program is code[START:STOP], and its constants come before BODY
    results: Array  # programs x outputs: their slots
    n_slots: int  # the most that one program uses
    longest: int  # no program has more instructions
    n_operations: int  # in all programs, without their constants

    def take(self, chosen: Array) -> "Programs":
        return self._replace(spans=self.spans[chosen], results=self.results[chosen])


class Outcome(NamedTuple):
    totals: Array  # programs x totals
    padded_stores: Array  # programs x stores x lanes, in whole blocks
    n_lanes: int
    n_executed: float  # the programs' instructions, per lane

    @property
    def stores(self) -> Array:
        return self.padded_stores[..., : self.n_lanes]


class _Task(NamedTuple):
    """What the threads of one `run` share, besides the programs."""

    tail: Records
    variants: Array
    columns: Array  # the rows of `Columns.layout` for the tail's extras and the inputs
    n_extras: int
    n_bytes: int  # of a column
    tile_bytes: int
    parameters: Array  # programs x parameters: the bits of doubles
    totals: Array  # segments x programs x totals x TOTAL_LANES
    stores: Array
    origin: int  # the row of slot 0 in a layout


class _Workspace(NamedTuple):
    """A thread's own memory."""

    layout: Array  # see `decoding`; its last rows are the memos', from the end
    blocks: Array  # bytes for a block for each row of the layout, then a tile for each memo
    steps: Array
    memo_keys: Array  # which operation on which input each memo holds


#: A segment, and the first and the end of a range of programs.
_Job = tuple[int, int, int]


def run(
    programs: Programs,
    tail: Tail,
    columns: Columns,
    threads: int = 1,
    parameters: Array = _NO_PARAMETERS,
) -> Outcome:
    """Run each program and then the tail. `parameters` has a row of doubles for each program."""
    n_programs = len(programs.spans)
    n_extras = len(tail.extras)
    n_unread = len(columns.extras) - n_extras
    if programs.results.shape[1] != len(tail.results) or n_unread < 0:
        raise ValueError("the tail does not fit the programs and their data")
    n_segments = -(-columns.n_bytes // _SEGMENT_BYTES)
    task = _Task(
        tail=tail.code,
        variants=inner_loop.variants(columns.is_float),
        columns=columns.layout[n_unread:],
        n_extras=n_extras,
        n_bytes=columns.n_bytes,
        tile_bytes=min(columns.tile_bytes, columns.padded_bytes),
        parameters=parameters.view(np.int64),
        totals=np.zeros((n_segments, n_programs, len(tail.totals), TOTAL_LANES), np.int64),
        stores=np.empty((n_programs, len(tail.stores), columns.padded_lanes), columns.dtype),
        origin=1 + len(tail.args) + len(tail.code),
    )
    if (programs.n_operations + n_programs * len(task.tail)) * task.n_bytes < _WORTH_A_THREAD:
        workspace = _new_workspace(programs, task)
        executed = 0
        for segment in range(n_segments):
            executed += _run_job(programs, task, workspace, (segment, 0, n_programs))
    else:
        executed = _run_in_jobs(programs, task, threads)
    sums = np.zeros((n_programs, len(tail.totals)))
    _add_up(task.totals.view(np.float64) if columns.is_float else task.totals, sums)
    return Outcome(sums, task.stores, columns.n_lanes, executed / (columns.n_bytes or 1))


def _new_workspace(programs: Programs, task: _Task) -> _Workspace:
    n_memos = 0
    is_shared = len(programs.spans) > 1 and task.tile_bytes > 2 * BLOCK_BYTES
    if is_shared and task.stores.dtype.kind == "f":
        n_memos = min(_MEMO_BYTES // task.tile_bytes, _MAX_MEMOS)
    n_rows = task.origin + programs.n_slots + n_memos
    n_steps = programs.longest + len(task.tail) + 2 * n_memos + 1  # a new memo takes two more
    return _Workspace(
        np.empty((n_rows, LAYOUT_COLUMNS), np.int64),
        np.empty(CACHE_LINE_BYTES + n_rows * BLOCK_BYTES + n_memos * task.tile_bytes, np.uint8),
        np.empty((n_steps, STEP_WORDS), np.int64),
        np.empty(n_memos, np.int64),
    )


def _run_in_jobs(programs: Programs, task: _Task, threads: int) -> int:
    """Split a large task, and use as many of the threads as pay. Returns the work done."""
    costs = np.cumsum(programs.spans[:, STOP] - programs.spans[:, BODY] + len(task.tail))
    work = int(costs.max(initial=0)) * task.n_bytes
    threads = max(1, min(threads, 2 * work // _WORTH_A_THREAD))
    job_work = _JOB_WORK if threads == 1 else min(_JOB_WORK, work // (_JOBS_PER_THREAD * threads))
    groups = costs * min(task.n_bytes, _SEGMENT_BYTES) // job_work
    cuts = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), len(costs)]
    jobs = collections.deque(
        (segment, first, end)
        for segment in range(len(task.totals))
        for first, end in itertools.pairwise(cuts)
    )
    if threads == 1:
        return _work_through(jobs, programs, task)
    # A pool for each call is safe to fork, and to use from several threads.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(_work_through, jobs, programs, task) for _ in range(threads - 1)]
        executed = _work_through(jobs, programs, task)
    return executed + sum(other.result() for other in others)


def _work_through(jobs: collections.deque[_Job], programs: Programs, task: _Task) -> int:
    executed = 0
    try:
        workspace = _new_workspace(programs, task)
        while job := _next(jobs):
            executed += _run_job(programs, task, workspace, job)
    finally:
        jobs.clear()  # after an interrupt, the other threads stop too
    return executed


def _next(jobs: collections.deque[_Job]) -> _Job | None:
    try:
        return jobs.popleft()
    except IndexError:
        return None


@kernel
def _add_up(totals: Array, sums: Array) -> None:
    """In a fixed order, so that a program's result does not depend on its batch."""
    for segment in range(totals.shape[0]):
        for program in range(totals.shape[1]):
            for k in range(totals.shape[2]):
                for lane in range(TOTAL_LANES):
                    sums[program, k] += totals[segment, program, k, lane]


@kernel
def _run_job(programs: Programs, task: _Task, workspace: _Workspace, job: _Job) -> int:
    """Returns the work done, in instructions x bytes."""
    segment, first, end = job
    layout = workspace.layout
    steps = workspace.steps
    _point_at_own_memory(layout, workspace.blocks, len(workspace.memo_keys), task.tile_bytes)
    start = segment * _SEGMENT_BYTES
    stop = min(start + _SEGMENT_BYTES, task.n_bytes)
    executed = 0
    for tile in range(start, stop, task.tile_bytes):
        n_bytes = min(task.tile_bytes, stop - tile)
        n_memos = 0
        _point_at_tile(layout, task.origin - task.n_extras, task.columns, tile)
        for program in range(first, end):
            # The tail's slots, in the order that `Tail` gives them.
            row = task.origin - task.n_extras
            for k in range(programs.results.shape[1]):
                row -= 1
                source = task.origin + programs.results[program, k]
                point(layout, row, layout[source, BASE], layout[source, MASK], source)
            for k in range(task.totals.shape[2]):
                row -= 1
                total = task.totals[segment, program, k]
                point(layout, row, np.int64(total.ctypes.data), ONE_BLOCK, row)
            for k in range(task.stores.shape[1]):
                row -= 1
                store = task.stores[program, k]
                point(layout, row, np.int64(store.ctypes.data) + tile, WHOLE_COLUMN, row)

            n_steps, n_operations, n_known = _decode_program(
                programs, task, workspace, program, n_memos
            )
            reached = inner_loop.execute(task.stores, steps.ctypes.data, n_steps, n_bytes)
            executed += n_operations * min(reached + BLOCK_BYTES, n_bytes)
            if reached >= n_bytes:  # else its new memos are unfinished
                n_memos = n_known
    return executed


@helper
def _point_at_own_memory(layout: Array, blocks: Array, n_memos: int, tile_bytes: int) -> None:
    aligned = (np.int64(blocks.ctypes.data) + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES
    for row in range(len(layout)):
        point(layout, row, aligned + row * BLOCK_BYTES, ONE_BLOCK, row)
    tiles = aligned + len(layout) * BLOCK_BYTES
    for memo in range(n_memos):
        row = len(layout) - 1 - memo
        point(layout, row, tiles + memo * tile_bytes, WHOLE_COLUMN, row)


@helper
def _point_at_tile(layout: Array, first_row: int, columns: Array, tile: int) -> None:
    for k in range(len(columns)):
        shift = columns[k, OFFSET_SHIFT]
        mask = columns[k, OFFSET_MASK]
        base = columns[k, ADDRESS] + ((tile >> shift) & mask)
        point(layout, first_row + k, base, ONE_BLOCK if shift else mask, first_row + k)


@helper
def _unary(op: int, target: int, a: int) -> Fields:
    """An instruction that is the last to read its one operand."""
    unused = np.int32(UNUSED)
    return np.int32(op), np.int32(target), np.int32(a), unused, unused, np.int32(1)


@helper
def _decode_program(
    programs: Programs, task: _Task, workspace: _Workspace, program: int, n_memos: int
) -> tuple[int, int, int]:
    """Fill in the constants and the steps of a program and its tail, given how many memos there
    are. Returns the numbers of steps, of the program's operations that are run, and of memos."""
    layout = workspace.layout
    steps = workspace.steps
    keys = workspace.memo_keys
    variants = task.variants
    origin = task.origin
    n_inputs = len(task.columns) - task.n_extras
    stop = programs.spans[program, STOP]
    n_operations = stop - programs.spans[program, BODY]
    n_steps = 0
    held = NOTHING
    for i in range(programs.spans[program, START], stop + len(task.tail)):
        row = programs.code[np.uint64(i)] if i < stop else task.tail[np.uint64(i - stop)]
        if row.op <= CONSTANT:
            is_constant = row.op == CONSTANT
            bits = row.bits if is_constant else task.parameters[program, FIRST_PARAMETER - row.op]
            inner_loop.fill(task.stores, layout[origin + row.target, BASE], bits)
            continue
        fields = row.op, row.target, row.a, row.b, row.c, row.last_uses
        if len(keys) and variants[row.op, IS_COSTLY] and 0 <= row.a < n_inputs:
            key = row.a * len(variants) + row.op
            memo = 0
            while memo < n_memos and keys[memo] != key:
                memo += 1
            memo_slot = len(layout) - 1 - memo - origin
            if memo < n_memos:
                n_operations -= 1
            elif memo < len(keys):
                keys[memo] = key
                n_memos += 1
                for each in fields, _unary(_STORE, memo_slot, row.target):
                    held = decode(each, variants, layout, origin, held, steps[n_steps])
                    n_steps += 1
            if memo < n_memos:
                fields = _unary(_COPY, row.target, memo_slot)
        held = decode(fields, variants, layout, origin, held, steps[np.uint64(n_steps)])
        n_steps += 1
    steps[n_steps, LABEL] = END
    return n_steps + 1, n_operations, n_memos
