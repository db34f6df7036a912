"""The format of an instruction, and the numbering of operations."""

import functools
from collections.abc import Sequence

import numpy as np

from deap_neat.machine.float_operations import FLOAT_INTERNALS, FLOAT_OPERATIONS
from deap_neat.machine.operation import Operation
from deap_neat.machine.word_operations import WORD_INTERNALS, WORD_OPERATIONS

INSTRUCTION = np.dtype(
    [
        ("op", "i4"),
        ("target", "i4"),  # the slot that gets op(a, b, c)
        ("a", "i4"),
        ("b", "i4"),
        ("c", "i4"),
        ("last_uses", "i4"),  # bit k is set if nothing later reads operand k
        ("bits", "i8"),  # a CONSTANT's double or word
    ]
)
CONSTANT = 0  # the opcode that fills its target from `bits`
MAX_OPERANDS = 3
UNUSED = -1  # an operand that the operation does not take


def operations(is_float: bool) -> dict[str, Operation]:
    """All that the vector interpreter can run, by name."""
    if is_float:
        return {**FLOAT_INTERNALS, **FLOAT_OPERATIONS}
    return {**WORD_INTERNALS, **WORD_OPERATIONS}


@functools.cache
def opcodes(is_float: bool) -> dict[str, int]:
    """The number of each operation, by name and in ascending order."""
    names = "constant", *operations(is_float)
    return {name: code for code, name in enumerate(names)}


def padded(operands: Sequence[int]) -> list[int]:
    """The fields a, b and c."""
    return [*operands] + [UNUSED] * (MAX_OPERANDS - len(operands))


def instruction(
    op: int, target: int, operands: Sequence[int], bits: int, last_uses: int = 0
) -> tuple[int, ...]:
    """An item for an array of INSTRUCTION."""
    return op, target, *padded(operands), last_uses, bits
