"""What the names of a primitive set mean, and which of its primitives can be compiled.

As in `gp.compile`, a node means whatever its text means in `pset.context`. Only pure nodes assume
anything about that, and a `Watch` covers what they assume.
"""

import collections
import keyword
import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import gp

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays.cache import SubtreeCache
from deap_neat.compiling.arrays.planning import Planner
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars import kinds
from deap_neat.compiling.scalars.templates import template_of
from deap_neat.tracing.bindings import Binding
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.float_library import trace_on
from deap_neat.tracing.watch import Watch
from deap_neat.trees.vocabulary import Pset

# Tracing a primitive costs more than `gp.compile` does for a tree. So a name whose meaning has
# changed more often than this is left to Python, except for numba, which cannot do that.
MAX_CHANGES = 8
_LITERAL_TYPES = int, bool, str, bytes, type(None)  # `eval(repr(x))` is x, as for finite floats
_MAX_REMEMBERED_CONSTANTS = 4096


class NotATree(Exception):
    """The expression is Python code that only `gp.compile` can give a meaning to."""


def _is_name(text: Any) -> bool:
    """Whether Python reads the text as a variable of just that name."""
    if not (isinstance(text, str) and text.isidentifier()) or keyword.iskeyword(text):
        return False
    return text.isascii() or compile(text, "<name>", "eval").co_names == (text,)


