"""Numeric metrics, as tails that reduce a program's outputs block by block.

A new metric is a row of `METRICS`.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.machine.tail import Tail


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
    is_squared: bool = False  # the loss is the square of the case error, and else that itself
    is_relative: bool = False  # each output's mean loss is divided by the variance of its target
    is_rooted: bool = False  # the square root is taken of the mean over the outputs
    maximised: bool = False  # the metric is 1 less that mean
    #: For a metric of classification: the error in one case, given an output and an indicator for
    #: each class.
    class_error: Callable[[Tail, list[Ref], list[Ref]], Ref] | None = None


METRICS = {
    "rmse": Metric(absolute_error, is_squared=True, is_rooted=True),
    "mse": Metric(absolute_error, is_squared=True),
    "mae": Metric(absolute_error),
    "r2": Metric(absolute_error, is_squared=True, is_relative=True, maximised=True),
    "error": Metric(misclassified, class_error=misclassified_among),
    "accuracy": Metric(misclassified, maximised=True, class_error=misclassified_among),
    "log_loss": Metric(log_loss, class_error=softmax_loss),
}
