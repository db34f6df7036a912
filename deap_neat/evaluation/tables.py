"""Checking the tables of numbers that users hand to evaluators."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from deap_neat.kernels.jit import Array
from deap_neat.machine.columns import Column


def as_matrix(
    values: Any, name: str, n_columns: int | None = None, n_rows: int | None = None
) -> Array:
    """Cases x columns. A flat sequence is one column."""
    _check_unmasked(values, name)
    try:
        matrix = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if matrix.dtype.kind in "SU":  # keep the numbers apart from the text, to say where that is
        matrix = np.array(values, object)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    _check_shape(matrix.shape, name, n_columns, n_rows)
    return matrix


def _check_unmasked(values: Any, name: str) -> None:
    """`numpy.asarray` would drop the mask of an array, or of each in a list."""
    is_list = isinstance(values, list | tuple)
    if is_list and any(issubclass(each, np.ma.MaskedArray) for each in set(map(type, values))):
        values = np.ma.array(values)
    if np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(values.mask))[0][0]
        raise ValueError(f"{name} is masked in row {row}: leave such rows out, or fill them")


def _check_shape(shape: Any, name: str, n_columns: int | None, n_rows: int | None) -> None:
    if len(shape) != 2 or n_columns not in (None, shape[1]):
        columns = "" if n_columns is None else f" and {n_columns} columns"
        raise ValueError(f"{name} needs a row for each case{columns}, but has the shape {shape}")
    if n_rows not in (None, shape[0]):
        raise ValueError(f"{name} has {shape[0]} rows, but there are {n_rows} cases")


def _is_frame(table: Any) -> bool:
    return hasattr(table, "iloc") and table.ndim == 2


class ColumnNames(NamedTuple):
    """By what a DataFrame's columns are matched with those of the table that came first."""

    labels: list[Any]  # the first table's, in the order in which they are used; or none
    arguments: list[str]  # the pset's

    @classmethod
    def of(cls, first: Any, arguments: Sequence[str] = ()) -> ColumnNames:
        """The first table is taken in order, or by name if it is named as the arguments are."""
        labels = list(first.columns) if _is_frame(first) else []
        return cls(list(arguments) if _are_same(labels, arguments) else labels, list(arguments))

    def arranged(self, table: Any, name: str) -> Any:
        """The columns that are wanted, in order. A table without names stays as it is."""
        given = list(table.columns) if _is_frame(table) else []
        if not given or given == self.labels:
            return table
        for names in self.labels, self.arguments:
            if _are_same(given, names):
                return table[names]
        if not (_are_names(self.labels) and any(isinstance(label, str) for label in given)):
            return table
        missing = [label for label in self.labels if given.count(label) != 1]
        if missing:
            raise ValueError(
                f"{name} needs one column {missing[0]!r}, as the first table had, but has {given}. "
                "To take columns in order, pass an array"
            )
        return table[self.labels]


def _are_same(labels: Sequence[Any], names: Sequence[Any]) -> bool:
    return len(labels) == len(names) == len(set(names)) and set(labels) == set(names)


def _are_names(labels: Sequence[Any]) -> bool:
    return len(labels) > 0 and all(isinstance(label, str) for label in labels)


class FloatColumns(NamedTuple):
    """A copy of each column of a table of finite numbers."""

    columns: list[Column]
    n_rows: int
    types: list[type]  # whether each held bools, ints or floats


def float_columns(
    table: Any,
    name: str,
    dtype: npt.DTypeLike,
    n_columns: int | None = None,
    n_rows: int | None = None,
) -> FloatColumns:
    if _is_frame(table):  # column by column: they may differ in type
        _check_shape(table.shape, name, n_columns, n_rows)
        labels = list(table.columns)
        raw = [np.asarray(table.iloc[:, k]) for k in range(len(labels))]
    else:
        table = as_matrix(table, name, n_columns, n_rows)
        labels = list(range(table.shape[1]))
        raw = list(table.T)
    pairs = zip(raw, labels, strict=True)
    columns = [_float_column(values, name, label, dtype) for values, label in pairs]
    return FloatColumns(columns, len(table), list(map(_type_of, raw)))


def _type_of(values: Array) -> type:
    classes = set(map(type, values)) if values.dtype == object else {values.dtype.type}
    if all(issubclass(each, bool | np.bool_) for each in classes):
        return bool
    return int if all(issubclass(each, numbers.Integral) for each in classes) else float


def _float_column(values: Array, name: str, label: Any, dtype: npt.DTypeLike) -> Column:
    are_numbers = values.dtype.kind in "biuf"
    if not are_numbers:
        is_sound = np.array([isinstance(value, numbers.Real | np.bool_) for value in values], bool)
        are_numbers = bool(is_sound.all())
    if are_numbers:
        with np.errstate(over="ignore"):
            column = Column.of(values, dtype)
        if (is_sound := np.isfinite(column.memory)).all():
            return column
    row = is_sound.argmin()
    raise ValueError(
        f"{name} must hold finite {np.dtype(dtype)} numbers, but row {row}, column {label!r} "
        f"holds {values[row : row + 1].tolist()[0]!r}"
    )


def word_columns(
    table: Any,
    name: str,
    n_columns: int | None,
    n_rows: int | None = None,
    *,
    width: int,
    dtype: str,
) -> tuple[list[Column], int]:
    """A copy of each column of unsigned integers, and the number of rows."""
    matrix = as_matrix(table, name, n_columns, n_rows)
    if matrix.dtype.kind in "biu":
        is_sound = (matrix >= 0) & (matrix.astype(np.uint64) <= 2**width - 1)
    else:  # numpy makes floats of a list in which some ints need all 64 bits
        matrix = np.array(table, object).reshape(matrix.shape)
        is_word = np.vectorize(
            lambda x: isinstance(x, numbers.Integral) and not int(x) >> width, [bool]
        )
        is_sound = is_word(matrix)
    if not is_sound.all():
        row, column = np.argwhere(~is_sound)[0]
        raise ValueError(
            f"{name} must hold integers from 0 to 2**{width} - 1, but row {row}, column {column} "
            f"holds {matrix[row].tolist()[column]!r}"
        )
    return [Column.of(column, dtype) for column in matrix.T], len(matrix)
