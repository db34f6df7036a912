"""NEAT-crossover and subtree crossover.

Both work on individuals i and j of a forest, given as its nodes and offsets. A function that makes
a child appends it to out[:at], and returns the new length.
"""

import numpy as np

from deap_neat.kernels.hashing import below, uniform
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.trees.forest import copy_nodes

Trees = tuple[Records, Array]  # a forest's nodes and offsets


@helper
def neat_crossover(
    stream: Array, trees: Trees, i: int, j: int, signatures: Array, out: Records, at: int
) -> int:
    """Over the shared structure, take each node from either parent; at its edge, a whole branch.

    The walk descends only where two nodes take the same argument types, which without types
    means the same arity. Both candidates for a place then have the type that it expects.
    """
    nodes, offsets = trees
    a = offsets[i]
    b = offsets[j]
    while a < offsets[i + 1]:
        node_a = nodes[np.uint64(a)]
        node_b = nodes[np.uint64(b)]
        source = b if uniform(stream) < 0.5 else a
        if signatures[np.uint64(node_a.code)] == signatures[np.uint64(node_b.code)]:
            out[np.uint64(at)] = nodes[np.uint64(source)]
            at += 1
            a += 1
            b += 1
        else:
            at = copy_nodes(nodes, source, source + nodes[source].span, out, at)
            a += node_a.span
            b += node_b.span
    return at


@helper
def subtree_points(stream: Array, trees: Trees, i: int, j: int, returns: Array) -> tuple[int, int]:
    """A uniform node of i, and a uniform one of its type in j; failing that, the first again."""
    nodes, offsets = trees
    cut = offsets[i] + below(stream, offsets[i + 1] - offsets[i])
    wanted = returns[nodes[cut].code]
    n_matches = 0
    for b in range(offsets[j], offsets[j + 1]):
        n_matches += returns[np.uint64(nodes[np.uint64(b)].code)] == wanted
    to_skip = below(stream, n_matches)
    if n_matches == offsets[j + 1] - offsets[j]:
        return cut, offsets[j] + to_skip
    for b in range(offsets[j], offsets[j + 1]):
        to_skip -= returns[nodes[b].code] == wanted
        if to_skip < 0:
            return cut, b
    return cut, cut


@helper
def graft(trees: Trees, i: int, cut: int, donor: int, out: Records, at: int) -> int:
    """Individual i, with the subtree at `donor` in place of its own at `cut`."""
    nodes, offsets = trees
    at = copy_nodes(nodes, offsets[i], cut, out, at)
    at = copy_nodes(nodes, donor, donor + nodes[donor].span, out, at)
    return copy_nodes(nodes, cut + nodes[cut].span, offsets[i + 1], out, at)
