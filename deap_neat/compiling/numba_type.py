"""Compiled trees as arguments of numba functions.

All trees of a pset have one numba type, so a simulator is compiled once. A value of that type is
the address of a program for the scalar machine, and calling it runs the machine. In the rare case
that the machine cannot tell the result, it takes the GIL and asks Python.
"""

import ctypes
import functools
import inspect
import struct
import types as python_types
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, errors, typing
from numba.extending import NativeValue, lower_builtin, models, register_model, typeof_impl, unbox

from deap_neat.compiling.program import Program, program_of
from deap_neat.compiling.scalars.kinds import (
    BOOL,
    EXACT_INTS,
    FLOAT,
    INT,
    NUMPY,
    UNKNOWN,
    VALUE,
    VALUE_BYTES,
)
from deap_neat.compiling.scalars.lowering import lower, obstacle
from deap_neat.compiling.scalars.specialising import specialise_alike
from deap_neat.kernels import memory
from deap_neat.kernels.jit import source_stamp
from deap_neat.kernels.memory import STACK_BYTES, WORD, Address, record_at
from deap_neat.trees.vocabulary import Pset

# A tree in memory is a _HEADER, a program for floats, and one for any numbers, which starts at the
# offset `general`. `function` is the address of a Python object.
_FIELDS = "general", "ask_python", "function", "n_arguments"
_HEADER = np.dtype([(name, np.int64) for name in _FIELDS])
_HEADER_BYTES = _HEADER.itemsize
_header = struct.Struct(f"{len(_FIELDS)}q")
_WORD = cgutils.intp_t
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
    def of(cls, program: Program, pset: Pset) -> "NativeTree":
        """Raises TypeError if the scalar machine cannot run the program."""
        on_floats = lower(program.code, program.n_arguments)
        if not on_floats:
            raise TypeError(f"this tree cannot run inside numba: {obstacle(program.tree)}")
        general = bytes(memoryview(on_floats))  # a copy, since specialising changes it
        specialise_alike(id(on_floats), FLOAT)
        for kind in BOOL, FLOAT:  # and so for INT, whose bits lie between
            specialise_alike(id(general), kind)
        function = program.compiled_tree
        start = _HEADER_BYTES + len(on_floats)
        header = _header.pack(start, _ASK_PYTHON, id(function), program.n_arguments)
        tree = cls(header + on_floats + general)
        tree.function = function
        tree.type = _tree_type(tuple(pset.arguments), {bool: BOOL, int: INT}.get(pset.ret, FLOAT))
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


_tree_type = functools.cache(TreeType)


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
    tree = cgutils.create_struct_proxy(tree_type)(context, builder, value=args[0]).address
    arguments = list(zip(args[1:], map(_kind_of, argument_types), strict=True))
    wanted = tree_type.result_kind
    number, is_usable = _run_machine(builder, tree, arguments, wanted)
    word = builder.bitcast(number, _WORD) if wanted == FLOAT else builder.fptosi(number, _WORD)
    result = cgutils.alloca_once_value(builder, word)
    with builder.if_then(builder.not_(is_usable), likely=False):
        passed = _new_values(builder, [(_WORD(0), wanted), *arguments], 0)
        addresses = [tree, builder.ptrtoint(passed, _WORD)]
        context.compile_internal(
            builder, _ask_or_raise, types.void(types.intp, types.intp), addresses
        )
        builder.store(builder.load(passed), result)
    if wanted == BOOL:
        return cgutils.is_not_null(builder, builder.load(result))
    return builder.bitcast(builder.load(result), context.get_value_type(signature.return_type))


def _new_values(builder: Any, values: list[tuple[Any, int]], min_bytes: int) -> Any:
    """A pointer to stack memory that starts with the bits and the kind of each value."""
    size = max(len(values) * VALUE_BYTES, min_bytes) // WORD
    words = cgutils.alloca_once(builder, _WORD, size=size)
    for k, (value, kind) in enumerate(values):
        is_bit = value.type == cgutils.bool_t
        bits = builder.zext(value, _WORD) if is_bit else builder.bitcast(value, _WORD)
        builder.store(bits, builder.gep(words, [_WORD(2 * k)]))
        builder.store(_WORD(kind), builder.gep(words, [_WORD(2 * k + 1)]))
    return words


def _run_machine(
    builder: Any, tree: Any, arguments: list[tuple[Any, int]], wanted: int
) -> tuple[Any, Any]:
    """The number of the machine's result, and whether that is known and of a kind that fits. This
    is LLVM code, because a simulator then takes least time to compile."""
    double = ir.DoubleType()
    is_usable = cgutils.true_bit
    inputs = []
    for value, kind in arguments:
        if kind != FLOAT:
            value = (builder.sitofp if kind == INT else builder.uitofp)(value, double)
            for sign, relation in (1, "<"), (-1, ">"):
                is_exact = builder.fcmp_ordered(relation, value, double(sign * EXACT_INTS))
                is_usable = builder.and_(is_usable, is_exact)
        inputs.append((value, kind & ~NUMPY))
    frame = _new_values(builder, inputs, STACK_BYTES)

    def first_word(address: Any) -> Any:
        return builder.load(builder.inttoptr(address, _WORD.as_pointer()))

    are_floats = all(kind == FLOAT for _, kind in arguments)
    code = builder.add(tree, _WORD(_HEADER_BYTES) if are_floats else first_word(tree))
    prototype = ir.FunctionType(_WORD, [_WORD, frame.type])
    kind = builder.call(builder.inttoptr(first_word(code), prototype.as_pointer()), [code, frame])
    unfit = builder.and_(kind, _WORD(UNKNOWN | FLOAT & ~wanted))
    is_usable = builder.and_(is_usable, cgutils.is_null(builder, unfit))
    return builder.bitcast(builder.load(frame), double), is_usable


def _ask_or_raise(tree: Address, passed: Address) -> None:
    """`passed` has a place for the result, with the kind that is wanted, and then the arguments."""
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


def _python_result(tree: Address, passed: Address) -> bytes:
    *_, function, n_arguments = _header.unpack(ctypes.string_at(tree, _HEADER_BYTES))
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


_ASK_PYTHON = ctypes.cast(_ask_python, ctypes.c_void_p).value
