"""Finding out whether a numeric primitive is to be called row by row, or on whole columns.

Where only one way works, or both agree, that settles it. Where both work and differ, the user has
to say. Code that is traced and never names numpy is Python's arithmetic, and goes by rows.
"""

import contextlib
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from deap_neat.evaluation.python_calls import (
    Primitive,
    WrongResult,
    as_floats,
    first_difference,
    is_column,
    is_int_type,
    is_series_type,
)
from deap_neat.kernels import generators
from deap_neat.kernels.jit import Array
from deap_neat.tracing.bindings import is_numpy, variables_read
from deap_neat.tracing.forms import Holder
from deap_neat.tracing.vector_traces import Trace, Traces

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
_WINDOW = 3  # a constant for the trials


class Choice(NamedTuple):
    """How a primitive is called."""

    primitive: Primitive
    traces: Traces
    way: Way
    #: The traces for the declared types, or else why each way has none.
    by_rows: Trace | str
    by_columns: Trace | str
    rows_agree: bool = False  # for "columns": whether rows have given the same, as far as is known
    is_assumed: bool = False  # for "columns": whether that is all that speaks for them

    @property
    def needs_columns(self) -> bool:
        return self.way == "columns" and not self.rows_agree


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


def choose(
    primitive: Primitive, traces: Traces, calls: Calls, n_cases: int, has_integers: bool
) -> Choice:
    """How to call a primitive. Raises ValueError if that would be a guess."""
    by_rows = _trace(primitive, traces, Holder.PYTHON)
    on_rows = Choice(primitive, traces, "rows", by_rows, "it is meant for rows")
    said = calls.get(primitive.name) if isinstance(calls, Mapping) else None
    if said == "rows":
        return on_rows
    by_columns = _trace(primitive, traces, Holder.COLUMN)
    on_columns = Choice(primitive, traces, "columns", by_rows, by_columns)
    if primitive.types and (said == "columns" or any(map(is_series_type, primitive.types))):
        return on_columns
    if not primitive.types or (isinstance(by_rows, Trace) and not by_rows.uses_numpy):
        return on_rows._replace(by_columns=by_columns)
    if isinstance(primitive.function, np.ufunc):
        return on_columns._replace(rows_agree=True)

    if isinstance(by_rows, Trace) or isinstance(by_columns, Trace):  # and so it is pure
        key = _Trial, primitive.types, has_integers
        if key not in traces.findings:
            may_catch = isinstance(by_columns, str)
            traces.findings[key] = _try_both(primitive, _MIN_ROWS, has_integers, may_catch)
        trial = traces.findings[key]
    else:
        trial = _try_both(primitive, n_cases, has_integers, may_catch=True)
    for_all = calls if isinstance(calls, str) else None
    if trial.difference and for_all is None:
        raise primitive.ambiguity(*trial.difference)
    way = for_all if trial.difference else trial.better
    is_tie = way is None
    if way is None:
        if isinstance(by_columns, Trace) or isinstance(by_rows, Trace):
            way = "columns" if isinstance(by_columns, Trace) else "rows"
        else:  # on ints, rows are exact
            way = for_all or ("columns" if _names_numpy(primitive) and not has_integers else "rows")
    if way == "rows":
        return on_rows
    return on_columns._replace(rows_agree=is_tie, is_assumed=is_tie and for_all is None)


def reads_columns(choices: Iterable[Choice], has_integers: bool) -> bool:
    """Whether whole trees are to be called on columns. They are if all their primitives take
    columns, and either one needs them, or they are written for numpy and nothing needs rows."""
    choices = list(choices)
    others = [choice for choice in choices if choice.way == "rows"]
    if not all(isinstance(choice.by_columns, Trace) for choice in others):
        return False
    if any(choice.needs_columns for choice in choices):
        return True
    if others and has_integers:  # on rows, their ints are Python's
        return False
    return len(others) < len(choices) and all(map(_is_indifferent, others))


def _is_indifferent(choice: Choice) -> bool:
    """Whether it gives the same floats in both ways. Python's bools add otherwise than numpy's."""
    by_rows: Any = choice.by_rows
    by_columns: Any = choice.by_columns
    if not isinstance(by_rows, Trace):
        return False
    gives_floats = all(form.type is float for form in by_rows.result_forms)
    return gives_floats and bool(by_rows.recipe.key == by_columns.recipe.key)


