"""Fitness sharing (Equation 3)."""

import numpy as np

from deap_neat.kernels.jit import Array, kernel
from deap_neat.neat.ranking import Ranking

_SPARSEST = (
    64  # ids only grow during a run; past this many for each individual, they are renumbered
)


def species_standing(species: Array, order: Array) -> tuple[Array, Array]:
    """For each individual, its place within its species by `order`, and that species' size."""
    if len(species) and species.max() > _SPARSEST * len(species):
        species = np.unique(species, return_inverse=True)[1]
    places = np.empty_like(order)
    species_sizes = np.zeros(species.max(initial=0) + 1, np.int64)
    _count_off(species, order, places, species_sizes)
    return places, species_sizes[species]


@kernel
def _count_off(species: Array, order: Array, places: Array, species_sizes: Array) -> None:
    for i in order:
        places[i] = species_sizes[species[i]]
        species_sizes[species[i]] += 1


def share(ranking: Ranking, species: Array) -> Array:
    """Equation 3: error times species size, except for each species' best."""
    places, species_sizes = species_standing(species, ranking.order)
    with np.errstate(over="ignore"):
        return ranking.errors * np.where(places == 0, 1, species_sizes)
