"""Running programs over columns, on several threads where that pays.

A program runs over a whole tile of blocks before the next one starts: it is decoded once, the CPU
learns its jumps, and the tile stays in the L2 cache for the other programs. A costly function of an
input, such as sin(x), is kept for them too.
"""

import collections
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.machine import inner_loop
from deap_neat.evaluation.machine.columns import Columns
from deap_neat.evaluation.machine.inner_loop import (
    END,
    FROM_MEMORY,
    IS_COSTLY,
    LABEL,
    MAKES_VALUE,
    N_SHORTCUTS,
    SPILL,
    STEP_WORDS,
    TARGET,
    TOTAL_LANES,
    A,
    B,
    C,
)
from deap_neat.evaluation.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.evaluation.machine.vector import BLOCK_BYTES
from deap_neat.kernels.jit import Array, helper, kernel

_SEGMENT = 2**18  # bytes. Totals are summed segment by segment, whatever the number of threads.
_JOB = 2**29  # instructions x bytes: some milliseconds, so that Ctrl-C is soon noticed
_WORTH_A_THREAD = 2**25
_MEMO_BYTES, _MAX_MEMOS = 2**20, 64
_COPY, _STORE = (opcodes(True)[name] for name in ("copy", "store"))
_NO_PARAMETERS = np.zeros((0, 0))

START, BODY, STOP = range(3)


class Programs(NamedTuple):
    """Program i is code[START:STOP] by spans[i], with its constants before BODY. Slots from 0 are
    the inputs, then its constants and temporaries; results[i] are the slots of its outputs."""

    code: Array
    spans: Array
    results: Array
    n_slots: int
    longest: int
    n_operations: int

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


