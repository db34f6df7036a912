"""What crossover and mutation change in one or two individuals, for a caller to do to its lists."""

import itertools

import numpy as np

from deap_neat.kernels.hashing import Rng, new_stream
from deap_neat.kernels.jit import Array, Records, gil_kernel
from deap_neat.neat.crossover import Trees, neat_crossover, subtree_points
from deap_neat.neat.mutation import Grammar, grow, mutation_point
from deap_neat.trees.forest import NODE, Forest


def crossed_nodes(pair: Forest, signatures: Array, rng: Rng) -> list[list[int]]:
    """For each tree of a pair, the codes of that tree of their two complementary children."""
    offsets = pair.tree_offsets()
    out = np.empty(len(pair.nodes), NODE)
    ends = np.zeros(len(offsets), np.int64)
    _cross(new_stream(rng), (pair.nodes, offsets), signatures, out, ends)
    codes = out["code"].tolist()
    return [codes[start:stop] for start, stop in itertools.pairwise(ends.tolist())]


@gil_kernel
def _cross(stream: Array, trees: Trees, signatures: Array, out: Records, ends: Array) -> None:
    n_trees = len(ends) // 2
    seed = stream[0]
    for t in range(2 * n_trees):
        if t == n_trees:
            stream[0] = seed  # the same draws with the parents exchanged give the complement
        mate = (t + n_trees) % (2 * n_trees)
        ends[t + 1] = neat_crossover(stream, trees, t, mate, signatures, out, ends[t])


@gil_kernel
def crossover_points(stream: Array, pair: Trees, types: Array) -> tuple[int, int]:
    """Nodes of two individuals whose subtrees to exchange. They are one node if no types match."""
    return subtree_points(stream, pair, 0, 1, types)


def mutation_of(individual: Forest, grammar: Grammar, rng: Rng) -> tuple[int, list[int]]:
    """The node to replace, and the codes of its new subtree. There are none if no tree fits."""
    stream = new_stream(rng)
    cut = _mutation_point(stream, len(individual.nodes))
    return cut, _grown(stream, grammar, grammar.returns[individual.nodes["code"][cut]])


@gil_kernel
def _mutation_point(stream: Array, size: int) -> int:
    return mutation_point(stream, 0, size)


def random_codes(grammar: Grammar, type_: int, rng: Rng) -> list[int]:
    """The codes of a random tree."""
    return _grown(new_stream(rng), grammar, type_)


def _grown(stream: Array, grammar: Grammar, type_: int) -> list[int]:
    out = np.empty(grammar.largest, NODE)
    size = _grow(stream, grammar, type_, np.empty(grammar.largest, np.int64), out)
    return [~code for code in out["code"][:size].tolist()]


@gil_kernel
def _grow(stream: Array, grammar: Grammar, type_: int, pending: Array, out: Records) -> int:
    return grow(stream, grammar, type_, pending, out, 0)
