"""The data that programs run on, laid out in blocks."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from deap_neat.evaluation.machine.vector import BLOCK_BYTES
from deap_neat.kernels.jit import Array

MAX_TILE_BYTES = 2**17
_CACHED_BYTES = 2**18  # a tile of every column should fit in the L2 cache
_PAGE = 4096
_colours = itertools.count(0, BLOCK_BYTES)


def padded_bytes(n_lanes: int, dtype: npt.DTypeLike) -> int:
    return -(-n_lanes * np.dtype(dtype).itemsize // BLOCK_BYTES) * BLOCK_BYTES


def aligned(n_lanes: int, dtype: npt.DTypeLike) -> Array:
    """Zeros in whole blocks. Long columns start at different places in a page, or their blocks
    would all compete for the same sets of the L1 cache."""
    size = padded_bytes(n_lanes, dtype)
    period, colour = (_PAGE, next(_colours)) if size >= _PAGE else (64, 0)
    memory = np.zeros(size + period, np.uint8)
    start = (colour - memory.ctypes.data) % period
    return memory[start : start + size].view(dtype)


class Column(NamedTuple):
    """The block at some byte offset of the column lies at (offset >> shift) & mask in `memory`.
    So a column that repeats itself, as the inputs of a full truth table do, stores little.
    A column with a shift must not change within MAX_TILE_BYTES."""

    memory: Array
    shift: int = 0
    mask: int = -1

    @classmethod
    def of(cls, values: Array, dtype: npt.DTypeLike, shift: int = 0, mask: int = -1) -> "Column":
        """A private copy."""
        memory = aligned(len(values), dtype)
        memory[: len(values)] = values
        return cls(memory, shift, mask)


class Columns:
    """A program's inputs, and the extra columns, such as targets, that only its tail reads."""

    def __init__(
        self, inputs: Sequence[Column], extras: Sequence[Column], n_lanes: int, dtype: npt.DTypeLike
    ) -> None:
        self.inputs, self.extras, self.n_lanes = list(inputs), list(extras), n_lanes
        self.dtype: Any = np.dtype(dtype)
        self.n_bytes, self.padded_bytes = (
            n_lanes * self.dtype.itemsize,
            padded_bytes(n_lanes, dtype),
        )
        columns = self.extras[::-1] + self.inputs
        for memory, _, mask in columns:
            needed = self.padded_bytes if mask < 0 else mask + BLOCK_BYTES
            if memory.nbytes < needed or memory.dtype != dtype or not memory.flags.c_contiguous:
                raise ValueError("a column does not cover the cases")
        rows = [(memory.ctypes.data, shift, mask) for memory, shift, mask in columns]
        self.layout = np.array(rows, np.int64).reshape(-1, 3)
        n_streams = max(sum(column.mask < 0 for column in columns), 1)
        self.tile_bytes = min(
            max(_CACHED_BYTES >> (n_streams - 1).bit_length(), 2**14), MAX_TILE_BYTES
        )

    def take(self, lanes: Array) -> "Columns":
        """A copy of some lanes. No column may have a shift or a mask."""
        inputs = [Column.of(column.memory[lanes], self.dtype) for column in self.inputs]
        extras = [Column.of(column.memory[lanes], self.dtype) for column in self.extras]
        return Columns(inputs, extras, len(lanes), self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _realigned, (self.inputs, self.extras, self.n_lanes, self.dtype)


def _realigned(inputs: list[Column], extras: list[Column], n_lanes: int, dtype: Any) -> Columns:
    def again(columns: list[Column]) -> list[Column]:
        return [Column.of(memory, dtype, shift, mask) for memory, shift, mask in columns]

    return Columns(again(inputs), again(extras), n_lanes, dtype)
