"""Crossover and mutation in DEAP's style: they change their arguments, and return them."""

import random
from collections.abc import Hashable

import numpy as np

from deap_neat.evolution.settings import check_share
from deap_neat.neat.distance import Shapes, tree_distance
from deap_neat.neat.mating import NO_MATE, Matings
from deap_neat.neat.variation import CROSSOVERS, breed, cross_pair, random_trees
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Individual, Node, Pset, vocabulary_of

_ONE_MUTANT = Matings(np.array([0]), np.array([NO_MATE]))


def _refill(individuals: list[Individual], forest: Forest) -> None:
    """Give the individuals the forest's trees in place of their own."""
    trees = [tree for individual in individuals for tree in packing.trees_of(individual)]
    contents: list[list[Node]] = [[] for _ in trees]
    packing.write(forest, contents)
    for tree, nodes in zip(trees, contents, strict=True):
        packing.set_nodes(tree, nodes)


def _signature(node: Node) -> Hashable:
    return tuple(node.args) if node.arity else ()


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
    pair = packing.read_labelled([ind1, ind2], _signature)
    _refill([ind1, ind2], cross_pair(pair, True, random))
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
    if pset is not None:
        vocabulary = vocabulary_of(pset)
        forest = packing.read(vocabulary, pair)
        forest.nodes["code"] = vocabulary.returns[forest.nodes["code"]]
    else:
        forest = packing.read_labelled(pair, lambda node: node.ret)
        positions = (np.cumsum(forest.nodes["level"] == 1) - 1) % forest.n_trees
        forest.nodes["code"] = forest.nodes["code"] * forest.n_trees + positions
    _refill(pair, cross_pair(forest, False, random))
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
    parent = packing.read(vocabulary, [individual])
    _refill(
        [individual], breed(vocabulary, parent, _ONE_MUTANT, CROSSOVERS["subtree"], None, random)
    )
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
    nodes: list[Node] = []
    packing.write(random_trees(vocabulary_of(pset), 1, depth, True, None, random), [nodes])
    return nodes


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
    pair = packing.read_labelled([ind1, ind2], None)
    return tree_distance(Shapes.of(pair), 0, 1, float(beta))
