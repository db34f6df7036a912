"""How a numeric scorer runs each primitive: compiled, or called in Python."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat.evaluation import whole_numbers
from deap_neat.evaluation.calling import Calls, choose
from deap_neat.evaluation.machine import lowering
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.machine.stepwise import PythonCall, call_recipe
from deap_neat.evaluation.python_calls import ColumnCall, Primitive, RowCall
from deap_neat.evaluation.scorers.base import Compiled, Translation
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest

_ADVICE = (
    "To make it fast, use only arithmetic, comparisons, if, try, numbers, masks, and elementwise "
    "functions of math and numpy"
)


class _CompiledFromRows(Translation):
    """A compiled primitive, which gives the same if it is called row by row instead."""

    __slots__ = ()


def translate(primitive: Primitive, code: int, calls: Calls, n_cases: int) -> Translation:
    """Raises ValueError for a primitive of which it is not clear how to call it."""
    way, trace, rows_agree, is_assumed = choose(primitive, calls, n_cases)
    if not isinstance(trace, str):
        kind = _CompiledFromRows if way == "rows" or rows_agree else Translation
        return kind(trace.recipe, _explanation(trace.recipe), trace.sandbox.checker())
    call = RowCall(primitive) if way == "rows" else ColumnCall(primitive, is_assumed)
    how = "row by row" if way == "rows" else "on whole columns"
    explanation = f"slow, calls Python {how}, because {trace}. {_ADVICE}"
    return Translation(call_recipe(len(primitive.types), code, True), explanation, call=call)


@functools.lru_cache(maxsize=512)
def _explanation(recipe: Recipe) -> str:
    return f"fast, compiled to {recipe}"


class ExactPrimitives:
    """For data with ints: a second code for each compiled primitive, under which it is called on
    Python's own numbers. A tree takes these codes if doubles could give it a wrong result."""

    def __init__(self, compiled: Compiled, dtype: np.dtype[Any]) -> None:
        self.compiled = compiled
        self._limit = whole_numbers.exact_limit(dtype)
        entries = compiled.vocabulary.entries
        #: The primitives that depend on the last digit of an int.
        self.sensitive_names = [
            entries[code].name
            for code, translation in compiled.translations.items()
            if whole_numbers.need_all_digits([translation.recipe])
        ]
        self.calls: dict[int, PythonCall] = dict(compiled.calls)
        self._exact_codes = np.arange(len(entries))
        self._recipes: list[Recipe | None] = [None] * len(entries)
        for code, translation in compiled.translations.items():
            self._recipes[code] = translation.recipe
            if isinstance(translation, _CompiledFromRows):
                entry = entries[code]
                self._exact_codes[code] = exact_code = len(self._recipes)
                self._recipes.append(call_recipe(len(entry.args), exact_code, True))
                primitive = Primitive(entry.name, entry.meaning, entry.args, has_integers=True)
                self.calls[exact_code] = RowCall(primitive)

    @functools.cached_property
    def _table(self) -> lowering.RecipeTable:
        table = lowering.RecipeTable.of(
            self._recipes, True, functools.partial(np.array, dtype=float)
        )
        return table.with_terminals(self.compiled.vocabulary)

    def check_data(self, columns: Sequence[Array]) -> None:
        """Refuse whole numbers that have lost digits on their way into the columns."""
        for k, (bound, is_whole) in enumerate(whole_numbers.describe(columns)):
            if is_whole and bound >= self._limit:
                raise ValueError(
                    f"column {k} of X has ints of {self._limit:.0f} or more, which "
                    f"{columns[k].dtype} cannot hold exactly, and primitive "
                    f"{self.sensitive_names[0]!r} may depend on their last digits. Pass X as "
                    "floats if rounding is harmless; or keep your own evaluate, with dn.compile"
                )

    def expand(
        self, graphs: lowering.Graphs, forest: Forest, inputs: Array, traceable: bool
    ) -> lowering.Graphs:
        """The forest's graphs, made again with calls into Python for those that need them."""
        needs_python = whole_numbers.needs_python(graphs, inputs, self._limit)
        if not needs_python.any():
            return graphs
        nodes = forest.nodes.copy()
        chosen = np.repeat(needs_python, forest.sizes)
        nodes["code"][chosen] = self._exact_codes[nodes["code"][chosen]]
        exact = dataclasses.replace(forest, nodes=nodes)
        n_results = graphs.results.shape[1]
        return lowering.expand(self._table, exact, graphs.n_inputs, n_results, traceable)
