"""Whole runs, in the shape of `deap.algorithms.eaSimple`."""

import functools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import tools
from tqdm import tqdm

from deap_neat.json_files.documents import StrPath
from deap_neat.neat import generation
from deap_neat.neat.selection import mutation_rate
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox.checkpoints import Checkpoint
from deap_neat.toolbox.stepping import evaluate_invalid, stepper, update_archive
from deap_neat.trees.vocabulary import Individual


def eaNeat(
    population: list[Individual],
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = __debug__,
    *,
    target: float | Sequence[float] | None = None,
    time_limit: float | None = None,
    checkpoint: StrPath | None = None,
    progress: bool = False,
) -> tuple[list[Individual], Any]:
    """Run neat-GP on a toolbox that went through `register`. The population is updated in place,
    and returned with a logbook of `gen`, `nevals`, `nspecies` and the statistics.

    :param cxpb: With `mutpb`, the odds of crossover to mutation; each child has exactly one.
    :param target: Stop once an individual's fitness is at least this good. A number applies to
        the first objective, a sequence to each.
    :param time_limit: Start no generation after this many seconds.
    :param checkpoint: A file to save the run in as it goes. If it exists, the run is taken up from
        there, so `ngen` is the total.
    :param progress: Show a progress bar on standard error.
    """
    started = time.monotonic()
    mutation_rate(cxpb, mutpb)
    if not hasattr(toolbox, "selectParents"):
        raise ValueError("the toolbox has no neat-GP operators; call deap_neat.register first")
    if not population:
        raise ValueError("the population is empty")
    fields = list(stats.fields) if stats else []
    saver = checkpoint and Checkpoint(
        checkpoint, population, toolbox, halloffame, cxpb=cxpb, mutpb=mutpb, stats=fields
    )
    logbook = (saver and saver.restore()) or tools.Logbook()
    logbook.header = ["gen", "nevals", "nspecies", *fields]

    def record(nevals: int) -> None:
        nspecies = len({individual.species for individual in population})
        figures = stats.compile(population) if stats else {}
        logbook.record(gen=len(logbook), nevals=nevals, nspecies=nspecies, **figures)
        if verbose:
            (tqdm.write if progress else print)(logbook.stream)
        if saver:
            saver.save_if_due(logbook)

    nevals = evaluate_invalid(population, toolbox)
    generation.prepare(population, toolbox)
    if not logbook:
        update_archive(halloffame, population)
        record(nevals)
    step, generations = stepper(population, toolbox), range(len(logbook) - 1, ngen)
    bar = functools.partial(tqdm, initial=generations.start, total=ngen, unit="gen")
    for _ in bar(generations) if progress else generations:
        if target is not None and reached(population, target):
            break
        if time_limit is not None and time.monotonic() - started >= time_limit:
            break
        record(step(cxpb, mutpb, halloffame))
    if saver:
        saver.save(logbook)
    return population, logbook


def reached(population: Sequence[Individual], target: float | Sequence[float]) -> bool:
    goals, weights = np.atleast_1d(target), population[0].fitness.weights
    if len(goals) > len(weights):
        raise ValueError(f"target has {len(goals)} values, but the fitness has {len(weights)}")
    costs = marks.costs_of(population)
    good_enough = (costs[:, : len(goals)] <= -goals * weights[: len(goals)]).all(axis=1)
    return bool((good_enough & ~np.isnan(costs).any(axis=1)).any())
