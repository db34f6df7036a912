"""Numeric metrics, as reductions that reduce a program's outputs block by block.

A new metric is a row of `METRICS`.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from deap_neat.machine.recipe import Ref
from deap_neat.machine.reduction import Reduction


def absolute_error(reduction: Reduction, output: Ref, target: Ref, threshold: float) -> Ref:
    return reduction.emit("abs", reduction.emit("sub", output, target))


def _nan_unless_finite(reduction: Reduction, value: Ref, output: Ref) -> Ref:
    return reduction.emit("add", value, reduction.emit("sub", output, output))


def misclassified(reduction: Reduction, output: Ref, target: Ref, threshold: float) -> Ref:
    is_second_class = reduction.emit("lt", reduction.constant(threshold), output)
    return _nan_unless_finite(reduction, reduction.emit("ne", is_second_class, target), output)


def log_loss(reduction: Reduction, logit: Ref, target: Ref, threshold: float) -> Ref:
    """max(z, 0) - z y + log(1 + exp(-|z|)), which never overflows."""
    emit = reduction.emit
    size = emit("abs", logit)
    soft = emit("log", emit("add", emit("exp", emit("neg", size)), reduction.constant(1)))
    hard = emit("mul", emit("add", size, logit), reduction.constant(0.5))
    return emit("add", emit("sub", hard, emit("mul", logit, target)), soft)


def _winner(reduction: Reduction, outputs: list[Ref], indicators: list[Ref]) -> tuple[Ref, Ref]:
    """The greatest output, and the indicator of the first class that has it."""
    greatest = outputs[0]
    is_right = indicators[0]
    for output, indicator in zip(outputs[1:], indicators[1:], strict=True):
        is_greater = reduction.emit("lt", greatest, output)
        greatest = reduction.emit("select", is_greater, output, greatest)
        is_right = reduction.emit("select", is_greater, indicator, is_right)
    return greatest, is_right


def misclassified_among(reduction: Reduction, outputs: list[Ref], indicators: list[Ref]) -> Ref:
    _, is_right = _winner(reduction, outputs, indicators)
    is_wrong = reduction.emit("sub", reduction.constant(1), is_right)
    for output in outputs:
        is_wrong = _nan_unless_finite(reduction, is_wrong, output)
    return is_wrong


def softmax_loss(reduction: Reduction, logits: list[Ref], indicators: list[Ref]) -> Ref:
    """log(sum(exp(z))) less the true class's z. Shifted by the greatest z, it never overflows."""
    greatest, _ = _winner(reduction, logits, indicators)
    shifted = [reduction.emit("sub", logit, greatest) for logit in logits]
    add = functools.partial(reduction.emit, "add")
    normaliser = functools.reduce(add, [reduction.emit("exp", logit) for logit in shifted])
    products = [reduction.emit("mul", *pair) for pair in zip(shifted, indicators, strict=True)]
    return reduction.emit("sub", reduction.emit("log", normaliser), functools.reduce(add, products))


class Metric(NamedTuple):
    """How to judge a program's outputs."""

    #: The error of one output in one case, given the reduction, the output, its target, and the
    #: threshold between two classes.
    case_error: Callable[[Reduction, Ref, Ref, float], Ref]
    is_squared: bool = False  # the loss is the square of the case error, and else that itself
    is_relative: bool = False  # each output's mean loss is divided by the variance of its target
    is_rooted: bool = False  # the square root is taken of the mean over the outputs
    maximised: bool = False  # the metric is 1 less that mean
    #: For a metric of classification: the error in one case, given an output and an indicator for
    #: each class.
    class_error: Callable[[Reduction, list[Ref], list[Ref]], Ref] | None = None


METRICS = {
    "rmse": Metric(absolute_error, is_squared=True, is_rooted=True),
    "mse": Metric(absolute_error, is_squared=True),
    "mae": Metric(absolute_error),
    "r2": Metric(absolute_error, is_squared=True, is_relative=True, maximised=True),
    "error": Metric(misclassified, class_error=misclassified_among),
    "accuracy": Metric(misclassified, maximised=True, class_error=misclassified_among),
    "log_loss": Metric(log_loss, class_error=softmax_loss),
}
