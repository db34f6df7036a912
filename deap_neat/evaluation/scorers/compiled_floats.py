"""A numeric primitive set, made ready for the machine and for the trees that it cannot run."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.evaluation.numeric_primitives import CONSTANT_TYPES, NumericPrimitives
from deap_neat.evaluation.numeric_routes import NumericRoutes
from deap_neat.evaluation.rounding_checks import are_doubtful
from deap_neat.evaluation.rounding_errors import rule_table
from deap_neat.evaluation.rows import Rows
from deap_neat.evaluation.scorers.base import Compiled, Translation, as_doubles
from deap_neat.kernels.jit import Array
from deap_neat.machine import integer_bounds, lowering, tagged_constants
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.operation import OnInts
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.variants import Expansion, VariantTable
from deap_neat.tracing.vector_traces import Trace
from deap_neat.trees.forest import Forest


class CompiledFloats(Compiled):
    """A tree runs in Python if a primitive has no recipe for the types of its arguments, or if
    the rounding of a long int may show."""

    def __init__(self, primitives: NumericPrimitives, has_integers: bool) -> None:
        translations = {}
        for code, choice in primitives.choices.items():
            trace = primitives.trace(code)
            recipe = trace.recipe if isinstance(trace, Trace) else None
            translations[code] = Translation(
                recipe, primitives.explanation(code), choice.traces.bindings
            )
        super().__init__(primitives.vocabulary, translations)
        self._primitives = primitives
        self.routes = NumericRoutes(primitives, decoder(has_integers))

    @functools.cached_property
    def _table(self) -> VariantTable:
        return VariantTable(self.vocabulary, self._primitives.variant, CONSTANT_TYPES, as_doubles)

    def expand(
        self, forest: Forest, columns: Rows, n_outputs: int, traceable: bool = False
    ) -> Expansion:
        types = list(map(self._primitives.input_type, columns.types))
        return self._table.expand(forest, types, n_outputs, traceable)

    def needs_python(self, expansion: Expansion, columns: Rows) -> Array:
        graphs, findings = expansion
        needs_python = super().needs_python(expansion, columns)
        suspects = (findings > 0) & ~needs_python  # they compute ints
        if not np.count_nonzero(suspects):
            return needs_python
        limit = integer_bounds.exact_limit(columns.dtype)
        survey = integer_bounds.survey(graphs, suspects, columns.bounds, limit)
        needs_python |= survey.may_round
        if columns.has_integers:  # where long ints are too common to leave them all to Python
            chosen = np.flatnonzero(survey.may_round & (findings & lowering.WRAPS_INTS == 0))
            if len(chosen):
                rules = rule_table(self._table.operations, columns.dtype)
                needs_python[chosen] = are_doubtful(graphs, chosen, survey, rules, columns)
        return needs_python

    def outputs_in_python(self, individual: Forest, columns: Rows, n_outputs: int) -> Array:
        return self.routes.outputs(individual, columns, n_outputs)

    def check_ints(self, rows: Rows) -> None:
        """Refuse ints that lost digits on their way into the columns, if a primitive may notice."""
        too_long = np.flatnonzero(rows.bounds["size"] >= integer_bounds.exact_limit(rows.dtype))
        for code, translation in self.translations.items() if len(too_long) else ():
            if _may_notice_last_digits(translation.recipe):
                concerned = f"primitive {self.vocabulary.entries[code].name!r}"
                raise _too_long(f"column {too_long[0]} of X has ints", concerned, rows.dtype)


def _may_notice_last_digits(recipe: Recipe | None) -> bool:
    if recipe is None:
        return True
    steps = recipe.needed(recipe.result, recipe.failed).values()
    rules = {FLOAT_OPERATIONS[step.op].on_ints for step in steps if step.op != "constant"}
    return not rules <= {OnInts.FLOAT, OnInts.SAME}


def check_constants(constants: list[Any], dtype: np.dtype[Any]) -> None:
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


def decoder(has_integers: bool) -> Callable[[Array], list[Any]]:
    """What gives a forest's constants back. On data with ints, also those too long for a tag."""
    return _decode_long_ints if has_integers else tagged_constants.decode


def _decode_long_ints(bits: Array) -> list[Any]:
    limit = integer_bounds.exact_limit(np.dtype(np.float64))
    return [
        int(each) if tagged_constants.LONG_INT <= abs(each) < limit and each % 1 == 0 else each
        for each in tagged_constants.decode(bits)
    ]
