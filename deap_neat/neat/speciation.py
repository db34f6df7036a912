"""Speciation by shape (Algorithm 1).

The result is the plain algorithm's, with nearly all of its comparisons avoided. Equal shapes are
compared once. The rest follows from this: a node is in the shared structure exactly if the other
individual has a node with the same *path*, which is the arities and turns from the root to it.

- Two individuals are near only if they share a path that is *deep* for both: almost as long as
  their longest. Few individuals have any given deep path, and an index lists them.
- With each path hashed to a bit of a *sketch*, the bits in which two sketches differ bound the
  unshared nodes, and hence the distance, from below.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import combine, count_bits, table_size
from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.neat.distance import Shapes, tree_distance
from deap_neat.trees.forest import Forest

NO_SPECIES = -1
_SKETCH_WORDS = 4
_BUCKETS_PER_LEADER = 2  # at the least; a tree has some five deep paths, and shares most of them
_ROUNDING = 1e-9  # more than rounding can add to a bound
_SUMMARY = np.dtype(
    [
        ("sketch", "i8", _SKETCH_WORDS),
        ("size", "i4"),  # without the roots
        ("depth", "i4"),  # likewise
        ("compared_with", "i8"),  # the latest leader to be, or -1
    ]
)


class _Rule(NamedTuple):
    """When two individuals are near."""

    threshold: float
    beta: float


class _Index(NamedTuple):
    """The leaders that have each deep path, by the path's hash. A collision only adds candidates.

    Siblings are shared together, so only the first of them is listed.
    """

    buckets: Array  # leader k is in buckets[offsets[k]:offsets[k + 1]]
    offsets: Array
    entries: Array  # bucket b holds entries[starts[b]:starts[b + 1]], which ascend
    starts: Array
    summaries: Records  # for each leader
    paths: Array  # room for a number at each level
    widths: Array  # likewise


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
    n_buckets = table_size(_BUCKETS_PER_LEADER * len(leaders))
    n_levels = forest.depths.max() + 2
    index = _Index(
        buckets=np.empty(len(forest.nodes), np.uint32),
        offsets=np.zeros(len(leaders) + 1, np.uint32),
        entries=np.empty(len(forest.nodes), np.uint32),
        starts=np.zeros(n_buckets + 1, np.uint32),
        summaries=np.zeros(len(leaders), _SUMMARY),
        paths=np.empty(n_levels, np.int64),
        widths=np.empty(n_levels, np.int64),
    )
    rule = _Rule(float(threshold), float(beta))
    _join_or_found(shapes, leaders, index, rule, next_species, species)
    return np.where(species == NO_SPECIES, species[stand_ins], species)


@helper
def _least_shared_depth(shapes: Shapes, leader: int, widths: Array, rule: _Rule) -> int:
    """The depth to which an individual within the threshold must share the leader's structure.

    Of those that share it down to some level only, the nearest is the leader cut off there.
    """
    threshold, beta = rule
    depth = shapes.depths[leader]
    for level in range(depth + 1):
        widths[level] = 0
    for i in range(shapes.offsets[leader], shapes.offsets[leader + 1]):
        widths[np.uint64(shapes.nodes[np.uint64(i)].level)] += 1
    size = shapes.offsets[leader + 1] - shapes.offsets[leader] - shapes.n_trees
    n_cut = 0
    for level in range(depth - 1, 0, -1):
        n_cut += widths[level + 1]
        size_term = n_cut / (2 * size - n_cut)
        depth_term = (depth - level) / (depth + level - 2)
        if beta * size_term + (1 - beta) * depth_term > threshold + _ROUNDING:
            return level + 1
    return 1


@helper
def _summarise(shapes: Shapes, leader: int, k: int, index: _Index, rule: _Rule) -> None:
    """Hash the paths of the leader at position k into its sketch, and its deep ones to buckets."""
    start = shapes.offsets[leader]
    stop = shapes.offsets[leader + 1]
    summary = index.summaries[k]
    summary.size = stop - start - shapes.n_trees
    summary.depth = shapes.depths[leader] - 1
    summary.compared_with = -1
    deep_level = _least_shared_depth(shapes, leader, index.widths, rule)
    paths = index.paths  # the hash of the path to the latest node at each level
    paths[1] = 1
    n_listed = np.int64(index.offsets[k])
    is_first_sibling = True
    for i in range(start, stop):
        node = shapes.nodes[np.uint64(i)]
        level = np.uint64(node.level)
        path = paths[level] = combine(paths[level], 1)
        paths[level + np.uint64(1)] = path + 2 * node.arity
        summary.sketch[np.uint64((path >> 6) & (_SKETCH_WORDS - 1))] |= 1 << (path & 63)
        index.buckets[np.uint64(n_listed)] = path & (len(index.starts) - 2)
        n_listed += is_first_sibling & (node.level >= deep_level)  # or else it is overwritten
        is_first_sibling = node.arity > 0
    index.offsets[k + 1] = n_listed


@helper
def _fill_index(shapes: Shapes, leaders: Array, index: _Index, rule: _Rule) -> None:
    """A counting sort: the counts become the buckets' ends, and each is filled from its end."""
    for k in range(len(leaders)):
        _summarise(shapes, leaders[k], k, index, rule)
    for bucket in index.buckets[: index.offsets[len(leaders)]]:
        index.starts[bucket] += 1
    n_entries = 0
    for bucket in range(len(index.starts)):
        n_entries += index.starts[bucket]
        index.starts[bucket] = n_entries
    for k in range(len(leaders) - 1, -1, -1):
        for bucket in index.buckets[index.offsets[k] : index.offsets[k + 1]]:
            index.starts[bucket] -= 1
            index.entries[index.starts[bucket]] = k


