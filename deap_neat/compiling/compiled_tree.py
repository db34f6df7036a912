"""The function that `compile` returns."""

import functools
import inspect
import threading
import types
from collections.abc import Callable, Sequence
from typing import Any

from deap import gp

from deap_neat.compiling import walking
from deap_neat.compiling.changeover import changeover
from deap_neat.compiling.linking import Tree, link
from deap_neat.compiling.nodes import Action, Node
from deap_neat.compiling.recording import Recorder, recorders
from deap_neat.compiling.scope import Scope
from deap_neat.scalar_machine.kinds import CLASSES
from deap_neat.tracing.bindings import Binding, all_hold
from deap_neat.trees.deap_types import Pset

Function = Callable[..., Any]

_NUMBER_CLASSES = frozenset(CLASSES.values())
_REPORTED_SHARE = 4  # a tree reports its calls each time they have grown by one part in so many
_changing_route = threading.RLock()


def _call_plainly(tree: Tree, cache: int, *arguments: Any) -> Any:
    """The plain route: it calls the primitives, just as `gp.compile`'s function does."""
    if cache and not _are_numbers(arguments):
        return walking.walk(tree, arguments, cache)
    return tree.plain(*arguments)


def _are_numbers(arguments: Sequence[Any]) -> bool:
    return len(arguments) > 0 and _NUMBER_CLASSES.issuperset(map(type, arguments))


