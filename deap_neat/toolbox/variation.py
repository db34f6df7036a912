"""Variation for a toolbox. Our crossover and mutation run packed; others are called on clones."""

import copy
import functools
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.kernels.jit import Array
from deap_neat.neat import packed, variation
from deap_neat.neat.ranking import ranks_of
from deap_neat.neat.selection import NO_MATE, Matings
from deap_neat.neat.settings import Settings
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox.genetic import Addresses, cxNeat, cxSubtree, mutSubtree
from deap_neat.toolbox.limits import is_deaps, peel
from deap_neat.toolbox.operators import Parents
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Individual, Pset, vocabulary_of


class Breeder(packed.Operators):
    """The packed operators for one generation of some individuals, with the toolbox's `mate` and
    `mutate`. Forests hold addresses: of the parents' nodes, and of new ones that this keeps."""

    def __init__(
        self, parents: Sequence[Individual], toolbox: Any, pset: Pset, settings: Settings
    ) -> None:
        super().__init__(vocabulary_of(pset), settings, Addresses(pset), random)
        self.parents, self.clone, self.pset = list(parents), toolbox.clone, pset
        self.mate, self.mate_limits = peel(toolbox.mate)
        self.mutate, self.mutate_limits = peel(toolbox.mutate)
        self._made: dict[int, Individual] = {}  # the children that exist as objects

    def _is_ours(self, operator: "functools.partial[Any]", function: Any) -> bool:
        return operator.func is function and operator.keywords.get("pset") is self.pset

    def _is_foreign(self, matings: Matings) -> Array:
        can_mate = self.mate.func is cxNeat or self._is_ours(self.mate, cxSubtree)
        return ~np.where(
            matings.second == NO_MATE, self._is_ours(self.mutate, mutSubtree), can_mate
        )

    def breed(self, parents: Forest, matings: Matings) -> Forest:
        is_foreign = self._is_foreign(matings)
        own, foreign = np.flatnonzero(~is_foreign), np.flatnonzero(is_foreign)
        ours, neat = Matings(matings.first[own], matings.second[own]), self.mate.func is cxNeat
        born = variation.breed(self.vocabulary, parents, ours, neat, self.values_of, self.rng)
        if not len(foreign):
            return born
        firsts, seconds = matings.first[foreign].tolist(), matings.second[foreign].tolist()
        clones = marks.newborns([self.parents[i] for i in firsts], self.clone)
        mates = iter(marks.newborns([self.parents[i] for i in seconds if i != NO_MATE], self.clone))
        mutate, mate = (_caller(op, clones[0], self.pset) for op in (self.mutate, self.mate))
        children = [
            mutate(clone) if second == NO_MATE else mate(clone, next(mates))
            for clone, second in zip(clones, seconds, strict=True)
        ]
        self._made = dict(zip(foreign.tolist(), children, strict=True))
        both = born + packing.read(self.vocabulary, children)
        return both.take(ranks_of(np.concatenate((own, foreign))))

    def breaks_limits(self, children: packed.Population, matings: Matings) -> Array:
        children.is_copy &= ~self._is_foreign(matings)  # more than the trees may have changed
        everyone = functools.partial(self.individuals, children, np.arange(len(children)))
        broken, is_mutant = super().breaks_limits(children, matings), matings.second == NO_MATE
        for limits, applies in (self.mate_limits, ~is_mutant), (self.mutate_limits, is_mutant):
            for limit in limits:
                broken |= applies & limit.exceeded(children.forest, everyone)
        return broken

    def individuals(self, children: packed.Population, chosen: Array) -> list[Individual]:
        """Some of the children as objects. Copies have their parent's fitness."""
        is_made = np.zeros(len(children), bool)
        is_made[list(self._made)] = True
        missing = chosen[~is_made[chosen] | children.is_copy[chosen]]
        parents = [self.parents[i] for i in children.origins[missing].tolist()]
        new = marks.blanks(parents, self.clone)
        packing.write(children.forest.take(missing), marks.trees_like(new, self.parents[0]))
        for i in np.flatnonzero(children.is_copy[missing]).tolist():
            marks.inherit_fitness(new[i], parents[i])
        made = self._made | dict(zip(missing.tolist(), new, strict=True))
        return [made[i] for i in chosen.tolist()]


def vary(
    parents: Sequence[Individual],
    n: int,
    cxpb: float,
    mutpb: float,
    *,
    toolbox: Any,
    pset: Pset,
    settings: Settings,
) -> list[Individual]:
    """Algorithm 3: n new individuals, each by one `toolbox.mate` or `toolbox.mutate`.

    `parents` comes from `selectParents`, or is any list of evaluated individuals with species.
    A child that breaks `max_depth` or a static limit becomes a copy of its first parent. Copies
    keep their parent's fitness; the other children have none. The parents are left unchanged.
    """
    if not n:
        return []
    pool = Parents.of(parents)
    breeder = Breeder(pool, toolbox, pset, settings)
    forest = packing.read(breeder.vocabulary, pool)
    population = packed.Population(forest, np.empty((len(pool), 0)), marks.species_of(pool))
    offspring = breeder.vary(
        packed.Pool(population, np.arange(len(pool)), pool.budgets), n, cxpb, mutpb
    )
    children = breeder.individuals(offspring, np.arange(n))
    if settings.dynamic_depth:
        for child, parent in zip(children, offspring.origins.tolist(), strict=True):
            child._parent = marks.Parent(pool[parent])
    return children


def _caller(operator: "functools.partial[Any]", model: Individual, pset: Pset) -> Any:
    """A function from clones like `model` to the first child that a user's operator makes."""
    if not is_deaps(operator.func):
        return functools.partial(_call_any, operator)
    if packing.trees_of(model) is model:
        return functools.partial(_call_on_one_tree, operator, pset)
    return lambda *clones: operator(*clones)[0]


def _call_any(operator: "functools.partial[Any]", *clones: Individual) -> Individual:
    # Clones share their nodes, so editing a constant in place would change the parent too.
    for tree in (tree for clone in clones for tree in packing.trees_of(clone)):
        own = [copy.copy(node) if _holds_value(node) else node for node in tree]
        list.__setitem__(tree, slice(None), own)
    result = operator(*clones)
    if not isinstance(result, tuple | list) or isinstance(result, type(clones[0])):
        raise TypeError("mate and mutate must return a tuple of individuals, as DEAP's own do")
    marks.forget(result[0])
    return result[0]


def _holds_value(node: Any) -> bool:
    return isinstance(node, gp.Terminal) and node.conv_fct is not str


def _call_on_one_tree(
    operator: "functools.partial[Any]", pset: Pset, *clones: Individual
) -> Individual:
    """Apply one of DEAP's operators to one tree of the clones, chosen in proportion to its size."""
    child = clones[0]
    [k] = random.choices(range(len(child)), list(map(len, child)))
    code = operator.func.__code__
    if "pset" in code.co_varnames[: code.co_argcount]:
        operator = functools.partial(operator, pset=pset[k] if isinstance(pset, Sequence) else pset)
    child[k] = operator(*(clone[k] for clone in clones))[0]
    return child
