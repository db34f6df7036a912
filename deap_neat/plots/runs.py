"""How runs went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from deap_neat.evolution.population import Population
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.plots.axes import axes_or_new
from deap_neat.toolbox.logbooks import Stats
from deap_neat.toolbox.populations import ListedPopulation
from deap_neat.trees.deap_types import Individual

Log = Sequence[Mapping[str, Any]]

_SHARE_SHOWN = 0.995  # of all the trees, by the default range of sizes
_DARKEST_QUANTILE = 0.98  # the first generations have few sizes, and would drown the rest
_PALETTE = "tab20"
_N_COLOURS = 20
_CURVES = {"best": "Best fitness", "mean_size": "Mean nodes"}


class Recorder:
    """Statistics for the plots. Pass one as `stats` to `eaNeat` or to any of DEAP's algorithms.

    It records `best`, `mean_size`, the number of trees of each size, and each species' members.

    :param stats: Your own statistics, which are compiled too.

    >>> from deap_neat import plots
    >>> plots.Recorder().fields
    ['best', 'mean_size']
    """

    def __init__(self, stats: Stats = None) -> None:
        self.stats = stats
        self.fields = [*_CURVES, *(stats.fields if stats else [])]

    def compile(self, population: Sequence[Individual]) -> dict[str, Any]:
        """A logbook's record for a population. DEAP's algorithms call this."""
        listed = ListedPopulation(population)
        best = population[listed.ranking.order[0]].fitness.values[0]
        return _record(best, listed) | (self.stats.compile(population) if self.stats else {})

    @staticmethod
    def of_packed(population: Population) -> dict[str, Any]:
        """The same record for what `study.run` shows its `watch`. Here `best` is a cost."""
        return _record(population.costs[population.ranking.order[0], 0], population)


def _record(best: float, population: Population) -> dict[str, Any]:
    sizes = population.sizes
    species = population.species[population.species != NO_SPECIES]
    return {
        "best": best,
        "mean_size": sizes.mean(),
        "sizes": np.bincount(sizes),
        "members": np.array(np.unique(species, return_counts=True)),
    }


def _runs(logs: Log | Sequence[Log]) -> list[Log]:
    runs: list[Any] = [logs] if logs and isinstance(logs[0], Mapping) else list(logs)
    if not runs or not all(run and all("sizes" in record for record in run) for run in runs):
        raise ValueError("expected the logbook of a run with stats=plots.Recorder(), or several")
    return runs


def size_distribution(
    logs: Log | Sequence[Log], ax: Axes | None = None, max_size: int | None = None
) -> Axes:
    """Draw the share of the population at each size, by generation (the paper's Figures 9 to 13).

    :param logs: A logbook with a `Recorder`'s records; or several, of which each generation is
        averaged over the runs that got so far.
    :param ax: The axes to draw on. By default, new ones.
    :param max_size: The largest size shown. By default, that of nearly all the trees.
    :return: The axes.

    >>> from deap_neat import plots
    >>> plots.size_distribution([{"sizes": [0, 3, 1]}, {"sizes": [0, 1, 1, 2]}]).get_ylabel()
    'Nodes'
    """
    runs = _runs(logs)
    n_sizes = max(len(record["sizes"]) for run in runs for record in run)
    shares = np.zeros((max(n_sizes, (max_size or 0) + 1), max(map(len, runs))))
    for run in runs:
        for gen, record in enumerate(run):
            shares[: len(record["sizes"]), gen] += record["sizes"]
    shares /= shares.sum(axis=0)
    mean_sizes = np.arange(len(shares)) @ shares
    top = max_size or int(np.searchsorted(np.cumsum(shares.mean(axis=1)), _SHARE_SHOWN)) + 1
    darkest = np.quantile(shares[shares > 0], _DARKEST_QUANTILE)
    ax = axes_or_new(ax)
    ax.imshow(shares, "Greys", aspect="auto", origin="lower", vmax=darkest, interpolation="nearest")
    ax.plot(mean_sizes, color="tab:red", label="mean")
    ax.set(xlabel="Generation", ylabel="Nodes", ylim=(0.5, top + 0.5))
    ax.legend(loc="upper left")
    return ax


def species(log: Log, ax: Axes | None = None) -> Axes:
    """Draw the members of each species by generation, stacked with the oldest at the bottom.

    :param log: A logbook with a `Recorder`'s records.
    :param ax: The axes to draw on. By default, new ones.
    :return: The axes.

    >>> from deap_neat import plots, study
    >>> log = []
    >>> watch = lambda population: log.append(plots.Recorder.of_packed(population))
    >>> result = study.run("Koza-1", "neat-GP", 0, population=50, generations=3, watch=watch)
    >>> plots.species(log).get_xlabel()
    'Generation'
    """
    [run] = _runs(log)
    if not run[0]["members"].size:
        raise ValueError("this run had no species")
    palette = pyplot.get_cmap(_PALETTE)(np.arange(_N_COLOURS))
    columns = [np.repeat(*record["members"]) for record in run]
    image = np.ones((max(map(len, columns)), len(columns), palette.shape[1]))
    for gen, ids in enumerate(columns):
        image[: len(ids), gen] = palette[ids % _N_COLOURS]
    ax = axes_or_new(ax)
    ax.imshow(image, aspect="auto", origin="lower", interpolation="nearest")
    ax.set(xlabel="Generation", ylabel="Individuals, by species")
    return ax


def curves(
    logs: Mapping[str, Log | Sequence[Log]], axes: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """Draw the best fitness and the mean size by generation, as medians with their quartiles.

    :param logs: For each label, a logbook with a `Recorder`'s records, or several. A run that ended
        early keeps its last values.
    :param axes: The two axes to draw on. By default, new ones.
    :return: The axes.

    >>> from deap_neat import plots
    >>> log = [{"best": 2.0, "mean_size": 1.0, "sizes": [0, 4]}]
    >>> [ax.get_ylabel() for ax in plots.curves({"neat-GP": log})]
    ['Best fitness', 'Mean nodes']
    """
    runs_by_label = {label: _runs(each) for label, each in logs.items()}
    if axes is None:
        axes = list(pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")[1])
    for ax, (key, title) in zip(axes, _CURVES.items(), strict=True):
        for label, runs in runs_by_label.items():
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
    """Draw a box for each method (the paper's Figures 6 to 8).

    Outliers are left out, as they are often enormous. A method's name tells how many of its values
    were not finite.

    :param samples: The values, by the name of their method.
    :param ax: The axes to draw on. By default, new ones.
    :param label: What the values are.
    :return: The axes.

    >>> from deap_neat import plots
    >>> plots.box_plots({"GP": [60, 75, 90], "neat-GP": [15, 20, 22]}, label="Nodes").get_ylabel()
    'Nodes'
    """
    names = []
    boxes = []
    for name, values in samples.items():
        boxes.append(np.compress(np.isfinite(values), values))
        n_left_out = len(values) - len(boxes[-1])
        names.append(f"{name} ({n_left_out} not finite)" if n_left_out else name)
    ax = axes_or_new(ax)
    ax.boxplot(boxes, showfliers=False, medianprops={"color": "tab:red"})
    ax.set_xticks(range(1, len(names) + 1), names, rotation=30, horizontalalignment="right")
    ax.set(ylabel=label)
    return ax
