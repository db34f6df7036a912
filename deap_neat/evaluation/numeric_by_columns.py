"""Running a numeric tree in Python, node by node on whole columns.

A compiled primitive runs as numpy's form of its recipe, so that it takes columns even if its own
code does not. Any other is called, on columns or on each row of them.
"""

import contextvars
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.numeric_by_rows import without_towers
from deap_neat.evaluation.numeric_primitives import NumericPrimitives, Types
from deap_neat.evaluation.plain_trees import PlainTrees
from deap_neat.evaluation.python_calls import Primitive, as_floats, first_difference, is_column
from deap_neat.evaluation.rows import Rows
from deap_neat.kernels.jit import Array
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.variants import Variant
from deap_neat.tracing.forms import Holder, form_of
from deap_neat.tracing.vector_traces import Trace
from deap_neat.trees.forest import Forest


class NeedsRows(Exception):
    """Only the tree's own function on each row can tell what types its values have."""


class _Value(NamedTuple):
    """What a subtree gives."""

    data: Any  # an array, or a number that stands for all rows
    types: Types | None  # None for those that no recipe takes, such as float16


@dataclasses.dataclass
class _Run:
    """What the calls of one individual share."""

    rows: Rows
    failed: Array
    #: Whether a call that cannot be sure of its arguments' types is to raise `NeedsRows`.
    is_strict: bool


_run: contextvars.ContextVar[_Run] = contextvars.ContextVar("run")


@functools.cache
def _numpy_form(op: str) -> Callable[..., Any]:
    names = "abc"[: FLOAT_OPERATIONS[op].arity]
    source = f"lambda {', '.join(names)}: {FLOAT_OPERATIONS[op].numpy.format(*names)}"
    function: Callable[..., Any] = eval(source, {"np": np, "math": math})
    return function


def _follow(recipe: Recipe, arguments: Sequence[Any]) -> tuple[Any, Any]:
    """A recipe's result, and its failure flag."""
    values = [np.float64(0), *map(as_floats, arguments)]
    known = dict(enumerate(values))
    for ref, step in recipe.needed(recipe.result, recipe.failed).items():
        if step.op == "constant":
            known[ref] = np.float64(step.value)
        else:
            known[ref] = _numpy_form(step.op)(*(known[operand] for operand in step.operands))
    return known[recipe.result], known[recipe.failed]


