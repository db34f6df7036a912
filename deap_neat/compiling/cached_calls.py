"""Running a tree from the root down, so that a subtree which the cache has is not entered."""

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


def evaluate(tree: Tree, arguments: Sequence[Any], budget: int) -> Any:
    """The tree's result. The cache gains that of each call that is made."""
    cache = tree.scope.cache
    steps = tree.steps
    ends = nodes.subtree_ends(steps)
    tokens = _tokens(tree, lambda number: cache.value_token(arguments[number]))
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


def _callee(node: Node) -> Tree | None:
    """The region or the ADF that a node calls."""
    owner = getattr(node.target, "__self__", None)
    return owner if node.action == nodes.CALL_OBJECT and hasattr(owner, "steps") else None


def _key(root: Node, tokens: list[Hashable]) -> Key | None:
    """A fused region is computed about as fast as its result would be copied."""
    callee = _callee(root)
    return None if None in tokens or (callee and callee.is_pure) else tuple(tokens)


def _fetch(tree: Tree, node: Node, arguments: Sequence[Any]) -> Any:
    """A terminal's value, or the function that a node calls."""
    if node.action == nodes.ARGUMENT:
        return arguments[node.target]
    if node.action == nodes.EXPRESSION:
        return node.target(*arguments)
    if node.action in (nodes.NAME, nodes.CALL_NAME):
        return tree.look_up(node.target)
    return node.target


def _tokens(tree: Tree, argument_token: Callable[[int], Hashable]) -> list[Hashable]:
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
        body = _tokens(callee, lambda number: ("argument", number))
        return None if None in body else (id(callee.scope.cache), *body)

    distinct = {node: token(node) for node in dict.fromkeys(tree.steps)}
    return [distinct[node] for node in tree.steps]
