"""Who mates with whom (Algorithm 3)."""

import math
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import Rng, below, new_generator, new_stream, uniform
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.neat.fitness_sharing import with_table

NO_MATE = -1
_P_BEST = 0.5  # that the first parent is the pool's best, and not a random one


class Matings(NamedTuple):
    """The parents of each child. A child with NO_MATE is a mutant."""

    first: Array
    second: Array

    def take(self, chosen: Array) -> Matings:
        return Matings(self.first[chosen], self.second[chosen])

    def among(self, members: Array) -> Matings:
        """With each parent's number replaced by that item of `members`."""
        second = members[self.second]
        second[self.second == NO_MATE] = NO_MATE
        return Matings(members[self.first], second)


def mutation_rate(cxpb: float, mutpb: float) -> float:
    """The share of mutants among the children that are varied, each by exactly one operator."""
    if not (0 <= cxpb <= 1 and 0 <= mutpb <= 1 and cxpb + mutpb > 0):
        raise ValueError(
            f"cxpb and mutpb must lie between 0 and 1 and not both be 0, not {cxpb} and {mutpb}"
        )
    return mutpb / (cxpb + mutpb)


def draw_n_varied(n: int, cxpb: float, mutpb: float, rng: Rng) -> int:
    """How many of n children are varied, as in DEAP's `varOr`. If all are, no number is drawn."""
    share = cxpb + mutpb
    return n if share > 1 or math.isclose(share, 1) else int(new_generator(rng).binomial(n, share))


def with_mutants(matings: Matings, p_mutation: float, rng: Rng) -> Matings:
    """The matings, of which each loses its second parent with a probability."""
    is_mutant = new_generator(rng).random(len(matings.first)) < p_mutation
    return Matings(matings.first, np.where(is_mutant, NO_MATE, matings.second))


def random_matings(n_parents: int, n: int, p_mutation: float, rng: Rng) -> Matings:
    """For parents that were drawn one by one: each is first in turn, with a random mate."""
    pairs = Matings(np.arange(n) % n_parents, new_generator(rng).integers(n_parents, size=n))
    return with_mutants(pairs, p_mutation, rng)


class _Pool(NamedTuple):
    """Parents, numbered from the best. Those that may still breed are its members."""

    budgets: Array
    best_of_species: Array  # for each parent
    next_of_species: Array  # for each parent, or NO_MATE; links come to skip those that have left
    budgets_left: Array
    is_member: Array
    counts: Array  # a Fenwick tree of `is_member`, from index 1 to a power of two
    first_links: Array  # `next_of_species` as it is while the pool is full


def plan_matings(species: Array, budgets: Array, n: int, p_mutation: float, rng: Rng) -> Matings:
    """Algorithm 3's choices for n children, from parents that are listed best first."""
    n_parents = len(species)
    pool = _Pool(
        budgets=budgets.astype(float),
        best_of_species=np.empty(n_parents, np.int64),
        next_of_species=np.empty(n_parents, np.int64),
        budgets_left=np.empty(n_parents),
        is_member=np.empty(n_parents, bool),
        counts=np.empty(1 << n_parents.bit_length(), np.int32),
        first_links=np.empty(n_parents, np.int64),
    )
    species, heads = with_table(species)
    _link_species(species, heads, pool.best_of_species, pool.first_links)
    matings = Matings(np.empty(n, np.int64), np.empty(n, np.int64))
    _plan(new_stream(rng), pool, p_mutation, matings)
    return matings


@kernel
def _link_species(species: Array, heads: Array, best: Array, following: Array) -> None:
    """Chain each species' parents from its best on. `heads` is room for an entry for each id."""
    for id_ in species:
        heads[id_] = NO_MATE
    for parent in range(len(species) - 1, -1, -1):
        following[parent] = heads[species[parent]]
        heads[species[parent]] = parent
    for parent in range(len(species)):
        best[parent] = heads[species[parent]]


@helper
def _refill(pool: _Pool) -> int:
    """Put every parent in the pool, and return its size."""
    n_parents = len(pool.budgets)
    for parent in range(n_parents):
        pool.is_member[parent] = True
        pool.next_of_species[parent] = pool.first_links[parent]
        pool.budgets_left[parent] = pool.budgets[parent] if pool.budgets[parent] > 0 else 0.0
    for k in range(1, len(pool.counts)):  # it counts the parents from k - (k & -k) up to k
        pool.counts[k] = max(min(k, n_parents) - (k - (k & -k)), 0)
    return n_parents


@helper
def _member_at(pool: _Pool, place: int) -> int:
    """The member that has `place` better members."""
    parent = 0
    step = len(pool.counts) // 2
    while step:
        count = pool.counts[np.uint64(parent + step)]
        is_beyond = count <= place
        place -= count * is_beyond
        parent += step * is_beyond
        step //= 2
    return parent


@helper
def _retire_if_spent(pool: _Pool, size: int, parent: int) -> int:
    """Take a parent with no budget left out of the pool, and return the pool's size."""
    if pool.budgets_left[parent] > 0 or not pool.is_member[parent]:
        return size
    pool.is_member[parent] = False
    k = parent + 1
    while k < len(pool.counts):
        pool.counts[np.uint64(k)] -= 1
        k += k & -k
    return size - 1


@helper
def _next_member(pool: _Pool, parent: int) -> int:
    """The best member of a parent's species that is worse than it, or NO_MATE."""
    following = pool.next_of_species[parent]
    while following != NO_MATE and not pool.is_member[following]:
        following = pool.next_of_species[following]
    pool.next_of_species[parent] = following
    return int(following)


@helper
def _mate_for(stream: Array, pool: _Pool, size: int, parent: int) -> int:
    """The best other member of the parent's species in the pool, or else a random member."""
    mate = pool.best_of_species[parent]
    if not pool.is_member[mate]:
        mate = _next_member(pool, mate)
    if mate == parent:
        mate = _next_member(pool, mate)
    return _member_at(pool, below(stream, size)) if mate == NO_MATE else int(mate)


@kernel
def _plan(stream: Array, pool: _Pool, p_mutation: float, matings: Matings) -> None:
    """Algorithm 3."""
    size = 0
    for child in range(len(matings.first)):
        if size == 0:
            size = _refill(pool)
        place = 0 if uniform(stream) < _P_BEST else below(stream, size)
        parent = _member_at(pool, place)
        matings.first[child] = parent
        if uniform(stream) < p_mutation:
            matings.second[child] = NO_MATE
            pool.budgets_left[parent] -= 1
        else:
            mate = _mate_for(stream, pool, size, parent)
            matings.second[child] = mate
            pool.budgets_left[parent] -= 0.5
            pool.budgets_left[mate] -= 0.5
            size = _retire_if_spent(pool, size, mate)
        size = _retire_if_spent(pool, size, parent)
