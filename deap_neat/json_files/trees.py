"""Trees as JSON. A node is stored once, so that trees share afterwards what they did before."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.json_files import documents, values
from deap_neat.json_files.documents import Mismatch, StrPath
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, Node, Pset, Vocabulary, vocabulary_of


def symbols_of(vocabulary: Vocabulary) -> list[list[Any]]:
    """For each code: its pset's position, its kind, its name, its result's type, its arguments'."""
    return [
        [e.scope, e.kind.name.lower(), e.name, *(_type_name(type_) for type_ in (e.ret, *e.args))]
        for e in vocabulary.entries
    ]


def _type_name(type_: Any) -> str:
    return getattr(type_, "__name__", str(type_))


def encode_trees(vocabulary: Vocabulary, individuals: Sequence[Individual]) -> dict[str, Any]:
    forest = packing.read(vocabulary, individuals)
    codes = forest.nodes["code"]
    identities = np.unique(forest.nodes["value"], return_inverse=True)[1]
    keys = codes + len(vocabulary.entries) * (identities + 1) * vocabulary.holds_value[codes]
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    flat = np.argsort(order)[numbers].tolist()
    nodes = zip(
        codes[firsts[order]].tolist(), packing.objects_at(forest.nodes, firsts[order]), strict=True
    )
    return {
        "symbols": symbols_of(vocabulary),
        "nodes": [
            [c, values.encode(n.value)] if vocabulary.holds_value[c] else [c] for c, n in nodes
        ],
        "trees": [flat[a:b] for a, b in itertools.pairwise(forest.tree_offsets().tolist())],
    }


def decode_trees(vocabulary: Vocabulary, data: dict[str, Any]) -> list[list[Node]]:
    """The nodes of each tree. `packing.read` tells whether they make whole trees."""
    codes = {tuple(symbol): code for code, symbol in enumerate(symbols_of(vocabulary))}
    symbols, nodes = dict(enumerate(data["symbols"])), {}
    for number, (index, *value) in enumerate(data["nodes"]):
        if (code := codes.get(tuple(symbols[index]))) is None:
            raise Mismatch(
                f"the primitive set has no {symbols[index][1]} {symbols[index][2]!r} of its types"
            )
        if len(value) != vocabulary.holds_value[code]:
            raise ValueError(f"node {number} has {len(value)} values")
        nodes[number] = vocabulary.node(code, *map(values.decode, value))
    return [[nodes[number] for number in tree] for tree in data["trees"]]


def save_tree(individual: Individual, pset: Pset, path: StrPath) -> None:
    """Save a tree, or a list of them, with its constants exact."""
    is_list = packing.trees_of(individual) is individual
    documents.write(
        path, "tree", {"is_list": is_list, **encode_trees(vocabulary_of(pset), [individual])}
    )


def load_tree(path: StrPath, pset: Pset) -> Any:
    """The `PrimitiveTree`, or the list of them, made of `pset`'s own nodes and ephemerals."""
    vocabulary = vocabulary_of(pset)
    with documents.opened(path, "tree") as document:
        trees = list(map(gp.PrimitiveTree, decode_trees(vocabulary, document)))
        packing.read(vocabulary, [trees])
        return trees if document["is_list"] else trees[0]