def _trace(primitive: Primitive, traces: Traces, holder: Holder) -> Trace | str:
    raises = "raise" in primitive.float_errors.values()
    trace = traces.on_declared(primitive.types, holder)
    if raises and isinstance(trace, Trace) and trace.uses_numpy and trace.has_handlers:
        return "it may catch the errors that numpy is set to raise"
    return trace


def _names_numpy(primitive: Primitive) -> bool:
    """If so, columns are likely to be faster."""
    named = [primitive.function, *(each.value for each in variables_read(primitive.function))]
    return any(map(is_numpy, named))


class _Trial(NamedTuple):
    difference: tuple[float, float] | None  # what rows and columns gave for one row
    better: Way | None  # the way that works where the other does not


def _try_both(primitive: Primitive, n_cases: int, has_integers: bool, may_catch: bool) -> _Trial:
    """Call the primitive in both ways on made-up numbers. This leaves no trace in `random`.
    With `may_catch`, it may hide that it cannot take columns behind an `except`."""
    n_rows = min(max(n_cases, _MIN_ROWS), _MAX_ROWS)
    rows = np.linspace(0, n_rows - 1, _N_SINGLE_ROWS).astype(int)
    samples = list(_samples(primitive, n_rows, has_integers))
    with generators.restored(), warnings.catch_warnings(action="ignore"):
        by_rows = np.array([_by_rows(primitive, sample, rows) for sample in samples])
        outcomes = [_by_columns(primitive, sample, n_rows) for sample in samples]
    results: list[Any] = [each if isinstance(each, np.ndarray) else np.nan for each in outcomes]
    if may_catch:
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


def _samples(primitive: Primitive, n_rows: int, has_integers: bool) -> Iterator[list[Any]]:
    """Columns of positive numbers, of any, and of edge cases; and some with constants."""
    types = primitive.types
    generator = np.random.default_rng(0)
    shape = len(types), n_rows
    tables = generator.uniform(0.1, 9, shape), generator.normal(0, 3, shape)
    for table in *tables, generator.choice(_EDGES, shape):
        yield list(map(_fitted, table, types))
    if has_integers:
        yield list(np.ceil(tables[0] * 7).astype(int))
    if len(types) > 1:
        is_constant = [type_ not in (float, object) for type_ in types]
        if all(is_constant) or not any(is_constant):
            is_constant = [False] * (len(is_constant) - 1) + [True]
        constants = [type_(_WINDOW) if type_ in (bool, float) else _WINDOW for type_ in types]
        yield [constants[k] if is_it else tables[0][k] for k, is_it in enumerate(is_constant)]


def _fitted(column: Array, type_: type) -> Array:
    """Small whole numbers for an argument that is declared as an int or a bool."""
    if type_ is bool:
        return np.asarray(np.round(column) % 2, bool)
    return np.ceil(column.clip(-9, 9)).astype(int) if is_int_type(type_) else column


def _by_rows(primitive: Primitive, sample: list[Any], rows: Array) -> Array:
    with contextlib.suppress(Exception):
        return primitive.on_some_rows(sample, rows)
    return np.full(len(rows), np.nan)


def _by_columns(primitive: Primitive, sample: list[Any], n_rows: int) -> Array | Exception:
    """Undeclared ints are passed as floats, since numpy's would differ from rows by wrapping."""
    arguments = [
        as_floats(each) if is_column(each) and not is_int_type(type_) else each
        for each, type_ in zip(sample, primitive.types, strict=True)
    ]
    try:
        return as_floats(primitive.on_columns(arguments, n_rows))
    except Exception as error:
        return error


def _without_fallbacks(outcomes: list[Array | Exception], samples: list[list[Any]]) -> list[Any]:
    """The results on columns, with NaN for errors, also for those that the primitive has caught.

    What a handler returns shows: it is one number where other samples give columns, or always the
    same number, or always an argument.
    """
    pairs: list[tuple[Any, list[Any]]] = [
        pair for pair in zip(outcomes, samples, strict=True) if isinstance(pair[0], np.ndarray)
    ]
    results: list[Any] = [result for result, _ in pairs]
    gives_columns = any(result.ndim for result in results)
    if gives_columns:
        places = range(len(samples[0]))
        is_idle = any(all(np.array_equal(r, sample[k]) for r, sample in pairs) for k in places)
    else:
        is_idle = len({repr(result) for result in results}) == 1
    return [
        each
        if isinstance(each, np.ndarray) and not is_idle and each.ndim == gives_columns
        else np.nan
        for each in outcomes
    ]
