"""Tracing a function of floats, or of arrays of them, into a recipe for the vector machine."""

from collections.abc import Callable
from typing import Any, NamedTuple

from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.bindings import Binding, kept_until_changed
from deap_neat.tracing.floats import FloatExplorer
from deap_neat.tracing.math_library import math_library
from deap_neat.tracing.numpy_library import numpy_library
from deap_neat.tracing.sandbox import Sandbox

Function = Callable[..., Any]


class Trace(NamedTuple):
    """A function's recipe, which must not be modified, and what the function reached for."""

    recipe: Recipe
    sandbox: Sandbox

    @property
    def bindings(self) -> list[Binding]:
        return self.sandbox.bindings


def trace_with(explorer: FloatExplorer, function: Function) -> Trace:
    """Run the function on the explorer's symbols. Raises `Untraceable` if it cannot be."""
    sandbox = Sandbox(explorer, math_library(explorer) | numpy_library(explorer))
    return Trace(explorer.finish(explorer.explore(sandbox.function(function))), sandbox)


@kept_until_changed
def trace_on(function: Function, types: tuple[type, ...], on_arrays: bool, /) -> Trace:
    """The trace of a call on Python's numbers, or on arrays, of these declared types."""
    return trace_with(FloatExplorer(types, on_arrays), function)
