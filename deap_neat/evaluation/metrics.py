"""Numeric metrics, as tails that reduce a program's outputs block by block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array


def absolute_error(tail: Tail, output: Ref, target: Ref, threshold: float) -> Ref:
    return tail.emit("abs", tail.emit("sub", output, target))


def misclassified(tail: Tail, output: Ref, target: Ref, threshold: float) -> Ref:
    wrong = tail.emit("ne", tail.emit("lt", tail.constant(threshold), output), target)
    return tail.emit("add", wrong, tail.emit("sub", output, output))  # NaN unless it is finite


def log_loss(tail: Tail, logit: Ref, target: Ref, threshold: float) -> Ref:
    """max(z, 0) - z y + log(1 + exp(-|z|)), which never overflows."""
    emit, size = tail.emit, tail.emit("abs", logit)
    soft = emit("log", emit("add", emit("exp", emit("neg", size)), tail.constant(1)))
    hard = emit("mul", emit("add", size, logit), tail.constant(0.5))
    return emit("add", emit("sub", hard, emit("mul", logit, target)), soft)


class Metric(NamedTuple):
    """`finish` takes the mean loss of each program and output, and each target's variance."""

    case_error: Callable[[Tail, Ref, Ref, float], Ref]
    finish: Callable[[Array, Array], Array]
    is_squared: bool = False  # the loss is the square of the case error
    maximised: bool = False
    is_binary: bool = False

    def add_loss(
        self, tail: Tail, output: Ref, target: Ref, weight: list[Ref], threshold: float
    ) -> None:
        if not self.is_squared:
            loss = self.case_error(tail, output, target, threshold)
            tail.total("sum_product" if weight else "sum", loss, *weight)
        elif weight:
            error = tail.emit("sub", output, target)
            tail.total("sum_weighted_product", error, error, *weight)
        else:
            tail.total("sum_squared_error", output, target)


def _mean(losses: Array, variances: Array) -> Array:
    return losses[:, 0] if losses.shape[1] == 1 else losses.mean(axis=1)


METRICS = {
    "rmse": Metric(absolute_error, lambda e, v: np.sqrt(_mean(e, v)), is_squared=True),
    "mse": Metric(absolute_error, _mean, is_squared=True),
    "mae": Metric(absolute_error, _mean),
    "r2": Metric(absolute_error, lambda e, v: 1 - _mean(e / v, v), is_squared=True, maximised=True),
    "error": Metric(misclassified, _mean, is_binary=True),
    "accuracy": Metric(misclassified, lambda e, v: 1 - _mean(e, v), maximised=True, is_binary=True),
    "log_loss": Metric(log_loss, _mean, is_binary=True),
}
