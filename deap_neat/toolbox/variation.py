"""Breeding with a toolbox's `mate` and `mutate`: packed where we know them, or else on clones."""

import functools
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.evolution.population import Population
from deap_neat.kernels.jit import Array
from deap_neat.neat import variation
from deap_neat.neat.mating import NO_MATE, Matings
from deap_neat.neat.mutation import Grammar, grammar_of
from deap_neat.neat.ranking import ranks_of
from deap_neat.toolbox import individuals, populations
from deap_neat.toolbox.deaps_generators import grammar_like
from deap_neat.toolbox.limits import Bound, Limit, Limited, is_deaps, peel
from deap_neat.toolbox.single_operators import MATES, cxNeat, mutSubtree
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Vocabulary


class Breeder:
    """A toolbox's `mate`, `mutate` and `clone`, as they were when this was made."""

    def __init__(self, toolbox: Any, pset: Pset, vocabulary: Vocabulary) -> None:
        self._pset = pset
        self._vocabulary = vocabulary
        self._clone = toolbox.clone
        self.mate = peel(toolbox.mate)
        self.mutate = peel(toolbox.mutate)
        #: The name of the crossover, if it is one of ours.
        self.crossover = next(
            (name for name, ours in MATES.items() if self._is(self.mate, ours)), None
        )
        #: What `mutate` grows, if it can run packed.
        self.grammar = self._mutation_grammar()

    def _mutation_grammar(self) -> Grammar | None:
        if self._is(self.mutate, mutSubtree):
            return grammar_of(self._vocabulary)
        if self._is(self.mutate, gp.mutUniform):
            return grammar_like(self.mutate.bound.keywords.get("expr"), self._vocabulary)
        return None

    def _is(self, operator: Limited, ours: Any) -> bool:
        has_our_pset = ours is cxNeat or operator.bound.keywords.get("pset") is self._pset
        return operator.function is ours and has_our_pset

    @property
    def limits(self) -> list[Limit]:
        return self.mate.limits + self.mutate.limits

    def breed(self, parents: Population, matings: Matings) -> Population:
        """A child for each mating."""
        vocabulary = self._vocabulary
        # What stands in for an operator that is not ours is never used.
        crossover = variation.CROSSOVERS[self.crossover or "subtree"]
        grammar = self.grammar or grammar_of(vocabulary)

        def breed_packed(some: Matings) -> Forest:
            forest = parents.forest
            return variation.breed(vocabulary, forest, some, crossover, grammar, None, random)

        if self.crossover and self.grammar:
            return parents.children(breed_packed(matings), matings.first)
        is_mutant = matings.second == NO_MATE
        is_packed = np.where(is_mutant, self.grammar is not None, self.crossover is not None)
        packed = np.flatnonzero(is_packed)
        forest = breed_packed(matings.take(packed))
        if is_packed.all():
            return parents.children(forest, matings.first)
        called = np.flatnonzero(~is_packed)
        made = self._call_operators(parents, matings.take(called))
        forest += packing.read(vocabulary, made)
        in_order = forest.take(ranks_of(np.concatenate((packed, called))))
        children = parents.children(in_order, matings.first)
        children.objects[called] = populations.as_objects(made)  # type: ignore[index]
        children.is_made[called] = True
        children.is_copy[called] = False  # more than the trees may have changed
        children.is_evaluated[called] = False
        return children

    def _call_operators(self, parents: Population, matings: Matings) -> list[Individual]:
        def clones_of(chosen: Array) -> list[Individual]:
            originals = populations.individuals_of(parents, chosen, self._clone)
            return individuals.fresh_clones(originals, self._clone)

        firsts = clones_of(matings.first)
        mates = iter(clones_of(matings.second[matings.second != NO_MATE]))
        mutate = self._caller("mutate", self.mutate, firsts[0])
        mate = self._caller("mate", self.mate, firsts[0])
        return [
            mutate(first) if second == NO_MATE else mate(first, next(mates))
            for first, second in zip(firsts, matings.second.tolist(), strict=True)
        ]

    def _caller(self, name: str, operator: Limited, model: Individual) -> Any:
        """A function from clones like `model` to the first child that an operator makes."""
        if not is_deaps(operator.function):
            return functools.partial(_call_users, name, operator.bound)
        if packing.has_several_trees(model):
            return functools.partial(_call_on_one_tree, operator.bound, self._pset)
        return lambda *clones: operator.bound(*clones)[0]

    def breaks_limits(self, children: Population, matings: Matings) -> Array:
        """A mask of the children that exceed a static limit of the operator that made them."""
        is_mutant = matings.second == NO_MATE
        everyone = functools.partial(populations.all_individuals, children, self._clone)
        broken = np.zeros(len(children), bool)
        for operator, applies in (self.mate, ~is_mutant), (self.mutate, is_mutant):
            for limit in operator.limits:
                broken |= applies & limit.exceeded(children.forest, everyone)
        return broken


def _call_users(name: str, operator: Bound, *clones: Individual) -> Individual:
    individuals.give_own_constants(clones)
    n_trees = len(clones[0]) if packing.has_several_trees(clones[0]) else None
    try:
        result = operator(*clones)
    except AttributeError as error:
        if n_trees and any(error.obj is part for clone in clones for part in (clone, *clone)):
            raise _takes_one_tree(name) from error
        raise
    if not isinstance(result, tuple | list) or isinstance(result, type(clones[0])):
        raise TypeError("mate and mutate must return a tuple of individuals, as DEAP's own do")
    child = result[0]
    if n_trees and not all(isinstance(tree, list) for tree in child):
        raise _takes_one_tree(name)
    individuals.reset(child)
    return child


def _takes_one_tree(name: str) -> TypeError:
    return TypeError(
        f"toolbox.{name} was given an individual that is a list of trees, and took it for one "
        "tree. Have it choose a tree, as in `k = random.randrange(len(individual))`, change "
        "`individual[k]`, and return the whole individual in a tuple"
    )


def _call_on_one_tree(operator: Bound, pset: Pset, *clones: Individual) -> Individual:
    """Apply one of DEAP's operators to one tree of the clones, chosen in proportion to its size."""
    child = clones[0]
    [k] = random.choices(range(len(child)), list(map(len, child)))
    code = operator.func.__code__
    if "pset" in code.co_varnames[: code.co_argcount]:
        operator = functools.partial(operator, pset=pset[k] if isinstance(pset, Sequence) else pset)
    child[k] = operator(*(clone[k] for clone in clones))[0]
    return child
