"""Choosing the variant of each call in a pure tree, from the operands of its arguments."""

from typing import Any

import numpy as np

from deap_neat.compiling import cpython, memory, nodes
from deap_neat.compiling.arrays.layout import ARRAY, SINGLE
from deap_neat.compiling.arrays.operands import FULL, PART, Operand, operand_in
from deap_neat.compiling.arrays.variants import CHOICE, Variants
from deap_neat.compiling.cpython import NULL, Object, item
from deap_neat.compiling.known_objects import KNOWN, KNOWN_ADDRESS
from deap_neat.compiling.memory import WORD, Address, record_at, set_word
from deap_neat.compiling.scalars import boxing, kinds
from deap_neat.compiling.scalars.kinds import FLOAT, NUMPY, UNKNOWN
from deap_neat.kernels.jit import helper

_CHOICE_BYTES = CHOICE.itemsize
_FAST_EXPONENTS = -1.0, 0.0, 0.5, 1.0, 2.0  # numpy does not call pow for these; the machine would
# A subtree that waits for its parent. `value` is a reference to a constant's object, or else NULL.
_ENTRY = np.dtype([("operand", np.int64), ("value", np.int64), ("number", np.float64)])
_ENTRY_BYTES = _ENTRY.itemsize


def choose(steps: bytes, signature: bytes, variants: Variants) -> bytes | list[int]:
    """A CHOICE for each of the packed nodes; or else the positions of the calls that cannot be
    fused, if there are any.

    A call on constants is made now, so that its result has the very type that it would, and becomes
    one constant. So this raises what that call raises.
    """
    unfusable: list[int] = []
    choices: bytes = cpython.built_in(_choose)(
        steps, signature, variants, unfusable, variants.constant_code, KNOWN_ADDRESS
    )
    return choices or unfusable


def _choose(steps: Object, given: Address, n_given: int, keywords: Object) -> Object:
    """Returns no choices if there is no full array to compute. The tree is read backwards, so a
    call finds its first operand on top of the stack. The choices are written backwards too."""
    signature = item(given, 0)
    variants = item(given, 1)
    unfusable = item(given, 2)
    constant_code = cpython.small_int(item(given, 3))
    known = record_at(cpython.small_int(item(given, 4)), KNOWN)
    n_steps = nodes.n_steps(steps)
    on_stack = memory.stack_memory()
    bottom = memory.reserve(n_steps * (_ENTRY_BYTES + _CHOICE_BYTES + WORD), on_stack)
    if bottom == NULL:
        return cpython.no_memory()  # type: ignore[no-any-return]
    top = bottom
    end = bottom + n_steps * (_ENTRY_BYTES + _CHOICE_BYTES)  # after which come spare words
    first = end
    is_fusable = True
    has_raised = False
    for position in range(n_steps - 1, -1, -1):
        step = nodes.step_at(steps, position)
        first -= _CHOICE_BYTES
        value = NULL
        if step.action == nodes.ARGUMENT:
            _write(first, step.target, operand_in(signature, step.target), 0.0)
        elif step.action < nodes.CALL_NAME:
            value = cpython.retained(step.value)
            _write(first, constant_code, step.kind, step.number)
        elif _is_on_constants(step, top):
            value = _call_on_constants(step, top, end)
            has_raised = value == NULL
            if has_raised:
                break
            first += step.arity * _CHOICE_BYTES
            number, operand = _as_constant(value, known, end)
            _write(first, constant_code, operand, number)
        else:
            variant = _look_up(step, top, variants, known, end)
            has_raised = variant == NULL
            if has_raised:
                break
            if variant == known.none or _is_faster_in_numpy(variant, step, top):
                _write(first, constant_code, _likely_result(step, top), 0.0)
                is_fusable = False
                has_raised = not cpython.give_to(unfusable, cpython.new_int(position))
            else:
                memory.copy_words(cpython.data_of(variant), first, _CHOICE_BYTES)
            cpython.discard(variant)
        top = _pop(top, top - step.arity * _ENTRY_BYTES)
        entry = record_at(top, _ENTRY)
        entry.operand = record_at(first, CHOICE).result
        entry.number = record_at(first, CHOICE).number
        entry.value = value
        top += _ENTRY_BYTES
        if has_raised:
            break
    _pop(top, bottom)
    choices: Object = NULL
    if not has_raised:
        is_fusable = is_fusable and record_at(first, CHOICE).result & FULL == FULL
        choices = cpython.new_bytes(first, end - first if is_fusable else 0)
    memory.release(bottom, on_stack)
    return choices


