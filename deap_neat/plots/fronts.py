"""The trade-off between two objectives."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from deap_neat.neat.pareto import fronts_of
from deap_neat.plots.axes import axes_or_new
from deap_neat.toolbox import fitness
from deap_neat.toolbox.individuals import sizes_of
from deap_neat.trees.deap_types import Individual


def front(
    individuals: Iterable[Individual], ax: Axes | None = None, labels: tuple[str, str] | None = None
) -> Axes:
    """Draw the Pareto front of the first objective, upwards, against the second.

    With one objective, the second is the number of nodes. Dominated individuals are grey, and those
    whose fitness is not finite are left out.

    :param individuals: An evaluated population, or a `ParetoFront`.
    :param ax: The axes to draw on. By default, new ones.
    :param labels: The names of the first and the second objective.
    :return: The axes.

    >>> from deap import base, gp
    >>> import deap_neat as dn
    >>> from deap_neat import plots
    >>> class Error(base.Fitness):
    ...     weights = (-1.0,)
    >>> tree = gp.PrimitiveTree.from_string("sin(x0)", dn.primitives.koza_set(1))
    >>> tree.fitness = Error((0.5,))
    >>> plots.front([tree]).lines[0].get_xydata().tolist()
    [[2.0, 0.5]]
    """
    members = list(individuals)
    if not members:
        raise ValueError("there are no individuals to draw")
    costs = fitness.costs_of(members)[:, :2]
    values = -costs / fitness.weights_of(members[0].fitness)[:2]
    sizes = sizes_of(members)
    if costs.shape[1] == 1:
        costs = np.column_stack((costs, sizes))
        values = np.column_stack((values, sizes))
    if labels is None:
        labels = "Fitness", "Nodes" if np.allclose(values[:, 1], sizes) else "Second objective"
    is_finite = np.isfinite(values).all(axis=1)
    is_on_front = is_finite & (fronts_of(costs) == 0)
    points = values[is_on_front][np.argsort(costs[is_on_front, 1], kind="stable")]

    ax = axes_or_new(ax)
    ax.step(points[:, 1], points[:, 0], "o-", where="post", color="tab:red")
    limits = ax.get_ylim()  # dominated individuals are often enormously worse
    dominated = values[is_finite & ~is_on_front]
    ax.scatter(dominated[:, 1], dominated[:, 0], s=8, color="lightgrey")
    ax.set(ylabel=labels[0], xlabel=labels[1], ylim=limits)
    return ax
