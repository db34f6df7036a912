"""Refusing trees and nodes that `gp.compile` would read otherwise than evaluators do."""

from collections.abc import Sequence

from deap import gp

from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.vocabulary import Entry

_OWN_TEXT = (
    "which gp.compile would run in the place of the nodes. An evaluator runs the nodes: keep your "
    "own evaluate, with dn.compile"
)


def check_tree_texts(individuals: Sequence[Individual]) -> None:
    """Raise ValueError if the text of a tree is not that of its nodes."""
    trees = individuals
    if individuals and packing.has_several_trees(individuals[0]):
        trees = [tree for individual in individuals for tree in individual]
    for class_ in set(map(type, trees)):
        if issubclass(class_, gp.PrimitiveTree) and class_.__str__ is not gp.PrimitiveTree.__str__:
            own = (tree for tree in trees if type(tree) is class_)
            if any(str(tree) != gp.PrimitiveTree.__str__(tree) for tree in own):
                raise ValueError(f"class {class_.__name__!r} has its own __str__, {_OWN_TEXT}")


def check_node_text(entry: Entry) -> None:
    """Raise ValueError if one of a pset's nodes writes itself in a way of its own."""
    node = entry.node
    if isinstance(node, gp.Primitive):
        plain = gp.Primitive(node.name, node.args, node.ret)
        if node.seq != plain.seq or type(node).format is not gp.Primitive.format:
            raise ValueError(f"primitive {entry.name!r} has its own seq or format, {_OWN_TEXT}")
    elif isinstance(node, gp.Terminal) and type(node).format is not gp.Terminal.format:
        raise ValueError(f"terminal {entry.name!r} has its own format, {_OWN_TEXT}")
