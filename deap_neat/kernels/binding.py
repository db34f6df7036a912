"""Calling a kernel many times with the same arrays, at the least cost.

Most of a short call's time goes to its arguments: finding their types, and *unboxing* each array
into the structure that compiled code reads. Here both are done once.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import NativeValue, models, register_model, unbox

from deap_neat.kernels.memory import WORD

Result = TypeVar("Result")


def bound(kernel: Callable[..., Result], *fixed: Any, n_integers: int) -> Callable[..., Result]:
    """A kernel of this package, with its first arguments fixed. The others must be `n_integers`
    ints. The arrays of a fixed named tuple cost nothing after the first call."""
    if numba.config.DISABLE_JIT:
        return functools.partial(kernel, *fixed)
    fixed_types, arguments = zip(*map(_as_argument, fixed), strict=True)
    compiled = kernel.compile((*fixed_types, *[types.int64] * n_integers))  # type: ignore[attr-defined]
    return functools.partial(compiled, *arguments)


class _KeptType(types.NamedTuple):  # type: ignore[misc]
    """The type of a named tuple that is passed as a `_Kept`. Inside the kernel it is the tuple."""


register_model(_KeptType)(models.TupleModel)


class _Kept(NamedTuple):
    """A named tuple, with room to keep its unboxed form."""

    boxed: Any
    address: int  # of the memory
    memory: Any  # a word that says whether the tuple has been unboxed, and then the result


def _as_argument(value: Any) -> tuple[Any, Any]:
    """The type that a kernel is compiled for, and what it is passed."""
    type_ = numba.typeof(value)
    if not isinstance(type_, types.NamedTuple):
        return type_, value
    memory = np.zeros(WORD + _unboxed_bytes(type_), np.uint8)
    return _KeptType(type_.types, type(value)), _Kept(value, memory.ctypes.data, memory)


@functools.cache
def _unboxed_bytes(type_: types.NamedTuple) -> int:
    context = cpu_target.target_context
    return int(context.get_abi_sizeof(context.get_value_type(type_)))


@unbox(_KeptType)  # type: ignore[untyped-decorator]
def _unbox_once(type_: _KeptType, kept: Any, c: Any) -> NativeValue:
    """Write the code that unboxes the tuple in the first call, and loads the result in later ones.

    That code runs with the GIL. Our kernels count no references, so the unboxed form stays valid
    for as long as the tuple lives.
    """
    builder = c.builder

    def field(name: str) -> Any:
        return c.pyapi.tuple_getitem(kept, _Kept._fields.index(name))

    address = c.pyapi.long_as_voidptr(field("address"))
    is_unboxed = builder.bitcast(address, cgutils.bool_t.as_pointer())
    pointer_type = c.context.get_value_type(type_).as_pointer()
    unboxed = cgutils.pointer_add(builder, address, WORD, pointer_type)
    with builder.if_then(builder.not_(builder.load(is_unboxed)), likely=False):
        native = c.unbox(types.NamedTuple(type_.types, type_.instance_class), field("boxed"))
        builder.store(native.value, unboxed)
        builder.store(builder.not_(native.is_error), is_unboxed)
    return NativeValue(builder.load(unboxed), is_error=builder.not_(builder.load(is_unboxed)))
