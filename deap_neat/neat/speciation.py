"""Speciation (Algorithm 1).

The result is the plain algorithm's, with most of the walks avoided. Equal shapes are compared
once. And a node is in the shared structure exactly if the other individual has a node with the same
path from the root; so with each path hashed to a bit of a sketch, the bits in which two sketches
differ bound the unshared nodes, and hence the distance, from below.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from deap_neat.kernels.hashing import combine
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.neat.distance import tree_distance
from deap_neat.trees.forest import Forest

NO_SPECIES = -1
_SKETCH_WORDS = 4
_BATCH = 32  # bounds are computed for this many shapes at a time, in vector registers


def speciate(forest: Forest, species: Array, threshold: float, beta: float) -> Array:
    """`species`, with every NO_SPECIES replaced. New species are numbered past the highest."""
    species = species.copy()
    if not (species == NO_SPECIES).any():
        return species
    shapes = forest.first_copies(shape_only=True)
    # Of the individuals with one shape, only the first with a species can be a first match. The
    # first without one stands for the others without one.
    keys = 2 * shapes + (species == NO_SPECIES)
    first = np.empty(2 * len(forest), np.int64)
    first[keys[::-1]] = np.arange(len(forest))[::-1]
    stand_ins = first[keys]
    leaders = np.flatnonzero(stand_ins == np.arange(len(forest)))

    padded = -(-len(leaders) // _BATCH) * _BATCH
    sketches = np.zeros((_SKETCH_WORDS, padded), np.int64)
    paths = np.zeros(forest.depths.max() + 2, np.int64)
    _sketch(forest.nodes, forest.offsets, leaders, paths, sketches)
    extents = np.ones((2, padded), np.float32)
    extents[0, : len(leaders)] = forest.sizes[leaders] - forest.n_trees
    extents[1, : len(leaders)] = forest.depths[leaders] - 1
    _join_or_found(
        *(forest.nodes, forest.offsets, forest.depths, forest.n_trees, leaders, sketches, extents),
        *(float(threshold), float(beta), species.max() + 1, species),
    )
    return np.where(species == NO_SPECIES, species[stand_ins], species)


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@kernel
def _sketch(nodes: Any, offsets: Array, leaders: Array, paths: Array, sketches: Array) -> None:
    for k in range(len(leaders)):
        paths[1] = 1  # paths[level] is the path of the latest node at that level
        for i in range(offsets[leaders[k]], offsets[leaders[k] + 1]):
            node = nodes[np.uint64(i)]
            level = np.uint64(node.level)
            path = paths[level] = combine(paths[level], 1)
            paths[level + np.uint64(1)] = path + 2 * node.arity
            sketches[np.uint64((path >> 6) & (_SKETCH_WORDS - 1)), k] |= 1 << (path & 63)


@helper
def _may_be_near(
    sketches: Array, extents: Array, k: int, start: int, threshold: Any, beta: Any
) -> Any:
    """A bit for each shape of a batch, clear where it is certainly too far from shape k."""
    near = 0
    for offset in range(_BATCH):
        j = np.uint64(start + offset)
        unshared = 0
        for word in range(_SKETCH_WORDS):
            unshared += _count_bits(sketches[word, k] ^ sketches[word, j])
        size, depth = extents[0, k] + extents[0, j], extents[1, k] + extents[1, j]
        size_gap = max(np.float32(np.int32(unshared)), abs(extents[0, k] - extents[0, j]))
        depth_gap = abs(extents[1, k] - extents[1, j])
        bound = beta * size_gap * depth + (np.float32(1) - beta) * depth_gap * size
        near |= (bound <= threshold * size * depth) << offset
    return near


@kernel
def _join_or_found(
    nodes: Any,
    offsets: Array,
    depths: Array,
    n_trees: int,
    leaders: Array,
    sketches: Array,
    extents: Array,
    threshold: float,
    beta: float,
    next_species: int,
    species: Array,
) -> None:
    """Algorithm 1."""
    loose_threshold = np.float32(threshold + 1e-5)  # the bound is computed in single precision
    end = 0  # no leader from here on has a species
    for k in range(len(leaders)):
        end = k + 1 if species[leaders[k]] != NO_SPECIES else end
    for k in range(len(leaders)):
        i, start = leaders[k], 0
        while species[i] == NO_SPECIES and start < max(end, k):
            near = _may_be_near(sketches, extents, k, start, loose_threshold, np.float32(beta))
            while near and species[i] == NO_SPECIES:
                position = start + _count_bits(~near & (near - 1))
                near &= near - 1
                j = leaders[position] if position < len(leaders) else i
                if (
                    species[j] != NO_SPECIES
                    and tree_distance(nodes, offsets, depths, n_trees, i, j, beta) <= threshold
                ):
                    species[i] = species[j]
            start += _BATCH
        if species[i] == NO_SPECIES:
            species[i] = next_species
            next_species += 1
