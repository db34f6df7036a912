"""A primitive's instructions for the scalar machine, found by tracing it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling.scalars import kinds, machine
from deap_neat.compiling.scalars.handlers import END
from deap_neat.compiling.scalars.library import OUR_WRAPPERS, scalar_library
from deap_neat.compiling.scalars.operations import opcode
from deap_neat.compiling.scalars.programs import HEADER, INPUT, INSTRUCTION, N_OPERANDS, NO_KINDS
from deap_neat.compiling.scalars.symbols import NUMBERS, ScalarExplorer
from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.tracing.bindings import Binding, kept_until_changed
from deap_neat.tracing.sandbox import Sandbox


class Template(NamedTuple):
    """A primitive as a program, and the variables that it reads."""

    code: bytes
    bindings: list[Binding]


@kept_until_changed
def template_of(function: Callable[..., Any], arity: int, /) -> Template:
    """Trace a primitive. Raises `Untraceable` if it cannot run on the scalar machine."""
    explorer = ScalarExplorer(arity)

    def call_wrapped(wrapper: Any, *args: Any) -> Any:
        numbers = [explorer.symbol(each).required(NUMBERS) for each in args]
        return sandbox.function(wrapper.__wrapped__)(*numbers)

    ours = {wrapper: functools.partial(call_wrapped, wrapper) for wrapper in OUR_WRAPPERS}
    sandbox: Sandbox = Sandbox(explorer, scalar_library(explorer) | ours)
    value = explorer.explore(sandbox.function(function)).value
    if value is None:
        explorer.refuse("it always raises an error")
    return Template(_program(explorer.recipe, value.ref), sandbox.bindings)


def _program(recipe: Recipe, result: Ref) -> bytes:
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
    header = np.array((machine.address(), *sizes), HEADER)
    parts = header, inputs, np.array(values, kinds.VALUE), np.array(rows, INSTRUCTION)
    return b"".join(part.tobytes() for part in parts)
