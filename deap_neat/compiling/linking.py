"""A tree together with the ADFs that it may call, and the two routes by which it runs."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from deap_neat.compiling import nodes, walking
from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.scope import Scope, scope_of
from deap_neat.native import layout
from deap_neat.tracing.bindings import Binding
from deap_neat.trees.deap_types import Pset

if TYPE_CHECKING:
    from deap_neat.scalar_machine.programs import Program

_step = operator.attrgetter("step")


class Tree:
    """Nodes in prefix order, whose names mean what they do in a scope."""

    def __init__(self, scope: Scope, tree: list[Node], adfs: Mapping[str, Tree]) -> None:
        self.scope = scope
        self.adfs = adfs
        self.nodes = [self._linked(node) for node in tree] if adfs else tree

    def _linked(self, node: Node) -> Node:
        """The node, or what takes its place if it names an ADF."""
        if node.action not in (Action.NAME, Action.CALL) or node.target not in self.adfs:
            return node
        adf = self.adfs[node.target]
        if node.action is Action.NAME:
            return Node(Action.NAME, node.target, node.text)
        if node.arity != len(adf.scope.arguments) or not node.arity:
            return self.scope.new_call(node.target, node.arity, "the ADF takes other arguments")
        template = adf.template
        if isinstance(template, str):
            template = f"in {node.target}, {template}"
        return self.scope.new_call(node.target, node.arity, template)

    @functools.cached_property
    def n_steps(self) -> int:
        """The nodes that a call runs, with those of the ADFs that it calls."""
        called = (node.target for node in self.nodes if node.action is Action.CALL)
        return len(self.nodes) + sum(
            self.adfs[each].n_steps for each in called if each in self.adfs
        )

    # The plain route

    def look_up(self, name: str) -> Any:
        """What a name means. For one that is not in the context, Python most likely raises."""
        if name in self.adfs:
            return self.adfs[name].as_adf
        context = self.scope.context
        return context[name] if name in context else eval(name, context, {})

    def walk(self, *arguments: Any) -> Any:
        """The result, by calling the primitives node by node. This needs no preparation."""
        return walking.walk(self, arguments)

    @functools.cached_property
    def plain(self) -> Callable[..., Any]:
        """The function that `gp.compile` would make, except that it takes trees of any depth."""
        scope = self.scope
        adfs = {name: adf.as_adf for name, adf in self.adfs.items()}
        if not layout.OBSTACLE:
            return scope.assembler.function_of(self.nodes, adfs)
        try:
            return scope.function_of(nodes.text_of(self.nodes), adfs)
        except SyntaxError, RecursionError, MemoryError:  # Python's parser has limits of nesting
            return lambda *args, **keywords: self.walk(*scope.bind(*args, **keywords))

    @functools.cached_property
    def as_adf(self) -> Any:
        """What other trees see under this one's name: without arguments, that is its value."""
        return self.plain if self.scope.arguments else self.walk()

    # The scalar machine's route

    def lower(self, n_fixed: int = 0) -> Program | None:
        """The program for the scalar machine, if there is one. See `lowering.lower`."""
        return self.scope.lower(list(map(_step, self.nodes)), n_fixed)

    @functools.cached_property
    def template(self) -> Program | str:
        """As an ADF: the program that its callers inline, or else why there is none."""
        return self.lower() or self.obstacle

    @property
    def obstacle(self) -> str:
        """Why there is no program for the scalar machine."""
        reasons = (node.obstacle for node in self.nodes if not node.step)
        return next(reasons, "it is too long with its ADFs inlined")

    @property
    def bindings(self) -> list[Binding]:
        """The variables on which the program depends."""
        if not self.adfs:
            return self.scope.bindings
        scopes = self.scope, *(adf.scope for adf in self.adfs.values())
        return [binding for scope in scopes for binding in scope.bindings]


def link(exprs: Sequence[Any], psets: Sequence[Pset], kind: type[Scope]) -> Tree:
    """The first of some trees. Each may call those that come after it, by their psets' names."""
    adfs: dict[str, Tree] = {}
    for k in range(len(psets) - 1, 0, -1):
        scope = scope_of(psets[k], kind)
        adf = adfs[psets[k].name] = Tree(scope, scope.read(exprs[k]), dict(adfs))
        if not scope.arguments:
            _ = adf.as_adf  # `gp.compileADF` runs it now
    scope = scope_of(psets[0], kind)
    return Tree(scope, scope.read(exprs[0]), adfs)
