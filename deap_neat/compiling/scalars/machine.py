"""The scalar machine: it runs a pure tree as straight-line code, without touching Python.

A program is one piece of memory: a HEADER, its leaves as VALUEs, and then its INSTRUCTIONs. It
runs in a frame of VALUEs. Instruction i writes slot i, and leaf i is copied to slot -1 - i.
"""

from typing import Any

import numpy as np

from deap_neat.compiling.memory import Address, call_at, record_at
from deap_neat.compiling.scalars import operations
from deap_neat.compiling.scalars.kinds import (
    ARRAY,
    BOOL,
    FLOAT,
    NUMPY,
    UNKNOWN,
    VALUE,
    VALUE_BYTES,
    ZERO_DIVISION,
)
from deap_neat.compiling.scalars.operations import Op, Value, arithmetic, choose, comparison
from deap_neat.kernels.jit import helper

HEADER = np.dtype([(name, np.int64) for name in ("n_leaves", "n_instructions", "result")])
INSTRUCTION = np.dtype([(name, np.int32) for name in ("op", "a", "b", "c", "d")])
HEADER_BYTES = HEADER.itemsize
_INSTRUCTION_BYTES = INSTRUCTION.itemsize


@helper
def frame_bytes(code: Address) -> int:
    header = record_at(code, HEADER)
    return (header.n_leaves + header.n_instructions) * VALUE_BYTES  # type: ignore[no-any-return]


@helper
def load(frame: Address, slot: Any) -> Value:
    value = record_at(frame + slot * VALUE_BYTES, VALUE)
    return value.number, value.kind


@helper
def store(frame: Address, slot: Any, value: Value) -> None:
    target = record_at(frame + slot * VALUE_BYTES, VALUE)
    target.number = value[0]
    target.kind = value[1]


@helper
def run(code: Address, frame: Address) -> Value:
    """The program's result, given a frame that holds its leaves."""
    header = record_at(code, HEADER)
    address = code + HEADER_BYTES + header.n_leaves * VALUE_BYTES
    for slot in range(header.n_instructions):
        store(frame, slot, _execute(record_at(address, INSTRUCTION), frame))
        address += _INSTRUCTION_BYTES
    return load(frame, header.result)


@helper
def _execute(instruction: Any, frame: Address) -> Value:
    """LLVM makes a jump table of the tests, and moves each load to the cases that use it."""
    op: Any = np.int64(instruction.op)
    a = load(frame, instruction.a)
    b = load(frame, instruction.b)
    c = load(frame, instruction.c)
    d = load(frame, instruction.d)
    if op == Op.add:
        return arithmetic(a[0] + b[0], a, b, c[0], False)
    if op == Op.sub:
        return arithmetic(a[0] - b[0], a, b, c[0], False)
    if op == Op.mul:
        return arithmetic(a[0] * b[0], a, b, c[0], True)
    if op == Op.div:
        return operations.divide(a, b, c[0])
    if op == Op.div_or:
        quotient = operations.divide(a, b, c[0])
        return d if quotient[1] & ZERO_DIVISION else quotient
    if op == Op.div_if:
        return operations.divide(a, b, c[0]) if b[0] != 0 else (d[0], d[1] | b[1] & UNKNOWN)
    if op == Op.pow:
        return operations.power(a, b, c[0])
    if op == Op.floordiv:
        return operations.divide_whole(a, b, op == Op.floordiv)
    if op == Op.mod:
        return operations.divide_whole(a, b, op == Op.floordiv)
    if op == Op.neg:
        return operations.signed(-a[0], a)
    if op == Op.abs:
        return operations.signed(abs(a[0]), a)
    if op == Op.lt:
        return comparison(a[0] < b[0], a, b)
    if op == Op.le:
        return comparison(a[0] <= b[0], a, b)
    if op == Op.eq:
        return comparison(a[0] == b[0], a, b)
    if op == Op.ne:
        return comparison(a[0] != b[0], a, b)
    if op == Op.select:
        return choose(a[0] != 0, a[1], b, c)
    if op == Op.if_lt:
        return choose(a[0] < b[0], a[1] | b[1], c, d)
    if op == Op.if_le:
        return choose(a[0] <= b[0], a[1] | b[1], c, d)
    if op == Op.where:
        kind = (b[1] | c[1]) & FLOAT | (a[1] | b[1] | c[1]) & UNKNOWN | NUMPY | ARRAY
        return (b[0] if a[0] != 0 else c[0]), kind
    if op == Op.to_int:
        return operations.to_int(a, b[0])
    if op == Op.convert:
        return a[0], a[1] & (int(b[0]) | UNKNOWN) | int(c[0])
    if op == Op.is_kind:
        return (1.0 if operations.is_in(a, b[0]) else 0.0), BOOL | a[1] & UNKNOWN
    if op == Op.require:
        return a[0], a[1] if operations.is_in(a, b[0]) else UNKNOWN
    if op == Op.raised:
        return (1.0 if a[1] & int(b[0]) else 0.0), BOOL
    if op == Op.rescue:
        return choose(a[1] & int(b[0]), BOOL, c, a)
    if op == Op.after:
        return a[0], a[1] | b[1] & UNKNOWN
    if op == Op.libm_unary:
        return operations.from_libm(call_at(int(c[0]), (a[0],), np.float64), a, a, d[0])
    if op == Op.libm_binary:
        return operations.from_libm(call_at(int(c[0]), (a[0], b[0]), np.float64), a, b, d[0])
    if op == Op.ufunc:
        return operations.ufunc(a, b, c[0], d[0])
    return operations.bitwise(op, a, b)
