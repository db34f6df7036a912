"""Trees as JSON. A node is stored once, so that trees share afterwards what they did before."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.json_files import documents
from deap_neat.json_files.documents import Mismatch, StrPath
from deap_neat.json_files.values import JSON, Codec
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Node, Pset
from deap_neat.trees.vocabulary import Vocabulary, kept_on_vocabulary, vocabulary_of


@kept_on_vocabulary
def symbols_of(vocabulary: Vocabulary) -> tuple[tuple[Any, ...], ...]:
    """For each code: its pset's position, its kind, its name, its result's type, its arguments'."""
    return tuple(
        (
            entry.scope,
            entry.kind.name.lower(),
            entry.name,
            *map(_type_name, (entry.ret, *entry.args)),
        )
        for entry in vocabulary.entries
    )


def _type_name(type_: Any) -> str:
    return getattr(type_, "__name__", str(type_))


def encode_trees(
    vocabulary: Vocabulary, individuals: Sequence[Individual], codec: Codec = JSON
) -> dict[str, Any]:
    """The `symbols`, `nodes` and `trees` of the format. Nodes come in order of first appearance."""
    forest = packing.read(vocabulary, individuals)
    codes = forest.nodes["code"]
    # Nodes that hold a value are told apart by their objects, and the others by their codes.
    _, object_numbers = np.unique(forest.nodes["value"], return_inverse=True)
    keys = codes + len(vocabulary.entries) * (object_numbers + 1) * vocabulary.holds_value[codes]
    _, first_positions, key_numbers = np.unique(keys, return_index=True, return_inverse=True)
    by_appearance = np.argsort(first_positions)
    node_numbers = np.argsort(by_appearance)[key_numbers].tolist()
    positions = first_positions[by_appearance]
    nodes = [
        [code, codec.encode(node.value)] if vocabulary.holds_value[code] else [code]
        for code, node in zip(
            codes[positions].tolist(), packing.objects_at(forest, positions), strict=True
        )
    ]
    bounds = itertools.pairwise(forest.tree_offsets().tolist())
    trees = [node_numbers[start:stop] for start, stop in bounds]
    return {"symbols": symbols_of(vocabulary), "nodes": nodes, "trees": trees}


def decode_trees(
    vocabulary: Vocabulary, data: dict[str, Any], codec: Codec = JSON
) -> list[list[Node]]:
    """The nodes of each tree. `packing.read` tells whether they make whole trees."""
    codes = {symbol: code for code, symbol in enumerate(symbols_of(vocabulary))}
    # Dicts, since a list would take a damaged file's negative index.
    symbols = dict(enumerate(data["symbols"]))
    nodes = {}
    for number, (index, *value) in enumerate(data["nodes"]):
        code = codes.get(tuple(symbols[index]))
        if code is None:
            _scope, kind, name, *_types = symbols[index]
            raise Mismatch(f"the primitive set has no {kind} {name!r} of its types")
        if len(value) != vocabulary.holds_value[code]:
            raise ValueError(f"node {number} has {len(value)} values")
        nodes[number] = vocabulary.node(code, *map(codec.decode, value))
    return [list(map(nodes.__getitem__, tree)) for tree in data["trees"]]


def save_tree(individual: Individual, pset: Pset, path: StrPath) -> None:
    """Save an individual's trees as JSON, with their constants exact.

    :param individual: A tree, or a list of trees.
    :param pset: The primitive set, or a list with one for each tree.
    :param path: The file, which is replaced atomically.
    :return: None.

    >>> import tempfile
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dn.save_tree(dn.genNeat(pset), pset, f"{folder}/best.json")
    """
    content = encode_trees(vocabulary_of(pset), [individual])
    documents.write(path, "tree", {"is_list": packing.has_several_trees(individual), **content})


def load_tree(path: StrPath, pset: Pset) -> Any:
    """Load what `save_tree` saved.

    :param path: The file.
    :param pset: Any primitive set that has the symbols which the trees use, or a list of them.
    :return: The `PrimitiveTree`, or the list of them, made of `pset`'s own nodes and ephemerals.

    >>> import tempfile
    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dn.save_tree(gp.PrimitiveTree.from_string("add(x0, 0.1)", pset), pset, f"{folder}/t")
    ...     print(dn.load_tree(f"{folder}/t", pset))
    add(x0, 0.1)
    """
    vocabulary = vocabulary_of(pset)
    with documents.opened(path, "tree") as document:
        trees = list(map(gp.PrimitiveTree, decode_trees(vocabulary, document)))
        packing.read(vocabulary, [trees])
        return trees if document["is_list"] else trees[0]
