"""Finding formulas that have a pole among the data, which new rows could fall into."""

import numpy as np
from scipy.spatial.distance import cdist

from deap_neat.kernels.jit import Array

#: A formula with a pole must have this many times less error than one without, to be preferred.
POLE_PENALTY = 2.0

_ROWS = 256
_NEIGHBOURS = 6
_HEAVY_TAILS = 15  # interquartile ranges: 1 / x spans more on 50 rows, and a normal sample 5
_GOOD_FIT = 0.2  # of a constant's error
_EXACT_FIT = 1e-5


def probe_points(X: Array, generator: np.random.Generator) -> Array:
    """Some rows, followed by points between each and its nearest neighbours. Those stay in the
    data's region, even if that is a thin curve."""
    rows = X[:_ROWS]
    spans = np.ptp(rows, axis=0)
    scaled = (rows - rows[0]) / np.where(spans > 0, spans, 1)
    distances = cdist(scaled, scaled, "sqeuclidean")
    last = min(_NEIGHBOURS, len(rows) - 1)
    neighbours = np.argpartition(distances, last, axis=1)[:, : last + 1]
    shares = generator.random((*neighbours.shape, 1))
    has_two_values = ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)
    steps = (rows[neighbours] - rows[:, None]) * np.where(has_two_values, 0, shares)
    return np.vstack((rows, (rows[:, None] + steps).reshape(-1, X.shape[1])))


def has_unseen_pole(outputs: Array, n_rows: int, relative_errors: Array) -> Array:
    """Whether each formula leaves its range on the rows by more than that range's width, between
    rows. A pole that the data itself shows does not count.

    :param outputs: Formulas x `probe_points`.
    :param n_rows: How many rows the data has.
    :param relative_errors: Each formula's error, over that of a constant.
    """
    on_rows = np.sort(outputs[:, : min(n_rows, _ROWS)], axis=1)
    quarter = on_rows.shape[1] // 4
    with np.errstate(all="ignore"):
        low = on_rows[:, 0]
        high = on_rows[:, -1]
        width = high - low + _EXACT_FIT * abs(high)
        is_tame = (outputs.min(axis=1) >= low - width) & (outputs.max(axis=1) <= high + width)
        has_heavy_tails = width > _HEAVY_TAILS * (on_rows[:, -1 - quarter] - on_rows[:, quarter])
    is_seen = relative_errors < np.where(has_heavy_tails, _GOOD_FIT, _EXACT_FIT)
    return np.asarray(~is_tame & ~is_seen)
