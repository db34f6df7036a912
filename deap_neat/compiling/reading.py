"""From DEAP's trees to compiled nodes, and back for pickling."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from deap import gp

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scope import Scope, is_name
from deap_neat.trees.vocabulary import Individual

_LITERAL_TYPES = int, bool, str, bytes, type(None)  # `eval(repr(x))` is x, as for finite floats


class NotATree(Exception):
    """The expression is Python code that only `gp.compile` can give a meaning to."""


def as_tree(expr: Any, pset: Any) -> Individual:
    """The expression as a list of DEAP's nodes whose text is the expression's."""
    if isinstance(expr, list) and type(expr).__str__ in (gp.PrimitiveTree.__str__, list.__str__):
        return expr
    text = str(expr)
    try:
        tree = gp.PrimitiveTree.from_string(text, pset)
    except Exception as error:
        raise NotATree from error
    if str(tree) != text:
        raise NotATree
    return tree


def read(tree: Individual, scope: Scope) -> list[Node]:
    """A tree's nodes, in prefix order."""
    calls = scope.calls
    result = []
    n_open = 1  # the places in which a subtree is still to come
    for source in tree:
        if type(source) is gp.Primitive:
            node = calls.get(source.seq) or _unlisted_call(source, scope)
        else:
            node = _terminal(source, scope)
        if not n_open:
            raise ValueError("the tree is malformed: it goes on after its last leaf")
        n_open += node.arity - 1
        result.append(node)
    if n_open:
        raise ValueError("the tree is malformed: some of its leaves are missing")
    return result


def _unlisted_call(primitive: Any, scope: Scope) -> Node:
    if type(primitive).format is not gp.Primitive.format or not scope.is_plain_call(primitive):
        raise NotATree
    node = nodes.impure(nodes.CALL_NAME, sys.intern(primitive.name), primitive.arity)
    node.why_slow = "it is not one of the pset's primitives"
    return scope.calls.get(primitive.seq, node)


def _terminal(source: Any, scope: Scope) -> Node:
    if getattr(type(source), "format", None) is gp.Terminal.format:
        value = source.value
        if source.conv_fct is repr:
            if type(value) in _LITERAL_TYPES or (type(value) is float and math.isfinite(value)):
                return nodes.constant(value)
        elif source.conv_fct is str and type(value) is str and value in scope.terminals:
            return scope.terminals[value]
    elif isinstance(source, gp.Primitive):
        return _unlisted_call(source, scope)
    elif not isinstance(source, gp.Terminal):
        raise TypeError(f"a tree holds {source!r}, which is not a DEAP primitive or terminal")
    return _from_text(source.format(), scope)


def _from_text(text: str, scope: Scope) -> Node:
    if is_name(text):
        return scope.terminals.get(text) or nodes.impure(nodes.NAME, sys.intern(text))
    node = nodes.impure(nodes.EXPRESSION, scope.function_of(text))
    node.value = text
    return node


def with_adfs(tree: list[Node], adfs: Mapping[str, Node]) -> list[Node]:
    """The tree, with these calls of compiled ADFs in the place of their names."""

    def linked(node: Node) -> Node:
        if node.action == nodes.NAME and node.target in adfs:
            return nodes.constant(adfs[node.target].target)
        if node.action == nodes.CALL_NAME and node.target in adfs:
            call = adfs[node.target]
            is_right = call.arity == node.arity
            return call if is_right else nodes.impure(nodes.CALL_OBJECT, call.target, node.arity)
        return node

    return list(map(linked, tree))


def written(tree: Sequence[Node], scope: Scope) -> Individual:
    """A tree of plain DEAP nodes that reads as this one, and pickles without any ephemeral."""

    def source(node: Node) -> Any:
        if node.action == nodes.CALL_NAME:
            return gp.Primitive(node.target, [object] * node.arity, object)
        if node.action == nodes.ARGUMENT:
            return gp.Terminal(scope.arguments[node.target], True, object)
        if node.action == nodes.EXPRESSION:
            return gp.Terminal(node.value, True, object)
        return gp.Terminal(node.target, node.action == nodes.NAME, object)

    return gp.PrimitiveTree(map(source, tree))
