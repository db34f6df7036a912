"""Running a tree from the root down, so that a subtree which the cache has is not entered."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays.cache import MISS, Key
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scope import Scope


class Tree(Protocol):
    """What is needed here of a `Program`."""

    is_pure: bool

    @property
    def steps(self) -> list[Node]: ...

    @property
    def scope(self) -> Scope: ...

    def look_up(self, name: str) -> Any: ...


class _Call(NamedTuple):
    """A call that waits for its operands."""

    function: Callable[..., Any]
    arity: int
    key: Key | None  # None if its result is not to be kept
    operands: list[Any]


def evaluate(tree: Tree, steps: list[Node], arguments: Sequence[Any], budget: int) -> Any:
    """The result of the tree's nodes or steps. The cache gains that of each call that is made."""
    cache = tree.scope.cache
    steps = _with_constants_folded(tree, steps)
    ends = nodes.subtree_ends(steps)
    tokens = _tokens(tree, steps, lambda number: cache.value_token(arguments[number]))
    waiting: list[_Call] = []
    position = 0
    while True:
        node = steps[position]
        value = _fetch(tree, node, arguments)
        if node.action >= nodes.CALL_NAME:
            key = _key(node, tokens[position : ends[position]])
            function = value
            value = MISS if key is None else cache.get(key)
            if value is MISS:
                waiting.append(_Call(function, node.arity, key, []))
        position = position + 1 if value is MISS else ends[position]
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


def _with_constants_folded(tree: Tree, steps: list[Node]) -> list[Node]:
    """The steps, with its value for each pure call on constants. So a window of `max(2, 5)` finds
    what was computed for a window of 5."""
    folded: list[Node] = []  # backwards, so a call's operands are the last nodes if all are leaves
    for node in reversed(steps):
        callee = _callee(node)
        if node.action >= nodes.CALL_NAME and (callee or node).is_pure:
            operands = folded[: -node.arity - 1 : -1]
            if all(each.action == nodes.CONSTANT for each in operands):
                with contextlib.suppress(Exception):  # it will be raised in its turn
                    value = _fetch(tree, node, ())(*(each.target for each in operands))
                    del folded[len(folded) - node.arity :]
                    node = nodes.terminal(nodes.CONSTANT, value, value)
        folded.append(node)
    return folded[::-1]


def _callee(node: Node) -> Tree | None:
    """The region or the ADF that a node calls."""
    owner = getattr(node.target, "__self__", None)
    return owner if node.action == nodes.CALL_OBJECT and hasattr(owner, "steps") else None


def _key(root: Node, tokens: list[Hashable]) -> Key | None:
    """Elementwise calls are computed about as fast as their results would be copied."""
    return None if (_callee(root) or root).is_pure or None in tokens else tuple(tokens)


def _fetch(tree: Tree, node: Node, arguments: Sequence[Any]) -> Any:
    """A terminal's value, or the function that a node calls."""
    if node.action == nodes.ARGUMENT:
        return arguments[node.target]
    if node.action == nodes.EXPRESSION:
        return node.target(*arguments)
    if node.action in (nodes.NAME, nodes.CALL_NAME):
        return tree.look_up(node.target)
    return node.target


def _tokens(
    tree: Tree, steps: list[Node], argument_token: Callable[[int], Hashable]
) -> list[Hashable]:
    """For each step, something that is equal only for steps that do the same. None if unsure."""
    cache = tree.scope.cache

    def token(node: Node) -> Hashable:
        if node.action == nodes.ARGUMENT:
            return argument_token(node.target)
        if node.action == nodes.CALL_NAME:
            return cache.function_token(node.target, tree.look_up(node.target)), node.arity
        if node.action in (nodes.CONSTANT, nodes.NAME):
            return cache.value_token(_fetch(tree, node, ()))
        callee = _callee(node)
        if callee is None:
            return None
        body = _tokens(callee, callee.steps, lambda number: ("argument", number))
        return None if None in body else (id(callee.scope.cache), *body)

    distinct = {node: token(node) for node in dict.fromkeys(steps)}
    return [distinct[node] for node in steps]
