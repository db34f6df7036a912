"""A program of the scalar machine as a Python callable, with a function to fall back on.

Whenever the machine cannot tell the result, the fallback is called. That is safe, since an attempt
has no effects.
"""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.kernels import memory
from deap_neat.kernels.c_function import address_of
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import Address, record_at, word_at
from deap_neat.native import boxing, cpython, layout
from deap_neat.native.cpython import NULL, Object, item
from deap_neat.native.layout import PARTIAL_FUNCTION
from deap_neat.native.watch import NativeWatch, is_current
from deap_neat.scalar_machine import interpreter, programs, specialising
from deap_neat.scalar_machine.kinds import FLOAT, UNKNOWN, VALUE_BYTES
from deap_neat.scalar_machine.programs import Program

Function = Callable[..., Any]

# All but the first field are addresses.
_FIELDS = "n_arguments", "program", "watch", "bind", "fallback", "known"
_CALL = np.dtype([(name, np.int64) for name in _FIELDS])
_pack_call = struct.Struct(f"{len(_FIELDS)}q").pack
_NO_RESULT = -1  # in the place of an object
_COUNT_MASK = 2**63 - 1  # CPython keeps a flag in the top bit of the number of arguments


class _Call(bytes):
    """A _CALL record, which keeps alive all that it has the addresses of."""

    program: Program
    watch: NativeWatch
    bind: Function
    fallback: Function

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """For what gets past `_call`, as a partial's own `__call__` does."""
        return self.fallback(*self.bind(*args, **keywords))


def take_calls(
    partial: functools.partial[Any],
    n_arguments: int,
    program: Program,
    watch: NativeWatch,
    bind: Function,
    fallback: Function,
) -> None:
    """From now on, calling the partial runs the program, for as long as the watch holds.

    `bind` takes the arguments of a call that has keywords, and returns them as a tuple, in order.
    For a wrong call it raises.
    """
    addresses = program.address, watch.address, id(bind), id(fallback), boxing.KNOWN_ADDRESS
    call = _Call(_pack_call(n_arguments, *addresses))
    call.program = program
    call.watch = watch
    call.bind = bind
    call.fallback = fallback
    entry = _address_of_call()
    functools.partial.__setstate__(partial, (call, (), None, vars(partial)))  # type: ignore[attr-defined]
    layout.set_fast_call(partial, entry)


@functools.cache
def _address_of_call() -> Address:
    return address_of(_call)


def _call(partial: Object, arguments: Address, flagged_count: int, keywords: Object) -> Object:
    """Takes a call of a partial whose function is a `_Call`, by CPython's vectorcall protocol."""
    call = record_at(cpython.data_of(word_at(partial + PARTIAL_FUNCTION)), _CALL)
    n_arguments = flagged_count & _COUNT_MASK
    bound = NULL
    if keywords != NULL or n_arguments != call.n_arguments:
        bound = cpython.vectorcall(call.bind, arguments, n_arguments, keywords)
        if bound == NULL:
            return NULL
        arguments = cpython.items_of(bound)
    result = _NO_RESULT
    if is_current(call.watch):
        result = _run(call.program, record_at(call.known, boxing.KNOWN), arguments)
    if result == _NO_RESULT:
        result = cpython.vectorcall(call.fallback, arguments, call.n_arguments, NULL)
    if bound != NULL:
        cpython.discard(bound)
    return result


@helper
def _run(code: Address, known: Any, arguments: Address) -> Object:
    """The scalar machine's result, or _NO_RESULT."""
    n_inputs = record_at(code, programs.HEADER).n_inputs
    on_stack = memory.stack_memory()
    inputs = memory.reserve(n_inputs * VALUE_BYTES, on_stack)
    result = _NO_RESULT
    if inputs != NULL and _load_inputs(code, known, arguments, inputs):
        number, kind = interpreter.run(code, inputs)
        # Python's NaNs are told apart by identity, as in `result is numpy.nan`.
        if not (kind & UNKNOWN or (kind == FLOAT and math.isnan(number))):
            result = boxing.box((number, kind), known, inputs)
    memory.release(inputs, on_stack)
    return result


@helper
def _load_inputs(code: Address, known: Any, arguments: Address, inputs: Address) -> bool:
    """Fill in the inputs, and fit the program to their kinds. False if one is not a number."""
    are_expected = True
    for slot in range(record_at(code, programs.HEADER).n_inputs):
        place = inputs + slot * VALUE_BYTES
        argument = item(arguments, programs.input_at(code, slot).argument)
        number, kind = boxing.unbox(argument, known, place)
        programs.store(place, (number, kind))
        if not memory.likely(specialising.is_expected(code, slot, kind)):
            if kind == UNKNOWN:
                return False
            are_expected = False
    if not are_expected:
        specialising.specialise_for(code, inputs)
    return True
