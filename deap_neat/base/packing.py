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

from deap_neat.base import lists
from deap_neat.base.forest import NODE, Forest, offsets_of
from deap_neat.base.hashing import table_size
from deap_neat.base.jit import Array
from deap_neat.base.vocabulary import Individual, Kind, Node, Vocabulary, labels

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
def _address_table(vocabulary: Vocabulary, report_values: bool) -> tuple[Array, Array]:
    rows = [
        (
            id(entry.node) + (entry.scope << lists.SCOPE_SHIFT) + (entry.kind == Kind.EPHEMERAL),
            code,
            len(entry.args),
            report_values and entry.kind >= Kind.LITERAL,
        )
        for code, entry in enumerate(vocabulary.entries)
        if entry.node is not None
    ]
    table = np.tile([0, -1, 0, 1], (table_size(8 * len(rows)), 1))
    lists.fill_table(np.array(rows, np.int64).reshape(-1, 4), table)
    return table, np.array(vocabulary.scopes)


def _read(
    vocabulary: Vocabulary, individuals: Sequence[Individual], report_values: bool
) -> tuple[Forest, Array, list[Node]]:
    """The forest and, if asked for, the positions and objects of the nodes that hold a value."""
    trees, offsets, n_trees = _all_trees(individuals)
    table, scopes = _address_table(vocabulary, report_values)
    if trees and len(scopes) not in (1, n_trees):
        raise ValueError(f"individuals have {n_trees} trees, for {len(scopes)} primitive sets")
    nodes, positions = np.empty(offsets[-1], NODE), np.empty(offsets[-1], np.int64)
    reported: list[Node] = []
    if lists.read_lists(id(trees), scopes, table, nodes, id(reported), positions) != len(nodes):
        raise RuntimeError("a tree changed size while it was being read")
    positions = positions[: len(reported)]
    if reported and (codes := nodes["code"][positions]).min() < 0:
        unknown = np.flatnonzero(codes < 0)
        owners = np.searchsorted(offsets, positions[unknown], "right") - 1
        code_of = functools.cache(lambda _, scope: vocabulary.code_of(reported[i], scope))
        for i, scope in zip(unknown.tolist(), scopes[owners % len(scopes)].tolist(), strict=True):
            codes[i] = code_of(id(reported[i]), scope)
        nodes["code"][positions], nodes["arity"][positions] = codes, vocabulary.arities[codes]
        holders = np.flatnonzero(vocabulary.holds_value[codes])
        positions, reported = positions[holders], [reported[i] for i in holders.tolist()]
    return _forest(nodes, offsets, n_trees), positions, reported


def read(vocabulary: Vocabulary, individuals: Sequence[Individual]) -> Forest:
    """A forest whose values are the addresses of the individuals' nodes."""
    return _read(vocabulary, individuals, False)[0]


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
    if not lists.append_nodes(id(trees), forest.nodes, offsets):
        raise MemoryError


def pack(
    vocabulary: Vocabulary, individuals: Sequence[Individual], encode: Callable[[list[Any]], Array]
) -> Forest:
    """A forest whose values are its constants, as `encode` puts them into 64 bits."""
    forest, positions, holders = _read(vocabulary, individuals, True)
    values = forest.nodes["value"]
    values[:] = 0
    if holders:
        values[positions] = encode(list(map(_value, holders))).view(np.int64)
    return forest


def pack_objects(
    vocabulary: Vocabulary, individuals: Sequence[Individual]
) -> tuple[Forest, list[Any]]:
    """A packed forest whose values are indices into a list of its constants, of any type."""
    constants: list[Any] = []

    def encode(values: list[Any]) -> Array:
        constants.extend(values)
        return np.arange(len(values))

    return pack(vocabulary, individuals, encode), constants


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
