"""Calling a tree's primitives node by node, in `gp.compile`'s order, with or without a cache."""

import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.scope import Scope
from deap_neat.compiling.subtree_cache import MISS, Key


class Linked(Protocol):
    """What is needed here of a `linking.Tree`."""

    scope: Scope
    nodes: list[Node]

    @property
    def adfs(self) -> Mapping[str, Linked]: ...

    def look_up(self, name: str) -> Any: ...


class _Call(NamedTuple):
    """A call that waits for its operands."""

    function: Callable[..., Any]
    arity: int
    key: Key | None  # None if its result is not to be kept
    operands: list[Any]


def walk(tree: Linked, arguments: Sequence[Any], budget: int = 0) -> Any:
    """The tree's result. With a budget of bytes for the scope's cache, a subtree whose result is
    there is not entered, and the cache gains the results of the others."""
    cache = tree.scope.cache
    steps = _with_constants_folded(tree) if budget else tree.nodes
    ends = nodes.subtree_ends(steps) if budget else []
    tokens = _tokens(tree, steps, lambda k: cache.value_token(arguments[k])) if budget else []
    waiting: list[_Call] = []
    position = 0
    while True:
        node = steps[position]
        value = _fetch(tree, node, arguments)
        following = position + 1
        if node.action is Action.CALL:
            function = value
            key = _key(tree, node, tokens[position : ends[position]]) if budget else None
            value = MISS if key is None else cache.get(key)
            if value is MISS:
                waiting.append(_Call(function, node.arity, key, []))
            else:
                following = ends[position]
        position = following
        while waiting:
            call = waiting[-1]
            if value is not MISS:
                call.operands.append(value)
            if len(call.operands) < call.arity:
                break
            value = waiting.pop().function(*call.operands)
            if call.key is not None:
                cache.put(call.key, value, budget)
        else:
            return value


def _fetch(tree: Linked, node: Node, arguments: Sequence[Any]) -> Any:
    """A terminal's value, or the function that a node calls."""
    if node.action is Action.ARGUMENT:
        return arguments[node.target]
    if node.action is Action.CONSTANT:
        return node.target
    if node.action is Action.EXPRESSION:
        return node.target(*arguments)
    return tree.look_up(node.target)


def _with_constants_folded(tree: Linked) -> list[Node]:
    """The nodes, with its value for each compiled call on constants. So a window of `max(2, 5)`
    finds what was computed for a window of 5."""
    folded: list[Node] = []  # backwards, so a call's operands are the last nodes if all are leaves
    for node in reversed(tree.nodes):
        if node.action is Action.CALL and node.step:
            operands = folded[: -node.arity - 1 : -1]
            if all(each.action is Action.CONSTANT for each in operands):
                with contextlib.suppress(Exception):  # it will be raised in its turn
                    value = tree.look_up(node.target)(*(each.target for each in operands))
                    del folded[len(folded) - node.arity :]
                    node = Node(Action.CONSTANT, value, "")
        folded.append(node)
    return folded[::-1]


def _key(tree: Linked, root: Node, tokens: list[Hashable]) -> Key | None:
    """Elementwise calls are computed about as fast as their results would be copied."""
    is_cheap = root.target not in tree.adfs and tree.scope.is_elementwise(root)
    return None if is_cheap or None in tokens else tuple(tokens)


def _tokens(
    tree: Linked, steps: list[Node], argument_token: Callable[[int], Hashable]
) -> list[Hashable]:
    """For each node, something that is equal only for nodes that do the same. None if unsure."""
    cache = tree.scope.cache

    def token(node: Node) -> Hashable:
        if node.action is Action.ARGUMENT:
            return argument_token(node.target)
        if node.action is Action.EXPRESSION:
            return None
        if node.action is not Action.CALL:
            return cache.value_token(_fetch(tree, node, ()))
        adf = tree.adfs.get(node.target)
        if adf is None:
            return cache.function_token(node.target, tree.look_up(node.target)), node.arity
        body = _tokens(adf, adf.nodes, lambda number: ("argument", number))
        return None if None in body else (adf.scope.cache, *body)

    distinct = {node: token(node) for node in dict.fromkeys(steps)}
    return [distinct[node] for node in steps]
