"""The interpreter's inner loop, as LLVM code.

The latest value stays in vector registers, the *accumulator*. An operation has a variant that first
spills the accumulator and reads all its operands from memory; a short operation also has one for
each operand that the accumulator can stand in for. Each variant jumps straight to the next.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.evaluation.machine import c_library
from deap_neat.evaluation.machine.c_library import CFunction
from deap_neat.evaluation.machine.instructions import operations
from deap_neat.evaluation.machine.operation import SMALL_PIECES, Effect, Operation
from deap_neat.evaluation.machine.vector import BLOCK_BYTES, Builder, Value, Vec, splat, where
from deap_neat.kernels.jit import Array

# A decoded step is a row of 64-bit words. An operand or a target is two, a base and a mask: in the
# block at some offset, its address is base + (offset & mask).
LABEL = 0  # the variant's number, which `execute` replaces by the address of its code
SPILL = 1  # where the accumulator belongs in memory
A, B, C, TARGET = range(2, 10, 2)
STEP_WORDS = 10
END = 0  # the variant that moves on to the next block
TOTAL_LANES = 4  # a total is kept as this many partial sums, of 64 bits each
# The columns of `variants`.
FROM_MEMORY, N_SHORTCUTS, MAKES_VALUE, IS_COSTLY = range(4)
_WORD = ir.IntType(64)
# How often LLVM is told that each variant runs. Its register allocator must favour the short ones,
# or it spills the accumulator.
_SHORT_WEIGHT = 1000
_END_WEIGHT = 100
_LONG_WEIGHT = 1


@functools.cache
def variants(is_float: bool) -> Array:
    """A row for each opcode. Variant FROM_MEMORY + 1 + k has operand k in the accumulator.

    Nothing can be executed without this table, so it is here that the C library is checked.
    """
    table = operations(is_float).values()
    if is_float:
        c_library.link(row.formula.name for row in table if isinstance(row.formula, CFunction))
    rows = [(0, 0, False, False)]  # CONSTANT is not run as a step
    variant = END + 1
    for operation in table:
        is_costly = operation.arity == 1 and operation.is_lengthy
        rows.append((variant, operation.n_shortcuts, operation.effect is Effect.VALUE, is_costly))
        variant += 1 + operation.n_shortcuts
    return np.array(rows, np.int64)


class _Variant(NamedTuple):
    block: Value  # the basic block of its code
    operation: Operation
    shortcut: int | None  # the operand that is in the accumulator

    @property
    def weight(self) -> int:
        is_short = self.operation.effect is Effect.VALUE and not self.operation.is_lengthy
        return _SHORT_WEIGHT if is_short else _LONG_WEIGHT


class _Block:
    """Loads and stores of one element type."""

    def __init__(self, context: Any, builder: Builder, dtype: Any) -> None:
        self.builder = builder
        self.element = context.get_value_type(dtype)
        self.is_float = isinstance(dtype, types.Float)
        self.size = dtype.bitwidth // 8
        self.lanes = BLOCK_BYTES // self.size

    def load(self, address: Value, lanes: int | None = None) -> Vec:
        vector = ir.VectorType(self.element, lanes or self.lanes)
        pointer = self.builder.inttoptr(address, vector.as_pointer())
        return Vec(self.builder, self.builder.load(pointer, align=self.size))

    def store(self, vector: Vec, address: Value) -> None:
        pointer = self.builder.inttoptr(address, vector.value.type.as_pointer())
        self.builder.store(vector.value, pointer, self.size)


class _Interpreter(_Block):
    """Writes the loop. Its changing state is in stack variables, which LLVM keeps in registers."""

    def __init__(
        self, context: Any, builder: Builder, dtype: Any, steps: Value, n_bytes: Value
    ) -> None:
        super().__init__(context, builder, dtype)
        self.first = builder.inttoptr(steps, _WORD.as_pointer())
        self.n_bytes = n_bytes
        self.step = cgutils.alloca_once_value(builder, self.first)
        self.offset = cgutils.alloca_once_value(builder, _WORD(0))
        zeros = ir.Constant(ir.VectorType(self.element, self.lanes), None)
        self.accumulator = cgutils.alloca_once_value(builder, zeros)
        self.buffer = builder.ptrtoint(cgutils.alloca_once(builder, zeros.type), _WORD)

    def field(self, index: int) -> Value:
        return self.builder.load(self.builder.gep(self.builder.load(self.step), [_WORD(index)]))

    def address(self, operand: int) -> Value:
        moved = self.builder.and_(self.builder.load(self.offset), self.field(operand + 1))
        return self.builder.add(self.field(operand), moved)

    def bytes_left(self) -> Value:
        return self.builder.sub(self.n_bytes, self.builder.load(self.offset))

    def generate(self, n_steps: Value) -> Value:
        """The whole loop. Its value is the offset reached."""
        builder = self.builder
        dispatch = builder.append_basic_block()
        end = builder.append_basic_block()
        self.done = builder.append_basic_block()
        cases = [
            _Variant(builder.append_basic_block(), operation, shortcut)
            for operation in operations(self.is_float).values()
            for shortcut in (None, *range(operation.n_shortcuts))
        ]
        blocks = [end, *(case.block for case in cases)]
        self.resolve_labels(blocks, n_steps)
        builder.branch(dispatch)

        builder.position_at_end(dispatch)  # LLVM copies this block to the end of every variant
        jump = builder.branch_indirect(builder.inttoptr(self.field(LABEL), cgutils.voidptr_t))
        for block in blocks:
            jump.add_destination(block)
        jump.set_weights([_END_WEIGHT, *(case.weight for case in cases)])

        for case in cases:
            builder.position_at_end(case.block)
            self.variant(case.operation, case.shortcut)
            builder.store(builder.gep(builder.load(self.step), [_WORD(STEP_WORDS)]), self.step)
            builder.branch(dispatch)

        builder.position_at_end(end)
        builder.store(builder.add(builder.load(self.offset), _WORD(BLOCK_BYTES)), self.offset)
        builder.store(self.first, self.step)
        builder.cbranch(builder.icmp_signed(">", self.bytes_left(), _WORD(0)), dispatch, self.done)
        builder.position_at_end(self.done)
        return builder.load(self.offset)

    def resolve_labels(self, blocks: list[Value], n_steps: Value) -> None:
        """Replace each step's variant number by the address of its code."""
        builder = self.builder
        table_type = ir.ArrayType(cgutils.voidptr_t, len(blocks))
        table = cgutils.add_global_variable(builder.module, table_type, "labels")
        table.initializer = table_type([ir.BlockAddress(builder.function, b) for b in blocks])
        table.linkage = "internal"
        table.global_constant = True
        with cgutils.for_range(builder, n_steps) as loop:
            label = builder.gep(self.first, [builder.mul(loop.index, _WORD(STEP_WORDS))])
            code = builder.load(builder.gep(table, [_WORD(0), builder.load(label)]))
            builder.store(builder.ptrtoint(code, _WORD), label)

    def variant(self, operation: Operation, shortcut: int | None) -> None:
        """The code of one variant, without the jump to the next."""
        held = Vec(self.builder, self.builder.load(self.accumulator))
        if shortcut is None:
            self.store(held, self.field(SPILL))
        addresses = [self.address(operand) for operand in (A, B, C)[: operation.arity]]
        if operation.piece_bytes is not None:
            self.builder.store(self.in_pieces(operation, addresses).value, self.accumulator)
            return
        operands = [held if k == shortcut else self.load(at) for k, at in enumerate(addresses)]
        if operation.effect is Effect.VALUE:
            self.compute(operation, operands)
            return
        self.builder.store(ir.Constant(held.value.type, ir.Undefined), self.accumulator)
        if operation.effect is Effect.STORE:
            self.store(operation.formula(*operands), self.address(TARGET))
        else:
            self.add_to_total(operation, operands)

    def compute(self, operation: Operation, operands: list[Vec]) -> None:
        builder = self.builder
        if operation.exception is None:
            builder.store(operation.formula(*operands).value, self.accumulator)
            return
        applies, careful = operation.exception
        with builder.if_else(applies(*operands).any(), likely=False) as (exceptional, ordinary):
            with exceptional:
                self.store(operands[0], self.buffer)
                result = self.in_pieces(Operation(careful, piece_bytes=SMALL_PIECES), [self.buffer])
                builder.store(result.value, self.accumulator)
            with ordinary:
                builder.store(operation.formula(*operands).value, self.accumulator)

    def in_pieces(self, operation: Operation, addresses: list[Value]) -> Vec:
        """The formula on operands in memory, in a loop over the pieces of the block."""
        builder = self.builder
        lanes = max((operation.piece_bytes or 0) // self.size, 1)
        left = self.bytes_left()
        whole = _WORD(BLOCK_BYTES)
        stop = builder.select(builder.icmp_signed("<", left, whole), left, whole)
        entry = builder.block
        again = builder.append_basic_block()
        done = builder.append_basic_block()
        builder.branch(again)
        builder.position_at_end(again)
        at = builder.phi(_WORD)
        result = operation.formula(*(self.load(builder.add(a, at), lanes) for a in addresses))
        self.store(result, builder.add(self.buffer, at))
        following = builder.add(at, _WORD(lanes * self.size))
        at.add_incoming(_WORD(0), entry)
        at.add_incoming(following, builder.block)
        branch = builder.cbranch(builder.icmp_signed("<", following, stop), again, done)
        branch.set_metadata("llvm.loop", _no_unrolling(builder.module))
        builder.position_at_end(done)
        return self.load(self.buffer)

    def add_to_total(self, operation: Operation, operands: list[Vec]) -> None:
        builder = self.builder

        def add(terms: Vec) -> None:
            pointer = builder.inttoptr(self.field(TARGET), terms.value.type.as_pointer())
            total = terms + terms.wrap(builder.load(pointer, align=8))
            builder.store(total.value, pointer, 8)
            if self.is_float:  # more rows cannot make it finite again
                with builder.if_then((~(abs(total) < math.inf)).any(), likely=False):
                    builder.branch(self.done)

        is_whole = builder.icmp_signed(">=", self.bytes_left(), _WORD(BLOCK_BYTES))
        with builder.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                add(operation.formula(*operands).folded(TOTAL_LANES))
            with partial:  # the lanes past the end count as operands of 0
                index = ir.IntType(max(8 * self.size, 16))
                left = splat(builder, builder.trunc(self.bytes_left(), index), self.lanes)
                starts = ir.Constant(left.value.type, list(range(0, BLOCK_BYTES, self.size)))
                real = [where(left > left.wrap(starts), operand, 0) for operand in operands]
                add(operation.formula(*real).folded(TOTAL_LANES))


def _no_unrolling(module: Any) -> Any:
    """Loop metadata, which must refer to itself. Unrolling would only add compile time."""
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.vectorize.enable", ir.IntType(1)(0)]),
    ]
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, *hints)
    return node


@intrinsic  # type: ignore[untyped-decorator]
def execute(_: Any, model: Any, steps: Any, n_steps: Any, n_bytes: Any) -> Any:
    """Run the decoded steps at an address, the last one END, over n_bytes > 0 of lanes like
    those of the array `model`. Returns the offset reached, which falls short of n_bytes if a total
    stopped being finite."""

    def generate(context: Any, builder: Builder, signature: Any, args: Any) -> Any:
        return _Interpreter(context, builder, model.dtype, args[1], args[3]).generate(args[2])

    return types.int64(model, *[types.int64] * 3), generate


@intrinsic  # type: ignore[untyped-decorator]
def fill(_: Any, model: Any, address: Any, bits: Any) -> Any:
    """Fill a block with a constant, given as the bits of a double or a 64-bit word."""

    def generate(context: Any, builder: Builder, signature: Any, args: Any) -> None:
        block = _Block(context, builder, model.dtype)
        if block.is_float:
            scalar = builder.fptrunc(builder.bitcast(args[2], ir.DoubleType()), block.element)
        else:
            scalar = builder.trunc(args[2], block.element)
        block.store(splat(builder, scalar, block.lanes), args[1])

    return types.void(model, types.int64, types.int64), generate
