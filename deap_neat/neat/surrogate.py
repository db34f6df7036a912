"""Guessing a tree's standing from those of the evaluated trees that behave most like it.

The idea is Hildebrandt and Branke's (2015). A tree's outputs on a sample of calls are described in
two ways. An output's *rank* among those of its run of calls is all that counts where a simulator
takes the best of some options. Its *level* among other trees' outputs counts where it uses the
value. Distances are sums of whole numbers, and so the same on every CPU.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import combine, mix
from deap_neat.kernels.jit import Array, helper, kernel

#: Calls come in runs of this many. Consecutive ones often rate the options of one decision.
RUN_LENGTH = 8
#: The most trees that are remembered. The oldest give way.
CAPACITY = 400
_N_NEIGHBOURS = 3
#: How far the strangest of some trees is moved up, as a share of all standings. Without it the
#: search keeps to what it knows.
_CURIOSITY = 0.15
_N_TRIALS = 50  # the latest trees, on which the views are tried
_N_LEVELS = 16
_RANKS, _LEVELS = range(2)
#: The parts of a description by which trees may be compared.
_BY_RANKS = slice(_RANKS, _LEVELS)
_VIEWS = _BY_RANKS, slice(None), slice(_LEVELS, None)
_NOBODY = -1
_WORD_BYTES = 8


class Appraisal(NamedTuple):
    """What is to be expected of some trees that have not been evaluated."""

    promise: Array  # lower is better
    is_known: Array  # whether a tree behaves as an evaluated one does
    fingerprints: Array  # equal for those that behave alike


class Surrogate(NamedTuple):
    """Evaluated trees, with the oldest first."""

    thresholds: Array  # between the levels
    descriptions: Array  # trees x the ranks and the levels x outputs
    fingerprints: Array  # of their outputs
    costs: Array

    @classmethod
    def of(cls, outputs: Array, costs: Array) -> Surrogate:
        """From trees x outputs. The levels are parted by the outputs' quantiles, and by 0."""
        values = np.sort(_comparable(outputs), axis=None)
        quantiles = values[len(values) * np.arange(1, _N_LEVELS) // _N_LEVELS]
        thresholds = np.append(quantiles, np.float32(0))
        return cls(
            thresholds, _descriptions(outputs, thresholds), fingerprints_of(outputs), costs.copy()
        )

    def checked(self) -> Surrogate:
        """Itself; or ValueError if its arrays, as read from a file, do not fit each other."""
        n_trees = len(self.costs)
        shapes = self.descriptions.shape[:-1], self.fingerprints.shape
        if shapes != ((n_trees, 2), (n_trees,)) or self.costs.ndim != 2 or not n_trees:
            raise ValueError("what screening has learnt is incomplete")
        return self

    def with_more(self, outputs: Array, costs: Array) -> Surrogate:
        added = self.describe(outputs), fingerprints_of(outputs), costs
        pairs = zip(self[1:], added, strict=True)
        return Surrogate(self.thresholds, *(np.concatenate(pair)[-CAPACITY:] for pair in pairs))

    def describe(self, outputs: Array) -> Array:
        """Trees x the ranks and the levels x outputs."""
        n_outputs = self.descriptions.shape[2]
        if outputs.shape[1] != n_outputs:
            raise ValueError(
                f"a behaviour must always have {n_outputs} numbers, not {outputs.shape[1]}"
            )
        return _descriptions(outputs, self.thresholds)

    def centred(self, outputs: Array) -> Array:
        """Each tree's description as a row of numbers about 0."""
        middles = np.array([[RUN_LENGTH], [len(self.thresholds)]], float)
        rows: Array = (self.describe(outputs) - middles).reshape(len(outputs), -1)
        return rows

    def appraise(self, outputs: Array, standings: Array) -> Appraisal:
        """`standings` has one for each remembered tree, from 0 for the best to 1. Trees are
        compared in the view that would have guessed the latest standings best."""
        view = min(_VIEWS, key=lambda view: self._error_of(view, standings))
        descriptions = _seen_in(view, self.describe(outputs))
        by_description = fingerprints_of(descriptions)
        _, firsts, places = np.unique(by_description, return_index=True, return_inverse=True)
        nobody = np.full(len(firsts), _NOBODY)
        known = _seen_in(view, self.descriptions)
        guesses, distances = _guesses(descriptions[firsts], nobody, known, standings)
        promise = (guesses - _CURIOSITY * standings_of(distances))[places]
        if view is _BY_RANKS:
            return Appraisal(promise, distances[places] == 0, by_description)
        fingerprints = fingerprints_of(outputs)  # levels are too coarse to call two trees alike
        return Appraisal(promise, np.isin(fingerprints, self.fingerprints), fingerprints)

    def _error_of(self, view: slice, standings: Array) -> float:
        """How far off it is about the latest trees, when it goes by all the others."""
        known = _seen_in(view, self.descriptions)
        tried = np.arange(len(known))[-_N_TRIALS:]
        guesses, _ = _guesses(known[tried], tried, known, standings)
        return float(abs(guesses - standings[tried]).sum())


def standings_of(values: Array) -> Array:
    """The share of the values that lie below each."""
    shares: Array = np.searchsorted(np.sort(values), values) / len(values)
    return shares


def fingerprints_of(outputs: Array) -> Array:
    """A hash of each row. Floats that differ only by rounding mostly give the same."""
    rows = _comparable(outputs) if outputs.dtype.kind == "f" else np.ascontiguousarray(outputs)
    octets = rows.reshape(len(rows), -1).view(np.uint8)
    words = np.pad(octets, [(0, 0), (0, -octets.shape[1] % _WORD_BYTES)]).view(np.int64)
    fingerprints = np.empty(len(rows), np.int64)
    _hash_rows(words, fingerprints)
    return fingerprints


def _comparable(outputs: Array) -> Array:
    """In single precision, with NaN as infinity and one kind of zero."""
    with np.errstate(all="ignore"):
        values: Array = np.fmin(outputs.astype(np.float32, order="C"), np.inf) + 0
    return values


def _descriptions(outputs: Array, thresholds: Array) -> Array:
    descriptions = np.zeros((len(outputs), 2, outputs.shape[1]), np.uint8)
    _describe(_comparable(outputs), thresholds, descriptions)
    return descriptions


def _seen_in(view: slice, descriptions: Array) -> Array:
    return np.ascontiguousarray(descriptions[:, view]).reshape(len(descriptions), -1)


def _guesses(trees: Array, left_out: Array, known: Array, standings: Array) -> tuple[Array, Array]:
    """Each tree's guessed standing, and its distance to the nearest known tree but one left out.
    The guess is a mean over its neighbours, by the inverse square of their distances."""
    neighbours = np.zeros((len(trees), _N_NEIGHBOURS), np.int64)
    distances = np.full(neighbours.shape, np.iinfo(np.int32).max)
    _find_neighbours(trees, left_out, known, neighbours, distances)
    weights = 1 / (distances + 1.0) ** 2
    return (weights * standings[neighbours]).sum(axis=1) / weights.sum(axis=1), distances[:, 0]


@kernel
def _describe(values: Array, thresholds: Array, descriptions: Array) -> None:
    """A rank or a level is 2 for each value or threshold below, and 1 for each that is equal."""
    for tree in range(len(values)):
        outputs = values[tree]
        ranks = descriptions[tree, _RANKS]
        levels = descriptions[tree, _LEVELS]
        for start in range(0, len(outputs), RUN_LENGTH):
            run = outputs[start : start + RUN_LENGTH]
            for k in range(len(run)):
                rank = 0
                for other in run:
                    rank += (other < run[k]) + (other <= run[k])
                ranks[start + k] = rank
        for threshold in thresholds:
            for k in range(len(outputs)):
                levels[k] += (threshold < outputs[k]) + (threshold <= outputs[k])


@helper
def _distance(a: Array, b: Array) -> int:
    """In 32 bits throughout, which lets LLVM use the instructions that sum bytes' differences."""
    total = np.int32(0)
    for k in range(len(a)):
        total = np.int32(total + abs(np.int32(np.int32(a[k]) - np.int32(b[k]))))
    return int(total)


@kernel
def _find_neighbours(
    trees: Array, left_out: Array, known: Array, neighbours: Array, distances: Array
) -> None:
    """Each tree's rows are kept in order, with the nearest first. Of equals, the latest wins."""
    for tree in range(len(trees)):
        nearest = neighbours[tree]
        least = distances[tree]
        for other in range(len(known) - 1, -1, -1):
            distance = _distance(trees[tree], known[other])
            place = len(least) - 1
            if distance >= least[place] or other == left_out[tree]:
                continue
            while place and least[place - 1] > distance:
                least[place] = least[place - 1]
                nearest[place] = nearest[place - 1]
                place -= 1
            least[place] = distance
            nearest[place] = other


@kernel
def _hash_rows(rows: Array, fingerprints: Array) -> None:
    for i in range(len(rows)):
        key = 0
        for item in rows[i]:
            key = combine(key, item)
        fingerprints[i] = mix(key)
