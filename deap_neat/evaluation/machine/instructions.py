"""The format of an instruction, and the numbering of operations."""

import functools

import numpy as np

from deap_neat.evaluation.machine.float_operations import FLOAT_INTERNALS, FLOAT_OPERATIONS
from deap_neat.evaluation.machine.operation import Operation
from deap_neat.evaluation.machine.word_operations import WORD_INTERNALS, WORD_OPERATIONS

# target = op(a, b, c). Bit k of `last_uses` is set if nothing later reads operand k.
# CONSTANT fills its target from `bits`: a double's, or a word's.
INSTRUCTION = np.dtype(
    [*((name, "i4") for name in ("op", "target", "a", "b", "c", "last_uses")), ("bits", "i8")]
)
CONSTANT = 0
UNUSED = -1  # an operand that the operation does not take
# Python's side of a slow call. The vector interpreter is never given these.
PYTHON_OPERATIONS = ("python_pair", "python_call", "python_value", "python_raised")


def operations(is_float: bool) -> dict[str, Operation]:
    """All that the vector interpreter can run, by name."""
    if is_float:
        return {**FLOAT_INTERNALS, **FLOAT_OPERATIONS}
    return {**WORD_INTERNALS, **WORD_OPERATIONS}


@functools.cache
def opcodes(is_float: bool) -> dict[str, int]:
    names = "constant", *operations(is_float), *PYTHON_OPERATIONS
    return {name: code for code, name in enumerate(names)}


def instruction(op: int, target: int, operands: list[int], bits: int) -> tuple[int, ...]:
    return op, target, *[*operands, UNUSED, UNUSED, UNUSED][:3], 0, bits
