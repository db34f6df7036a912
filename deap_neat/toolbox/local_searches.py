"""Applying the local searches of a toolbox to new offspring."""

from typing import Any, Protocol

import numpy as np

from deap_neat.evolution.population import Population
from deap_neat.evolution.settings import Settings
from deap_neat.kernels.jit import Array
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.toolbox import individuals, populations
from deap_neat.toolbox.limits import peel
from deap_neat.toolbox.variation import Breeder
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.vocabulary import Vocabulary

#: An operator that is registered under one of these names is applied in every generation.
SEARCH_NAMES = ("tuneConstants", "tuneGates")


class _Run(Protocol):
    """What is needed here of a `run.ToolboxRun`."""

    toolbox: Any
    n_evaluations: int

    @property
    def settings(self) -> Settings: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def breeder(self) -> Breeder: ...

    @property
    def n_trees(self) -> int: ...

    def individuals(self, population: Population, chosen: Array) -> list[Individual]: ...

    def score(self, population: Population, chosen: Array) -> None: ...


def apply_search(
    run: _Run, name: str, population: Population, offspring: Population, new: Array
) -> None:
    """Call an operator on the new offspring, evaluate what it changed, and undo what did harm."""
    _speciate(run, population, offspring)
    members = run.individuals(offspring, new)
    before = offspring.take(new)
    getattr(run.toolbox, name)(list(members), **_limits_for(run, name))
    after = packing.read(run.vocabulary, members)
    has_fitness = np.array([member.fitness.valid for member in members], bool)
    edited = np.flatnonzero(~has_fitness | ~after.equals(before.forest, np.arange(len(new))))
    if not len(edited):
        return
    changed = new[edited]
    offspring.replace(changed, after.take(edited), before.costs[edited])
    for i in edited.tolist():
        individuals.reset(members[i])
    run.n_evaluations += len(changed)
    run.score(offspring, changed)

    undone = edited[_did_harm(run, before.take(edited), offspring.take(changed))]
    offspring.replace(new[undone], before.forest.take(undone), before.costs[undone])
    offspring.is_made[new[undone]] = False
    offspring.is_copy[new[undone]] = False


def _speciate(run: _Run, population: Population, offspring: Population) -> None:
    """A search may go by species, and `speciate` may be the user's."""
    parents = populations.all_individuals(population, run.toolbox.clone)
    children = populations.all_individuals(offspring, run.toolbox.clone)
    if (offspring.species == NO_SPECIES).any():
        run.toolbox.speciate(parents + children)
        offspring.species = individuals.species_of(children)
        offspring.next_species = individuals.greatest(children, "next_species")


def _limits_for(run: _Run, name: str) -> dict[str, Any]:
    """The run's `max_depth` and `max_size`, for an operator that has such keywords unbound."""
    search = peel(getattr(run.toolbox, name))
    limits = run.breeder.limits
    heights = [int(limit.max_value) for limit in limits if limit.is_on_height]
    sizes = [int(limit.max_value) for limit in limits if limit.is_on_size(run.n_trees)]
    known = {
        "max_depth": min([run.settings.max_depth, *(height + 1 for height in heights)]),
        "max_size": min(sizes, default=None),
    }
    keywords = getattr(search.function, "__kwdefaults__", None) or {}
    return {
        key: known[key] for key in known if key in keywords and key not in search.bound.keywords
    }


def _did_harm(run: _Run, before: Population, after: Population) -> Array:
    """A mask of the individuals that now break a limit, or are worse and in no way better."""
    is_better = (after.costs < before.costs).any(axis=1)
    is_worse = (after.costs > before.costs) | (np.isnan(after.costs) & ~np.isnan(before.costs))
    harmed = np.asarray(is_worse.any(axis=1) & ~is_better)
    harmed |= after.forest.depths > run.settings.max_depth
    for limit in run.breeder.limits:
        harmed |= limit.exceeded(
            after.forest, lambda: populations.all_individuals(after, run.toolbox.clone)
        )
    return harmed
