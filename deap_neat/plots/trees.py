"""Drawings of trees."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from deap_neat.neat.distance import shared_nodes
from deap_neat.plots.runs import axes_or_new
from deap_neat.toolbox.genetic import distance
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, Node

_MARKED, _PLAIN = "#ffd27f", "#e8eef4"


def _label(node: Node) -> str:
    value = node.name if node.arity else node.value
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _figure_size(individual: Individual) -> tuple[float, float]:
    forest = packing.read_labelled([individual], None)
    n_leaves = np.count_nonzero(forest.nodes["arity"] == 0)
    return min(max(0.6 * n_leaves, 3), 60), min(max(0.6 * forest.depths[0], 2), 40)


def tree(individual: Individual, ax: Axes | None = None, marked: Collection[int] = ()) -> Axes:
    """A tree, or a list of them side by side. The nodes at the `marked` positions stand out."""
    ax, nodes = (
        axes_or_new(ax, _figure_size(individual)),
        packing.read_labelled([individual], None).nodes,
    )
    xs, ys, edges = np.cumsum(nodes["arity"] == 0).astype(float), -nodes["level"], []
    for i in np.flatnonzero(nodes["arity"])[::-1]:  # a node stands midway over its children
        children = [i + 1]
        while len(children) < nodes["arity"][i]:
            children.append(children[-1] + nodes["span"][children[-1]])
        xs[i] = (xs[children[0]] + xs[children[-1]]) / 2
        edges += [[(xs[i], ys[i]), (xs[child], ys[child])] for child in children]
    ax.add_collection(LineCollection(edges, colors="grey", linewidths=1))
    for i, node in enumerate(node for each in packing.trees_of(individual) for node in each):
        box = {
            "boxstyle": "round",
            "facecolor": _MARKED if i in marked else _PLAIN,
            "edgecolor": "grey",
        }
        ax.text(
            xs[i], ys[i], _label(node), ha="center", va="center", size=9, bbox=box, parse_math=False
        )
    ax.set(xlim=(0.4, xs.max() + 0.6), ylim=(ys.min() - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def shared_structure(
    ind1: Individual, ind2: Individual, axes: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """Two individuals, with the structure that they share marked (the paper's Figure 4)."""
    pair = packing.read_labelled([ind1, ind2], None)
    if axes is None:
        widths, heights = zip(_figure_size(ind1), _figure_size(ind2), strict=True)
        size = sum(widths), max(heights) + 0.4
        figure, both = pyplot.subplots(
            1, 2, figsize=size, width_ratios=widths, layout="constrained"
        )
        figure.suptitle(f"Distance {distance(ind1, ind2):.3f}")
        axes = list(both)
    for individual, ax, marked in zip((ind1, ind2), axes, shared_nodes(pair), strict=True):
        tree(individual, ax, marked).set_ylim(-pair.depths.max() - 0.5, -0.5)
    return axes
