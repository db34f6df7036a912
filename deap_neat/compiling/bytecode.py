"""A tree as a Python function, assembled from its nodes.

The code is what Python would compile from the tree's text. Parsing that takes most of the time of
`gp.compile`, and fails on deep trees.
"""

import dis
import functools
import types
from collections.abc import Mapping, Sequence
from typing import Any

from deap_neat.compiling.nodes import Action, Node

_UNIT_BYTES = 2  # of an instruction, and of each entry of the cache that follows it
# An entry of a table of lines, which puts the next eight units on the same line as those before.
_SAME_LINE = bytes([0b1_1101_111, 0])
_UNITS_IN_AN_ENTRY = 8
_SLOTS_OF_A_CALL = 2  # on the stack: the function, and its `self`


@functools.lru_cache(maxsize=4096)
def _instruction(name: str, argument: int = 0) -> bytes:
    high, low = divmod(argument, 256)
    prefix = _instruction("EXTENDED_ARG", high) if high else b""
    n_entries = dis._inline_cache_entries.get(name, 0)  # type: ignore[attr-defined]
    return prefix + bytes([dis.opmap[name], low]) + bytes(_UNIT_BYTES * n_entries)


def assemble(
    tree: Sequence[Node], model: types.FunctionType, values: Mapping[str, Any]
) -> types.FunctionType:
    """A function with the arguments and the globals of the model. `values` go before those."""
    n_arguments = model.__code__.co_argcount
    names: dict[str, int] = {}
    constants: list[Any] = []
    code = [_instruction("RESUME")]
    n_lacking = [1]  # for each open call, the operands that are still to come
    closings = [_instruction("RETURN_VALUE")]
    for node in tree:
        action = node.action
        target = node.target
        arity = node.arity
        is_call = action is Action.CALL or action is Action.EXPRESSION
        if action is Action.ARGUMENT:
            code.append(_instruction("LOAD_FAST", target))
        elif action is Action.CONSTANT or action is Action.EXPRESSION or target in values:
            code.append(_instruction("LOAD_CONST", len(constants)))
            is_named = action is Action.NAME or action is Action.CALL
            constants.append(values[target] if is_named else target)
            if is_call:
                code.append(_instruction("PUSH_NULL"))
        else:
            number = names.setdefault(target, len(names))
            code.append(_instruction("LOAD_GLOBAL", 2 * number + is_call))
        if arity:
            n_lacking.append(arity)
            closings.append(_instruction("CALL", arity))
            continue
        if is_call:
            n_passed = n_arguments if action is Action.EXPRESSION else 0
            code += [_instruction("LOAD_FAST", k) for k in range(n_passed)]
            code.append(_instruction("CALL", n_passed))
        while n_lacking and n_lacking[-1] == 1:
            n_lacking.pop()
            code.append(closings.pop())
        if n_lacking:
            n_lacking[-1] -= 1
    instructions = b"".join(code)
    assembled = model.__code__.replace(
        co_code=instructions,
        co_consts=tuple(constants),
        co_names=tuple(names),
        co_stacksize=_SLOTS_OF_A_CALL * (len(tree) + 1) + n_arguments,
        co_linetable=_SAME_LINE * (len(instructions) // _UNIT_BYTES // _UNITS_IN_AN_ENTRY + 1),
    )
    return types.FunctionType(assembled, model.__globals__)
