"""Parent selection (Algorithm 2), and who mates with whom (Algorithm 3)."""

from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.hashing import Rng, below, new_stream, uniform
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.neat.ranking import Ranking, mean, ranks_of
from deap_neat.neat.settings import Settings
from deap_neat.neat.sharing import species_standing

NO_MATE = -1


class Matings(NamedTuple):
    """The parents of each child. A child with NO_MATE is a mutant."""

    first: Array
    second: Array


def select_parents(
    ranking: Ranking, species: Array, shared: Array, settings: Settings, rng: Rng
) -> tuple[Array, Array]:
    """Algorithm 2: the parents' indices, best first by shared fitness, and their budgets."""
    order = ranking.order_by(shared)
    if settings.selection == "tournament":
        winners = tournaments(order, len(order), settings.tournsize, rng)
        parents = order[np.sort(ranks_of(order)[winners])]
    else:
        places, sizes = species_standing(species, order)
        kept = places < np.maximum(sizes - np.floor(settings.p_worst * sizes), 1)
        parents = order[kept[order]]
    return parents, budgets(ranking.errors)[parents]


def budgets(errors: Array) -> Array:
    """Expected descendants: floor(mean error / error), and the population size for no error."""
    finite = errors[np.isfinite(errors)]
    with np.errstate(all="ignore"):
        ratios = np.floor((mean(finite) if len(finite) else 0.0) / errors)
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


def mutation_rate(cxpb: float, mutpb: float) -> float:
    """Each child comes from exactly one operator, so only the ratio of the two matters."""
    if not (0 <= cxpb <= 1 and 0 <= mutpb <= 1 and cxpb + mutpb > 0):
        raise ValueError(
            f"cxpb and mutpb must lie between 0 and 1 and not both be 0, not {cxpb} and {mutpb}"
        )
    return mutpb / (cxpb + mutpb)


def plan_matings(
    species: Array, budgets: Array, n: int, p_mutation: float, settings: Settings, rng: Rng
) -> Matings:
    """Algorithm 3's choices for n children, from parents that are listed best first."""
    if n and not len(species):
        raise ValueError("there are no parents to breed from")
    if settings.mating == "any":
        species = np.arange(len(species))  # nobody has kin, so every mate is a random one
    # kin[i] is the next parent of i's species; eldest[i] is its first.
    grouped = np.argsort(species, kind="stable")
    kin = np.full(len(species), NO_MATE)
    same = species[grouped[1:]] == species[grouped[:-1]]
    kin[grouped[:-1][same]] = grouped[1:][same]
    eldest = grouped[np.searchsorted(species[grouped], species)]
    matings = Matings(np.empty(n, np.int64), np.empty(n, np.int64))
    pool, left = np.empty(len(species), np.int32), np.empty(len(species))
    _plan(new_stream(rng), eldest, kin, budgets.astype(float), p_mutation, pool, left, *matings)
    return matings


@helper
def _retire_if_spent(parent: Any, pool: Array, size: int, left: Array) -> int:
    """Take a parent with no budget left out of pool[:size], and return the new size."""
    if not left[parent] <= 0:
        return size
    left[parent] = np.nan  # marks it as out of the pool
    low, high = 0, size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if pool[middle] < parent else (low, middle)
    for k in range(low, size - 1):
        pool[np.uint64(k)] = pool[np.uint64(k + 1)]
    return size - 1


@kernel
def _plan(
    stream: Array,
    eldest: Array,
    kin: Array,
    budgets: Array,
    p_mutation: float,
    pool: Array,
    left: Array,
    first: Array,
    second: Array,
) -> None:
    """Algorithm 3."""
    size = 0
    for child in range(len(first)):
        if size == 0:
            size = len(pool)
            for i in range(size):
                pool[i], left[i] = i, budgets[i] if budgets[i] > 0 else 0.0
        parent = np.int64(pool[0] if uniform(stream) < 0.5 else pool[below(stream, size)])
        if uniform(stream) < p_mutation:
            first[child], second[child] = parent, NO_MATE
            left[parent] -= 1
        else:
            mate = eldest[parent]
            while mate != NO_MATE and (mate == parent or left[mate] != left[mate]):
                mate = kin[mate]
            if mate == NO_MATE:
                mate = pool[below(stream, size)]
            first[child], second[child] = parent, mate
            left[parent] -= 0.5
            left[mate] -= 0.5
            size = _retire_if_spent(mate, pool, size, left)
        size = _retire_if_spent(parent, pool, size, left)