@helper
def _write(address: Address, code: int, result: Operand, number: float) -> None:
    """The CHOICE for a leaf."""
    choice = record_at(address, CHOICE)
    choice.code = code
    choice.arity = 0
    choice.result = result
    choice.number = number


@helper
def _operand(top: Address, k: int) -> Any:
    """The _ENTRY for operand k of the present call."""
    return record_at(top - (1 + k) * _ENTRY_BYTES, _ENTRY)


@helper
def _pop(top: Address, new_top: Address) -> Address:
    while top > new_top:
        top -= _ENTRY_BYTES
        cpython.discard(record_at(top, _ENTRY).value)
    return top


@helper
def _is_on_constants(step: Any, top: Address) -> bool:
    n_constants = 0
    for k in range(step.arity):
        n_constants += _operand(top, k).value != NULL
    return bool(step.action == nodes.CALL_NAME and n_constants == step.arity)


@helper
def _call_on_constants(step: Any, top: Address, spare: Address) -> Object:
    for k in range(step.arity):
        set_word(spare + k * WORD, _operand(top, k).value)
    return cpython.vectorcall(step.value, spare, step.arity, NULL)  # type: ignore[no-any-return]


@helper
def _as_constant(value: Object, known: Any, spare: Address) -> tuple[float, Operand]:
    """The number and the operand of what a call on constants gave."""
    if cpython.type_of(value) != known.ndarray or record_at(value, ARRAY).ndim:
        return boxing.unbox(value, known, spare)
    element = cpython.subscript(value, known.empty_tuple)
    if element == NULL:
        cpython.clear_error()
        return 0.0, UNKNOWN
    number, kind = boxing.unbox(element, known, spare)
    cpython.discard(element)
    return number, kind | kinds.ARRAY if kind & NUMPY else UNKNOWN


@helper
def _look_up(step: Any, top: Address, variants: Object, known: Any, spare: Address) -> Object:
    """The call's variant, or None. An ADF has none."""
    if step.action != nodes.CALL_NAME:
        return cpython.retained(known.none)
    set_word(spare, step.value)
    for k in range(step.arity):
        set_word(spare + (1 + k) * WORD, _operand(top, k).operand)
    key = cpython.new_bytes(spare, (1 + step.arity) * WORD)
    if key == NULL:
        return NULL
    variant: Object = cpython.subscript(variants, key)
    cpython.discard(key)
    return variant


@helper
def _is_faster_in_numpy(variant: Object, step: Any, top: Address) -> bool:
    if not record_at(cpython.data_of(variant), CHOICE).has_power:
        return False
    exponent = _operand(top, step.arity - 1)
    may_be_fast = exponent.value == NULL or exponent.number in _FAST_EXPONENTS
    return bool(may_be_fast and not exponent.operand & PART)


@helper
def _likely_result(step: Any, top: Address) -> Operand:
    """What a call that is not fused will probably give. The region above it checks that."""
    result = FLOAT | NUMPY
    for k in range(step.arity):
        operand = _operand(top, k).operand
        if operand & result & PART:  # two parts may make a whole
            result |= FULL
        result |= operand & (FULL | SINGLE | UNKNOWN)
    return UNKNOWN if result & UNKNOWN else result
