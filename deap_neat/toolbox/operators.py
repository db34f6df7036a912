"""The operators that `register` puts in a toolbox. Each hands a list to the toolbox's run."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.evolution import generation
from deap_neat.evolution.population import Pool, is_first_occurrence
from deap_neat.kernels.jit import Array
from deap_neat.neat import selection, survival
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.toolbox import fitness, individuals, populations
from deap_neat.toolbox.individuals import Clone
from deap_neat.toolbox.populations import ListedPopulation
from deap_neat.toolbox.run import ToolboxRun
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.vocabulary import vocabulary_of


class Parents(list[Individual]):
    """The pool of parents. `budgets` is as in `Pool`: how many descendants each may have."""

    def __init__(self, members: Sequence[Individual], budgets: Array | None) -> None:
        super().__init__(members)
        self.budgets = budgets


def _listed(members: Sequence[Individual], toolbox: Any) -> tuple[ToolboxRun, ListedPopulation]:
    """The toolbox's run as it is now, and some individuals as its population."""
    run = toolbox.neat.refreshed(toolbox, members[0] if len(members) else None)
    return run, ListedPopulation(members, run)


def _check_order_of_steps(population: ListedPopulation) -> None:
    """Name the first step that the user's loop has left out."""
    population.costs  # noqa: B018
    individuals.check_speciated(population.species)


def speciate(individuals: Sequence[Individual], *, toolbox: Any) -> None:
    """Set `species` on every individual that has none (Algorithm 1).

    :param individuals: Those that have a species come first, as a rule.
    """
    run, population = _listed(individuals, toolbox)
    is_new = population.species == NO_SPECIES
    if is_new.all():  # another run begins
        run.experience.forget()
    if is_new.any():
        run.speciate(population)
        populations.store_species(population.members, population, is_new)


def share(population: Sequence[Individual], *, toolbox: Any) -> None:
    """Set `shared_fitness`, an error to minimise (Equation 3). `fitness` is left as it is.

    :param population: Evaluated individuals with species.
    """
    run, listed = _listed(population, toolbox)
    _check_order_of_steps(listed)
    run.share(listed)
    individuals.set_each(listed.members, "shared_fitness", listed.shared.tolist())


def selectParents(population: Sequence[Individual], *, toolbox: Any) -> Parents:
    """Choose the pool of parents for `vary` (Algorithm 2, or another scheme).

    :param population: Individuals with shared fitness.
    :return: References to the parents, not clones.
    """
    if not len(population):
        return Parents([], np.empty(0))
    run, listed = _listed(population, toolbox)
    _check_order_of_steps(listed)
    pool = run.selectParents(listed)
    return Parents([listed.members[i] for i in pool.members.tolist()], pool.budgets)


def vary(
    parents: Sequence[Individual], n: int, cxpb: float, mutpb: float, *, toolbox: Any
) -> list[Individual]:
    """Make offspring, each by one `toolbox.mate` or `toolbox.mutate` (Algorithm 3).

    A child that breaks `max_depth` or a static limit becomes a copy of its first parent.

    :param parents: From `selectParents`, or any evaluated individuals with species. They are left
        unchanged.
    :param n: How many offspring to make.
    :param cxpb: The probability that a child comes from crossover.
    :param mutpb: That it is a mutant. As in `varOr`, the others are copies of a parent.
    :return: New individuals. Copies keep their parent's fitness, and the others have none.
    """
    if not n:
        return []
    run, population = _listed(parents, toolbox)
    _check_order_of_steps(population)
    if isinstance(parents, Parents) and (
        parents.budgets is None or len(parents.budgets) == len(parents)
    ):
        pool = Pool(population, np.arange(len(parents)), parents.budgets)
    else:
        ranking = run.rank(population)
        pool = Pool(population, ranking.order, selection.budgets(ranking.errors)[ranking.order])
    offspring = run.vary(pool, n, cxpb, mutpb)
    children = populations.all_individuals(offspring, toolbox.clone)
    if run.settings.dynamic_depth:
        links = [individuals.Parent(population.members[i]) for i in offspring.origins.tolist()]
        individuals.set_each(children, "_parent", links)
    return children