class _Call:
    """Stands in for a primitive. It takes and gives `_Value`s, and takes constants as they are."""

    def __init__(self, primitives: NumericPrimitives, code: int) -> None:
        self._primitives = primitives
        self._code = code
        self._choice = primitives.choices[code]
        self._is_traced = isinstance(primitives.trace(code), Trace)
        own = self._choice.primitive
        guarded = without_towers(own.function, primitives.trace(code))
        self._primitive = Primitive(own.name, guarded, own.types) if self._is_traced else own

    def __call__(self, *operands: Any) -> _Value:
        run = _run.get()
        values = list(map(_as_value, operands))
        arguments = [value.data for value in values]
        types = tuple(value.types for value in values)
        on_columns = self._primitives.goes_by_columns(self._code)
        if self._is_traced and None not in types:
            variant = self._primitives.variant(self._code, types)
            if variant.recipe and _is_faithful(variant, on_columns):
                with np.errstate(all="ignore"):
                    result, failed = _follow(variant.recipe, arguments)
                    run.failed |= failed != 0
                    return _converted(result, variant.result)
        if run.is_strict and not all(each and len(each.forms) == 1 for each in types):
            raise NeedsRows
        if on_columns:
            return self._on_columns(run, arguments)
        return self._on_rows(run, arguments)

    def _on_rows(self, run: _Run, arguments: list[Any]) -> _Value:
        if run.is_strict:
            raise NeedsRows
        is_constant = self._is_traced and not any(map(is_column, arguments))
        skipped = np.zeros(1, bool) if is_constant else run.failed
        results, failed = self._primitive.on_rows(arguments, skipped, self._is_traced)
        run.failed |= failed
        if is_constant:
            return _as_value(results[0])
        column = np.array(results)
        if column.dtype.kind == "f":
            column[failed] = math.nan
        return self._held_in(Holder.PYTHON, column)

    def _on_columns(self, run: _Run, arguments: list[Any]) -> _Value:
        primitive = self._primitive
        takes_constants = self._is_traced and not self._choice.needs_columns
        call = primitive.on_columns_as_given if takes_constants else primitive.on_columns
        errors = (ArithmeticError, ValueError, TypeError) if self._is_traced else ArithmeticError
        try:
            result = call(arguments, run.rows.n_lanes, run.rows.index)
        except errors:
            run.failed[:] = True
            return _as_value(math.nan)
        if self._choice.is_assumed and not self._is_traced and run.rows.n_lanes:
            self._compare_extremes(run, arguments, result)
        if self._primitives.reads_columns:
            return _as_value(result)
        return self._held_in(Holder.NUMPY, result)

    def _compare_extremes(self, run: _Run, arguments: list[Any], result: Any) -> None:
        """Columns have only agreed with rows so far. Compare where they would most likely not."""
        extremes = [(np.argmin(each), np.argmax(each)) for each in arguments]
        rows = np.array(extremes, int).ravel()
        rows = rows[~run.failed[rows]]
        by_rows = self._primitive.on_some_rows(arguments, rows)
        by_columns = as_floats(np.broadcast_to(result, run.rows.n_lanes)[rows])
        k = first_difference(by_rows, by_columns)
        if k is not None:
            raise self._primitive.ambiguity(by_rows[k], by_columns[k])

    @staticmethod
    def _held_in(holder: Holder, data: Any) -> _Value:
        """A value whose elements stand for one number in each row."""
        form = form_of(data)
        return _Value(data, form and Types.of(form._replace(holder=holder)))


def _is_faithful(variant: Variant, on_columns: bool) -> bool:
    """Whether a recipe tells as much as a call would: the very numbers, and on columns the type."""
    result: Any = variant.result
    if on_columns and len(result.forms) > 1:
        return False
    return variant.is_exact and not (variant.computes_ints or result.has_unsure_zero)


def _as_value(operand: Any) -> _Value:
    if type(operand) is _Value:
        return operand
    form = form_of(operand)
    return _Value(operand, form and Types.of(form))


def _converted(result: Any, types: Any) -> _Value:
    """A recipe's floats as the type that the primitive itself gives, if that is always the same."""
    first, *others = types.forms
    if any(form.type is not first.type for form in others):
        first = first._replace(type=float)
    data = np.asarray(result).astype(first.type, copy=False)
    if not data.ndim and not first.is_array:
        return _Value(data[()] if first.is_numpy else data.item(), types)
    return _Value(data, types)


class ByColumns:
    """See the module's description."""

    def __init__(self, primitives: NumericPrimitives, decode: Callable[[Array], list[Any]]) -> None:
        self._primitives = primitives
        meanings = {code: _Call(primitives, code) for code in primitives.choices}
        self._trees = PlainTrees(primitives.vocabulary, meanings, decode)

    def outputs(self, individual: Forest, rows: Rows, n_outputs: int, is_strict: bool) -> Array:
        """Outputs x rows, with NaN in the rows where the individual fails."""
        inputs = [
            _Value(rows.typed(k), self._primitives.input_type(type_))
            for k, type_ in enumerate(rows.types)
        ]
        run = _Run(rows, np.zeros(rows.n_lanes, bool), is_strict)
        outputs = np.empty((n_outputs, rows.n_lanes))
        token = _run.set(run)
        try:
            for k, function in enumerate(self._trees.functions(individual, n_outputs)):
                outputs[k] = as_floats(np.atleast_1d(_as_value(function(*inputs)).data))
        finally:
            _run.reset(token)
        outputs[:, run.failed] = np.nan
        return outputs
