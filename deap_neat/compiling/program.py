"""A compiled tree: the object behind the function that `compile` returns."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from deap_neat.compiling import cached_calls, cpython, entry, nodes, regions
from deap_neat.compiling.arrays import fusion
from deap_neat.compiling.known_objects import KNOWN_ADDRESS
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars.lowering import CannotLower, lower
from deap_neat.compiling.scope import Scope
from deap_neat.compiling.watch import Watch

# Preparing a region for the vector machine costs what numpy takes for about this many elements.
# A whole tree is always prepared: it saves more than that on compiling.
MIN_REGION_SIZE = 4096
_NEVER = 2**62

_step_of = operator.attrgetter("step")
_is_pure = operator.attrgetter("is_pure")


class Setting(NamedTuple):
    """What the programs of one tree share."""

    scope: Scope
    watch: Watch
    cache_bytes: int
    #: A region is split again if its operands turn out to be of other types than were expected.
    splits_left: int = 3


class Program(entry.Executable):
    """A tree, or a region of one. Kernels call the methods that `known_objects` names."""

    __slots__ = ("_on_arrays", "is_pure", "n_arguments", "setting", "source", "steps", "tree")
    #: The function for users: `entry.call`, bound to this program.
    compiled_tree: Callable[..., Any]
    #: For a whole tree: what it was compiled from, with a `__reduce__` that compiles it again.
    source: Any

    def __init__(
        self, tree: list[Node], n_arguments: int, setting: Setting, min_size: int = 0
    ) -> None:
        _define_native_method()
        self.tree = tree
        self.n_arguments = n_arguments
        self.setting = setting
        self.is_pure = all(map(_is_pure, tree))
        self._on_arrays: fusion.FusedTree | None = None
        #: The nodes that are run one by one, in which a region is a single call.
        self.steps = tree
        if self.is_pure:
            mode = entry.PURE if len(tree) > 1 else entry.CALLS
            if len(tree) <= 1 + tree[0].arity and not regions.is_worth_fusing(tree[:1]):
                min_size = _NEVER
        else:
            mode = entry.CACHED if setting.cache_bytes else entry.CALLS
            self.steps = regions.split(tree, self._region)
        scope = setting.scope
        header = entry.pack_header(
            n_arguments,
            mode,
            min_size,
            KNOWN_ADDRESS,
            setting.watch.address,
            id(scope.context),
            id(scope.bind),
        )
        super().__init__(header + b"".join(map(_step_of, self.steps)), None)

    def __reduce__(self) -> Any:
        return self.source.reduce()

    def __repr__(self) -> str:
        return f"<compiled tree of {len(self.tree)} nodes>"

    @property
    def scope(self) -> Scope:
        return self.setting.scope

    def _region(self, tree: list[Node], n_arguments: int) -> Callable[..., Any]:
        return Program(tree, n_arguments, self.setting, MIN_REGION_SIZE).compiled_tree

    def lower(self) -> None:
        """Make the program for the scalar machine."""
        try:
            code = lower(self.tree)
        except CannotLower:
            code = b""
        if self.scalar_code is None:  # else another thread has been faster
            self.scalar_code = code

    def look_up(self, name: str) -> Any:
        """What a name means. For one that is not in the context, Python most likely raises."""
        context = self.scope.context
        return context[name] if name in context else eval(name, context, {})

    def on_arrays(self, *arguments: Any) -> Any:
        """The vector machine's result, or NotImplemented."""
        if self._on_arrays is None:
            self._on_arrays = fusion.FusedTree(self.tree, self.setting.scope.variants)
        return self._on_arrays.run(arguments, self._in_parts)

    def _in_parts(self, unfusable: list[int]) -> Callable[..., Any] | None:
        """This tree as a function that fuses all calls but these. None if that gains nothing."""
        if not unfusable or not self.setting.splits_left:
            return None
        tree = self.tree.copy()
        for position in unfusable:
            node = tree[position]
            tree[position] = nodes.impure(node.action, node.target, node.arity)
        setting = self.setting._replace(cache_bytes=0, splits_left=self.setting.splits_left - 1)
        parts = Program(tree, self.n_arguments, setting)
        return None if parts.steps == tree else parts.compiled_tree

    def through_cache(self, *arguments: Any) -> Any:
        """The result, with those of subtrees taken from the cache where it has them."""
        return cached_calls.evaluate(self, arguments, self.setting.cache_bytes)


@functools.cache
def _define_native_method() -> None:
    """Compile it, or load it from numba's cache, when the first tree is compiled."""
    Program.compiled_tree = cpython.native_method(Program, "compiled_tree", entry.call)


def program_of(function: Any) -> Program | None:
    """The program behind a compiled tree, and None for anything else."""
    owner = getattr(function, "__self__", None)
    return owner if type(owner) is Program else None
