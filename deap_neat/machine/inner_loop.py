"""The interpreter's inner loop, as LLVM code.

The latest value stays in vector registers, the *accumulator*. An operation has a variant that reads
all its operands from memory, and one that first spills the accumulator; a short operation also has
one for each operand that the accumulator can stand in for. Each variant jumps straight to the next.

The loop is compiled once for each type of lane, and kernels call it by its address.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from deap_neat.kernels.c_function import address_of
from deap_neat.kernels.jit import Array
from deap_neat.machine import c_library
from deap_neat.machine.c_library import CFunction
from deap_neat.machine.instructions import operations
from deap_neat.machine.operation import SMALL_PIECES, Effect, Operation
from deap_neat.machine.vector import (
    BLOCK_BYTES,
    Builder,
    Value,
    Vec,
    joined,
    splat,
    where,
)

# A decoded step is a row of 64-bit words. An operand or a target is two, a base and a mask: in the
# block at some offset, its address is base + (offset & mask).
LABEL = 0  # the variant's number, which `execute` replaces by the address of its code
SPILL = 1  # where the accumulator belongs in memory
A, B, C, TARGET = range(2, 10, 2)
STEP_WORDS = 10
END = 0  # the variant that moves on to the next block
TOTAL_LANES = 4  # a total is kept as this many partial sums, of 64 bits each
# The columns of `variants`.
FROM_MEMORY, N_SHORTCUTS, MAKES_VALUE = range(3)
_WORD = ir.IntType(64)
# How often LLVM is told that each variant runs. Its register allocator must favour the short ones,
# or it spills the accumulator.
_SHORT_WEIGHT = 1000
_END_WEIGHT = 100
_LONG_WEIGHT = 1
#: A long formula is written out for each part of a block in turn. On the whole block at once, LLVM
#: would keep more values alive than there are registers.
_N_PARTS = 4


@functools.cache
def variants(is_float: bool) -> Array:
    """A row for each opcode. Variant FROM_MEMORY spills the accumulator, the one before it does
    not, and variant FROM_MEMORY + 1 + k has operand k in the accumulator."""
    rows = [(0, 0, False)]  # CONSTANT is not run as a step
    first = END + 1
    for operation in operations(is_float).values():
        rows.append((first + 1, operation.n_shortcuts, operation.effect is Effect.VALUE))
        first += 2 + operation.n_shortcuts
    return np.array(rows, np.int64)


class _Entries(NamedTuple):
    """The basic blocks at which an operation's variants start, in the order of their numbers."""

    operation: Operation
    fresh: Value
    spilling: Value
    shortcuts: list[Value]

    @property
    def blocks(self) -> list[Value]:
        return [self.fresh, self.spilling, *self.shortcuts]

    @property
    def weight(self) -> int:
        is_short = self.operation.effect is Effect.VALUE and not self.operation.is_lengthy
        return _SHORT_WEIGHT if is_short else _LONG_WEIGHT