def survive(
    population: Sequence[Individual], offspring: Sequence[Individual], *, toolbox: Any
) -> list[Individual]:
    """Choose the next population, by the toolbox's `limitDepth` and `replaceWorst`.

    :param population: The parents' generation.
    :param offspring: Their evaluated offspring.
    :return: As many individuals as `population`, with species and shared fitness.
    """
    children = offspring if isinstance(offspring, list) else list(offspring)
    return list(generation.survive(list(population), children, toolbox))


def replaceWorst(everyone: Sequence[Individual], n: int, *, toolbox: Any) -> list[Individual]:
    """Choose the survivors.

    :param everyone: n parents followed by their offspring, shared over all of them.
    :param n: How many survive.
    :return: The survivors. One that is chosen again is a clone.
    """
    if not n:
        return []
    run, listed = _listed(everyone, toolbox)
    chosen = run.survivors(listed, n)
    is_first = is_first_occurrence(chosen)
    if is_first.all():
        return [listed.members[i] for i in chosen.tolist()]
    survivors = listed.take(chosen)
    members = populations.all_individuals(survivors, toolbox.clone)
    populations.store_species(members, survivors, ~is_first)
    if survivors.depth_limit:
        individuals.set_each(members, "depth_limit", itertools.repeat(survivors.depth_limit))
    return members


def limit_depth_if_dynamic(
    population: Sequence[Individual],
    offspring: list[Individual],
    parents: Sequence[Individual] | None = None,
    *,
    toolbox: Any,
) -> None:
    """`limitDepth`, if the run has a dynamic limit. `vary` has applied the fixed one."""
    options = toolbox.neat.options
    if options.settings.dynamic_depth:
        limitDepth(population, offspring, parents, pset=options.pset, clone=toolbox.clone)


def limitDepth(
    population: Sequence[Individual],
    offspring: list[Individual],
    parents: Sequence[Individual] | None = None,
    *,
    pset: Pset,
    clone: Clone = copy.deepcopy,
) -> None:
    """Apply the dynamic depth limit (Silva and Costa 2009) to evaluated offspring, in place.

    The limit starts at the population's depth, and rises only for a child that is the best so
    far. Any other child beyond it becomes a copy of its parent. The limit is kept on the
    individuals, as `depth_limit`.

    :param population: The evaluated generation that the offspring came from.
    :param offspring: The list to change.
    :param parents: The parent of each child. Offspring from `vary` know theirs.
    :param pset: The primitive set, or a list with one for each tree.
    :param clone: How to copy a parent.
    :return: None.

    >>> import deap_neat as dn
    >>> from deap import base, gp
    >>> class Error(base.Fitness):
    ...     weights = (-1.0,)
    >>> pset = dn.primitives.koza_set(1)
    >>> parent, child = (gp.PrimitiveTree.from_string(text, pset) for text in ("x0", "sin(x0)"))
    >>> parent.fitness, child.fitness = Error((1.0,)), Error((2.0,))
    >>> offspring = [child]
    >>> dn.limitDepth([parent], offspring, [parent], pset=pset)
    >>> print(offspring[0])
    x0
    """
    if not offspring:
        return
    links = [child.__dict__.pop("_parent", None) for child in offspring]
    if parents is None:
        if not all(links):
            raise ValueError(
                "the dynamic depth limit needs `parents`, for offspring not from `vary`"
            )
        parents = [link.individual for link in links]
    everyone = [*population, *offspring]
    rejected, limit = survival.dynamic_depth(
        packing.read(vocabulary_of(pset), everyone).depths,
        fitness.costs_of(everyone),
        len(population),
        individuals.greatest(population, "depth_limit"),
    )
    for i in rejected.tolist():
        [offspring[i]] = individuals.fresh_clones([parents[i]], clone)
        fitness.inherit(offspring[i], parents[i])
    individuals.set_each([*population, *offspring], "depth_limit", itertools.repeat(limit))


#: What `register` adds to a toolbox, each with the toolbox as a keyword.
OPERATORS = {
    "speciate": speciate,
    "share": share,
    "selectParents": selectParents,
    "vary": vary,
    "survive": survive,
    "replaceWorst": replaceWorst,
    "limitDepth": limit_depth_if_dynamic,
}
