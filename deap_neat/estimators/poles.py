"""Finding formulas that have a pole among the data, which new rows could fall into."""

import numpy as np
from scipy.spatial.distance import cdist

from deap_neat.kernels.jit import Array

#: A formula with a pole must have this many times less error than one without, to be preferred.
POLE_PENALTY = 2.0

_ROWS = 256
_NEIGHBOURS = 4
_FAR_PROBES = 1024
_HEAVY_TAILS = 15  # interquartile ranges: 1 / x spans more on 50 rows, and a normal sample 5
# Errors, as shares of a constant's.
_GOOD_FIT = 0.2
_EXACT_FIT = 1e-5


def probe_points(X: Array, generator: np.random.Generator) -> Array:
    """Some rows; then points between each and its nearest neighbours, which stay in the data's
    region even if that is a thin curve; and last, points between rows at random."""
    rows = X[:_ROWS]
    spans = np.ptp(rows, axis=0)
    scaled = (rows - rows[0]) / np.where(spans > 0, spans, 1)
    last = min(_NEIGHBOURS, len(rows) - 1)
    neighbours = np.argpartition(cdist(scaled, scaled, "sqeuclidean"), last)[:, : last + 1]
    far_starts, far_ends = generator.integers(len(rows), size=(2, _FAR_PROBES))
    starts = rows[np.append(np.arange(len(rows)).repeat(last + 1), far_starts)]
    ends = rows[np.append(neighbours, far_ends)]
    has_two_values = ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)
    shares = np.where(has_two_values, 0, generator.random((len(starts), 1)))
    return np.vstack((rows, starts + shares * (ends - starts)))


def has_unseen_pole(outputs: Array, n_rows: int, relative_errors: Array) -> Array:
    """Whether each formula leaves its range on the rows by more than that range's width, between
    rows. One that fits well is held to that only between neighbours, and not at all if its values
    on the rows show the pole already.

    :param outputs: Formulas x `probe_points`.
    :param n_rows: How many rows the data has.
    :param relative_errors: Each formula's error, over that of a constant.
    """
    on_rows = np.sort(outputs[:, : min(n_rows, _ROWS)], axis=1)
    low = on_rows[:, 0]
    high = on_rows[:, -1]
    width = high - low + _EXACT_FIT * abs(high)
    quarter = on_rows.shape[1] // 4
    has_heavy_tails = width > _HEAVY_TAILS * (on_rows[:, -1 - quarter] - on_rows[:, quarter])

    def is_tame(values: Array) -> Array:
        return np.asarray(
            (values.min(axis=1) >= low - width) & (values.max(axis=1) <= high + width)
        )

    is_excused = (relative_errors < _EXACT_FIT) | (
        (relative_errors < _GOOD_FIT) & (has_heavy_tails | is_tame(outputs[:, :-_FAR_PROBES]))
    )
    return np.asarray(~is_tame(outputs) & ~is_excused)
