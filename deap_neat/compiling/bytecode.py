"""A tree as a Python function, assembled from its nodes.

The code is what Python would compile from the tree's text. Parsing that takes most of the time of
`gp.compile`, and fails on deep trees.
"""

import dis
import functools
import threading
import types
from collections.abc import Mapping, Sequence
from typing import Any

from deap_neat.compiling.nodes import Action, Node

_UNIT_BYTES = 2  # of an instruction, and of each entry of the cache that follows it
# An entry of a table of lines, which puts the next eight units on the same line as those before.
_SAME_LINE = bytes([0b1_1101_111, 0])
_BYTES_IN_AN_ENTRY = 8 * _UNIT_BYTES
_SLOTS_OF_A_CALL = 2  # on the stack: the function, and its `self`


@functools.lru_cache(maxsize=4096)
def _instruction(name: str, argument: int = 0) -> bytes:
    high, low = divmod(argument, 256)
    prefix = _instruction("EXTENDED_ARG", high) if high else b""
    n_entries = dis._inline_cache_entries.get(name, 0)  # type: ignore[attr-defined]
    return prefix + bytes([dis.opmap[name], low]) + bytes(_UNIT_BYTES * n_entries)


class Assembler:
    """It makes functions with the arguments and the globals of a model, from one scope's nodes."""

    def __init__(self, model: types.FunctionType) -> None:
        self._model = model
        self._names: dict[str, int] = {}  # the globals that nodes have named so far, numbered
        self._lock = threading.Lock()

    def function_of(self, tree: Sequence[Node], values: Mapping[str, Any]) -> types.FunctionType:
        """`values` has the names that are not looked up among the globals."""
        constants: list[Any] = []
        code = [_instruction("RESUME")]
        # A stack of the instructions that end the open calls, with b"" for each operand to come.
        waiting = [b"", _instruction("RETURN_VALUE")]
        for node in tree:
            code.append(node.bytecode or self._bytecode_of(node, values, constants))
            if node.arity:
                waiting += _ending_of(node.arity)
            else:
                while ending := waiting.pop():
                    code.append(ending)
        instructions = b"".join(code)
        model = self._model.__code__
        assembled = model.replace(
            co_code=instructions,
            co_consts=tuple(constants),
            co_names=tuple(self._names),
            co_stacksize=_SLOTS_OF_A_CALL * (len(tree) + 1) + model.co_argcount,
            co_linetable=_SAME_LINE * (len(instructions) // _BYTES_IN_AN_ENTRY + 1),
        )
        return types.FunctionType(assembled, self._model.__globals__)

    def _bytecode_of(self, node: Node, values: Mapping[str, Any], constants: list[Any]) -> bytes:
        """What comes before a node's operands. Unless it takes a constant, the node keeps it."""
        action = node.action
        if action is Action.CONSTANT:
            return _loading(node.target, constants)
        if action is Action.EXPRESSION:
            n_arguments = self._model.__code__.co_argcount
            arguments = b"".join(_instruction("LOAD_FAST_BORROW", k) for k in range(n_arguments))
            function = _loading(node.target, constants) + _instruction("PUSH_NULL")
            return function + arguments + _instruction("CALL", n_arguments)
        is_call = action is Action.CALL
        ending = _instruction("CALL", 0) if is_call and not node.arity else b""
        if action is Action.ARGUMENT:
            node.bytecode = _instruction("LOAD_FAST_BORROW", node.target)
        elif node.target in values:
            null = _instruction("PUSH_NULL") if is_call else b""
            return _loading(values[node.target], constants) + null + ending
        else:
            with self._lock:
                number = self._names.setdefault(node.target, len(self._names))
            node.bytecode = _instruction("LOAD_GLOBAL", 2 * number + is_call) + ending
        return node.bytecode


def _loading(value: Any, constants: list[Any]) -> bytes:
    constants.append(value)
    return _instruction("LOAD_CONST", len(constants) - 1)


@functools.cache
def _ending_of(arity: int) -> tuple[bytes, ...]:
    return _instruction("CALL", arity), *[b""] * (arity - 1)
