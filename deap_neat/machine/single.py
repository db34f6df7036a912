"""Running one individual at a time, with no array made for the call.

On small data, making a forest, its programs and a workspace takes many times longer than running a
tree. A `Runner` keeps all their arrays, and goes through the same kernels in two calls.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels import cpython
from deap_neat.kernels.binding import bound
from deap_neat.kernels.jit import Array, Records, gil_kernel, kernel
from deap_neat.machine import lowering
from deap_neat.machine.columns import Columns
from deap_neat.machine.graphs import RecipeTable
from deap_neat.machine.interpreter import WORTH_A_THREAD
from deap_neat.machine.metric_summary import Summary, metric_of
from deap_neat.machine.passes import Fit, Pass, Scaling, find_lines, run_pass
from deap_neat.machine.programs import Schedule
from deap_neat.machine.reduction import Reduction
from deap_neat.trees.constants import Plain, read_constant
from deap_neat.trees.forest import NODE, fill_levels
from deap_neat.trees.packing import Encode, has_several_trees
from deap_neat.trees.vocabulary import Individual, Vocabulary
from deap_neat.trees.workbench import DONE, NOT_LOADED, OUT_OF_MEMORY, Bench, Workbench, load

#: The most nodes, and rows of their graph. Beyond this, the cost of a batch hardly shows.
CAPACITY = 2048
_NEEDS_BATCH = -1
_value = operator.attrgetter("value")


class Plan(NamedTuple):
    """How a tree's constants are read, and what becomes of its results."""

    plain: Plain
    reduction: Reduction  # with `scaling`, its parameters are the offsets and slopes of the lines
    summary: Summary
    scaling: Scaling | None = None


class _Packed(NamedTuple):
    """The individual, between the two calls."""

    nodes: Records
    offsets: Array  # of its trees
    holds_value: Array  # by code
    constants: Array  # of the nodes that hold a value, in order
    plain: Plain


class _Setup(NamedTuple):
    """What the second call works on, with or without linear scaling."""

    packed: _Packed
    table: RecipeTable
    room: lowering.Room
    destinations: Array  # for a schedule of one program
    final: Pass
    summary: Summary


class Runner:
    """Runs individuals one by one. Only one thread at a time may use it."""

    def __init__(
        self, vocabulary: Vocabulary, table: RecipeTable, n_trees: int, columns: Columns, plan: Plan
    ) -> None:
        self.table = table
        self._n_trees = n_trees
        self._columns = columns  # the kernel has only their addresses
        packed = _Packed(
            nodes=np.empty(CAPACITY, NODE),
            offsets=np.zeros(n_trees + 1, np.int64),
            holds_value=vocabulary.holds_value,
            constants=np.empty(CAPACITY, np.int64),
            plain=plan.plain,
        )
        self._constants = packed.constants.data.cast("B")
        self._reader = Workbench(_read, [packed], vocabulary.code_of, vocabulary.scopes)
        n_inputs = len(columns.inputs)
        room = lowering.Room.of(table, n_trees, n_inputs, len(plan.reduction.results), CAPACITY)
        final = Pass.of(plan.reduction, columns, CAPACITY)
        fit = plan.scaling and Fit.of(plan.scaling, columns, CAPACITY)
        setup = _Setup(packed, table, room, np.zeros(1, np.int64), final, plan.summary)
        self._run = bound(_run, setup, fit, n_integers=0)
        #: 1 x stores x lanes, for the latest individual.
        self.stores: Array = final.task.stores.view(columns.dtype)[..., : columns.n_lanes]

    def run(self, individual: Individual, encode: Encode) -> tuple[float, int, int, float] | None:
        """An individual's metric, size and depth, and its instructions executed per lane. None for
        one that needs a batch: it is large, or has the wrong number of trees."""
        trees = individual if has_several_trees(individual) else [individual]
        if len(trees) != self._n_trees:
            return None
        holders: list[Any] = []
        _, size, depth = self._reader.run(trees, holders, 0)
        if size == _NEEDS_BATCH:
            return None
        if holders:
            constants = encode(list(map(_value, holders))).tobytes()
            self._constants[: len(constants)] = constants
        metric, executed = self._run()
        if executed == _NEEDS_BATCH:
            return None
        return metric, size, depth, executed / self._columns.n_bytes


@gil_kernel
def _read(
    bench: Bench, packed: _Packed, trees: int, kept: int, holders: int, seed: int
) -> tuple[int, int, int]:
    """A workbench's kernel, which also returns the size and the depth. It copies the trees into
    `packed`, with their constants if those are all plain. If not, it appends the nodes that hold a
    value to the list `holders`, for Python to encode."""
    if not load(bench, trees, kept):
        return NOT_LOADED, 0, 0
    size = bench.offsets[len(packed.offsets) - 1]
    if size > len(packed.nodes):
        return DONE, _NEEDS_BATCH, 0
    depth = 0
    for tree in range(1, len(packed.offsets)):
        packed.offsets[tree] = bench.offsets[tree]
        depth = max(depth, fill_levels(bench.nodes, bench.offsets[tree - 1], bench.offsets[tree]))
    are_plain = True
    n_constants = 0
    for i in range(size):
        node = bench.nodes[np.uint64(i)]
        packed.nodes[np.uint64(i)] = node
        if are_plain and packed.holds_value[np.uint64(node.code)]:
            are_plain, bits = read_constant(node.value, packed.plain)
            packed.constants[np.uint64(n_constants)] = bits
            n_constants += 1
    for i in range(0 if are_plain else size):
        node = bench.nodes[np.uint64(i)]
        if packed.holds_value[np.uint64(node.code)] and cpython.append(holders, node.value):
            return OUT_OF_MEMORY, 0, 0
    return DONE, size, depth


@kernel
def _run(setup: _Setup, fit: Fit | None) -> tuple[float, int]:
    """The metric, and the work done in instructions x bytes; or _NEEDS_BATCH for the work."""
    packed = setup.packed
    n_constants = 0
    for i in range(packed.offsets[-1]):
        node = packed.nodes[np.uint64(i)]
        node.value = packed.constants[np.uint64(n_constants)]  # only a holder's is ever read
        n_constants += packed.holds_value[np.uint64(node.code)]
    fits, programs = lowering.lower_one(setup.table, packed.nodes, packed.offsets, setup.room)
    task = setup.final.task
    if not fits or (programs.n_operations + len(task.reduction)) * task.n_bytes >= WORTH_A_THREAD:
        return math.nan, _NEEDS_BATCH
    no_places: Any = np.int64(0)  # a literal would have the kernel compiled once more
    schedule = Schedule(programs, setup.destinations, no_places)
    executed = 0
    if fit is not None:  # numba decides this when it compiles
        executed += find_lines(schedule, fit, setup.summary.weight)
        has_losses = fit.gives_losses
        for loss in fit.lines.mse[0]:
            has_losses &= not math.isnan(loss)
        if has_losses:
            return metric_of(setup.summary, fit.lines.mse[0]), executed
        for k in range(setup.final.parameters.shape[1]):
            setup.final.parameters[0, k] = fit.lines.parameters[0, k]
    executed += run_pass(schedule, setup.final, setup.summary.weight)
    return metric_of(setup.summary, setup.final.averages), executed
