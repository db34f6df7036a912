"""The nodes of a compiled tree: each says what `gp.compile`'s code would do in its place."""

import enum
import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deap_neat.scalar_machine.programs import Program

_arity = operator.attrgetter("arity")


class Action(enum.Enum):
    """What a node does with its `target`."""

    ARGUMENT = enum.auto()  # gives the argument of that number
    CONSTANT = enum.auto()  # gives it
    NAME = enum.auto()  # looks it up in the pset's context
    EXPRESSION = enum.auto()  # calls it on the tree's own arguments
    CALL = enum.auto()  # looks it up, and calls that on the node's children


@dataclass(slots=True, eq=False)
class Node:
    """Trees share their nodes, whose meaning never changes."""

    action: Action
    target: Any
    #: A terminal as `gp.compile` writes it, or the name that is called.
    text: str
    arity: int = 0
    #: For the scalar machine's lowering. Empty if the machine cannot run the node.
    step: bytes = b""
    #: What a call does, as a program for the scalar machine; or else why there is none.
    template: Program | str = ""
    #: Kept here by the scope's `Assembler`.
    bytecode: bytes = b""

    @property
    def obstacle(self) -> str:
        """Why the scalar machine cannot run this node."""
        if self.action is Action.CALL:
            return f"its primitive {self.text!r} needs Python, because {self.template}"
        return f"its terminal {self.text} is not a number that the machine holds exactly"


def check_whole(tree: Sequence[Node]) -> None:
    """Raise ValueError unless the nodes, in prefix order, are one whole tree."""
    n_children = itertools.accumulate(map(_arity, tree))
    is_complete = list(map(operator.eq, n_children, itertools.count()))  # after each node
    if True not in is_complete or is_complete.index(True) != len(tree) - 1:
        raise ValueError("the tree is malformed: its nodes' arities do not add up to one tree")


def subtree_ends(tree: Sequence[Node]) -> list[int]:
    """For each node of a tree in prefix order, the position after its last descendant."""
    ends = [0] * len(tree)
    for position in reversed(range(len(tree))):
        end = position + 1
        for _ in range(tree[position].arity):
            end = ends[end]
        ends[position] = end
    return ends


def text_of(tree: Sequence[Node]) -> str:
    """The tree as Python code."""
    stack: list[str] = []
    for node in reversed(tree):
        if node.action is Action.CALL:
            arguments = ", ".join([stack.pop() for _ in range(node.arity)])
            stack.append(f"{node.text}({arguments})")
        else:
            stack.append(node.text)
    return stack[0]
