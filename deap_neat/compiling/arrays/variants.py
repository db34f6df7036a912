"""A primitive's recipes for the vector machine: one for each combination of types of operand."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import gp

from deap_neat.compiling.arrays.layout import SINGLE
from deap_neat.compiling.arrays.operands import FULL, PART, Operand
from deap_neat.compiling.scalars.kinds import ARRAY, BOOL, CLASSES, FLOAT, INT, NUMPY, UNKNOWN
from deap_neat.machine.lowering import RecipeTable
from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.float_library import trace_with
from deap_neat.tracing.floats import (
    WITHOUT_ROUNDING,
    FloatExplorer,
    Form,
    Number,
    Precision,
)
from deap_neat.trees.vocabulary import Kind, vocabulary_of

#: A node of a tree with its variant, in the layout of a NODE, of which lowering reads only `code`,
#: `arity` and a constant's `number`. `result` is an operand.
CHOICE = np.dtype(
    [
        ("code", np.int32),
        ("arity", np.int32),
        ("result", np.int32),
        ("has_power", np.int16),
        ("needs_doubles", np.int16),  # whether the machine for float32 might give other numbers
        ("number", np.float64),
    ]
)
# Without a float among their operands, other operations may overflow, give a -0 where an int has
# none, or compute in half precision.
_SAFE_WITHOUT_FLOATS = "add", "sub", "div"
_MIN_INPUTS = 64  # a region has an input for each call below it, besides the pset's arguments
_DTYPES = {
    BOOL: np.dtype(bool),
    INT: np.dtype(np.int64),
    FLOAT: np.dtype(float),
    FLOAT | SINGLE: np.dtype(np.float32),
}
_FULL_OPERANDS = {dtype: kind | NUMPY | FULL for kind, dtype in _DTYPES.items()}
_FULL_SHAPE = 2, 3


def _form_of(operand: Operand) -> Form:
    form = Form(CLASSES[operand & FLOAT], bool(operand & NUMPY), bool(operand & (ARRAY | PART)))
    return form._replace(precision=Precision.SINGLE) if operand & SINGLE else form.settled()


class _ArrayExplorer(FloatExplorer):
    """Refuses whatever the machine's doubles would not do as numpy's types do, and whatever would
    let the caller see that no array was made for a value."""

    def __init__(self, operands: tuple[Operand, ...]) -> None:
        super().__init__([float] * len(operands), on_arrays=True)
        self.forms = list(map(_form_of, operands))
        self._has_singles = any(operand & SINGLE for operand in operands)
        self._given: list[Number] = []
        self.result: Number | None = None

    def arguments(self) -> list[Number]:
        self._given = super().arguments()
        return self._given

    def symbol(self, value: Any) -> Number:
        if self._has_singles and isinstance(value, np.number) and value.dtype.itemsize < 8:
            self.refuse(f"it mixes float32 with a constant of {value.dtype}")
        return super().symbol(value)

    def check_operation(self, op: str, operands: list[Number], is_bool: bool) -> None:
        has_float = any(each.form.type is float for each in operands)
        if op.startswith("bit_") or not (has_float or is_bool or op in _SAFE_WITHOUT_FLOATS):
            self.refuse("it computes with whole numbers")

    def check_assignment(self, array: Number) -> None:
        if any(array is argument for argument in self._given):
            self.refuse("it overwrites or returns an argument")

    def returned(self, value: Any) -> Number | None:
        self.check_assignment(value)
        self.result = super().returned(value)
        return self.result


def _sample(operand: Operand, part_shape: tuple[int, ...]) -> Any:
    if not operand & (ARRAY | PART):
        return CLASSES[operand](1)
    shapes = {0: (), PART: part_shape, FULL: _FULL_SHAPE}
    return np.ones(shapes[operand & FULL], _DTYPES[operand & (FLOAT | SINGLE)])


def _result_of(function: Callable[..., Any], operands: tuple[Operand, ...]) -> Operand | None:
    """The full array that a traced function gives, if it gives one. Such a function has no effects
    and a single path, so calls on small arrays show all about shapes and types."""
    for part_shape in (3,), (2, 1):
        try:
            with np.errstate(all="ignore"):
                result = function(*(_sample(each, part_shape) for each in operands))
        except Exception:
            return None
        if type(result) is not np.ndarray or result.shape != _FULL_SHAPE:
            return None
    return _FULL_OPERANDS.get(result.dtype)


def _is_narrow(operand: Operand) -> bool:
    return bool(operand & SINGLE) or operand & FLOAT == BOOL


def _keeps_to_float32(recipe: Recipe, operands: tuple[Operand, ...]) -> bool:
    """Whether each value that is no float32 is computed from such, and goes only to be rounded."""
    if any(operand & PART and not _is_narrow(operand) for operand in operands):
        return False
    narrow = {ref for ref, each in zip(recipe.args, operands, strict=True) if _is_narrow(each)}
    for ref, step in recipe.needed(recipe.result).items():
        if step.op == "constant":
            with np.errstate(over="ignore"):
                is_narrow = float(np.float32(step.value)) == step.value or math.isnan(step.value)
        elif step.op != "to_single" and not narrow.issuperset(step.operands):
            return False
        else:
            is_narrow = step.op == "to_single" or step.op in WITHOUT_ROUNDING
        if is_narrow:
            narrow.add(ref)
    return recipe.result in narrow


class Variants(dict[bytes, bytes | None]):
    """The variants of one pset's primitives, which are traced when they are first looked up.

    A key is some words: the address of a primitive's function, which must outlive this dict, and
    its operands. A value is a CHOICE, or None if the function has to be called on such operands.

    The first `max_inputs` codes of `table` stand for a program's inputs, and `constant_code` for a
    constant.
    """

    def __init__(self, n_arguments: int) -> None:
        self.max_inputs = max(n_arguments, _MIN_INPUTS)
        self.may_use_float32 = False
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

    def __missing__(self, key: bytes) -> bytes | None:
        address, *operands = memoryview(key).cast("q")
        function = ctypes.cast(address, ctypes.py_object).value
        with self._lock:
            choice = self[key] = self._trace(function, tuple(operands))
        return choice

    def _trace(self, function: Callable[..., Any], operands: tuple[Operand, ...]) -> bytes | None:
        if UNKNOWN in operands or not any(each & FULL == FULL for each in operands):
            return None
        explorer = _ArrayExplorer(operands)
        try:
            recipe = trace_with(explorer, function).recipe
        except Untraceable:
            return None
        result = _result_of(function, operands)
        if result is None or explorer.result is None:
            return None
        if bool(result & SINGLE) != (explorer.result.form.precision == Precision.SINGLE):
            return None  # this numpy promotes in a way that the tracer does not know
        code = len(self._terminals.entries) + len(self._recipes)
        self._recipes.append(recipe)
        self._table = None
        has_power = any(step.op == "pow" for step in recipe.needed(recipe.result).values())
        needs_doubles = not (_is_narrow(result) and _keeps_to_float32(recipe, operands))
        self.may_use_float32 |= not needs_doubles and any(each & SINGLE for each in operands)
        fields = code, len(operands), result, has_power, needs_doubles, 0
        return np.array(fields, CHOICE).tobytes()


@functools.cache
def _pset_of_inputs(n_inputs: int) -> Any:
    return gp.PrimitiveSet("INPUTS", n_inputs)
