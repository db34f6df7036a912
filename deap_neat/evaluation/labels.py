"""Class labels, and the columns of 0 and 1 that stand for them."""

import numbers
from typing import Any

import numpy as np

from deap_neat.evaluation.tables import as_matrix
from deap_neat.kernels.jit import Array

MAX_CLASSES = 1000  # each needs a tree, and a column as long as the data


def indicators_of(y: Any, classes: Array | None) -> tuple[Array, Array]:
    """The targets for a metric of classification, and the sorted labels.

    With two classes, the targets are 1 for the second. With more, there is a column for each class.
    A `y` of several columns holds a yes-or-no problem in each. Given `classes`, the labels must be
    among them.
    """
    labels = as_matrix(y, "y")
    if classes is None:
        classes = _classes_in(labels)
    matches = labels[..., None] == classes
    if not (is_known := matches.any(axis=2)).all():
        row, column = np.argwhere(~is_known)[0]
        raise ValueError(
            f"y must hold the labels {classes.tolist()}, but row {row} holds "
            f"{labels[row].tolist()[column]!r}"
        )
    return matches[..., 1] if len(classes) == 2 else matches[:, 0], classes


def _classes_in(labels: Array) -> Array:
    if labels.shape[1] != 1:
        return np.arange(2)
    column = labels[:, 0].tolist()
    distinct = dict.fromkeys(column)
    for label in distinct:
        if not _is_label(label):
            raise ValueError(
                f"classes are named by text or whole numbers, but row {column.index(label)} of y "
                f"holds {label!r}"
            )
    if set(distinct) <= {0, 1}:
        return np.array([0, 1], labels.dtype)
    if not 2 <= len(distinct) <= MAX_CLASSES:
        raise ValueError(f"y needs from 2 to {MAX_CLASSES} classes, but has {len(distinct)}")
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise ValueError("y has both text and numbers as labels")
    return np.array(sorted(distinct))


def _is_label(value: Any) -> bool:
    return isinstance(value, str | np.bool_) or (isinstance(value, numbers.Real) and not value % 1)
