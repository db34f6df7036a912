"""Running a program of the scalar machine, without touching Python."""

import functools
import inspect
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.kernels import memory
from deap_neat.kernels.c_function import address_of
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import STACK_BYTES, Address, likely, record_at
from deap_neat.scalar_machine import programs
from deap_neat.scalar_machine.handlers import ANY_KIND, END, HANDLERS, NEITHER, Action
from deap_neat.scalar_machine.kinds import UNKNOWN, VALUE_BYTES, Value
from deap_neat.scalar_machine.operations import OPERATIONS
from deap_neat.scalar_machine.programs import HEADER, INSTRUCTION, INSTRUCTION_BYTES

_WORD = cgutils.intp_t
_VALUE = types.Tuple((types.float64, types.int64))


def _run(code: Address, inputs: Address) -> int:
    """Run a program, put its result's number in the place of the first input, and return the kind.
    `inputs` has room for STACK_BYTES at least, which serve as the frame if they are enough."""
    header = record_at(code, HEADER)
    frame = inputs
    if not likely(programs.n_slots(code) * VALUE_BYTES <= STACK_BYTES):
        frame = memory.reserve(programs.n_slots(code) * VALUE_BYTES, inputs)
        if not frame:
            return UNKNOWN
        _copy_values(inputs, frame, header.n_inputs * VALUE_BYTES)
    constants = programs.leaf_address(code, header.n_inputs)
    first = programs.instruction_address(code, 0)
    _copy_values(constants, frame + header.n_inputs * VALUE_BYTES, first - constants)
    number, kind = _interpret(first, frame, frame + header.n_leaves * VALUE_BYTES)
    memory.release(frame, inputs)
    memory.set_float(inputs, number)
    return kind  # type: ignore[no-any-return]


@functools.cache
def address() -> Address:
    """For a program's header. It is that of a C function with the arguments of `_run`."""
    return address_of(_run)


@helper
def run(code: Address, inputs: Address) -> Value:
    """A program's result. See `_run`."""
    kind = memory.call_at(record_at(code, HEADER).machine, (code, inputs), np.int64)
    return memory.float_at(inputs), kind


@helper
def _copy_values(source: Address, target: Address, n_bytes: int) -> None:
    offset = 0
    while offset < n_bytes:
        programs.store(target + offset, programs.load(source + offset))
        offset = memory.opaque(offset + VALUE_BYTES)


class _Interpreter:
    """The loop as LLVM code. A handler with a kind is its operation's own code, from which LLVM
    drops all that concerns other kinds.

    Older LLVMs break its table of labels if they link it into another kernel, so kernels call it
    by its address.
    """

    def __init__(self, context: Any, builder: Any, first: Any, frame: Any, target: Any) -> None:
        self._context = context
        self._builder = builder
        self._frame = frame
        self._instruction = cgutils.alloca_once_value(builder, first)
        self._target = cgutils.alloca_once_value(builder, target)
        unknown = ir.Constant(context.get_value_type(_VALUE), [0.0, UNKNOWN])
        self._result = cgutils.alloca_once_value(builder, unknown)
        self._latest = cgutils.alloca_once_value(builder, unknown)
        self._done = builder.append_basic_block()

    def generate(self) -> Any:
        """The whole loop. Its value is the program's result."""
        builder = self._builder
        dispatch = builder.append_basic_block()
        blocks = [builder.append_basic_block() for _ in range(END + 1)]
        table_type = ir.ArrayType(cgutils.voidptr_t, len(blocks))
        table = cgutils.add_global_variable(builder.module, table_type, "handlers")
        table.initializer = table_type([ir.BlockAddress(builder.function, b) for b in blocks])
        table.linkage = "internal"
        table.global_constant = True
        builder.branch(dispatch)

        builder.position_at_end(dispatch)  # LLVM copies this block to the end of every handler
        label = builder.load(builder.gep(table, [_WORD(0), self._field("handler")]))
        jump = builder.branch_indirect(label)
        for block in blocks:
            jump.add_destination(block)

        for number, actions in enumerate(HANDLERS):
            builder.position_at_end(blocks[number])
            for action in actions:
                self._step(action)
            # Code that ends alike would be shared, at the cost of further jumps.
            builder.asm(ir.FunctionType(ir.VoidType(), [_WORD]), "", "i", [_WORD(number)], True)
            builder.branch(dispatch)

        builder.position_at_end(blocks[END])
        builder.store(self._operand("a"), self._result)
        builder.branch(self._done)
        builder.position_at_end(self._done)
        return builder.load(self._result)

    def _step(self, action: Action) -> None:
        """Run one instruction, and move on to the next."""
        builder = self._builder
        value = self._apply(action)
        unknown_bit = builder.and_(builder.extract_value(value, 1), _WORD(UNKNOWN))
        with builder.if_then(cgutils.is_not_null(builder, unknown_bit), likely=False):
            is_required = cgutils.is_not_null(builder, self._field("is_required"))
            with builder.if_then(is_required):
                builder.branch(self._done)
        builder.store(value, self._value_pointer(builder.load(self._target)))
        builder.store(value, self._latest)
        self._advance(self._target, VALUE_BYTES)
        self._advance(self._instruction, INSTRUCTION_BYTES)

    def _field(self, name: str) -> Any:
        builder = self._builder
        dtype, offset = INSTRUCTION.fields[name][:2]  # type: ignore[index]
        address = builder.add(builder.load(self._instruction), _WORD(offset))
        pointer = builder.inttoptr(address, ir.IntType(8 * dtype.itemsize).as_pointer())
        return builder.zext(builder.load(pointer), _WORD)

    def _operand(self, name: str) -> Any:
        address = self._builder.add(self._frame, self._field(name))
        return self._builder.load(self._value_pointer(address))

    def _value_pointer(self, address: Any) -> Any:
        return self._builder.inttoptr(address, self._context.get_value_type(_VALUE).as_pointer())

    def _advance(self, variable: Any, n_bytes: int) -> None:
        builder = self._builder
        builder.store(builder.add(builder.load(variable), _WORD(n_bytes)), variable)

    def _apply(self, action: Action) -> Any:
        context = self._context
        builder = self._builder
        operation: Any = OPERATIONS[action.op].formula
        arity = len(inspect.signature(operation.py_func).parameters)
        operands = [self._operand(name) for name in "abcd"[:arity]]
        if action.held < min(arity, NEITHER):
            operands[action.held] = builder.load(self._latest)
        if action.kind != ANY_KIND:
            operands[:2] = [builder.insert_value(x, _WORD(action.kind), 1) for x in operands[:2]]
        function = types.Dispatcher(operation)
        signature = function.get_call_type(context.typing_context, (_VALUE,) * arity, {})
        result = context.get_function(function, signature)(builder, operands)
        return context.cast(builder, result, signature.return_type, _VALUE)


@intrinsic  # type: ignore[untyped-decorator]
def _interpret(_: Any, first: Any, frame: Any, target: Any) -> Any:
    """Run the instructions from `first`. They write the frame's slots from `target`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _Interpreter(context, builder, *args).generate()

    return _VALUE(types.intp, types.intp, types.intp), generate
