"""Speciation by behaviour: Algorithm 1, with a distance between what two trees compute.

A tree's behaviour is its residuals a, on some cases. The distance of two is that of Bray and
Curtis, sum |a - b| / (sum |a| + sum |b|). It lies between 0 and 1, whatever the data's units, and
keeps its resolution as the errors shrink. Trees with a residual that is not finite are all alike.
"""

import numpy as np

from deap_neat.kernels.jit import Array, kernel, summing_helper
from deap_neat.neat.speciation import NO_SPECIES


def speciate(residuals: Array, species: Array, next_species: int, threshold: float) -> Array:
    """`species`, with every NO_SPECIES replaced. New species are numbered from `next_species`."""
    species = species.copy()
    residuals = np.ascontiguousarray(residuals, float)
    with np.errstate(over="ignore"):
        totals = np.fmin(np.abs(residuals).sum(axis=1), np.inf)  # NaN counts as infinite
    _join_or_found(residuals, totals, float(threshold), next_species, species)
    return species


@summing_helper
def _absolute_difference(a: Array, b: Array) -> float:
    total = 0.0
    for case in range(len(a)):
        total += abs(a[case] - b[case])
    return total


@kernel
def _join_or_found(
    residuals: Array, totals: Array, threshold: float, next_species: int, species: Array
) -> None:
    """Algorithm 1. The difference of two totals bounds the distance, which spares most sums."""
    end = len(species)  # none from here on had a species to begin with
    while end and species[end - 1] == NO_SPECIES:
        end -= 1
    for i in range(len(species)):
        j = 0
        while species[i] == NO_SPECIES and j < max(end, i):
            allowed = threshold * totals[i] + threshold * totals[j]
            if totals[i] == np.inf or totals[j] == np.inf:
                is_near = totals[i] == totals[j]
            elif species[j] == NO_SPECIES or abs(totals[i] - totals[j]) > allowed:
                is_near = False
            else:
                is_near = _absolute_difference(residuals[i], residuals[j]) <= allowed
            if is_near:
                species[i] = species[j]
            j += 1
        if species[i] == NO_SPECIES:
            species[i] = next_species
            next_species += 1
