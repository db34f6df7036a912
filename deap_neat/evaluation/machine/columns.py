"""The data that programs run on, laid out in blocks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from deap_neat.base.jit import Array
from deap_neat.evaluation.machine.vector import CHUNK_BYTES

BLOCK_BYTES = 1024  # small enough for a program's inputs and temporaries to stay in the L1 cache
ALIGNMENT = 64


def aligned(n_lanes: int, dtype: npt.DTypeLike) -> Array:
    """Zeros that start on a cache line, with room for whole chunks."""
    size = padded_bytes(n_lanes, dtype)
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype)


def padded_bytes(n_lanes: int, dtype: npt.DTypeLike) -> int:
    return -(-n_lanes * np.dtype(dtype).itemsize // CHUNK_BYTES) * CHUNK_BYTES


class Column(NamedTuple):
    """Block k of the column is block (k >> shift) & mask of `memory`. So a column that repeats
    itself, as the inputs of a full truth table do, needs only its distinct blocks."""

    memory: Array
    shift: int = 0
    mask: int = -1

    @classmethod
    def of(cls, values: Array, dtype: npt.DTypeLike) -> "Column":
        """A private copy."""
        memory = aligned(len(values), dtype)
        memory[: len(values)] = values
        return cls(memory)


class Columns:
    """A program's inputs, and the extra columns, such as targets, that only its tail reads."""

    def __init__(
        self, inputs: Sequence[Column], extras: Sequence[Column], n_lanes: int, dtype: npt.DTypeLike
    ) -> None:
        self.inputs, self.extras, self.n_lanes = list(inputs), list(extras), n_lanes
        self.dtype = np.dtype(dtype)
        size = padded_bytes(n_lanes, dtype)
        self.n_blocks = -(-size // BLOCK_BYTES)
        for memory, _, mask in self.inputs + self.extras:
            needed = size if mask < 0 else (mask + 1) * BLOCK_BYTES
            if memory.nbytes < needed or memory.dtype != dtype or not memory.flags.c_contiguous:
                raise ValueError("a column does not cover the cases")
        rows = [(memory.ctypes.data, *rest) for memory, *rest in self.extras[::-1] + self.inputs]
        self.layout = np.array(rows, np.int64).reshape(-1, 3)

    def __reduce__(self) -> tuple[Any, ...]:
        return _realigned, (self.inputs, self.extras, self.n_lanes, self.dtype)


def _realigned(inputs: list[Column], extras: list[Column], n_lanes: int, dtype: Any) -> Columns:
    def again(columns: list[Column]) -> list[Column]:
        return [c._replace(memory=Column.of(c.memory, dtype).memory) for c in columns]

    return Columns(again(inputs), again(extras), n_lanes, dtype)
