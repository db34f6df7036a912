"""Splitting a tree into the regions that a machine can run, and the calls between them."""

import operator
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node

_OPERATORS = "add sub mul truediv neg abs"
_UFUNCS = "add subtract multiply divide negative absolute maximum minimum square"
_SINGLE_PASSES = {
    *(id(getattr(operator, name)) for name in _OPERATORS.split()),
    *(id(getattr(np, name)) for name in _UFUNCS.split()),
    *map(id, (int, float, abs, min, max)),
}
_OTHER_EFFORT = 8  # a protected division, or a function such as sin


@dataclass
class _Region:
    """Some connected calls, as a tree of their own whose arguments are what lies below them."""

    position: int  # of its call in the outer tree
    body: list[Node] = field(default_factory=list)
    operands: dict[Any, Node] = field(default_factory=dict)

    def take_operand(self, key: Any) -> bool:
        """Put an argument in the body. Returns whether it is a new one."""
        is_new = key not in self.operands
        if is_new:
            self.operands[key] = nodes.argument(len(self.operands))
        self.body.append(self.operands[key])
        return is_new


def effort(tree: Sequence[Node]) -> int:
    """Roughly how many passes over an array fusing the tree's pure calls would save."""
    calls = (node for node in tree if node.is_pure and node.action >= nodes.CALL_NAME)
    return sum(1 if id(node.value) in _SINGLE_PASSES else _OTHER_EFFORT for node in calls)


def is_worth_fusing(calls: Sequence[Node]) -> bool:
    """A single call of a built-in function, such as a ufunc, is as fast as it gets."""
    return len(calls) > 1 or any(isinstance(node.value, types.FunctionType) for node in calls)


def split(tree: list[Node], function_of: Callable[[list[Node], int], Any]) -> list[Node]:
    """The tree with each region of pure calls replaced by one call, of what `function_of` makes
    of the region's nodes and its number of arguments. All calls keep their order."""
    is_fusable = [node.is_pure and node.action >= nodes.CALL_NAME for node in tree]
    if not any(is_fusable):
        return tree
    parents, roots = _find_regions(tree, is_fusable)
    regions: dict[int, _Region] = {}
    outer: list[Node] = []
    for position, node in enumerate(tree):
        above = regions.get(roots.get(parents[position], -1))
        root = roots.get(position)
        if root is not None and root != position:
            regions[root].body.append(node)
            continue
        if above and node.is_pure and node.action == nodes.CONSTANT:
            above.body.append(node)
            continue
        if above and not above.take_operand(node if node.action == nodes.ARGUMENT else position):
            continue
        if root is not None:
            regions[root] = _Region(len(outer), [node])
        outer.append(node)
    for region in regions.values():
        arity = len(region.operands)
        function = function_of(region.body, arity)
        outer[region.position] = nodes.impure(nodes.CALL_OBJECT, function, arity)
    return outer


def _find_regions(
    tree: Sequence[Node], is_fusable: Sequence[bool]
) -> tuple[list[int], dict[int, int]]:
    """Each node's parent; and for each call in a region, the region's root.

    A region runs when its root would. So a call joins its parent's region only if nothing but
    fusable calls runs between the two: something else might have an effect, or raise first.
    """
    parents = [-1] * len(tree)
    joins_parent = [False] * len(tree)
    stack: list[tuple[int, bool]] = []  # the subtrees, and whether each is free of other calls
    for position in reversed(range(len(tree))):
        node = tree[position]
        children = [stack.pop() for _ in range(node.arity)]
        is_quiet = is_fusable[position] or node.action < nodes.EXPRESSION
        for child, is_child_quiet in reversed(children):
            parents[child] = position
            joins_parent[child] = is_quiet and is_fusable[child]
            is_quiet = is_quiet and is_child_quiet
        stack.append((position, is_quiet))
    roots: dict[int, int] = {}
    members: dict[int, list[Node]] = {}
    for position, node in enumerate(tree):
        if is_fusable[position]:
            roots[position] = roots[parents[position]] if joins_parent[position] else position
            members.setdefault(roots[position], []).append(node)
    kept = {root for root, calls in members.items() if is_worth_fusing(calls)}
    return parents, {position: root for position, root in roots.items() if root in kept}
