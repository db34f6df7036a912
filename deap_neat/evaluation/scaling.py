"""Linear scaling (Keijzer 2003): the least-squares line from a program's output to the target."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.machine.programs import Programs
from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array, helper, kernel

_CANCELLATION = 1e-4  # a difference smaller than this share of its terms is computed another way
_N_MOMENTS = 3  # of each output p, whose target is y: the means of p, p p and p y
_MEAN, _SQUARE, _PRODUCT = range(_N_MOMENTS)


class Targets(NamedTuple):
    """What a line depends on, besides a program's moments."""

    means: Array
    variances: Array
    eps: float  # the precision of the outputs


#: Stands for no linear scaling.
NO_TARGETS = Targets(np.empty(0), np.empty(0), 0.0)


class Lines(NamedTuple):
    """Programs x outputs. `mse` is NaN where the moments do not give it accurately."""

    offsets: Array
    slopes: Array
    mse: Array

    @classmethod
    def empty(cls, n_programs: int, targets: Targets) -> "Lines":
        return cls(*np.empty((3, n_programs, len(targets.means))))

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


def fit_lines(programs: Programs, moments: Callable[..., Array], targets: Targets) -> Lines:
    """`moments(programs, *pivots)` gives a row of the means of `add_moments` for each program, of
    its outputs less the pivots."""
    plain = moments(programs)
    shifted = plain
    cancel = np.empty(len(plain), bool)
    _find_cancellations(plain, cancel)
    if cancel.any():
        again = np.flatnonzero(cancel)
        shifted = plain.copy()
        shifted[again] = moments(programs.take(again), plain[again, _MEAN::_N_MOMENTS].copy())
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
def needs_pivots(moments: Array) -> bool:
    """Whether a program's moments have to be taken again, around its means."""
    for k in range(len(moments) // _N_MOMENTS):
        if not _is_accurate(moments, k) and np.isfinite(moments[_N_MOMENTS * k + _SQUARE]):
            return True
    return False


@helper
def fit_program(plain: Array, shifted: Array, targets: Targets, lines: Lines, program: int) -> None:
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
        lines.offsets[program, k] = targets.means[k] - slope * mean
        lines.slopes[program, k] = slope
        lines.mse[program, k] = math.inf if math.isnan(slope) else mse


@kernel
def _find_cancellations(moments: Array, cancel: Array) -> None:
    for program in range(len(cancel)):
        cancel[program] = needs_pivots(moments[program])


@kernel
def _fit_lines(plain: Array, shifted: Array, targets: Targets, lines: Lines) -> None:
    for program in range(len(plain)):
        fit_program(plain[program], shifted[program], targets, lines, program)
