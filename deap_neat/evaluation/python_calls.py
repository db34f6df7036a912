"""Calling numeric functions in Python: row by row, or on whole columns.

An *argument* is an array with an element for each row, or a number that stands for all rows.
"""

import contextlib
import functools
import itertools
import math
import numbers
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.tracing.bindings import variables_read

# Two ways of calling a primitive agree if they differ by no more than their roundings might.
_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-12
_PYTHONS_OWN = {float, int, bool}
_NO_RESULT = 1j  # a row that fails counts as one whose result is not real


class WrongResult(TypeError):
    """A primitive has returned something other than a number for each row."""


def call_by_rows(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    skipped: Array,
    name: str,
    is_traced: bool,
) -> tuple[list[Any], Array]:
    """The function's result for each row, as Python's number, and the mask of the rows that have
    none: those that are skipped, raise as arithmetic does, or give a complex number.

    Traced code has no bugs of its own, so a TypeError in it is the tree's fault, and fails the row.
    """
    rows = np.flatnonzero(~skipped)
    lists = [np.broadcast_to(each, len(skipped))[rows].tolist() for each in arguments]
    calls = itertools.starmap(function, zip(*lists, strict=True) if lists else [()] * len(rows))
    results: list[Any] = []
    while True:
        try:
            results.extend(calls)  # which goes on after the row that raised
            break
        except LookupError:  # numpy's AxisError, a ValueError too, is a bug in the code
            raise
        except ArithmeticError, ValueError:
            results.append(_NO_RESULT)
        except TypeError as error:
            if not (is_traced or "complex" in str(error)):
                raise
            results.append(_NO_RESULT)
    if len(rows) == len(skipped) and _PYTHONS_OWN.issuperset(map(type, results)):
        return results, skipped
    values: list[Any] = [_NO_RESULT] * len(skipped)
    for row, result in zip(rows.tolist(), results, strict=True):
        values[row] = result
    return _real_numbers(values, name)


def _real_numbers(results: list[Any], name: str) -> tuple[list[Any], Array]:
    """The results with 0 for each that is not real, and the mask of those."""
    failed = np.zeros(len(results), bool)
    for row, result in enumerate(results):
        if isinstance(result, np.generic | np.ndarray) and result.ndim == 0:
            result = result.item()
        if isinstance(result, complex):
            failed[row] = result.imag != 0
            result = 0 if result.imag else result.real
        if type(result) not in _PYTHONS_OWN and not isinstance(result, numbers.Real):
            raise WrongResult(
                f"primitive {name!r} must return one real number for each case, but returns "
                f"{type(result).__name__} when it is called on a row"
            )
        results[row] = result
    return results, failed


def as_floats(values: Any) -> Array:
    """Numbers as doubles. An int beyond their range becomes an infinity."""
    try:
        return np.asarray(values, float)
    except OverflowError:
        largest = sys.float_info.max
        return np.array(
            [(math.inf if x > 0 else -math.inf) if abs(x) > largest else x for x in values], float
        )


def is_column(argument: Any) -> bool:
    return isinstance(argument, np.ndarray) and argument.ndim > 0


def is_series_type(type_: Any) -> bool:
    """Whether a pset's type is pandas's Series."""
    series = getattr(sys.modules.get("pandas"), "Series", None)
    return series is not None and isinstance(type_, type) and issubclass(type_, series)


def is_int_type(type_: Any) -> bool:
    """Whether a pset's type is one of ints."""
    return isinstance(type_, type) and issubclass(type_, numbers.Integral)


