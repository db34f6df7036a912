"""Fitness sharing (Equation 3)."""

import numpy as np

from deap_neat.kernels.jit import Array, kernel
from deap_neat.neat.ranking import Ranking

_SPARSEST = (
    64  # ids only grow during a run; past this many for each individual, they are renumbered
)


def with_table(species: Array) -> tuple[Array, Array]:
    """Ids that group the individuals alike, and a table of zeros that those can index."""
    lowest, highest = _bounds(species)
    if lowest < 0 or highest > _SPARSEST * len(species):
        return np.unique(species, return_inverse=True)[1], np.zeros(len(species), np.int64)
    return species, np.zeros(highest + 1, np.int64)


@kernel
def _bounds(species: Array) -> tuple[int, int]:
    lowest = 0
    highest = 0
    for id_ in species:
        lowest = min(lowest, id_)
        highest = max(highest, id_)
    return lowest, highest


def species_standing(species: Array, order: Array) -> tuple[Array, Array]:
    """For each individual, its place within its species by `order`, and that species' size."""
    species, species_sizes = with_table(species)
    places = np.empty_like(order)
    _count_off(species, order, places, species_sizes)
    return places, species_sizes[species]


@kernel
def _count_off(species: Array, order: Array, places: Array, species_sizes: Array) -> None:
    for i in order:
        places[i] = species_sizes[species[i]]
        species_sizes[species[i]] += 1


def share(ranking: Ranking, species: Array) -> Array:
    """Each individual's shared fitness."""
    shared = ranking.errors.copy()
    _equation_3(*species_standing(species, ranking.order), shared)
    return shared


@kernel
def _equation_3(places: Array, species_sizes: Array, errors: Array) -> None:
    """Multiply each error by its species' size, except for each species' best."""
    for i in range(len(errors)):
        if places[i]:
            errors[i] *= species_sizes[i]
