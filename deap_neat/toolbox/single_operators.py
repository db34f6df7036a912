"""Crossover and mutation in DEAP's style: they change their arguments, and return them."""

import functools
import random
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from deap_neat.evolution.settings import check_share
from deap_neat.kernels.binding import bound
from deap_neat.kernels.hashing import SEED_BITS
from deap_neat.neat import single_variation
from deap_neat.neat.distance import Shapes, tree_distance
from deap_neat.neat.mutation import Grammar, check_depth, grammar_of
from deap_neat.neat.single_variation import Nursery, Place
from deap_neat.neat.variation import CROSSOVERS
from deap_neat.trees import packing
from deap_neat.trees.forest import NODE
from deap_neat.trees.vocabulary import Individual, Node, Pset, Vocabulary, vocabulary_of
from deap_neat.trees.workbench import OUT_OF_MEMORY, Workbench

_splice = list.__setitem__  # without a `PrimitiveTree`'s check, which is slow and refuses some


def _numbered(label: Callable[[Node, int], Hashable]) -> Callable[[Node, int], int]:
    """A function that gives equal small numbers to nodes with equal labels."""
    numbers: dict[Hashable, int] = {}
    return lambda node, scope: numbers.setdefault(label(node, scope), len(numbers))


@functools.cache
def _neat_workbench() -> Workbench:
    signature = _numbered(lambda node, _: tuple(node.args) if node.arity else ())
    return Workbench(single_variation.neat_children, (), signature, [0])


@functools.lru_cache(maxsize=32)
def _subtree_workbench(vocabulary: Vocabulary | None, n_trees: int) -> Workbench:
    """Its codes are equal for the nodes whose subtrees may be exchanged."""
    if vocabulary is None:
        type_and_position = _numbered(lambda node, position: (node.ret, position))
        return Workbench(single_variation.crossover_places, (), type_and_position, range(n_trees))
    packing.check_tree_count(n_trees, vocabulary)
    type_of = _numbered(lambda node, scope: vocabulary.returns[vocabulary.code_of(node, scope)])
    return Workbench(single_variation.crossover_places, (), type_of, vocabulary.scopes)


@functools.lru_cache(maxsize=32)
def _mutation_workbench(vocabulary: Vocabulary, n_trees: int) -> Workbench:
    packing.check_tree_count(n_trees, vocabulary)
    fixed = [_nursery(vocabulary, grammar_of(vocabulary))]
    return Workbench(single_variation.mutation_place, fixed, vocabulary.code_of, vocabulary.scopes)


@functools.lru_cache(maxsize=32)
def _generator(vocabulary: Vocabulary, depth: int) -> Callable[[int, int], int]:
    check_depth(vocabulary, depth)
    nursery = _nursery(vocabulary, grammar_of(vocabulary, depth, full=True))
    stream = np.zeros(1, np.int64)
    return bound(single_variation.new_tree, nursery, stream, vocabulary.root_type, n_integers=2)


def _nursery(vocabulary: Vocabulary, grammar: Grammar) -> Nursery:
    pending = np.empty(grammar.largest, np.int64)
    return Nursery(grammar, vocabulary.addresses, pending, np.empty(grammar.largest, NODE))


def _with_ephemerals_drawn(grown: list[Any]) -> list[Node]:
    return [node() if isinstance(node, type) else node for node in grown]


def _trees_of_pair(ind1: Individual, ind2: Individual) -> list[Any]:
    if not packing.has_several_trees(ind1):
        return [ind1, ind2]
    if len(ind2) != len(ind1):
        raise ValueError(f"every individual must have as many trees as the first: {len(ind1)}")
    return [*ind1, *ind2]


def _located(trees: list[Any], place: Place) -> tuple[Any, slice]:
    number, start, stop = place
    return trees[number], slice(start, stop)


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
    trees = _trees_of_pair(ind1, ind2)
    children: list[list[Node]] = [[] for _ in trees]
    _neat_workbench().run(trees, children, random.getrandbits(SEED_BITS))
    for t, tree in enumerate(trees):
        packing.set_nodes(tree, children[t])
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
    trees = _trees_of_pair(ind1, ind2)
    workbench = _subtree_workbench(None if pset is None else vocabulary_of(pset), len(trees) // 2)
    _, cut, donor = workbench.run(trees, [], random.getrandbits(SEED_BITS))
    tree1, slice1 = _located(trees, cut)
    tree2, slice2 = _located(trees, donor)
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
    trees = individual if packing.has_several_trees(individual) else [individual]
    grown: list[Any] = []
    workbench = _mutation_workbench(vocabulary_of(pset), len(trees))
    _, cut = workbench.run(trees, grown, random.getrandbits(SEED_BITS))
    if grown:
        tree, old_subtree = _located(trees, cut)
        _splice(tree, old_subtree, _with_ephemerals_drawn(grown))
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
    vocabulary = vocabulary_of(pset)  # it keeps alive the nodes that the generator refers to
    grown: list[Any] = []
    if _generator(vocabulary, depth)(id(grown), random.getrandbits(SEED_BITS)) == OUT_OF_MEMORY:
        raise MemoryError
    return _with_ephemerals_drawn(grown)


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
