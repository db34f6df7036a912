"""Deciding, by measured cost, whether a map stays on the origin or is shared out."""

import math
from typing import Any

from deap_neat.distributed.costs import ROUND_TRIP, SECONDS_PER_BYTE
from deap_neat.distributed.jobs import Job, Progress
from deap_neat.distributed.pool import Pool
from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.work_sharing import Sharing
from deap_neat.kernels.threads import sharing_cores

#: Timing a part of the list this many times smaller than a worker's share loses little.
_SAMPLES_PER_SHARE = 8
#: With too few items for a sample, they are shared unmeasured if that costs no more seconds.
_BLIND_SECONDS = 0.1
#: Unshared items run in pieces that grow by this factor, up to this fraction of the list.
_GROWTH = 4


def spread(job: Job, pool: Pool | None) -> list[Any]:
    """The results of chunks that cover the job's items, in order. If items raise, the exception is
    that of the first among them, as with `map`. A `pool` has at least one other worker."""
    progress = Progress(job)
    if pool:
        decision = _Decision(progress, pool)
        while progress.left:
            if decision.should_share():
                job.costs.time_alone = 0.0
                with sharing_cores():
                    Sharing(progress, pool).run()
            else:
                job.costs.time_alone += progress.compute(progress.take(decision.size_alone()))
    while progress.left:
        progress.compute(progress.take(1 if job.are_long else job.n_items))
    return progress.outcome()


class _Decision:
    """It is taken again after each piece that the origin has run, and so timed."""

    def __init__(self, progress: Progress, pool: Pool) -> None:
        self._progress = progress
        self._pool = pool
        self._job = job = progress.job
        self._costs = job.costs
        self._n_workers = pool.mailbox.n_helpers() + pool.mailbox.origin_works
        self._sample_size = job.n_items // (_SAMPLES_PER_SHARE * self._n_workers)
        self._was_trivial = (job.costs.computing or math.inf) * job.n_items < ROUND_TRIP

    def should_share(self) -> bool:
        left = self._progress.left
        costs = self._costs
        if len(left) <= self._job.grain:
            return False
        if self._job.are_long:
            return True
        if self._job.needs_sample and not left.start:
            return False
        delay = self._pool.mailbox.seconds_to_start
        if costs.computing is None:
            return not self._sample_size and self._estimate_sending() + delay < _BLIND_SECONDS
        is_first_timing = self._sample_size > 1 and left.start == self._job.grain
        if is_first_timing and costs.computing < ROUND_TRIP:  # a first call is often the slowest
            return False
        if not costs.could_pay(len(left), self._n_workers):
            return False
        if self._estimate_sending() == math.inf or not costs.pays(len(left), self._n_workers):
            return False
        self._pool.mailbox.open()  # workers that are not needed in time start for the next map
        return delay < costs.computing * len(left) / self._n_workers

    def size_alone(self) -> int:
        """The next items to run unshared: few enough to notice if sharing has come to pay."""
        job = self._job
        n_done = self._progress.left.start
        if self._costs.computing is None or (job.needs_sample and not n_done):
            return 1
        if job.is_steady and (not n_done or n_done > job.grain):
            return job.n_items
        if n_done and self._was_trivial:
            return job.n_items
        if n_done <= job.grain:
            return max(self._sample_size // _GROWTH, 1)
        return min((_GROWTH - 1) * n_done, math.ceil(job.n_items / _GROWTH))

    def _estimate_sending(self) -> float:
        """Bring the costs up to date, and return that of sending the task and all that is left."""
        costs = self._costs
        task_bytes = self._job.task_bytes(self._pool)
        if task_bytes is None:
            return math.inf
        costs.note_task_size(task_bytes)
        item_bytes = self._job.item_bytes(self._progress.left.start)
        costs.note_item_size(item_bytes)
        shipping = costs.shipping or (item_bytes + self._result_bytes()) * SECONDS_PER_BYTE
        if costs.computing is not None:
            costs.shipping = shipping
        return (costs.delivering or 0) + shipping * len(self._progress.left)

    def _result_bytes(self) -> float:
        if self._progress.latest is None:
            return 0
        items, result = self._progress.latest
        return Survey(result, follow_code=False).n_bytes / len(items)
