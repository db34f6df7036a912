"""Copying the elements of arrays from one type to another.

A type is one of the kinds that `layout.element_kind` gives.
"""

import numpy as np

from deap_neat.compiling.arrays.layout import SINGLE
from deap_neat.compiling.scalars.kinds import BOOL, FLOAT, INT
from deap_neat.kernels import memory
from deap_neat.kernels.jit import helper, kernel
from deap_neat.kernels.memory import WORD, Address

FLOAT32 = FLOAT | SINGLE
_FLOAT32_BYTES = 4


@helper
def bytes_of(kind: int) -> int:
    return 1 if kind == BOOL else _FLOAT32_BYTES if kind == FLOAT32 else WORD


@helper
def in_every_lane(number: float, kind: int) -> int:
    """64 bits of floats of this kind that all hold the number."""
    if kind == FLOAT:
        return int(np.float64(number).view(np.int64))
    half = np.int64(np.float32(number).view(np.uint32))
    return int(half << 32 | half)


@kernel
def convert(source: Address, old: int, stride: int, target: Address, new: int, count: int) -> None:
    """Copy elements that lie `stride` bytes apart to adjacent ones. The usual cases have loops of
    their own, which LLVM can vectorise."""
    is_dense = stride == bytes_of(old)
    if old == FLOAT and new == FLOAT:
        _loop(source, FLOAT, stride, target, FLOAT, count)
    elif old == FLOAT32 and new == FLOAT32:
        _loop(source, FLOAT32, stride, target, FLOAT32, count)
    elif is_dense and old == FLOAT32 and new == FLOAT:
        _loop(source, FLOAT32, _FLOAT32_BYTES, target, FLOAT, count)
    elif is_dense and old == FLOAT and new == FLOAT32:
        _loop(source, FLOAT, WORD, target, FLOAT32, count)
    elif is_dense and old == BOOL and new == FLOAT:
        _loop(source, BOOL, 1, target, FLOAT, count)
    elif is_dense and old == FLOAT and new == BOOL:
        _loop(source, FLOAT, WORD, target, BOOL, count)
    else:
        _loop(source, old, stride, target, new, count)


@helper
def _loop(source: Address, old: int, stride: int, target: Address, new: int, count: int) -> None:
    for k in range(count):
        _store(target + k * bytes_of(new), new, _load(source + k * stride, old))


@helper
def _load(address: Address, kind: int) -> float:
    """No array of ints is ever read."""
    if kind == BOOL:
        return 1.0 if memory.byte_at(address) else 0.0
    return float(memory.float_at(address) if kind == FLOAT else memory.single_at(address))


@helper
def _store(address: Address, kind: int, number: float) -> None:
    if kind == BOOL:
        memory.set_byte(address, number != 0)
    elif kind == INT:
        memory.set_word(address, int(number))
    elif kind == FLOAT:
        memory.set_float(address, number)
    else:
        memory.set_single(address, number)
