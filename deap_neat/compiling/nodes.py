"""The nodes of a compiled tree: each says what `gp.compile`'s code would do in its place."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_neat.compiling.scalars import kinds
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.cpython import NULL, Object, item
from deap_neat.kernels.jit import gil_kernel, helper
from deap_neat.kernels.memory import Address, record_at, slot_offset

# What a node does with its `target`.
ARGUMENT = 0  # gives the argument of that number
CONSTANT = 1  # gives it
NAME = 2  # looks it up in the pset's context
EXPRESSION = 3  # calls it on the tree's own arguments
CALL_NAME = 4  # looks it up, and calls that on the node's children
CALL_OBJECT = 5  # calls it on the node's children

# A node for kernels. A pure terminal has the scalar machine's leaf in `number` and `kind`.
_WORDS = "action", "arity", "target", "is_pure", "value", "template", "kind"
STEP = np.dtype([*((name, np.int64) for name in _WORDS), ("number", np.float64)])
STEP_BYTES = STEP.itemsize
_pack_step = struct.Struct("7qd").pack

# What `survey` finds.
MALFORMED, IMPURE, PURE = range(3)


@dataclass(slots=True, eq=False)
class Node:
    """Trees share their nodes, which never change."""

    action: int
    target: Any
    arity: int
    step: bytes  # as a STEP
    #: Whether the node only computes: it reads a number or an argument, or calls traced code.
    is_pure: bool = False
    #: A pure node's number or function; an expression's text.
    value: Any = None
    #: What a call does, as a program for the scalar machine; or else why there is none.
    template: bytes | str = ""


def argument(index: int) -> Node:
    step = _pack_step(ARGUMENT, 0, index, True, NULL, NULL, kinds.ARGUMENT, index)
    return Node(ARGUMENT, index, 0, step, True)


def terminal(action: int, target: Any, value: Any) -> Node:
    """A constant, or a name that is watched. It is pure if the machines can hold its value."""
    kind = kinds.kind_of(value)
    if kind is None:
        return impure(action, target)
    step = _pack_step(action, 0, id(target), True, id(value), NULL, kind, value)
    return Node(action, target, 0, step, True, value)


def call(
    action: int, target: Any, arity: int, is_pure: bool, value: Any, template: bytes | str
) -> Node:
    address = id(template) if isinstance(template, bytes) else NULL
    step = _pack_step(action, arity, id(target), is_pure, id(value), address, 0, 0)
    return Node(action, target, arity, step, is_pure, value, template)


def impure(action: int, target: Any, arity: int = 0) -> Node:
    """A node of which nothing more is known than what it does with its target."""
    return call(action, target, arity, False, None, "it is not one of the pset's primitives")


_STEP = slot_offset(Node, "step")


def looked_up(
    sources: list[Any], by_id: dict[int, Node], other: Callable[[Any], Node]
) -> list[Node]:
    """`[by_id.get(id(source)) or other(source) for source in sources]`, in a third of the time."""
    tree: list[Node] = cpython.built_in(_look_up)(sources, by_id, other)
    return tree


def _look_up(sources: Object, given: Address, n_given: int, keywords: Object) -> Object:
    tree: Object = cpython.new_list(0)
    position = 0
    while tree != NULL and position < cpython.length_of(sources):
        source = cpython.list_item(sources, position)
        key = cpython.new_int(source)
        node = NULL if key == NULL else cpython.retained(cpython.dict_item(item(given, 0), key))
        cpython.discard(key)
        if node == NULL and key != NULL:
            argument = memory.stack_memory()
            memory.set_word(argument, cpython.retained(source))
            node = cpython.vectorcall(item(given, 1), argument, 1, NULL)
            cpython.discard(source)
        if not cpython.give_to(tree, node):
            cpython.discard(tree)
            return NULL
        position += 1
    return tree


def packed(tree: list[Node]) -> bytes:
    """The nodes as STEPs, which are valid as long as the nodes live."""
    steps: bytes = cpython.built_in(_pack)(tree)
    return steps


def _pack(tree: Object, given: Address, n_given: int, keywords: Object) -> Object:
    steps: Object = cpython.new_bytes(NULL, cpython.length_of(tree) * STEP_BYTES)
    for position in range(0 if steps == NULL else cpython.length_of(tree)):
        step = cpython.data_of(memory.word_at(cpython.list_item(tree, position) + _STEP))
        memory.copy_words(step, cpython.data_of(steps) + position * STEP_BYTES, STEP_BYTES)
    return steps


@helper
def n_steps(steps: Object) -> int:
    return cpython.length_of(steps) // STEP_BYTES


@helper
def step_at(steps: Object, position: int) -> Any:
    return record_at(cpython.data_of(steps) + position * STEP_BYTES, STEP)


@gil_kernel
def survey(steps: Object) -> int:
    """Whether packed nodes are one whole tree, and if so, whether all of them are pure."""
    n_open = 1  # the places in which a subtree is still to come
    finding = PURE
    for position in range(n_steps(steps)):
        step = step_at(steps, position)
        if n_open == 0:
            return MALFORMED
        n_open += step.arity - 1
        if not step.is_pure:
            finding = IMPURE
    return MALFORMED if n_open else finding


def subtree_ends(tree: Sequence[Node]) -> list[int]:
    """For each node of a tree in prefix order, the position after its last descendant."""
    ends = [0] * len(tree)
    for position in reversed(range(len(tree))):
        end = position + 1
        for _ in range(tree[position].arity):
            end = ends[end]
        ends[position] = end
    return ends
