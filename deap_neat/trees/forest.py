"""A population as flat arrays: every node in prefix order, one individual after another."""

from dataclasses import dataclass

import numpy as np

from deap_neat.kernels.hashing import combine, mix, table_size
from deap_neat.kernels.jit import Array, Records, helper, kernel

# code: the node's row in a Vocabulary. span: the size of its subtree. level: 1 at a root.
# value: 64 bits that travel with the node, a constant's bits or the node object's address.
NODE = np.dtype([("code", "i4"), ("arity", "i4"), ("span", "i4"), ("level", "i4"), ("value", "i8")])
# For speed, nodes are copied and compared as 64-bit words. The middle one depends on shape alone.
_CODE_WORD, _SHAPE_WORD, _VALUE_WORD, _WORDS = range(4)
_WELL_FORMED = -1

#: What keeps the node objects of a forest of addresses alive; None in a forest of constants.
Owners = tuple[object, ...] | None
#: The words of two forests, and the offsets that their individuals would have in their sum. Kernels
#: read them in place, since copying a large population costs as much as what they do with it.
_Pair = tuple[Array, Array, Array]


@dataclass(slots=True)
class Forest:
    """Individuals of `n_trees` well-formed trees each.

    Individual i is nodes[offsets[i]:offsets[i + 1]], its trees laid end to end, and its depth is
    that of its deepest tree. In a *forest of constants*, a node's value is its constant. In a
    *forest of addresses* it is the address of the DEAP node, and `owners` refers to every such
    object, so no address outlives its object, whatever becomes of the individuals.
    """

    nodes: Array
    offsets: Array
    depths: Array
    n_trees: int = 1
    owners: Owners = None

    @classmethod
    def measured(
        cls, nodes: Array, offsets: Array, n_trees: int = 1, owners: Owners = None
    ) -> Forest:
        """Fill in span and level from the arities, which must describe whole trees."""
        depths = np.empty(len(offsets) - 1, np.int64)
        malformed = _measure(nodes, offsets, n_trees, depths)
        if malformed != _WELL_FORMED:
            raise ValueError(
                f"individual {malformed} is malformed: its nodes' arities do not add up to "
                + ("one whole tree" if n_trees == 1 else f"{n_trees} whole trees")
            )
        return cls(nodes, offsets, depths, n_trees, owners)

    def __len__(self) -> int:
        return len(self.depths)

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def __add__(self, other: Forest) -> Forest:
        if not len(other) or not len(self):
            return self if len(self) else other
        owners = self._joint_owners(other)
        own_words, other_words, offsets = self._paired(other)
        words = np.concatenate((own_words, other_words))
        depths = np.concatenate((self.depths, other.depths))
        return Forest(words.view(NODE), offsets, depths, self.n_trees, owners)

    def _paired(self, other: Forest | None = None) -> _Pair:
        words = self.nodes.view(np.int64)
        if other is None or not len(other):
            return words, words, self.offsets
        if (self.owners is None) != (other.owners is None):
            raise TypeError("a forest of addresses cannot join a forest of constants")
        if self.n_trees != other.n_trees:
            raise ValueError(
                f"every individual must have as many trees as the first: {self.n_trees}"
            )
        offsets = np.concatenate((self.offsets, other.offsets[1:] + len(self.nodes)))
        return words, other.nodes.view(np.int64), offsets

    def _joint_owners(self, other: Forest) -> Owners:
        if self.owners is None or other.owners is None:
            return self.owners
        return tuple({id(owner): owner for owner in self.owners + other.owners}.values())

    def take(self, indices: Array) -> Forest:
        """A copy of the chosen individuals."""
        nodes, offsets = _gathered(self._paired(), indices)
        return Forest(nodes, offsets, self.depths[indices], self.n_trees, self.owners)

    def with_replaced(self, indices: Array, replacements: Forest) -> Forest:
        """A copy, with other individuals in the place of the chosen ones."""
        sources = np.arange(len(self))
        sources[indices] = len(self) + np.arange(len(indices))
        nodes, offsets = _gathered(self._paired(replacements), sources)
        depths = np.concatenate((self.depths, replacements.depths))[sources]
        return Forest(nodes, offsets, depths, self.n_trees, self._joint_owners(replacements))

    def equals(self, other: Forest, indices: Array) -> Array:
        """Whether each individual equals its counterpart in `other.take(indices)`."""
        same: Array = self.sizes == other.sizes[indices]
        _compare(self.nodes, self.offsets, other.nodes, other.offsets[:-1][indices], same)
        return same

    def tree_offsets(self) -> Array:
        """Like `offsets`, with an entry for every tree."""
        if self.n_trees == 1:
            return self.offsets
        return np.append(np.flatnonzero(self.nodes["level"] == 1), len(self.nodes))

    def distinct(self) -> tuple[Forest, Array]:
        """The forest without its repeats, and each individual's place in that."""
        places = np.arange(len(self))
        firsts = self.first_copies()
        is_first = firsts == places
        if is_first.all():
            return self, places
        return self.take(np.flatnonzero(is_first)), (np.cumsum(is_first) - 1)[firsts]

    def first_copies(self, more: Forest | None = None, *, shape_only: bool = False) -> Array:
        """For each individual, here and then in `more`, the index of the first one equal to it."""
        n = len(self) + len(more or ())
        table = np.empty(table_size(n), np.int64)
        hashes = np.empty(n, np.int64)
        firsts = np.empty(n, np.int64)
        _first_copies(self._paired(more), shape_only, table, hashes, firsts)
        return firsts


