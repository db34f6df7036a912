"""What runs when Python calls a compiled tree.

A pure tree is first tried on the scalar machine, or handed to the vector machine. In every other
case, and whenever a machine cannot tell the result, its primitives are called one by one as
`gp.compile`'s code would call them. That is safe, since an attempt has no effects.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays import layout
from deap_neat.compiling.arrays.kernel import Plan
from deap_neat.compiling.known_objects import KNOWN, KNOWN_ADDRESS
from deap_neat.compiling.scalars import boxing, machine, programs, specialising
from deap_neat.compiling.scalars.kinds import UNKNOWN, VALUE_BYTES
from deap_neat.compiling.scope import Scope
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.cpython import NULL, Object, item
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import WORD, Address, record_at, set_word, slot_offset, word_at
from deap_neat.tracing.watch import Watch, is_current

# How a tree is run.
CALLS = 0  # its primitives are called
MIXED = 1  # likewise, and it is split into regions when it is called often or on large arrays
PURE = 2  # a machine is tried first
CACHED = 3  # on anything but numbers, it goes through the cache of subtrees

# Until then, calling the primitives from here has cost less than `gp.compile` would have.
CALLS_BEFORE_BYTECODE = 20
# Splitting costs about a tenth of this many calls.
CALLS_BEFORE_SPLITTING = 2000

# A call of a ufunc takes as long as this many elements do.
ELEMENTS_PER_CALL = 1300

HEADER = np.dtype(
    [
        ("n_arguments", np.int64),
        ("known", np.int64),  # the address of the table of known objects
        ("watch", np.int64),
        ("context", np.int64),  # the scope's, as `bind` is
        ("bind", np.int64),
        ("mode", np.int64),
        ("n_unfused", np.int64),  # counts down the elements of arrays that are left to numpy
        ("n_calls", np.int64),  # counts those that no machine has taken
        ("has_signs", np.int64),  # see `as_bytecode`
    ]
)
_pack_header = struct.Struct(f"{HEADER.itemsize // WORD}q").pack


def new_header(n_arguments: int, watch: Watch, scope: Scope, mode: int, n_unfused: int) -> bytes:
    """A HEADER, which is valid as long as the watch and the scope live."""
    context = id(scope.context)
    bind = id(scope.bind)
    return _pack_header(
        n_arguments, KNOWN_ADDRESS, watch.address, context, bind, mode, n_unfused, 0, True
    )


class Executable:
    """The part of a `Program` that kernels read."""

    __slots__ = ("bytecode", "code", "header", "plan", "scalar_code")
    header: bytes  # a HEADER
    code: bytes  # a STEP for each node
    bytecode: Callable[..., Any] | None  # a function that does what `code` does
    plan: Plan | None  # the latest that ran on its arguments as they came
    scalar_code: bytes | None  # None until it is needed; empty if there is none


_HEADER = slot_offset(Executable, "header")
_CODE = slot_offset(Executable, "code")
_BYTECODE = slot_offset(Executable, "bytecode")
_PLAN = slot_offset(Executable, "plan")
_SCALAR_CODE = slot_offset(Executable, "scalar_code")


def call(program: Object, arguments: Address, n_arguments: int, keywords: Object) -> Object:
    """The method that users call, in CPython's convention for fast calls."""
    header = record_at(cpython.data_of(word_at(program + _HEADER)), HEADER)
    bound = NULL
    if keywords != NULL or n_arguments != header.n_arguments:
        bound = cpython.vectorcall(header.bind, arguments, n_arguments, keywords)
        if bound == NULL:
            return NULL
        arguments = cpython.items_of(bound)
    result = _evaluate(program, header, arguments)
    if bound != NULL:
        cpython.discard(bound)
    return result


@helper
def _evaluate(program: Object, header: Any, arguments: Address) -> Object:
    known = record_at(header.known, KNOWN)
    if header.mode == PURE and is_current(header.watch):
        is_lowered = word_at(program + _SCALAR_CODE) != known.none
        if not (is_lowered or _n_elements(header, arguments) or _prepare(program, known.lower)):
            return NULL
        result = _on_scalars(word_at(program + _SCALAR_CODE), known, arguments)
        if result != known.not_implemented:
            return result
        if _is_time_to_fuse(header, arguments):
            result = _on_arrays(program, header, arguments)
            if result != known.not_implemented:
                return result
            cpython.discard(result)
    elif header.mode == CACHED and not _are_numbers(header, arguments):
        return cpython.call_method(program, known.through_cache, arguments, header.n_arguments)
    elif header.mode == MIXED and (
        header.n_calls >= CALLS_BEFORE_SPLITTING or _is_time_to_fuse(header, arguments)
    ):
        header.mode = CALLS
        header.n_calls = 0
        if not _prepare(program, known.split):
            return NULL
    function = _bytecode(program, header)
    if function == known.none:
        return _call_primitives(program, header, arguments)
    return function and cpython.vectorcall(function, arguments, header.n_arguments, NULL)


@helper
def _bytecode(program: Object, header: Any) -> Object:
    """Count a call, and give the bytecode for it, borrowed. None if there is none yet."""
    known = record_at(header.known, KNOWN)
    header.n_calls += 1
    if header.n_calls < CALLS_BEFORE_BYTECODE:
        return known.none  # type: ignore[no-any-return]
    is_stale = header.has_signs and not is_current(header.watch)
    if is_stale or header.n_calls == CALLS_BEFORE_BYTECODE:
        has_signs = header.has_signs and not is_stale
        if not _prepare(program, known.make_bytecode if has_signs else known.make_plain_bytecode):
            return NULL
        header.has_signs = has_signs
    return word_at(program + _BYTECODE)  # type: ignore[no-any-return]


