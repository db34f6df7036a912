"""Formulas that linear least squares gives at once."""

import math

import numpy as np

from deap_neat.estimators.algebra.terms import Sum, Term, column
from deap_neat.kernels.jit import Array

_COLLINEAR = 1e-10  # the share of a column that must be left once the chosen ones are taken out


def _standardised(columns: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Weighted and centred columns of about unit size; their means; and their units."""
    means = shares @ columns
    units = np.abs(columns - means).max(axis=0)
    units[units == 0] = 1
    return (columns - means) / units * np.sqrt(shares)[:, None], means, units


def linear_formula(X: Array, y: Array, weights: Array, least_gain: float, most: int) -> Sum:
    """Forward selection of at most `most` columns. The last must lower the logarithm of the error
    by `least_gain`, and so must, on average, any run of columns that ends with it."""
    table, means, units = _standardised(np.column_stack((X, y)), weights / weights.sum())
    left = table.copy()
    sizes = (table * table).sum(axis=0)
    chosen: list[int] = []
    costs = [0.0]
    while len(chosen) < min(most, len(y) // 2):
        squares = (left * left).sum(axis=0)
        is_usable = squares > _COLLINEAR * sizes
        if not (is_usable[-1] and is_usable[:-1].any()):
            break
        gains = (left[:, -1] @ left) ** 2 / np.where(is_usable, squares, np.inf)
        best = int(np.where(is_usable, gains, -1)[:-1].argmax())
        chosen.append(best)
        left -= np.outer(left[:, best], left[:, best] @ left / squares[best])
        remainder = max(left[:, -1] @ left[:, -1] / sizes[-1], _COLLINEAR)
        costs.append(0.5 * math.log(remainder) + least_gain * len(chosen))
        if costs[-1] > min(costs) + 2 * least_gain:
            break
    chosen = chosen[: np.argmin(costs)]
    slopes = np.linalg.lstsq(table[:, chosen], table[:, -1])[0] * units[-1] / units[chosen]
    linear = (Term(slope, (column(k),)) for k, slope in zip(chosen, slopes.tolist(), strict=True))
    return Term(float(means[-1] - slopes @ means[chosen])), *linear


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