def _gathered(pair: _Pair, indices: Array) -> tuple[Array, Array]:
    """The nodes and offsets of a copy of the chosen individuals."""
    *_, all_offsets = pair
    starts = all_offsets[:-1][indices]
    offsets = offsets_of(all_offsets[1:][indices] - starts)
    words = np.empty(offsets[-1] * _WORDS, np.int64)
    _gather(pair, starts, offsets, words)
    return words.view(NODE), offsets


def offsets_of(sizes: Array) -> Array:
    """Where consecutive runs of these sizes start, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:])
    return offsets


# Indices are made unsigned in hot loops, which spares numba's test for a negative one.


@helper
def copy_nodes(nodes: Records, start: int, stop: int, out: Records, at: int) -> int:
    """Append nodes[start:stop] to out[:at], and return the new length."""
    for i in range(stop - start):
        out[np.uint64(at + i)] = nodes[np.uint64(start + i)]
    return at + stop - start


@helper
def fill_spans(nodes: Records, start: int, stop: int) -> int:
    """Returns the number of trees, or -1 if a node lacks arguments.

    It goes backwards, with a stack of where the finished subtrees end. The stack borrows the
    `level` fields, and grows down from `stop`.
    """
    top = stop
    for i in range(stop - 1, start - 1, -1):
        arity = nodes[np.uint64(i)].arity
        if not 0 <= arity <= stop - top:
            return -1
        nodes[np.uint64(top - 1)].level = i + 1 - start  # kept only for a leaf; this saves a branch
        top += arity - 1  # the node's last argument, whose end is the node's; or the leaf itself
        nodes[np.uint64(i)].span = nodes[np.uint64(top)].level + start - i
    return stop - top


@helper
def fill_levels(nodes: Records, start: int, stop: int) -> int:
    """Returns the depth.

    A node's level is one more than that of the node before it, less the subtrees that end between
    the two. Until a node is reached, its `level` field counts those.
    """
    for i in range(start, stop):
        nodes[np.uint64(i)].level = 0
    for i in range(start, stop):
        after = i + nodes[np.uint64(i)].span
        nodes[np.uint64(min(after, stop - 1))].level += after < stop
    depth = 0
    level = 0
    for i in range(start, stop):
        node = nodes[np.uint64(i)]
        level += 1 - node.level
        node.level = level
        depth = max(depth, level)
    return depth


@kernel
def _measure(nodes: Records, offsets: Array, n_trees: int, depths: Array) -> int:
    """Returns the first malformed individual, or _WELL_FORMED."""
    for i in range(len(depths)):
        if fill_spans(nodes, offsets[i], offsets[i + 1]) != n_trees:
            return i
        depths[i] = fill_levels(nodes, offsets[i], offsets[i + 1])
    return _WELL_FORMED


@helper
def _locate(pair: _Pair, offset: int) -> tuple[Array, int]:
    """The array that has the words of the node at an offset, and where they start in it."""
    words, more_words, _ = pair
    start = offset * _WORDS
    if start >= len(words):
        start -= len(words)
        words = more_words
    return words, start


@kernel
def _gather(pair: _Pair, starts: Array, offsets: Array, out: Array) -> None:
    for i in range(len(starts)):
        words, source = _locate(pair, starts[i])
        target = offsets[i] * _WORDS
        for k in range((offsets[i + 1] - offsets[i]) * _WORDS):
            out[np.uint64(target + k)] = words[np.uint64(source + k)]


@kernel
def _compare(nodes: Records, offsets: Array, others: Records, starts: Array, same: Array) -> None:
    """Clear `same`, which holds where the sizes are equal, where the nodes differ."""
    for i in range(len(same)):
        if not same[i]:
            continue
        for k in range(offsets[i + 1] - offsets[i]):
            node = nodes[np.uint64(offsets[i] + k)]
            other = others[np.uint64(starts[i] + k)]
            if node.code != other.code or node.value != other.value:
                same[i] = False
                break


@helper
def _hash(pair: _Pair, offset: int, size: int, shape_only: bool) -> int:
    words, start = _locate(pair, offset)
    key = size
    for k in range(start, start + size * _WORDS, _WORDS):
        label = words[np.uint64(k + _CODE_WORD)] + 31 * words[np.uint64(k + _VALUE_WORD)]
        key = combine(key, words[np.uint64(k + _SHAPE_WORD)] if shape_only else label)
    return mix(key)


@helper
def _are_equal(pair: _Pair, offset: int, other_offset: int, size: int, shape_only: bool) -> bool:
    words, start = _locate(pair, offset)
    other_words, other_start = _locate(pair, other_offset)
    difference = 0
    for k in range(_SHAPE_WORD if shape_only else 0, size * _WORDS, _WORDS if shape_only else 1):
        difference |= words[np.uint64(start + k)] ^ other_words[np.uint64(other_start + k)]
    return difference == 0


@kernel
def _first_copies(
    pair: _Pair, shape_only: bool, table: Array, hashes: Array, firsts: Array
) -> None:
    """`table` is a hash table of individuals, with linear probing, and -1 for an empty place."""
    _, _, offsets = pair
    for place in range(len(table)):
        table[place] = -1
    for i in range(len(firsts)):
        size = offsets[i + 1] - offsets[i]
        hashes[i] = _hash(pair, offsets[i], size, shape_only)
        place = hashes[i] & (len(table) - 1)
        while table[place] >= 0:
            j = table[place]
            if (
                hashes[j] == hashes[i]
                and offsets[j + 1] - offsets[j] == size
                and _are_equal(pair, offsets[i], offsets[j], size, shape_only)
            ):
                break
            place = (place + 1) & (len(table) - 1)
        if table[place] < 0:
            table[place] = i
        firsts[i] = table[place]
