"""Choosing the variant of each call in a pure tree, from the operands of its arguments."""

from typing import Any

import numpy as np

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays.layout import ARRAY, SINGLE
from deap_neat.compiling.arrays.operands import FULL, PART, Operand, operand_in
from deap_neat.compiling.arrays.variants import CHOICE, Variants
from deap_neat.compiling.known_objects import KNOWN, KNOWN_ADDRESS
from deap_neat.compiling.scalars import boxing, kinds, machine, programs
from deap_neat.compiling.scalars.kinds import FLOAT, NUMPY, UNKNOWN, VALUE_BYTES
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.cpython import NULL, Object, item
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import WORD, Address, record_at, set_word, word_at

_CHOICE_BYTES = CHOICE.itemsize
_FAST_EXPONENTS = -1.0, 0.0, 0.5, 1.0, 2.0  # numpy does not call pow for these; the machine would
# A subtree that waits for its parent. Only a constant has a `number`.
_ENTRY = np.dtype([("operand", np.int64), ("is_constant", np.int64), ("number", np.float64)])
_ENTRY_BYTES = _ENTRY.itemsize
_RAISED = -1  # in the place of an operand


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
    operand = UNKNOWN
    for position in range(n_steps - 1, -1, -1):
        step = nodes.step_at(steps, position)
        first -= _CHOICE_BYTES
        is_constant = step.action != nodes.ARGUMENT
        number = step.number
        if step.action < nodes.CALL_NAME:
            operand = step.kind if is_constant else operand_in(signature, step.target)
            _write(first, constant_code if is_constant else step.target, operand, number)
        elif _is_on_constants(step, top):
            number, operand = _on_constants(step, top, known, end)
            first += step.arity * _CHOICE_BYTES
            _write(first, constant_code, operand, number)
        else:
            is_constant = False
            operand = _write_variant(first, step, top, variants, known, end)
            if operand == UNKNOWN:
                is_noted = cpython.give_to(unfusable, cpython.new_int(position))
                operand = _likely_result(step, top) if is_noted else _RAISED
        if operand == _RAISED:
            break
        top -= step.arity * _ENTRY_BYTES
        entry = record_at(top, _ENTRY)
        entry.operand = operand
        entry.is_constant = is_constant and operand != UNKNOWN
        entry.number = number
        top += _ENTRY_BYTES
    choices: Object = NULL
    if operand != _RAISED:
        is_fusable = operand & FULL == FULL and not cpython.length_of(unfusable)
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
    choice.needs_doubles = False
    choice.number = number


@helper
def _operand(top: Address, k: int) -> Any:
    """The _ENTRY for operand k of the present call."""
    return record_at(top - (1 + k) * _ENTRY_BYTES, _ENTRY)


@helper
def _is_on_constants(step: Any, top: Address) -> bool:
    n_constants = 0
    for k in range(step.arity):
        n_constants += _operand(top, k).is_constant
    return bool(step.action == nodes.CALL_NAME and n_constants == step.arity)


@helper
def _on_constants(step: Any, top: Address, known: Any, spare: Address) -> tuple[float, Operand]:
    """What a call on constants gives: by the scalar machine, or else by the primitive itself."""
    if step.template != NULL and step.arity * VALUE_BYTES <= memory.STACK_BYTES:
        inputs = memory.stack_memory()
        for k in range(step.arity):
            constant = _operand(top, k)
            programs.store(inputs + k * VALUE_BYTES, (constant.number, constant.operand))
        number, kind = machine.run(cpython.data_of(step.template), inputs)
        if not kind & UNKNOWN:
            return number, kind
    n_boxed = 0
    while n_boxed < step.arity:
        constant = _operand(top, n_boxed)
        place = spare + n_boxed * WORD
        set_word(place, boxing.box((constant.number, constant.operand), known, place))
        if word_at(place) == NULL:
            break
        n_boxed += 1
    value = cpython.vectorcall(step.value, spare, n_boxed, NULL) if n_boxed == step.arity else NULL
    cpython.discard_all(spare, spare + n_boxed * WORD)
    result = (0.0, _RAISED) if value == NULL else _as_constant(value, known, spare)
    cpython.discard(value)
    return result


@helper
def _as_constant(value: Object, known: Any, spare: Address) -> tuple[float, Operand]:
    """The number and the operand of what a call on constants gave."""
    if cpython.type_of(value) != known.ndarray or record_at(value, ARRAY).ndim:
        return boxing.unbox(value, known, spare)
    element = cpython.subscript(value, known.empty_tuple)
    if element == NULL:
        return 0.0, _RAISED
    number, kind = boxing.unbox(element, known, spare)
    cpython.discard(element)
    return number, kind | kinds.ARRAY if kind & NUMPY else UNKNOWN


@helper
def _write_variant(
    address: Address, step: Any, top: Address, variants: Object, known: Any, spare: Address
) -> Operand:
    """Write a call's CHOICE, and return its result. UNKNOWN if it is not to be fused."""
    if step.action != nodes.CALL_NAME:  # an ADF
        return UNKNOWN
    set_word(spare, step.value)
    for k in range(step.arity):
        set_word(spare + (1 + k) * WORD, _operand(top, k).operand)
    key = cpython.new_bytes(spare, (1 + step.arity) * WORD)
    variant = NULL if key == NULL else cpython.subscript(variants, key)
    cpython.discard(key)
    result = _RAISED if variant == NULL else UNKNOWN
    if variant != NULL and variant != known.none and not _is_faster_in_numpy(variant, step, top):
        memory.copy_words(cpython.data_of(variant), address, _CHOICE_BYTES)
        result = record_at(address, CHOICE).result
    cpython.discard(variant)
    return result


@helper
def _is_faster_in_numpy(variant: Object, step: Any, top: Address) -> bool:
    if not record_at(cpython.data_of(variant), CHOICE).has_power:
        return False
    exponent = _operand(top, step.arity - 1)
    may_be_fast = not exponent.is_constant or exponent.number in _FAST_EXPONENTS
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
