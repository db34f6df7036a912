"""Choosing a program's handlers for the kinds that its inputs have had so far.

What is known of a value's kind is a pair of masks: the bits that it surely has, and those that it
may have. Of an unknown value, only the bit UNKNOWN counts.
"""

import numpy as np

from deap_neat.compiling.scalars import programs
from deap_neat.compiling.scalars.handlers import ANY_KIND, JOINED, NEITHER, NO_HANDLER, SINGLE, A, B
from deap_neat.compiling.scalars.kinds import (
    ARRAY,
    FLOAT,
    INHERITED,
    INT,
    NUMPY,
    UNKNOWN,
    VALUE_BYTES,
)
from deap_neat.compiling.scalars.operations import OPERATIONS
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.cpython import Object
from deap_neat.kernels.jit import gil_kernel, helper
from deap_neat.kernels.memory import WORD, Address, record_at, set_word, word_at

Kinds = tuple[int, int]

_ANY_BIT = INHERITED | ARRAY
# How the kinds of an operation's result follow from those of its operands.
_OTHER, _ARITHMETIC, _DIVISION, _DIVISION_OR, _DIVISION_IF, _EXTREME = range(6)
_COMPARISON, _SELECTION, _COMPARED_SELECTION, _RESCUE, _AFTER, _LIBM = range(6, 12)
_MEMBERS = {
    _ARITHMETIC: "add sub mul neg abs",
    _DIVISION: "div",
    _DIVISION_OR: "div_or",
    _DIVISION_IF: "div_if",
    _EXTREME: "least greatest",
    _COMPARISON: "lt le eq ne",
    _SELECTION: "select",
    _COMPARED_SELECTION: "if_lt if_le",
    _RESCUE: "rescue",
    _AFTER: "after",
    _LIBM: "libm_unary libm_binary",
}
_BY_NAME = {name: rule for rule, names in _MEMBERS.items() for name in names.split()}
_RULES = np.array([_BY_NAME.get(name, _OTHER) for name in OPERATIONS], np.int8)


@helper
def is_expected(code: Address, slot: int, kind: int) -> bool:
    """Whether the handlers were chosen for an input of this kind."""
    expected = programs.input_at(code, slot)
    return not (expected.surely & ~kind) | (kind & ~expected.maybe)


@gil_kernel
def specialise_alike(program: Object, kind: int) -> None:
    """Like `specialise_for`, with one kind for all inputs."""
    code = cpython.data_of(program)
    for slot in range(record_at(code, programs.HEADER).n_inputs):
        _expect(code, slot, kind)
    _specialise(code)


@gil_kernel
def specialise_for(code: Address, inputs: Address) -> None:
    """Choose the handlers for the kinds of these VALUEs, and for all that the inputs have had.
    The program must not be running."""
    for slot in range(record_at(code, programs.HEADER).n_inputs):
        _expect(code, slot, programs.load(inputs + slot * VALUE_BYTES)[1])
    _specialise(code)


@helper
def _expect(code: Address, slot: int, kind: int) -> None:
    expected = programs.input_at(code, slot)
    expected.surely &= kind
    expected.maybe |= kind


@gil_kernel
def _specialise(code: Address) -> None:
    """If memory has run out, the program gets the general handlers."""
    header = record_at(code, programs.HEADER)
    on_stack = memory.stack_memory()
    frame = memory.reserve(programs.n_slots(code) * VALUE_BYTES, on_stack)
    for position in range(header.n_instructions):
        instruction = programs.instruction_at(code, position)
        instruction.handler = instruction.op
    if frame:
        _choose_handlers(code, frame)
        memory.release(frame, on_stack)


