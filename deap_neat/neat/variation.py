"""Making children and first generations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.kernels.hashing import Rng, new_stream
from deap_neat.kernels.jit import Array, kernel
from deap_neat.neat.crossover import graft, neat_crossover, subtree_points
from deap_neat.neat.mutation import (
    MUTATION_DEPTH,
    Grammar,
    grammar_of,
    grow,
    largest_tree,
    subtree_mutation,
)
from deap_neat.neat.selection import NO_MATE, Matings
from deap_neat.trees.forest import NODE, Forest, offsets_of
from deap_neat.trees.vocabulary import Node, Vocabulary

# The 64 bits for some new nodes, given their codes, and the positions among them of the ephemerals
# with an instance of each.
ValuesOf = Callable[[Array, Array, list[Node]], Array]


def _finish(vocabulary: Vocabulary, nodes: Array, values_of: ValuesOf) -> Array:
    """Give the newly grown nodes their values, drawing the ephemerals among them."""
    positions = np.flatnonzero(nodes["code"] < 0)
    nodes["code"][positions] = codes = ~nodes["code"][positions]
    drawn = np.flatnonzero(vocabulary.is_ephemeral[codes])
    instances = [vocabulary.entries[code].node() for code in codes[drawn].tolist()]
    nodes["value"][positions] = values_of(codes, drawn, instances)
    return nodes


def breed(
    vocabulary: Vocabulary,
    parents: Forest,
    matings: Matings,
    neat: bool,
    values_of: ValuesOf,
    rng: Rng,
) -> Forest:
    """A child for each mating, by NEAT-crossover or subtree crossover, or by mutation."""
    sizes, grown = parents.sizes, largest_tree(vocabulary, MUTATION_DEPTH)
    added = np.where(matings.second == NO_MATE, grown, sizes[matings.second])
    out = np.empty(sizes[matings.first].sum() + added.sum(), NODE)
    offsets = np.zeros(len(added) + 1, np.int64)
    _breed(
        *(new_stream(rng), parents.nodes, parents.offsets, *matings, neat),
        *(vocabulary.signatures, vocabulary.returns, *grammar_of(vocabulary, MUTATION_DEPTH)),  # type: ignore[arg-type]
        *(np.empty(grown, np.int64), out, offsets),
    )
    nodes = _finish(vocabulary, out[: offsets[-1]], values_of)
    return Forest.measured(nodes, offsets, parents.n_trees)


@kernel
def _breed(
    stream: Array,
    nodes: Any,
    offsets: Array,
    first: Array,
    second: Array,
    neat: bool,
    signatures: Array,
    returns: Array,
    depth: int,
    choices: Array,
    choice_offsets: Array,
    arg_offsets: Array,
    arg_types: Array,
    pending: Array,
    out: Any,
    out_offsets: Array,
) -> None:
    grammar = Grammar(depth, choices, choice_offsets, arg_offsets, arg_types)
    for child in range(len(first)):
        i, j, at = first[child], second[child], out_offsets[child]
        if j == NO_MATE:
            at = subtree_mutation(stream, nodes, offsets, i, returns, grammar, pending, out, at)
        elif neat:
            at = neat_crossover(stream, nodes, offsets, i, j, signatures, out, at)
        else:
            cut, donor = subtree_points(stream, nodes, offsets, i, j, returns)
            at = graft(nodes, offsets, i, cut, donor, out, at)
        out_offsets[child + 1] = at


def cross_pair(pair: Forest, neat: bool, rng: Rng) -> Forest:
    """Two complementary children of two individuals whose codes are their signatures (for
    NEAT-crossover) or their return types (for subtree crossover)."""
    out, offsets = np.empty(2 * len(pair.nodes), NODE), np.zeros(3, np.int64)
    codes = np.arange(pair.nodes["code"].max() + 1)
    _cross_pair(new_stream(rng), pair.nodes, pair.offsets, neat, codes, out, offsets)
    return Forest.measured(out[: offsets[-1]], offsets, pair.n_trees)


@kernel
def _cross_pair(
    stream: Array, nodes: Any, offsets: Array, neat: bool, codes: Array, out: Any, ends: Array
) -> None:
    seed = stream[0]
    cut, donor = subtree_points(stream, nodes, offsets, 0, 1, codes)
    for i in range(2):
        stream[0] = seed  # the same draws with the parents exchanged give the complement
        if neat:
            ends[i + 1] = neat_crossover(stream, nodes, offsets, i, 1 - i, codes, out, ends[i])
        else:
            ends[i + 1] = graft(nodes, offsets, i, cut, donor, out, ends[i])
            cut, donor = (donor, cut) if cut != donor else (offsets[1], offsets[1])


def random_trees(
    vocabulary: Vocabulary, n: int, depth: int, full: bool, values_of: ValuesOf, rng: Rng
) -> Forest:
    """n full or grown trees of at most `depth` levels, from the first pset."""
    root = vocabulary.returns[[entry.node for entry in vocabulary.entries].index(None)]
    if vocabulary.min_depths[vocabulary.choices[root]].min(initial=depth + 1) > depth:
        raise ValueError(f"the primitive set cannot make a tree of {depth} levels or fewer")
    largest = largest_tree(vocabulary, depth)
    out, offsets = np.empty(n * largest, NODE), np.zeros(n + 1, np.int64)
    grammar = grammar_of(vocabulary, depth, full)
    _random_trees(new_stream(rng), grammar, root, np.empty(largest, np.int64), out, offsets)
    return Forest.measured(_finish(vocabulary, out[: offsets[-1]], values_of), offsets)


@kernel
def _random_trees(
    stream: Array, grammar: Grammar, type_: int, pending: Array, out: Any, offsets: Array
) -> None:
    for i in range(len(offsets) - 1):
        offsets[i + 1] = grow(stream, grammar, type_, pending, out, offsets[i])


def hoists(individual: Forest) -> Forest:
    """Every individual that comes of putting one function's argument in that function's place."""
    nodes, parents, variants = individual.nodes, {}, []
    for i, (level, span) in enumerate(nodes[["level", "span"]].tolist()):
        parents[level + 1] = i, i + span
        if level > 1:
            start, stop = parents[level]
            variants.append([*range(start), *range(i, i + span), *range(stop, len(nodes))])
    offsets = offsets_of(np.array(list(map(len, variants))))
    return Forest.measured(nodes[np.concatenate(variants)], offsets, individual.n_trees)
