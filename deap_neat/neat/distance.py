"""The shared structure of two individuals, and their distance (Equation 2)."""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, Records, kernel
from deap_neat.trees.forest import Forest


class Shapes(NamedTuple):
    """A forest, as the kernels of distance take it."""

    nodes: Records
    offsets: Array
    depths: Array
    n_trees: int

    @classmethod
    def of(cls, forest: Forest) -> Shapes:
        return cls(forest.nodes, forest.offsets, forest.depths, forest.n_trees)


@kernel
def _shared_step(a: Records, b: Records) -> tuple[int, int]:
    """How far each prefix walk advances from a pair of nodes of the shared structure.

    They go into their children if the arities are equal, and else past both subtrees.
    """
    same = a.arity == b.arity
    return (1 if same else a.span), (1 if same else b.span)


@kernel
def tree_distance(shapes: Shapes, i: int, j: int, beta: float) -> float:
    """Equation 2. The roots are always shared, which is the paper's "- 2" for one tree each."""
    nodes, offsets, depths, n_trees = shapes
    a = offsets[i]
    b = offsets[j]
    shared_size = 0
    shared_depth = 0
    while a < offsets[i + 1]:
        shared_size += 1
        shared_depth = max(shared_depth, nodes[np.uint64(a)].level)
        step_a, step_b = _shared_step(nodes[np.uint64(a)], nodes[np.uint64(b)])
        a += step_a
        b += step_b
    total_size = a - offsets[i] + b - offsets[j]
    total_depth = depths[i] + depths[j]
    if total_depth == 2:  # two single nodes
        return 0.0
    size_term = (total_size - 2 * shared_size) / (total_size - 2 * n_trees)
    depth_term = (total_depth - 2 * shared_depth) / (total_depth - 2)
    return float(beta * size_term + (1 - beta) * depth_term)


def shared_nodes(pair: Forest) -> tuple[set[int], set[int]]:
    """The positions of the shared structure in each of two individuals."""
    second_start = int(pair.offsets[1])
    in_first = set()
    in_second = set()
    a = 0
    b = second_start
    while a < second_start:
        in_first.add(a)
        in_second.add(b - second_start)
        step_a, step_b = _shared_step(pair.nodes[a], pair.nodes[b])
        a += step_a
        b += step_b
    return in_first, in_second