@helper
def _choose_handlers(code: Address, frame: Address) -> None:
    """`frame` gets the Kinds of each slot."""
    header = record_at(code, programs.HEADER)
    for slot in range(header.n_leaves):
        if slot < header.n_inputs:
            expected = programs.input_at(code, slot)
            _set_kinds(frame, slot, (np.int64(expected.surely), np.int64(expected.maybe)))  # type: ignore[arg-type]
        else:
            kind = programs.load(programs.leaf_address(code, slot))[1]
            _set_kinds(frame, slot, (kind, kind))
    waiting = NO_HANDLER  # the previous instruction's handler, unless that is joined already
    for position in range(header.n_instructions):
        each = programs.instruction_at(code, position)
        rule = _RULES[each.op]
        a = _kinds_at(frame + each.a)
        b = _kinds_at(frame + each.b)
        kind = _sole_kind(_one_of(a, b) if rule == _EXTREME else _promoted(a, b))
        previous = (header.n_leaves + position - 1) * VALUE_BYTES if position else -1
        held = A if each.a == previous else B if each.b == previous else NEITHER
        each.handler = SINGLE[each.op, kind, held]
        if waiting != NO_HANDLER and JOINED[waiting, each.handler] != NO_HANDLER:
            programs.instruction_at(code, position - 1).handler = JOINED[waiting, each.handler]
            waiting = NO_HANDLER
        else:
            waiting = each.handler
        surely, maybe = _result(rule, a, b, _kinds_at(frame + each.c), _kinds_at(frame + each.d))
        known = maybe & ~UNKNOWN if each.is_required else maybe
        _set_kinds(frame, header.n_leaves + position, (surely, known))


@helper
def _kinds_at(address: Address) -> Kinds:
    return word_at(address), word_at(address + WORD)


@helper
def _set_kinds(frame: Address, slot: int, kinds: Kinds) -> None:
    set_word(frame + slot * VALUE_BYTES, kinds[0] & _ANY_BIT)
    set_word(frame + slot * VALUE_BYTES + WORD, kinds[1] & _ANY_BIT)


@helper
def _sole_kind(kinds: Kinds) -> int:
    """ANY_KIND if there may be several, or the value may be unknown."""
    return min(kinds[1], ANY_KIND) if kinds[0] == kinds[1] else ANY_KIND


@helper
def _promoted(a: Kinds, b: Kinds) -> Kinds:
    return (a[0] | b[0]) & INHERITED, (a[1] | b[1]) & INHERITED


@helper
def _one_of(a: Kinds, b: Kinds) -> Kinds:
    return a[0] & b[0], a[1] | b[1]


@helper
def _depending_on(kinds: Kinds, other: Kinds) -> Kinds:
    return kinds[0], kinds[1] | other[1] & UNKNOWN


@helper
def _result(rule: int, a: Kinds, b: Kinds, c: Kinds, d: Kinds) -> Kinds:
    """The kinds of an operation's result. Only arithmetic on Python's floats never fails."""
    both = _promoted(a, b)
    surely, maybe = both
    if rule == _ARITHMETIC:
        return both if _sole_kind(both) == FLOAT else (surely | INT, maybe | INT | UNKNOWN)
    if rule in (_DIVISION, _DIVISION_OR, _DIVISION_IF):
        quotient = surely | FLOAT, maybe | FLOAT | UNKNOWN
        never_raises = rule == _DIVISION_OR and surely & NUMPY != 0
        return quotient if rule == _DIVISION or never_raises else _one_of(quotient, d)
    if rule == _EXTREME:
        return _one_of(a, b)
    if rule == _COMPARISON:
        return surely & NUMPY, maybe & (NUMPY | UNKNOWN)
    if rule == _SELECTION:
        return _depending_on(_one_of(b, c), a)
    if rule == _COMPARED_SELECTION:
        return _depending_on(_one_of(c, d), both)
    if rule == _RESCUE:
        return _one_of(a, c)
    if rule == _AFTER:
        return _depending_on(a, b)
    if rule == _LIBM:
        return FLOAT, FLOAT | UNKNOWN
    return 0, _ANY_BIT
