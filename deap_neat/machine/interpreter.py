"""Running a batch of programs over columns, on several threads where that pays."""

import collections
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.kernels.threads import available_threads
from deap_neat.machine import shared_subtrees
from deap_neat.machine.columns import Columns
from deap_neat.machine.inner_loop import TOTAL_LANES
from deap_neat.machine.programs import BODY, STOP, Programs, Schedule
from deap_neat.machine.reduction import Reduction
from deap_neat.machine.tiles import (
    NO_PARAMETERS,
    SEGMENT_BYTES,
    Task,
    Workspace,
    run_tiles,
)

# Work is counted in instructions x bytes.
WORTH_A_THREAD = 2**25  # less than this is done before a thread has started
_CALL_WORK = 2**29  # some milliseconds, so that Ctrl-C is soon noticed
_JOBS_PER_THREAD = 16  # so that the threads finish at about the same time
_SEGMENTS_PER_THREAD = 4  # with fewer, threads take different programs, and so share less
_MOST_SHARING = 2**17  # instructions that are merged at a time, which bounds the memory for that
_CACHE_BYTES = 2**24  # a thread's places, which have to stay in the CPU's caches to be of use


class Outcome(NamedTuple):
    totals: Array  # programs x totals
    padded_stores: Array  # programs x stores x lanes, in whole blocks
    n_lanes: int
    n_executed: float  # the programs' instructions, per lane

    @property
    def stores(self) -> Array:
        return self.padded_stores[..., : self.n_lanes]


class _Job(NamedTuple):
    """What one thread does at a time."""

    schedule: Schedule
    segment: int


def run(
    programs: Programs,
    reduction: Reduction,
    columns: Columns,
    threads: int | None = 1,
    parameters: Array = NO_PARAMETERS,
) -> Outcome:
    """Run each program and then the reduction. `parameters` has a row of doubles for each. With
    `threads` of None, it may use all the available cores."""
    n_programs = len(programs.spans)
    if programs.results.shape[1] != len(reduction.results):
        raise ValueError("the reduction does not fit the programs")
    task = Task.of(n_programs, reduction, columns, parameters)
    shares = shared_subtrees.is_promising(programs, columns)
    most_work = (programs.n_operations + n_programs * len(task.reduction)) * task.n_bytes
    if most_work < WORTH_A_THREAD and not shares:
        schedule = Schedule(programs, np.arange(n_programs))
        workspace = Workspace.of(task, programs.n_slots, programs.longest, 0, columns.tile_bytes)
        executed = run_tiles(schedule, task, workspace, 0, task.n_bytes, 0, n_programs)
    else:
        executed = _run_in_jobs(programs, task, columns, threads or available_threads(), shares)
    sums = np.empty((n_programs, len(reduction.totals)))
    _add_up(task.totals, columns.is_float, sums)
    stores = task.stores.view(columns.dtype)
    return Outcome(sums, stores, columns.n_lanes, executed / (columns.n_bytes or 1))


def _lengths(programs: Programs, task: Task) -> Array:
    """The running sum of the programs' numbers of instructions, with their reductions."""
    return np.cumsum(programs.spans[:, STOP] - programs.spans[:, BODY] + len(task.reduction))


def _ranges(lengths: Array, most: int) -> list[tuple[int, int]]:
    """Split programs into runs of about `most` instructions, given the running sum of those."""
    cuts = np.flatnonzero(np.diff((lengths - 1) // max(most, 1))) + 1
    return list(itertools.pairwise([0, *cuts.tolist(), len(lengths)]))


def _run_in_jobs(
    programs: Programs, task: Task, columns: Columns, threads: int, shares: bool
) -> int:
    """Split a large task, and use as many of the threads as pay. Returns the work done."""
    lengths = _lengths(programs, task)
    n_instructions = int(lengths.max(initial=0))
    n_segments = len(task.totals)
    threads = max(1, min(threads, 2 * n_instructions * task.n_bytes // WORTH_A_THREAD))
    if threads == 1:
        n_groups = 1
    elif shares:
        n_groups = threads if n_segments < _SEGMENTS_PER_THREAD * threads else 1
    else:
        n_groups = -(-_JOBS_PER_THREAD * threads // n_segments)
    schedules = [
        Schedule(programs.take(slice(first, end)), np.arange(first, end))
        for first, end in _ranges(lengths, min(-(-n_instructions // n_groups), _MOST_SHARING))
    ]
    if shares:
        schedules = [shared_subtrees.share(schedule, columns) for schedule in schedules]
    jobs = collections.deque(
        _Job(schedule, segment) for schedule in schedules for segment in range(n_segments)
    )
    n_places = max(schedule.n_places for schedule in schedules)
    n_slots = max(schedule.programs.n_slots for schedule in schedules)
    tile_bytes = min(columns.tile_bytes, _CACHE_BYTES >> max(n_places - 1, 0).bit_length())

    def work() -> int:
        workspace = Workspace.of(task, n_slots, programs.longest, n_places, tile_bytes)
        return _work_through(jobs, task, workspace)

    if threads == 1:
        return work()
    # A pool for each call is safe to fork, and to use from several threads.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work) for _ in range(threads - 1)]
        executed = work()
    return executed + sum(other.result() for other in others)


def _work_through(jobs: collections.deque[_Job], task: Task, workspace: Workspace) -> int:
    executed = 0
    try:
        while job := _next(jobs):
            for start, stop, first, end in _calls(job, task, workspace.tile_bytes):
                executed += run_tiles(job.schedule, task, workspace, start, stop, first, end)
    finally:
        jobs.clear()  # after an interrupt, the other threads stop too
    return executed


def _next(jobs: collections.deque[_Job]) -> _Job | None:
    try:
        return jobs.popleft()
    except IndexError:
        return None


def _calls(job: _Job, task: Task, tile_bytes: int) -> list[tuple[int, int, int, int]]:
    """A job as calls of `run_tiles` that are soon over: a range of bytes, and one of programs."""
    start = job.segment * SEGMENT_BYTES
    stop = min(start + SEGMENT_BYTES, task.n_bytes)
    lengths = _lengths(job.schedule.programs, task)
    if lengths.max(initial=0) * (stop - start) <= _CALL_WORK:
        return [(start, stop, 0, len(lengths))]
    ranges = _ranges(lengths, _CALL_WORK // tile_bytes)
    tiles = range(start, stop, tile_bytes)
    return [(tile, min(tile + tile_bytes, stop), *each) for tile in tiles for each in ranges]


@helper
def total_of(totals: Array, is_float: bool, program: int, k: int) -> float:
    """Total k of a program. It is summed in a fixed order, so it does not depend on the batch."""
    total = 0.0
    for segment in range(len(totals)):
        for lane in range(TOTAL_LANES):
            part = np.int64(totals[segment, program, k, lane])
            total += part.view(np.float64) if is_float else part
    return total


@kernel
def _add_up(totals: Array, is_float: bool, sums: Array) -> None:
    for program in range(sums.shape[0]):
        for k in range(sums.shape[1]):
            sums[program, k] = total_of(totals, is_float, program, k)
