"""Numeric metrics, as tails that reduce a program's outputs block by block.

A new metric is a row of `METRICS`.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array


def absolute_error(tail: Tail, output: Ref, target: Ref, threshold: float) -> Ref:
    return tail.emit("abs", tail.emit("sub", output, target))


def _nan_unless_finite(tail: Tail, value: Ref, output: Ref) -> Ref:
    return tail.emit("add", value, tail.emit("sub", output, output))


def misclassified(tail: Tail, output: Ref, target: Ref, threshold: float) -> Ref:
    is_second_class = tail.emit("lt", tail.constant(threshold), output)
    return _nan_unless_finite(tail, tail.emit("ne", is_second_class, target), output)


def log_loss(tail: Tail, logit: Ref, target: Ref, threshold: float) -> Ref:
    """max(z, 0) - z y + log(1 + exp(-|z|)), which never overflows."""
    emit = tail.emit
    size = emit("abs", logit)
    soft = emit("log", emit("add", emit("exp", emit("neg", size)), tail.constant(1)))
    hard = emit("mul", emit("add", size, logit), tail.constant(0.5))
    return emit("add", emit("sub", hard, emit("mul", logit, target)), soft)


def _winner(tail: Tail, outputs: list[Ref], indicators: list[Ref]) -> tuple[Ref, Ref]:
    """The greatest output, and the indicator of the first class that has it."""
    greatest = outputs[0]
    is_right = indicators[0]
    for output, indicator in zip(outputs[1:], indicators[1:], strict=True):
        is_greater = tail.emit("lt", greatest, output)
        greatest = tail.emit("select", is_greater, output, greatest)
        is_right = tail.emit("select", is_greater, indicator, is_right)
    return greatest, is_right


def misclassified_among(tail: Tail, outputs: list[Ref], indicators: list[Ref]) -> Ref:
    _, is_right = _winner(tail, outputs, indicators)
    is_wrong = tail.emit("sub", tail.constant(1), is_right)
    for output in outputs:
        is_wrong = _nan_unless_finite(tail, is_wrong, output)
    return is_wrong


def softmax_loss(tail: Tail, logits: list[Ref], indicators: list[Ref]) -> Ref:
    """log(sum(exp(z))) less the true class's z. Shifted by the greatest z, it never overflows."""
    greatest, _ = _winner(tail, logits, indicators)
    shifted = [tail.emit("sub", logit, greatest) for logit in logits]
    add = functools.partial(tail.emit, "add")
    normaliser = functools.reduce(add, [tail.emit("exp", logit) for logit in shifted])
    products = [tail.emit("mul", *pair) for pair in zip(shifted, indicators, strict=True)]
    return tail.emit("sub", tail.emit("log", normaliser), functools.reduce(add, products))


class Metric(NamedTuple):
    """How to judge a program's outputs."""

    #: The error of one output in one case, given the tail, the output, its target, and the
    #: threshold between two classes.
    case_error: Callable[[Tail, Ref, Ref, float], Ref]
    #: The metric, given programs x outputs of mean losses, and the variance of each target.
    finish: Callable[[Array, Array], Array]
    is_squared: bool = False  # the loss is the square of the case error, and else that itself
    maximised: bool = False
    #: For a metric of classification: the error in one case, given an output and an indicator for
    #: each class.
    class_error: Callable[[Tail, list[Ref], list[Ref]], Ref] | None = None


def _mean(losses: Array, variances: Array) -> Array:
    return losses[:, 0] if losses.shape[1] == 1 else losses.mean(axis=1)


def _root_of_mean(losses: Array, variances: Array) -> Array:
    return np.sqrt(_mean(losses, variances))


def _share_explained(losses: Array, variances: Array) -> Array:
    return 1 - _mean(losses / variances, variances)


def _share_right(losses: Array, variances: Array) -> Array:
    return 1 - _mean(losses, variances)


METRICS = {
    "rmse": Metric(absolute_error, _root_of_mean, is_squared=True),
    "mse": Metric(absolute_error, _mean, is_squared=True),
    "mae": Metric(absolute_error, _mean),
    "r2": Metric(absolute_error, _share_explained, is_squared=True, maximised=True),
    "error": Metric(misclassified, _mean, class_error=misclassified_among),
    "accuracy": Metric(
        misclassified, _share_right, maximised=True, class_error=misclassified_among
    ),
    "log_loss": Metric(log_loss, _mean, class_error=softmax_loss),
}
