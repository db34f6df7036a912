"""Finding formulas that have a pole among the data, or run away just beyond it, where new rows
could fall."""

from typing import NamedTuple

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


class Probes(NamedTuple):
    """Points at which formulas are looked at, although y is not known there."""

    #: Some rows; then points between each and its nearest neighbours, which stay in the data's
    #: region even if that is a thin curve; and last, points between rows at random.
    within: Array
    #: Points on the far side of those rows from their neighbours, and up to as far away. New rows
    #: may well lie there. They keep a column's sign, if it has only one.
    beyond: Array


def probe_points(X: Array, generator: np.random.Generator) -> Probes:
    rows = X[:_ROWS]
    lows = rows.min(axis=0)
    highs = rows.max(axis=0)
    scaled = (rows - lows) / np.where(highs > lows, highs - lows, 1)
    last = min(_NEIGHBOURS, len(rows) - 1)
    neighbours = np.argpartition(cdist(scaled, scaled, "sqeuclidean"), last)[:, : last + 1]
    far_starts, far_ends = generator.integers(len(rows), size=(2, _FAR_PROBES))
    starts = rows[np.append(np.arange(len(rows)).repeat(last + 1), far_starts)]
    ends = rows[np.append(neighbours, far_ends)]
    has_two_values = ((rows == lows) | (rows == highs)).all(axis=0)
    steps = np.where(has_two_values, 0, generator.random((len(starts), 1))) * (ends - starts)
    beyond = (starts - steps)[:-_FAR_PROBES].clip(
        np.where(lows >= 0, lows / 2, -np.inf), np.where(highs <= 0, highs / 2, np.inf)
    )
    return Probes(np.vstack((rows, starts + steps)), beyond)


def runs_away(on_probes: Array, on_rows: Array) -> Array:
    """Whether each formula leaves its range on the rows by more than that range's width, or is
    undefined, at some probe. The arguments are formulas x points."""
    low = on_rows.min(axis=1)
    high = on_rows.max(axis=1)
    width = high - low + _EXACT_FIT * abs(high)
    is_tame = (on_probes.min(axis=1) >= low - width) & (on_probes.max(axis=1) <= high + width)
    return np.asarray(~is_tame)


def has_unseen_pole(outputs: Array, n_rows: int, relative_errors: Array) -> Array:
    """Whether each formula `runs_away` between rows. One that fits well is held to that only
    between neighbours, and not at all if its values on the rows show the pole already.

    :param outputs: Formulas x `Probes.within`.
    :param n_rows: How many rows the data has.
    :param relative_errors: Each formula's error, over that of a constant.
    """
    on_rows = np.sort(outputs[:, : min(n_rows, _ROWS)], axis=1)
    quarter = on_rows.shape[1] // 4
    middle = on_rows[:, -1 - quarter] - on_rows[:, quarter]
    has_heavy_tails = np.ptp(on_rows, axis=1) > _HEAVY_TAILS * middle
    is_tame_nearby = ~runs_away(outputs[:, :-_FAR_PROBES], on_rows)
    is_excused = (relative_errors < _EXACT_FIT) | (
        (relative_errors < _GOOD_FIT) & (has_heavy_tails | is_tame_nearby)
    )
    return np.asarray(runs_away(outputs, on_rows) & ~is_excused)
