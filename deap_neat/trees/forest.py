"""A population as flat arrays: every node in prefix order, one individual after another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_neat.kernels.hashing import combine, mix, table_size
from deap_neat.kernels.jit import Array, helper, kernel

# code: the node's row in a Vocabulary. span: the size of its subtree. level: 1 at a root.
# value: 64 bits that travel with the node, a constant's bits or the node object's address.
NODE = np.dtype([("code", "i4"), ("arity", "i4"), ("span", "i4"), ("level", "i4"), ("value", "i8")])
_WORDS = 3  # a node as 64-bit words, of which the middle one depends on shape alone

# glibc hands freed memory back to the system, and faults it in again, in pieces larger than the
# largest it has seen freed. Showing it a large one halves the cost of a generation's buffers.
np.empty(24 << 20, np.uint8)


@dataclass(frozen=True, slots=True)
class Forest:
    """Individuals of `n_trees` well-formed trees each. Individual i is nodes[offsets[i]:
    offsets[i + 1]], its trees laid end to end; its depth is that of its deepest tree."""

    nodes: Array
    offsets: Array
    depths: Array
    n_trees: int = 1

    @classmethod
    def measured(cls, nodes: Array, offsets: Array, n_trees: int = 1) -> "Forest":
        """Fill in span and level from the arities, which must describe whole trees."""
        depths = np.empty(len(offsets) - 1, np.int64)
        malformed = _measure(nodes, offsets, n_trees, depths)
        if malformed >= 0:
            raise ValueError(
                f"individual {malformed} is malformed: its nodes' arities do not add up to "
                + ("one whole tree" if n_trees == 1 else f"{n_trees} whole trees")
            )
        return cls(nodes, offsets, depths, n_trees)

    def __len__(self) -> int:
        return len(self.depths)

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def __add__(self, other: "Forest") -> "Forest":
        words = np.concatenate((self.nodes.view(np.int64), other.nodes.view(np.int64)))
        offsets = np.concatenate((self.offsets, other.offsets[1:] + len(self.nodes)))
        depths = np.concatenate((self.depths, other.depths))
        return Forest(words.view(NODE), offsets, depths, self.n_trees)

    def take(self, indices: Array) -> "Forest":
        """A copy of the chosen individuals."""
        starts = self.offsets[:-1][indices]
        offsets = offsets_of(self.offsets[1:][indices] - starts)
        words = np.empty(offsets[-1] * _WORDS, np.int64)
        _gather(self.nodes.view(np.int64), starts, offsets, words)
        return Forest(words.view(NODE), offsets, self.depths[indices], self.n_trees)

    def equals(self, other: "Forest", indices: Array) -> Array:
        """Whether each individual equals its counterpart in `other.take(indices)`."""
        same = self.sizes == other.sizes[indices]
        _compare(self.nodes, self.offsets, other.nodes, other.offsets[indices], same)
        return same  # type: ignore[no-any-return]

    def tree_offsets(self) -> Array:
        """Like `offsets`, with an entry for every tree."""
        if self.n_trees == 1:
            return self.offsets
        return np.append(np.flatnonzero(self.nodes["level"] == 1), len(self.nodes))

    def distinct(self) -> tuple["Forest", Array]:
        """The forest without its repeats, and each individual's place in that."""
        places = np.arange(len(self))
        if len(self) < 2:
            return self, places
        firsts = self.first_copies()
        is_first = firsts == places
        if is_first.all():
            return self, places
        return self.take(np.flatnonzero(is_first)), (np.cumsum(is_first) - 1)[firsts]

    def first_copies(self, *, shape_only: bool = False) -> Array:
        """For each individual, the index of the first one equal to it."""
        table = np.full(table_size(len(self)), -1)
        hashes, firsts = np.empty((2, len(self)), np.int64)
        start, step = (1, _WORDS) if shape_only else (0, 1)
        _first_copies(self.nodes.view(np.int64), self.offsets, start, step, table, hashes, firsts)
        return firsts


def offsets_of(sizes: Array) -> Array:
    """Where consecutive runs of these sizes start, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:])
    return offsets


@helper
def copy_nodes(nodes: Any, start: int, stop: int, out: Any, at: int) -> int:
    """Append nodes[start:stop] to out[:at], and return the new length."""
    for i in range(stop - start):
        out[np.uint64(at + i)] = nodes[np.uint64(start + i)]
    return at + stop - start


@kernel
def _measure(nodes: Any, offsets: Array, n_trees: int, depths: Array) -> int:
    """Returns the first malformed individual, or -1."""
    for individual in range(len(depths)):
        start, stop = offsets[individual], offsets[individual + 1]
        # Backwards, with the ends of the finished subtrees stacked in the `level` field.
        top = stop
        for i in range(stop - 1, start - 1, -1):
            arity = nodes[np.uint64(i)].arity
            if not 0 <= arity <= stop - top:
                return individual
            top += arity - 1
            end = max(nodes[np.uint64(top)].level * (arity > 0), i + 1 - start)
            nodes[np.uint64(top)].level = end
            nodes[np.uint64(i)].span = end + start - i
        if stop - top != n_trees:
            return individual
        # Forwards: a node hands its level to the node after its subtree, unless an ancestor that
        # ends at the same place has, and then to its first child.
        for i in range(start, stop):
            nodes[np.uint64(i)].level = 0
        depth = level = 0
        for i in range(start, stop):
            node = nodes[np.uint64(i)]
            level = node.level if node.level else level + 1
            node.level = level
            depth = max(depth, level)
            after = nodes[np.uint64(i + node.span if i + node.span < stop else i)]
            after.level = after.level if after.level else level
        depths[individual] = depth
    return -1


@kernel
def _gather(words: Array, starts: Array, offsets: Array, out: Array) -> None:
    for i in range(len(starts)):
        source, target = starts[i] * _WORDS, offsets[i] * _WORDS
        for k in range((offsets[i + 1] - offsets[i]) * _WORDS):
            out[np.uint64(target + k)] = words[np.uint64(source + k)]


@kernel
def _compare(nodes: Any, offsets: Array, others: Any, starts: Array, same: Array) -> None:
    for i in range(len(same)):
        for k in range(same[i] * (offsets[i + 1] - offsets[i])):
            a, b = nodes[np.uint64(offsets[i] + k)], others[np.uint64(starts[i] + k)]
            if a.code != b.code or a.value != b.value:
                same[i] = False
                break


@kernel
def _first_copies(
    words: Array, offsets: Array, skip: int, step: int, table: Array, hashes: Array, firsts: Array
) -> None:
    for i in range(len(firsts)):
        start, length = offsets[i] * _WORDS, (offsets[i + 1] - offsets[i]) * _WORDS
        key = length
        for k in range(start, start + length, _WORDS):
            label = words[np.uint64(k)] + 31 * words[np.uint64(k + 2)]
            key = combine(key, words[np.uint64(k + 1)] if skip else label)
        hashes[i] = place = mix(key)
        while True:
            place &= len(table) - 1
            j = table[place]
            if j < 0:
                table[place] = firsts[i] = i
                break
            if hashes[j] == hashes[i] and (offsets[j + 1] - offsets[j]) * _WORDS == length:
                other, difference = offsets[j] * _WORDS, 0
                for k in range(skip, length, step):
                    difference |= words[np.uint64(start + k)] ^ words[np.uint64(other + k)]
                if difference == 0:
                    firsts[i] = j
                    break
            place += 1
