"""Populations that evolve apart, on SCOOP's workers if there are any, and trade their best."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

from deap import tools

from deap_neat.distributed.maps import map_on_workers
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox import snapshots
from deap_neat.toolbox.algorithms import eaNeat, reached
from deap_neat.trees.vocabulary import Individual, vocabulary_of


def eaIslands(
    islands: Sequence[list[Individual]],
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stats: Any = None,
    halloffame: Any = None,
    *,
    interval: int = 10,
    migrants: int = 5,
    target: float | Sequence[float] | None = None,
) -> tuple[Sequence[list[Individual]], list[Any]]:
    """`eaNeat` on each island. Every `interval` generations, copies of an island's best `migrants`
    replace the worst of the next one in a ring, and `target` is checked. The islands are updated
    in place, and returned with a logbook each. The number of workers does not change the result.
    """
    if not islands or interval < 1 or not 0 <= migrants < min(map(len, islands)):
        raise ValueError(
            "it takes islands, an interval of 1 or more, and fewer migrants than inhabitants"
        )
    vocabulary = vocabulary_of(toolbox.vary.keywords["pset"])
    [model], empty_hall = marks.newborns(islands[0][:1], toolbox.clone), copy.copy(halloffame)
    if empty_hall is not None:
        empty_hall.items, empty_hall.keys = [], []
    epoch = functools.partial(_epoch, toolbox, cxpb, mutpb, stats, empty_hall, model)
    logbooks = [tools.Logbook() for _ in islands]
    for start in range(0, max(ngen, 1), interval):
        if start:
            _migrate(islands, migrants)
        length = min(interval, ngen - start)
        calls = [(snapshots.encode_individuals(vocabulary, island), length) for island in islands]
        results = map_on_workers(epoch, calls, are_long=True)
        for island, logbook, (inhabitants, famous, log) in zip(
            islands, logbooks, results, strict=True
        ):
            island[:] = snapshots.decode_individuals(vocabulary, inhabitants, model)
            if halloffame is not None:
                halloffame.update(snapshots.decode_individuals(vocabulary, famous, model))
            _append(logbook, log, start)
        if target is not None and any(reached(island, target) for island in islands):
            break
    for island in islands:
        toolbox.share(island)
    return islands, logbooks


def _epoch(
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    stats: Any,
    hall: Any,
    model: Individual,
    island: Any,
    ngen: int,
) -> tuple[Any, Any, Any]:
    vocabulary, hall = vocabulary_of(toolbox.vary.keywords["pset"]), copy.deepcopy(hall)
    population = snapshots.decode_individuals(vocabulary, island, model)
    _, logbook = eaNeat(population, toolbox, cxpb, mutpb, ngen, stats, hall, verbose=False)
    encode = functools.partial(snapshots.encode_individuals, vocabulary)
    return encode(population), encode(list(hall or [])), logbook


def _append(logbook: Any, epoch: Any, start: int) -> None:
    """An epoch's first record is the last one's last, so only the first epoch's is kept."""
    logbook.header = epoch.header
    logbook.extend(record | {"gen": start + record["gen"]} for record in epoch[start > 0 :])
    for name, chapter in epoch.chapters.items():
        _append(logbook.chapters[name], chapter, start)


def _migrate(islands: Sequence[list[Individual]], n: int) -> None:
    """Clones have no species, so migrants are speciated where they arrive."""
    orders = [marks.ranking_of(island).order.tolist() for island in islands]
    leaving = [
        [copy.deepcopy(island[i]) for i in order[:n]]
        for island, order in zip(islands, orders, strict=True)
    ]
    for k, (island, order) in enumerate(zip(islands, orders, strict=True)):
        for place, migrant in zip(reversed(order), leaving[k - 1], strict=False):
            island[place] = migrant
