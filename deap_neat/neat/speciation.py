"""Speciation by shape (Algorithm 1).

The result is the plain algorithm's, with most of the walks avoided. Equal shapes are compared
once. And a node is in the shared structure exactly if the other individual has a node with the same
path from the root; so with each path hashed to a bit of a sketch, the bits in which two sketches
differ bound the unshared nodes, and hence the distance, from below.
"""

from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.hashing import combine, count_bits, lowest_bit
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.neat.distance import Shapes, tree_distance
from deap_neat.trees.forest import Forest

NO_SPECIES = -1
_SKETCH_WORDS = 4
_BATCH = 32  # bounds are computed for this many shapes at a time, in vector registers
_ROUNDING = 1e-5  # the most that a bound is too high, as it is computed in single precision


class _Summaries(NamedTuple):
    """What bounds the distances between leaders. The last axis is padded to whole batches."""

    sketches: Array  # words x leaders
    sizes: Array  # without the roots
    depths: Array  # without the roots


@kernel
def _find_leaders(
    shapes: Array, species: Array, firsts: Array, stand_ins: Array, leaders: Array
) -> int:
    """For each individual, find the first with its shape that, like it, has a species or has none.

    Only such *leaders* need comparing. Of equal shapes, only the first with a species can be a
    first match, and the first without one stands in for the others without one. `shapes` numbers
    the shapes, and `firsts` has two entries of -1 for each. Returns the number of leaders.
    """
    n_leaders = 0
    for i in range(len(species)):
        key = 2 * shapes[i] + (species[i] == NO_SPECIES)
        if firsts[key] < 0:
            firsts[key] = leaders[n_leaders] = i
            n_leaders += 1
        stand_ins[i] = firsts[key]
    return n_leaders


def speciate(
    forest: Forest, species: Array, next_species: int, threshold: float, beta: float
) -> Array:
    """`species`, with every NO_SPECIES replaced. New species are numbered from `next_species`."""
    species = species.copy()
    stand_ins = np.empty(len(forest), np.int64)
    leaders = np.empty(len(forest), np.int64)
    shape_numbers = forest.first_copies(shape_only=True)
    firsts = np.full(2 * len(forest), -1)
    leaders = leaders[: _find_leaders(shape_numbers, species, firsts, stand_ins, leaders)]
    shapes = Shapes.of(forest)
    n_padded = -(-len(leaders) // _BATCH) * _BATCH
    summaries = _Summaries(
        sketches=np.zeros((_SKETCH_WORDS, n_padded), np.int64),
        sizes=np.zeros(n_padded, np.float32),
        depths=np.zeros(n_padded, np.float32),
    )
    _summarise(shapes, leaders, np.zeros(forest.depths.max() + 2, np.int64), summaries)
    _join_or_found(shapes, leaders, summaries, float(threshold), float(beta), next_species, species)
    return np.where(species == NO_SPECIES, species[stand_ins], species)


@kernel
def _summarise(shapes: Shapes, leaders: Array, paths: Array, summaries: _Summaries) -> None:
    """paths[level] is the hash of the path to the latest node at that level."""
    for k in range(len(leaders)):
        start = shapes.offsets[leaders[k]]
        stop = shapes.offsets[leaders[k] + 1]
        summaries.sizes[k] = stop - start - shapes.n_trees
        summaries.depths[k] = shapes.depths[leaders[k]] - 1
        paths[1] = 1
        for i in range(start, stop):
            node = shapes.nodes[np.uint64(i)]
            level = np.uint64(node.level)
            path = paths[level] = combine(paths[level], 1)
            paths[level + np.uint64(1)] = path + 2 * node.arity
            word = np.uint64((path >> 6) & (_SKETCH_WORDS - 1))
            summaries.sketches[word, k] |= 1 << (path & 63)


@helper
def _may_be_near(summaries: _Summaries, k: int, start: int, threshold: Any, beta: Any) -> int:
    """A bit for each leader of a batch, clear where it is certainly too far from leader k."""
    sketches, sizes, depths = summaries
    near = 0
    for offset in range(_BATCH):
        j = np.uint64(start + offset)
        unshared = 0
        for word in range(_SKETCH_WORDS):
            unshared += count_bits(sketches[word, k] ^ sketches[word, j])
        total_size = sizes[k] + sizes[j]
        total_depth = depths[k] + depths[j]
        size_gap = max(np.float32(np.int32(unshared)), abs(sizes[k] - sizes[j]))
        depth_gap = abs(depths[k] - depths[j])
        # Equation 2, multiplied through by its denominators.
        bound = beta * size_gap * total_depth + (np.float32(1) - beta) * depth_gap * total_size
        near |= (bound <= threshold * total_size * total_depth) << offset
    return near


@kernel
def _join_or_found(
    shapes: Shapes,
    leaders: Array,
    summaries: _Summaries,
    threshold: float,
    beta: float,
    next_species: int,
    species: Array,
) -> None:
    """Algorithm 1."""
    loose_threshold = np.float32(threshold + _ROUNDING)
    end = 0  # no leader from here on had a species to begin with
    for k in range(len(leaders)):
        end = k + 1 if species[leaders[k]] != NO_SPECIES else end
    for k in range(len(leaders)):
        i = leaders[k]
        start = 0
        while species[i] == NO_SPECIES and start < max(end, k):
            near = _may_be_near(summaries, k, start, loose_threshold, np.float32(beta))
            while near and species[i] == NO_SPECIES:
                position = start + lowest_bit(near)
                near &= near - 1
                j = leaders[position] if position < len(leaders) else i
                if species[j] != NO_SPECIES and tree_distance(shapes, i, j, beta) <= threshold:
                    species[i] = species[j]
            start += _BATCH
        if species[i] == NO_SPECIES:
            species[i] = next_species
            next_species += 1
