"""Crossover and mutation in DEAP's style: they change their arguments, and return them."""

import random

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.neat.distance import tree_distance
from deap_neat.neat.selection import NO_MATE, Matings
from deap_neat.neat.settings import Settings
from deap_neat.neat.variation import breed, cross_pair, random_trees
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Individual, Node, Pset, vocabulary_of


class Addresses:
    """Gives new nodes their addresses, and keeps the ephemerals alive until they are in trees."""

    def __init__(self, pset: Pset) -> None:
        self.vocabulary, self._alive = vocabulary_of(pset), list[Node]()

    def __call__(self, codes: Array, drawn: Array, instances: list[Node]) -> Array:
        self._alive += instances
        addresses = self.vocabulary.addresses[codes]
        addresses[drawn] = list(map(id, instances))
        return addresses


def _refill(individuals: list[Individual], forest: Forest) -> None:
    trees = [tree for individual in individuals for tree in packing.trees_of(individual)]
    contents: list[list[Node]] = [[] for _ in trees]
    packing.write(forest, contents)
    for tree, nodes in zip(trees, contents, strict=True):
        list.__setitem__(tree, slice(None), nodes)  # PrimitiveTree refuses an open slice


def cxNeat(ind1: Individual, ind2: Individual) -> tuple[Individual, Individual]:
    """NEAT-crossover. Where the trees' shapes agree, each node is exchanged at even odds; where
    they part, the whole branch is. The two children are complementary, and well typed."""
    pair = packing.read_labelled([ind1, ind2], lambda node: node.arity and tuple(node.args))
    _refill([ind1, ind2], cross_pair(pair, True, random))
    return ind1, ind2


def cxSubtree(
    ind1: Individual, ind2: Individual, pset: Pset | None = None
) -> tuple[Individual, Individual]:
    """Subtree crossover at uniform points of equal type, roots included. In individuals of several
    trees, a subtree moves only between trees of one pset; without `pset`, between trees at the
    same position."""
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


def mutSubtree(individual: Individual, pset: Pset) -> tuple[Individual]:
    """Replace a uniform node by a tree of at most 3 levels, grown by choosing uniformly among
    all the functions and terminals that fit."""
    vocabulary, new_nodes = vocabulary_of(pset), Addresses(pset)
    alone = Matings(np.array([0]), np.array([NO_MATE]))
    parent = packing.read(vocabulary, [individual])
    _refill([individual], breed(vocabulary, parent, alone, False, new_nodes, random))
    return (individual,)


def genNeat(pset: Pset, depth: int = 3) -> list[Node]:
    """The nodes of a full tree of `depth` levels, as neat-GP starts with. Unlike `gp.genFull`, it
    copes with types that have only terminals or only functions."""
    new_nodes, tree = Addresses(pset), list[Node]()
    packing.write(random_trees(vocabulary_of(pset), 1, depth, True, new_nodes, random), [tree])
    return tree


def distance(ind1: Individual, ind2: Individual, beta: float = 0.5) -> float:
    """Equation 2: from 0 for equal shapes to 1 for shapes that share only a root. `beta` weighs
    the difference in size against the difference in depth."""
    Settings(beta=beta)
    pair = packing.read_labelled([ind1, ind2], None)
    return tree_distance(pair.nodes, pair.offsets, pair.depths, pair.n_trees, 0, 1, float(beta))
