"""Calling a compiled primitive on Python's own ints, for the trees in which floats would not do."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.evaluation.rows_or_columns import Way
from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.tracing.float_library import Trace

Function = Callable[..., Any]

# Any int from 2 overflows a float under a larger exponent. Python would go on to compute all its
# digits, which takes for ever in a tower of powers.
_MAX_EXPONENT = sys.float_info.max_exp


def on_exact_ints(function: Function, trace: Trace, way: Way) -> Function:
    """The traced function, as one of a row of Python's numbers that loses no digit of an int."""
    if way == "columns" or (trace.sandbox.uses_numpy and not trace.sandbox.has_handlers):
        function = _on_objects(function, way, trace.sandbox.has_handlers)
    recipe = trace.recipe
    for step in recipe.needed(recipe.result).values():
        if step.op == "pow":
            function = _without_towers(function, recipe, *step.operands)
    return function


def _on_objects(function: Function, way: Way, has_handlers: bool) -> Function:
    """numpy's own ints wrap around, but on arrays of objects it uses Python's operators. Functions
    such as `numpy.sin` refuse those, and get floats. So does code that might catch the refusal."""

    def call(*row: Any) -> Any:
        if not has_handlers:
            with contextlib.suppress(Exception):
                return _only(function(*(np.array([number], object) for number in row)))
        floats = [number if type(number) is bool else float(number) for number in row]
        if way == "rows":
            return function(*floats)
        return _only(function(*(np.array([number]) for number in floats)))

    return call


def _only(result: Any) -> Any:
    return np.asarray(result).item()


def _without_towers(function: Function, recipe: Recipe, base: Ref, exponent: Ref) -> Function:
    """Pass floats where this power may be too large for a float, so that it overflows at once."""
    sources = {ref for step in recipe.needed(exponent).values() for ref in step.operands}
    positions = [k for k, ref in enumerate(recipe.args) if ref in sources or ref == exponent]

    def call(*row: Any) -> Any:
        floats = [float(number) for number in row]
        may_grow = base not in recipe.args or abs(row[recipe.args.index(base)]) > 1
        is_huge = may_grow and any(abs(row[k]) > _MAX_EXPONENT for k in positions)
        return function(*(floats if is_huge else row))

    return call
