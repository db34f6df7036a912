"""Training data in a canonical form."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from deap_neat.kernels.hashing import GOLDEN
from deap_neat.kernels.jit import Array

_TYPICAL_LARGEST = 3  # so that columns whose largest value is from 1 to 9 stay as they are
_LARGEST_EXPONENT = 300


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, for {n_rows} rows")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample weights must not be negative, or all zero")
    return weights


class Rows(NamedTuple):
    X: Array
    y: Array
    weights: Array


def shuffled(X: Array, y: Array, weights: Array) -> Rows:
    """The rows that have weight, in a random-looking order that depends only on their values."""
    keys = np.zeros(len(y), np.uint64)
    for column in (*X.T, y):
        keys = (keys ^ (column + 0.0).view(np.uint64)) * np.uint64(GOLDEN % 2**64)
        keys ^= keys >> np.uint64(29)
    order = np.argsort(keys)
    order = order[weights[order] > 0]
    return Rows(X[order], y[order], weights[order])


def merged(rows: Rows) -> Rows:
    """The distinct ones of some `shuffled` rows, with their total weights. So a weight of 2 and a
    repeated row give the same model."""
    X, y, weights = rows
    is_new = np.append(True, (X[1:] != X[:-1]).any(axis=1) | (y[1:] != y[:-1]))
    if is_new.all():
        return rows
    return Rows(X[is_new], y[is_new], np.add.reduceat(weights, np.flatnonzero(is_new)))


def units(matrix: Array) -> Array:
    """For each column, the power of ten that brings its largest value nearest to 3."""
    with np.errstate(divide="ignore"):
        exponents = np.round(np.log10(np.abs(matrix).max(axis=0) / _TYPICAL_LARGEST))
    exponents = np.nan_to_num(exponents, neginf=0).clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    return np.asarray(10.0**exponents)
