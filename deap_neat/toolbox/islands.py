"""Populations that evolve apart, on other workers if there are any, and trade their best."""

import contextlib
import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from deap import tools
from tqdm import tqdm

from deap_neat.distributed.maps import map_on_workers
from deap_neat.json_files.documents import StrPath
from deap_neat.neat.mating import mutation_rate
from deap_neat.toolbox import archives, fitness, individuals, logbooks
from deap_neat.toolbox.algorithms import eaNeat
from deap_neat.toolbox.archives import Archive
from deap_neat.toolbox.checkpoints import Checkpoint
from deap_neat.toolbox.evolving import Evolution, check_toolbox
from deap_neat.toolbox.interrupts import guarding_interrupts, uninterrupted
from deap_neat.toolbox.logbooks import Stats
from deap_neat.toolbox.maps import workers_of
from deap_neat.toolbox.populations import ListedPopulation
from deap_neat.toolbox.snapshots import AS_OBJECTS, Snapshot, decode_individuals, encode_individuals
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.vocabulary import Vocabulary, vocabulary_of

Islands = Sequence[list[Individual]]


def eaIslands(
    islands: Islands,
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stats: Stats = None,
    halloffame: Archive = None,
    *,
    interval: int = 10,
    migrants: int = 5,
    target: float | Sequence[float] | None = None,
    time_limit: float | None = None,
    checkpoint: StrPath | None = None,
    progress: bool = False,
    callback: Callable[[Islands, list[tools.Logbook]], object] | None = None,
) -> tuple[Islands, list[tools.Logbook]]:
    """Run `eaNeat` on each island, in epochs. The number of workers does not change the result.

    Between epochs, copies of an island's best replace the worst of the next one in a ring. Islands
    run on the workers of the toolbox's `pool_map`, or else on SCOOP's, if there are any.

    :param islands: The first generation of each. The lists are updated in place.
    :param toolbox: One that went through `register`, and has an `evaluate`.
    :param cxpb: The probability that a child comes from crossover.
    :param mutpb: That it is a mutant. As in `varOr`, the others are copies of a parent.
    :param ngen: The number of generations after the first.
    :param stats: Statistics to record for each island in each generation.
    :param halloffame: A `HallOfFame` or a `ParetoFront` for all the islands.
    :param interval: The generations in an epoch.
    :param migrants: How many individuals leave each island.
    :param target: Stop after an epoch in which a fitness has become at least this good.
    :param time_limit: Start no epoch but the first after this many seconds.
    :param checkpoint: A file to save the run in between epochs. If it exists, the run is taken up
        from there, so `ngen` is the total.
    :param progress: Show a progress bar on standard error.
    :param callback: Called with the islands and their logbooks after each epoch. A true result
        ends the run. It may change the toolbox or the islands, and delete fitnesses.
    :return: The islands, and a logbook for each.

    >>> import deap_neat as dn
    >>> from deap import base, creator, gp
    >>> creator.create("IslandError", base.Fitness, weights=(-1.0,))
    >>> creator.create("Islander", gp.PrimitiveTree, fitness=creator.IslandError)
    >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
    >>> run = dn.register(toolbox, pset)
    >>> toolbox.register("evaluate", dn.NumericEvaluator(pset, [1, 2, 3], [2, 6, 12]))
    >>> islands = [[creator.Islander(dn.genNeat(pset)) for _ in range(20)] for _ in range(3)]
    >>> islands, logbooks = dn.eaIslands(islands, toolbox, 0.7, 0.3, 4, interval=2)
    >>> [len(logbook) for logbook in logbooks]
    [5, 5, 5]
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    mutation_rate(cxpb, mutpb)
    check_toolbox(toolbox)
    if not islands or interval < 1 or not 0 <= migrants < min(map(len, islands)):
        raise ValueError(
            "it takes islands, an interval of 1 or more, and fewer migrants than inhabitants"
        )
    evolutions = [Evolution(island, toolbox, halloffame) for island in islands]
    with guarding_interrupts(), contextlib.ExitStack() as stack:
        file = None
        logs = [tools.Logbook() for _ in islands]
        if checkpoint:
            call = {"cxpb": cxpb, "mutpb": mutpb, "islands": [len(islands), interval, migrants]}
            file = stack.enter_context(Checkpoint(checkpoint, evolutions, halloffame, call))
            logs = file.resume() or logs
        bar = tqdm(initial=max(len(logs[0]) - 1, 0), total=ngen, unit="gen", disable=not progress)
        stack.enter_context(bar)
        while len(logs[0]) <= ngen:
            if logs[0] and (time.monotonic() >= deadline or _reach(islands, target)):
                break
            start = max(len(logs[0]) - 1, 0)
            length = min(interval - start % interval, ngen - start)
            n_migrants = migrants if start and start % interval == 0 else 0
            epoch = _Epoch.of(evolutions[0], cxpb, mutpb, length, stats)
            _run_epoch(epoch, _after_migration(evolutions, n_migrants), evolutions, logs)
            bar.update(length)
            is_ended = False
            if callback:
                is_ended = bool(callback(islands, logs))
                for evolution, log in zip(evolutions, logs, strict=True):
                    log[-1]["nevals"] += evolution.take_up_changes()
            if file:
                file.save_if_due(logs)
            if is_ended:
                break
        if file:
            file.save(logs)
    return islands, logs


def _reach(islands: Islands, target: float | Sequence[float] | None) -> bool:
    if target is None:
        return False
    weights = fitness.weights_of(islands[0][0].fitness)
    return any(fitness.reaches(fitness.costs_of(island), weights, target) for island in islands)


@dataclass(frozen=True)
class _Epoch:
    """What a worker does with an island. Individuals travel as snapshots."""

    toolbox: Any
    cxpb: float
    mutpb: float
    length: int
    stats: Stats
    empty_archive: Archive
    model: Individual  # for the class of the individuals

    @classmethod
    def of(
        cls, evolution: Evolution, cxpb: float, mutpb: float, length: int, stats: Stats
    ) -> _Epoch:
        toolbox = evolution.toolbox
        empty_archive = copy.copy(evolution.archive)
        if empty_archive is not None:
            empty_archive.items = []
            empty_archive.keys = []
        [model] = individuals.fresh_clones(evolution.members[:1], toolbox.clone)
        return cls(toolbox, cxpb, mutpb, length, stats, empty_archive, model)

    @property
    def vocabulary(self) -> Vocabulary:
        return vocabulary_of(self.toolbox.neat.options.pset)

    def encode(self, members: Sequence[Individual]) -> Snapshot:
        return encode_individuals(self.vocabulary, members, AS_OBJECTS)

    def decode(self, snapshot: Snapshot) -> list[Individual]:
        return decode_individuals(self.vocabulary, snapshot, self.model, AS_OBJECTS)

    def __call__(self, island: Snapshot) -> tuple[Snapshot, Snapshot, tools.Logbook]:
        """The island after the epoch, the best that it had, and its logbook."""
        population = self.decode(island)
        archive = copy.deepcopy(self.empty_archive)
        _, logbook = eaNeat(
            population, self.toolbox, self.cxpb, self.mutpb, self.length, self.stats, archive, False
        )
        best = self.encode(list(archive or []))
        return self.encode(population), best, logbook


def _run_epoch(
    epoch: _Epoch, islands: Islands, evolutions: list[Evolution], logs: list[tools.Logbook]
) -> None:
    """Nothing is changed until every island has come back."""
    calls = [(epoch.encode(island),) for island in islands]
    results = map_on_workers(workers_of(epoch.toolbox.map), epoch, calls, are_long=True)
    with uninterrupted:
        for evolution, log, (island, best, epoch_log) in zip(
            evolutions, logs, results, strict=True
        ):
            evolution.members[:] = epoch.decode(island)
            epoch.toolbox.share(evolution.members)
            archives.update(evolution.archive, epoch.decode(best))
            _append(log, epoch_log, max(len(log) - 1, 0), is_first=not log)
            logbooks.align_chapters(log)


def _append(logbook: tools.Logbook, epoch: tools.Logbook, start: int, is_first: bool) -> None:
    """An epoch's first record is the previous one's last, so only the first epoch's is kept."""
    logbook.header = epoch.header
    records = epoch if is_first else epoch[1:]
    logbook.extend(record | {"gen": start + record["gen"]} for record in records)
    for name, chapter in epoch.chapters.items():
        _append(logbook.chapters[name], chapter, start, is_first)


def _after_migration(evolutions: list[Evolution], n: int) -> Islands:
    """New lists, with n migrants in each. They are speciated where they arrive."""
    islands = [list(evolution.members) for evolution in evolutions]
    if not n:
        return islands
    orders = [
        evolution.run_of(evolution.toolbox).rank(ListedPopulation(evolution.members)).order.tolist()
        for evolution in evolutions
    ]
    for k, island in enumerate(islands):
        leaving = [evolutions[k - 1].members[i] for i in orders[k - 1][:n]]
        arriving = individuals.fresh_clones(leaving, copy.deepcopy)
        for place, migrant, original in zip(reversed(orders[k]), arriving, leaving, strict=False):
            fitness.inherit(migrant, original)
            island[place] = migrant
    return islands
