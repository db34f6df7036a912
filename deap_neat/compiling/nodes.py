"""The nodes of a compiled tree: each says what `gp.compile`'s code would do in its place."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_neat.compiling.scalars import kinds
from deap_neat.compiling.scalars.templates import Template

# What a node does with its `target`.
ARGUMENT = 0  # gives the argument of that number
CONSTANT = 1  # gives it
NAME = 2  # looks it up in the pset's context
EXPRESSION = 3  # calls it on the tree's own arguments
CALL_NAME = 4  # looks it up, and calls that on the node's children
CALL_OBJECT = 5  # calls it on the node's children

# A node for kernels. `count` is an argument's number, or a call's arity.
STEP = np.dtype([(name, np.int64) for name in ("action", "count", "target")])
_pack_step = struct.Struct("3q").pack


@dataclass(slots=True, eq=False)
class Node:
    """Trees share their nodes, which do not change once they are in one."""

    action: int
    target: Any
    arity: int
    step: bytes  # as a STEP
    #: Whether the node only computes: it reads a number or an argument, or calls traced code.
    is_pure: bool = False
    leaf: bytes | None = None  # a pure terminal, as the scalar machine's VALUE
    value: Any = None  # a pure node's number, or its function
    template: Template | None = None  # a call's instructions for the scalar machine
    why_slow: str = ""  # a call's reason to have no template


def argument(index: int) -> Node:
    leaf = kinds.pack_value(index, kinds.ARGUMENT)
    return Node(ARGUMENT, index, 0, _pack_step(ARGUMENT, index, 0), True, leaf)


def constant(value: Any) -> Node:
    leaf = kinds.packed(value)
    step = _pack_step(CONSTANT, 0, id(value))
    return Node(CONSTANT, value, 0, step, leaf is not None, leaf, value)


def impure(action: int, target: Any, arity: int = 0) -> Node:
    """A node of which nothing more is known than what it does with its target."""
    return Node(action, target, arity, _pack_step(action, arity, id(target)))


def subtree_ends(nodes: Sequence[Node]) -> list[int]:
    """For each node of a tree in prefix order, the position after its last descendant."""
    ends = [0] * len(nodes)
    for position in reversed(range(len(nodes))):
        end = position + 1
        for _ in range(nodes[position].arity):
            end = ends[end]
        ends[position] = end
    return ends