def run(
    programs: Programs,
    tail: Tail,
    columns: Columns,
    threads: int = 1,
    parameters: Array = _NO_PARAMETERS,
) -> Outcome:
    """Run each program and then the tail. `parameters` has a row of doubles for each program."""
    n, dtype, is_float = len(programs.spans), columns.dtype, columns.dtype.kind == "f"
    if programs.results.shape[1] != len(tail.results) or len(tail.extras) > len(columns.extras):
        raise ValueError("the tail does not fit the programs and their data")
    shape = -(-columns.n_bytes // _SEGMENT), n, len(tail.totals), TOTAL_LANES
    totals = np.zeros(shape, np.int64)
    stores = np.empty((n, len(tail.stores), columns.padded_bytes // dtype.itemsize), dtype)
    data = columns.layout[len(columns.extras) - len(tail.extras) :]
    origin = len(tail.args) + len(tail.code) + 1
    jobs, threads = _jobs(programs, len(tail.code), columns.n_bytes, threads)

    tile_bytes = min(columns.tile_bytes, columns.padded_bytes)
    is_worth_memos = is_float and n > 1 and tile_bytes > 2 * BLOCK_BYTES
    n_memos = min(_MEMO_BYTES // tile_bytes, _MAX_MEMOS) if is_worth_memos else 0
    executed = []

    def work() -> None:
        layout = np.empty((origin + programs.n_slots + n_memos, 3), np.int64)
        scratch = np.empty((len(layout) + 2) * BLOCK_BYTES + n_memos * tile_bytes, np.uint8)
        steps = np.empty(
            (programs.longest + len(tail.code) + 2 * n_memos + 1, STEP_WORDS), np.int64
        )
        memos = np.empty(n_memos, np.int64)
        try:
            while job := _next(jobs):
                segment, first, last = job
                start, stop = segment * _SEGMENT, min((segment + 1) * _SEGMENT, columns.n_bytes)
                done = _run(
                    *(programs.code, programs.spans, programs.results, first, last, tail.code),
                    *(data, len(tail.extras), start, stop, tile_bytes),
                    *(inner_loop.variants(is_float), layout, origin, scratch, steps, memos),  # type: ignore[arg-type]
                    *(parameters.view(np.int64), totals[segment], stores),
                )
                executed.append(done)
        finally:
            jobs.clear()  # after an interrupt, the other threads stop too

    if threads == 1:
        work()
    else:  # a pool for each call is safe to fork, and to use from several threads
        with ThreadPoolExecutor(threads - 1) as pool:
            others = [pool.submit(work) for _ in range(threads - 1)]
            work()
        for other in others:
            other.result()
    sums = np.zeros(shape[1:3])
    _add_up(totals.view(np.float64) if is_float else totals, sums)
    return Outcome(sums, stores, columns.n_lanes, sum(executed) / (columns.n_bytes or 1))


Jobs = collections.deque[tuple[int, int, int]]  # a segment, and a range of programs


def _next(jobs: Jobs) -> tuple[int, int, int] | None:
    try:
        return jobs.popleft()
    except IndexError:
        return None


def _jobs(programs: Programs, overhead: int, n_bytes: int, threads: int) -> tuple[Jobs, int]:
    """The jobs, and the number of threads that pay."""
    n, segments = len(programs.spans), range(-(-n_bytes // _SEGMENT))
    if (programs.n_operations + n * overhead) * n_bytes < _WORTH_A_THREAD:
        return Jobs((segment, 0, n) for segment in segments), 1
    costs = np.cumsum(programs.spans[:, STOP] - programs.spans[:, BODY] + overhead)
    work = int(costs.max(initial=0)) * n_bytes
    threads = max(1, min(threads, 2 * work // _WORTH_A_THREAD))
    job = _JOB if threads == 1 else min(_JOB, work // (16 * threads))
    groups = costs * min(n_bytes, _SEGMENT) // job
    ranges = list(itertools.pairwise([0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), n]))
    return Jobs((segment, *programs) for segment in segments for programs in ranges), threads


@kernel
def _add_up(totals: Array, sums: Array) -> None:
    """In a fixed order, so that a program's result does not depend on its batch."""
    for segment in range(totals.shape[0]):
        for program in range(totals.shape[1]):
            for k in range(totals.shape[2]):
                for lane in range(TOTAL_LANES):
                    sums[program, k] += totals[segment, program, k, lane]


@helper
def _point(layout: Array, slot: int, base: Any, mask: int, identity: int) -> None:
    row = np.uint64(slot)
    layout[row, 0], layout[row, 1], layout[row, 2] = base, mask, identity


@helper
def _decode(row: Any, variants: Array, layout: Array, origin: int, held: int, step: Array) -> Any:
    """Fill in a step, given the slot that the accumulator holds. Returns the one it then holds."""
    op, last_uses = np.uint64(row[0]), row[5]
    target, a = np.uint64(origin + row[1]), np.uint64(origin + row[2])
    b, c = np.uint64(origin + row[3]), np.uint64(origin + row[4])
    step[A], step[A + 1] = layout[a, 0], layout[a, 1]
    step[B], step[B + 1] = layout[b, 0], layout[b, 1]
    step[C], step[C + 1] = layout[c, 0], layout[c, 1]
    step[TARGET], step[TARGET + 1] = layout[target, 0], layout[target, 1]
    step[SPILL] = layout[np.uint64(held), 0]
    # The accumulator may stand in for one operand, if its value is not needed again.
    uses = (layout[a, 2] == held) + 2 * (layout[b, 2] == held) + 4 * (layout[c, 2] == held)
    uses &= (1 << variants[op, N_SHORTCUTS]) - 1
    fits = (uses & (uses - 1) == 0) & (uses & last_uses != 0)
    step[LABEL] = variants[op, FROM_MEMORY] + (min(uses, 3) if fits else 0)
    return origin + row[1] if variants[op, MAKES_VALUE] else 0


@helper
def _unary(op: int, target: int, a: int) -> Any:
    """The fields of an instruction that is the last to read its one operand."""
    none = np.int32(UNUSED)
    return np.int32(op), np.int32(target), np.int32(a), none, none, np.int32(1)


@kernel
def _run(
    code: Any,
    spans: Array,
    results: Array,
    first: int,
    last: int,
    tail: Any,
    data: Array,
    n_extras: int,
    start: int,
    stop: int,
    tile_bytes: int,
    variants: Array,
    layout: Array,
    origin: int,
    scratch: Array,
    steps: Array,
    memos: Array,
    parameters: Array,
    totals: Array,
    stores: Array,
) -> int:
    """layout[origin + slot] is a slot's base and mask, and the slot that it is an alias of.
    Its last rows are the memos'. Returns instructions x bytes executed."""
    memory = (np.int64(scratch.ctypes.data) + 63) & -64
    for slot in range(len(layout)):
        _point(layout, slot, memory + slot * BLOCK_BYTES, 0, slot)
    for k in range(len(memos)):
        slot, base = len(layout) - 1 - k, memory + len(layout) * BLOCK_BYTES + k * tile_bytes
        _point(layout, slot, base, -1, slot)
    executed = 0
    for tile in range(start, stop, tile_bytes):
        n_memos = 0
        for k in range(len(data)):
            slot, shift, mask = origin - n_extras + k, data[k, 1], data[k, 2]
            _point(layout, slot, data[k, 0] + ((tile >> shift) & mask), 0 if shift else mask, slot)
        for program in range(first, last):
            slot = origin - n_extras
            for k in range(results.shape[1]):
                slot, source = slot - 1, origin + results[program, k]
                _point(layout, slot, layout[source, 0], layout[source, 1], source)
            for k in range(totals.shape[1]):
                slot -= 1
                _point(layout, slot, np.int64(totals[program, k].ctypes.data), 0, slot)
            for k in range(stores.shape[1]):
                slot -= 1
                _point(layout, slot, np.int64(stores[program, k].ctypes.data) + tile, -1, slot)
            n_steps, held, end = 0, 0, spans[program, STOP]  # nothing else uses row 0 of the layout
            n_operations, n_kept = end - spans[program, BODY], n_memos
            for i in range(spans[program, START], end + len(tail)):
                row = code[np.uint64(i)] if i < end else tail[np.uint64(i - end)]
                fields = row.op, row.target, row.a, row.b, row.c, row.last_uses
                if row.op <= CONSTANT:
                    bits = row.bits if row.op == CONSTANT else parameters[program, -1 - row.op]
                    inner_loop.fill(stores, layout[origin + row.target, 0], bits)
                    continue
                if len(memos) and variants[row.op, IS_COSTLY] and 0 <= row.a < len(data) - n_extras:
                    key, k = row.a * len(variants) + row.op, 0
                    while k < n_memos and memos[k] != key:
                        k += 1
                    memo = len(layout) - origin - 1 - k
                    n_operations -= k < n_memos
                    if k == n_memos < len(memos):
                        memos[k], n_memos = key, n_memos + 1
                        for each in fields, _unary(_STORE, memo, row.target):
                            held = _decode(each, variants, layout, origin, held, steps[n_steps])
                            n_steps += 1
                    if k < n_memos:
                        fields = _unary(_COPY, row.target, memo)
                held = _decode(fields, variants, layout, origin, held, steps[np.uint64(n_steps)])
                n_steps += 1
            steps[n_steps, LABEL], n_bytes = END, min(tile_bytes, stop - tile)
            reached = inner_loop.execute(stores, steps.ctypes.data, n_steps + 1, n_bytes)
            executed += n_operations * min(reached + BLOCK_BYTES, n_bytes)
            n_memos = n_memos if reached >= n_bytes else n_kept  # else the new ones are unfinished
    return executed
