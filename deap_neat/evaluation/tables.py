"""Checking the tables of numbers that users hand to evaluators."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from deap_neat.kernels.jit import Array
from deap_neat.machine.columns import Column


def as_matrix(
    values: Any, name: str, n_columns: int | None = None, n_rows: int | None = None
) -> Array:
    """Cases x columns. A flat sequence is one column."""
    try:
        matrix = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if matrix.dtype.kind in "SU":  # keep the numbers apart from the text, to say where that is
        matrix = np.array(values, object)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    _check_shape(matrix.shape, name, n_columns, n_rows)
    return matrix


def _check_shape(shape: Any, name: str, n_columns: int | None, n_rows: int | None) -> None:
    if len(shape) != 2 or n_columns not in (None, shape[1]):
        columns = "" if n_columns is None else f" and {n_columns} columns"
        raise ValueError(f"{name} needs a row for each case{columns}, but has the shape {shape}")
    if n_rows not in (None, shape[0]):
        raise ValueError(f"{name} has {shape[0]} rows, but there are {n_rows} cases")


def column_order(table: Any, names: Sequence[Any]) -> list[Any]:
    """A DataFrame's column labels: in the order of `names` if those are what it has."""
    labels = list(getattr(table, "columns", ()))
    is_same = len(labels) == len(names) == len(set(names)) and set(labels) == set(names)
    return list(names) if is_same else labels


def float_columns(
    table: Any,
    name: str,
    dtype: npt.DTypeLike,
    n_columns: int | None = None,
    n_rows: int | None = None,
    names: Sequence[Any] = (),
) -> tuple[list[Column], int]:
    """A copy of each column of finite numbers, and the number of rows."""
    if hasattr(table, "iloc") and table.ndim == 2:  # column by column: they may differ in type
        _check_shape(table.shape, name, n_columns, n_rows)
        labels = column_order(table, names)
        table = table if labels == list(table.columns) else table[labels]
        raw = (np.asarray(table.iloc[:, k]) for k in range(len(labels)))
    else:
        table = as_matrix(table, name, n_columns, n_rows)
        labels, raw = list(range(table.shape[1])), (column for column in table.T)
    pairs = zip(raw, labels, strict=True)
    return [_float_column(values, name, label, dtype) for values, label in pairs], len(table)


def has_integers(table: Any) -> bool:
    """Whether some column of the table X holds ints."""
    if hasattr(table, "iloc") and table.ndim == 2:
        return any(has_integers(table.iloc[:, k]) for k in range(table.shape[1]))
    values = as_matrix(table, "X")
    if values.dtype == object:
        return any(isinstance(value, numbers.Integral) for value in values.flat)
    return values.dtype.kind in "iu"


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
