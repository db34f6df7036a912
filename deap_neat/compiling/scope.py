"""What the names of a primitive set mean, and which of its primitives can be compiled.

As in `gp.compile`, a node means whatever its text means in `pset.context`. Only pure nodes assume
anything about that, and a `Watch` covers what they assume.
"""

import collections
import contextlib
import keyword
import sys
import weakref
from collections.abc import Callable
from typing import Any

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays.cache import SubtreeCache
from deap_neat.compiling.arrays.variants import Variants
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars import kinds
from deap_neat.compiling.scalars.templates import template_of
from deap_neat.compiling.watch import Watch
from deap_neat.evaluation.tracing.bindings import Binding
from deap_neat.evaluation.tracing.explorer import Untraceable
from deap_neat.evaluation.tracing.float_library import trace_on
from deap_neat.trees.vocabulary import Pset

# Tracing a primitive costs as much as `gp.compile` does for a tree. So a name whose meaning has
# changed more often than this is left to Python, except for numba, which cannot do that.
MAX_CHANGES = 8


def is_name(text: str) -> bool:
    """Whether Python reads the text as a variable of just that name."""
    return text.isidentifier() and not keyword.iskeyword(text) and _is_normal(text)


def _is_normal(text: str) -> bool:
    return text.isascii() or compile(text, "<name>", "eval").co_names == (text,)


class Scope:
    """A pset's names at one moment. Get instances from `scope_of`."""

    def __init__(self, pset: Pset, previous: "Scope | None", max_changes: float) -> None:
        self.context: dict[str, Any] = pset.context
        self.arguments: list[str] = list(pset.arguments)
        self._size = pset.prims_count, pset.terms_count
        self._changes = previous._changes_so_far() if previous else collections.Counter[str]()
        self._max_changes = max_changes
        self._bindings: dict[str, list[Binding]] = collections.defaultdict(list)  # by name
        self._joint_watches: dict[tuple[Scope, ...], Watch] = {}
        self.variants = Variants(len(self.arguments))
        self.cache: SubtreeCache = previous.cache if previous else SubtreeCache()
        #: Called as the tree is, it returns the arguments in order, or raises as a lambda does.
        self.bind = self.function_of(f"({''.join(name + ',' for name in self.arguments)})")
        #: By the text of a terminal.
        self.terminals = {name: self._named(name) for name in self.context if is_name(str(name))}
        self.terminals |= {name: nodes.argument(k) for k, name in enumerate(self.arguments)}
        #: By the `seq` of a primitive, the pattern of its text.
        self.calls: dict[str, Node] = {}
        for group in list(pset.primitives.values()):
            for primitive in group:
                if primitive.seq not in self.calls and self.is_plain_call(primitive):
                    self.calls[primitive.seq] = self._call(primitive.name, primitive.arity)
        self.watch = Watch(self.bindings)

    @property
    def bindings(self) -> list[Binding]:
        return [binding for group in self._bindings.values() for binding in group]

    def describes(self, pset: Pset) -> bool:
        """Whether the pset is as it was, and all that its pure nodes depend on."""
        return (
            pset.context is self.context
            and pset.arguments == self.arguments
            and (pset.prims_count, pset.terms_count) == self._size
            and self.watch.holds()
        )

    def function_of(self, expression: str) -> Callable[..., Any]:
        """What `gp.compile` makes of a tree with this text, even if there are no arguments."""
        return eval(f"lambda {','.join(self.arguments)}: {expression}", self.context, {})  # type: ignore[no-any-return]

    def is_plain_call(self, primitive: Any) -> bool:
        """Whether the primitive's text is a call of a name in the context."""
        places = ", ".join(f"{{{k}}}" for k in range(primitive.arity))
        is_global = is_name(primitive.name) and primitive.name not in self.arguments
        return is_global and primitive.seq == f"{primitive.name}({places})"

    def watch_with(self, others: tuple["Scope", ...]) -> Watch:
        """A watch over this scope and those of its ADFs."""
        if not others:
            return self.watch
        watch = self._joint_watches.get(others)
        if watch is None:
            watch = Watch(each for scope in (self, *others) for each in scope.bindings)
            self._joint_watches = {others: watch}
        return watch

    def _changes_so_far(self) -> collections.Counter[str]:
        changed = [
            name for name, each in self._bindings.items() if not all(map(Binding.holds, each))
        ]
        return self._changes + collections.Counter(changed)

    def _named(self, name: str) -> Node:
        node = nodes.impure(nodes.NAME, sys.intern(name))
        binding = Binding.of(self.context, name)
        leaf = kinds.packed(binding.value)
        if leaf is not None and self._changes[name] <= self._max_changes:
            self._bindings[name].append(binding)
            node.is_pure = True
            node.leaf = leaf
            node.value = binding.value
        return node

    def _call(self, name: str, arity: int) -> Node:
        node = nodes.impure(nodes.CALL_NAME, sys.intern(name), arity)
        if name not in self.context or self._changes[name] > self._max_changes:
            node.why_slow = "it is not in the pset's context, or keeps changing"
            return node
        binding = Binding.of(self.context, name)
        self._bindings[name].append(binding)
        node.value = binding.value
        try:
            node.template = template_of(binding.value, arity)
        except Untraceable as reason:
            node.why_slow = str(reason)
            with contextlib.suppress(Untraceable):
                self._bindings[name] += trace_on(binding.value, (float,) * arity, True).bindings
                node.is_pure = True
        else:
            self._bindings[name] += node.template.bindings
            node.is_pure = True
        return node


_scopes: weakref.WeakKeyDictionary[Pset, Scope] = weakref.WeakKeyDictionary()
_scopes_for_numba: weakref.WeakKeyDictionary[Pset, Scope] = weakref.WeakKeyDictionary()


def scope_of(pset: Pset, for_numba: bool = False) -> Scope:
    """The pset's scope as it is now."""
    scopes = _scopes_for_numba if for_numba else _scopes
    scope = scopes.get(pset)
    if scope is None or not scope.describes(pset):
        scope = scopes[pset] = Scope(pset, scope, float("inf") if for_numba else MAX_CHANGES)
    return scope
