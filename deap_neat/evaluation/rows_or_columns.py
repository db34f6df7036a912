"""Finding out whether a numeric primitive is to be called row by row, or on whole columns.

Where only one way works, or both agree, that settles it. Where both work and differ, the user has
to say. Code that is traced and never names numpy is Python's arithmetic, and goes by rows.
"""

import contextlib
import warnings
import weakref
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from deap_neat.evaluation.python_calls import (
    Primitive,
    WrongResult,
    first_difference,
    floats_of,
    is_int_type,
    some_rows,
)
from deap_neat.kernels import generators
from deap_neat.kernels.jit import Array
from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.bindings import is_numpy, variables_read
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.float_library import Trace, trace_on

Way = Literal["rows", "columns"]
#: What the user may say: a way for all primitives that need one, or ways by name.
Calls = Way | Mapping[str, Way] | None

_WAYS = "rows", "columns"
# A trial has as many rows as the data, within these limits, so that a window which fits the data
# fits it too. Only some of them are tried one by one.
_MIN_ROWS = 200
_MAX_ROWS = 20_000
_N_SINGLE_ROWS = 100
_EDGES = 0.0, 0.0, 0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 1e-9, 800.0, -800.0, 1e200, -1e200
_WINDOW = 3.0  # a constant for the trials


class Choice(NamedTuple):
    """How a primitive is called."""

    way: Way
    trace: Trace | str  # or else why there is none
    rows_agree: bool = False  # for "columns": whether rows have given the same, as far as is known
    is_assumed: bool = False  # for "columns": whether that is all that speaks for them


def checked_calls(calls: Any, names: Collection[str]) -> Calls:
    """A private copy of what the user has said about the primitives with these names."""
    is_by_name = isinstance(calls, Mapping)
    ways = calls.values() if is_by_name else [] if calls is None else [calls]
    if not all(isinstance(way, str) and way in _WAYS for way in ways):
        raise ValueError(
            f"calls must be 'rows', 'columns', or a dict of those by name, not {calls!r}"
        )
    unknown = [name for name in calls if name not in names] if is_by_name else []
    if unknown:
        raise ValueError(f"calls names {unknown[0]!r}, but the primitives are {', '.join(names)}")
    copy: Calls = dict(calls) if is_by_name else calls
    return copy


def choose(primitive: Primitive, calls: Calls, n_cases: int) -> Choice:
    """How to call a primitive. Raises ValueError if that would be a guess."""
    by_rows = _trace(primitive, "rows")
    said = calls.get(primitive.name) if isinstance(calls, Mapping) else None
    is_plain_python = isinstance(by_rows, Trace) and not by_rows.sandbox.uses_numpy
    if said == "rows" or not primitive.types or (is_plain_python and said is None):
        return Choice("rows", by_rows)
    by_columns = _trace(primitive, "columns")
    if said == "columns":
        return Choice("columns", by_columns)
    if isinstance(primitive.function, np.ufunc) and not primitive.has_integers:
        return Choice("columns", by_columns, rows_agree=True)

    trial = _trial(primitive, n_cases, by_rows, by_columns)
    for_all = calls if isinstance(calls, str) else None
    if trial.difference and for_all is None:
        raise primitive.ambiguity(*trial.difference)
    way = for_all if trial.difference else trial.better
    is_tie = way is None
    if way is None:
        if isinstance(by_columns, Trace) or isinstance(by_rows, Trace):
            way = "columns" if isinstance(by_columns, Trace) else "rows"
        else:
            way = for_all or ("columns" if _is_vectorised(primitive) else "rows")
    if way == "rows":
        return Choice(way, by_rows)
    return Choice(way, by_columns, rows_agree=is_tie, is_assumed=is_tie and for_all is None)


def _trace(primitive: Primitive, way: Way) -> Trace | str:
    try:
        trace = trace_on(primitive.function, primitive.types, way == "columns")
    except Untraceable as reason:
        return str(reason)
    may_catch = trace.sandbox.uses_numpy and trace.sandbox.has_handlers
    if may_catch and "raise" in primitive.float_errors.values():
        return "it may catch the errors that numpy is set to raise"
    return trace


def _is_vectorised(primitive: Primitive) -> bool:
    """Whether columns are likely to be faster. On ints they would be floats, and rows are exact."""
    named = [primitive.function, *(each.value for each in variables_read(primitive.function))]
    return any(map(is_numpy, named)) and not primitive.has_integers


class _Trial(NamedTuple):
    difference: tuple[float, float] | None  # what rows and columns gave for one row
    better: Way | None  # the way that works where the other does not


# By the recipe of a traced function, which is pure; and then by whether the data has ints.
_trials: weakref.WeakKeyDictionary[Recipe, dict[bool, _Trial]] = weakref.WeakKeyDictionary()


