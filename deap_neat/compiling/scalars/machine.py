"""The scalar machine: it runs a pure tree as straight-line code, without touching Python.

A program is one piece of memory: a HEADER, its leaves as VALUEs, and then its INSTRUCTIONs. It
runs in a frame of VALUEs. Instruction i writes slot i, and leaf i is copied to slot -1 - i.
"""

import inspect
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.compiling.memory import Address, record_at
from deap_neat.compiling.scalars.kinds import VALUE, VALUE_BYTES
from deap_neat.compiling.scalars.operations import OPERATIONS, Value
from deap_neat.kernels.jit import helper, kernel

# Bit k of `known_arguments` is set if the result can be known only where argument k is.
_FIELDS = "n_leaves", "n_instructions", "result", "known_arguments"
HEADER = np.dtype([(name, np.int64) for name in _FIELDS])
MASK_BITS = 63
# An operand is where its slot lies, in bytes from slot 0.
INSTRUCTION = np.dtype([(name, np.int32) for name in ("op", "a", "b", "c", "d")])
END = len(OPERATIONS)  # the `op` of an instruction after the last, which is not counted
HEADER_BYTES = HEADER.itemsize
INSTRUCTION_BYTES = INSTRUCTION.itemsize
_WORD = cgutils.intp_t
_VALUE = types.Tuple((types.float64, types.int64))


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
def first_instruction(code: Address) -> Address:
    return code + HEADER_BYTES + record_at(code, HEADER).n_leaves * VALUE_BYTES  # type: ignore[no-any-return]


@helper
def run(code: Address, frame: Address) -> Value:
    """The program's result, given a frame that holds its leaves."""
    header = record_at(code, HEADER)
    execute(first_instruction(code), frame)
    return load(frame, header.result)


@kernel
def execute(first: Address, frame: Address) -> None:
    """Run the instructions up to an END. They write the slots from 0."""
    _interpret(first, frame)


class _Interpreter:
    """The loop as LLVM code, in which each operation loads only the operands that it has.

    It is a `switch`, and no table of labels: older LLVMs break those when they link one kernel
    into another.
    """

    def __init__(self, context: Any, builder: Any, first: Any, frame: Any) -> None:
        self._context = context
        self._builder = builder
        self._frame = frame
        self._instruction = cgutils.alloca_once_value(builder, first)
        self._target = cgutils.alloca_once_value(builder, frame)

    def generate(self) -> None:
        builder = self._builder
        dispatch = builder.append_basic_block()
        done = builder.append_basic_block()
        builder.branch(dispatch)
        builder.position_at_end(dispatch)
        switch = builder.switch(self._field(0), done)
        for code, operation in enumerate(OPERATIONS.values()):
            block = builder.append_basic_block()
            switch.add_case(_WORD(code), block)
            builder.position_at_end(block)
            builder.store(self._apply(operation), self._value_pointer(builder.load(self._target)))
            self._advance(self._target, VALUE_BYTES)
            self._advance(self._instruction, INSTRUCTION_BYTES)
            builder.branch(dispatch)
        builder.position_at_end(done)

    def _field(self, index: int) -> Any:
        builder = self._builder
        fields = builder.inttoptr(builder.load(self._instruction), ir.IntType(32).as_pointer())
        return builder.sext(builder.load(builder.gep(fields, [_WORD(index)])), _WORD)

    def _value_pointer(self, address: Any) -> Any:
        return self._builder.inttoptr(address, self._context.get_value_type(_VALUE).as_pointer())

    def _advance(self, variable: Any, n_bytes: int) -> None:
        self._builder.store(
            self._builder.add(self._builder.load(variable), _WORD(n_bytes)), variable
        )

    def _apply(self, operation: Any) -> Any:
        context = self._context
        builder = self._builder
        arity = len(inspect.signature(operation.py_func).parameters)
        addresses = [builder.add(self._frame, self._field(1 + k)) for k in range(arity)]
        operands = [builder.load(self._value_pointer(address)) for address in addresses]
        function = types.Dispatcher(operation)
        signature = function.get_call_type(context.typing_context, (_VALUE,) * arity, {})
        result = context.get_function(function, signature)(builder, operands)
        return context.cast(builder, result, signature.return_type, _VALUE)


@intrinsic  # type: ignore[untyped-decorator]
def _interpret(_: Any, first: Any, frame: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _Interpreter(context, builder, *args).generate()

    return types.void(types.intp, types.intp), generate
