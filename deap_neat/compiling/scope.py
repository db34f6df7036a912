"""What the names of a primitive set mean, and which of its primitives can be compiled.

As in `gp.compile`, a node means whatever its text means in `pset.context`. Only the scalar machine
assumes anything about that, and `Scope.bindings` has what it assumes.
"""

import ast
import collections
import functools
import inspect
import keyword
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numba
from deap import gp

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.subtree_cache import SubtreeCache
from deap_neat.compiling.templates import template_of
from deap_neat.native import layout
from deap_neat.native.watch import NativeWatch
from deap_neat.scalar_machine import kinds
from deap_neat.tracing.bindings import Binding, all_hold, distinct
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.forms import Holder
from deap_neat.tracing.vector_traces import Trace, Traces
from deap_neat.trees.pset_memo import memo_of
from deap_neat.trees.vocabulary import Pset

# Tracing a primitive costs more than `gp.compile` does for a tree. So a name whose meaning has
# changed more often than this is left to Python, except for numba, which cannot do that.
MAX_CHANGES = 8
_LITERAL_TYPES = int, bool, str, bytes, type(None)
_MAX_REMEMBERED_CONSTANTS = 4096
_PLAIN_TEXTS = gp.PrimitiveTree.__str__, list.__str__


class _OwnText(Exception):
    """A node of a tree writes itself in a way of its own."""


def _is_name(text: Any) -> bool:
    """Whether Python reads the text as a variable of just that name."""
    if not (isinstance(text, str) and text.isidentifier()) or keyword.iskeyword(text):
        return False
    return text.isascii() or compile(text, "<name>", "eval").co_names == (text,)


def _is_literal(value: Any) -> bool:
    """Whether `eval(repr(value))` is the value, and nothing can change that."""
    return math.isfinite(value) if type(value) is float else type(value) in _LITERAL_TYPES


@functools.lru_cache(maxsize=1024)
def _call_pattern(name: str, arity: int) -> str | None:
    """The `seq` of a primitive whose text is a plain call."""
    places = ", ".join(f"{{{k}}}" for k in range(arity))
    return f"{name}({places})" if _is_name(name) else None


def machine_obstacle() -> str | None:
    """Why the scalar machine cannot be used in this process; None if it can."""
    if numba.config.DISABLE_JIT:  # users do that to debug a simulator
        return "numba is turned off"
    return layout.OBSTACLE and f"this Python is not known: {layout.OBSTACLE}"


