"""A compiled tree: the object behind the function that `compile` returns."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling import cached_calls, cpython, entry, nodes, regions
from deap_neat.compiling.arrays.fusion import FusedTree
from deap_neat.compiling.bytecode import as_bytecode
from deap_neat.compiling.known_objects import KNOWN_ADDRESS
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars.lowering import lower
from deap_neat.compiling.scope import Scope
from deap_neat.compiling.watch import Watch

# Preparing a region for the vector machine takes about as long as a pass over this many elements.
# A whole tree is always prepared: that is still less than `gp.compile` takes.
REGION_COST = 400_000
_NEVER = 2**62


class Setting(NamedTuple):
    """What the programs of one tree share."""

    scope: Scope
    watch: Watch
    cache_bytes: int
    #: A region is split again if its operands turn out to be of other types than were expected.
    splits_left: int = 3


class Program(entry.Executable):
    """A tree, or a region of one. Kernels call the methods that `known_objects` names."""

    __slots__ = (
        "_fused",
        "_min_size",
        "_retired",
        "_running",
        "_steps",
        "is_pure",
        "n_arguments",
        "setting",
        "source",
        "tree",
    )
    #: The function for users: `entry.call`, bound to this program.
    compiled_tree: Callable[..., Any]
    #: For a whole tree: what it was compiled from, which can compile it again.
    source: Any

    def __init__(
        self, tree: list[Node], n_arguments: int, setting: Setting, min_size: int = 0
    ) -> None:
        _define_native_method()
        self.code = nodes.packed(tree)
        finding = nodes.survey(id(self.code))
        if finding == nodes.MALFORMED:
            raise ValueError("the tree is malformed: its nodes' arities do not add up to one tree")
        self.tree = tree
        self.n_arguments = n_arguments
        self.setting = setting
        self.is_pure = finding == nodes.PURE
        self.scalar_code = None
        self.bytecode = None
        self._running = tree  # the nodes of `code`
        self._steps: list[Node] | None = None
        self._fused: FusedTree | None = None
        self._retired: list[object] = []  # which a kernel on another thread may still be reading
        if not self.is_pure:
            mode = entry.CACHED if setting.cache_bytes else entry.MIXED
            min_size = _size_that_pays(tree)
        else:
            mode = entry.PURE if len(tree) > 1 else entry.CALLS
            if len(tree) <= 1 + tree[0].arity and not regions.is_worth_fusing(tree[:1]):
                min_size = _NEVER
        self._min_size = min_size
        scope = setting.scope
        self.header = entry.pack_header(
            n_arguments,
            mode,
            min_size,
            0,
            KNOWN_ADDRESS,
            setting.watch.address,
            id(scope.context),
            id(scope.bind),
        )
        if mode == entry.MIXED and scope.has_arrays:
            self.split()

    def __reduce__(self) -> Any:
        return self.source.reduce()

    def __repr__(self) -> str:
        return f"<compiled tree of {len(self.tree)} nodes>"

    @property
    def scope(self) -> Scope:
        return self.setting.scope

    @property
    def steps(self) -> list[Node]:
        """The tree's nodes, with a single call for each of its regions."""
        if self._steps is None:
            self._steps = self.tree if self.is_pure else regions.split(self.tree, self._region)
        return self._steps

    def _region(self, tree: list[Node], n_arguments: int) -> Callable[..., Any]:
        return Program(tree, n_arguments, self.setting, _size_that_pays(tree)).compiled_tree

    def split(self) -> None:
        """From now on, run the tree's regions on the machines."""
        steps = self.steps
        if steps != self._running:
            code = nodes.packed(steps)
            self._retired += self.code, self.bytecode, code, steps
            self._running = steps
            self.code = code
            self.bytecode = None

    def make_bytecode(self) -> None:
        """From now on, call the primitives from Python's bytecode."""
        if self.bytecode is None:
            function = as_bytecode(self._running, self.n_arguments, self.scope)
            self._retired.append(function)
            self.bytecode = function

    def lower(self) -> bytes:
        """The program for the scalar machine; empty if there is none."""
        if self.scalar_code is None:
            if not self.is_pure:
                return b""
            code = lower(self.code)
            self._retired.append(code)
            self.scalar_code = code
        return self.scalar_code

    def look_up(self, name: str) -> Any:
        """What a name means. For one that is not in the context, Python most likely raises."""
        context = self.scope.context
        return context[name] if name in context else eval(name, context, {})

    def on_arrays(self, *arguments: Any) -> Any:
        """The vector machine's result, or NotImplemented."""
        fused = self._fused
        if fused is None:
            in_parts = functools.partial(_in_parts, self.tree, self.n_arguments, self.setting)
            fused = self._fused = FusedTree(self.tree, self.scope.variants, in_parts)
        return fused.run(arguments)

    def through_cache(self, *arguments: Any) -> Any:
        """The result, with those of subtrees taken from the cache where it has them."""
        size = max((each.size for each in arguments if type(each) is np.ndarray), default=0)
        is_large = size >= self._min_size or self.scope.has_arrays
        steps = self.steps if is_large else self.tree
        return cached_calls.evaluate(self, steps, arguments, self.setting.cache_bytes)


def _size_that_pays(tree: list[Node]) -> int:
    """The number of elements from which a tree that is not pure, or a region of one, is fused."""
    effort = regions.effort(tree)
    return REGION_COST // effort if effort else _NEVER


def _in_parts(
    tree: list[Node], n_arguments: int, setting: Setting, unfusable: list[int]
) -> Callable[..., Any] | None:
    """A pure tree as a function that fuses all calls but these. None if that gains nothing."""
    if not unfusable or not setting.splits_left:
        return None
    tree = tree.copy()
    for position in unfusable:
        node = tree[position]
        tree[position] = nodes.impure(node.action, node.target, node.arity)
    setting = setting._replace(cache_bytes=0, splits_left=setting.splits_left - 1)
    return Program(tree, n_arguments, setting).compiled_tree


@functools.cache
def _define_native_method() -> None:
    """Compile it, or load it from numba's cache, when the first tree is compiled."""
    Program.compiled_tree = cpython.native_method(Program, "compiled_tree", entry.call)


def program_of(function: Any) -> Program | None:
    """The program behind a compiled tree, and None for anything else."""
    owner = getattr(function, "__self__", None)
    return owner if type(owner) is Program else None
