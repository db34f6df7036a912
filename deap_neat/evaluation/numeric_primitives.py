"""What a numeric pset's primitives mean to an evaluator, for arguments of each type.

The reference is `gp.compile`, with the tree called on each row as Python's numbers. It is the tree
called on whole columns if the primitives are written for that.
"""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.python_calls import Primitive
from deap_neat.evaluation.rows_or_columns import Calls, Choice, choose, reads_columns
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.variants import Variant
from deap_neat.tracing import forms
from deap_neat.tracing.forms import Form, Holder, form_of
from deap_neat.tracing.vector_traces import Trace, traces_of
from deap_neat.trees.vocabulary import Kind, Vocabulary

_MAX_COMBINATIONS = 256  # of the forms of one call's arguments, each of which is traced
_ADVICE = (
    "To make it fast, use only arithmetic, comparisons, if, try, numbers, masks, and elementwise "
    "functions of math and numpy"
)


class Types(NamedTuple):
    """The type of a value in a tree. It may differ from row to row, as when a protected division
    gives the int 1."""

    forms: frozenset[Form]
    #: Whether the machine's zeros may have another sign than Python's.
    has_unsure_zero: bool = False

    @classmethod
    def of(cls, form: Form) -> Types:
        return cls(frozenset([form]))


#: In the order of `tagged_constants`.
CONSTANT_TYPES = [Types.of(Form(type_)) for type_ in (float, int, bool)]


class NumericPrimitives:
    """Raises ValueError for a primitive of which it is not clear how to call it."""

    def __init__(
        self, vocabulary: Vocabulary, calls: Calls, n_cases: int, has_integers: bool
    ) -> None:
        self.vocabulary = vocabulary
        #: By code, for each function.
        self.choices: dict[int, Choice] = {}
        for code, entry in enumerate(vocabulary.entries):
            if entry.kind == Kind.FUNCTION:
                primitive = Primitive(entry.name, entry.meaning, entry.args)
                traces = traces_of(vocabulary, entry.meaning)
                self.choices[code] = choose(primitive, traces, calls, n_cases, has_integers)
        #: Whether the reference is the tree on whole columns.
        self.reads_columns = reads_columns(self.choices.values(), has_integers)
        self._variants: dict[Hashable, Variant] = {}

    def goes_by_columns(self, code: int) -> bool:
        """Whether a primitive gets arrays."""
        choice = self.choices[code]
        suits_rows = choice.rows_agree and isinstance(choice.by_rows, Trace)
        return self.reads_columns or (choice.way == "columns" and not suits_rows)

    def trace(self, code: int) -> Trace | str:
        """For the declared types; or else why the primitive is called in Python."""
        choice = self.choices[code]
        return choice.by_columns if self.goes_by_columns(code) else choice.by_rows

    def explanation(self, code: int) -> str:
        trace = self.trace(code)
        if isinstance(trace, Trace):
            return f"fast, compiled to {trace.recipe}"
        how = "on whole columns" if self.goes_by_columns(code) else "row by row"
        return f"slow, calls Python {how}, because {trace}. {_ADVICE}"

    def input_type(self, type_: type) -> Types:
        """That of an argument of the tree, for a column of bools, ints or floats."""
        return Types.of(Form(type_, Holder.COLUMN if self.reads_columns else Holder.PYTHON))

    def variant(self, code: int, arguments: tuple[Any, ...]) -> Variant:
        """What a function or a named constant does, given the `Types` of each argument."""
        key = code, arguments
        if key not in self._variants:
            self._variants[key] = self._new_variant(code, arguments)
        return self._variants[key]

    def _new_variant(self, code: int, arguments: Sequence[Types]) -> Variant:
        if code not in self.choices:
            value = self.vocabulary.entries[code].meaning
            form = form_of(value) or Form(float)
            return Variant(Recipe.of_constant(float(value)), Types.of(form))
        if isinstance(self.trace(code), str):
            return Variant(None)
        # Among rows, a primitive that needs columns gets one for each argument.
        is_lifted = self.goes_by_columns(code) and not self.reads_columns
        options = [
            forms.in_order(_held_in(Holder.COLUMN, each.forms) if is_lifted else each.forms)
            for each in arguments
        ]
        n_combinations = math.prod(map(len, options))
        if n_combinations > _MAX_COMBINATIONS:
            return Variant(None)
        attempts = [
            _trace_on(self.choices[code], combination, is_mixed=n_combinations > 1)
            for combination in itertools.product(*options)
        ]
        traces = [attempt for attempt in attempts if isinstance(attempt, Trace)]
        if not traces:
            return Variant(None)
        results = frozenset(form for trace in traces for form in trace.result_forms)
        is_unsure = any(each.has_unsure_zero for each in arguments)
        is_unsure |= any(trace.makes_unsure_zero for trace in traces)
        is_uniform = len(traces) == len(attempts) and len({t.recipe.key for t in traces}) == 1
        has_signs = any(form.type is not bool for form in results)
        return Variant(
            traces[-1].recipe,
            Types(
                _held_in(Holder.NUMPY, results) if is_lifted else results, is_unsure and has_signs
            ),
            is_exact=is_uniform and not (is_unsure and any(t.sees_zero_sign for t in traces)),
            computes_ints=any(trace.computed_ints for trace in traces),
            wraps_ints=any(form.is_numpy for trace in traces for form in trace.computed_ints),
        )


def _trace_on(choice: Choice, arguments: Sequence[Form], is_mixed: bool) -> Trace | str:
    """A primitive that needs columns, and cannot take a constant, gets that as a column."""
    trace = choice.traces.on(arguments, is_mixed)
    if isinstance(trace, str) and choice.needs_columns:
        try:
            with np.errstate(all="ignore"):
                choice.primitive.function(*(form.sample() for form in arguments))
        except Exception:
            columns = [form._replace(holder=Holder.COLUMN) for form in arguments]
            return choice.traces.on(columns, is_mixed)
    return trace


def _held_in(holder: Holder, some: frozenset[Form]) -> frozenset[Form]:
    return frozenset(form._replace(holder=holder) for form in some)
