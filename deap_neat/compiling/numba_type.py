"""Compiled trees as arguments of numba functions.

All trees of a pset have one numba type, so a simulator is compiled once. A value of that type is
the address of a program for the scalar machine, and calling it runs the machine. In the rare case
that the machine cannot tell the result, it takes the GIL and asks Python.
"""

import ctypes
import inspect
import struct
import types as python_types
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, errors, typing
from numba.extending import NativeValue, lower_builtin, models, register_model, typeof_impl, unbox

from deap_neat.compiling import memory
from deap_neat.compiling.memory import Address, record_at
from deap_neat.compiling.program import program_of
from deap_neat.compiling.scalars import boxing, kinds, machine
from deap_neat.compiling.scalars.kinds import BOOL, FLOAT, INT, NUMPY, UNKNOWN, VALUE, VALUE_BYTES
from deap_neat.kernels.jit import kernel, source_stamp

# A tree in memory is a _HEADER and then its program. `function` is the address of a Python object.
_HEADER = np.dtype([(name, np.int64) for name in ("ask_python", "function", "n_arguments")])
_HEADER_BYTES = _HEADER.itemsize
# An argument or a result, as a VALUE; but an int or a bool fills `number` as an int64.
_UNSIGNED = INT | NUMPY  # marks a uint64, such as the index of a `prange`
_FORMATS = {BOOL: "qq", INT: "qq", _UNSIGNED: "Qq", FLOAT: "dq"}
_CLASSES = {BOOL: bool, INT: int, _UNSIGNED: int, FLOAT: float}
_NUMBA_TYPES = {
    BOOL: types.boolean,
    INT: types.int64,
    _UNSIGNED: types.uint64,
    FLOAT: types.float64,
}
# What Python made of a call. numba can raise only exceptions that it knew when it compiled.
_DONE, _ZERO_DIVISION, _OVERFLOW, _VALUE_ERROR, _WRONG_TYPE, _OTHER = range(6)
_STATUSES = {ZeroDivisionError: _ZERO_DIVISION, OverflowError: _OVERFLOW, ValueError: _VALUE_ERROR}


class NativeTree(bytes):
    """A tree for numba. It keeps alive the function that is called if the machine cannot tell."""

    function: Callable[..., Any]
    type: "TreeType"

    @classmethod
    def of(cls, function: Callable[..., Any], code: bytes, pset: Any) -> "NativeTree":
        ask_python = ctypes.cast(_ask_python, ctypes.c_void_p).value
        tree = cls(struct.pack("3q", ask_python, id(function), len(pset.arguments)) + code)
        tree.function = function
        tree.type = TreeType(tuple(pset.arguments), {bool: BOOL, int: INT}.get(pset.ret, FLOAT))
        return tree


class TreeType(types.Callable):  # type: ignore[misc]
    """The trees with these arguments, whose results are converted to this kind."""

    def __init__(self, arguments: tuple[str, ...], result_kind: int) -> None:
        self.arguments = arguments
        self.result_kind = result_kind
        result = _NUMBA_TYPES[result_kind]
        # With the stamp, a simulator that numba has cached is not run with another version's code.
        super().__init__(f"tree_{source_stamp(__name__)}({', '.join(arguments)}) -> {result}")

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        python_signature = inspect.Signature([inspect.Parameter(n, kind) for n in self.arguments])
        try:
            given = python_signature.bind(*args, **dict(keywords)).args
        except TypeError as error:
            raise errors.TypingError(f"a compiled tree takes {self.arguments}: {error}") from None
        passed = [_NUMBA_TYPES[_kind_of(each)] for each in given]
        signature = typing.signature(_NUMBA_TYPES[self.result_kind], *passed, recvr=self)
        return signature.replace(pysig=python_signature)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return TreeType


def _kind_of(type_: Any) -> int:
    type_ = types.unliteral(type_)
    if isinstance(type_, types.Boolean):
        return BOOL
    if isinstance(type_, types.Integer):
        return _UNSIGNED if type_ == types.uint64 else INT
    if isinstance(type_, types.Float):
        return FLOAT
    raise errors.TypingError(
        f"inside numba, a compiled tree takes floats, bools and ints, not {type_}"
    )


@register_model(TreeType)
class _TreeModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: TreeType) -> None:
        members = [("owner", types.MemInfoPointer(types.byte)), ("address", types.intp)]
        super().__init__(manager, type_, members)


_type_of_other_builtins = typeof_impl.dispatch(python_types.BuiltinFunctionType)


@typeof_impl.register(python_types.BuiltinFunctionType)  # type: ignore[untyped-decorator]
def _type_of(function: Any, context: Any) -> Any:
    program = program_of(function)
    if program is None:
        return _type_of_other_builtins(function, context)
    return program.source.for_numba().type


