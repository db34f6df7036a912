"""What a function was compiled from: a main tree and its ADFs, as they were at the time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from deap import gp

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.numba_type import NativeTree
from deap_neat.compiling.program import Program, Setting
from deap_neat.compiling.scalars.lowering import obstacle
from deap_neat.compiling.scope import NotATree, Scope, scope_of
from deap_neat.tracing.watch import Watch
from deap_neat.trees.vocabulary import Individual, Pset

_PLAIN_TEXTS = gp.PrimitiveTree.__str__, list.__str__


def compile_program(exprs: Sequence[Any], psets: Sequence[Pset], cache: int) -> Program:
    """The main tree's program. Raises `NotATree` for code that only `gp.compile` can run."""
    source = Source(exprs, psets, cache)
    program = source.link()
    program.source = source
    return program


def function_or_value(program: Program) -> Any:
    """As in `gp.compile`, a tree without arguments is run at once."""
    return program.compiled_tree if program.n_arguments else program.compiled_tree()


def _as_tree(expr: Any, pset: Pset) -> Individual:
    """The expression as a list of DEAP's nodes whose text is the expression's."""
    if isinstance(expr, list) and type(expr).__str__ in _PLAIN_TEXTS:
        return expr
    text = str(expr)
    try:
        tree = gp.PrimitiveTree.from_string(text, pset)
        is_faithful = str(tree).replace(", ", ",") == text.replace(", ", ",") != ""
    except Exception as error:
        raise NotATree from error
    if not is_faithful or sum(node.arity for node in tree) != len(tree) - 1:
        raise NotATree
    return tree


class Source:
    """It can link the trees into a program, for Python or for numba, and pickle them."""

    __slots__ = ("_cache", "_native_watch", "_psets", "_scopes", "_trees", "_watch", "native")
    native: NativeTree  # what `for_numba` returned last

    def __init__(
        self, exprs: Sequence[Any], psets: Sequence[Pset], cache: int, for_numba: bool = False
    ) -> None:
        self._psets = psets
        self._cache = cache
        self._scopes: list[Scope] = []
        self._trees: list[list[Node]] = []
        self._native_watch: Watch | None = None
        for k, pset in enumerate(psets):
            scope = scope_of(pset, for_numba)
            self._scopes.append(scope)
            self._trees.append(scope.read(_as_tree(exprs[k], pset)))
        main = self._scopes[0]
        self._watch = main.watch_with(tuple(self._scopes[1:])) if len(psets) > 1 else main.watch

    def link(self) -> Program:
        """The main tree's program. A tree may call the ADFs that come after it."""
        adfs: dict[str, Node] = {}
        for k in range(len(self._trees) - 1, 0, -1):
            name = self._psets[k].name
            adfs[name] = _adf_call(name, self._program(k, adfs, 0))
        return self._program(0, adfs, self._cache)

    def _program(self, k: int, adfs: Mapping[str, Node], cache: int) -> Program:
        scope = self._scopes[k]
        tree = [_linked(node, adfs) for node in self._trees[k]] if adfs else self._trees[k]
        return Program(tree, len(scope.arguments), Setting(scope, self._watch, cache))

    def _written(self) -> list[Individual]:
        return list(map(Scope.written, self._scopes, self._trees))

    def reduce(self) -> tuple[Callable[..., Program], tuple[Any, ...]]:
        """For pickle: the trees are compiled again where they are loaded."""
        return compile_program, (self._written(), self._psets, self._cache)

    def for_numba(self) -> NativeTree:
        """The tree for the scalar machine, with the values that its variables have now."""
        if self._native_watch is None or not self._native_watch.holds():
            program = self.link()  # one of its own, since the user's refers to this source
            if not (program.is_pure and self._watch.holds()):
                program = Source(self._written(), self._psets, 0, for_numba=True).link()
            self.native = NativeTree.of(program, self._psets[0])
            self._native_watch = program.setting.watch
        return self.native


def _adf_call(name: str, program: Program) -> Node:
    function = function_or_value(program)
    if not program.n_arguments:
        return nodes.impure(nodes.CALL_OBJECT, function)
    template = program.lower() or f"in {name}, {obstacle(program.tree)}"
    return nodes.call(
        nodes.CALL_OBJECT, function, program.n_arguments, program.is_pure, None, template
    )


def _linked(node: Node, adfs: Mapping[str, Node]) -> Node:
    """The node, or what takes its place if it names an ADF."""
    if node.action not in (nodes.NAME, nodes.CALL_NAME) or node.target not in adfs:
        return node
    adf = adfs[node.target]
    if node.action == nodes.NAME:
        return nodes.terminal(nodes.CONSTANT, adf.target, adf.target)
    return adf if adf.arity == node.arity else nodes.impure(adf.action, adf.target, node.arity)
