"""Running a kernel on one or two individuals, with no array made for the call.

Reading a `Forest` costs some 20 µs however small it is. A workbench keeps its arrays from call to
call instead. Threads may share one, since its kernel keeps the GIL and runs no Python code.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.kernels import cpython
from deap_neat.kernels.binding import bound
from deap_neat.kernels.hashing import table_size
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.trees import lists, packing
from deap_neat.trees.forest import NODE, fill_spans
from deap_neat.trees.vocabulary import Node

# What a workbench's kernel returns first.
DONE = 0
NOT_LOADED = 1
OUT_OF_MEMORY = 2

_MIN_CAPACITY = 1024  # in nodes
_SPARSENESS = 2  # of the address table when it is full


class Bench(NamedTuple):
    """The arrays of a workbench, as its kernel takes them."""

    table: Array  # the codes and arities of the nodes met so far, by address
    scopes: Array  # for each tree of an individual
    nodes: Records  # of the loaded trees; their levels are not filled in
    offsets: Array  # for each loaded tree
    out: Records  # room for as many nodes as `nodes`
    codes: Array  # 0, 1, 2 and so on, past the highest code in the table
    stream: Array


@helper
def load(bench: Bench, trees: int, kept: int) -> bool:
    """Read a list of trees onto the bench. If that fails, the kernel returns NOT_LOADED.

    `kept` is a list that may be appended to.
    """
    n_trees = cpython.length_of(trees)
    if n_trees >= len(bench.offsets) or not lists.fill_offsets(trees, bench.offsets):
        return False
    n_read, n_unknown = lists.read_into(trees, bench.scopes, bench.table, bench.nodes, kept)
    if n_read < 0 or n_unknown:
        return False
    for t in range(n_trees):
        if fill_spans(bench.nodes, bench.offsets[t], bench.offsets[t + 1]) != 1:
            return False
    return True


class _Setup(NamedTuple):
    """A bench, the kernel bound to it, and what keeps the addresses in its table in use."""

    bench: Bench
    call: Callable[..., Any]
    known: dict[int, object]


class Workbench:
    """A kernel, and room for the trees that it works on.

    The kernel takes a `Bench`, the `fixed` arguments, the addresses of a list of trees, of a list
    for `load` and of a list for its results, and a seed. It returns a tuple that starts with DONE,
    NOT_LOADED or OUT_OF_MEMORY. `code_of` is asked once for each node object and scope.
    """

    def __init__(
        self,
        kernel: Callable[..., tuple[Any, ...]],
        fixed: Sequence[Any],
        code_of: Callable[[Node, int], int],
        scopes: Sequence[int],
    ) -> None:
        self._kernel = kernel
        self._fixed = fixed
        self._code_of = code_of
        self._scopes = list(scopes)
        self._lock = threading.Lock()
        self._setup = self._set_up(_MIN_CAPACITY)

    def run(self, trees: list[Any], results: list[Any], seed: int) -> tuple[Any, ...]:
        """What the kernel returns."""
        kept: list[Node] = []
        setup = self._setup
        outcome: tuple[Any, ...] = setup.call(id(trees), id(kept), id(results), seed)
        if outcome[0] == DONE:
            return outcome
        if outcome[0] == NOT_LOADED:
            with self._lock:
                setup = self._prepared_for(trees)
            outcome = setup.call(id(trees), id(kept), id(results), seed)
        if outcome[0] == OUT_OF_MEMORY:
            raise MemoryError
        if outcome[0] == NOT_LOADED:
            packing.read_shapes(trees)  # names the tree that is malformed
            raise RuntimeError("a tree changed while it was being read")
        return outcome

    def _set_up(self, capacity: int) -> _Setup:
        bench = Bench(
            table=lists.empty_table(table_size(_SPARSENESS * capacity)),
            scopes=np.array(self._scopes, np.int64),
            nodes=np.empty(capacity, NODE),
            offsets=np.zeros(capacity + 1, np.int64),
            out=np.empty(capacity, NODE),
            codes=np.arange(capacity),
            stream=np.zeros(1, np.int64),
        )
        return _Setup(bench, bound(self._kernel, bench, *self._fixed, n_integers=4), {})

    def _prepared_for(self, trees: list[Any]) -> _Setup:
        """A setup that has room for these trees, and knows their nodes."""
        packing.check_lists(trees)
        met: dict[int, object] = {}
        rows = []
        for t, tree in enumerate(trees):
            scope = self._scopes[t % len(self._scopes)]
            for node in tree:
                is_ephemeral = isinstance(type(node), gp.MetaEphemeral)
                thing = type(node) if is_ephemeral else node
                key = lists.key(thing, scope, is_ephemeral)
                if key not in met:
                    met[key] = thing
                    rows.append((key, self._code_of(node, scope), node.arity))
        highest_code = max((code for _, code, _ in rows), default=0)
        needed = max(sum(map(len, trees)), len(trees), highest_code + 1)
        capacity = len(self._setup.bench.nodes)
        if needed > capacity or len(self._setup.known) + len(met) > capacity:
            self._setup = self._set_up(max(2 * needed, _MIN_CAPACITY))
        self._setup.known.update(met)
        lists.fill_table(rows, self._setup.bench.table)
        return self._setup
