"""All that a primitive can tell about a value without looking at its numbers, as one small int.

An *operand* is a kind of the scalar machine, with further bits for an array that has dimensions.
UNKNOWN stands for a value that the vector machine cannot read.

A *signature* describes the arguments of a call, in words: the number of the *model*, which is an
argument that has the result's shape, and then each argument's operand.
"""

from typing import Any

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays import layout
from deap_neat.compiling.arrays.layout import ARRAY
from deap_neat.compiling.known_objects import KNOWN, KNOWN_ADDRESS
from deap_neat.compiling.scalars import boxing
from deap_neat.compiling.scalars.kinds import NUMPY
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.cpython import NULL, Object, item
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import WORD, Address, record_at, set_word

Operand = int

PART = 32  # an array that is broadcast to the result's shape
FULL = PART | 64  # an array that has that shape
UNREAD = -1  # in a signature: an argument that the tree does not read
_NO_MODEL = -1


def signature_of(steps: bytes, arguments: tuple[Any, ...]) -> bytes | None:
    """The signature for packed nodes. None if they read no array that the machine can."""
    signature: bytes | None = cpython.built_in(_signature_of)(steps, KNOWN_ADDRESS, *arguments)
    return signature


@helper
def model_of(signature: Object) -> int:
    return item(cpython.data_of(signature), 0)


@helper
def n_arguments_in(signature: Object) -> int:
    return cpython.length_of(signature) // WORD - 1


@helper
def operand_in(signature: Object, number: int) -> Operand:
    return item(cpython.data_of(signature), 1 + number)


@helper
def operand_of(thing: Object, model: Object, known: Any, scratch: Address) -> Operand:
    """What an argument is to a result of the model's shape. `scratch` is a spare word."""
    if not layout.is_fusable(thing, known):
        return boxing.unbox(thing, known, scratch)[1]
    extent = FULL if layout.have_one_shape(thing, model) else PART
    return layout.element_kind(thing, known) | NUMPY | extent


def _signature_of(steps: Object, given: Address, n_given: int, keywords: Object) -> Object:
    known = record_at(cpython.small_int(item(given, 0)), KNOWN)
    arguments = given + WORD
    model = _find_model(steps, arguments, known)
    if model == _NO_MODEL:
        return cpython.retained(known.none)
    signature: Object = cpython.new_bytes(NULL, n_given * WORD)
    if signature == NULL:
        return NULL
    set_word(cpython.data_of(signature), model)
    operands = cpython.data_of(signature) + WORD
    for number in range(n_given - 1):
        set_word(operands + number * WORD, UNREAD)
    scratch = memory.stack_memory()
    for position in range(nodes.n_steps(steps)):
        step = nodes.step_at(steps, position)
        if step.action == nodes.ARGUMENT:
            argument = item(arguments, step.target)
            operand = operand_of(argument, item(arguments, model), known, scratch)
            set_word(operands + step.target * WORD, operand)
    return signature


@helper
def _find_model(steps: Object, arguments: Address, known: Any) -> int:
    """Of the arrays that are read, the one with the most dimensions, and then the most elements."""
    model = _NO_MODEL
    largest = 0, 0
    for position in range(nodes.n_steps(steps)):
        step = nodes.step_at(steps, position)
        if step.action != nodes.ARGUMENT:
            continue
        argument = item(arguments, step.target)
        if layout.is_fusable(argument, known):
            extent = int(record_at(argument, ARRAY).ndim), layout.size_of(argument)
            if extent > largest:
                largest = extent
                model = step.target
    return model
