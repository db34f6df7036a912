"""A primitive's instructions for the scalar machine, found by tracing it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling.scalars import kinds
from deap_neat.compiling.scalars.library import OUR_WRAPPERS, scalar_library
from deap_neat.compiling.scalars.machine import HEADER, INSTRUCTION, MASK_BITS
from deap_neat.compiling.scalars.operations import opcode
from deap_neat.compiling.scalars.symbols import NUMBERS, ScalarExplorer
from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.tracing.bindings import Binding, kept_until_changed
from deap_neat.evaluation.tracing.sandbox import Sandbox

_N_OPERANDS = 4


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
    return Template(_program(explorer, value.ref), sandbox.bindings)


def _program(explorer: ScalarExplorer, result: Ref) -> bytes:
    recipe = explorer.recipe
    leaves = {ref: kinds.pack_value(k, kinds.ARGUMENT) for k, ref in enumerate(recipe.args)}
    steps = {}
    for ref, step in recipe.needed(result).items():
        if step.op != "constant":
            steps[ref] = step
        elif step.value is None:
            leaves[ref] = kinds.pack_value(0, kinds.UNKNOWN)
        else:
            leaves[ref] = kinds.pack_value(step.value, kinds.kind_of(step.value))
    slots = {ref: ~k for k, ref in enumerate(leaves)} | {ref: k for k, ref in enumerate(steps)}
    rows = []
    for step in steps.values():
        padding = step.operands[:1] * (_N_OPERANDS - len(step.operands))
        rows.append(
            (opcode(step.op), *(slots[ref] * kinds.VALUE_BYTES for ref in step.operands + padding))
        )
    known = explorer.known_with(result)
    mask = sum(1 << k for k, ref in enumerate(recipe.args[:MASK_BITS]) if ref in known)
    header = np.array((len(leaves), len(steps), slots[result], mask), HEADER)
    return b"".join([header.tobytes(), *leaves.values(), np.array(rows, INSTRUCTION).tobytes()])
