"""Choosing a program's handlers for the kinds that its inputs have had so far.

What is known of a value's kind is a pair of masks: the bits that it surely has, and those that it
may have. Of an unknown value, only the bit UNKNOWN counts.
"""

import numpy as np

from deap_neat.kernels import memory
from deap_neat.kernels.jit import gil_kernel, helper
from deap_neat.kernels.memory import WORD, Address, record_at, set_word, word_at
from deap_neat.scalar_machine import programs
from deap_neat.scalar_machine.handlers import ALONE, ANY_KIND, JOINED, NEITHER, NO_HANDLER, A, B
from deap_neat.scalar_machine.kinds import (
    ARRAY,
    FLOAT,
    INHERITED,
    INT,
    NUMPY,
    SINGLE,
    UNKNOWN,
    VALUE_BYTES,
)
from deap_neat.scalar_machine.operations import OPERATIONS, Rule

Kinds = tuple[int, int]

_ANY_BIT = INHERITED | ARRAY
_RULES = np.array([operation.rule for operation in OPERATIONS.values()], np.int8)


@helper
def is_expected(code: Address, slot: int, kind: int) -> bool:
    """Whether the handlers were chosen for an input of this kind."""
    expected = programs.input_at(code, slot)
    return not (expected.surely & ~kind) | (kind & ~expected.maybe)


@gil_kernel
def specialise_alike(code: Address, kind: int) -> None:
    """Like `specialise_for`, with one kind for all inputs."""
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
        kind = _sole_kind(_one_of(a, b) if rule == Rule.EXTREME else _promoted(a, b))
        previous = (header.n_leaves + position - 1) * VALUE_BYTES if position else -1
        held = A if each.a == previous else B if each.b == previous else NEITHER
        each.handler = ALONE[each.op, kind, held]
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
    """A float32 may be widened. Casting the other operand to one may fail."""
    surely = (a[0] | b[0]) & INHERITED & ~SINGLE
    maybe = (a[1] | b[1]) & INHERITED
    return surely, maybe | UNKNOWN if maybe & SINGLE else maybe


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
    if rule == Rule.ARITHMETIC:
        return both if _sole_kind(both) == FLOAT else (surely | INT, maybe | INT | UNKNOWN)
    if rule == Rule.DIVISION or rule == Rule.DIVISION_OR or rule == Rule.DIVISION_IF:
        quotient = surely | FLOAT, maybe | FLOAT | UNKNOWN
        never_raises = rule == Rule.DIVISION_OR and surely & NUMPY != 0
        return quotient if rule == Rule.DIVISION or never_raises else _one_of(quotient, d)
    if rule == Rule.EXTREME:
        return _depending_on(_one_of(a, b), both)
    if rule == Rule.COMPARISON:
        return surely & NUMPY, maybe & (NUMPY | UNKNOWN)
    if rule == Rule.SELECTION:
        return _depending_on(_one_of(b, c), a)
    if rule == Rule.COMPARED_SELECTION:
        return _depending_on(_one_of(c, d), both)
    if rule == Rule.RESCUE:
        return _one_of(a, c)
    if rule == Rule.AFTER:
        return _depending_on(a, b)
    if rule == Rule.LIBM:
        return FLOAT, FLOAT | UNKNOWN
    return 0, _ANY_BIT