class Primitive:
    """A primitive's function, called as an evaluator calls it. `types` are the declared ones."""

    def __init__(self, name: str, function: Callable[..., Any], types: Sequence[type]) -> None:
        self.name = name
        self.function = function
        self.types = tuple(types)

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

    def on_rows(
        self, arguments: Sequence[Any], skipped: Array, is_traced: bool = False
    ) -> tuple[list[Any], Array]:
        """See `call_by_rows`."""
        with np.errstate(**self.float_errors):
            return call_by_rows(self.function, arguments, skipped, self.name, is_traced)

    def on_some_rows(self, arguments: Sequence[Any], rows: Any) -> Array:
        """The results for the rows with these numbers, with NaN where there is none."""
        chosen = [each[rows % len(each)] if is_column(each) else each for each in arguments]
        results, failed = self.on_rows(chosen, np.zeros(len(rows), bool))
        return np.where(failed, math.nan, as_floats(results))

    def on_columns(self, arguments: Sequence[Any], n_rows: int, index: Any = None) -> Any:
        """The result, as an argument, with NaN for what is not real.

        A constant is passed as it is. If the function cannot take that, a whole one is passed as
        an int, which may be a window or a lag; and failing that, each is passed as a column.
        """
        if not all(map(is_column, arguments)):
            as_ints = list(map(_as_int_if_whole, arguments, self.types))
            differ = any(new is not old for new, old in zip(as_ints, arguments, strict=True))
            for attempt in [arguments, as_ints][: 1 + differ]:
                with contextlib.suppress(TypeError, ValueError, LookupError, AttributeError):
                    return self.on_columns_as_given(attempt, n_rows, index)
            arguments = [np.broadcast_to(each, n_rows) for each in arguments]
        return self.on_columns_as_given(arguments, n_rows, index)

    def on_columns_as_given(self, arguments: Sequence[Any], n_rows: int, index: Any = None) -> Any:
        """Like `on_columns`, with one attempt. The function gets copies."""
        copies = [
            _copy_for(type_, each, index) if isinstance(each, np.ndarray) else each
            for each, type_ in zip(arguments, self.types, strict=True)
        ]
        with np.errstate(**self.float_errors):
            result = self.function(*copies)
        if type(result) in _PYTHONS_OWN:
            return result
        values = np.asarray(result)
        if values.dtype.kind == "c":
            values = np.where(values.imag == 0, values.real, np.nan)
        are_numbers = values.dtype.kind in "biuf" or set(map(type, values.flat)) <= _PYTHONS_OWN
        if not are_numbers or values.shape not in ((), (1,), (n_rows,)):
            raise WrongResult(
                f"primitive {self.name!r} must return one real number for each case, but on "
                f"columns of {n_rows} rows it returns {values.dtype} of shape {values.shape}"
            )
        if np.ma.is_masked(result):
            values = np.where(result.mask, np.nan, values)
        return values if values.ndim or isinstance(result, np.ndarray) else values[()]

    def ambiguity(self, by_rows: Any, by_columns: Any) -> ValueError:
        """The error for a primitive that gives these two results for one row."""
        return ValueError(
            f"primitive {self.name!r} works both row by row and on whole columns, but differently: "
            f"for one row it gives {float(by_rows):.12g} and {float(by_columns):.12g}. Say which "
            f"is meant, with calls={{{self.name!r}: 'rows'}} or calls={{{self.name!r}: 'columns'}}"
        )


def _copy_for(type_: type, column: Array, index: Any) -> Any:
    if column.ndim and is_series_type(type_):
        values = column if index is None else np.broadcast_to(column, len(index))
        return sys.modules["pandas"].Series(values.copy(), index)
    return column.copy()


def _as_int_if_whole(argument: Any, type_: type) -> Any:
    is_whole = isinstance(argument, float) and argument.is_integer()
    return int(argument) if is_whole and type_ is not float else argument


def _is_about_warnings(thing: Any) -> bool:
    return thing is warnings or (isinstance(thing, type) and issubclass(thing, Warning))


def first_difference(by_rows: Array, by_columns: Array) -> int | None:
    """A row for which both ways give a finite number, but not the same."""
    with np.errstate(all="ignore"):
        is_close = np.isclose(by_rows, by_columns, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
    differs = ~is_close & np.isfinite(by_rows) & np.isfinite(by_columns)
    return int(differs.argmax()) if differs.any() else None
