"""Speciation, sharing, selection and survival, on lists of individuals."""

import copy
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.neat import selection, sharing, speciation, survival
from deap_neat.neat.settings import Settings
from deap_neat.toolbox import individuals as marks
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, Pset, vocabulary_of


class Parents(list[Individual]):
    """Parents, best first, with the number of descendants that each may have."""

    def __init__(self, individuals: Sequence[Individual], budgets: Array) -> None:
        super().__init__(individuals)
        self.budgets = budgets

    @classmethod
    def of(cls, individuals: Sequence[Individual]) -> "Parents":
        """Any selection as a pool, ordered by fitness unless it is a pool already."""
        if isinstance(individuals, cls) and len(individuals) == len(individuals.budgets):
            return individuals
        ranking = marks.ranking_of(individuals)
        order = ranking.order
        return cls([individuals[i] for i in order], selection.budgets(ranking.errors)[order])


def speciate(individuals: Sequence[Individual], *, pset: Pset, settings: Settings) -> None:
    """Algorithm 1: set `species` on every individual that has none."""
    before = marks.known_species(individuals)
    unassigned = np.flatnonzero(before == speciation.NO_SPECIES)
    if len(unassigned):
        forest = packing.read(vocabulary_of(pset), individuals)
        after = speciation.speciate(forest, before, settings.threshold, settings.beta)
        marks.set_species([individuals[i] for i in unassigned.tolist()], after[unassigned])


def share(individuals: Sequence[Individual], *, settings: Settings) -> None:
    """Equation 3: set `shared_fitness`, an error to minimise. `fitness` is left as it is."""
    ranking, species = marks.ranking_of(individuals), marks.species_of(individuals)
    shared = sharing.share(ranking, species, settings.sharing)
    marks.set_all(individuals, "shared_fitness", shared.tolist())


def selectParents(population: Sequence[Individual], *, settings: Settings) -> Parents:
    """Algorithm 2: the pool of parents for `vary`. They are references, not clones."""
    ranking, species = marks.ranking_of(population), marks.species_of(population)
    shared = marks.shared_of(population)
    chosen, budgets = selection.select_parents(ranking, species, shared, settings, random)
    return Parents([population[i] for i in chosen.tolist()], budgets)


def replaceWorst(everyone: Sequence[Individual], n: int, *, settings: Settings) -> list[Individual]:
    """The n survivors of n parents followed by their offspring, shared over all of them."""
    if not n:
        return []
    ranking, shared = marks.ranking_of(everyone), marks.shared_of(everyone)
    return [everyone[i] for i in survival.survivors(ranking, shared, n, settings.p_worst).tolist()]


def limitDepth(
    population: Sequence[Individual],
    offspring: list[Individual],
    parents: Sequence[Individual] | None = None,
    *,
    pset: Pset,
    clone: Callable[..., Any] = copy.deepcopy,
) -> None:
    """The dynamic depth limit (Silva and Costa 2009), applied in place to evaluated offspring.

    The limit starts at the population's depth, and rises only for a child that is the best so
    far. Any other child beyond it becomes a copy of its parent: `parents[i]` for `offspring[i]`,
    which `vary` supplies by itself. The limit is kept on the individuals, as `depth_limit`.
    """
    links = [child.__dict__.pop("_parent", None) for child in offspring]
    if parents is None and not all(links):
        raise ValueError("the dynamic depth limit needs `parents`, for offspring not from `vary`")
    everyone = [*population, *offspring]
    depths = packing.read(vocabulary_of(pset), everyone).depths
    limit = marks.depth_limit_of(population)
    rejected, limit = survival.dynamic_depth(
        depths, marks.costs_of(everyone), len(population), limit
    )
    for i in rejected.tolist():
        parent = links[i].individual if parents is None else parents[i]
        [offspring[i]] = marks.newborns([parent], clone)
        marks.inherit_fitness(offspring[i], parent)
    for individual in (*population, *offspring):
        individual.depth_limit = limit


def keepDepth(population: Sequence[Individual], offspring: list[Individual]) -> None:
    """`limitDepth` without a dynamic limit: `vary` has applied the fixed one."""
