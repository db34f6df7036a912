"""A primitive's instructions for the scalar machine, found by tracing it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from deap_neat.compiling.scalars import kinds
from deap_neat.compiling.scalars.library import OUR_WRAPPERS, scalar_library
from deap_neat.compiling.scalars.operations import Op
from deap_neat.compiling.scalars.symbols import NUMBERS, ScalarExplorer
from deap_neat.evaluation.tracing.bindings import Binding, kept_until_changed
from deap_neat.evaluation.tracing.sandbox import Sandbox

_N_OPERANDS = 4
_UNKNOWN = kinds.pack_value(0, kinds.UNKNOWN)


class Template(NamedTuple):
    """Its operands count from the primitive's arguments, through its constants, to its steps."""

    constants: tuple[bytes, ...]  # as VALUEs
    steps: tuple[tuple[int, ...], ...]  # an operation and its four operands
    result: int
    optional_arguments: tuple[int, ...]  # the result may be known even if these are not
    bindings: list[Binding]  # the variables that the primitive reads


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
    return _template(explorer, value.ref, sandbox.bindings)


def _template(explorer: ScalarExplorer, result: int, bindings: list[Binding]) -> Template:
    recipe = explorer.recipe
    needed = recipe.needed(result)
    constants = {ref: step.value for ref, step in needed.items() if step.op == "constant"}
    steps = {ref: step for ref, step in needed.items() if ref not in constants}
    position = {ref: k for k, ref in enumerate([*recipe.args, *constants, *steps])}

    def row(op: str, operands: tuple[int, ...]) -> tuple[int, ...]:
        padding = operands[:1] * (_N_OPERANDS - len(operands))
        return Op[op].value, *(position[ref] for ref in operands + padding)

    known = explorer.known_with(result)
    return Template(
        constants=tuple(kinds.packed(value) or _UNKNOWN for value in constants.values()),
        steps=tuple(row(step.op, step.operands) for step in steps.values()),
        result=position[result],
        optional_arguments=tuple(k for k, ref in enumerate(recipe.args) if ref not in known),
        bindings=bindings,
    )
