"""From the totals of a program's reduction to its metric."""

import math
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, helper, kernel


class Summary(NamedTuple):
    """A metric in terms of *losses*, which are the reduction's totals over `weight`.

    Its error is the sum of the losses, each over its scale, divided by `n_averaged`. A metric that
    is not finite becomes infinitely bad.
    """

    weight: float
    scales: Array
    n_averaged: int = 1
    is_rooted: bool = False  # the square root of the error is taken
    maximised: bool = False  # the metric is `best` less the error, and else the error itself
    best: float = 1.0


@helper
def metric_of(summary: Summary, losses: Array) -> float:
    error = 0.0
    for k in range(len(losses)):
        error += losses[k] / summary.scales[k]
    error /= summary.n_averaged
    if summary.is_rooted:
        error = np.sqrt(error)
    if not np.isfinite(error):
        error = math.inf
    return summary.best - error if summary.maximised else error


def metrics_of(summary: Summary, losses: Array) -> Array:
    """The metric of each program, given programs x losses."""
    metrics = np.empty(len(losses))
    _fill_metrics(summary, np.ascontiguousarray(losses), metrics)
    return metrics


@kernel
def _fill_metrics(summary: Summary, losses: Array, metrics: Array) -> None:
    for program in range(len(metrics)):
        metrics[program] = metric_of(summary, losses[program])
