"""What the names of a primitive set mean.

As in `gp.compile`, a node means whatever its text means in `pset.context`.
"""

import ast
import functools
import inspect
import keyword
import math
import types
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from deap import gp

from deap_neat.compiling import nodes
from deap_neat.compiling.bytecode import Assembler
from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.subtree_cache import SubtreeCache
from deap_neat.tracing.bindings import Binding, all_hold
from deap_neat.trees.deap_types import Pset
from deap_neat.trees.pset_memo import memo_of

if TYPE_CHECKING:
    from deap_neat.scalar_machine.programs import Program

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


class Scope:
    """A pset's names at one moment. Get instances from `scope_of`."""

    def __init__(self, pset: Pset, previous: Scope | None) -> None:
        self.context: dict[str, Any] = pset.context
        self.arguments: list[str] = list(pset.arguments)
        self.cache: SubtreeCache = previous.cache if previous else SubtreeCache()
        #: Called as the tree is, it returns the arguments in order, or raises as a lambda does.
        self.bind = self.function_of(f"({''.join(name + ',' for name in self.arguments)})")
        self.assembler = Assembler(self.bind)
        #: The variables that the nodes' steps depend on. It grows as further names are met.
        self.bindings: list[Binding] = []
        self._names = {
            name: self._new_leaf(Action.ARGUMENT, k, name) for k, name in enumerate(self.arguments)
        }
        self._constants: dict[object, Node] = {}
        self._calls: dict[object, Node] = {}  # by `seq`

    def describes(self, pset: Pset) -> bool:
        """Whether the pset is as it was, and all that the nodes' steps depend on."""
        is_same = pset.context is self.context and list(pset.arguments) == self.arguments
        return is_same and all_hold(self.bindings)

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.bind)

    def function_of(self, text: str, adfs: Mapping[str, Any] | None = None) -> types.FunctionType:
        """What `gp.compile` makes of a tree with this text, even if there are no arguments. The
        ADFs are bound to their names without entering the context."""
        source = f"lambda {','.join(self.arguments)}: {text}"
        if adfs:
            source = f"(lambda {','.join(adfs)}: {source})(**adfs)"
        function: types.FunctionType = eval(source, self.context, {"adfs": adfs})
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
            node = self._new_leaf(Action.CONSTANT, value, repr(value))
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
        return self._names.setdefault(name, self._new_leaf(Action.NAME, name, name))

    def call(self, name: str, arity: int) -> Node:
        """The node that calls a name of the context."""
        pattern = _call_pattern(name, arity) or (name, arity)
        if pattern not in self._calls:
            self._calls.setdefault(pattern, self.new_call(name, arity))
        return self._calls[pattern]

    # What a `MachineScope` knows more of

    def _new_leaf(self, action: Action, target: Any, text: str) -> Node:
        return Node(action, target, text)

    def new_call(self, name: str, arity: int, template: Program | str | None = None) -> Node:
        """`template` is given for an ADF."""
        return Node(Action.CALL, name, name, arity)

    def lower(self, steps: list[bytes], n_fixed: int) -> Program | None:
        """The program for the scalar machine, if there is one. See `lowering.lower`."""
        return None

    def is_elementwise(self, call: Node) -> bool:
        """Whether a call is known to compute each element of an array from that element alone."""
        return False


def scope_of[Kind: Scope](pset: Pset, kind: type[Kind]) -> Kind:
    """The pset's scope as it is now. Anything with a `context` and `arguments` is a pset."""
    if not (hasattr(pset, "context") and hasattr(pset, "arguments")):
        raise TypeError(f"expected a DEAP primitive set or a list of them, got {pset!r}")
    memo = memo_of(pset)
    scope: Kind | None = memo.get(kind)
    if scope is None or not scope.describes(pset):
        scope = memo[kind] = kind(pset, scope)
    return scope
