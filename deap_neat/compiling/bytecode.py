"""A tree as a Python function, like `gp.compile`'s. It takes long to make, but Python calls
primitives faster from its own bytecode than a kernel can."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scope import Scope

_MAX_DEPTH = 150  # Python's parser gives up at 200 open brackets
_SIGNS = {
    (id(operator.add), 2): "+",
    (id(operator.sub), 2): "-",
    (id(operator.mul), 2): "*",
    (id(operator.truediv), 2): "/",
}


def as_bytecode(
    tree: Sequence[Node], n_arguments: int, scope: Scope, with_signs: bool
) -> Callable[..., Any] | None:
    """The function. None for a tree that is too deep.

    `with_signs`, it has `a + b` for `operator.add(a, b)` and the like. That is faster, but right
    only while the scope's watch holds.
    """
    # A region has arguments of its own, and an expression's text may name those of the pset.
    has_text = any(node.action == nodes.EXPRESSION for node in tree)
    arguments = scope.arguments if has_text else list(map(scope.unused_name, range(n_arguments)))
    objects: dict[str, Any] = {}  # regions and ADFs, which have no name in the context
    parts = []
    to_come: list[list[str]] = [[""]]  # for each open bracket, what follows each missing argument
    for node in tree:
        sign = _SIGNS.get((id(node.value), node.arity)) if with_signs and node.is_pure else None
        if node.action == nodes.CALL_OBJECT or (node.action == nodes.CONSTANT and not node.is_pure):
            parts.append(scope.unused_name(n_arguments + len(objects)))
            objects[parts[-1]] = node.target
        elif node.action == nodes.ARGUMENT:
            parts.append(arguments[node.target])
        elif node.action == nodes.EXPRESSION:
            parts.append(f"({node.value})")
        elif not sign:
            parts.append(scope.text_of(node))
        if node.action >= nodes.CALL_NAME and node.arity:
            parts.append("(")
            to_come.append([")", *[sign or ","] * (node.arity - 1)])
            if len(to_come) > _MAX_DEPTH:
                return None
            continue
        if node.action >= nodes.CALL_NAME:
            parts.append("()")
        parts.append(to_come[-1].pop())
        while parts[-1] == ")":
            to_come.pop()
            parts.append(to_come[-1].pop())
    source = f"lambda {','.join(objects)}: lambda {','.join(arguments)}: {''.join(parts)}"
    function: Callable[..., Any] = eval(source, scope.context, {})(*objects.values())
    return function
