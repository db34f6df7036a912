"""The `vary` operator. Our own crossover and mutation run packed; any other is called on clones."""

import copy
import functools
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.base import packing
from deap_neat.base.vocabulary import Individual, Pset, vocabulary_of
from deap_neat.neat import selection
from deap_neat.neat.selection import NO_MATE, Matings
from deap_neat.neat.settings import Settings
from deap_neat.neat.variation import breed
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox.genetic import Addresses, cxNeat, cxSubtree, mutSubtree
from deap_neat.toolbox.limits import is_deaps, peel
from deap_neat.toolbox.operators import Parents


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
    p_mutation = selection.mutation_rate(cxpb, mutpb)
    pool = Parents.of(parents)
    matings = selection.plan_matings(
        marks.species_of(pool), pool.budgets, n, p_mutation, settings, random
    )
    if not n:
        return []
    vocabulary, new_nodes = vocabulary_of(pset), Addresses()
    mate, mate_limits = peel(toolbox.mate)
    mutate, mutate_limits = peel(toolbox.mutate)
    is_mutant = matings.second == NO_MATE
    is_packed = np.where(is_mutant, _is(mutate, mutSubtree, pset), _is(mate, cxSubtree, pset))
    is_packed |= ~is_mutant & (mate.func is cxNeat)

    firsts = [pool[i] for i in matings.first.tolist()]
    children = marks.blanks(firsts, toolbox.clone)
    before = packing.read(vocabulary, pool)
    ours = Matings(matings.first[is_packed], matings.second[is_packed])
    born = breed(vocabulary, before, ours, mate.func is cxNeat, new_nodes, random)
    packed_ones = [children[i] for i in np.flatnonzero(is_packed).tolist()]
    packing.write(born, marks.trees_like(packed_ones, pool[0]))
    is_copy = np.zeros(n, bool)
    originals = (before + born).first_copies()
    is_copy[is_packed] = originals[len(before) :] == originals[ours.first]

    for i in np.flatnonzero(~is_packed).tolist():
        marks.copy_nodes(children[i], firsts[i])
        if is_mutant[i]:
            children[i] = _call(mutate, [children[i]], pset)
        else:
            [other] = marks.newborns([pool[matings.second[i]]], toolbox.clone)
            children[i] = _call(mate, [children[i], other], pset)

    after = born if is_packed.all() else packing.read(vocabulary, children)
    rejected = after.depths > settings.max_depth
    for limits, applies in (mate_limits, ~is_mutant), (mutate_limits, is_mutant):
        for limit in limits:
            rejected |= applies & limit.exceeded(after, children)
    for i in np.flatnonzero(rejected).tolist():
        [children[i]] = marks.newborns([firsts[i]], toolbox.clone)
    for i in np.flatnonzero(rejected | is_copy).tolist():
        marks.inherit_fitness(children[i], firsts[i])
    if settings.dynamic_depth:
        for child, parent in zip(children, firsts, strict=True):
            child._parent = marks.Parent(parent)
    return children


def _is(operator: "functools.partial[Any]", ours: Any, pset: Pset) -> bool:
    return operator.func is ours and operator.keywords.get("pset") is pset


def _call(operator: "functools.partial[Any]", clones: list[Individual], pset: Pset) -> Individual:
    """The first child that a user's operator makes of clones."""
    if not is_deaps(operator.func):
        # Clones share their nodes, so editing a constant in place would change the parent too.
        for tree in (tree for clone in clones for tree in packing.trees_of(clone)):
            own = [copy.copy(node) if _holds_value(node) else node for node in tree]
            list.__setitem__(tree, slice(None), own)
    elif packing.trees_of(clones[0]) is clones[0]:
        return _call_on_one_tree(operator, clones, pset)
    result = operator(*clones)
    if not isinstance(result, tuple | list) or isinstance(result, type(clones[0])):
        raise TypeError("mate and mutate must return a tuple of individuals, as DEAP's own do")
    if result[0] is not clones[0] or result[0].fitness.valid:
        marks.forget(result[0])
    return result[0]


def _holds_value(node: Any) -> bool:
    return isinstance(node, gp.Terminal) and node.conv_fct is not str


def _call_on_one_tree(
    operator: "functools.partial[Any]", clones: list[Individual], pset: Pset
) -> Individual:
    """Apply one of DEAP's operators to one tree of the clones, chosen in proportion to its size."""
    child = clones[0]
    [k] = random.choices(range(len(child)), list(map(len, child)))
    code = operator.func.__code__
    if "pset" in code.co_varnames[: code.co_argcount]:
        operator = functools.partial(operator, pset=pset[k] if isinstance(pset, Sequence) else pset)
    child[k] = operator(*(clone[k] for clone in clones))[0]
    return child
