"""The data that programs run on, laid out in blocks. The size of a block depends on the CPU."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from deap_neat.kernels.jit import Array
from deap_neat.machine.vector import BLOCK_BYTES

CACHE_LINE_BYTES = 64
MAX_TILE_BYTES = 2**17
_MIN_TILE_BYTES = 2**14  # on less, decoding a program for each tile costs more than caches save
_CACHED_BYTES = 2**18  # a tile of every column should fit in the L2 cache
_PAGE_BYTES = 4096
_page_offsets = itertools.count(0, BLOCK_BYTES)

ADDRESS, OFFSET_SHIFT, OFFSET_MASK = range(3)  # the columns of `Columns.layout`


def padded_bytes(n_lanes: int, dtype: npt.DTypeLike) -> int:
    """The size of so many lanes, in whole blocks."""
    return -(-n_lanes * np.dtype(dtype).itemsize // BLOCK_BYTES) * BLOCK_BYTES


def aligned(n_lanes: int, dtype: npt.DTypeLike) -> Array:
    """Zeros in whole blocks. Long columns start at different places in a page, or their blocks
    would all compete for the same sets of the L1 cache."""
    size = padded_bytes(n_lanes, dtype)
    is_long = size >= _PAGE_BYTES
    period = _PAGE_BYTES if is_long else CACHE_LINE_BYTES
    offset = next(_page_offsets) if is_long else 0
    memory = np.zeros(size + period, np.uint8)
    start = (offset - memory.ctypes.data) % period
    return memory[start : start + size].view(dtype)


class Column(NamedTuple):
    """The block at some byte offset of the column lies at (offset >> shift) & mask in `memory`.
    So a column that repeats itself, as the inputs of a full truth table do, stores little.
    A column with a shift must not change within MAX_TILE_BYTES."""

    memory: Array
    shift: int = 0
    mask: int = -1

    @classmethod
    def of(cls, values: Array, dtype: npt.DTypeLike, shift: int = 0, mask: int = -1) -> Column:
        """A private copy."""
        memory = aligned(len(values), dtype)
        memory[: len(values)] = values
        return cls(memory, shift, mask)

    @property
    def repeats(self) -> bool:
        return self.mask >= 0


class Columns:
    """A program's inputs, and the extra columns, such as targets, that only its reduction reads."""

    def __init__(
        self, inputs: Sequence[Column], extras: Sequence[Column], n_lanes: int, dtype: npt.DTypeLike
    ) -> None:
        self.inputs = list(inputs)
        self.extras = list(extras)
        self.n_lanes = n_lanes
        self.dtype: Any = np.dtype(dtype)
        self.is_float = self.dtype.kind == "f"
        self.n_bytes = n_lanes * self.dtype.itemsize
        self.padded_bytes = padded_bytes(n_lanes, dtype)
        self.padded_lanes = self.padded_bytes // self.dtype.itemsize
        in_slot_order = self.extras[::-1] + self.inputs
        rows = []
        n_streams = 0  # the columns that have to pass through the cache
        for memory, shift, mask in in_slot_order:
            needed = self.padded_bytes if mask < 0 else mask + BLOCK_BYTES
            if memory.nbytes < needed or memory.dtype != dtype or not memory.flags.c_contiguous:
                raise ValueError("a column does not cover the cases")
            rows.append((memory.ctypes.data, shift, mask))
            n_streams += mask < 0
        #: Where each column lies, for kernels.
        self.layout = np.array(rows, np.int64).reshape(-1, 3)
        self.some_repeat = n_streams < len(rows)
        share = _CACHED_BYTES >> max(n_streams - 1, 0).bit_length()  # a power of two
        longest = min(MAX_TILE_BYTES, max(self.padded_bytes, BLOCK_BYTES))
        self.tile_bytes = min(max(share, _MIN_TILE_BYTES), longest)

    def take(self, lanes: Array) -> Columns:
        """A copy of some lanes. No column may repeat."""
        inputs = [Column.of(column.memory[lanes], self.dtype) for column in self.inputs]
        extras = [Column.of(column.memory[lanes], self.dtype) for column in self.extras]
        return Columns(inputs, extras, len(lanes), self.dtype)

    def __reduce__(self) -> tuple[Callable[..., Columns], tuple[Any, ...]]:
        """Only the lanes are pickled, since another CPU may have blocks of another size."""
        if any(column.repeats for column in self.inputs + self.extras):
            raise TypeError("a column that repeats fits only this CPU; pickle the cases instead")
        inputs = [Column(column.memory[: self.n_lanes]) for column in self.inputs]
        extras = [Column(column.memory[: self.n_lanes]) for column in self.extras]
        return _realigned, (inputs, extras, self.n_lanes, self.dtype)


def _realigned(
    inputs: list[Column], extras: list[Column], n_lanes: int, dtype: npt.DTypeLike
) -> Columns:
    def copies(columns: list[Column]) -> list[Column]:
        return [Column.of(memory, dtype, shift, mask) for memory, shift, mask in columns]

    return Columns(copies(inputs), copies(extras), n_lanes, dtype)
