"""Calling a pure tree on arrays: finding the plan for their types, and broadcasting them."""

from typing import Any

import numpy as np

from deap_neat.compiling.arrays.choosing import choose
from deap_neat.compiling.arrays.kernel import Plan
from deap_neat.compiling.arrays.operands import PART, UNREAD
from deap_neat.compiling.arrays.planning import Planner


def plan_for(steps: bytes, signature: bytes, planner: Planner) -> Plan | list[int]:
    """The plan for packed nodes; or else the positions of the calls that cannot be fused."""
    try:
        choices = choose(steps, signature, planner.variants)
    except Exception:  # from a call on constants, which will raise it again in its turn
        return []
    return choices if isinstance(choices, list) else planner.plan(choices, signature)


def run_on_copies(plan: Plan, signature: bytes, arguments: tuple[Any, ...]) -> Any:
    """Broadcast the arrays, and put them in the order in which numpy would make a result."""
    model, *operands = memoryview(signature).cast("q")
    shape = arguments[model].shape
    numbers = [k for k, operand in enumerate(operands) if operand != UNREAD and operand & PART]
    full = [arguments[number] for number in numbers if arguments[number].shape == shape]
    is_fortran = all(abs(array.strides[0]) < abs(array.strides[-1]) for array in full)
    lined_up = list(arguments)
    for number in numbers:
        try:
            broadcast = np.broadcast_to(arguments[number], shape)
        except ValueError:  # the result is larger than the model, or there is none
            return NotImplemented
        lined_up[number] = np.asarray(broadcast, order="F" if is_fortran else "C")
    return plan(*lined_up)
