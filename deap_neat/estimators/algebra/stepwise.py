"""Forward selection for weighted least squares."""

import math

import numpy as np

from deap_neat.kernels.jit import Array

_COLLINEAR = 1e-10  # the share of a column that must be left once the chosen ones are taken out
_LOOK_AHEAD = 2  # prices by which a selection may fall behind the best one, before it ends


def _standardised(columns: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Weighted and centred columns of about unit size; their means; and their units."""
    means = shares @ columns
    units = np.abs(columns - means).max(axis=0)
    units[units == 0] = 1
    return (columns - means) / units * np.sqrt(shares)[:, None], means, units


def select(
    X: Array, y: Array, weights: Array, prices: Array, most: int
) -> tuple[float, dict[int, float]]:
    """Choose at most `most` columns, for the least sum of their prices and the logarithm of the
    error. Returns the offset, and the slope of each chosen column by its number."""
    table, means, units = _standardised(np.column_stack((X, y)), weights / weights.sum())
    left = table.copy()
    sizes = (table * table).sum(axis=0)
    chosen: list[int] = []
    costs = [0.0]
    while len(chosen) < min(most, len(y) // 2):
        squares = np.einsum("ij,ij->j", left, left)
        is_usable = squares > _COLLINEAR * sizes
        if not (is_usable[-1] and is_usable[:-1].any()):
            break
        gains = (left[:, -1] @ left[:, :-1]) ** 2 / np.where(is_usable, squares, np.inf)[:-1]
        remainders = np.maximum((squares[-1] - gains) / sizes[-1], _COLLINEAR)
        totals = 0.5 * np.log(remainders) + prices + prices[chosen].sum()
        best = int(np.where(is_usable[:-1], totals, math.inf).argmin())
        chosen.append(best)
        costs.append(totals[best])
        left -= np.outer(left[:, best], left[:, best] @ left / squares[best])
        if costs[-1] > min(costs) + _LOOK_AHEAD * prices[best]:
            break
    chosen = chosen[: np.argmin(costs)]
    slopes = np.linalg.lstsq(table[:, chosen], table[:, -1])[0] * units[-1] / units[chosen]
    offset = float(means[-1] - slopes @ means[chosen])
    return offset, dict(zip(chosen, slopes.tolist(), strict=True))
