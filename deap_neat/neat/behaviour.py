"""Speciation by behaviour: Algorithm 1, with a distance between what two trees compute.

A tree's behaviour is its residuals a, on some cases. The distance of two is that of Bray and
Curtis, sum |a - b| / (sum |a| + sum |b|). It lies between 0 and 1, whatever the data's units, and
keeps its resolution as the errors shrink. Trees with a residual that is not finite are all alike.

Most pairs are told apart by their *sketches*, which hold the sums of the positive and of the
negative residuals in each group of cases. Two sketches differ by no more than the residuals do.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, helper, kernel, summing_helper
from deap_neat.neat.speciation import NO_SPECIES

_GROUP_CASES = 8  # smaller groups tell more pairs apart, but their sketches take longer to compare
_BLOCK = 64  # trees whose sketches are compared at a time; those stay in the L1 cache
_ROUNDING = 1e-12  # more than rounding can add to a distance between sketches
_NOBODY = -1


class _Behaviours(NamedTuple):
    residuals: Array  # trees x cases
    totals: Array  # of each tree's absolute residuals; infinite if one is not finite
    sketches: Array  # blocks x sums x the trees of a block
    threshold: float

    @classmethod
    def of(cls, residuals: Array, threshold: float) -> "_Behaviours":
        residuals = np.ascontiguousarray(residuals, float)
        n_trees, n_cases = residuals.shape
        n_sums = 2 * -(-n_cases // _GROUP_CASES)
        sketches = np.zeros((-(-n_trees // _BLOCK), n_sums, _BLOCK))
        _fill_sketches(residuals, sketches)
        with np.errstate(over="ignore"):
            totals = np.fmin(np.abs(residuals).sum(axis=1), np.inf)  # NaN counts as infinite
        return cls(residuals, totals, sketches, float(threshold))


def speciate(residuals: Array, species: Array, next_species: int, threshold: float) -> Array:
    """`species`, with every NO_SPECIES replaced. New species are numbered from `next_species`."""
    matches = np.full(len(species), _NOBODY)
    _find_matches(_Behaviours.of(residuals, threshold), species, np.empty(_BLOCK), matches)
    species = species.copy()
    _join_or_found(matches, next_species, species)
    return species


@kernel
def _join_or_found(matches: Array, next_species: int, species: Array) -> None:
    """Algorithm 1, given the first tree that is near each newcomer."""
    for i in range(len(species)):
        if matches[i] != _NOBODY:
            species[i] = species[matches[i]]
        elif species[i] == NO_SPECIES:
            species[i] = next_species
            next_species += 1


@kernel
def _fill_sketches(residuals: Array, sketches: Array) -> None:
    for i in range(len(residuals)):
        sketch = sketches[i // _BLOCK, :, i % _BLOCK]
        for case in range(residuals.shape[1]):
            group = case // _GROUP_CASES
            sketch[2 * group] += max(residuals[i, case], 0.0)
            sketch[2 * group + 1] += min(residuals[i, case], 0.0)


@kernel
def _find_matches(behaviours: _Behaviours, species: Array, bounds: Array, matches: Array) -> None:
    """For each newcomer, the first near tree among those that have a species when its turn comes:
    those that have one now, and the earlier newcomers."""
    end = len(species)  # none from here on has a species now
    while end and species[end - 1] == NO_SPECIES:
        end -= 1
    for start in range(0, len(species), _BLOCK):
        for i in range(len(species)):
            if species[i] != NO_SPECIES or matches[i] != _NOBODY or start >= max(end, i):
                continue
            _bound_differences(behaviours.sketches, i, start // _BLOCK, bounds)
            totals = behaviours.totals[start : start + _BLOCK]
            share = behaviours.threshold + _ROUNDING
            allowed = share * behaviours.totals[i]
            for k in range(len(totals)):
                if bounds[k] > allowed + share * totals[k]:
                    continue
                j = start + k
                if (j < i or species[j] != NO_SPECIES) and _are_near(behaviours, i, j):
                    matches[i] = j
                    break


@helper
def _bound_differences(sketches: Array, i: int, block: int, bounds: Array) -> None:
    """Fill in how far a tree's sketch is from each sketch of a block."""
    own = sketches[i // _BLOCK, :, i % _BLOCK]
    others = sketches[block]
    for k in range(_BLOCK):
        bounds[k] = 0.0
    for group in range(len(own) // 2):
        positive = own[2 * group]
        negative = own[2 * group + 1]
        positives = others[2 * group]
        negatives = others[2 * group + 1]
        for k in range(_BLOCK):
            bounds[k] += abs(positives[k] - positive) + abs(negatives[k] - negative)


@helper
def _are_near(behaviours: _Behaviours, i: int, j: int) -> bool:
    totals = behaviours.totals
    if totals[i] == np.inf or totals[j] == np.inf:
        return bool(totals[i] == totals[j])
    allowed = behaviours.threshold * totals[i] + behaviours.threshold * totals[j]
    return bool(_absolute_difference(behaviours.residuals[i], behaviours.residuals[j]) <= allowed)


@summing_helper
def _absolute_difference(a: Array, b: Array) -> float:
    total = 0.0
    for case in range(len(a)):
        total += abs(a[case] - b[case])
    return total
