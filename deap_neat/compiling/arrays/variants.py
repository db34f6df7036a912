"""A primitive's recipes for the vector machine: one for each combination of types of operand."""

import enum
import functools
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.compiling import nodes
from deap_neat.evaluation.machine.lowering import RecipeTable
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.tracing.explorer import Untraceable
from deap_neat.evaluation.tracing.float_library import trace_with
from deap_neat.evaluation.tracing.floats import DTYPES, FloatExplorer, Form, Number
from deap_neat.trees.vocabulary import Kind, vocabulary_of

# Without a float among their operands, other operations may overflow, give a -0 where an int has
# none, or compute in half precision.
_SAFE_WITHOUT_FLOATS = "add", "sub", "div"
#: A NODE: its code and arity, two fields that lowering does not read, and a constant's value.
pack_node = struct.Struct("ii8xd").pack
_MIN_INPUTS = 64  # a region has an input for each call below it, besides the pset's arguments


class Extent(enum.IntEnum):
    """How much of the result's shape an operand has."""

    NUMBER = 0
    NO_DIMENSIONS = 1  # an array of shape ()
    PART = 2  # an array that is broadcast
    FULL = 3


@dataclass(frozen=True, eq=False, slots=True)
class Operand:
    """All that a primitive can tell about a value without looking at its numbers. Get instances
    from `operand`: equal ones are then the same object, which makes them quick to look up."""

    type: type  # bool, int or float
    is_numpy: bool
    extent: Extent


operand = functools.cache(Operand)


class Variant(NamedTuple):
    """A primitive on certain operands, of which one at least is a full array. So is its result."""

    row: bytes  # a NODE whose code is its entry in the table of recipes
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
        has_float = any(each.form.type is float for each in operands)
        if op.startswith("bit_") or not (has_float or is_bool or op in _SAFE_WITHOUT_FLOATS):
            self.refuse("it computes with whole numbers")

    def check_assignment(self, array: Number) -> None:
        if any(array is argument for argument in self._given):
            self.refuse("it overwrites or returns an argument")

    def returned(self, value: Any) -> Number | None:
        self.check_assignment(value)
        return super().returned(value)


def _sample(given: Operand, part_shape: tuple[int, ...]) -> Any:
    if given.extent == Extent.NUMBER:
        return np.dtype(given.type).type(1) if given.is_numpy else given.type(1)
    shapes = {Extent.NO_DIMENSIONS: (), Extent.PART: part_shape, Extent.FULL: (2, 3)}
    return np.ones(shapes[given.extent], given.type)


def _result_type(function: Callable[..., Any], operands: tuple[Operand, ...]) -> type | None:
    """The type of the full array that a traced function gives, if it gives one. Such a function
    has no effects and a single path, so calls on small arrays show all about shapes and types."""
    for part_shape in (3,), (2, 1):
        try:
            with np.errstate(all="ignore"):
                result = function(*(_sample(each, part_shape) for each in operands))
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
        #: By a node and its operands, the last first. None if it has to be called on them.
        self.known: dict[tuple[Any, ...], Variant | None] = {}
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

    def add(self, key: tuple[Any, ...]) -> Variant | None:
        """Trace what `known` lacks."""
        node, *operands = key
        variant = None
        with self._lock:
            if node.action == nodes.CALL_NAME and None not in operands:
                variant = self._trace(node.value, tuple(reversed(operands)))
            if node.action == nodes.CALL_NAME:  # an ADF's node belongs to a single tree
                self.known[key] = variant
        return variant

    def _trace(self, function: Callable[..., Any], operands: tuple[Operand, ...]) -> Variant | None:
        if not any(each.extent == Extent.FULL for each in operands):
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
        return Variant(
            pack_node(code, len(operands), 0), operand(type_, True, Extent.FULL), has_power
        )


@functools.cache
def _pset_of_inputs(n_inputs: int) -> Any:
    return gp.PrimitiveSet("INPUTS", n_inputs)
