"""How runs went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from deap_neat.evolution.population import Population
from deap_neat.kernels.jit import Array
from deap_neat.toolbox.populations import ListedPopulation
from deap_neat.trees.vocabulary import Individual

Log = Sequence[Mapping[str, Any]]


class Recorder:
    """Pass one as `stats` to eaNeat or any of DEAP's algorithms, and plot the logbook. It compiles
    the statistics that it is given, too."""

    def __init__(self, stats: Any = None) -> None:
        self.stats, self.fields = stats, ["best", "mean_size", *(stats.fields if stats else [])]

    def compile(self, population: Sequence[Individual]) -> dict[str, Any]:
        listed = ListedPopulation(population)
        best = population[listed.ranking.order[0]].fitness.values[0]
        record = _record(best, listed.sizes, listed.species)
        return record | (self.stats.compile(population) if self.stats else {})

    @staticmethod
    def of_packed(population: Population) -> dict[str, Any]:
        """The same record for a packed population, whose `best` is a cost."""
        best = population.costs[population.ranking.order[0], 0]
        return _record(best, population.forest.sizes, population.species)


def _record(best: float, sizes: Array, ids: Array) -> dict[str, Any]:
    members = np.array(np.unique(ids[ids >= 0], return_counts=True))
    return {
        "best": best,
        "mean_size": sizes.mean(),
        "sizes": np.bincount(sizes),
        "members": members,
    }


def _runs(logs: Log | Sequence[Log]) -> list[Log]:
    runs: list[Any] = [logs] if logs and isinstance(logs[0], Mapping) else list(logs)
    if not runs or not all(run and "sizes" in run[0] for run in runs):
        raise ValueError("expected the logbook of a run with stats=plots.Recorder(), or several")
    return runs


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    return ax or pyplot.subplots(figsize=size, layout="constrained")[1]


def size_distribution(
    logs: Log | Sequence[Log], ax: Axes | None = None, max_size: int | None = None
) -> Axes:
    """The share of the population at each size, by generation, averaged over the runs that got so
    far (the paper's Figures 9 to 13)."""
    runs, ax = _runs(logs), axes_or_new(ax)
    largest = max(len(record["sizes"]) for run in runs for record in run)
    shares = np.zeros((max(largest, (max_size or 0) + 1), max(map(len, runs))))
    for run in runs:
        for gen, record in enumerate(run):
            shares[: len(record["sizes"]), gen] += record["sizes"]
    shares /= shares.sum(axis=0)
    means = np.arange(len(shares)) @ shares
    top = max_size or int(np.searchsorted(np.cumsum(shares.mean(axis=1)), 0.995)) + 1
    darkest = np.quantile(shares[shares > 0], 0.98)  # the first generations would drown the rest
    ax.imshow(shares, "Greys", aspect="auto", origin="lower", vmax=darkest, interpolation="nearest")
    ax.plot(means, color="tab:red", label="mean")
    ax.set(xlabel="Generation", ylabel="Nodes", ylim=(0.5, top + 0.5))
    ax.legend(loc="upper left")
    return ax


def species(log: Log, ax: Axes | None = None) -> Axes:
    """The members of each species by generation, stacked with the oldest at the bottom."""
    [run], ax = _runs(log), axes_or_new(ax)
    if not run[0]["members"].size:
        raise ValueError("this run had no species")
    palette = np.array([pyplot.get_cmap("tab20")(k) for k in range(20)])
    columns = [np.repeat(*record["members"]) for record in run]
    image = np.ones((max(map(len, columns)), len(columns), 4))
    for gen, ids in enumerate(columns):
        image[: len(ids), gen] = palette[ids % len(palette)]
    ax.imshow(image, aspect="auto", origin="lower", interpolation="nearest")
    ax.set(xlabel="Generation", ylabel="Individuals, by species")
    return ax


def curves(
    logs: Mapping[str, Log | Sequence[Log]], axes: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """Best fitness and mean size by generation, on two axes: for each label, the median of its
    runs and their quartiles. A run that ended early keeps its last values."""
    if axes is None:
        axes = list(pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")[1])
    for ax, key, title in zip(
        axes, ("best", "mean_size"), ("Best fitness", "Mean nodes"), strict=True
    ):
        for label, runs in zip(logs, map(_runs, logs.values()), strict=True):
            gens = range(max(map(len, runs)))
            values = [[run[min(gen, len(run) - 1)][key] for gen in gens] for run in runs]
            low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0, method="nearest")
            [line] = ax.plot(middle, label=label)
            ax.fill_between(gens, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.set(xlabel="Generation", ylabel=title)
    axes[0].legend()
    return axes


def box_plots(
    samples: Mapping[str, Sequence[float]], ax: Axes | None = None, label: str = ""
) -> Axes:
    """A box for each method (the paper's Figures 6 to 8). Outliers are left out, as they are often
    enormous; a name tells how many of its values were not finite."""
    ax, finite = axes_or_new(ax), [np.compress(np.isfinite(v), v) for v in samples.values()]
    lost = [len(every) - len(kept) for every, kept in zip(samples.values(), finite, strict=True)]
    ax.boxplot(finite, showfliers=False, medianprops={"color": "tab:red"})
    names = [
        f"{name} ({n} not finite)" if n else name for name, n in zip(samples, lost, strict=True)
    ]
    ax.set_xticks(range(1, len(names) + 1), names, rotation=30, horizontalalignment="right")
    ax.set(ylabel=label)
    return ax
