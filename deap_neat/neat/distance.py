"""The shared structure of two individuals, and their distance (Equation 2)."""

from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array, kernel
from deap_neat.trees.forest import Forest


@kernel
def _shared_step(a: Any, b: Any) -> tuple[int, int]:
    """How far each prefix walk advances from a pair of nodes of the shared structure: into their
    children if the arities are equal, else past both subtrees."""
    same = a.arity == b.arity
    return (1 if same else a.span), (1 if same else b.span)


@kernel
def tree_distance(
    nodes: Any, offsets: Array, depths: Array, n_trees: int, i: int, j: int, beta: float
) -> float:
    """Equation 2. The roots are always shared, which is the paper's "- 2" for one tree each."""
    a, b = offsets[i], offsets[j]
    shared_size = shared_depth = 0
    while a < offsets[i + 1]:
        shared_size += 1
        shared_depth = max(shared_depth, nodes[np.uint64(a)].level)
        step_a, step_b = _shared_step(nodes[np.uint64(a)], nodes[np.uint64(b)])
        a += step_a
        b += step_b
    size, depth = a - offsets[i] + b - offsets[j], depths[i] + depths[j]
    if depth == 2:
        return 0.0
    size_term = (size - 2 * shared_size) / (size - 2 * n_trees)
    depth_term = (depth - 2 * shared_depth) / (depth - 2)
    return float(beta * size_term + (1 - beta) * depth_term)


def shared_nodes(pair: Forest) -> tuple[set[int], set[int]]:
    """The positions of the shared structure in each of two individuals."""
    (a, b), shared = pair.offsets[:2].tolist(), (set[int](), set[int]())
    while a < pair.offsets[1]:
        shared[0].add(a)
        shared[1].add(b - int(pair.offsets[1]))
        step_a, step_b = _shared_step(pair.nodes[a], pair.nodes[b])
        a, b = a + step_a, b + step_b
    return shared