class _Interpreter:
    """Writes the loop. Its changing state is in stack variables, which LLVM keeps in registers."""

    def __init__(
        self, context: Any, builder: Builder, dtype: Any, steps: Value, n_bytes: Value
    ) -> None:
        self.builder = builder
        self.element = context.get_value_type(dtype)
        self.is_float = isinstance(dtype, types.Float)
        self.size = dtype.bitwidth // 8
        self.lanes = BLOCK_BYTES // self.size
        self.first = builder.bitcast(steps, _WORD.as_pointer())
        self.n_bytes = n_bytes
        self.step = cgutils.alloca_once_value(builder, self.first)
        self.offset = cgutils.alloca_once_value(builder, _WORD(0))
        self.n_blocks = cgutils.alloca_once_value(builder, _WORD(1))
        zeros = ir.Constant(ir.VectorType(self.element, self.lanes), None)
        self.accumulator = cgutils.alloca_once_value(builder, zeros)
        self.buffer = builder.ptrtoint(cgutils.alloca_once(builder, zeros.type), _WORD)
        self.dispatch = builder.append_basic_block()
        self.done = builder.append_basic_block()

    def load(self, address: Value, lanes: int | None = None) -> Vec:
        vector = ir.VectorType(self.element, lanes or self.lanes)
        pointer = self.builder.inttoptr(address, vector.as_pointer())
        return Vec(self.builder, self.builder.load(pointer, align=self.size))

    def store(self, vector: Vec, address: Value) -> None:
        pointer = self.builder.inttoptr(address, vector.value.type.as_pointer())
        self.builder.store(vector.value, pointer, self.size)

    def field(self, index: int) -> Value:
        return self.builder.load(self.builder.gep(self.builder.load(self.step), [_WORD(index)]))

    def address(self, operand: int) -> Value:
        moved = self.builder.and_(self.builder.load(self.offset), self.field(operand + 1))
        return self.builder.add(self.field(operand), moved)

    def bytes_left(self) -> Value:
        return self.builder.sub(self.n_bytes, self.builder.load(self.offset))

    def generate(self, n_steps: Value, skipped: Value) -> Value:
        """The whole loop. Its value is the number of blocks that it started."""
        builder = self.builder
        new_block = builder.append_basic_block
        end = new_block()
        cases = [
            _Entries(row, new_block(), new_block(), [new_block() for _ in range(row.n_shortcuts)])
            for row in operations(self.is_float).values()
        ]
        blocks = [end, *(block for case in cases for block in case.blocks)]
        self.resolve_labels(blocks, n_steps)
        builder.branch(self.dispatch)

        builder.position_at_end(self.dispatch)  # LLVM copies this block to the end of every variant
        jump = builder.branch_indirect(builder.inttoptr(self.field(LABEL), cgutils.voidptr_t))
        for block in blocks:
            jump.add_destination(block)
        jump.set_weights([_END_WEIGHT, *(case.weight for case in cases for _ in case.blocks)])

        for case in cases:
            self.variants(case)

        builder.position_at_end(end)
        # The carry of the addition runs through the skipped bits.
        carried = builder.add(builder.or_(builder.load(self.offset), skipped), _WORD(BLOCK_BYTES))
        builder.store(builder.and_(carried, builder.not_(skipped)), self.offset)
        builder.store(self.first, self.step)
        with builder.if_then(builder.icmp_signed(">", self.bytes_left(), _WORD(0)), likely=True):
            builder.store(builder.add(builder.load(self.n_blocks), _WORD(1)), self.n_blocks)
            builder.branch(self.dispatch)
        builder.branch(self.done)
        builder.position_at_end(self.done)
        return builder.load(self.n_blocks)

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

    def variants(self, case: _Entries) -> None:
        """The code of an operation. Those variants that read memory alone lead into another."""
        builder = self.builder
        builder.position_at_end(case.spilling)
        self.store(Vec(builder, builder.load(self.accumulator)), self.field(SPILL))
        builder.branch(case.fresh)
        builder.position_at_end(case.fresh)
        if not case.shortcuts:
            addresses = [self.address(operand) for operand in (A, B, C)[: case.operation.arity]]
            builder.store(self.in_pieces(case.operation, addresses).value, self.accumulator)
            self.next_step()
            return
        builder.store(self.load(self.address(A)).value, self.accumulator)
        builder.branch(case.shortcuts[0])
        for shortcut, block in enumerate(case.shortcuts):
            builder.position_at_end(block)
            self.with_accumulator(case.operation, shortcut)
            self.next_step()

    def next_step(self) -> None:
        builder = self.builder
        builder.store(builder.gep(builder.load(self.step), [_WORD(STEP_WORDS)]), self.step)
        builder.branch(self.dispatch)

    def with_accumulator(self, operation: Operation, shortcut: int) -> None:
        """The variant whose operand of this number is in the accumulator."""
        held = Vec(self.builder, self.builder.load(self.accumulator))
        operands = [
            held if k == shortcut else self.load(self.address(operand))
            for k, operand in enumerate((A, B, C)[: operation.arity])
        ]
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
        margin, careful = operation.exception
        with builder.if_else(margin(*operands).any_negative(), likely=False) as (
            exceptional,
            ordinary,
        ):
            with exceptional:
                self.store(operands[0], self.buffer)
                result = self.in_pieces(Operation(careful, piece_bytes=SMALL_PIECES), [self.buffer])
                builder.store(result.value, self.accumulator)
            with ordinary:
                result = joined([operation.formula(part) for part in operands[0].split(_N_PARTS)])
                builder.store(result.value, self.accumulator)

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
def _interpret(_: Any, steps: Any, n_steps: Any, n_bytes: Any, skipped: Any) -> Any:
    def generate(context: Any, builder: Builder, signature: Any, args: Any) -> Any:
        interpreter = _Interpreter(context, builder, steps.dtype, args[0], args[2])
        return interpreter.generate(args[1], args[3])

    return types.int64(steps, n_steps, n_bytes, skipped), generate


def _loop(steps: Any, n_steps: int, n_bytes: int, skipped: int) -> Any:
    """See `execute`. The type of the pointer `steps` says what the lanes are."""
    return _interpret(steps, n_steps, n_bytes, skipped)


@functools.cache
def address(dtype: np.dtype[Any]) -> int:
    """Where the loop for lanes of this type lies, in this process."""
    if dtype.kind == "f":
        cpu_target.target_context.codegen()  # LLVM sees no symbol until numba has started it
        formulas = [row.formula for row in operations(is_float=True).values()]
        c_library.link(each.name for each in formulas if isinstance(each, CFunction))
    signature = types.int64(types.CPointer(from_dtype(dtype)), *[types.int64] * 3)
    return address_of(_loop, signature)


@intrinsic  # type: ignore[untyped-decorator]
def execute(_: Any, loop: Any, steps: Any, n_steps: Any, n_bytes: Any, skipped: Any) -> Any:
    """Have the loop at an `address` run the decoded steps at another, the last one END, over
    n_bytes > 0 of lanes. It leaves out the blocks whose offset has one of the `skipped` bits, and
    stops when a total is no longer finite. Returns the number of blocks that it ran."""

    def generate(context: Any, builder: Builder, signature: Any, args: Any) -> Any:
        function = builder.inttoptr(args[0], ir.FunctionType(_WORD, [_WORD] * 4).as_pointer())
        return builder.call(function, args[1:])

    return types.int64(*[types.int64] * 5), generate


@intrinsic  # type: ignore[untyped-decorator]
def fill(_: Any, address: Any, bits: Any) -> Any:
    """Fill the block at an address with copies of 64 bits."""

    def generate(context: Any, builder: Builder, signature: Any, args: Any) -> None:
        block = splat(builder, args[1], BLOCK_BYTES // 8).value
        builder.store(block, builder.inttoptr(args[0], block.type.as_pointer()), align=8)

    return types.void(types.int64, types.int64), generate
