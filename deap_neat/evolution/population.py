"""A population as arrays, with no need for a Python object per individual."""

import functools
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.neat.pareto import pareto_errors
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.trees.forest import Forest


class Population:
    """Trees, and an array for each thing that is known of them."""

    forest: Forest
    #: Individuals x objectives, as `Ranking` takes them. A child starts with its first parent's.
    costs: Array
    species: Array
    #: The shared fitness (Equation 3), once the population has been shared.
    shared: Array
    #: A child's first parent, or a survivor's place among the parents and their offspring.
    origins: Array
    #: Whether the costs are the individual's own.
    is_evaluated: Array
    #: Whether a child is its first parent over again, so that it has that parent's fitness.
    is_copy: Array
    #: In a toolbox's run, an object for each: the DEAP individual if `is_made`, and until then the
    #: one of which it will be a clone. None in other runs.
    objects: Array | None
    is_made: Array
    #: The dynamic depth limit, or 0 until there is one.
    depth_limit: int
    #: The id for the next new species. Those of extinct species are never used again.
    next_species: int

    def __init__(self, forest: Forest, costs: Array, species: Array | None = None) -> None:
        n = len(forest)
        self.forest = forest
        self.costs = costs
        self.species = np.full(n, NO_SPECIES) if species is None else species
        self.is_evaluated = np.ones(n, bool)
        self.is_copy = np.zeros(n, bool)
        self.objects = None
        self.is_made = np.zeros(n, bool)
        self.depth_limit = 0
        self.next_species = 0

    def __len__(self) -> int:
        return len(self.forest)

    @property
    def sizes(self) -> Array:
        return self.forest.sizes

    @functools.cached_property
    def ranking(self) -> Ranking:
        """The individuals as DEAP compares them."""
        return Ranking(self.costs, self.sizes)

    @functools.cached_property
    def pareto_ranking(self) -> Ranking:
        """The individuals by their Pareto fronts, and within those by crowding."""
        sizes = self.sizes
        return Ranking(pareto_errors(self.costs, sizes)[:, None], sizes)

    def __add__(self, other: Population) -> Population:
        """Two evaluated populations, one after the other."""
        both = Population(
            self.forest + other.forest,
            np.concatenate((self.costs, other.costs)),
            np.concatenate((self.species, other.species)),
        )
        if self.objects is not None and other.objects is not None:
            both.objects = np.concatenate((self.objects, other.objects))
            both.is_made = np.concatenate((self.is_made, other.is_made))
            both.is_copy = np.concatenate((self.is_copy, other.is_copy))
        both.depth_limit = max(self.depth_limit, other.depth_limit)
        both.next_species = max(self.next_species, other.next_species)
        return both

    def with_siblings(self, others: Population) -> Population:
        """Two sets of offspring of one population, one after the other."""
        both = self + others
        for name in "origins", "is_evaluated", "is_copy":
            setattr(both, name, np.concatenate((getattr(self, name), getattr(others, name))))
        return both

    def take(self, indices: Array) -> Population:
        """Some of an evaluated population. One that is taken twice will get a second object."""
        some = Population(self.forest.take(indices), self.costs[indices], self.species[indices])
        some.origins = indices
        some.depth_limit = self.depth_limit
        some.next_species = self.next_species
        if self.objects is not None:
            some.objects = self.objects[indices]
            was_made = self.is_made[indices]
            some.is_made = was_made & is_first_occurrence(indices)
            some.is_copy = self.is_copy[indices] | (was_made & ~some.is_made)
        return some

    def of_siblings(self, indices: Array) -> Population:
        """Some of a set of offspring."""
        some = self.take(indices)
        some.origins = self.origins[indices]
        some.is_evaluated = self.is_evaluated[indices]
        some.is_copy = self.is_copy[indices]
        return some

    def children(self, forest: Forest, first_parents: Array) -> Population:
        """Offspring with these trees. Those that equal their first parent are evaluated."""
        children = Population(forest, self.costs[first_parents])
        children.origins = first_parents
        children.is_copy = forest.equals(self.forest, first_parents)
        children.is_evaluated = children.is_copy.copy()
        if self.objects is not None:
            children.objects = self.objects[first_parents]
        return children

    def set_costs(self, indices: Array, costs: Array) -> None:
        self.costs[indices] = costs
        self.is_evaluated[indices] = True
        for name in "ranking", "pareto_ranking":
            vars(self).pop(name, None)

    def replace(self, indices: Array, forest: Forest, costs: Array) -> None:
        """Put other trees, with their costs, in the place of some. They have no species yet."""
        if len(indices):
            self.forest = self.forest.with_replaced(indices, forest)
            self.species[indices] = NO_SPECIES
            self.set_costs(indices, costs)

    def revert(self, rejected: Array, parents: Population) -> None:
        """Replace some children by copies of their first parents."""
        if not len(rejected):
            return
        origins = self.origins[rejected]
        self.replace(rejected, parents.forest.take(origins), parents.costs[origins])
        self.is_copy[rejected] = True
        self.is_made[rejected] = False
        if self.objects is not None and parents.objects is not None:
            self.objects[rejected] = parents.objects[origins]


def is_first_occurrence(indices: Array) -> Array:
    """Whether each of some indices is the first with its value."""
    positions = np.arange(len(indices))
    firsts = np.empty(indices.max(initial=0) + 1, np.int64)
    firsts[indices[::-1]] = positions[::-1]  # the last assignment wins
    is_first: Array = firsts[indices] == positions
    return is_first


class Pool(NamedTuple):
    """The parents of a generation, as indices into a population.

    With `budgets`, they are listed best first and mate by Algorithm 3. Without, they were drawn one
    by one: each is a first parent in turn, and mates are random.
    """

    population: Population
    members: Array
    budgets: Array | None
