"""Raw memory for kernels that are given addresses instead of arrays.

Passing an array to a kernel costs more than a small tree takes to run. Whoever hands out an
address keeps its owner alive.
"""

import ctypes
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.kernels.jit import helper

Address = int
WORD = 8  # bytes
#: A kernel takes working memory up to this size from the stack, and more from the heap.
STACK_BYTES = 4096

allocate = types.ExternalFunction("PyMem_RawMalloc", types.intp(types.intp))
free = types.ExternalFunction("PyMem_RawFree", types.void(types.intp))


def _loader(type_: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = builder.inttoptr(args[0], context.get_value_type(type_).as_pointer())
            return builder.load(pointer, align=1)

        return type_(types.intp), generate

    return load


def _storer(type_: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def store(_: Any, address: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

        return types.void(types.intp, type_), generate

    return store


byte_at = _loader(types.uint8)
word_at = _loader(types.int64)
float_at = _loader(types.float64)
single_at = _loader(types.float32)
set_byte = _storer(types.uint8)
set_word = _storer(types.int64)
set_single = _storer(types.float32)
set_float = _storer(types.float64)


@intrinsic  # type: ignore[untyped-decorator]
def record_at(_: Any, address: Any, dtype: Any) -> Any:
    """The record of a structured dtype that lies at the address. Its fields may be assigned to."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(dtype.dtype))

    return dtype.dtype(types.intp, dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def table_at(_: Any, address: Any, n_rows: Any, n_columns: Any, element: Any) -> Any:
    """The C-ordered matrix at the address. `element` is a numpy scalar type."""
    type_ = types.Array(element.instance_type, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(type_)(context, builder)
        size = cgutils.intp_t(type_.dtype.bitwidth // 8)
        data = builder.inttoptr(args[0], array.data.type)
        strides = builder.mul(size, args[2]), size
        context.populate_array(
            array, data=data, shape=args[1:3], strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    return type_(types.intp, types.intp, types.intp, element), generate


@intrinsic  # type: ignore[untyped-decorator]
def stack_memory(_: Any) -> Any:
    """The address of STACK_BYTES that last until the function which calls this returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        memory = cgutils.alloca_once(builder, cgutils.intp_t, size=STACK_BYTES // WORD)
        return builder.ptrtoint(memory, cgutils.intp_t)

    return types.intp(), generate


@helper
def reserve(n_bytes: int, on_stack: Address) -> Address:
    """Working memory: `on_stack` if that is enough. 0 if there is no memory left."""
    return on_stack if n_bytes <= STACK_BYTES else allocate(n_bytes)


@helper
def release(memory: Address, on_stack: Address) -> None:
    """Give back what `reserve` returned."""
    if memory != on_stack:
        free(memory)


@helper
def copy_words(source: Address, target: Address, n_bytes: int) -> None:
    """For a few words, which do not overlap."""
    offset = 0
    while offset < n_bytes:
        set_word(target + offset, word_at(source + offset))
        offset = opaque(offset + WORD)


@intrinsic  # type: ignore[untyped-decorator]
def call_at(_: Any, address: Any, arguments: Any, result: Any) -> Any:
    """Call the C function at the address on a tuple of numbers. `result` is a numpy scalar type,
    or None."""
    returns = types.void if result is types.none else result.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[1])
        native = ir.VoidType() if result is types.none else context.get_value_type(returns)
        prototype = ir.FunctionType(native, [value.type for value in values])
        value = builder.call(builder.inttoptr(args[0], prototype.as_pointer()), values)
        return None if result is types.none else value

    return returns(types.intp, arguments, result), generate


@intrinsic  # type: ignore[untyped-decorator]
def likely(_: Any, condition: Any) -> Any:
    """The condition, with a hint that the code for it should come first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bit = ir.IntType(1)
        prototype = ir.FunctionType(bit, [bit, bit])
        expect = cgutils.get_or_insert_function(builder.module, prototype, "llvm.expect.i1")
        return builder.call(expect, [args[0], bit(1)])

    return types.boolean(types.boolean), generate


@intrinsic  # type: ignore[untyped-decorator]
def opaque(_: Any, word: Any) -> Any:
    """The word, of which LLVM then knows nothing. This keeps a loop of a few turns from being
    vectorised, which would take longer to set up than to run."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prototype = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t])
        return builder.asm(prototype, "", "=r,0", args, side_effect=False)

    return types.intp(types.intp), generate


def offset_of(word: int, thing: object) -> int:
    """Where in an object's own memory a word lies, such as the address of something it holds."""
    words = (ctypes.c_int64 * (type(thing).__basicsize__ // WORD)).from_address(id(thing))
    return list(words).index(word) * WORD


def slot_offset(class_: type, name: str) -> int:
    """Where in the memory of a class's instances one of its `__slots__` lies."""
    sample: object = object.__new__(class_)
    setattr(sample, name, name)
    return offset_of(id(name), sample)
