"""Linear scaling (Keijzer 2003): the least-squares line from a program's output to the target."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.scorers.base import Batch
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.machine.recipe import Ref
from deap_neat.machine.reduction import Reduction

_CANCELLATION = 1e-4  # a difference smaller than this share of its terms is computed another way
_N_MOMENTS = 3  # of each output p, whose target is y: the means of p, p p and p y
_MEAN, _SQUARE, _PRODUCT = range(_N_MOMENTS)


class Targets(NamedTuple):
    """What a line depends on, besides a program's moments."""

    means: Array
    variances: Array
    eps: float  # the precision of the outputs


class Lines(NamedTuple):
    """A line for each output of each program."""

    parameters: Array  # for `scaled`: each program's offsets, and then its slopes
    mse: Array  # programs x outputs; NaN where the moments do not give it accurately

    @classmethod
    def empty(cls, n_programs: int, targets: Targets) -> Lines:
        n_outputs = len(targets.means)
        return cls(np.empty((n_programs, 2 * n_outputs)), np.empty((n_programs, n_outputs)))


def scaled(reduction: Reduction, k: int) -> Ref:
    product = reduction.emit(
        "mul", reduction.results[k], reduction.parameter(len(reduction.results) + k)
    )
    return reduction.emit("add", product, reduction.parameter(k))


def add_moments(reduction: Reduction, output: Ref, target: Ref, weight: list[Ref]) -> None:
    reduction.total("sum_product" if weight else "sum", output, *weight)
    for other in output, target:
        reduction.total("sum_weighted_product" if weight else "sum_product", output, other, *weight)


def fit_lines(batch: Batch, moments: Callable[..., Array], targets: Targets) -> Lines:
    """`moments(batch, *pivots)` gives a row of the means of `add_moments` for each program, of
    its outputs less the pivots."""
    plain = moments(batch)
    shifted = plain
    cancel = np.empty(len(plain), bool)
    pivots = np.empty((len(plain), len(targets.means)))
    _find_cancellations(plain, cancel, pivots)
    if cancel.any():
        again = np.flatnonzero(cancel)
        shifted = plain.copy()
        shifted[again] = moments(batch.take(again), pivots[again])
    lines = Lines.empty(len(plain), targets)
    _fit_lines(plain, shifted, targets, lines)
    return lines


@helper
def _is_accurate(moments: Array, k: int) -> bool:
    """Whether the moments give the variance of output k."""
    mean = moments[_N_MOMENTS * k + _MEAN]
    square = moments[_N_MOMENTS * k + _SQUARE]
    return bool(square - mean * mean > _CANCELLATION * square)


@helper
def _needs_pivots(moments: Array) -> bool:
    """Whether a program's moments have to be taken again, around its means."""
    for k in range(len(moments) // _N_MOMENTS):
        if not _is_accurate(moments, k) and np.isfinite(moments[_N_MOMENTS * k + _SQUARE]):
            return True
    return False


@helper
def _fill_pivots(moments: Array, pivots: Array) -> None:
    """A program's pivots are its outputs' means."""
    for k in range(len(pivots)):
        pivots[k] = moments[_N_MOMENTS * k + _MEAN]


@helper
def _fit_program(
    plain: Array, shifted: Array, targets: Targets, lines: Lines, program: int
) -> None:
    """Fill in a program's row of `lines`. `shifted` are its moments around any pivots."""
    is_finite = True  # if not, its run has stopped early
    for k in range(len(targets.means)):
        first = _N_MOMENTS * k
        total = plain[first + _MEAN] + shifted[first + _SQUARE] + shifted[first + _PRODUCT]
        is_finite &= math.isfinite(total)
    for k in range(len(targets.means)):
        first = _N_MOMENTS * k
        mean = plain[first + _MEAN]
        shift = shifted[first + _MEAN]
        variance = shifted[first + _SQUARE] - shift * shift
        covariance = shifted[first + _PRODUCT] - shift * targets.means[k]
        is_constant = variance <= (4 * targets.eps * mean) ** 2  # only rounding error varies
        slope = (0.0 if is_constant else covariance / variance) if is_finite else math.nan
        mse = targets.variances[k] - slope * covariance
        scale = targets.variances[k] + _CANCELLATION * targets.means[k] * targets.means[k]
        if not (is_constant or (_is_accurate(plain, k) and mse > _CANCELLATION * scale)):
            mse = math.nan
        lines.parameters[program, k] = targets.means[k] - slope * mean
        lines.parameters[program, len(targets.means) + k] = slope
        lines.mse[program, k] = math.inf if math.isnan(slope) else mse


@kernel
def _find_cancellations(moments: Array, cancel: Array, pivots: Array) -> None:
    for program in range(len(cancel)):
        cancel[program] = _needs_pivots(moments[program])
        _fill_pivots(moments[program], pivots[program])


@kernel
def _fit_lines(plain: Array, shifted: Array, targets: Targets, lines: Lines) -> None:
    for program in range(len(plain)):
        _fit_program(plain[program], shifted[program], targets, lines, program)
