"""Lexicase selection (Helmuth et al. 2015), and its automatic epsilon (La Cava et al. 2016).

Each selection takes the cases in a new random order, and keeps at each case the candidates that do
best on it. Individuals with equal errors on all the cases can never be told apart, so a selection
ends when only such *equals* are left.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import Rng, below, lowest_bit, new_generator, new_stream
from deap_neat.kernels.jit import Array, helper, kernel


class _Equals(NamedTuple):
    """Individuals in groups of equal rows. The groups are numbered in order of appearance."""

    groups: Array  # for each individual
    firsts: Array  # for each group

    @classmethod
    def of(cls, rows: Array) -> _Equals:
        numbers: dict[bytes, int] = {}
        groups = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
        return cls(groups, np.unique(groups, return_index=True)[1])

    def members_of(self, winning_groups: Array, order: Array | None, rng: Rng) -> Array:
        """For each winning group, its first member in `order`; or without one, a random member."""
        if order is not None:
            best = np.empty(len(self.firsts), np.int64)
            best[self.groups[order[::-1]]] = order[::-1]  # the last assignment wins
            return best[winning_groups]
        sizes = np.bincount(self.groups)
        starts = np.cumsum(sizes) - sizes
        places = starts[winning_groups] + new_generator(rng).integers(sizes[winning_groups])
        members: Array = np.argsort(self.groups, kind="stable")[places]
        return members


def select_by_errors(
    errors: Array, k: int, has_epsilon: bool, order: Array | None, rng: Rng
) -> Array:
    """k winners, given individuals x cases of errors, among which NaN counts as infinite.

    With `has_epsilon`, a case keeps those within the candidates' median absolute deviation of the
    best. Of equals, the first in `order` wins; or without one, a random one.
    """
    errors = np.fmin(errors, np.inf, dtype=float)
    equals = _Equals.of(errors)
    n_individuals, n_cases = errors.shape
    work = _Work(
        cases=np.arange(n_cases),
        candidates=np.empty(n_individuals, np.int64),
        finite=np.empty(n_individuals),
        values=np.empty(n_individuals),
        first_bounds=np.full(n_cases, np.nan),
    )
    winners = np.empty(k, np.int64)
    by_case = np.ascontiguousarray(errors.T)
    _select_by_errors(new_stream(rng), by_case, equals.groups, has_epsilon, work, winners)
    return equals.members_of(equals.groups[winners], order, rng)


def select_by_bits(wrong: Array, k: int, order: Array | None, rng: Rng) -> Array:
    """Like `select_by_errors`, given individuals x words with a 1 for each case that is wrong."""
    equals = _Equals.of(wrong)
    n_groups = len(equals.firsts)
    right = np.zeros((-(-n_groups // 64) * 64, wrong.shape[1]), np.int64)
    right[:n_groups] = ~wrong[equals.firsts].view(np.int64)
    by_case = np.empty((64 * right.shape[1], len(right) // 64), np.int64)
    _transpose(right, np.empty(64, np.uint64), by_case)
    everyone = np.packbits(np.arange(len(right)) < n_groups, bitorder="little").view("<i8")
    tells_apart = by_case.any(axis=1) & (by_case != everyone).any(axis=1)
    winners = np.empty(k, np.int64)
    cases = np.flatnonzero(tells_apart)
    _select_by_bits(new_stream(rng), by_case, cases, everyone, np.empty_like(everyone), winners)
    return equals.members_of(winners, order, rng)


@helper
def _next_case(stream: Array, cases: Array, n_used: int) -> int:
    """One step of a Fisher-Yates shuffle: a random case that is not among the first n_used."""
    other = n_used + below(stream, len(cases) - n_used)
    cases[n_used], cases[other] = cases[other], cases[n_used]
    return int(cases[n_used])


@kernel
def _transpose(rows: Array, square: Array, columns: Array) -> None:
    """Transpose a matrix of bits, in squares of 64, by swapping ever smaller quarters."""
    for row_block in range(len(rows) // 64):
        for word in range(rows.shape[1]):
            for i in range(64):
                square[i] = rows[64 * row_block + i, word]
            width = np.uint64(32)
            low_halves = np.uint64(2**32 - 1)
            while width:
                for i in range(64):
                    if not np.uint64(i) & width:
                        j = np.uint64(i) + width
                        swapped = ((square[i] >> width) ^ square[j]) & low_halves
                        square[i] ^= swapped << width
                        square[j] ^= swapped
                width >>= np.uint64(1)
                low_halves ^= low_halves << width
            for i in range(64):
                columns[64 * word + i, row_block] = square[i]


@kernel
def _select_by_bits(
    stream: Array, right: Array, cases: Array, everyone: Array, candidates: Array, winners: Array
) -> None:
    """`right` has a set of candidates for each case, as bits. No two have the same cases right."""
    for event in range(len(winners)):
        for word in range(len(candidates)):
            candidates[word] = everyone[word]
        for n_used in range(len(cases)):
            case = _next_case(stream, cases, n_used)
            n_words_left = 0
            several_in_a_word = 0
            for word in range(len(candidates)):
                kept = candidates[word] & right[case, word]
                n_words_left += kept != 0
                several_in_a_word |= kept & (kept - 1)
            if n_words_left:  # else all are wrong here, and all stay
                for word in range(len(candidates)):
                    candidates[word] &= right[case, word]
            if n_words_left == 1 and not several_in_a_word:
                break
        word = 0
        while not candidates[word]:
            word += 1
        winners[event] = 64 * word + lowest_bit(candidates[word])


class _Work(NamedTuple):
    """Room for `_select_by_errors`."""

    cases: Array
    candidates: Array
    finite: Array  # the candidates' finite errors
    values: Array  # for `_median`
    first_bounds: Array  # each case's bound while everyone is a candidate, or NaN until it is known


@helper
def _median(values: Array, n: int) -> float:
    """The median of values[:n], which it overwrites.

    This is quickselect without a branch on the values: count what lies below a pivot, and then keep
    only the side that has the middle.
    """
    is_even = n % 2 == 0
    k = n // 2  # the place of the upper middle among the values that are left
    below_all = -np.inf  # the greatest value to have been dropped from the lower side
    while True:
        first, middle, last = values[0], values[n // 2], values[n - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        n_less = 0
        n_greater = 0
        for i in range(n):
            n_less += values[np.uint64(i)] < pivot
            n_greater += values[np.uint64(i)] > pivot
        if n_less <= k < n - n_greater:
            break
        side = 1.0 if k >= n_less else -1.0
        if k >= n_less:
            k -= n - n_greater
            below_all = pivot
        n_kept = 0
        for i in range(n):
            value = values[np.uint64(i)]
            values[np.uint64(n_kept)] = value
            n_kept += side * value > side * pivot
        n = n_kept
    if not is_even or k > n_less:
        return float(pivot)
    lower = below_all
    for i in range(n):
        lower = max(lower, values[i] if values[i] < pivot else lower)
    return float(lower / 2 + pivot / 2)


@helper
def _bound(errors: Array, n_candidates: int, has_epsilon: bool, work: _Work) -> float:
    """The greatest error with which a candidate stays. Infinite errors play no part in epsilon."""
    best = np.inf
    n_finite = 0
    for i in range(n_candidates):
        error = errors[np.uint64(work.candidates[np.uint64(i)])]
        best = min(best, error)
        work.finite[np.uint64(n_finite)] = work.values[np.uint64(n_finite)] = error
        n_finite += abs(error) < np.inf
    if not has_epsilon or abs(best) == np.inf:
        return best
    median = _median(work.values, n_finite)
    for i in range(n_finite):
        work.values[np.uint64(i)] = abs(work.finite[np.uint64(i)] - median)
    return best + _median(work.values, n_finite)


@kernel
def _select_by_errors(
    stream: Array, errors: Array, groups: Array, has_epsilon: bool, work: _Work, winners: Array
) -> None:
    """`errors` is cases x individuals."""
    candidates = work.candidates
    for event in range(len(winners)):
        n_candidates = len(candidates)
        for i in range(n_candidates):
            candidates[i] = i
        for n_used in range(len(work.cases)):
            case = _next_case(stream, work.cases, n_used)
            bound = work.first_bounds[case] if n_used == 0 else np.nan
            if np.isnan(bound):
                bound = _bound(errors[case], n_candidates, has_epsilon, work)
            if n_used == 0:
                work.first_bounds[case] = bound
            n_kept = 0
            for i in range(n_candidates):
                candidate = candidates[np.uint64(i)]
                candidates[np.uint64(n_kept)] = candidate
                n_kept += errors[case][np.uint64(candidate)] <= bound
            n_candidates = n_kept
            n_equal = 1
            while n_equal < n_kept and groups[candidates[n_equal]] == groups[candidates[0]]:
                n_equal += 1
            if n_equal == n_kept:
                break
        winners[event] = candidates[below(stream, n_candidates)]
