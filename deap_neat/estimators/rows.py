"""Training data in a canonical form."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from deap_neat.kernels.hashing import GOLDEN
from deap_neat.kernels.jit import Array


def checked_weights(sample_weight: Any, n_rows: int) -> Array:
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


def canonical(X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct rows that have weight, with their total weights, in an order that looks random
    and depends on their values alone. So a weight of 2 and a repeated row give the same model."""
    keys = np.zeros(len(y), np.uint64)
    for column in (*X.T, y):
        keys = (keys ^ (column + 0.0).view(np.uint64)) * np.uint64(GOLDEN % 2**64)
        keys ^= keys >> np.uint64(29)
    order = np.argsort(keys)
    order = order[weights[order] > 0]
    X, y, weights = X[order], y[order], weights[order]
    is_new = np.append(True, (X[1:] != X[:-1]).any(axis=1) | (y[1:] != y[:-1]))
    if is_new.all():
        return X, y, weights
    return X[is_new], y[is_new], np.add.reduceat(weights, np.flatnonzero(is_new))


def units(matrix: Array) -> Array:
    """For each column, a power of ten that brings it near 1; or 1, if it is near enough."""
    with np.errstate(divide="ignore"):
        exponents = np.round(np.log10(np.abs(matrix).max(axis=0) / 3))
    return 10.0 ** np.where(
        np.isfinite(exponents) & (abs(exponents) > 0), exponents.clip(-300, 300), 0
    )
