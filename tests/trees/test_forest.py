"""A forest's kernels against the same work on lists of nodes."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import gate_pset, seeds, trees

from deap_neat.trees import packing
from deap_neat.trees.vocabulary import vocabulary_of

PSET = gate_pset(2)
counts = st.integers(0, 30)


def read(individuals):
    return packing.read(vocabulary_of(PSET), individuals)


def levels_of(tree):
    waiting = [1]
    for node in tree:
        level = waiting.pop()
        waiting += [level + 1] * node.arity
        yield level


@given(seeds)
def test_spans_and_levels(seed):
    random.seed(seed)
    individuals = trees(PSET, 5, 0, 5)
    forest = read(individuals)
    spans = [tree.searchSubtree(i).stop - i for tree in individuals for i in range(len(tree))]
    assert forest.nodes["span"].tolist() == spans
    assert forest.nodes["level"].tolist() == [k for tree in individuals for k in levels_of(tree)]
    assert forest.depths.tolist() == [tree.height + 1 for tree in individuals]


@given(seeds, counts, counts)
def test_first_copies_in_two_forests(seed, n_first, n_second):
    random.seed(seed)
    individuals = trees(PSET, n_first + n_second, 0, 2)
    first = read(individuals[:n_first])
    second = read(individuals[n_first:])
    texts = list(map(str, individuals))
    assert first.first_copies(second).tolist() == list(map(texts.index, texts))
    shapes = [[node.arity for node in tree] for tree in individuals]
    assert first.first_copies(second, shape_only=True).tolist() == list(map(shapes.index, shapes))


@given(seeds, counts)
def test_replacing_individuals(seed, n_replaced):
    random.seed(seed)
    individuals = trees(PSET, 30, 0, 3)
    replacements = trees(PSET, n_replaced, 0, 3)
    places = random.sample(range(30), n_replaced)
    replaced = read(individuals).with_replaced(np.array(places, int), read(replacements))
    for place, tree in zip(places, replacements, strict=True):
        individuals[place] = tree
    expected = read(individuals)
    assert replaced.nodes.tolist() == expected.nodes.tolist()
    assert replaced.offsets.tolist() == expected.offsets.tolist()
    assert replaced.depths.tolist() == expected.depths.tolist()
