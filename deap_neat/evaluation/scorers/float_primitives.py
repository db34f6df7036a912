"""How a numeric scorer runs each primitive: compiled, or called in Python."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from deap_neat.evaluation import integer_bounds, whole_numbers
from deap_neat.evaluation.exact_calls import on_exact_ints
from deap_neat.evaluation.python_calls import ColumnCall, Primitive, RowCall
from deap_neat.evaluation.rounding_errors import rule_table
from deap_neat.evaluation.rows_or_columns import Calls, choose
from deap_neat.evaluation.scorers.base import Compiled, Translation
from deap_neat.kernels.jit import Array
from deap_neat.machine import lowering
from deap_neat.machine.columns import Columns
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.stepwise import PythonCall, call_recipe
from deap_neat.trees.forest import Forest

_ADVICE = (
    "To make it fast, use only arithmetic, comparisons, if, try, numbers, masks, and elementwise "
    "functions of math and numpy"
)
# Families of operations. Python, too, turns an int into a float before it applies one of these:
_ON_FLOATS_ALONE = integer_bounds.OTHER, integer_bounds.WAVE, integer_bounds.INFINITY
# And these also lose nothing by an int that was rounded to the nearest float:
_INSENSITIVE = *_ON_FLOATS_ALONE, integer_bounds.SIGN, integer_bounds.CONSTANT


class _Traced(Translation):
    """A compiled primitive."""

    #: Gives the same primitive, as a function of a row of Python's numbers.
    on_exact_ints: Callable[[], Callable[..., Any]]


def translate(primitive: Primitive, code: int, calls: Calls, n_cases: int) -> Translation:
    """Raises ValueError for a primitive of which it is not clear how to call it."""
    way, trace, rows_agree, is_assumed = choose(primitive, calls, n_cases)
    if not isinstance(trace, str):
        traced = _Traced(trace.recipe, _explanation(trace.recipe), trace.bindings)
        traced.on_exact_ints = functools.partial(
            on_exact_ints, primitive.function, trace, "rows" if rows_agree else way
        )
        return traced
    call = RowCall(primitive) if way == "rows" else ColumnCall(primitive, is_assumed)
    how = "row by row" if way == "rows" else "on whole columns"
    explanation = f"slow, calls Python {how}, because {trace}. {_ADVICE}"
    return Translation(call_recipe(len(primitive.types), code, True), explanation, call=call)


@functools.lru_cache(maxsize=512)
def _explanation(recipe: Recipe) -> str:
    return f"fast, compiled to {recipe}"


def _ops_of(recipe: Recipe) -> set[str]:
    return {step.op for step in recipe.needed(recipe.result, recipe.failed).values()}


def _has_family_beyond(recipe: Recipe, families: Collection[int]) -> bool:
    return any(integer_bounds.family_of(op) not in families for op in _ops_of(recipe))


def check_constants(constants: Sequence[Any], dtype: np.dtype[Any]) -> None:
    """On data with ints, refuse constants that would lose digits on their way into a program."""
    limit = integer_bounds.exact_limit(dtype)
    long = (each for each in constants if not -limit < each < limit)
    if any(isinstance(each, int | np.integer) for each in long):
        raise _too_long("a tree on integer data has an int", "its result", dtype)


def _too_long(finding: str, concerned: str, dtype: np.dtype[Any]) -> ValueError:
    return ValueError(
        f"{finding} of {integer_bounds.exact_limit(dtype):.0f} or more, which {dtype} cannot hold "
        f"exactly, and {concerned} may depend on the last digits. Pass X as floats if rounding is "
        "harmless; or keep your own evaluate, with dn.compile"
    )


class ExactPrimitives:
    """For data with ints: a second code for each compiled primitive, under which it is called on
    Python's own numbers. A tree takes these codes if floats could give it a wrong result."""

    def __init__(self, compiled: Compiled, dtype: np.dtype[Any]) -> None:
        self.compiled = compiled
        self._dtype = dtype
        self._bounds: weakref.WeakKeyDictionary[Columns, Array] = weakref.WeakKeyDictionary()
        entries = compiled.vocabulary.entries
        #: The primitives through which the last digit of an int may reach a result.
        self.sensitive_names = [
            entries[code].name
            for code, translation in compiled.translations.items()
            if _has_family_beyond(translation.recipe, _INSENSITIVE)
        ]
        self.calls: dict[int, PythonCall] = dict(compiled.calls)
        kept = _ON_FLOATS_ALONE if dtype == np.float64 else ()  # these stay on the machine
        self._exact_codes = np.arange(len(entries))
        self._recipes: list[Recipe | None] = [None] * len(entries)
        for code, translation in compiled.translations.items():
            self._recipes[code] = translation.recipe
            if isinstance(translation, _Traced) and _has_family_beyond(translation.recipe, kept):
                entry = entries[code]
                self._exact_codes[code] = exact_code = len(self._recipes)
                self._recipes.append(call_recipe(len(entry.args), exact_code, True))
                function = translation.on_exact_ints()
                primitive = Primitive(entry.name, function, entry.args, has_integers=True)
                self.calls[exact_code] = RowCall(primitive)

    @functools.cached_property
    def _table(self) -> lowering.RecipeTable:
        table = lowering.RecipeTable.of(
            self._recipes, True, functools.partial(np.array, dtype=float)
        )
        return table.with_terminals(self.compiled.vocabulary)

    @functools.cached_property
    def _rules(self) -> lowering.RecipeTable:
        recipes = [translation.recipe for translation in self.compiled.translations.values()]
        return rule_table(frozenset({"poison"}.union(*map(_ops_of, recipes))), self._dtype)

    def check_data(self, columns: Sequence[Array]) -> None:
        """Refuse whole numbers that have lost digits on their way into the columns."""
        for k, (size, is_whole) in enumerate(integer_bounds.bounds_of(columns).tolist()):
            if is_whole and size >= integer_bounds.exact_limit(self._dtype):
                concerned = f"primitive {self.sensitive_names[0]!r}"
                raise _too_long(f"column {k} of X has ints", concerned, self._dtype)

    def expand(
        self,
        graphs: lowering.Graphs,
        forest: Forest,
        data: Iterable[Columns],
        threads: int,
        traceable: bool,
    ) -> lowering.Graphs:
        """The forest's graphs, made again with calls into Python for those that need them on some
        of the data."""
        needs_python = np.zeros(len(forest), bool)
        for columns in data:
            if columns not in self._bounds:
                inputs = [column.memory for column in columns.inputs]
                self._bounds[columns] = integer_bounds.bounds_of(inputs)
            bounds = self._bounds[columns]
            needs_python |= whole_numbers.needs_python(
                graphs, columns, bounds, self._rules, threads
            )
        if not needs_python.any():
            return graphs
        nodes = forest.nodes.copy()
        chosen = np.repeat(needs_python, forest.sizes)
        nodes["code"][chosen] = self._exact_codes[nodes["code"][chosen]]
        exact = dataclasses.replace(forest, nodes=nodes)
        n_results = graphs.results.shape[1]
        return lowering.expand(self._table, exact, graphs.n_inputs, n_results, traceable)
