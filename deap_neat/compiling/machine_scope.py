"""A scope whose nodes can run on the scalar machine. Importing this imports numba.

Only the machine assumes anything about what a name means, and `bindings` has what it assumes.
"""

import collections
import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numba

from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.scope import Scope
from deap_neat.compiling.templates import template_of
from deap_neat.native import layout, scalar_calls
from deap_neat.native.watch import NativeWatch
from deap_neat.scalar_machine import kinds, lowering
from deap_neat.scalar_machine.programs import Program
from deap_neat.tracing.bindings import Binding, all_hold, distinct
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.forms import Holder
from deap_neat.tracing.vector_traces import Trace, Traces
from deap_neat.trees.deap_types import Pset

# Tracing a primitive costs more than `gp.compile` does for a tree. So a name whose meaning has
# changed more often than this is left to Python.
MAX_CHANGES = 8


def machine_obstacle() -> str | None:
    """Why the scalar machine cannot be used in this process; None if it can."""
    if numba.config.DISABLE_JIT:  # users do that to debug a simulator
        return "numba is turned off"
    return layout.OBSTACLE and f"this Python is not known: {layout.OBSTACLE}"


class MachineScope(Scope):
    """It traces each primitive that it meets."""

    _max_changes: float = MAX_CHANGES

    def __init__(self, pset: Pset, previous: MachineScope | None) -> None:
        super().__init__(pset, previous)
        self._bindings_by_name: dict[str, list[Binding]] = collections.defaultdict(list)
        self._changes = previous._changes_so_far() if previous else collections.Counter[str]()
        self._lock = threading.Lock()
        self._watch: tuple[list[Binding], NativeWatch] | None = None
        self._is_elementwise: dict[Node, bool] = {}

    def _changes_so_far(self) -> collections.Counter[str]:
        groups = list(self._bindings_by_name.items())
        return self._changes + collections.Counter(k for k, group in groups if not all_hold(group))

    def _depend(self, name: str, bindings: list[Binding]) -> None:
        with self._lock:
            self._bindings_by_name[name] += bindings
            self.bindings = distinct([*bindings, *self.bindings])

    def take_calls(
        self,
        function: functools.partial[Any],
        program: Program,
        bindings: list[Binding],
        fallback: Callable[..., Any],
    ) -> None:
        """See `scalar_calls.take_calls`. Trees with the same bindings share a watch."""
        watch = self._watch
        if watch is None or watch[0] is not bindings:
            watch = self._watch = bindings, NativeWatch(bindings)
        n_arguments = len(self.arguments)
        scalar_calls.take_calls(function, n_arguments, program, watch[1], self.bind, fallback)

    def lower(self, steps: list[bytes], n_fixed: int) -> Program | None:
        if not all(steps) or machine_obstacle():
            return None
        return lowering.lower(b"".join(steps), n_fixed)

    def _new_leaf(self, action: Action, target: Any, text: str) -> Node:
        if action is Action.ARGUMENT:
            return Node(action, target, text, step=lowering.leaf_step(kinds.ARGUMENT, target))
        binding = Binding.of(self.context, target) if action is Action.NAME else None
        value = binding.value if binding else target
        kind = kinds.kind_of(value)
        if kind is None or (binding and self._changes[target] > self._max_changes):
            return Node(action, target, text)
        if binding:
            self._depend(target, [binding])
        return Node(action, target, text, step=lowering.leaf_step(kind, value))

    def new_call(self, name: str, arity: int, template: Program | str | None = None) -> Node:
        template = template or self._template(name, arity)
        step = b"" if isinstance(template, str) else lowering.call_step(template, arity)
        return Node(Action.CALL, name, name, arity, step, template)

    def _template(self, name: str, arity: int) -> Program | str:
        """A primitive's program for the scalar machine, or else why there is none."""
        if obstacle := machine_obstacle():
            return obstacle
        if self._changes[name] > self._max_changes:
            return f"it, or a variable that it reads, has changed more than {MAX_CHANGES} times"
        self._depend(name, [Binding.of(self.context, name)])
        if name not in self.context:
            return "it is not in the pset's context"
        try:
            template = template_of(self.context[name], arity)
        except Untraceable as reason:
            return str(reason)
        self._depend(name, template.bindings)
        return template.program

    def is_elementwise(self, call: Node) -> bool:
        if call not in self._is_elementwise:
            traces = Traces(self.context.get(call.target))
            trace = traces.on_declared([float] * call.arity, Holder.COLUMN)
            self._is_elementwise[call] = bool(call.step) or isinstance(trace, Trace)
        return self._is_elementwise[call]


class NumbaScope(MachineScope):
    """For trees that run inside numba, which cannot leave a primitive to Python."""

    _max_changes = math.inf
