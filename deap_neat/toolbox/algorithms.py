"""Whole runs, in the shape of `deap.algorithms.eaSimple`."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from deap import tools
from tqdm import tqdm

from deap_neat.json_files.documents import StrPath
from deap_neat.neat.mating import mutation_rate
from deap_neat.toolbox import logbooks
from deap_neat.toolbox.archives import Archive
from deap_neat.toolbox.checkpoints import Checkpoint
from deap_neat.toolbox.evolving import Evolution, check_toolbox
from deap_neat.toolbox.interrupts import guarding_interrupts, uninterrupted
from deap_neat.toolbox.logbooks import Stats
from deap_neat.trees.deap_types import Individual


def eaNeat(
    population: list[Individual],
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stats: Stats = None,
    halloffame: Archive = None,
    verbose: bool = __debug__,
    *,
    target: float | Sequence[float] | None = None,
    time_limit: float | None = None,
    max_evals: int | None = None,
    checkpoint: StrPath | None = None,
    progress: bool = False,
    callback: Callable[[list[Individual], tools.Logbook], object] | None = None,
) -> tuple[list[Individual], tools.Logbook]:
    """Run neat-GP. After Ctrl-C, the population is that of the last whole generation.

    :param population: The first generation. The list is updated in place.
    :param toolbox: One that went through `register`, and has an `evaluate`.
    :param cxpb: The probability that a child comes from crossover.
    :param mutpb: That it is a mutant. As in `varOr`, the others are copies of a parent.
    :param ngen: The number of generations after the first.
    :param stats: Statistics to record in each generation.
    :param halloffame: A `HallOfFame` or a `ParetoFront` to update.
    :param verbose: Print each record.
    :param target: Stop once an individual's fitness is at least this good. A number applies to
        the first objective, a sequence to each.
    :param time_limit: Start no generation after this many seconds.
    :param max_evals: A budget for the sum of `nevals`. The last generations have fewer offspring,
        so as to keep within it. Only the first generation, local searches and a callback can
        spend more.
    :param checkpoint: A file to save the run in as it goes. If it exists, the run is taken up from
        there, so `ngen` is the total.
    :param progress: Show a progress bar on standard error.
    :param callback: Called with the population and the logbook after each record. A true result
        ends the run. It may change the toolbox or the population, and delete fitnesses.
    :return: The population, and a logbook of `gen`, `nevals`, `nspecies` and the statistics.

    >>> import deap_neat as dn
    >>> from deap import base, creator, gp
    >>> creator.create("Error", base.Fitness, weights=(-1.0,))
    >>> creator.create("Formula", gp.PrimitiveTree, fitness=creator.Error)
    >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
    >>> run = dn.register(toolbox, pset)
    >>> toolbox.register("evaluate", dn.NumericEvaluator(pset, [1, 2, 3], [2, 6, 12]))
    >>> toolbox.register("map", dn.batch_map)
    >>> population = [creator.Formula(dn.genNeat(pset)) for _ in range(50)]
    >>> population, logbook = dn.eaNeat(population, toolbox, 0.7, 0.3, 3, verbose=False)
    >>> logbook.select("gen")
    [0, 1, 2, 3]
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    mutation_rate(cxpb, mutpb)
    check_toolbox(toolbox)
    if not population:
        raise ValueError("the population is empty")
    if max_evals is not None and not max_evals >= 1:
        raise ValueError(f"max_evals must be at least 1, or None, not {max_evals!r}")
    evolution = Evolution(population, toolbox, halloffame)
    evolution.has_target = target is not None
    with guarding_interrupts(), contextlib.ExitStack() as stack:
        file = None
        logbook = tools.Logbook()
        if checkpoint:
            call = {"cxpb": cxpb, "mutpb": mutpb}
            file = stack.enter_context(Checkpoint(checkpoint, [evolution], halloffame, call))
            [logbook] = file.resume() or [logbook]
        logbook.header = logbooks.header_for(stats, "nevals", "nspecies")

        def conclude_generation(n_evaluations: int) -> bool:
            """Record it, call back and save. Returns whether the callback ends the run."""
            n_species = evolution.count_species()
            record = logbooks.record(
                logbook, stats, population, nevals=n_evaluations, nspecies=n_species
            )
            with uninterrupted:
                logbook.record(**record)
                logbooks.align_chapters(logbook)
            if verbose:
                logbooks.show(logbook, progress)
            is_ended = False
            if callback:
                is_ended = bool(callback(population, logbook))
                logbook[-1]["nevals"] += evolution.take_up_changes()
            if file:
                file.save_if_due([logbook])
            return is_ended

        is_ended = not logbook and conclude_generation(evolution.start())
        generations = range(len(logbook) - 1, ngen)
        bar = (
            tqdm(generations, initial=generations.start, total=ngen, unit="gen")
            if progress
            else None
        )
        n_left = (math.inf if max_evals is None else max_evals) - sum(logbook.select("nevals"))
        for _ in generations if bar is None else stack.enter_context(bar):
            is_reached = target is not None and evolution.reaches(target)
            n_offspring = evolution.offspring_within(n_left)
            if is_ended or is_reached or not n_offspring or time.monotonic() >= deadline:
                break
            n_evaluations = evolution.step(cxpb, mutpb, n_offspring)
            n_left -= n_evaluations
            is_ended = conclude_generation(n_evaluations)
        if file:
            file.save([logbook])
        evolution.finish()
    return population, logbook
