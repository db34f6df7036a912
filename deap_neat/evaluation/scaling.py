"""Linear scaling (Keijzer 2003): the least-squares line from a program's output to the target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.machine.programs import Programs
from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array

_CANCELLATION = 1e-4  # a difference smaller than this share of its terms is computed another way


class Lines(NamedTuple):
    """Programs x outputs. `mse` is NaN where the moments do not give it accurately."""

    offsets: Array
    slopes: Array
    mse: Array

    @property
    def parameters(self) -> Array:
        """For `scaled`."""
        return np.hstack((self.offsets, self.slopes))


def scaled(tail: Tail, k: int) -> Ref:
    product = tail.emit("mul", tail.results[k], tail.parameter(len(tail.results) + k))
    return tail.emit("add", product, tail.parameter(k))


def add_moments(tail: Tail, output: Ref, target: Ref, weight: list[Ref]) -> None:
    tail.total("sum_product" if weight else "sum", output, *weight)
    for other in output, target:
        tail.total("sum_weighted_product" if weight else "sum_product", output, other, *weight)


def fit_lines(
    programs: Programs, moments: Callable[..., Array], means: Array, variances: Array, eps: float
) -> Lines:
    """`moments(programs, *pivots)` gives the means of p, p p and p y, for p less the pivots."""
    mean, square, product = moments(programs)
    variance, covariance = square - mean * mean, product - mean * means
    is_accurate = variance > _CANCELLATION * square
    if len(again := np.flatnonzero((~is_accurate & np.isfinite(square)).any(axis=1))):
        shift, square[again], product[again] = moments(programs.take(again), mean[again])
        variance[again], covariance[again] = (
            square[again] - shift * shift,
            product[again] - shift * means,
        )
    is_constant = variance <= (4 * eps * mean) ** 2  # all that varies is rounding error
    slopes = np.where(is_constant, 0, covariance / variance)
    slopes[~np.isfinite(mean + square + product).all(axis=1)] = np.nan  # such a run stops early
    mse = variances - slopes * covariance
    is_accurate &= mse > _CANCELLATION * (variances + _CANCELLATION * means * means)
    mse = np.where(is_accurate | is_constant, mse, np.nan)
    return Lines(means - slopes * mean, slopes, np.where(np.isnan(slopes), np.inf, mse))
