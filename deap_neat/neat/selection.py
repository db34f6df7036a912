"""Parent selection (Algorithm 2), and tournaments."""

import numpy as np

from deap_neat.kernels.hashing import Rng, below, new_stream
from deap_neat.kernels.jit import Array, kernel
from deap_neat.neat.fitness_sharing import species_standing
from deap_neat.neat.ranking import mean


def best_of_each_species(order: Array, species: Array, p_worst: float) -> Array:
    """Algorithm 2: `order`, from best to worst, without the worst share of each species."""
    places, species_sizes = species_standing(species, order)
    kept = np.empty_like(order)
    return kept[: _keep_best(order, places, species_sizes, float(p_worst), kept)]


@kernel
def _keep_best(
    order: Array, places: Array, species_sizes: Array, p_worst: float, kept: Array
) -> int:
    """Returns how many are kept. A species' best always is."""
    n_kept = 0
    for i in order:
        n_dropped = int(p_worst * species_sizes[i])
        if places[i] == 0 or places[i] < species_sizes[i] - n_dropped:
            kept[n_kept] = i
            n_kept += 1
    return n_kept


def budgets(errors: Array) -> Array:
    """Expected descendants: floor(mean error / error), and the population size for no error."""
    finite = errors[np.isfinite(errors)]
    result = np.empty(len(errors))
    _fill_budgets(np.ascontiguousarray(errors), mean(finite) if len(finite) else 0.0, result)
    return result


@kernel
def _fill_budgets(errors: Array, mean_error: float, budgets: Array) -> None:
    for i in range(len(errors)):
        budgets[i] = len(errors) if errors[i] == 0 else np.floor(mean_error / errors[i])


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
