"""Crossover and mutation in DEAP's style: they change their arguments, and return them."""

import random
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from deap_neat.evolution.settings import check_share
from deap_neat.kernels.hashing import new_stream
from deap_neat.kernels.jit import Array
from deap_neat.neat.distance import Shapes, tree_distance
from deap_neat.neat.mutation import check_depth, grammar_of
from deap_neat.neat.single_changes import crossed_nodes, crossover_points, mutation_of, random_codes
from deap_neat.neat.variation import CROSSOVERS
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Node, Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Vocabulary, labels, vocabulary_of

_splice = list.__setitem__  # without a `PrimitiveTree`'s check, which is slow and refuses some


def _labelled(pair: Sequence[Individual], label_of: Any) -> tuple[Forest, Array]:
    """A forest of two individuals in which each node is its own code, and by code a number that
    is equal for equal labels. `label_of` takes a node, and the position of its tree."""
    forest = packing.read_shapes(pair)
    forest.nodes["code"] = np.arange(len(forest.nodes))
    keys: list[Hashable] = [
        label_of(node, position)
        for individual in pair
        for position, tree in enumerate(packing.trees_of(individual))
        for node in tree
    ]
    return forest, labels(keys)


def _located(individuals: Sequence[Individual], forest: Forest, node: int) -> tuple[Any, slice]:
    """The tree that has a node of the individuals' forest, and where in it the subtree lies."""
    start = node
    for tree in (tree for individual in individuals for tree in packing.trees_of(individual)):
        if start < len(tree):
            break
        start -= len(tree)
    return tree, slice(start, start + forest.nodes["span"].item(node))


def _new_nodes(vocabulary: Vocabulary, codes: list[int]) -> list[Node]:
    """The pset's own nodes, with each ephemeral drawn."""
    nodes = (vocabulary.entries[code].node for code in codes)
    return [node() if isinstance(node, type) else node for node in nodes]


def cxNeat(ind1: Individual, ind2: Individual) -> tuple[Individual, Individual]:
    """NEAT-crossover, in place.

    Where the trees' shapes agree, each node is exchanged at even odds; where they part, the whole
    branch is. The two children are complementary, and well typed.

    :param ind1: A tree, or a list of trees.
    :param ind2: Another, with as many trees.
    :return: The two individuals.

    >>> import deap_neat as dn
    >>> pset = dn.primitives.function_set(2, ["add", "mul"])
    >>> [len(child) for child in dn.cxNeat(dn.genNeat(pset), dn.genNeat(pset))]
    [7, 7]
    """
    forest, signatures = _labelled([ind1, ind2], lambda node, _: node.arity and tuple(node.args))
    trees = [*packing.trees_of(ind1), *packing.trees_of(ind2)]
    nodes = [node for tree in trees for node in tree]
    for tree, child in zip(trees, crossed_nodes(forest, signatures, random), strict=True):
        packing.set_nodes(tree, list(map(nodes.__getitem__, child)))
    return ind1, ind2


def cxSubtree(
    ind1: Individual, ind2: Individual, pset: Pset | None = None
) -> tuple[Individual, Individual]:
    """Subtree crossover at uniform points of equal type, roots included, in place.

    :param ind1: A tree, or a list of trees.
    :param ind2: Another, with as many trees.
    :param pset: With it, a subtree may move between any trees of one pset. Without it, only
        between trees at the same position in their lists.
    :return: The two individuals.

    >>> import deap_neat as dn
    >>> pset = dn.primitives.function_set(2, ["add", "mul"])
    >>> sum(map(len, dn.cxSubtree(dn.genNeat(pset), dn.genNeat(pset))))
    14
    """
    pair = [ind1, ind2]
    if pset is None:
        forest, types = _labelled(pair, lambda node, position: (node.ret, position))
    else:
        vocabulary = vocabulary_of(pset)
        forest = packing.read(vocabulary, pair)
        types = vocabulary.returns
    cut, donor = crossover_points(new_stream(random), (forest.nodes, forest.offsets), types)
    tree1, slice1 = _located(pair, forest, cut)
    tree2, slice2 = _located(pair, forest, donor)
    if tree1 is not tree2:  # they are one tree if no types match
        subtree1 = tree1[slice1]
        _splice(tree1, slice1, tree2[slice2])
        _splice(tree2, slice2, subtree1)
    return ind1, ind2


def cxMixed(
    ind1: Individual, ind2: Individual, pset: Pset | None = None
) -> tuple[Individual, Individual]:
    """`cxNeat` or `cxSubtree`, at even odds.

    Where this is a toolbox's `mate`, `vary` and `eaNeat` also cross a pair again, up to twice, if
    its child equals a parent or an earlier child.

    :param ind1: A tree, or a list of trees.
    :param ind2: Another, with as many trees.
    :param pset: As for `cxSubtree`.
    :return: The two individuals.

    >>> import deap_neat as dn
    >>> pset = dn.primitives.function_set(2, ["add", "mul"])
    >>> sum(map(len, dn.cxMixed(dn.genNeat(pset), dn.genNeat(pset))))
    14
    """
    if random.random() < CROSSOVERS["mixed"].neat_share:
        return cxNeat(ind1, ind2)
    return cxSubtree(ind1, ind2, pset)


#: Our crossovers as operators, by the names that `register` knows them by.
MATES = {"neat": cxNeat, "subtree": cxSubtree, "mixed": cxMixed}


def mutSubtree(individual: Individual, pset: Pset) -> tuple[Individual]:
    """Replace a uniform node by a tree of at most 3 levels, in place.

    The new tree is grown by choosing uniformly among all the functions and terminals that fit.

    :param individual: A tree, or a list of trees.
    :param pset: The primitive set, or a list with one for each tree.
    :return: The individual, in a tuple.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> [mutant] = dn.mutSubtree(gp.PrimitiveTree.from_string("x0", pset), pset)
    >>> mutant.height <= 2
    True
    """
    vocabulary = vocabulary_of(pset)
    forest = packing.read(vocabulary, [individual])
    cut, codes = mutation_of(forest, grammar_of(vocabulary), random)
    if codes:
        tree, old_subtree = _located([individual], forest, cut)
        _splice(tree, old_subtree, _new_nodes(vocabulary, codes))
    return (individual,)


def genNeat(pset: Pset, depth: int = 3) -> list[Node]:
    """Make a full tree, as neat-GP starts with.

    Unlike `gp.genFull`, it copes with types that have only terminals or only functions.

    :param pset: The primitive set.
    :param depth: The number of levels: DEAP's `height` + 1.
    :return: The nodes, in prefix order.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> gp.PrimitiveTree(dn.genNeat(dn.primitives.koza_set(1))).height
    2
    """
    vocabulary = vocabulary_of(pset)
    check_depth(vocabulary, depth)
    grammar = grammar_of(vocabulary, depth, True)
    return _new_nodes(vocabulary, random_codes(grammar, vocabulary.root_type, random))


def distance(ind1: Individual, ind2: Individual, beta: float = 0.5) -> float:
    """Measure how far apart two shapes are, by the paper's Equation 2.

    :param ind1: A tree, or a list of trees.
    :param ind2: Another, with as many trees.
    :param beta: The weight of the difference in size, against that in depth.
    :return: From 0, for equal shapes, to 1, for shapes that share only a root.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> dn.distance(*(gp.PrimitiveTree.from_string(t, pset) for t in ("sin(x0)", "add(x0, x0)")))
    1.0
    """
    check_share("beta", beta)
    pair = packing.read_shapes([ind1, ind2])
    return tree_distance(Shapes.of(pair), 0, 1, float(beta))
