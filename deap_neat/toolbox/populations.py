"""From lists of individuals to packed populations, and back."""

# Cached properties stand in for attributes of the base class, which mypy does not allow.
# mypy: disable-error-code="override"

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from deap_neat.evolution.population import Population
from deap_neat.evolution.run import Run
from deap_neat.kernels.jit import Array
from deap_neat.toolbox import fitness, individuals
from deap_neat.toolbox.individuals import Clone
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.forest import Forest


class ListedPopulation(Population):
    """A list of individuals, seen as a population. Each array is read when it is first needed.

    Without a run, the forest has shapes and addresses, but no codes.
    """

    def __init__(self, members: Sequence[Individual], run: Run | None = None) -> None:
        self.members = list(members)
        self._run = run

    def __len__(self) -> int:
        return len(self.members)

    @property
    def sizes(self) -> Array:
        return self.forest.sizes if "forest" in vars(self) else individuals.sizes_of(self.members)

    @functools.cached_property
    def forest(self) -> Forest:
        if self._run is None:
            return packing.read_shapes(self.members)
        return packing.read(self._run.vocabulary, self.members)

    @functools.cached_property
    def costs(self) -> Array:
        return fitness.costs_of(self.members)

    @functools.cached_property
    def species(self) -> Array:
        return individuals.species_of(self.members)

    @functools.cached_property
    def shared(self) -> Array:
        return individuals.shared_fitness_of(self.members)

    @functools.cached_property
    def is_evaluated(self) -> Array:
        return np.ones(len(self), bool)

    @functools.cached_property
    def is_copy(self) -> Array:
        return np.zeros(len(self), bool)

    @functools.cached_property
    def is_made(self) -> Array:
        return np.ones(len(self), bool)

    @functools.cached_property
    def objects(self) -> Array:
        return as_objects(self.members)

    @functools.cached_property
    def depth_limit(self) -> int:
        return individuals.greatest(self.members, "depth_limit")

    @functools.cached_property
    def next_species(self) -> int:
        return individuals.greatest(self.members, "next_species")


def listed_offspring(offspring: Sequence[Individual], run: Run) -> Population:
    """Offspring as a population, though some have no fitness yet."""
    population = ListedPopulation(offspring, run)
    population.is_evaluated = np.array([child.fitness.valid for child in offspring], bool)
    population.costs = np.full((len(offspring), len(run.weights)), np.nan)
    if evaluated := list(itertools.compress(offspring, population.is_evaluated)):
        population.costs[population.is_evaluated] = fitness.costs_of(evaluated)
    return population


def as_objects(members: Sequence[Individual]) -> Array:
    """A flat array of individuals, which numpy would otherwise take for rows of nodes."""
    return np.fromiter(members, object, len(members))


def individuals_of(population: Population, chosen: Array, clone: Clone) -> list[Individual]:
    """Some of a toolbox's population as individuals. Those that are not objects yet are made."""
    objects = population.objects
    if objects is None:
        raise TypeError("the population does not come from individuals")
    missing = chosen[~population.is_made[chosen]]
    if len(missing):
        models = objects[missing].tolist()
        made = individuals.empty_clones(models, clone)
        packing.write(population.forest.take(missing), individuals.all_trees(made, models[0]))
        is_copy = population.is_copy[missing]
        for i in np.flatnonzero(is_copy).tolist():
            fitness.inherit(made[i], models[i])
        is_scored = population.is_evaluated[missing] & ~is_copy
        if is_scored.any():
            scored = itertools.compress(made, is_scored.tolist())
            fitness.set_costs(scored, population.costs[missing[is_scored]])
        objects[missing] = as_objects(made)
        population.is_made[missing] = True
    return list(objects[chosen].tolist())


def all_individuals(population: Population, clone: Clone) -> list[Individual]:
    return individuals_of(population, np.arange(len(population)), clone)


def store_species(members: Sequence[Individual], population: Population, is_new: Array) -> None:
    """Set `species` on some of a population's members, and on all the counter of ids."""
    individuals.set_species(
        itertools.compress(members, is_new.tolist()), population.species[is_new]
    )
    individuals.set_each(members, "next_species", itertools.repeat(population.next_species))
