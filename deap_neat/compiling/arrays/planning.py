"""From the variants that were chosen for a tree to a plan for the vector machine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling.arrays import kernel, operands
from deap_neat.compiling.arrays.elements import FLOAT32
from deap_neat.compiling.arrays.kernel import HEADER, INPUT, RESULT
from deap_neat.compiling.arrays.operands import FULL, PART, UNREAD
from deap_neat.compiling.arrays.variants import CHOICE, Variants
from deap_neat.compiling.known_objects import KNOWN_ADDRESS
from deap_neat.compiling.scalars.kinds import FLOAT
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.binding import bound
from deap_neat.kernels.cpython import NULL, Object
from deap_neat.kernels.jit import Array, Records, gil_kernel, helper
from deap_neat.kernels.memory import Address, record_at
from deap_neat.machine import inner_loop
from deap_neat.machine.instructions import INSTRUCTION, UNUSED, opcodes
from deap_neat.machine.lowering import RecipeTable, Room, lower_one
from deap_neat.machine.programs import START, STOP, Programs
from deap_neat.trees.forest import NODE

_FIRST_CAPACITY = 1024  # rows, which is enough for most trees
_GROWTH = 4
_NODE_BYTES = NODE.itemsize
_STORE = opcodes(True)["store"]


class _Workspace(NamedTuple):
    """Kernels use it while they hold the GIL, so threads may share it."""

    header: Records  # one HEADER, with the fields that all plans have in common
    double_loop: Address
    single_loop: Address  # NULL until it is needed, since it takes seconds to compile
    nodes: Records
    offsets: Array
    slots: Array  # for each argument that is read, its slot in the plan
    room: Room


class Planner:
    """Makes the plans for the trees of one pset."""

    def __init__(self, n_arguments: int) -> None:
        self.variants = Variants(n_arguments)
        self._capacity = _FIRST_CAPACITY
        self._latest: tuple[RecipeTable, Callable[..., None]] | None = None

    def plan(self, choices: bytes, signature: bytes) -> kernel.Plan:
        """The plan for what `choose` gave for this signature."""
        plans: list[bytes] = []
        while True:
            table = self.variants.table
            latest = self._latest
            if latest is None or latest[0] is not table:
                write = bound(_write_plan, table, self._new_workspace(table), n_integers=3)
                latest = self._latest = table, write
            latest[1](id(choices), id(signature), id(plans))
            if plans:
                return kernel.as_function(plans[0])
            self._capacity *= _GROWTH
            self._latest = None

    def _new_workspace(self, table: RecipeTable) -> _Workspace:
        header = np.zeros(1, HEADER)
        variants = inner_loop.variants(True)
        header["known"] = KNOWN_ADDRESS
        header["variants"] = variants.ctypes.data
        header["n_opcodes"], header["n_columns"] = variants.shape
        n_inputs = self.variants.max_inputs
        may_use_float32 = self.variants.may_use_float32
        return _Workspace(
            header=header,
            double_loop=inner_loop.address(np.dtype(np.float64)),
            single_loop=inner_loop.address(np.dtype(np.float32)) if may_use_float32 else NULL,
            nodes=np.empty(self._capacity, NODE),
            offsets=np.zeros(2, np.int64),
            slots=np.empty(n_inputs, np.int64),
            room=Room.of(table, 1, n_inputs, 1, self._capacity),
        )


@gil_kernel
def _write_plan(
    table: RecipeTable, workspace: _Workspace, choices: Object, signature: Object, plans: Object
) -> None:
    """Append the plan to a list, unless the workspace is too small for it."""
    n_bytes = cpython.length_of(choices)
    if n_bytes > len(workspace.nodes) * _NODE_BYTES:
        return
    memory.copy_words(cpython.data_of(choices), np.int64(workspace.nodes.ctypes.data), n_bytes)  # type: ignore[arg-type]
    workspace.offsets[1] = n_bytes // _NODE_BYTES
    fits, program = lower_one(table, workspace.nodes, workspace.offsets, workspace.room)
    if not fits:
        return
    header = workspace.header[0]
    is_narrow = workspace.single_loop != NULL and not _needs_doubles(choices)
    header.loop = workspace.single_loop if is_narrow else workspace.double_loop
    header.lane_kind = FLOAT32 if is_narrow else FLOAT
    header.model = operands.model_of(signature)
    header.result = record_at(cpython.data_of(choices), CHOICE).result
    header.n_inputs = 0
    for number in range(operands.n_arguments_in(signature)):
        workspace.slots[number] = header.n_inputs
        header.n_inputs += operands.operand_in(signature, number) != UNREAD
    header.n_instructions = program.spans[0, STOP] - program.spans[0, START] + 1
    header.n_slots = header.n_inputs + program.n_slots - len(workspace.slots)
    plan = cpython.new_bytes(NULL, kernel.plan_bytes(header))
    if plan != NULL:
        code = cpython.data_of(plan)
        memory.copy_words(np.int64(workspace.header.ctypes.data), code, kernel.HEADER_BYTES)  # type: ignore[arg-type]
        _write_inputs(code, signature, workspace.slots)
        _write_instructions(code, program, workspace.slots)
    if not cpython.give_to(plans, plan):
        cpython.clear_error()  # memory has run out, which the larger workspace will report


@helper
def _needs_doubles(choices: Object) -> bool:
    for offset in range(0, cpython.length_of(choices), _NODE_BYTES):
        if record_at(cpython.data_of(choices) + offset, CHOICE).needs_doubles:
            return True
    return False


@helper
def _write_inputs(code: Address, signature: Object, slots: Array) -> None:
    """By the time that a plan runs, its arrays have been broadcast."""
    for number in range(operands.n_arguments_in(signature)):
        operand = operands.operand_in(signature, number)
        if operand != UNREAD:
            source = record_at(kernel.input_address(code, slots[number]), INPUT)
            source.argument = number
            source.operand = operand | FULL if operand & PART else operand


@helper
def _write_instructions(code: Address, program: Programs, slots: Array) -> None:
    """The program and a store, without slots for the arguments that are not read."""
    header = record_at(code, HEADER)
    for k in range(header.n_instructions - 1):
        source = program.code[program.spans[0, START] + k]
        target = record_at(kernel.instruction_address(code, k), INSTRUCTION)
        target.op = source.op
        target.target = _new_slot(source.target, slots, header)
        target.a = _new_slot(source.a, slots, header)
        target.b = _new_slot(source.b, slots, header)
        target.c = _new_slot(source.c, slots, header)
        target.last_uses = source.last_uses
        target.bits = source.bits
    store = record_at(kernel.instruction_address(code, header.n_instructions - 1), INSTRUCTION)
    store.op = _STORE
    store.target = RESULT
    store.a = _new_slot(program.results[0, 0], slots, header)
    store.b = store.c = UNUSED
    store.last_uses = 1


@helper
def _new_slot(slot: Any, slots: Array, header: Any) -> Any:
    if slot >= len(slots):
        return slot - len(slots) + header.n_inputs
    return UNUSED if slot == UNUSED else slots[slot]
