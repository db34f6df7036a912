"""The format of an instruction, and the code that carries one out."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.evaluation.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.evaluation.machine.vector import Operation, Vec, splat, where
from deap_neat.evaluation.machine.word_operations import WORD_OPERATIONS

# target = op(a, b, c). CONSTANT fills its target from `bits`: a double's, or a word's.
INSTRUCTION = np.dtype(
    [("op", "i4"), ("target", "i4"), ("a", "i4"), ("b", "i4"), ("c", "i4"), ("bits", "i8")],
    align=True,
)
CONSTANT = 0
UNUSED = -1  # an operand that the operation does not take
# Python's side of a slow call. The vector interpreter is never given these.
PYTHON_OPERATIONS = ("python_pair", "python_call", "python_value", "python_raised")


def operations(is_float: bool) -> dict[str, Operation]:
    return FLOAT_OPERATIONS if is_float else WORD_OPERATIONS


@functools.cache
def opcodes(is_float: bool) -> dict[str, int]:
    names = "constant", *operations(is_float), *PYTHON_OPERATIONS
    return {name: code for code, name in enumerate(names)}


class _Emitter:
    """Loops over `n_lanes` lanes at raw addresses, rounded up to whole steps."""

    def __init__(self, builder: Any, element: Any, size: int, target: Any, n_lanes: Any) -> None:
        self.builder, self.element, self.size = builder, element, size
        self.target, self.n_lanes = target, n_lanes

    def pointer(self, address: Any, lane: Any, lanes: int) -> Any:
        first = self.builder.inttoptr(address, self.element.as_pointer())
        vector = ir.VectorType(self.element, lanes)
        return self.builder.bitcast(self.builder.gep(first, [lane]), vector.as_pointer())

    def load(self, addresses: list[Any], lane: Any, lanes: int) -> list[Vec]:
        pointers = [self.pointer(address, lane, lanes) for address in addresses]
        return [Vec(self.builder, self.builder.load(p, align=self.size)) for p in pointers]

    def loop(self, stop: Any, lanes: int, body: Any) -> None:
        builder, entry = self.builder, self.builder.block
        again, done = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_signed(">", stop, stop.type(0)), again, done)
        builder.position_at_end(again)
        lane = builder.phi(stop.type)
        body(lane)
        following = builder.add(lane, stop.type(lanes))
        lane.add_incoming(stop.type(0), entry)
        lane.add_incoming(following, builder.block)
        branch = builder.cbranch(builder.icmp_signed("<", following, stop), again, done)
        branch.set_metadata("llvm.loop", _leave_loop_alone(builder.module))
        builder.position_at_end(done)

    def map(self, operation: Operation, sources: list[Any]) -> None:
        lanes = max(operation.step // self.size, 1)

        def body(lane: Any) -> None:
            result = operation.formula(*self.load(sources, lane, lanes))
            self.builder.store(result.value, self.pointer(self.target, lane, lanes), self.size)

        self.loop(self.n_lanes, lanes, body)

    def reduce(self, operation: Operation, sources: list[Any]) -> None:
        builder, lanes = self.builder, operation.step // self.size
        whole = builder.and_(self.n_lanes, self.n_lanes.type(-lanes))
        zero = Vec(builder, ir.Constant(ir.VectorType(self.element, lanes), None))
        sums = cgutils.alloca_once_value(builder, operation.formula(*[zero] * len(sources)).value)

        def add(operands: list[Vec]) -> None:
            builder.store(
                (operation.formula(*operands) + zero.wrap(builder.load(sums))).value, sums
            )

        self.loop(whole, lanes, lambda lane: add(self.load(sources, lane, lanes)))
        with builder.if_then(builder.icmp_signed("<", whole, self.n_lanes)):
            index = ir.IntType(8 * self.size)
            rest = splat(builder, builder.trunc(builder.sub(self.n_lanes, whole), index), lanes)
            real = rest > zero.wrap(ir.Constant(rest.value.type, list(range(lanes))))
            add([where(real, operand, 0) for operand in self.load(sources, whole, lanes)])
        total = zero.wrap(builder.load(sums)).total()
        if isinstance(total.type, ir.IntType):
            total = builder.sitofp(total, ir.DoubleType())
        place = builder.inttoptr(self.target, ir.DoubleType().as_pointer())
        builder.store(builder.fadd(builder.load(place), total), place)

    def fill(self, bits: Any) -> None:
        if isinstance(self.element, ir.IntType):
            scalar = self.builder.trunc(bits, self.element)
        else:
            scalar = self.builder.fptrunc(self.builder.bitcast(bits, ir.DoubleType()), self.element)
        self.map(Operation(lambda: splat(self.builder, scalar, 256 // self.size)), [])


def _leave_loop_alone(module: Any) -> Any:
    """Loop metadata, which must refer to itself. Unrolling only adds branches and compile time."""
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.vectorize.enable", ir.IntType(1)(0)]),
    ]
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, *hints)
    return node


@intrinsic  # type: ignore[untyped-decorator]
def carry_out(
    _: Any, model: Any, op: Any, target: Any, a: Any, b: Any, c: Any, bits: Any, n_lanes: Any
) -> Any:
    """Run one instruction on lanes of `model`'s element type, given the operands' addresses."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, op, target, *sources, bits, n_lanes = args
        element, size = context.get_value_type(model.dtype), model.dtype.bitwidth // 8
        emitter = _Emitter(builder, element, size, target, n_lanes)
        is_float = isinstance(model.dtype, types.Float)
        done = builder.append_basic_block()
        switch = builder.switch(op, done)
        for name, operation in {"constant": None, **operations(is_float)}.items():
            switch.add_case(opcodes(is_float)[name], case := builder.append_basic_block())
            builder.position_at_end(case)
            if operation is None:
                emitter.fill(bits)
            else:
                emit = emitter.reduce if operation.reduces else emitter.map
                emit(operation, sources[: operation.arity])
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(model, *[types.int64] * 7), generate
