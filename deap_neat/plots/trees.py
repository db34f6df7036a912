"""Drawings of trees."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from deap_neat.kernels.jit import Array
from deap_neat.neat.distance import shared_nodes
from deap_neat.plots.axes import axes_or_new
from deap_neat.toolbox.single_operators import distance
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Node

_MARKED_COLOUR = "#ffd27f"
_PLAIN_COLOUR = "#e8eef4"
_INCHES_A_NODE = 0.6
_SMALLEST_INCHES = 3, 2
_LARGEST_INCHES = 60, 40
_TITLE_INCHES = 0.4


def _label(node: Node) -> str:
    value = node.name if node.arity else node.value
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _figure_size(individual: Individual) -> tuple[float, float]:
    forest = packing.read_shapes([individual])
    n_leaves = np.count_nonzero(forest.nodes["arity"] == 0)
    inches = _INCHES_A_NODE * np.array([n_leaves, forest.depths[0]])
    width, height = inches.clip(_SMALLEST_INCHES, _LARGEST_INCHES)
    return width, height


def _children_of(nodes: Array, parent: int) -> list[int]:
    children = [parent + 1]
    while len(children) < nodes["arity"][parent]:
        children.append(children[-1] + nodes["span"][children[-1]])
    return children


def tree(individual: Individual, ax: Axes | None = None, marked: Collection[int] = ()) -> Axes:
    """Draw a tree, or a list of them side by side.

    :param individual: A tree, or a list of trees.
    :param ax: The axes to draw on. By default, new ones.
    :param marked: The positions, in prefix order, of nodes that are to stand out.
    :return: The axes.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> from deap_neat import plots
    >>> ax = plots.tree(gp.PrimitiveTree.from_string("sin(x0)", dn.primitives.koza_set(1)))
    >>> [text.get_text() for text in ax.texts]
    ['sin', 'x0']
    """
    nodes = packing.read_shapes([individual]).nodes
    xs = np.cumsum(nodes["arity"] == 0).astype(float)  # leaves stand one apart
    ys = -nodes["level"]
    edges = []
    for i in np.flatnonzero(nodes["arity"])[::-1].tolist():
        children = _children_of(nodes, i)
        xs[i] = (xs[children[0]] + xs[children[-1]]) / 2
        edges += [[(xs[i], ys[i]), (xs[child], ys[child])] for child in children]
    ax = axes_or_new(ax, _figure_size(individual))
    ax.add_collection(LineCollection(edges, colors="grey", linewidths=1))
    for i, node in enumerate(node for each in packing.trees_of(individual) for node in each):
        colour = _MARKED_COLOUR if i in marked else _PLAIN_COLOUR
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "grey"}
        ax.text(
            xs[i], ys[i], _label(node), ha="center", va="center", size=9, bbox=box, parse_math=False
        )
    ax.set(xlim=(0.4, xs.max() + 0.6), ylim=(ys.min() - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def shared_structure(
    ind1: Individual, ind2: Individual, axes: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """Draw two individuals, with the structure that they share marked (the paper's Figure 4).

    :param ind1: A tree, or a list of trees.
    :param ind2: Another, with as many trees.
    :param axes: The two axes to draw on. By default, new ones, under the individuals' distance.
    :return: The axes.

    >>> import deap_neat as dn
    >>> from deap_neat import plots
    >>> pset = dn.primitives.koza_set(1)
    >>> len(plots.shared_structure(dn.genNeat(pset), dn.genNeat(pset)))
    2
    """
    pair = packing.read_shapes([ind1, ind2])
    if axes is None:
        widths, heights = zip(_figure_size(ind1), _figure_size(ind2), strict=True)
        size = sum(widths), max(heights) + _TITLE_INCHES
        figure, both = pyplot.subplots(
            1, 2, figsize=size, width_ratios=widths, layout="constrained"
        )
        figure.suptitle(f"Distance {distance(ind1, ind2):.3f}")
        axes = list(both)
    for individual, ax, marked in zip((ind1, ind2), axes, shared_nodes(pair), strict=True):
        tree(individual, ax, marked).set_ylim(-pair.depths.max() - 0.5, -0.5)
    return axes
