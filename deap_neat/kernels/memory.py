"""Raw memory for kernels that are given addresses instead of arrays.

Passing an array to a kernel costs more than a small tree takes to run. Whoever hands out an
address keeps its owner alive.
"""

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

_allocate = types.ExternalFunction("PyMem_RawMalloc", types.intp(types.intp))
_free = types.ExternalFunction("PyMem_RawFree", types.void(types.intp))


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


word_at = _loader(types.int64)
float_at = _loader(types.float64)
single_at = _loader(types.float32)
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
def stack_memory(_: Any) -> Any:
    """The address of STACK_BYTES that last until the function which calls this returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        memory = cgutils.alloca_once(builder, cgutils.intp_t, size=STACK_BYTES // WORD)
        return builder.ptrtoint(memory, cgutils.intp_t)

    return types.intp(), generate


@helper
def reserve(n_bytes: int, on_stack: Address) -> Address:
    """Working memory: `on_stack` if that is enough. 0 if there is no memory left."""
    return on_stack if n_bytes <= STACK_BYTES else _allocate(n_bytes)


@helper
def release(memory: Address, on_stack: Address) -> None:
    """Give back what `reserve` returned."""
    if memory != on_stack:
        _free(memory)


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
