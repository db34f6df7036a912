"""Formulas that linear least squares gives at once."""

import math

import numpy as np

from deap_neat.estimators.algebra.stepwise import select
from deap_neat.estimators.algebra.terms import Sum, Term, column
from deap_neat.kernels.jit import Array


def linear_formula(X: Array, y: Array, weights: Array, least_gain: float, most: int) -> Sum:
    """Of at most `most` columns, each of which lowers the logarithm of the error by `least_gain`
    on average."""
    offset, slopes = select(X, y, weights, np.full(X.shape[1], least_gain), most)
    return Term(offset), *(Term(slope, (column(k),)) for k, slope in slopes.items())


def power_law(X: Array, y: Array, columns: list[int]) -> Sum:
    """The product of powers of some positive columns that fits log |y| best."""
    is_usable = y != 0
    if not is_usable.any():
        return ()
    logs = np.log(X[is_usable][:, columns])
    targets = np.log(np.abs(y[is_usable]))
    means = logs.mean(axis=0)
    exponents = np.linalg.lstsq(logs - means, targets - targets.mean())[0]
    with np.errstate(over="ignore"):
        size = np.exp(targets.mean() - exponents @ means)
    factors = tuple(map(column, columns, exponents.tolist()))
    return (Term(math.copysign(size, np.sign(y).sum()), factors),)