def _trial(primitive: Primitive, n_cases: int, *traces: Trace | str) -> _Trial:
    traced = [each for each in traces if isinstance(each, Trace)]
    if not traced:
        return _try_both(primitive, n_cases)
    known = _trials.setdefault(traced[0].recipe, {})
    if primitive.has_integers not in known:
        known[primitive.has_integers] = _try_both(primitive, _MIN_ROWS)
    return known[primitive.has_integers]


def _try_both(primitive: Primitive, n_cases: int) -> _Trial:
    """Call the primitive in both ways on made-up numbers. This leaves no trace in `random`."""
    n_rows = min(max(n_cases, _MIN_ROWS), _MAX_ROWS)
    rows = np.linspace(0, n_rows - 1, _N_SINGLE_ROWS).astype(int)
    samples = list(_samples(primitive, n_rows))
    with generators.restored(), warnings.catch_warnings(action="ignore"):
        by_rows = np.array([_by_rows(primitive, sample, rows) for sample in samples])
        outcomes = [_by_columns(primitive, sample) for sample in samples]
    results = _without_fallbacks(outcomes, samples)
    by_columns = np.array([np.broadcast_to(each, n_rows)[rows] for each in results], float)
    k = first_difference(by_rows.ravel(), by_columns.ravel())
    if k is not None:
        return _Trial((by_rows.flat[k], by_columns.flat[k]), None)
    rows_work = np.isfinite(by_rows)
    columns_work = np.isfinite(by_columns)
    if (rows_work > columns_work).any():
        return _Trial(None, "rows")
    if (columns_work > rows_work).any():
        return _Trial(None, "columns")
    if rows_work.any():
        return _Trial(None, None)
    # Neither works. The way that has come further gives the better message.
    has_run = any(
        isinstance(each, WrongResult | np.exceptions.AxisError | np.ndarray) for each in outcomes
    )
    return _Trial(None, "columns" if has_run else "rows")


def _samples(primitive: Primitive, n_rows: int) -> Iterator[list[Array]]:
    """Columns of positive numbers, of any, and of edge cases; and some with constants."""
    generator = np.random.default_rng(0)
    shape = len(primitive.types), n_rows
    tables = generator.uniform(0.1, 9, shape), generator.normal(0, 3, shape)
    for table in *tables, generator.choice(_EDGES, shape):
        yield [_fitted(column, type_) for column, type_ in zip(table, primitive.types, strict=True)]
    if primitive.has_integers:
        yield list(np.ceil(tables[0] * 7))
    if len(primitive.types) > 1:
        is_constant = [type_ not in (float, object) for type_ in primitive.types]
        if all(is_constant) or not any(is_constant):
            is_constant = [False] * (len(is_constant) - 1) + [True]
        constant = np.broadcast_to(_WINDOW, n_rows)
        yield [
            constant if is_it else each for each, is_it in zip(tables[0], is_constant, strict=True)
        ]


def _fitted(column: Array, type_: type) -> Array:
    """Small whole numbers for an argument that is declared as an int or a bool."""
    if type_ is bool:
        return np.round(column) % 2
    return np.ceil(column.clip(-9, 9)) if is_int_type(type_) else column


def _by_rows(primitive: Primitive, sample: list[Array], rows: Array) -> Array:
    columns = [some_rows(column, rows) for column in sample]
    with contextlib.suppress(Exception):
        return floats_of(primitive.on_rows(columns, np.zeros(len(rows), bool)))
    return np.full(len(rows), np.nan)


def _by_columns(primitive: Primitive, sample: list[Array]) -> Array | Exception:
    try:
        return primitive.on_columns(sample)
    except Exception as error:
        return error


def _without_fallbacks(outcomes: list[Array | Exception], samples: list[list[Array]]) -> list[Any]:
    """The results on columns, with NaN for errors, also for those that the primitive has caught.

    What a handler returns shows: it is one number where other samples give columns, or always the
    same number, or always an argument.
    """
    pairs = [
        pair for pair in zip(outcomes, samples, strict=True) if isinstance(pair[0], np.ndarray)
    ]
    results: list[Any] = [result for result, _ in pairs]
    gives_columns = any(result.ndim for result in results)
    if gives_columns:
        places = range(len(samples[0]))
        is_idle = any(all(np.array_equal(r, sample[k]) for r, sample in pairs) for k in places)  # type: ignore[arg-type]
    else:
        is_idle = len({repr(result) for result in results}) == 1
    return [
        each
        if isinstance(each, np.ndarray) and not is_idle and each.ndim == gives_columns
        else np.nan
        for each in outcomes
    ]
