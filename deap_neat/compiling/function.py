"""The public `compile`."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from deap import gp

from deap_neat.compiling import nodes
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.numba_type import NativeTree
from deap_neat.compiling.program import Program, Setting
from deap_neat.compiling.reading import NotATree, as_tree, read, with_adfs, written
from deap_neat.compiling.scalars.lowering import CannotLower, lower
from deap_neat.compiling.scope import Scope, scope_of
from deap_neat.compiling.watch import Watch
from deap_neat.trees.vocabulary import Individual, Pset


def compile(expr: Individual, pset: Pset | Sequence[Pset], *, cache: int = 0) -> Any:
    """Compile a tree as `gp.compile` does, for any primitive set, but faster.

    On numbers, the function gives the same bits, types and exceptions as that of `gp.compile`. On
    arrays it broadcasts as numpy does. Primitives that have effects or cannot be compiled are
    called as often and in the same order. The function may be called from several threads, pickled
    with its pset, and passed to a `numba.njit` function that calls it.

    :param expr: A tree. With ADFs, the list of trees that `gp.compileADF` takes.
    :param pset: The primitive set. With ADFs, the list of sets that `gp.compileADF` takes.
    :param cache: A budget in bytes for the results of subtrees on arrays, which all trees of the
        pset share. Giving one declares that the primitives are pure, and that the arrays which the
        trees are called on do not change.
    :return: A function of the pset's arguments. If the pset has none, the tree's value.

    >>> import numpy as np
    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> function = compile(gp.PrimitiveTree.from_string("add(mul(x0, x0), x1)", pset), pset)
    >>> function(3, 1)
    10
    >>> function(np.array([1.0, 2.0]), 0.5)
    array([1.5, 4.5])
    """
    if type(cache) is not int or cache < 0:
        cache = _checked_budget(cache)
    has_adfs = isinstance(pset, list | tuple)
    psets = list(pset) if has_adfs else [pset]
    exprs = list(expr) if has_adfs else [expr]
    if not psets or not all(isinstance(each, gp.PrimitiveSetTyped) for each in psets):
        raise TypeError(f"expected a DEAP primitive set or a list of them, got {pset!r}")
    if len(exprs) != len(psets):
        raise ValueError(f"{len(psets)} primitive sets need as many trees, not {len(exprs)}")
    try:
        program = _program(exprs, psets, cache)
    except NotATree:
        return gp.compileADF(exprs, psets) if has_adfs else gp.compile(expr, pset)
    return _function_or_value(program)


def _checked_budget(cache: Any) -> int:
    is_number = isinstance(cache, numbers.Real) and not isinstance(cache, bool)
    if not (is_number and 0 <= cache < float("inf")):
        raise ValueError(f"cache must be a number of bytes, such as 2**30, not {cache!r}")
    return int(cache)


def _function_or_value(program: Program) -> Any:
    return program.compiled_tree if program.n_arguments else program.compiled_tree()


class _Source:
    """A main tree and its ADFs, as they were when they were compiled."""

    __slots__ = ("_native_watch", "_watch", "cache", "native", "psets", "scopes", "trees")
    native: NativeTree  # what `for_numba` returned last

    def __init__(
        self, exprs: list[Any], psets: list[Pset], cache: int, for_numba: bool = False
    ) -> None:
        self.psets = psets
        self.cache = cache
        self.scopes: list[Scope] = []
        self.trees: list[list[Node]] = []
        self._native_watch: Watch | None = None
        for expr, pset in zip(exprs, psets, strict=True):
            scope = scope_of(pset, for_numba)
            self.scopes.append(scope)
            self.trees.append(read(as_tree(expr, pset), scope))
        self._watch = self.scopes[0].watch_with(tuple(self.scopes[1:]))

    def link(self) -> Program:
        """The main tree's program. A tree may call the ADFs that come after it."""
        adfs: dict[str, Node] = {}
        for k in reversed(range(len(self.trees))):
            scope = self.scopes[k]
            tree = with_adfs(self.trees[k], adfs) if adfs else self.trees[k]
            setting = Setting(scope, self._watch, 0 if k else self.cache)
            program = Program(tree, len(scope.arguments), setting)
            if k:
                adfs[self.psets[k].name] = _adf_node(program)
        return program

    def _written(self) -> list[Individual]:
        return list(map(written, self.trees, self.scopes))

    def reduce(self) -> tuple[Callable[..., Program], tuple[Any, ...]]:
        """For pickle: the trees are compiled again where they are loaded."""
        return _program, (self._written(), self.psets, self.cache)

    def for_numba(self) -> NativeTree:
        """The tree for the scalar machine, with the values that its variables have now."""
        if self._native_watch is None or not self._native_watch.holds():
            is_usable = all(node.is_pure for node in self.trees[0]) and self._watch.holds()
            source = self if is_usable else _Source(self._written(), self.psets, 0, for_numba=True)
            program = source.link()
            try:
                code = lower(program.tree)
            except CannotLower as reason:
                raise TypeError(f"this tree cannot run inside numba: {reason}") from None
            self.native = NativeTree.of(program.compiled_tree, code, self.psets[0])
            self._native_watch = program.setting.watch
        return self.native


def _adf_node(program: Program) -> Node:
    """A call of an ADF. As in `gp.compileADF`, one without arguments is run at once."""
    node = nodes.impure(nodes.CALL_OBJECT, _function_or_value(program), program.n_arguments)
    if program.n_arguments:
        node.is_pure = program.is_pure
        node.value = program.tree
    return node


def _program(trees: list[Individual], psets: list[Pset], cache: int) -> Program:
    source = _Source(trees, psets, cache)
    program = source.link()
    program.source = source
    return program
