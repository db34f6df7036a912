"""Calling a pure tree on arrays: broadcasting them, and finding the plan for their types."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays import float_errors
from deap_neat.compiling.arrays.kernel import run_plan
from deap_neat.compiling.arrays.planning import Plan, operand_of, plan
from deap_neat.compiling.arrays.variants import Operand, Variants
from deap_neat.compiling.nodes import Node
from deap_neat.kernels.jit import Array

Function = Callable[..., Any]
#: Given the positions of the calls that cannot be fused, it makes a function that fuses the rest.
Splitter = Callable[[list[int]], Function | None]


class FusedTree:
    """A pure tree, with a plan for each combination of types that it has been called on."""

    __slots__ = ("_latest", "_plans", "_split", "_tree", "_used", "_variants")

    def __init__(self, tree: Sequence[Node], variants: Variants, split: Splitter) -> None:
        self._split = split
        self._tree = tree
        self._variants = variants
        self._used = list({node.target: None for node in tree if node.action == nodes.ARGUMENT})
        self._plans: dict[tuple[Operand | None, ...], Plan | Function | None] = {}
        self._latest: Plan | None = None  # that ran on its arguments as they came

    def run(self, arguments: tuple[Any, ...]) -> Any:
        """The result, or NotImplemented if the primitives have to be called."""
        if not float_errors.are_harmless():
            return NotImplemented
        if self._latest is not None:
            code, dtype, model = self._latest
            array = arguments[model]
            if type(array) is np.ndarray:
                out = (
                    np.empty(len(array), dtype) if array.ndim == 1 else np.empty_like(array, dtype)
                )
                if run_plan(id(code), id(arguments), id(out)):
                    return out
        return self._run_afresh(arguments)

    def _run_afresh(self, arguments: tuple[Any, ...]) -> Any:
        used = [arguments[number] for number in self._used]
        shapes = {each.shape for each in used if type(each) is np.ndarray}
        try:
            shape = next(iter(shapes)) if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            return NotImplemented
        if not shape:
            return NotImplemented
        operands = tuple([operand_of(each, shape) for each in used])
        if operands not in self._plans:
            found = plan(self._tree, dict(zip(self._used, operands, strict=True)), self._variants)
            self._plans[operands] = self._split(found) if isinstance(found, list) else found
        way = self._plans[operands]
        if not isinstance(way, Plan):
            return NotImplemented if way is None else way(*arguments)
        out = np.empty_like(arguments[way.model], way.dtype)
        if run_plan(id(way.code), id(arguments), id(out)):
            self._latest = way
            return out
        return self._run_on_copies(way, arguments, shape)

    def _run_on_copies(self, way: Plan, arguments: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
        """Broadcast the arrays, and put them in the order in which numpy would make a result."""
        arrays: dict[int, Array] = {
            number: arguments[number]
            for number in self._used
            if type(arguments[number]) is np.ndarray
        }
        full = [array for array in arrays.values() if array.shape == shape]
        is_fortran = all(abs(array.strides[0]) < abs(array.strides[-1]) for array in full)
        out = np.empty(shape, way.dtype, order="F" if is_fortran else "C")
        lined_up = list(arguments)
        for number, array in arrays.items():
            broadcast = array if array.shape == shape else np.broadcast_to(array, shape)
            lined_up[number] = np.asarray(broadcast, order="F" if is_fortran else "C")
        copies = tuple(lined_up)
        return out if run_plan(id(way.code), id(copies), id(out)) else NotImplemented
