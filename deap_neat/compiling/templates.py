"""A primitive's instructions for the scalar machine, found by tracing it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.scalar_machine import kinds
from deap_neat.scalar_machine.handlers import END
from deap_neat.scalar_machine.operations import opcode
from deap_neat.scalar_machine.programs import (
    HEADER,
    INPUT,
    INSTRUCTION,
    N_OPERANDS,
    NO_KINDS,
    Program,
)
from deap_neat.tracing.bindings import Binding
from deap_neat.tracing.sandbox import Sandbox
from deap_neat.tracing.scalar_library import SCALAR_LIBRARY
from deap_neat.tracing.scalar_symbols import ScalarExplorer

_NEVER_RUN = 0  # in the place of the machine's address: a template is only ever inlined


class Template(NamedTuple):
    """A primitive as a program, and the variables that it reads."""

    program: Program
    bindings: list[Binding]


def template_of(function: Callable[..., Any], arity: int) -> Template:
    """Trace a primitive. Raises `Untraceable` if it cannot run on the scalar machine."""
    explorer = ScalarExplorer(arity)
    sandbox = Sandbox(explorer, SCALAR_LIBRARY)
    value = explorer.explore(sandbox.function(function)).value
    if value is None:
        explorer.refuse("it always raises an error")
    return Template(_program(explorer.recipe, value.ref), sandbox.bindings)


def _program(recipe: Recipe, result: Ref) -> Program:
    """With the general handlers, and an input for each argument."""
    inputs = np.array([(k, *NO_KINDS) for k in range(len(recipe.args))], INPUT)
    needed = recipe.needed(result)
    constants = {ref: step.value for ref, step in needed.items() if step.op == "constant"}
    steps = {ref: step for ref, step in needed.items() if ref not in constants}
    order = [*recipe.args, *constants, *steps]
    offsets = {ref: slot * kinds.VALUE_BYTES for slot, ref in enumerate(order)}
    values = [
        (0, kinds.UNKNOWN) if value is None else (value, kinds.kind_of(value))
        for value in constants.values()
    ]

    def instruction(op: int, operands: tuple[Ref, ...]) -> tuple[int, ...]:
        padded = operands + operands[:1] * (N_OPERANDS - len(operands))
        return op, *(offsets[ref] for ref in padded), op, False

    rows = [instruction(opcode(step.op), step.operands) for step in steps.values()]
    rows.append(instruction(END, (result,)))
    sizes = len(inputs), len(inputs) + len(values), len(steps)
    header = np.array((_NEVER_RUN, *sizes), HEADER)
    parts = header, inputs, np.array(values, kinds.VALUE), np.array(rows, INSTRUCTION)
    memory = np.frombuffer(b"".join(part.tobytes() for part in parts), np.uint8)
    return Program(memory, memory.ctypes.data)
