"""Parent selection (Algorithm 2), and tournaments."""

import numpy as np

from deap_neat.kernels.hashing import Rng, below, new_stream
from deap_neat.kernels.jit import Array, kernel
from deap_neat.neat.ranking import mean
from deap_neat.neat.sharing import species_standing


def best_of_each_species(order: Array, species: Array, p_worst: float) -> Array:
    """Algorithm 2: `order`, from best to worst, without the worst share of each species."""
    places, species_sizes = species_standing(species, order)
    n_kept = np.maximum(species_sizes - np.floor(p_worst * species_sizes), 1)
    kept: Array = order[(places < n_kept)[order]]
    return kept


def budgets(errors: Array) -> Array:
    """Expected descendants: floor(mean error / error), and the population size for no error."""
    finite = errors[np.isfinite(errors)]
    mean_error = mean(finite) if len(finite) else 0.0
    with np.errstate(all="ignore"):
        ratios = np.floor(mean_error / errors)
    return np.where(errors == 0, len(errors), ratios)


def tournaments(order: Array, n: int, tournsize: int, rng: Rng) -> Array:
    """The winners of n tournaments among individuals listed from best to worst."""
    places = np.empty(n, np.int64)
    _best_draws(new_stream(rng), len(order), int(tournsize), places)
    return order[places]


@kernel
def _best_draws(stream: Array, n: int, tournsize: int, places: Array) -> None:
    for i in range(len(places)):
        places[i] = n
        for _ in range(tournsize):
            places[i] = min(places[i], below(stream, n))