@helper
def _prepare(program: Object, method: Object) -> bool:
    """Call a method for its effect. False if it raised."""
    result = cpython.call_method(program, method, NULL, 0)
    cpython.discard(result)
    return result != NULL


@helper
def _n_elements(header: Any, arguments: Address) -> int:
    """What a ufunc on the arguments costs. 0 if none of them is an array for the vector machine."""
    known = record_at(header.known, KNOWN)
    most = 0
    for k in range(header.n_arguments):
        argument = item(arguments, k)
        if layout.is_fusable(argument, known):
            most = max(most, ELEMENTS_PER_CALL + layout.size_of(argument))
    return most


@helper
def _is_time_to_fuse(header: Any, arguments: Address) -> bool:
    """Whether this call has arrays, and with it numpy would have had its share of elements."""
    n_elements = _n_elements(header, arguments)
    header.n_unfused = max(header.n_unfused - n_elements, 0)
    return bool(n_elements and not header.n_unfused)


@helper
def _on_arrays(program: Object, header: Any, arguments: Address) -> Object:
    """The vector machine's result, or NotImplemented. The program owns every plan that it had."""
    known = record_at(header.known, KNOWN)
    plan = word_at(program + _PLAN)
    if plan != known.none:
        result: Object = cpython.vectorcall(plan, arguments, header.n_arguments, NULL)
        if result != known.not_implemented:
            return result
        cpython.discard(result)
    return cpython.call_method(program, known.on_arrays, arguments, header.n_arguments)


@helper
def _are_numbers(header: Any, arguments: Address) -> bool:
    """Whether there are arguments, and all of them are numbers."""
    known = record_at(header.known, KNOWN)
    scratch = memory.stack_memory()
    for k in range(header.n_arguments):
        if boxing.unbox(item(arguments, k), known, scratch)[1] == UNKNOWN:
            return False
    return header.n_arguments > 0  # type: ignore[no-any-return]


@helper
def _on_scalars(scalar_code: Object, known: Any, arguments: Address) -> Object:
    """The scalar machine's result. If it has none, NotImplemented, borrowed."""
    result: Object = known.not_implemented
    if scalar_code == known.none or cpython.length_of(scalar_code) == 0:
        return result
    code = cpython.data_of(scalar_code)
    n_inputs = record_at(code, programs.HEADER).n_inputs
    on_stack = memory.stack_memory()
    inputs = memory.reserve(n_inputs * VALUE_BYTES, on_stack)
    if inputs == NULL:
        return result
    are_expected = True
    for slot in range(n_inputs):
        place = inputs + slot * VALUE_BYTES
        value = boxing.unbox(item(arguments, programs.input_at(code, slot).argument), known, place)
        programs.store(place, value)
        if not memory.likely(specialising.is_expected(code, slot, value[1])):
            if value[1] == UNKNOWN:
                break
            are_expected = False
    else:
        if not are_expected:
            specialising.specialise_for(code, inputs)
        value = machine.run(code, inputs)
        if not value[1] & UNKNOWN:
            result = boxing.box(value, known, inputs)
    memory.release(inputs, on_stack)
    return result


@helper
def _fetch(program: Object, header: Any, step: Any, arguments: Address) -> Object:
    """A terminal's value, or the function that a node calls."""
    thing: Object = step.target
    if step.action == nodes.EXPRESSION:
        return cpython.vectorcall(thing, arguments, header.n_arguments, NULL)  # type: ignore[no-any-return]
    if step.action == nodes.ARGUMENT:
        thing = item(arguments, step.target)
    elif step.action == nodes.NAME or step.action == nodes.CALL_NAME:
        thing = cpython.dict_item(header.context, step.target)
        if thing == NULL:
            name = memory.stack_memory()
            set_word(name, step.target)
            return cpython.call_method(program, record_at(header.known, KNOWN).look_up, name, 1)
    return cpython.retained(thing)


@helper
def _call_primitives(program: Object, header: Any, arguments: Address) -> Object:
    """Run the nodes in prefix order on a stack of objects, on which a function is followed by
    those of its arguments that are ready. A second stack has, for each waiting call, where its
    function lies and where its arguments will end."""
    code = word_at(program + _CODE)
    n_nodes = nodes.n_steps(code)
    on_stack = memory.stack_memory()
    bottom = memory.reserve(3 * WORD * (n_nodes + 1), on_stack)
    if bottom == NULL:
        return cpython.no_memory()  # type: ignore[no-any-return]
    top = bottom
    waiting = bottom + WORD * n_nodes
    set_word(waiting + WORD, NULL)  # under the root, a call that is never ready
    value = NULL
    for k in range(n_nodes):
        step = nodes.step_at(code, k)
        if step.action >= nodes.CALL_NAME:
            waiting += 2 * WORD
            set_word(waiting, top)
            set_word(waiting + WORD, top + WORD * (1 + step.arity))
        value = _fetch(program, header, step, arguments)
        while value != NULL:
            set_word(top, value)
            top += WORD
            if top != word_at(waiting + WORD):
                break
            function = word_at(waiting)
            arity = (top - function) // WORD - 1
            value = cpython.vectorcall(word_at(function), function + WORD, arity, NULL)
            cpython.discard_all(function, top)
            top = function
            waiting -= 2 * WORD
        if value == NULL:
            cpython.discard_all(bottom, top)
            break
    memory.release(bottom, on_stack)
    return value