@unbox(TreeType)  # type: ignore[untyped-decorator]
def _unbox(type_: TreeType, function: Any, c: Any) -> Any:
    """The value owns a reference to the `NativeTree` that `_type_of` has just updated."""
    value = cgutils.create_struct_proxy(type_)(c.context, c.builder)
    thing = function
    c.pyapi.incref(thing)
    for name in "__self__", "source", "native":
        holder = thing
        thing = c.pyapi.object_getattr_string(holder, name)
        c.pyapi.decref(holder)
    data = c.pyapi.bytes_as_string(thing)
    value.owner = c.pyapi.nrt_meminfo_new_from_pyobject(data, thing)
    value.address = c.builder.ptrtoint(data, cgutils.intp_t)
    c.pyapi.decref(thing)
    return NativeValue(value._getvalue())


@lower_builtin(TreeType, TreeType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    tree_type, *argument_types = signature.args
    word = cgutils.intp_t
    passed = cgutils.alloca_once(builder, word, size=2 * (len(argument_types) + 1))
    result_kind = word(tree_type.result_kind)
    words = [word(0), result_kind]
    for value, type_ in zip(args[1:], argument_types, strict=True):
        kind = _kind_of(type_)
        words += (
            builder.zext(value, word) if kind == BOOL else builder.bitcast(value, word),
            word(kind),
        )
    for k, each in enumerate(words):
        builder.store(each, builder.gep(passed, [word(k)]))
    tree = cgutils.create_struct_proxy(tree_type)(context, builder, value=args[0])
    context.compile_internal(
        builder,
        _call_or_raise,
        types.void(types.intp, types.intp),
        [tree.address, builder.ptrtoint(passed, word)],
    )
    result = builder.load(passed)
    if tree_type.result_kind == BOOL:
        return builder.icmp_signed("!=", result, word(0))
    return builder.bitcast(result, context.get_value_type(signature.return_type))


def _call_or_raise(tree: Address, passed: Address) -> None:
    """`passed` has a place for the result, with the kind that is wanted, and then the arguments."""
    if _run(tree, passed):
        return
    status = memory.call_at(record_at(tree, _HEADER).ask_python, (tree, passed), np.int64)
    if status == _ZERO_DIVISION:
        raise ZeroDivisionError("a primitive of the compiled tree divides by zero")
    if status == _OVERFLOW:
        raise OverflowError("a result in the compiled tree is too large")
    if status == _VALUE_ERROR:
        raise ValueError("a primitive of the compiled tree is outside its domain")
    if status == _WRONG_TYPE:
        raise TypeError("a value in the compiled tree, or its result, has the wrong type")
    if status == _OTHER:
        raise ArithmeticError("a primitive of the compiled tree raised an error")


@kernel
def _run(tree: Address, passed: Address) -> bool:
    """Put the machine's result in its place, if it has one that fits."""
    code = tree + _HEADER_BYTES
    on_stack = memory.stack_memory()
    leaves = memory.reserve(machine.frame_bytes(code), on_stack)
    if leaves == 0:
        return False
    n_leaves = record_at(code, machine.HEADER).n_leaves
    frame = leaves + n_leaves * VALUE_BYTES
    unknown = 0
    for k in range(n_leaves):
        value = machine.load(code + machine.HEADER_BYTES, k)
        if value[1] == kinds.ARGUMENT:
            argument = passed + (1 + int(value[0])) * VALUE_BYTES
            value = machine.load(argument, 0)
            if value[1] != FLOAT:
                whole = memory.word_at(argument)
                is_too_large = value[1] == _UNSIGNED and whole < 0
                value = boxing.whole(whole, UNKNOWN if is_too_large else value[1] & INT)
                unknown |= value[1]
        machine.store(frame, ~k, value)
    number, kind = machine.run(code, frame)
    memory.release(leaves, on_stack)
    result = record_at(passed, VALUE)
    if (kind | unknown) & UNKNOWN:
        return False
    if result.kind == FLOAT:
        result.number = number
        return True
    if kind & FLOAT > result.kind:
        return False
    memory.set_word(passed, int(number))
    return True


def _python_result(tree: Address, passed: Address) -> bytes:
    _, function, n_arguments = struct.unpack("3q", ctypes.string_at(tree, _HEADER_BYTES))
    block = ctypes.string_at(passed, (1 + n_arguments) * VALUE_BYTES)
    all_kinds = np.frombuffer(block, VALUE)["kind"].tolist()
    _, *arguments = [
        _CLASSES[kind](struct.unpack_from(_FORMATS[kind], block, k * VALUE_BYTES)[0])
        for k, kind in enumerate(all_kinds)
    ]
    result = ctypes.cast(function, ctypes.py_object).value(*arguments)
    wanted = all_kinds[0]
    converted = _CLASSES[wanted](result)
    if wanted != FLOAT and converted != result:
        raise TypeError
    if wanted == INT and converted.bit_length() >= 64:
        raise OverflowError
    return struct.pack(_FORMATS[wanted], converted, wanted)


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)  # type: ignore[untyped-decorator]
def _ask_python(tree: Address, passed: Address) -> int:
    """ctypes takes the GIL for this, on whatever thread calls it."""
    try:
        ctypes.memmove(passed, _python_result(tree, passed), VALUE_BYTES)
    except TypeError:
        return _WRONG_TYPE
    except BaseException as error:
        return next((v for k, v in _STATUSES.items() if isinstance(error, k)), _OTHER)
    return _DONE