class Scope:
    """A pset's names at one moment. Get instances from `scope_of`."""

    def __init__(self, pset: Pset, previous: "Scope | None", max_changes: float) -> None:
        self.context: dict[str, Any] = pset.context
        self.arguments: list[str] = list(pset.arguments)
        self.has_arrays = any(type(value) is np.ndarray for value in self.context.values())
        self.planner = Planner(len(self.arguments))
        self.cache: SubtreeCache = previous.cache if previous else SubtreeCache()
        #: Called as the tree is, it returns the arguments in order, or raises as a lambda does.
        self.bind = self.function_of(f"({''.join(name + ',' for name in self.arguments)})")
        self._size = pset.prims_count, pset.terms_count
        self._changes = previous._changes_so_far() if previous else collections.Counter[str]()
        self._max_changes = max_changes
        self._bindings: dict[str, list[Binding]] = collections.defaultdict(list)  # by name
        self._joint_watches: dict[tuple[Scope, ...], Watch] = {}
        self._constants: dict[object, Node] = {}
        self._terminals = {name: self._named(name) for name in self.context if _is_name(name)}
        self._terminals |= {name: nodes.argument(k) for k, name in enumerate(self.arguments)}
        self._calls: dict[str, Node] = {}  # by a primitive's `seq`, the pattern of its text
        self._own_nodes: dict[int, Node] = {}  # by the id of one of the pset's own
        self._own_values: list[Binding] = []  # which keep those alive, and notice edits to them
        self._read_pset(pset)
        self.watch = Watch(self.bindings + self._own_values)

    def _read_pset(self, pset: Pset) -> None:
        groups = [*pset.primitives.values(), *pset.terminals.values()]
        for source in {id(source): source for group in groups for source in group}.values():
            if type(source) is gp.Primitive and self._is_plain_call(source):
                if source.seq not in self._calls:
                    self._calls[source.seq] = self._call(source.name, source.arity)
                self._own_nodes[id(source)] = self._calls[source.seq]
                self._own_values.append(Binding.of(source, "seq"))
            elif type(source) is gp.Terminal and self._changes[""] <= self._max_changes:
                node = self._plain_terminal(source)
                if node is not None:
                    self._own_nodes[id(source)] = node
                    self._own_values.append(Binding.of(source, "value"))

    @property
    def bindings(self) -> list[Binding]:
        """What the pure nodes depend on."""
        return [binding for group in self._bindings.values() for binding in group]

    def describes(self, pset: Pset) -> bool:
        """Whether the pset is as it was, and all that its pure nodes depend on."""
        return (
            pset.context is self.context
            and pset.arguments == self.arguments
            and (pset.prims_count, pset.terms_count) == self._size
            and self.watch.holds()
        )

    def watch_with(self, others: tuple["Scope", ...]) -> Watch:
        """A watch over this scope and those of its ADFs."""
        watch = self._joint_watches.get(others)
        if watch is None:
            watch = Watch(each for scope in (self, *others) for each in scope.bindings)
            self._joint_watches = {others: watch}
        return watch

    def _changes_so_far(self) -> collections.Counter[str]:
        """By name. Edits to the pset's own nodes count under the empty name."""
        groups = {**self._bindings, "": self._own_values}
        changed = [name for name, group in groups.items() if not all(map(Binding.holds, group))]
        return self._changes + collections.Counter(changed)

    # From DEAP's nodes to ours

    def read(self, tree: list[Any]) -> list[Node]:
        """A node for each of a tree's."""
        return nodes.looked_up(tree, self._own_nodes, self._other_node)

    def _other_node(self, source: Any) -> Node:
        """For an ephemeral constant, or a copy of one of the pset's nodes, or a stranger."""
        if isinstance(source, gp.Terminal):
            return self._plain_terminal(source) or self._from_text(source.format())
        if not isinstance(source, gp.Primitive):
            raise TypeError(f"a tree holds {source!r}, which is not a DEAP primitive or terminal")
        if type(source).format is not gp.Primitive.format:
            raise NotATree
        if source.seq in self._calls:
            return self._calls[source.seq]
        if not self._is_plain_call(source):
            raise NotATree
        return nodes.impure(nodes.CALL_NAME, sys.intern(source.name), source.arity)

    def _is_plain_call(self, primitive: Any) -> bool:
        """Whether the primitive's text is a call of a name in the context."""
        places = ", ".join(f"{{{k}}}" for k in range(primitive.arity))
        is_global = _is_name(primitive.name) and primitive.name not in self.arguments
        return is_global and bool(primitive.seq == f"{primitive.name}({places})")

    def _plain_terminal(self, source: Any) -> Node | None:
        """The node for a literal or a known name."""
        if type(source).format is not gp.Terminal.format:
            return None
        value = source.value
        type_ = type(value)
        if source.conv_fct is not repr:
            return self._terminals.get(value) if source.conv_fct is str is type_ else None
        if not (math.isfinite(value) if type_ is float else type_ in _LITERAL_TYPES):
            return None
        key = (type_, value) if value else repr(value)  # 0.0 equals -0.0
        node = self._constants.get(key)
        if node is None:
            if len(self._constants) > _MAX_REMEMBERED_CONSTANTS:
                self._constants.clear()
            node = self._constants[key] = nodes.terminal(nodes.CONSTANT, value, value)
        return node

    def _from_text(self, text: str) -> Node:
        if _is_name(text):
            return self._terminals.get(text) or nodes.impure(nodes.NAME, sys.intern(text))
        return nodes.call(nodes.EXPRESSION, self.function_of(text), 0, False, text, "")

    def _named(self, name: str) -> Node:
        binding = Binding.of(self.context, name)
        if kinds.kind_of(binding.value) is None or self._changes[name] > self._max_changes:
            return nodes.impure(nodes.NAME, sys.intern(name))
        self._bindings[name].append(binding)
        return nodes.terminal(nodes.NAME, sys.intern(name), binding.value)

    def _call(self, name: str, arity: int) -> Node:
        def node(is_pure: bool, template: bytes | str) -> Node:
            function = self.context.get(name)
            return nodes.call(nodes.CALL_NAME, sys.intern(name), arity, is_pure, function, template)

        if name not in self.context or self._changes[name] > self._max_changes:
            return node(False, "it is not in the pset's context")
        bindings = self._bindings[name]
        bindings.append(Binding.of(self.context, name))
        try:
            template = template_of(self.context[name], arity)
        except Untraceable as reason:
            why_not = str(reason)
        else:
            bindings += template.bindings
            return node(True, template.code)
        try:
            bindings += trace_on(self.context[name], (float,) * arity, True).bindings
        except Untraceable:
            return node(False, why_not)
        return node(True, why_not)

    # From our nodes to text

    def text_of(self, node: Node) -> str:
        """A terminal as `gp.compile` writes it, or the name that a node calls."""
        if node.action == nodes.ARGUMENT:
            return str(self.arguments[node.target])
        if node.action == nodes.CONSTANT:
            return repr(node.target)
        return str(node.value if node.action == nodes.EXPRESSION else node.target)

    def unused_name(self, number: int) -> str:
        """A name that means nothing yet, and differs for each number."""
        name = f"_{number}"
        while name in self.context or name in self.arguments:
            name += "_"
        return name

    def function_of(self, expression: str) -> Callable[..., Any]:
        """What `gp.compile` makes of a tree with this text, even if there are no arguments."""
        source = f"lambda {','.join(self.arguments)}: {expression}"
        function: Callable[..., Any] = eval(source, self.context, {})
        return function

    def written(self, tree: list[Node]) -> Any:
        """A tree of DEAP's nodes that reads as this one, and pickles without any ephemeral."""

        def source(node: Node) -> Any:
            if node.action == nodes.CALL_NAME:
                return gp.Primitive(node.target, [object] * node.arity, object)
            if node.action == nodes.CONSTANT:
                return gp.Terminal(node.target, False, object)
            return gp.Terminal(self.text_of(node), True, object)

        return gp.PrimitiveTree(map(source, tree))


_scopes: weakref.WeakKeyDictionary[Pset, Scope] = weakref.WeakKeyDictionary()
_scopes_for_numba: weakref.WeakKeyDictionary[Pset, Scope] = weakref.WeakKeyDictionary()


def scope_of(pset: Pset, for_numba: bool = False) -> Scope:
    """The pset's scope as it is now."""
    if not isinstance(pset, gp.PrimitiveSetTyped):
        raise TypeError(f"expected a DEAP primitive set or a list of them, got {pset!r}")
    scopes = _scopes_for_numba if for_numba else _scopes
    scope = scopes.get(pset)
    if scope is None or not scope.describes(pset):
        scope = scopes[pset] = Scope(pset, scope, math.inf if for_numba else MAX_CHANGES)
    return scope
