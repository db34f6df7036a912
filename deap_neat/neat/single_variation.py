"""Crossover and mutation of single individuals, as kernels for a `Workbench`.

The rules are those of `crossover` and `mutation`. These kernels tell the caller what to change.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels import cpython
from deap_neat.kernels.jit import Array, Records, gil_kernel, helper
from deap_neat.neat.crossover import neat_crossover, subtree_points
from deap_neat.neat.mutation import Grammar, grow, mutation_point
from deap_neat.trees.workbench import DONE, NOT_LOADED, OUT_OF_MEMORY, Bench, load

#: A subtree, as the number of its tree, and where it starts and stops in that.
Place = tuple[int, int, int]
_NOWHERE = 0, 0, 0


class Nursery(NamedTuple):
    """What growing a tree takes."""

    grammar: Grammar
    addresses: Array  # the vocabulary's: an ephemeral has its class's
    pending: Array
    grown: Records


@helper
def _place_of(bench: Bench, node: int) -> Place:
    tree = 0
    while bench.offsets[tree + 1] <= node:
        tree += 1
    start = node - bench.offsets[tree]
    return tree, start, start + bench.nodes[node].span


@helper
def _append_grown(stream: Array, nursery: Nursery, type_: int, target: int) -> int:
    """Append a new tree to a list, and return DONE or OUT_OF_MEMORY."""
    n_grown = grow(stream, nursery.grammar, type_, nursery.pending, nursery.grown, 0)
    for i in range(n_grown):
        if cpython.append(target, nursery.addresses[~nursery.grown[i].code]):
            return OUT_OF_MEMORY
    return DONE


@gil_kernel
def neat_children(bench: Bench, trees: int, kept: int, children: int, seed: int) -> tuple[int]:
    """Fill a list for each tree of two individuals with that tree of their two children."""
    if not load(bench, trees, kept):
        return (NOT_LOADED,)
    n_trees = cpython.length_of(trees) // 2
    parents = bench.nodes, bench.offsets
    for t in range(2 * n_trees):
        if t % n_trees == 0:
            bench.stream[0] = seed  # the same draws with the parents exchanged give the complement
        mate = (t + n_trees) % (2 * n_trees)
        size = neat_crossover(bench.stream, parents, t, mate, bench.codes, bench.out, 0)
        child = cpython.list_item(children, t)
        for i in range(size):
            if cpython.append(child, bench.out[np.uint64(i)].value):
                return (OUT_OF_MEMORY,)
    return (DONE,)


@gil_kernel
def crossover_places(
    bench: Bench, trees: int, kept: int, _: int, seed: int
) -> tuple[int, Place, Place]:
    """Subtrees of two individuals to exchange. They are the same one if no types match."""
    if not load(bench, trees, kept):
        return NOT_LOADED, _NOWHERE, _NOWHERE
    bench.stream[0] = seed
    individuals = bench.nodes, bench.offsets[:: cpython.length_of(trees) // 2]
    cut, donor = subtree_points(bench.stream, individuals, 0, 1, bench.codes)
    return DONE, _place_of(bench, cut), _place_of(bench, donor)


@gil_kernel
def mutation_place(
    bench: Bench, nursery: Nursery, trees: int, kept: int, grown: int, seed: int
) -> tuple[int, Place]:
    """A subtree of an individual to replace. The list `grown` gets the new one, if any fits."""
    if not load(bench, trees, kept):
        return NOT_LOADED, _NOWHERE
    bench.stream[0] = seed
    cut = mutation_point(bench.stream, bench.offsets[0], bench.offsets[cpython.length_of(trees)])
    type_ = nursery.grammar.returns[bench.nodes[cut].code]
    return _append_grown(bench.stream, nursery, type_, grown), _place_of(bench, cut)


@gil_kernel
def new_tree(nursery: Nursery, stream: Array, type_: int, grown: int, seed: int) -> int:
    """Fill the list `grown`, and return DONE or OUT_OF_MEMORY."""
    stream[0] = seed
    return _append_grown(stream, nursery, type_, grown)
