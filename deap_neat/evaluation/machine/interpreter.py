"""Running programs over columns, block by block, on several threads where that pays.

An instruction works on a whole block, so the cost of decoding it is spread over thousands of
cases. A program runs over a tile of blocks before the next one starts: the CPU learns its
branches, and the tile stays in the L2 cache for the others.
"""

import collections
import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from deap_neat.base.jit import Array, helper, kernel
from deap_neat.evaluation.machine.columns import ALIGNMENT, BLOCK_BYTES, Columns, padded_bytes
from deap_neat.evaluation.machine.instructions import CONSTANT, carry_out
from deap_neat.evaluation.machine.tail import Tail

_TILE = 32  # blocks
_SEGMENT = 256  # blocks. Totals are summed segment by segment, whatever the number of threads.
_JOB = 200_000  # instructions x blocks: some milliseconds, so that Ctrl-C is soon noticed
_WORTH_A_THREAD = 40_000
_NO_PARAMETERS = np.zeros((0, 0), np.int64)

START, BODY, STOP = range(3)


class Programs(NamedTuple):
    """Program i is code[START:STOP] by spans[i], with its constants before BODY. Slots from 0 are
    the inputs, then its constants and temporaries; results[i] are the slots of its outputs."""

    code: Array
    spans: Array
    results: Array
    n_slots: int
    n_operations: int

    def take(self, chosen: Array) -> "Programs":
        return self._replace(spans=self.spans[chosen], results=self.results[chosen])

    @property
    def lengths(self) -> Array:
        return self.spans[:, STOP] - self.spans[:, BODY]


class Outcome(NamedTuple):
    totals: Array  # programs x totals
    stores: Array  # programs x stores x lanes


def run(
    programs: Programs,
    tail: Tail,
    columns: Columns,
    threads: int = 1,
    parameters: Array = _NO_PARAMETERS,
) -> Outcome:
    """Run each program and then the tail. `parameters` has a row of doubles for each program."""
    n, n_blocks, dtype = len(programs.spans), columns.n_blocks, columns.dtype
    if programs.results.shape[1] != len(tail.results) or len(tail.extras) > len(columns.extras):
        raise ValueError("the tail does not fit the programs and their data")
    totals = np.zeros((-(-n_blocks // _SEGMENT) or 1, n, len(tail.totals)))
    stores = np.empty(
        (n, len(tail.stores), padded_bytes(columns.n_lanes, dtype) // dtype.itemsize), dtype
    )
    data = columns.layout[len(columns.extras) - len(tail.extras) :]
    origin = len(tail.args) + len(tail.code)
    jobs, threads = _jobs(programs, len(tail.code), n_blocks, threads)

    def work() -> None:
        layout = np.empty((origin + programs.n_slots, 3), np.int64)
        scratch = np.empty(len(layout) * BLOCK_BYTES + ALIGNMENT, np.uint8)
        try:
            with contextlib.suppress(IndexError):  # from the queue, once it is empty
                while True:
                    segment, first, last = jobs.popleft()
                    _run(
                        *(programs.code, programs.spans, programs.results, first, last, tail.code),
                        *(data, len(tail.extras), columns.n_lanes, segment, layout, origin),
                        *(scratch, parameters.view(np.int64), totals[segment], stores),
                    )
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
    return Outcome(
        totals[0] if len(totals) == 1 else totals.sum(axis=0), stores[..., : columns.n_lanes]
    )


def _jobs(
    programs: Programs, overhead: int, n_blocks: int, threads: int
) -> tuple[collections.deque[tuple[int, int, int]], int]:
    """Triples of a segment and a range of programs, and the number of threads that pay."""
    n = len(programs.spans)
    if (len(programs.code) + n * overhead) * n_blocks < _WORTH_A_THREAD and n_blocks <= _SEGMENT:
        return collections.deque([(0, 0, n)]), 1
    costs = np.cumsum(programs.lengths + overhead)
    work = int(costs.max(initial=0)) * n_blocks
    threads = max(1, min(threads, 2 * work // _WORTH_A_THREAD))
    job = _JOB if threads == 1 else min(_JOB, work // (8 * threads))
    groups = costs * min(n_blocks, _SEGMENT) // job
    bounds = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), n]
    segments, ranges = range(-(-n_blocks // _SEGMENT)), list(zip(bounds, bounds[1:], strict=False))
    return collections.deque((s, first, last) for s in segments for first, last in ranges), threads


@helper
def _point(layout: Array, slot: int, base: int, shift: int, mask: int) -> None:
    layout[slot, 0], layout[slot, 1], layout[slot, 2] = base, shift, mask


@helper
def _address(layout: Array, slot: int, block: int) -> Any:
    row = np.uint64(slot)
    return layout[row, 0] + ((block >> layout[row, 1]) & layout[row, 2]) * BLOCK_BYTES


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
    n_lanes: int,
    segment: int,
    layout: Array,
    origin: int,
    scratch: Array,
    parameters: Array,
    totals: Array,
    stores: Array,
) -> None:
    block_lanes = BLOCK_BYTES // stores.itemsize
    end = min((segment + 1) * _SEGMENT, (n_lanes + block_lanes - 1) // block_lanes)
    memory = (np.int64(scratch.ctypes.data) + ALIGNMENT - 1) & -ALIGNMENT
    for slot in range(len(layout)):
        _point(layout, slot, memory + slot * BLOCK_BYTES, 0, 0)  # type: ignore[arg-type]
    for k in range(len(data)):
        _point(layout, origin - n_extras + k, data[k, 0], data[k, 1], data[k, 2])
    for tile in range(segment * _SEGMENT, end, _TILE):
        for program in range(first, last):
            slot = origin - n_extras
            for k in range(results.shape[1]):
                slot, source = slot - 1, origin + results[program, k]
                _point(layout, slot, layout[source, 0], layout[source, 1], layout[source, 2])
            for k in range(totals.shape[1]):
                slot -= 1
                _point(layout, slot, np.int64(totals[program, k:].ctypes.data), 0, 0)  # type: ignore[arg-type]
            for k in range(stores.shape[1]):
                slot -= 1
                _point(layout, slot, np.int64(stores[program, k].ctypes.data), 0, -1)  # type: ignore[arg-type]
            start, stop = spans[program, START], spans[program, STOP]
            for block in range(tile, min(tile + _TILE, end)):
                lanes = min(block_lanes, n_lanes - block * block_lanes)
                for i in range(start, stop + len(tail)):
                    row = code[np.uint64(i)] if i < stop else tail[np.uint64(i - stop)]
                    op, bits = row.op, row.bits
                    if op < 0:
                        op, bits = CONSTANT, parameters[program, -1 - op]
                    target = _address(layout, origin + row.target, block)
                    a = _address(layout, origin + row.a, block)
                    b = _address(layout, origin + row.b, block)
                    c = _address(layout, origin + row.c, block)
                    carry_out(stores, op, target, a, b, c, bits, lanes)
                start = spans[program, BODY]  # the constants stay in place for the other blocks


@kernel
def apply(op: int, target: Array, a: Array, b: Array, c: Array) -> None:
    """One instruction on whole, padded columns."""
    x, y, z = a.ctypes.data, b.ctypes.data, c.ctypes.data
    carry_out(target, op, target.ctypes.data, x, y, z, 0, len(target))
