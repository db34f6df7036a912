"""The format of the scalar machine's programs.

A program is one piece of memory: a HEADER, its INPUTs, its constants as VALUEs, and then its
INSTRUCTIONs. It runs in a *frame* of VALUEs, which has a slot for each of these in the same order.
"""

from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, helper
from deap_neat.kernels.memory import Address, record_at
from deap_neat.scalar_machine.kinds import VALUE, VALUE_BYTES, Value

HEADER = np.dtype(
    [
        ("machine", np.int64),  # the address of the interpreter
        ("n_inputs", np.int64),
        ("n_leaves", np.int64),  # the inputs and the constants
        ("n_instructions", np.int64),  # without the last, which ends the program
    ]
)
#: An argument that the program reads, with the bits that all its kinds have, and that some have.
INPUT = np.dtype([("argument", np.int64), ("surely", np.int32), ("maybe", np.int32)])
#: The kinds of an input before the first call.
NO_KINDS = -1, 0
INSTRUCTION = np.dtype(
    [
        ("handler", np.int32),  # the code that runs it; see `handlers`
        # Where the operands lie in the frame, in bytes. The last instruction's a is the result.
        ("a", np.int32),
        ("b", np.int32),
        ("c", np.int32),
        ("d", np.int32),
        ("op", np.int16),
        ("is_required", np.int16),  # whether the program gives up if its value is unknown
    ]
)
N_OPERANDS = 4  # an operation with fewer repeats its first
HEADER_BYTES = HEADER.itemsize
INSTRUCTION_BYTES = INSTRUCTION.itemsize


class Program(NamedTuple):
    """A program's bytes, and their address, by which kernels take it."""

    memory: Array
    address: Address


@helper
def n_slots(code: Address) -> int:
    header = record_at(code, HEADER)
    return header.n_leaves + header.n_instructions  # type: ignore[no-any-return]


@helper
def leaf_address(code: Address, slot: int) -> Address:
    return code + HEADER_BYTES + slot * VALUE_BYTES


@helper
def instruction_address(code: Address, position: int) -> Address:
    return leaf_address(code, record_at(code, HEADER).n_leaves) + position * INSTRUCTION_BYTES


@helper
def input_at(code: Address, slot: int) -> Any:
    return record_at(leaf_address(code, slot), INPUT)


@helper
def instruction_at(code: Address, position: int) -> Any:
    return record_at(instruction_address(code, position), INSTRUCTION)


@helper
def load(address: Address) -> Value:
    value = record_at(address, VALUE)
    return value.number, value.kind


@helper
def store(address: Address, value: Value) -> None:
    target = record_at(address, VALUE)
    target.number = value[0]
    target.kind = value[1]
