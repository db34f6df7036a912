"""From a pure tree to a program for the scalar machine.

Unlike the vector machine's lowering, this drops nothing: Python would raise also in a subtree whose
value is not used. A value that the tree computes twice is computed once.
"""

import itertools
import struct
from collections.abc import Sequence

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars.operations import Op

MAX_INSTRUCTIONS = 2_000_000  # nested ADFs multiply their sizes
_AFTER = Op.after.value


class CannotLower(Exception):
    """The tree has a node that the scalar machine cannot run. The message names it."""


def lower(tree: Sequence[Node]) -> bytes:
    """The program, laid out as `machine.run` takes it."""
    lowering = _Lowering()
    result = lowering.inline(tree, None)
    for slot in lowering.must_be_known:
        result = lowering.emit((_AFTER, result, slot, slot, slot))
    leaves = lowering.leaves
    fields = list(itertools.chain.from_iterable(lowering.instructions))
    header = struct.pack("3q", len(leaves), len(lowering.instructions), result)
    return b"".join([header, *leaves, struct.pack(f"{len(fields)}i", *fields)])


class _Lowering:
    def __init__(self) -> None:
        # Both map to slots, and are in the order of the program.
        self.leaves: dict[bytes, int] = {}
        self.instructions: dict[tuple[int, ...], int] = {}
        self.must_be_known: dict[int, None] = {}  # the slots that the result may not depend on
        self._adf_results: dict[tuple[int, ...], int] = {}

    def emit(self, instruction: tuple[int, ...]) -> int:
        return self.instructions.setdefault(instruction, len(self.instructions))

    def inline(self, tree: Sequence[Node], adf_arguments: list[int] | None) -> int:
        """Emit a tree, and return its slot. It is read backwards, so that a node finds its
        arguments on the stack, the first on top."""
        leaves = self.leaves
        instructions = self.instructions
        stack: list[int] = []
        for node in reversed(tree):
            if node.leaf is not None:
                if adf_arguments is not None and node.action == nodes.ARGUMENT:
                    stack.append(adf_arguments[node.target])
                else:
                    stack.append(leaves.setdefault(node.leaf, ~len(leaves)))
                continue
            first = len(stack) - node.arity
            slots = stack[first:]
            slots.reverse()
            del stack[first:]
            if node.template is None:
                stack.append(self._call_adf(node, slots))
                continue
            constants, steps, result, optional_arguments, _ = node.template
            for k in optional_arguments:
                if slots[k] >= 0:
                    self.must_be_known[slots[k]] = None
            for constant in constants:
                slots.append(leaves.setdefault(constant, ~len(leaves)))
            for op, a, b, c, d in steps:
                instruction = op, slots[a], slots[b], slots[c], slots[d]
                slots.append(instructions.setdefault(instruction, len(instructions)))
            stack.append(slots[result])
        return stack[0]

    def _call_adf(self, node: Node, arguments: list[int]) -> int:
        if node.action != nodes.CALL_OBJECT or node.value is None:
            raise CannotLower(_complaint(node))
        if len(self.instructions) + len(self._adf_results) > MAX_INSTRUCTIONS:
            raise CannotLower(f"with its ADFs inlined, it has over {MAX_INSTRUCTIONS:,} steps")
        self.must_be_known.update(dict.fromkeys(slot for slot in arguments if slot >= 0))
        key = id(node.value), *arguments
        if key not in self._adf_results:
            self._adf_results[key] = self.inline(node.value, arguments)
        return self._adf_results[key]


def _complaint(node: Node) -> str:
    if node.action == nodes.CALL_NAME:
        return f"its primitive {node.target!r} needs Python, because {node.why_slow}"
    if node.action == nodes.CALL_OBJECT:
        return "it calls an ADF with the wrong number of arguments"
    text = node.value if node.action == nodes.EXPRESSION else node.target
    return f"its terminal {text!r} is not a bool, a float, or an int below 2**53"
