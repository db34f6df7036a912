"""Speciation by shape (Algorithm 1).

The result is the plain algorithm's, with nearly all of its comparisons avoided. Equal shapes are
compared once. The rest follows from this: a node is in the shared structure exactly if the other
individual has a node with the same *path*, which is the arities and turns from the root to it.

- Two individuals are near only if they share a path almost as deep as either is. Few individuals
  have any given deep path, and an index lists them.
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
_ROUNDING = 1e-9  # more than rounding can add to a bound
# Size and depth are without the roots.
_SUMMARY = np.dtype([("sketch", "i8", _SKETCH_WORDS), ("size", "i4"), ("depth", "i4")])


class _Rule(NamedTuple):
    """When two individuals are near."""

    threshold: float
    beta: float


class _Index(NamedTuple):
    """The leaders that have each path, by the path's hash. A collision only adds candidates.

    Siblings are shared together, so only the first of them is listed.
    """

    buckets: Array  # for each node of a leader
    starts: Array  # bucket b holds entries[starts[b]:starts[b + 1]]
    entries: Array  # positions in the list of leaders, ascending within a bucket
    summaries: Records  # for each leader
    by_level: Array  # room for a number at each level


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
    n_buckets = table_size(len(forest.nodes) // 4)  # about half of the nodes are listed
    index = _Index(
        buckets=np.empty(len(forest.nodes), np.uint32),
        starts=np.zeros(n_buckets + 1, np.uint32),
        entries=np.empty(len(forest.nodes), np.uint32),
        summaries=np.zeros(len(leaders), _SUMMARY),
        by_level=np.zeros(forest.depths.max() + 2, np.int64),
    )
    rule = _Rule(float(threshold), float(beta))
    _join_or_found(shapes, leaders, index, rule, next_species, species)
    return np.where(species == NO_SPECIES, species[stand_ins], species)


@helper
def _is_first_sibling(nodes: Records, i: int, start: int) -> bool:
    """Whether node i is a first argument, or the first root of the individual at `start`."""
    return bool((i == start) | (nodes[np.uint64(max(i - 1, start))].arity > 0))


@helper
def _summarise(shapes: Shapes, leader: int, summary: Records, index: _Index) -> None:
    """Hash a leader's paths into its sketch and its nodes' buckets, and count the entries."""
    start = shapes.offsets[leader]
    stop = shapes.offsets[leader + 1]
    summary.size = stop - start - shapes.n_trees
    summary.depth = shapes.depths[leader] - 1
    paths = index.by_level  # the hash of the path to the latest node at each level
    paths[1] = 1
    for i in range(start, stop):
        node = shapes.nodes[np.uint64(i)]
        level = np.uint64(node.level)
        path = paths[level] = combine(paths[level], 1)
        paths[level + np.uint64(1)] = path + 2 * node.arity
        summary.sketch[np.uint64((path >> 6) & (_SKETCH_WORDS - 1))] |= 1 << (path & 63)
        bucket = np.uint64(path & (len(index.starts) - 2))
        index.buckets[np.uint64(i)] = bucket
        index.starts[bucket] += _is_first_sibling(shapes.nodes, i, start)


@helper
def _fill_index(shapes: Shapes, leaders: Array, index: _Index) -> None:
    """A counting sort: the counts become the buckets' ends, and each is filled from its end."""
    for k in range(len(leaders)):
        _summarise(shapes, leaders[k], index.summaries[k], index)
    n_entries = 0
    for bucket in range(len(index.starts)):
        n_entries += index.starts[bucket]
        index.starts[bucket] = n_entries
    for k in range(len(leaders) - 1, -1, -1):
        start = shapes.offsets[leaders[k]]
        for i in range(start, shapes.offsets[leaders[k] + 1]):
            if _is_first_sibling(shapes.nodes, i, start):
                bucket = index.buckets[np.uint64(i)]
                index.starts[bucket] -= 1
                index.entries[index.starts[bucket]] = k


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
    leader = leaders[k]
    start = shapes.offsets[leader]
    level = _least_shared_depth(shapes, leader, index.by_level, rule)
    first = end
    for i in range(start, shapes.offsets[leader + 1]):
        if shapes.nodes[i].level != level or not _is_first_sibling(shapes.nodes, i, start):
            continue
        bucket = np.int64(index.buckets[i])
        for other in index.entries[index.starts[bucket] : index.starts[bucket + 1]]:
            if other >= first:
                break
            if (
                _may_be_near(index.summaries[k], index.summaries[other], rule)
                and species[leaders[other]] != NO_SPECIES
                and tree_distance(shapes, leader, leaders[other], rule.beta) <= rule.threshold
            ):
                first = other
    return first


@kernel
def _join_or_found(
    shapes: Shapes, leaders: Array, index: _Index, rule: _Rule, next_species: int, species: Array
) -> None:
    """Algorithm 1."""
    _fill_index(shapes, leaders, index)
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
