"""Making children and first generations.

Where these functions take `encode`, it is None for forests of addresses.
"""

import functools
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import Rng, new_stream, uniform
from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.neat.crossover import Trees, graft, neat_crossover, subtree_points
from deap_neat.neat.mating import NO_MATE, Matings
from deap_neat.neat.mutation import (
    Grammar,
    check_depth,
    grammar_of,
    grow,
    subtree_mutation,
)
from deap_neat.trees.forest import NODE, Forest, Owners, offsets_of
from deap_neat.trees.packing import Encode
from deap_neat.trees.vocabulary import Vocabulary


class Crossover(NamedTuple):
    """How two parents make a child."""

    #: The share of children by NEAT-crossover. The others are by subtree crossover.
    neat_share: float
    #: How often a child that equals a parent or an earlier child is made again, by subtree
    #: crossover. Parents of one species are much alike, so a third of their children are such.
    n_retries: int = 0


#: The numbers of "mixed" were chosen with benchmarks/defaults.py.
CROSSOVERS = {"neat": Crossover(1.0), "subtree": Crossover(0.0), "mixed": Crossover(0.5, 2)}


def _finish_new_nodes(vocabulary: Vocabulary, nodes: Array, encode: Encode | None) -> Owners:
    """Give newly grown nodes their codes and values, drawing the ephemerals among them."""
    positions = np.flatnonzero(nodes["code"] < 0)
    codes = ~nodes["code"][positions]
    nodes["code"][positions] = codes
    is_drawn = vocabulary.is_ephemeral[codes]
    drawn = [vocabulary.entries[code].node() for code in codes[is_drawn].tolist()]
    if encode is None:
        values = vocabulary.addresses[codes]
        values[is_drawn] = list(map(id, drawn))
    else:
        values = np.zeros(len(codes), np.int64)
        values[is_drawn] = encode([node.value for node in drawn]).view(np.int64)
        is_literal = vocabulary.holds_value[codes] & ~is_drawn
        literals = [vocabulary.entries[code].node.value for code in codes[is_literal].tolist()]
        values[is_literal] = encode(literals).view(np.int64)
    nodes["value"][positions] = values
    return (vocabulary, drawn) if encode is None else None


def breed(
    vocabulary: Vocabulary,
    parents: Forest,
    matings: Matings,
    crossover: Crossover,
    grammar: Grammar,
    encode: Encode | None,
    rng: Rng,
) -> Forest:
    """A child for each mating, by crossover, or by mutation with a subtree from `grammar`."""
    breed_once = functools.partial(_breed_once, vocabulary, parents, grammar, encode, rng)
    children = breed_once(matings, crossover.neat_share)
    if not crossover.n_retries:
        return children
    is_crossover = matings.second != NO_MATE
    known = parents.take(np.union1d(matings.first, matings.second[is_crossover]))
    places = len(known) + np.arange(len(children))
    for _ in range(crossover.n_retries):
        is_repeat = known.first_copies(children)[places] != places
        again = np.flatnonzero(is_repeat & is_crossover)
        children = children.with_replaced(again, breed_once(matings.take(again), 0.0))
    return children


def _breed_once(
    vocabulary: Vocabulary,
    parents: Forest,
    grammar: Grammar,
    encode: Encode | None,
    rng: Rng,
    matings: Matings,
    neat_share: float,
) -> Forest:
    sizes = parents.sizes
    most_added = np.where(matings.second == NO_MATE, grammar.largest, sizes[matings.second])
    out = np.empty(sizes[matings.first].sum() + most_added.sum(), NODE)
    offsets = np.zeros(len(most_added) + 1, np.int64)
    pending = np.empty(grammar.largest, np.int64)
    trees = parents.nodes, parents.offsets
    _breed(new_stream(rng), trees, matings, neat_share, grammar, pending, (out, offsets))
    nodes = out[: offsets[-1]]
    owners = _finish_new_nodes(vocabulary, nodes, encode)
    if owners is not None:
        owners += parents.owners or ()
    return Forest.measured(nodes, offsets, parents.n_trees, owners)


@helper
def _chooses_neat(stream: Array, neat_share: float) -> bool:
    """A pure crossover draws no number."""
    return neat_share == 1 or (neat_share > 0 and uniform(stream) < neat_share)


@kernel
def _breed(
    stream: Array,
    parents: Trees,
    matings: Matings,
    neat_share: float,
    grammar: Grammar,
    pending: Array,
    children: Trees,
) -> None:
    out, offsets = children
    for child in range(len(matings.first)):
        i = matings.first[child]
        j = matings.second[child]
        at = offsets[child]
        if j == NO_MATE:
            at = subtree_mutation(stream, parents, i, grammar, pending, out, at)
        elif _chooses_neat(stream, neat_share):
            at = neat_crossover(stream, parents, i, j, grammar.signatures, out, at)
        else:
            cut, donor = subtree_points(stream, parents, i, j, grammar.returns)
            at = graft(parents, i, cut, donor, out, at)
        offsets[child + 1] = at


def random_trees(
    vocabulary: Vocabulary, n: int, depth: int, full: bool, encode: Encode | None, rng: Rng
) -> Forest:
    """n full or grown trees of at most `depth` levels, from the first pset."""
    check_depth(vocabulary, depth)
    grammar = grammar_of(vocabulary, depth, full)
    out = np.empty(n * grammar.largest, NODE)
    offsets = np.zeros(n + 1, np.int64)
    pending = np.empty(grammar.largest, np.int64)
    _random_trees(new_stream(rng), grammar, vocabulary.root_type, pending, out, offsets)
    nodes = out[: offsets[-1]]
    return Forest.measured(nodes, offsets, 1, _finish_new_nodes(vocabulary, nodes, encode))


@kernel
def _random_trees(
    stream: Array, grammar: Grammar, type_: int, pending: Array, out: Records, offsets: Array
) -> None:
    for i in range(len(offsets) - 1):
        offsets[i + 1] = grow(stream, grammar, type_, pending, out, offsets[i])


def hoists(individual: Forest) -> Forest:
    """Every individual that comes of putting one function's argument in that function's place."""
    nodes = individual.nodes
    latest = {}  # by level: where the subtree of the latest node there starts and stops
    variants = []
    for i, (level, span) in enumerate(nodes[["level", "span"]].tolist()):
        latest[level] = i, i + span
        if level > 1:
            start, stop = latest[level - 1]
            variants.append([*range(start), *range(i, i + span), *range(stop, len(nodes))])
    offsets = offsets_of(np.array(list(map(len, variants))))
    hoisted = nodes[np.concatenate(variants)]
    return Forest.measured(hoisted, offsets, individual.n_trees, individual.owners)
