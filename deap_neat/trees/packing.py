"""From DEAP individuals to a Forest and back.

An individual is a `PrimitiveTree`, or a list of them. *Reading* gives a forest of addresses, which
can be *written* back with the same constants' objects. *Packing* gives a forest of constants, which
can be evaluated, sent to other processes, and *unpacked* into new nodes.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.kernels.jit import Array
from deap_neat.native import lists
from deap_neat.trees.deap_types import Individual, Node
from deap_neat.trees.forest import NODE, Forest, Owners
from deap_neat.trees.vocabulary import Kind, Vocabulary, kept_on_vocabulary

#: Puts constants in 64 bits each.
Encode = Callable[[list[Any]], Array]

_value = operator.attrgetter("value")


def has_several_trees(individual: Individual) -> bool:
    """Whether an individual is a list of trees, and not itself a tree."""
    return isinstance(individual, list) and len(individual) > 0 and isinstance(individual[0], list)


def trees_of(individual: Individual) -> Any:
    """The trees of an individual, as a sequence."""
    return individual if has_several_trees(individual) else (individual,)


def set_nodes(tree: Any, nodes: Sequence[Node]) -> None:
    """`tree[:] = nodes`, which a `PrimitiveTree` refuses."""
    list.__setitem__(tree, slice(None), nodes)


class _Trees(NamedTuple):
    """Every tree of some individuals."""

    trees: list[Any]
    offsets: Array
    per_individual: int

    @classmethod
    def of(cls, individuals: Sequence[Individual]) -> _Trees:
        trees = list(individuals)
        n_trees = 1
        if trees and has_several_trees(trees[0]):
            n_trees = len(trees[0])
            if any(len(individual) != n_trees for individual in trees):
                raise ValueError(
                    f"every individual must have as many trees as the first: {n_trees}"
                )
            trees = [tree for individual in trees for tree in individual]
        offsets = lists.offsets_of_lists(trees)
        if offsets is None:
            raise _not_a_tree(trees)
        return cls(trees, offsets, n_trees)

    def forest(self, nodes: Array, owners: Owners) -> Forest:
        by_tree = Forest.measured(nodes, self.offsets, 1, owners)  # so that each one is checked
        if self.per_individual == 1:
            return by_tree
        offsets = self.offsets[:: self.per_individual].copy()
        depths = by_tree.depths.reshape(-1, self.per_individual).max(axis=1)
        return Forest(nodes, offsets, depths, self.per_individual, owners)


def _not_a_tree(trees: list[Any]) -> TypeError:
    odd = next(type(tree) for tree in trees if not issubclass(type(tree), list))
    return TypeError(f"an individual must be a PrimitiveTree or a list of them, not {odd.__name__}")


def check_tree_count(n_trees: int, vocabulary: Vocabulary) -> None:
    """Refuse individuals that have neither one pset for all their trees, nor one for each."""
    n_psets = len(vocabulary.psets)
    if n_psets != 1 and n_psets != n_trees:
        raise ValueError(f"individuals have {n_trees} trees, for {n_psets} primitive sets")


@kept_on_vocabulary
def _address_table(vocabulary: Vocabulary) -> tuple[Array, Array]:
    """The table and the scopes that `lists.read_nodes` takes."""
    rows = [
        (lists.key(entry.node, entry.scope, entry.kind == Kind.EPHEMERAL), code, len(entry.args))
        for code, entry in enumerate(vocabulary.entries)
        if entry.node is not None
    ]
    return lists.address_table(rows), np.array(vocabulary.scopes)


def read(vocabulary: Vocabulary, individuals: Sequence[Individual]) -> Forest:
    """The individuals as a forest of addresses."""
    source = _Trees.of(individuals)
    table, scopes = _address_table(vocabulary)
    if source.trees:
        check_tree_count(source.per_individual, vocabulary)
    nodes = np.empty(source.offsets[-1], NODE)
    # The forest keeps alive the nodes that the vocabulary does not.
    kept, n_unknown = lists.read_nodes(source.trees, scopes, table, nodes)
    if n_unknown:
        _identify_copies(vocabulary, nodes, source.offsets, scopes)
    return source.forest(nodes, (vocabulary, kept))


def _identify_copies(vocabulary: Vocabulary, nodes: Array, offsets: Array, scopes: Array) -> None:
    """Give codes to the nodes that are not the pset's own objects, asking once for each object."""
    positions = np.flatnonzero(nodes["code"] == lists.UNKNOWN_CODE)
    tree_numbers = np.searchsorted(offsets, positions, "right") - 1
    node_scopes = scopes[tree_numbers % len(scopes)]
    keys = nodes["value"][positions] + (node_scopes << lists.SCOPE_SHIFT)
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    objects = _objects(nodes["value"][positions[firsts]])
    codes = np.array(list(map(vocabulary.code_of, objects, node_scopes[firsts].tolist())))[inverse]
    nodes["code"][positions] = codes
    nodes["arity"][positions] = vocabulary.arities[codes]
    # Trees are compared by addresses, so a copy that holds no value gives way to its original.
    is_replaced = ~vocabulary.holds_value[codes]
    nodes["value"][positions[is_replaced]] = vocabulary.addresses[codes[is_replaced]]


