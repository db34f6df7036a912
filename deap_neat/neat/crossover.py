"""NEAT-crossover and subtree crossover. Each appends the child of individuals i and j to
out[:at], and returns the new length."""

from typing import Any

import numpy as np

from deap_neat.kernels.hashing import below, uniform
from deap_neat.kernels.jit import Array, helper
from deap_neat.trees.forest import copy_nodes


@helper
def neat_crossover(
    stream: Array, nodes: Any, offsets: Array, i: int, j: int, signatures: Array, out: Any, at: int
) -> int:
    """Over the shared structure, take each node from either parent; at its edge, a whole branch.

    The walk descends only where two nodes take the same argument types, which without types
    means the same arity. Both candidates for a place then have the type that it expects.
    """
    a, b = offsets[i], offsets[j]
    while a < offsets[i + 1]:
        node_a, node_b = nodes[np.uint64(a)], nodes[np.uint64(b)]
        same = signatures[np.uint64(node_a.code)] == signatures[np.uint64(node_b.code)]
        source = b if uniform(stream) < 0.5 else a
        if same:
            out[np.uint64(at)] = nodes[np.uint64(source)]
            a, b, at = a + 1, b + 1, at + 1
        else:
            at = copy_nodes(nodes, source, source + nodes[source].span, out, at)
            a, b = a + node_a.span, b + node_b.span
    return at


@helper
def subtree_points(
    stream: Array, nodes: Any, offsets: Array, i: int, j: int, returns: Array
) -> tuple[int, int]:
    """A uniform node of i, and a uniform one of its type in j; failing that, the same again."""
    cut = offsets[i] + below(stream, offsets[i + 1] - offsets[i])
    wanted, matches = returns[nodes[cut].code], 0
    for b in range(offsets[j], offsets[j + 1]):
        matches += returns[np.uint64(nodes[np.uint64(b)].code)] == wanted
    remaining = below(stream, matches)
    if matches == offsets[j + 1] - offsets[j]:
        return cut, offsets[j] + remaining
    for b in range(offsets[j], offsets[j + 1]):
        remaining -= returns[nodes[b].code] == wanted
        if remaining < 0:
            return cut, b
    return cut, cut


@helper
def graft(nodes: Any, offsets: Array, i: int, cut: int, donor: int, out: Any, at: int) -> int:
    """Individual i, with the subtree at `donor` in place of its own at `cut`."""
    at = copy_nodes(nodes, offsets[i], cut, out, at)
    at = copy_nodes(nodes, donor, donor + nodes[donor].span, out, at)
    return copy_nodes(nodes, cut + nodes[cut].span, offsets[i + 1], out, at)
