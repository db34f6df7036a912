"""Tracing a numeric primitive into recipes for the vector machine, one for each set of types."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.bindings import Binding, all_hold, distinct
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.forms import BY_WIDTH, Form, Holder
from deap_neat.tracing.sandbox import Sandbox
from deap_neat.tracing.vector_library import VECTOR_LIBRARY
from deap_neat.tracing.vector_symbols import VectorExplorer
from deap_neat.trees.vocabulary import Vocabulary


class Trace(NamedTuple):
    """What a function does with arguments of certain forms."""

    #: It must not be modified.
    recipe: Recipe
    #: Those that the result has, on one path or another.
    result_forms: frozenset[Form]
    #: Whether the machine may give a zero of another sign than the function does.
    makes_unsure_zero: bool
    #: Whether more than the sign of a zero depends on the sign of a zero, as in numpy's 1 / x.
    sees_zero_sign: bool
    #: The forms of the ints that its arithmetic gives, which may get too long for a float.
    computed_ints: frozenset[Form]
    tests_types: bool
    uses_numpy: bool
    #: Whether the code has an `except` or a `finally`.
    has_handlers: bool


class Traces:
    """A function's traces, each made when it is first asked for."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._known: dict[tuple[tuple[Form, ...], bool], Trace | str] = {}
        #: The variables that the traces so far depend on.
        self.bindings: list[Binding] = []
        #: For what else is found out about the function, and holds for as long as the traces.
        self.findings: dict[Any, Any] = {}

    def on(self, forms: Sequence[Form], is_mixed: bool = False) -> Trace | str:
        """The trace, or else why there is none. See `VectorExplorer`."""
        key = tuple(forms), is_mixed
        if key not in self._known:
            self._known[key] = self._trace(VectorExplorer(*key))
        return self._known[key]

    def on_declared(self, types: Sequence[type], holder: Holder) -> Trace | str:
        """The trace for a pset's argument types. Those that say nothing are taken as floats; or as
        ints or bools, for a function that takes no floats."""
        reasons = []
        for default in reversed(BY_WIDTH):
            trace = self.on([Form(t if t in (bool, int) else default, holder) for t in types])
            if isinstance(trace, Trace):
                return trace
            reasons.append(trace)
        return reasons[0]

    def _trace(self, explorer: VectorExplorer) -> Trace | str:
        sandbox = Sandbox(explorer, VECTOR_LIBRARY)
        try:
            recipe = explorer.finish(explorer.explore(sandbox.function(self._function)))
        except Untraceable as reason:
            return str(reason)
        self.bindings = distinct([*sandbox.bindings, *self.bindings])
        return Trace(
            recipe,
            frozenset(explorer.result_forms or [Form(float)]),
            explorer.makes_unsure_zero,
            explorer.sees_zero_sign,
            frozenset(explorer.computed_ints),
            explorer.tests_types,
            sandbox.uses_numpy,
            sandbox.has_handlers,
        )


def traces_of(vocabulary: Vocabulary, function: Callable[..., Any]) -> Traces:
    """Those of one of the vocabulary's functions, made anew if a variable that it reads changed."""
    key = Traces, id(function)
    traces: Traces | None = vocabulary.derived.get(key)
    if traces is None or not all_hold(traces.bindings):
        traces = vocabulary.derived[key] = Traces(function)
    return traces
