"""From DEAP individuals to a Forest and back.

An individual is a `PrimitiveTree`, or a list of them. A forest that was *read* carries the
addresses of the node objects, and is valid only while the individuals are left alone. A forest
that was *packed* carries the constants' values, and stands by itself.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array
from deap_neat.trees import lists
from deap_neat.trees.forest import NODE, Forest, offsets_of
from deap_neat.trees.vocabulary import Individual, Kind, Node, Vocabulary, labels

_value = operator.attrgetter("value")


def trees_of(individual: Individual) -> Any:
    """The trees of an individual, as a sequence."""
    return individual if _is_bundle(individual) else (individual,)


def _is_bundle(individual: Individual) -> bool:
    return isinstance(individual, list) and len(individual) > 0 and isinstance(individual[0], list)


def _all_trees(individuals: Sequence[Individual]) -> tuple[list[Any], Array, int]:
    """Every tree, their offsets, and how many there are to an individual."""
    trees, n_trees = list(individuals), 1
    if trees and _is_bundle(trees[0]):
        n_trees = len(trees[0])
        if any(len(individual) != n_trees for individual in trees):
            raise ValueError(f"every individual must have as many trees as the first: {n_trees}")
        trees = [tree for individual in trees for tree in individual]
    for class_ in set(map(type, trees)):
        if not issubclass(class_, list):
            raise TypeError(
                f"an individual must be a PrimitiveTree or a list of them, not {class_.__name__}"
            )
    return trees, offsets_of(np.fromiter(map(list.__len__, trees), np.int64, len(trees))), n_trees


def _forest(nodes: Array, offsets: Array, n_trees: int) -> Forest:
    forest = Forest.measured(nodes, offsets)  # tree by tree, so that each one is checked
    if n_trees == 1:
        return forest
    depths = forest.depths.reshape(-1, n_trees).max(axis=1)
    return Forest(nodes, offsets[::n_trees].copy(), depths, n_trees)


@functools.lru_cache(maxsize=64)
def _address_table(vocabulary: Vocabulary) -> tuple[Array, Array]:
    rows = [
        (lists.key(entry.node, entry.scope, entry.kind == Kind.EPHEMERAL), code, len(entry.args))
        for code, entry in enumerate(vocabulary.entries)
        if entry.node is not None
    ]
    table = np.tile([0, -1, 0], (table_size(8 * len(rows)), 1))
    lists.fill_table(np.array(rows, np.int64).reshape(-1, 3), table)
    return table, np.array(vocabulary.scopes)


def read(vocabulary: Vocabulary, individuals: Sequence[Individual]) -> Forest:
    """A forest whose values are the addresses of the individuals' nodes."""
    trees, offsets, n_trees = _all_trees(individuals)
    table, scopes = _address_table(vocabulary)
    if trees and len(scopes) not in (1, n_trees):
        raise ValueError(f"individuals have {n_trees} trees, for {len(scopes)} primitive sets")
    nodes = np.empty(offsets[-1], NODE)
    n_read, n_unknown = lists.read_lists(id(trees), scopes, table, nodes)
    if n_read != len(nodes):
        raise RuntimeError("a tree changed size while it was being read")
    if n_unknown:
        positions = np.flatnonzero(nodes["code"] < 0)
        owners = scopes[(np.searchsorted(offsets, positions, "right") - 1) % len(scopes)]
        keys = nodes["value"][positions] + (owners << lists.SCOPE_SHIFT)
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        distinct = objects_at(nodes, positions[firsts]), owners[firsts].tolist()
        codes = np.array(list(map(vocabulary.code_of, *distinct)))[inverse]
        nodes["code"][positions], nodes["arity"][positions] = codes, vocabulary.arities[codes]
    return _forest(nodes, offsets, n_trees)


def objects_at(nodes: Array, positions: Array) -> list[Node]:
    """The node objects at some positions of a forest of addresses."""
    found: list[list[Node]] = [[]]
    _append(found, nodes["value"][positions], np.array([0, len(positions)]))
    return found[0]


def _append(trees: list[Any], addresses: Array, offsets: Array) -> None:
    if not lists.append_objects(id(trees), addresses, offsets):
        raise MemoryError


def read_labelled(
    individuals: Sequence[Individual], label: Callable[[Node], Hashable] | None
) -> Forest:
    """Like `read` where there is no pset: codes number the distinct labels, from 0."""
    trees, offsets, n_trees = _all_trees(individuals)
    flat = [node for tree in trees for node in tree]
    nodes = np.empty(len(flat), NODE)
    nodes["arity"] = [node.arity for node in flat]
    nodes["code"] = labels(list(map(label, flat))) if label else 0
    nodes["value"] = list(map(id, flat))
    return _forest(nodes, offsets, n_trees)


def write(forest: Forest, trees: list[Any]) -> None:
    """Append each tree of a forest of addresses to its list. The nodes must still be alive."""
    offsets = forest.tree_offsets()
    if len(trees) != len(offsets) - 1 or not all(
        issubclass(c, list) for c in set(map(type, trees))
    ):
        raise TypeError("expected one list for each tree")
    _append(trees, forest.nodes["value"].copy(), offsets)


def valued(vocabulary: Vocabulary, forest: Forest, encode: Callable[[list[Any]], Array]) -> Forest:
    """Turn a forest's addresses, in place, into its constants, as `encode` puts them in 64 bits."""
    positions = np.flatnonzero(vocabulary.holds_value.take(forest.nodes["code"]))
    holders = objects_at(forest.nodes, positions) if len(positions) else []
    values = forest.nodes["value"]
    values[:] = 0
    if holders:
        values[positions] = encode(list(map(_value, holders))).view(np.int64)
    return forest


def pack(
    vocabulary: Vocabulary, individuals: Sequence[Individual], encode: Callable[[list[Any]], Array]
) -> Forest:
    """A forest whose values are its constants."""
    return valued(vocabulary, read(vocabulary, individuals), encode)


def unpack(vocabulary: Vocabulary, forest: Forest, decode: Callable[[Array], Any]) -> list[Any]:
    """The trees of a packed forest, `n_trees` to an individual. `decode` reverses `encode`."""
    codes = forest.nodes["code"]
    holders = np.flatnonzero(vocabulary.holds_value[codes])
    shared = [entry.node for entry in vocabulary.entries]
    flat = [shared[code] for code in codes.tolist()]
    values = decode(forest.nodes["value"][holders])
    for position, code, value in zip(
        holders.tolist(), codes[holders].tolist(), values, strict=True
    ):
        flat[position] = vocabulary.node(code, value)
    offsets = forest.tree_offsets().tolist()
    return [gp.PrimitiveTree(flat[a:b]) for a, b in itertools.pairwise(offsets)]
