"""Whole runs, one for each seed, on any worker."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from deap_neat.distributed.maps import map_on_workers
from deap_neat.distributed.seeding import seed_all


def scoop_runs(
    run: Callable[[int], Any],
    seeds: Iterable[int],
    on_result: Callable[[int, Any], object] | None = None,
) -> list[Any]:
    """`run(seed)` for each seed, with `random` and `numpy.random` seeded by it, on any worker.
    `on_result(seed, result)` is called in this process as each run ends."""
    calls = [(int(seed),) for seed in seeds]
    report = on_result and (lambda position, result: on_result(*calls[position], result))
    return map_on_workers(functools.partial(_run_seeded, run), calls, True, report)


def _run_seeded(run: Callable[[int], Any], seed: int) -> Any:
    seed_all(seed)
    return run(seed)
