"""A compiled tree: the object behind the function that `compile` returns."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling import cached_calls, entry, nodes, regions
from deap_neat.compiling.arrays import float_errors, fusion
from deap_neat.compiling.arrays.kernel import Plan
from deap_neat.compiling.arrays.operands import signature_of
from deap_neat.compiling.bytecode import as_bytecode
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars.lowering import lower
from deap_neat.compiling.scope import Scope
from deap_neat.kernels import cpython
from deap_neat.tracing.watch import Watch

# What it takes to split a tree into regions, and to plan one of them, in passes over one element.
# A whole pure tree is always planned: that is still less than `gp.compile` takes.
SPLIT_COST = 300_000
PLAN_COST = 40_000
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
        "_in_parts",
        "_plans",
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
        self, tree: list[Node], n_arguments: int, setting: Setting, n_unfused: int = 0
    ) -> None:
        """The first `n_unfused` elements of arrays are left to numpy."""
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
        self.plan = None
        self._running = tree  # the nodes of `code`
        self._steps: list[Node] | None = None
        # By the signature of the arguments. Where there is no plan, parts of the tree may have one.
        self._plans: dict[bytes, Plan] = {}
        self._in_parts: dict[bytes, Callable[..., Any] | None] = {}
        self._retired: list[object] = []  # which a kernel on another thread may still be reading
        if not self.is_pure:
            mode = entry.CACHED if setting.cache_bytes else entry.MIXED
            n_unfused = _elements_worth(SPLIT_COST, tree)
        else:
            mode = entry.PURE if len(tree) > 1 else entry.CALLS
            if len(tree) <= 1 + tree[0].arity and not regions.is_worth_fusing(tree[:1]):
                n_unfused = _NEVER
        scope = setting.scope
        self.header = entry.new_header(n_arguments, setting.watch, scope, mode, n_unfused)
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
        n_unfused = _elements_worth(PLAN_COST, tree)
        return Program(tree, n_arguments, self.setting, n_unfused).compiled_tree

    def split(self) -> None:
        """From now on, run the tree's regions on the machines."""
        steps = self.steps
        if steps != self._running:
            code = nodes.packed(steps)
            self._retired += self.code, self.bytecode, code, steps
            self._running = steps
            self.code = code
            self.bytecode = None

    def make_bytecode(self, with_signs: bool = True) -> None:
        """From now on, call the primitives from Python's bytecode."""
        function = as_bytecode(self._running, self.n_arguments, self.scope, with_signs)
        self._retired.append(function)
        self.bytecode = function

    def make_plain_bytecode(self) -> None:
        """Likewise, now that a name may have changed its meaning."""
        self.make_bytecode(with_signs=False)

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
        signature = signature_of(self.code, arguments)
        planner = self.setting.scope.planner
        if signature is None or len(arguments) > planner.variants.max_inputs:
            return NotImplemented
        if signature not in self._plans and signature not in self._in_parts:
            if not float_errors.are_harmless():
                return NotImplemented
            found = fusion.plan_for(self.code, signature, planner)
            if isinstance(found, list):
                self._in_parts[signature] = self._without(found)
            else:
                self._plans.setdefault(signature, found)  # another thread may be running one
        if signature in self._in_parts:
            function = self._in_parts[signature]
            return NotImplemented if function is None else function(*arguments)
        plan = self._plans[signature]
        result = plan(*arguments)
        if result is NotImplemented and float_errors.are_harmless():
            return fusion.run_on_copies(plan, signature, arguments)
        self.plan = plan
        return result

    def _without(self, unfusable: list[int]) -> Callable[..., Any] | None:
        """A pure tree as a function that fuses all calls but these. None if that gains nothing."""
        splits_left = self.setting.splits_left
        if not unfusable or not splits_left:
            return None
        tree = self.tree.copy()
        for position in unfusable:
            node = tree[position]
            tree[position] = nodes.impure(node.action, node.target, node.arity)
        setting = self.setting._replace(cache_bytes=0, splits_left=splits_left - 1)
        return Program(tree, self.n_arguments, setting).compiled_tree

    def through_cache(self, *arguments: Any) -> Any:
        """The result, with those of subtrees taken from the cache where it has them."""
        size = max((each.size for each in arguments if type(each) is np.ndarray), default=0)
        is_large = size >= _elements_worth(SPLIT_COST, self.tree) or self.scope.has_arrays
        steps = self.steps if is_large else self.tree
        return cached_calls.evaluate(self, steps, arguments, self.setting.cache_bytes)


def _elements_worth(cost: int, tree: list[Node]) -> int:
    """How many elements it takes until fusing the tree's pure calls would have saved the cost."""
    effort = regions.effort(tree)
    return cost // effort if effort else _NEVER


@functools.cache
def _define_native_method() -> None:
    """Compile it, or load it from numba's cache, when the first tree is compiled."""
    Program.compiled_tree = cpython.native_method(Program, "compiled_tree", entry.call)


def program_of(function: Any) -> Program | None:
    """The program behind a compiled tree, and None for anything else."""
    owner = getattr(function, "__self__", None)
    return owner if type(owner) is Program else None
