"""Recording a run's generations."""

from collections.abc import Sequence
from typing import Any

from deap import tools
from tqdm import tqdm

from deap_neat.trees.deap_types import Individual

Stats = Any  # a tools.Statistics, a tools.MultiStatistics, anything with their interface, or None


def header_for(stats: Stats, *counts: str) -> list[str]:
    return ["gen", *counts, *(stats.fields if stats else [])]


def record(
    logbook: tools.Logbook, stats: Stats, population: Sequence[Individual], **counts: int
) -> dict[str, Any]:
    """The keywords with which to record a logbook's next generation."""
    return {"gen": len(logbook), **counts, **(stats.compile(population) if stats else {})}


def align_chapters(logbook: tools.Logbook) -> None:
    """Give every chapter a record for every generation, which DEAP needs in order to print them.

    One falls short where a run was resumed with other statistics. It gets records of `gen` alone.
    """
    for chapter in logbook.chapters.values():
        if len(chapter) < len(logbook):
            known = {entry.get("gen"): entry for entry in chapter}
            list.__setitem__(
                chapter, slice(None), [known.get(gen, {"gen": gen}) for gen in range(len(logbook))]
            )
        align_chapters(chapter)


def show(logbook: tools.Logbook, progress: bool) -> None:
    """Print the new records, above the progress bar if there is one."""
    (tqdm.write if progress else print)(logbook.stream)
