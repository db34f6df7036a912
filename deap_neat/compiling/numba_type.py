"""Compiled trees as arguments of numba functions.

All trees of a pset have one numba type, so a simulator is compiled once. A value of that type is
the address of a program for the scalar machine, and calling it runs the machine. In the rare case
that the machine cannot tell the result, it takes the GIL and asks Python.
"""

import functools
import inspect
import struct
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, errors, typing
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from deap_neat.compiling.linking import Tree
from deap_neat.compiling.machine_scope import machine_obstacle
from deap_neat.compiling.numba_fallback import UNSIGNED, Fallback, write_final_check, write_raising
from deap_neat.compiling.recording import Recorder
from deap_neat.kernels import memory
from deap_neat.kernels.c_function import address_of
from deap_neat.kernels.jit import source_stamp
from deap_neat.kernels.memory import STACK_BYTES, WORD, Address
from deap_neat.native.callbacks import call_python
from deap_neat.scalar_machine.kinds import BOOL, EXACT_INTS, FLOAT, INT, NUMPY, UNKNOWN, VALUE_BYTES
from deap_neat.scalar_machine.specialising import specialise_alike

# A tree in memory is a header, a program for floats, and one for any numbers. The header has the
# offset of the second program, and the address of the tree's `Fallback`.
_GENERAL, _FALLBACK = range(2)
_header = struct.Struct("2q")
# What stands before a program whose calls are counted. Like a program, it starts with the address
# of the function that runs it.
_COUNTING = np.dtype([("machine", np.int64), ("countdown", np.int64)])
_COUNTING_BYTES = _COUNTING.itemsize
_WORD = cgutils.intp_t
_NUMBA_TYPES = {
    BOOL: types.boolean,
    INT: types.int64,
    UNSIGNED: types.uint64,
    FLOAT: types.float64,
}


class NativeTree(bytes):
    """A tree for numba. It keeps alive what its header has the address of."""

    fallback: Fallback
    type: TreeType

    @classmethod
    def of(cls, tree: Tree, result_type: Any, recorder: Recorder | None) -> NativeTree:
        """Raises TypeError if the scalar machine cannot run the tree."""
        n_arguments = len(tree.scope.arguments)
        on_floats = tree.lower(n_arguments)
        general = tree.lower(n_arguments)
        if on_floats is None or general is None:
            raise TypeError(
                f"this tree cannot run inside numba: {machine_obstacle() or tree.obstacle}"
            )
        specialise_alike(on_floats.address, FLOAT)
        for kind in BOOL, FLOAT:  # and so for INT, whose bits lie between
            specialise_alike(general.address, kind)
        programs = [on_floats.memory.tobytes(), general.memory.tobytes()]
        if recorder:
            programs = [_counting(each, recorder) for each in programs]
        fallback = Fallback(tree, n_arguments, recorder)
        header = _header.pack(_header.size + len(programs[0]), id(fallback))
        native = cls(b"".join([header, *programs]))
        native.fallback = fallback
        result_kind = {bool: BOOL, int: INT}.get(result_type, FLOAT)
        native.type = _tree_type(tuple(tree.scope.arguments), result_kind)
        return native


def _counting(program: bytes, recorder: Recorder) -> bytes:
    """A program whose result is unknown whenever the recorder wants a call. The caller then turns
    to the `Fallback`, which notes that."""
    return struct.pack("2q", _address_of_counting(), recorder.countdown_address) + program


def _count_and_run(code: Address, inputs: Address) -> int:
    countdown = memory.record_at(code, _COUNTING).countdown
    memory.set_word(countdown, memory.word_at(countdown) - 1)
    if memory.word_at(countdown) < 0:
        return UNKNOWN
    program = code + _COUNTING_BYTES
    return int(memory.call_at(memory.word_at(program), (program, inputs), np.int64))


@functools.cache
def _address_of_counting() -> Address:
    return address_of(_count_and_run)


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
        return UNSIGNED if type_ == types.uint64 else INT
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


@unbox(TreeType)  # type: ignore[untyped-decorator]
def _unbox(type_: TreeType, function: Any, c: Any) -> Any:
    """The value owns a reference to the `NativeTree` that the function made when numba asked for
    its type."""
    value = cgutils.create_struct_proxy(type_)(c.context, c.builder)
    native = c.pyapi.object_getattr_string(function, "_native")
    data = c.pyapi.bytes_as_string(native)
    value.owner = c.pyapi.nrt_meminfo_new_from_pyobject(data, native)
    value.address = address = c.builder.ptrtoint(data, _WORD)
    c.pyapi.decref(native)

    def clean_up() -> None:
        fallback = c.builder.inttoptr(_word_at(c.builder, address, _FALLBACK), c.pyapi.pyobj)
        write_final_check(c.pyapi, c.builder, fallback)

    return NativeValue(value._getvalue(), cleanup=clean_up)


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
        fallback = _word_at(builder, tree, _FALLBACK)
        status = call_python(context, builder, fallback, builder.ptrtoint(passed, _WORD))
        write_raising(context, builder, status)
        builder.store(builder.load(passed), result)
    if wanted == BOOL:
        return cgutils.is_not_null(builder, builder.load(result))
    return builder.bitcast(builder.load(result), context.get_value_type(signature.return_type))


def _word_at(builder: Any, address: Any, index: int) -> Any:
    return builder.load(builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [_WORD(index)]))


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
    are_floats = all(kind == FLOAT for _, kind in arguments)
    code = builder.add(
        tree, _WORD(_header.size) if are_floats else _word_at(builder, tree, _GENERAL)
    )
    prototype = ir.FunctionType(_WORD, [_WORD, frame.type])
    machine = builder.inttoptr(_word_at(builder, code, 0), prototype.as_pointer())
    kind = builder.call(machine, [code, frame])
    unfit = builder.and_(kind, _WORD(UNKNOWN | FLOAT & ~wanted))
    is_usable = builder.and_(is_usable, cgutils.is_null(builder, unfit))
    return builder.bitcast(builder.load(frame), double), is_usable
