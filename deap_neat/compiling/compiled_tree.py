"""The function that `compile` returns."""

import functools
import inspect
import threading
import types
from collections.abc import Callable, Sequence
from typing import Any

from deap import gp
from numba.extending import typeof_impl

from deap_neat.compiling import walking
from deap_neat.compiling.linking import Tree, link
from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.numba_fallback import note_caller
from deap_neat.compiling.numba_type import NativeTree
from deap_neat.compiling.recording import Recorder, recorders
from deap_neat.native.scalar_calls import forward_calls, take_calls
from deap_neat.scalar_machine.kinds import CLASSES
from deap_neat.tracing.bindings import Binding, all_hold
from deap_neat.trees.vocabulary import Pset

Function = Callable[..., Any]

# Having Python compile a tree's text takes as long as this many walks.
CALLS_BY_WALKING = 8
_NUMBER_CLASSES = frozenset(CLASSES.values())
_changing_route = threading.RLock()


class _PlainCalls:
    """The plain route: it calls the primitives, just as `gp.compile`'s function does."""

    def __init__(self, tree: Tree, cache: int) -> None:
        self._tree = tree
        self._cache = cache
        self._n_calls = 0

    def function_for(self, arguments: Sequence[Any]) -> Function:
        """What to call on these arguments."""
        self._n_calls += 1
        if self._cache and not _are_numbers(arguments):
            return lambda *_: walking.walk(self._tree, arguments, self._cache)
        return self._tree.walk if self._n_calls <= CALLS_BY_WALKING else self._tree.plain

    def __call__(self, *arguments: Any) -> Any:
        return self.function_for(arguments)(*arguments)

    @property
    def is_settled(self) -> bool:
        """Whether every later call goes to `Tree.plain`."""
        return self._n_calls > CALLS_BY_WALKING and not self._cache


def _are_numbers(arguments: Sequence[Any]) -> bool:
    return len(arguments) > 0 and _NUMBER_CLASSES.issuperset(map(type, arguments))


class CompiledTree(functools.partial[Any]):
    """A function of a pset's arguments.

    It is a `partial` because that forwards a call at almost no cost, to a target that can be
    replaced: the first call on numbers puts the scalar machine there, if it can run the tree.
    """

    __slots__ = (
        "_cache",
        "_has_tried",
        "_native",
        "_native_bindings",
        "_plain",
        "_psets",
        "_recorder",
        "_tree",
    )
    _cache: int
    _has_tried: bool  # to lower the tree
    _native: NativeTree  # what numba got last
    _native_bindings: list[Binding] | None
    _plain: _PlainCalls
    _psets: Sequence[Pset]
    _recorder: Recorder | None
    _tree: Tree

    @classmethod
    def of(cls, tree: Tree, psets: Sequence[Pset], cache: int) -> CompiledTree:
        function = cls(print)
        function._tree = tree
        function._psets = psets
        function._cache = cache
        function._plain = _PlainCalls(tree, cache)
        function._has_tried = False
        function._native_bindings = None
        function._recorder = None
        forward_calls(function, function._choose_route)
        return function

    def recorded_by(self, recorder: Recorder) -> CompiledTree:
        """The same function, with a sample of its calls kept."""
        function = self.of(self._tree, self._psets, self._cache)
        function._recorder = recorder
        forward_calls(function, recorder.recording(self, self._tree.scope.bind))
        return function

    def _choose_route(self, /, *args: Any, **keywords: Any) -> Any:
        """Take a call, while it is not clear yet which route the later ones will take."""
        tree = self._tree
        bind = tree.scope.bind
        arguments = bind(*args, **keywords)
        if _are_numbers(arguments) and not self._has_tried:
            self._has_tried = True
            if program := tree.lower():
                with _changing_route:
                    take_calls(self, len(arguments), program, tree.watch, bind, self._plain)
                return self(*arguments)
        function = self._plain.function_for(arguments)
        if self._plain.is_settled:
            with _changing_route:
                if isinstance(self.func, types.MethodType):  # no other thread has chosen
                    forward_calls(self, function)
        return function(*arguments)

    def for_numba(self) -> NativeTree:
        """The tree for the scalar machine, with the values that its variables have now."""
        if self._native_bindings is None or not all_hold(self._native_bindings):
            tree = self._tree
            if not (all(node.step for node in tree.nodes) and all_hold(tree.bindings)):
                tree = link(self._written(), self._psets, for_numba=True)
            result_type = getattr(self._psets[0], "ret", float)
            self._native = NativeTree.of(tree, result_type, self._recorder)
            self._native_bindings = tree.bindings
        return self._native

    def _written(self) -> list[gp.PrimitiveTree]:
        """The trees as DEAP's nodes, which pickle without any ephemeral."""
        adfs = self._tree.adfs
        trees = self._tree, *(adfs[pset.name] for pset in self._psets[1:])
        return [gp.PrimitiveTree(map(_written, tree.nodes)) for tree in trees]

    def __reduce__(self) -> tuple[Any, ...]:
        """The trees are compiled again where they are loaded."""
        return function_or_value, (self._written(), self._psets, self._cache), vars(self) or None

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    # What Python's own functions have

    __name__ = "<lambda>"
    __defaults__ = None

    @property
    def __signature__(self) -> inspect.Signature:
        return self._tree.scope.signature

    @property
    def __code__(self) -> types.CodeType:
        """That of `gp.compile`'s function. For a tree that is too deep, only the arguments fit."""
        code = self._tree.plain.__code__
        return code if code.co_argcount else self._tree.scope.bind.__code__

    def __repr__(self) -> str:
        return f"<compiled tree of {len(self._tree.nodes)} nodes>"


@typeof_impl.register(CompiledTree)  # type: ignore[untyped-decorator]
def _type_in_numba(function: CompiledTree, context: Any) -> Any:
    note_caller()
    return function.for_numba().type


def _written(node: Node) -> Any:
    if node.action is Action.CALL:
        return gp.Primitive(node.target, [object] * node.arity, object)
    if node.action is Action.CONSTANT:
        return gp.Terminal(node.target, False, object)
    return gp.Terminal(node.text, True, object)


def function_or_value(exprs: Sequence[Any], psets: Sequence[Pset], cache: int) -> Any:
    """The first tree as a function. As in `gp.compile`, one without arguments is run at once."""
    tree = link(exprs, psets)
    if not tree.scope.arguments:
        return walking.walk(tree, (), cache)
    function = CompiledTree.of(tree, psets, cache)
    by_text = recorders.get()
    if by_text and (recorder := by_text.get(str(exprs[0]))):
        return function.recorded_by(recorder)
    return function