class Scope:
    """A pset's names at one moment. Get instances from `scope_of`."""

    def __init__(self, pset: Pset, previous: Scope | None, max_changes: float) -> None:
        self.context: dict[str, Any] = pset.context
        self.arguments: list[str] = list(pset.arguments)
        self.cache: SubtreeCache = previous.cache if previous else SubtreeCache()
        #: Called as the tree is, it returns the arguments in order, or raises as a lambda does.
        self.bind = self.function_of(f"({''.join(name + ',' for name in self.arguments)})")
        #: The variables that the nodes' steps depend on. It grows as further names are met.
        self.bindings: list[Binding] = []
        self._bindings_by_name: dict[str, list[Binding]] = collections.defaultdict(list)
        self._changes = previous._changes_so_far() if previous else collections.Counter[str]()
        self._max_changes = max_changes
        self._lock = threading.Lock()
        self._watch: tuple[list[Binding], NativeWatch] | None = None
        self._names = {name: nodes.argument(k, name) for k, name in enumerate(self.arguments)}
        self._constants: dict[object, Node] = {}
        self._calls: dict[object, Node] = {}  # by `seq`
        self._is_elementwise: dict[Node, bool] = {}

    def describes(self, pset: Pset) -> bool:
        """Whether the pset is as it was, and all that the nodes' steps depend on."""
        is_same = pset.context is self.context and list(pset.arguments) == self.arguments
        return is_same and all_hold(self.bindings)

    def _changes_so_far(self) -> collections.Counter[str]:
        groups = list(self._bindings_by_name.items())
        return self._changes + collections.Counter(k for k, group in groups if not all_hold(group))

    def _depend(self, name: str, bindings: list[Binding]) -> None:
        with self._lock:
            self._bindings_by_name[name] += bindings
            self.bindings = distinct([*bindings, *self.bindings])

    @property
    def watch(self) -> NativeWatch:
        """A watch over `bindings` as they are now."""
        bindings = self.bindings
        watch = self._watch
        if watch is None or watch[0] is not bindings:
            watch = self._watch = bindings, NativeWatch(bindings)
        return watch[1]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.bind)

    def function_of(self, text: str, adfs: Mapping[str, Any] | None = None) -> Callable[..., Any]:
        """What `gp.compile` makes of a tree with this text, even if there are no arguments. The
        ADFs are bound to their names without entering the context."""
        source = f"lambda {','.join(self.arguments)}: {text}"
        if adfs:
            source = f"(lambda {','.join(adfs)}: {source})(**adfs)"
        function: Callable[..., Any] = eval(source, self.context, {"adfs": adfs})
        return function

    # From an expression to nodes

    def read(self, expr: Any) -> list[Node]:
        """The nodes of a tree, or of anything else whose text is Python code, in prefix order."""
        if isinstance(expr, list) and type(expr).__str__ in _PLAIN_TEXTS:
            try:
                tree = self._read_nodes(expr)
            except _OwnText:
                expr = gp.PrimitiveTree(expr)
            else:
                nodes.check_whole(tree)
                return tree
        return self._read_text(str(expr))

    def _read_nodes(self, sources: list[Any]) -> list[Node]:
        calls = self._calls
        return [
            calls.get(source.seq) or self._primitive(source)
            if type(source) is gp.Primitive
            else self._other(source)
            for source in sources
        ]

    def _other(self, source: Any) -> Node:
        formatter = getattr(type(source), "format", None)
        if formatter is gp.Terminal.format:
            value = source.value
            if source.conv_fct is str and type(value) is str:
                return self._names.get(value) or self._terminal(value)
            if source.conv_fct is repr and _is_literal(value):
                return self._constant(value)
            return self._terminal(source.format())
        if formatter is gp.Primitive.format:
            return self._primitive(source)
        if not (hasattr(source, "arity") and hasattr(source, "format")):
            raise TypeError(f"a tree holds {source!r}, which is not a DEAP primitive or terminal")
        raise _OwnText

    def _primitive(self, source: Any) -> Node:
        if source.seq != _call_pattern(source.name, source.arity) or source.name in self.arguments:
            raise _OwnText
        return self.call(source.name, source.arity)

    def _read_text(self, text: str) -> list[Node]:
        """Whatever is not a plain call of a name is a terminal, which Python evaluates."""
        self.function_of(text)  # which raises as `gp.compile` does
        try:
            pending = [ast.parse(text.strip(), mode="eval").body]
        except SyntaxError:
            return [self._expression(text)]
        if any(isinstance(each, ast.NamedExpr) for each in ast.walk(pending[0])):
            return [self._expression(text)]
        tree = []
        while pending:
            code = pending.pop()
            if self._is_plain_call(code):
                call: Any = code
                tree.append(self.call(call.func.id, len(call.args)))
                pending += reversed(call.args)
            else:
                tree.append(self._terminal(ast.unparse(code)))
        return tree

    def _is_plain_call(self, code: ast.expr) -> bool:
        if not (isinstance(code, ast.Call) and isinstance(code.func, ast.Name)):
            return False
        has_stars = any(isinstance(each, ast.Starred) for each in code.args)
        return not (code.keywords or has_stars or code.func.id in self.arguments)

    def _constant(self, value: Any) -> Node:
        key = (type(value), value) if value else repr(value)  # 0.0 equals -0.0
        node = self._constants.get(key)
        if node is None:
            if len(self._constants) > _MAX_REMEMBERED_CONSTANTS:
                self._constants.clear()
            node = nodes.terminal(Action.CONSTANT, value, repr(value), value)
            self._constants[key] = node
        return node

    def _terminal(self, text: str) -> Node:
        if _is_name(text):
            return self._names.get(text) or self._named(text)
        try:
            value = ast.literal_eval(text)
        except ValueError, SyntaxError, TypeError:
            return self._expression(text)
        return self._constant(value) if _is_literal(value) else self._expression(text)

    def _expression(self, text: str) -> Node:
        return Node(Action.EXPRESSION, self.function_of(text), text)

    def _named(self, name: str) -> Node:
        binding = Binding.of(self.context, name)
        if kinds.kind_of(binding.value) is None or self._changes[name] > self._max_changes:
            return self._names.setdefault(name, Node(Action.NAME, name, name))
        self._depend(name, [binding])
        return self._names.setdefault(name, nodes.terminal(Action.NAME, name, name, binding.value))

    def call(self, name: str, arity: int) -> Node:
        """The node that calls a name of the context."""
        pattern = _call_pattern(name, arity) or (name, arity)
        if pattern not in self._calls:
            self._calls.setdefault(pattern, nodes.call(name, arity, self._template(name, arity)))
        return self._calls[pattern]

    def _template(self, name: str, arity: int) -> Any:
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
        """Whether a call is known to compute each element of an array from that element alone."""
        if call not in self._is_elementwise:
            traces = Traces(self.context.get(call.target))
            trace = traces.on_declared([float] * call.arity, Holder.COLUMN)
            self._is_elementwise[call] = bool(call.step) or isinstance(trace, Trace)
        return self._is_elementwise[call]


def scope_of(pset: Pset, for_numba: bool = False) -> Scope:
    """The pset's scope as it is now. Anything with a `context` and `arguments` is a pset."""
    if not (hasattr(pset, "context") and hasattr(pset, "arguments")):
        raise TypeError(f"expected a DEAP primitive set or a list of them, got {pset!r}")
    memo = memo_of(pset)
    key = Scope, for_numba
    scope: Scope | None = memo.get(key)
    if scope is None or not scope.describes(pset):
        scope = memo[key] = Scope(pset, scope, math.inf if for_numba else MAX_CHANGES)
    return scope
