"""A population with no Python object per individual, and the operators of a toolbox for it."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import Rng
from deap_neat.kernels.jit import Array
from deap_neat.neat import generation, selection, sharing, speciation, survival, variation
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.selection import Matings
from deap_neat.neat.settings import Settings
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Vocabulary


class Population:
    """`costs` are as `Ranking` takes them. `origins` says where each individual came from: a
    child's first parent, or a survivor's place among the parents and their offspring."""

    def __init__(self, forest: Forest, costs: Array, species: Array | None = None) -> None:
        self.forest, self.costs = forest, costs
        self.species = np.full(len(forest), speciation.NO_SPECIES) if species is None else species
        self.shared, self.origins = np.empty(0), np.empty(0, np.int64)
        self.is_copy = np.zeros(len(forest), bool)  # of its first parent, whose costs it has
        self.depth_limit = 0  # the dynamic one, once there is one

    def __len__(self) -> int:
        return len(self.forest)

    def __add__(self, other: "Population") -> "Population":
        costs, species = (self.costs, other.costs), (self.species, other.species)
        both = Population(
            self.forest + other.forest, np.concatenate(costs), np.concatenate(species)
        )
        both.depth_limit = max(self.depth_limit, other.depth_limit)
        return both

    def take(self, indices: Array) -> "Population":
        some = Population(self.forest.take(indices), self.costs[indices], self.species[indices])
        some.origins, some.depth_limit = indices, self.depth_limit
        return some

    @functools.cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.costs, self.forest.sizes)

    def replace(self, indices: Array, forest: Forest, costs: Array) -> None:
        """Put other trees, with their costs, in the place of some. They have no species yet."""
        if len(indices):
            sources = np.arange(len(self))
            sources[indices] = len(self) + np.arange(len(indices))
            self.forest, self.costs[indices] = (self.forest + forest).take(sources), costs
            self.species[indices] = speciation.NO_SPECIES
            vars(self).pop("ranking", None)

    def revert(self, rejected: Array, parents: "Population") -> None:
        """Replace some children by copies of their first parents."""
        if len(rejected):
            origins, self.is_copy[rejected] = self.origins[rejected], True
            self.replace(rejected, parents.forest.take(origins), parents.costs[origins])


class Pool(NamedTuple):
    """Parents: their indices in a population, best first, and their budgets."""

    population: Population
    members: Array
    budgets: Array


@dataclass
class Operators:
    vocabulary: Vocabulary
    settings: Settings
    values_of: variation.ValuesOf
    rng: Rng

    def speciate(self, population: Population) -> None:
        population.species = speciation.speciate(
            population.forest, population.species, self.settings.threshold, self.settings.beta
        )

    def share(self, population: Population) -> None:
        population.shared = sharing.share(
            population.ranking, population.species, self.settings.sharing
        )

    def selectParents(self, population: Population) -> Pool:
        ranking, species, shared = population.ranking, population.species, population.shared
        return Pool(
            population, *selection.select_parents(ranking, species, shared, self.settings, self.rng)
        )

    def vary(self, pool: Pool, n: int, cxpb: float, mutpb: float) -> Population:
        species, p_mutation = (
            pool.population.species[pool.members],
            selection.mutation_rate(cxpb, mutpb),
        )
        first, second = selection.plan_matings(
            species, pool.budgets, n, p_mutation, self.settings, self.rng
        )
        members = np.append(pool.members, selection.NO_MATE)  # which, as an index, is the last
        return self.offspring(pool.population, Matings(members[first], members[second]))

    def offspring(self, parents: Population, matings: Matings) -> Population:
        """A child for each mating. Those that are not copies still need to be evaluated."""
        children = Population(self.breed(parents.forest, matings), parents.costs[matings.first])
        children.origins = matings.first
        children.is_copy = children.forest.equals(parents.forest, matings.first)
        children.revert(np.flatnonzero(self.breaks_limits(children, matings)), parents)
        return children

    def breed(self, parents: Forest, matings: Matings) -> Forest:
        neat = self.settings.crossover == "neat"
        return variation.breed(self.vocabulary, parents, matings, neat, self.values_of, self.rng)

    def breaks_limits(self, children: Population, matings: Matings) -> Array:
        return children.forest.depths > self.settings.max_depth

    def limitDepth(self, population: Population, offspring: Population) -> None:
        if self.settings.dynamic_depth:
            depths = np.concatenate((population.forest.depths, offspring.forest.depths))
            costs = np.concatenate((population.costs, offspring.costs))
            rejected, offspring.depth_limit = survival.dynamic_depth(
                depths, costs, len(population), population.depth_limit
            )
            offspring.revert(rejected, population)

    def replaceWorst(self, everyone: Population, n: int) -> Population:
        return everyone.take(
            survival.survivors(everyone.ranking, everyone.shared, n, self.settings.p_worst)
        )

    def survive(self, population: Population, offspring: Population) -> Population:
        return generation.survive(population, offspring, self)  # type: ignore[no-any-return]