def read_shapes(individuals: Sequence[Individual]) -> Forest:
    """Like `read` where there is no pset: every code is 0."""
    source = _Trees.of(individuals)
    flat = [node for tree in source.trees for node in tree]
    if len(flat) != source.offsets[-1]:
        raise RuntimeError("a tree changed size while it was being read")
    nodes = np.empty(len(flat), NODE)
    nodes["arity"] = [node.arity for node in flat]
    nodes["code"] = 0
    nodes["value"] = list(map(id, flat))
    return source.forest(nodes, (flat,))


def _addresses(forest: Forest) -> Array:
    if forest.owners is None:
        raise TypeError("a forest of constants has no node objects")
    return forest.nodes["value"]


def _objects(addresses: Array) -> list[Node]:
    objects: list[Node] = []
    lists.append_objects([objects], addresses, np.array([0, len(addresses)]))
    return objects


def objects_at(forest: Forest, positions: Array) -> list[Node]:
    """The node objects at some positions of a forest of addresses."""
    return _objects(_addresses(forest)[positions]) if len(positions) else []


def write(forest: Forest, trees: Sequence[Any]) -> None:
    """Append each tree of a forest of addresses to its list."""
    targets = list(trees)
    offsets = forest.tree_offsets()
    if not all(issubclass(class_, list) for class_ in set(map(type, targets))):
        raise _not_a_tree(targets)
    if len(targets) != len(offsets) - 1:
        raise TypeError("expected one list for each tree")
    lists.append_objects(targets, _addresses(forest).copy(), offsets)


def pack(vocabulary: Vocabulary, individuals: Sequence[Individual], encode: Encode) -> Forest:
    """The individuals as a forest of constants."""
    return _fill_constants(vocabulary, read(vocabulary, individuals), encode)


def with_constants(vocabulary: Vocabulary, forest: Forest, chosen: Array, encode: Encode) -> Forest:
    """Some individuals of a forest of addresses, as a forest of constants."""
    return _fill_constants(vocabulary, forest.take(chosen), encode)


def _fill_constants(vocabulary: Vocabulary, forest: Forest, encode: Encode) -> Forest:
    """This overwrites the addresses, so nothing else may refer to the forest."""
    [positions] = vocabulary.holds_value.take(forest.nodes["code"]).nonzero()
    holders = objects_at(forest, positions)
    values = forest.nodes["value"]
    values.fill(0)
    if holders:
        values[positions] = encode(list(map(_value, holders))).view(np.int64)
    return Forest(forest.nodes, forest.offsets, forest.depths, forest.n_trees)


def unpack(vocabulary: Vocabulary, forest: Forest, decode: Callable[[Array], Any]) -> list[Any]:
    """The trees of a forest of constants, `n_trees` to an individual."""
    codes = forest.nodes["code"].tolist()
    own_nodes = [entry.node for entry in vocabulary.entries]
    flat = [own_nodes[code] for code in codes]
    positions = np.flatnonzero(vocabulary.holds_value[forest.nodes["code"]])
    values = decode(forest.nodes["value"][positions])
    for position, value in zip(positions.tolist(), values, strict=True):
        flat[position] = vocabulary.node(codes[position], value)
    bounds = itertools.pairwise(forest.tree_offsets().tolist())
    return [gp.PrimitiveTree(flat[start:stop]) for start, stop in bounds]
