"""Whole runs, one for each seed, on any worker."""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tqdm import tqdm

from deap_neat.distributed.maps import is_outermost, map_on_workers
from deap_neat.kernels.generators import seed_all
from deap_neat.toolbox.maps import scoop_map, workers_of


def scoop_runs[Result](
    run: Callable[[int], Result],
    seeds: Iterable[int],
    on_result: Callable[[int, Result], object] | None = None,
    *,
    progress: bool | None = None,
    map: Callable[..., Any] = scoop_map,
) -> list[Result]:
    """Call `run(seed)` for each seed, on any worker. It also works without a launcher.

    :param run: It finds `random` and `numpy.random` seeded with its seed.
    :param seeds: Whole numbers.
    :param on_result: `on_result(seed, result)` is called in this process as each run ends.
    :param progress: Whether to show a bar of finished runs; by default, only on a terminal.
    :param map: If this is `pool_map`, perhaps as registered in a toolbox, its workers do the runs.
    :return: The results, in the order of the seeds.

    >>> import random
    >>> import deap_neat as dn
    >>> dn.scoop_runs(lambda seed: random.randrange(100), [1, 2, 1])
    [17, 7, 17]
    """
    numbers = [int(seed) for seed in seeds]
    if progress is None:
        progress = is_outermost() and sys.stderr is not None and sys.stderr.isatty()

    with tqdm(total=len(numbers), unit="run", disable=not progress) as bar:

        def report(position: int, result: Result) -> None:
            bar.update()
            if on_result:
                on_result(numbers[position], result)

        return map_on_workers(
            workers_of(map),
            functools.partial(_run_seeded, run),
            [(seed,) for seed in numbers],
            are_long=True,
            on_result=report,
            keys=[seed % 2**63 for seed in numbers],
        )


def _run_seeded[Result](run: Callable[[int], Result], seed: int) -> Result:
    seed_all(seed)
    return run(seed)
