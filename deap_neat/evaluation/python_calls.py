"""Calling a numeric primitive that could not be compiled: row by row, or on whole columns."""

import functools
import itertools
import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.machine.stepwise import as_floats
from deap_neat.tracing.bindings import variables_read

EXACT_INTS = 2**53  # a double holds every int of a smaller size
# Two ways of calling a primitive agree if they differ by no more than their roundings might.
_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-12


class Primitive:
    """A primitive's function, called as an evaluator calls it.

    With `has_integers`, the data has ints, and a column of whole numbers is passed as ints.
    """

    def __init__(
        self, name: str, function: Callable[..., Any], types: Sequence[type], has_integers: bool
    ) -> None:
        self.name = name
        self.function = function
        self.types = tuple(types)
        self.has_integers = has_integers

    @functools.cached_property
    def float_errors(self) -> Any:
        """numpy's settings for its calls: those in force when this is first read, which is when an
        evaluator is made. Warnings are dropped, unless the function deals in them."""
        settings = np.geterr()
        if any(_is_about_warnings(each.value) for each in variables_read(self.function)):
            return settings
        return {
            kind: "raise" if action == "raise" else "ignore" for kind, action in settings.items()
        }

    def numbers_for(self, column: Array, type_: type) -> list[Any]:
        """A column as the Python numbers that rows are made of."""
        values: list[Any] = column.tolist()
        if type_ is bool:
            return list(map(bool, values))
        if column.dtype == object:
            return values
        if (self.has_integers or is_int_type(type_)) and _are_whole(column):
            return column.astype(np.int64).tolist()  # type: ignore[no-any-return]
        return values

    def number_for(self, column: Array, type_: type) -> Any:
        """A constant. A whole one may be a window or a lag, so it is an int unless declared not."""
        return self.numbers_for(column[:1], type_ if type_ in (bool, float) else int)[0]

    def array_for(self, column: Array, type_: type) -> Array:
        """A copy of a column, of the declared type."""
        floats = as_floats(column) if column.dtype == object else np.array(column, float)
        if type_ is bool:
            return floats.astype(bool)
        return floats.astype(int) if is_int_type(type_) and _are_whole(floats) else floats

    def on_rows(self, columns: Sequence[Array], skipped: Array) -> Array:
        """The result for each row; None where it is skipped, or raises as arithmetic does."""
        rows = np.flatnonzero(~skipped)
        lists = [
            self.numbers_for(some_rows(column, rows), type_)
            for column, type_ in zip(columns, self.types, strict=True)
        ]
        calls = itertools.starmap(
            self.function, zip(*lists, strict=True) if lists else [()] * len(rows)
        )
        results: list[Any] = []
        raised = []
        with np.errstate(**self.float_errors):
            while True:
                try:
                    results.extend(calls)  # which goes on after the row that raised
                    break
                except LookupError:  # numpy's AxisError, a ValueError too, is a bug in the code
                    raise
                except (ArithmeticError, ValueError):
                    raised.append(len(results))
                    results.append(0)
        if not set(map(type, results)) <= {float, int, bool}:
            results = list(map(self._real, results))
        values = np.full(len(skipped), None)
        values[rows] = np.array(results, object).reshape(len(rows))
        values[rows[raised]] = None
        return values

    def _real(self, result: Any) -> Any:
        if type(result) in (float, int, bool):
            return result
        if isinstance(result, np.generic | np.ndarray) and result.ndim == 0:
            result = result.item()
        if isinstance(result, complex):
            return None if result.imag else result.real
        if not isinstance(result, numbers.Real):
            raise TypeError(
                f"primitive {self.name!r} must return one real number for each case, but returns "
                f"{type(result).__name__} when it is called on a row"
            )
        return result

    def on_columns(self, columns: Sequence[Array]) -> Array:
        """One number, or one for each row, with NaN for what is not real. As under `gp.compile`, a
        constant is passed as a number; but as a column to a function that cannot take that."""
        is_single = [column.strides == (0,) for column in columns]
        with np.errstate(**self.float_errors):
            if any(is_single):
                try:
                    return self._call_on_columns(columns, is_single)
                except (TypeError, ValueError, LookupError, AttributeError):
                    pass
            return self._call_on_columns(columns, [False] * len(columns))

    def _call_on_columns(self, columns: Sequence[Array], as_number: list[bool]) -> Array:
        arguments = [
            self.number_for(column, type_) if is_number else self.array_for(column, type_)
            for column, type_, is_number in zip(columns, self.types, as_number, strict=True)
        ]
        results = np.asarray(self.function(*arguments))
        if results.dtype.kind == "c":
            results = np.where(results.imag == 0, results.real, np.nan)
        n_rows = len(columns[0])
        if results.dtype.kind not in "biuf" or results.shape not in ((), (n_rows,)):
            raise WrongResult(
                f"primitive {self.name!r} must return one real number for each case, but on "
                f"columns of {n_rows} rows it returns {results.dtype} of shape {results.shape}"
            )
        return results

    def without_rounding(self, columns: Sequence[Array], results: Array) -> Array:
        """The results of `on_columns`; but if an int that went in or came out is too long for a
        float, what the function gives for columns of Python's ints, if it takes those."""
        floats = [self.array_for(column, float) for column in (*columns, results.reshape(-1))]
        longest = max(abs(column).max(initial=0) for column in floats)
        if not EXACT_INTS <= longest < math.inf:
            return results
        arguments = [
            self.number_for(column, type_)
            if column.strides == (0,)
            else np.array(self.numbers_for(column, type_), object)
            for column, type_ in zip(columns, self.types, strict=True)
        ]
        try:
            with np.errstate(**self.float_errors):
                exact = np.asarray(self.function(*arguments))
        except (ArithmeticError, TypeError, ValueError, LookupError, AttributeError):
            return results
        are_numbers = set(map(type, exact.flat)) <= {float, int, bool}
        return exact if are_numbers and exact.shape == results.shape else results

    def ambiguity(self, by_rows: Any, by_columns: Any) -> ValueError:
        """The error for a primitive that gives these two results for one row."""
        return ValueError(
            f"primitive {self.name!r} works both row by row and on whole columns, but differently: "
            f"for one row it gives {float(by_rows):.12g} and {float(by_columns):.12g}. Say which "
            f"is meant, with calls={{{self.name!r}: 'rows'}} or calls={{{self.name!r}: 'columns'}}"
        )


