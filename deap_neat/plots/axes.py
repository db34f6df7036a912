"""Where a plot is drawn."""

from matplotlib import pyplot
from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None, inches: tuple[float, float] = (6, 4)) -> Axes:
    return ax or pyplot.subplots(figsize=inches, layout="constrained")[1]
