"""Pictures of runs and of trees. Needs matplotlib: the `plots` extra.

Each function draws on the axes it is given, or on new ones, and returns them.
"""

from deap_neat.plots.fronts import front
from deap_neat.plots.runs import Recorder, box_plots, curves, size_distribution, species
from deap_neat.plots.trees import shared_structure, tree

__all__ = [
    "Recorder",
    "box_plots",
    "curves",
    "front",
    "shared_structure",
    "size_distribution",
    "species",
    "tree",
]