class CompiledTree(functools.partial[Any]):
    """A function of a pset's arguments.

    It is a `partial` because that forwards a call at almost no cost, to a target that can be
    replaced: the first call on numbers puts the scalar machine there, if it can run the tree.
    """

    __slots__ = (
        "_cache",
        "_n_calls",
        "_native",
        "_native_bindings",
        "_next_report",
        "_psets",
        "_recorder",
        "_tree",
        "_weight",
    )
    _cache: int
    _n_calls: int
    _next_report: int
    _native: Any  # the `NativeTree` that numba got last
    _native_bindings: list[Binding] | None
    _psets: Sequence[Pset]
    _recorder: Recorder | None
    _tree: Tree
    _weight: int  # for how many trees its calls count

    @classmethod
    def of(cls, tree: Tree, psets: Sequence[Pset], cache: int) -> CompiledTree:
        function = cls(print)
        function._tree = tree
        function._psets = psets
        function._cache = cache
        function._native_bindings = None
        function._recorder = None
        function._n_calls = function._next_report = 0
        if type(tree.scope) is not Scope:
            function._forward(function._choose_route)
        else:
            function._weight = changeover.note_tree()
            function._forward(function._count_call if function._weight else tree.plain)
        return function

    def recorded_by(self, recorder: Recorder) -> CompiledTree:
        """The same function, with a sample of its calls kept."""
        function = self.of(self._tree, self._psets, self._cache)
        function._recorder = recorder
        function._forward(recorder.recording(self, self._tree.scope.bind))
        return function

    def barest(self) -> Function:
        """Python's own function if all calls will go to that, since forwarding one costs as much
        as two nodes; or else itself."""
        tree = self._tree
        is_plain = self.func is vars(tree).get("plain")
        never_lowered = type(tree.scope) is not Scope and not all(node.step for node in tree.nodes)
        return tree.plain if (is_plain or never_lowered) and not self._recorder else self

    def _forward(self, target: Function) -> None:
        """From now on, calling this calls the target."""
        functools.partial.__setstate__(self, (target, (), None, vars(self)))  # type: ignore[attr-defined]

    def _count_call(self, /, *args: Any, **keywords: Any) -> Any:
        """Take a call before the changeover. Calls on numbers count towards that, in bunches."""
        tree = self._tree
        self._n_calls += 1
        if self._n_calls >= self._next_report and changeover:  # which is None as Python exits
            self._report((*args, *keywords.values()))
        return tree.plain(*args, **keywords)

    def _report(self, arguments: Sequence[Any]) -> None:
        with _changing_route:
            if type(self._tree.scope) is not Scope:  # another thread has changed over
                return
            if not _are_numbers(arguments):
                self._forward(self._tree.plain)
                return
            n_calls = 1 + self._n_calls // _REPORTED_SHARE
            self._next_report = self._n_calls + n_calls
            changeover.note_calls(n_calls * self._weight, self._tree.n_steps)
            if changeover.is_made:
                self._change_over()

    def _change_over(self) -> None:
        tree = self._tree
        if tree.adfs or not tree.scope.describes(self._psets[0]):  # a new reading might differ
            self._forward(tree.plain)
            return
        self._tree = link(self._written(), self._psets, changeover.scope_class())
        self._forward(self._choose_route)

    def _choose_route(self, /, *args: Any, **keywords: Any) -> Any:
        """Take a call, while it is not clear yet which route the later ones will take."""
        tree = self._tree
        arguments = tree.scope.bind(*args, **keywords)
        are_numbers = _are_numbers(arguments)
        if are_numbers or not self._cache:
            program = tree.lower() if are_numbers else None
            with _changing_route:
                if isinstance(self.func, types.MethodType):  # no other thread has chosen
                    self._settle(program)
            if program:
                return self(*arguments)
        return _call_plainly(tree, self._cache, *arguments)

    def _settle(self, program: Any) -> None:
        tree = self._tree
        scope: Any = tree.scope
        plain = functools.partial(_call_plainly, tree, self._cache)
        if program:
            scope.take_calls(self, program, tree.bindings, plain)
        elif self._cache:
            self._forward(lambda *args, **keywords: plain(*scope.bind(*args, **keywords)))
        else:
            self._forward(tree.plain)

    @property
    def _numba_type_(self) -> Any:
        """numba looks for this, so that nothing here needs to import numba beforehand. It would
        drop an error that is raised here, but not one from a function that is registered."""
        try:
            return self._type_in_numba(None)
        except TypeError:
            from numba.extending import typeof_impl

            typeof_impl.register(CompiledTree, CompiledTree._type_in_numba)
            raise AttributeError("_numba_type_") from None

    def _type_in_numba(self, context: Any) -> Any:
        """numba then takes `_native`: the tree for the scalar machine, with the values that its
        variables have now."""
        from deap_neat.compiling import numba_fallback, numba_type
        from deap_neat.compiling.machine_scope import NumbaScope

        numba_fallback.note_caller()
        if self._native_bindings is None or not all_hold(self._native_bindings):
            tree = self._tree
            if not (all(node.step for node in tree.nodes) and all_hold(tree.bindings)):
                tree = link(self._written(), self._psets, NumbaScope)
            result_type = getattr(self._psets[0], "ret", float)
            self._native = numba_type.NativeTree.of(tree, result_type, self._recorder)
            self._native_bindings = tree.bindings
            changeover.is_made = True
        return self._native.type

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
        """That of `gp.compile`'s function. Where the tree is walked, only the arguments fit."""
        code = self._tree.plain.__code__
        return code if code.co_argcount else self._tree.scope.bind.__code__

    def __repr__(self) -> str:
        return f"<compiled tree of {len(self._tree.nodes)} nodes>"


def _written(node: Node) -> Any:
    if node.action is Action.CALL:
        return gp.Primitive(node.target, [object] * node.arity, object)
    if node.action is Action.CONSTANT:
        return gp.Terminal(node.target, False, object)
    return gp.Terminal(node.text, True, object)


def function_or_value(exprs: Sequence[Any], psets: Sequence[Pset], cache: int) -> Any:
    """The first tree as a function. As in `gp.compile`, one without arguments is run at once."""
    tree = link(exprs, psets, changeover.scope_class(needs_machine=cache > 0))
    if not tree.scope.arguments:
        return walking.walk(tree, (), cache)
    function = CompiledTree.of(tree, psets, cache)
    by_text = recorders.get()
    if by_text and (recorder := by_text.get(str(exprs[0]))):
        return function.recorded_by(recorder)
    return function