class WrongResult(TypeError):
    """A primitive has returned something other than a number for each row."""


def _is_about_warnings(thing: Any) -> bool:
    return thing is warnings or (isinstance(thing, type) and issubclass(thing, Warning))


def is_int_type(type_: type) -> bool:
    """Whether a pset's type is one of ints."""
    return isinstance(type_, type) and issubclass(type_, numbers.Integral)


def _are_whole(column: Array) -> bool:
    return bool(((column == np.trunc(column)) & (abs(column) < EXACT_INTS)).all())


def some_rows(column: Array, rows: Any) -> Array:
    """A part of a column, which is a single number if the column is."""
    return np.broadcast_to(column[:1], len(rows)) if column.strides == (0,) else column[rows]


def floats_of(results: Array) -> Array:
    """The results of `Primitive.on_rows`, with NaN for None."""
    return as_floats(np.where(_are_none(results), math.nan, results))


def _are_none(results: Array) -> Array:
    are_none: Array = np.equal(results, None)  # type: ignore[call-overload]
    return are_none


def first_difference(by_rows: Array, by_columns: Array) -> int | None:
    """A row for which both ways give a finite number, but not the same."""
    with np.errstate(all="ignore"):
        is_close = np.isclose(by_rows, by_columns, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
    differs = ~is_close & np.isfinite(by_rows) & np.isfinite(by_columns)
    return int(differs.argmax()) if differs.any() else None


class RowCall:
    """A `stepwise.PythonCall` that goes row by row. On data with ints, it keeps them exact."""

    def __init__(self, primitive: Primitive) -> None:
        self._primitive = primitive

    def __call__(self, failed: Array, columns: list[Array]) -> tuple[Array, Array]:
        results = self._primitive.on_rows(columns, failed)
        raised = _are_none(results)
        results[raised] = 0 if self._primitive.has_integers else math.nan
        return results if self._primitive.has_integers else as_floats(results), raised


class ColumnCall:
    """A `stepwise.PythonCall` on whole columns.

    `is_assumed` says that the user has not asked for columns, which have only agreed with rows so
    far. Each call then also compares the rows on which they would most likely differ.
    """

    def __init__(self, primitive: Primitive, is_assumed: bool) -> None:
        self._primitive = primitive
        self._is_assumed = is_assumed

    def __call__(self, failed: Array, columns: list[Array]) -> tuple[Array, Array]:
        try:
            results = self._primitive.on_columns(columns)
        except ArithmeticError:
            return np.array(np.nan), np.ones_like(failed)
        if self._is_assumed and len(failed):
            self._compare_extremes(failed, columns, np.broadcast_to(results, failed.shape))
        if self._primitive.has_integers:
            results = self._primitive.without_rounding(columns, results)
        return results, failed

    def _compare_extremes(self, failed: Array, columns: list[Array], results: Array) -> None:
        rows = [row for column in columns for row in (column.argmin(), column.argmax())]
        chosen = [some_rows(column, rows) for column in columns]
        by_rows = floats_of(self._primitive.on_rows(chosen, failed[rows]))
        k = first_difference(by_rows, results[rows])
        if k is not None:
            raise self._primitive.ambiguity(by_rows[k], results[rows[k]])
