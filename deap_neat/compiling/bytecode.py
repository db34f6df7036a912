"""A tree as a Python function, like `gp.compile`'s. It takes long to make, but Python calls
primitives faster from its own bytecode than a kernel can."""

from collections.abc import Callable, Sequence
from typing import Any

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scope import Scope

_MAX_DEPTH = 150  # Python's parser gives up at 200 open brackets


def as_bytecode(tree: Sequence[Node], n_arguments: int, scope: Scope) -> Callable[..., Any] | None:
    """The function. None for a tree that is too deep."""
    # A region has arguments of its own, and an expression's text may name those of the pset.
    has_text = any(node.action == nodes.EXPRESSION for node in tree)
    arguments = scope.arguments if has_text else list(map(scope.unused_name, range(n_arguments)))
    objects: dict[str, Any] = {}  # regions and ADFs, which have no name in the context
    parts = []
    n_missing = [1]  # for each open bracket, the arguments that are still to come
    for node in tree:
        if node.action == nodes.CALL_OBJECT or (node.action == nodes.CONSTANT and not node.is_pure):
            parts.append(scope.unused_name(n_arguments + len(objects)))
            objects[parts[-1]] = node.target
        elif node.action == nodes.ARGUMENT:
            parts.append(arguments[node.target])
        else:
            parts.append(scope.text_of(node))
        n_missing[-1] -= 1
        if node.action >= nodes.CALL_NAME:
            parts.append("(")
            n_missing.append(node.arity)
            if len(n_missing) > _MAX_DEPTH:
                return None
        while len(n_missing) > 1 and not n_missing[-1]:
            n_missing.pop()
            parts.append(")")
        if len(n_missing) > 1 and parts[-1] != "(":
            parts.append(",")
    source = f"lambda {','.join(objects)}: lambda {','.join(arguments)}: {''.join(parts)}"
    function: Callable[..., Any] = eval(source, scope.context, {})(*objects.values())
    return function
