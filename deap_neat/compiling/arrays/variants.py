"""A primitive's recipes for the vector machine: one for each combination of types of operand."""

import enum
import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.evaluation.machine.lowering import RecipeTable
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.tracing.explorer import Untraceable
from deap_neat.evaluation.tracing.float_library import trace_with
from deap_neat.evaluation.tracing.floats import DTYPES, FloatExplorer, Form, Number
from deap_neat.trees.vocabulary import Kind, vocabulary_of

# Without a float among their operands, other operations may overflow, give a -0 where an int has
# none, or compute in half precision.
_SAFE_WITHOUT_FLOATS = "add", "sub", "div"
_MIN_INPUTS = 64  # a region has an input for each call below it, besides the pset's arguments


class Extent(enum.IntEnum):
    """How much of the result's shape an operand has."""

    NUMBER = 0
    NO_DIMENSIONS = 1  # an array of shape ()
    PART = 2  # an array that is broadcast
    FULL = 3


class Operand(NamedTuple):
    """All that a primitive can tell about a value without looking at its numbers."""

    type: type  # bool, int or float
    is_numpy: bool
    extent: Extent


class Variant(NamedTuple):
    """A primitive on certain operands, of which one at least is a full array. So is its result."""

    code: int  # its entry in the table of recipes
    result: Operand
    has_power: bool


class _ArrayExplorer(FloatExplorer):
    """Refuses whatever the machine's doubles would not do as numpy's types do, and whatever would
    let the caller see that no array was made for a value."""

    def __init__(self, operands: tuple[Operand, ...]) -> None:
        super().__init__([float] * len(operands), on_arrays=True)
        self.forms = [Form(o.type, o.is_numpy, o.extent > Extent.NUMBER) for o in operands]
        self._given: list[Number] = []

    def arguments(self) -> list[Number]:
        self._given = super().arguments()
        return self._given

    def check_operation(self, op: str, operands: list[Number], is_bool: bool) -> None:
        has_float = any(operand.form.type is float for operand in operands)
        if op.startswith("bit_") or not (has_float or is_bool or op in _SAFE_WITHOUT_FLOATS):
            self.refuse("it computes with whole numbers")

    def check_assignment(self, array: Number) -> None:
        if any(array is argument for argument in self._given):
            self.refuse("it overwrites or returns an argument")

    def returned(self, value: Any) -> Number | None:
        self.check_assignment(value)
        return super().returned(value)


def _sample(operand: Operand, part_shape: tuple[int, ...]) -> Any:
    if operand.extent == Extent.NUMBER:
        return np.dtype(operand.type).type(1) if operand.is_numpy else operand.type(1)
    shapes = {Extent.NO_DIMENSIONS: (), Extent.PART: part_shape, Extent.FULL: (2, 3)}
    return np.ones(shapes[operand.extent], operand.type)


def _result_type(function: Callable[..., Any], operands: tuple[Operand, ...]) -> type | None:
    """The type of the full array that a traced function gives, if it gives one. Such a function
    has no effects and a single path, so calls on small arrays show all about shapes and types."""
    for part_shape in (3,), (2, 1):
        try:
            with np.errstate(all="ignore"):
                result = function(*(_sample(operand, part_shape) for operand in operands))
        except Exception:
            return None
        if type(result) is not np.ndarray or result.shape != (2, 3):
            return None
    return DTYPES.get(result.dtype)


class Variants:
    """The variants of one pset's primitives, which are traced when they are first needed.

    The first `max_inputs` codes of `table` stand for a program's inputs, and `constant_code` for a
    constant.
    """

    def __init__(self, n_arguments: int) -> None:
        self.max_inputs = max(n_arguments, _MIN_INPUTS)
        self._known: dict[tuple[int, tuple[Operand, ...]], Variant | None] = {}
        self._recipes: list[Recipe] = []
        self._table: RecipeTable | None = None
        self._lock = threading.Lock()

    @functools.cached_property
    def _terminals(self) -> Any:
        return vocabulary_of(_pset_of_inputs(self.max_inputs))

    @functools.cached_property
    def constant_code(self) -> int:
        return [entry.kind for entry in self._terminals.entries].index(Kind.LITERAL)

    @property
    def table(self) -> RecipeTable:
        with self._lock:
            if self._table is None:
                recipes = [None] * len(self._terminals.entries) + self._recipes
                table = RecipeTable.of(recipes, True, functools.partial(np.array, dtype=float))
                self._table = table.with_terminals(self._terminals)
            return self._table

    def find(self, function: Callable[..., Any], operands: tuple[Operand, ...]) -> Variant | None:
        """None if the function has to be called on such operands. The scope keeps it alive."""
        key = id(function), operands
        try:
            return self._known[key]
        except KeyError:
            with self._lock:
                return self._known.setdefault(key, self._trace(function, operands))

    def _trace(self, function: Callable[..., Any], operands: tuple[Operand, ...]) -> Variant | None:
        if not any(operand.extent == Extent.FULL for operand in operands):
            return None
        try:
            recipe = trace_with(_ArrayExplorer(operands), function).recipe
        except Untraceable:
            return None
        type_ = _result_type(function, operands)
        if type_ is None:
            return None
        code = len(self._terminals.entries) + len(self._recipes)
        self._recipes.append(recipe)
        self._table = None
        has_power = any(step.op == "pow" for step in recipe.needed(recipe.result).values())
        return Variant(code, Operand(type_, True, Extent.FULL), has_power)


@functools.cache
def _pset_of_inputs(n_inputs: int) -> Any:
    return gp.PrimitiveSet("INPUTS", n_inputs)