@helper
def _may_be_near(a: Records, b: Records, rule: _Rule) -> bool:
    """False where two summaries show that the distance is past the threshold."""
    threshold, beta = rule
    unshared = 0
    for word in range(_SKETCH_WORDS):
        unshared += count_bits(a.sketch[word] ^ b.sketch[word])
    total_size = a.size + b.size
    total_depth = a.depth + b.depth
    size_gap = max(unshared, abs(a.size - b.size))
    depth_gap = abs(a.depth - b.depth)
    # Equation 2, multiplied through by its denominators.
    bound = beta * (size_gap * total_depth) + (1 - beta) * (depth_gap * total_size)
    return bool(bound <= (threshold + _ROUNDING) * (total_size * total_depth))


@helper
def _first_match(
    shapes: Shapes, leaders: Array, index: _Index, k: int, end: int, rule: _Rule, species: Array
) -> int:
    """The position of the first leader that has a species and is near leader k; or else `end`."""
    first = end
    for bucket in index.buckets[index.offsets[k] : index.offsets[k + 1]]:
        for other in index.entries[index.starts[bucket] : index.starts[np.int64(bucket) + 1]]:
            if other >= first:
                break
            summary = index.summaries[other]
            if not _may_be_near(index.summaries[k], summary, rule) or summary.compared_with == k:
                continue
            summary.compared_with = k
            if (
                species[leaders[other]] != NO_SPECIES
                and tree_distance(shapes, leaders[k], leaders[other], rule.beta) <= rule.threshold
            ):
                first = other
    return first


@kernel
def _join_or_found(
    shapes: Shapes, leaders: Array, index: _Index, rule: _Rule, next_species: int, species: Array
) -> None:
    """Algorithm 1."""
    _fill_index(shapes, leaders, index, rule)
    end = 0  # no leader from here on has a species
    for k in range(len(leaders)):
        end = k + 1 if species[leaders[k]] != NO_SPECIES else end
    for k in range(len(leaders)):
        if species[leaders[k]] != NO_SPECIES:
            continue
        end = max(end, k)
        match = _first_match(shapes, leaders, index, k, end, rule, species)
        if match < end:
            species[leaders[k]] = species[leaders[match]]
        else:
            species[leaders[k]] = next_species
            next_species += 1
