"""From a pure tree to a program for the scalar machine, by inlining each call's template.

Unlike the vector machine's lowering, this drops no call: Python would raise also in a subtree whose
value is not used. What the tree computes twice is computed once, and what it computes from
constants is computed here.
"""

import struct
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels import memory
from deap_neat.kernels.hashing import combine
from deap_neat.kernels.jit import Array, gil_kernel, helper
from deap_neat.kernels.memory import Address, record_at
from deap_neat.scalar_machine import interpreter, kinds, programs
from deap_neat.scalar_machine.handlers import END
from deap_neat.scalar_machine.kinds import VALUE_BYTES, Value
from deap_neat.scalar_machine.operations import opcode
from deap_neat.scalar_machine.programs import HEADER, N_OPERANDS, NO_KINDS, Program

MAX_VALUES = 2_000_000  # nested ADFs multiply their sizes

# A *step* is a node of a tree: a call, with the address of its template, or a leaf.
_STEP = np.dtype([("template", "i8"), ("arity", "i8"), ("kind", "i8"), ("number", "f8")])
_STEP_WORDS = _STEP.itemsize // memory.WORD
_pack_step = struct.Struct("3qd").pack
_NO_TEMPLATE = 0

# A value of the program being made is a row: an operation and the rows of its four operands; or
# _LEAF, a number's bits, and its kind. _SLOT is its place in the frame.
_OP, _A, _B, _C, _D, _IS_REQUIRED, _SLOT, _N_COLUMNS = range(8)
_LEAF = -1
_NONE = -1
_UNREAD = -2  # the _SLOT of a row that no instruction reads; the others have _NONE at first
_AFTER = opcode("after")


def leaf_step(kind: int, number: float) -> bytes:
    """The step for a constant; or, with the kind ARGUMENT, for the argument of that number."""
    return _pack_step(_NO_TEMPLATE, 0, kind, number)


def call_step(template: Program, arity: int) -> bytes:
    """The step for a call. It is valid for as long as the template lives."""
    return _pack_step(template.address, arity, 0, 0)


def lower(steps: bytes, n_fixed: int = 0) -> Program | None:
    """The program for a tree's steps, in prefix order. None if it would be too long.

    Its first inputs are the first `n_fixed` arguments. The others are inputs only if they are read.
    """
    words = np.frombuffer(steps, np.int64)
    n_values = _count_values(words) + n_fixed
    if n_values > MAX_VALUES:
        return None
    rows = np.empty((n_values, _N_COLUMNS), np.int64)
    scratch = np.empty(4 * n_values, np.int64)
    code = np.empty(programs.HEADER_BYTES + n_values * programs.INSTRUCTION_BYTES, np.uint8)
    return Program(code, _lower(words, n_fixed, interpreter.address(), rows, scratch, code))


@gil_kernel
def _lower(
    steps: Array, n_fixed: int, machine: Address, rows: Array, scratch: Array, code: Array
) -> Address:
    """Fill in `code`, and return its address. `scratch` has four words for each row: one on each
    of two stacks, and two in a hash table."""
    n_values = len(rows)
    stack = scratch[:n_values]
    rows_of = scratch[n_values : 2 * n_values]
    seen = scratch[2 * n_values :]
    for place in range(len(seen) - 1):
        seen[place] = _NONE
    seen[-1] = 0
    values = _Values(rows, seen, machine)
    for number in range(n_fixed):
        rows[_add_leaf(values, (float(number), kinds.ARGUMENT)), _SLOT] = _NONE
    result = _add_tree(values, steps, stack, rows_of)
    address = int(np.int64(code.ctypes.data))
    _write_program(address, rows[: seen[-1]], result, machine)
    return address


@helper
def _step_at(steps: Array, position: int) -> Any:
    return record_at(np.int64(steps.ctypes.data) + position * _STEP_WORDS * memory.WORD, _STEP)


@gil_kernel
def _count_values(steps: Array) -> int:
    """More than lowering makes."""
    count = 1
    for position in range(len(steps) // _STEP_WORDS):
        template = _step_at(steps, position).template
        count += 1  # a leaf, or what `_require` adds for a call
        if template != _NO_TEMPLATE:
            # An ADF's instruction may fold to an unknown constant, which `_require` then follows.
            count += programs.n_slots(template) + record_at(template, HEADER).n_instructions
    return count


class _Values(NamedTuple):
    rows: Array
    seen: Array  # a hash table of rows; its last item is the number of rows
    machine: Address


@helper
def _add(values: _Values, op: int, a: int, b: int, c: int, d: int) -> int:
    """The row with these fields, which is appended unless there is one."""
    return _find_or_append(values, op, a, b, c, d)  # which is then compiled once, and not inlined


@gil_kernel
def _find_or_append(values: _Values, op: int, a: int, b: int, c: int, d: int) -> int:
    rows = values.rows
    seen = values.seen
    n_places = len(seen) - 1
    key = combine(combine(op + (b << 8), a), c + (d << 32))
    place = (np.uint64(key) >> np.uint64(32)) * np.uint64(n_places) >> np.uint64(32)
    while seen[place] != _NONE:
        row = rows[seen[place]]
        if row[_OP] == op and row[_A] == a and row[_B] == b and row[_C] == c and row[_D] == d:
            return int(seen[place])
        place = place + np.uint64(1) if place + np.uint64(1) < n_places else np.uint64(0)
    seen[place] = seen[n_places]
    seen[n_places] += 1
    row = rows[seen[place]]
    row[_OP] = op
    row[_A] = a
    row[_B] = b
    row[_C] = c
    row[_D] = d
    row[_IS_REQUIRED] = False
    row[_SLOT] = _UNREAD
    return int(seen[place])


@helper
def _add_leaf(values: _Values, leaf: Value) -> int:
    return _add(values, _LEAF, np.float64(leaf[0]).view(np.int64), leaf[1], 0, 0)  # type: ignore[arg-type]


@helper
def _leaf(row: Array) -> Value:
    return np.int64(row[_A]).view(np.float64), row[_B]


@helper
def _is_constant(row: Array) -> Any:
    return row[_OP] == _LEAF and row[_B] != kinds.ARGUMENT


@helper
def _add_instruction(values: _Values, op: int, operands: tuple[int, int, int, int]) -> int:
    """If all operands are constants, the machine runs the instruction now."""
    for operand in operands:
        if not _is_constant(values.rows[operand]):
            return _add(values, op, *operands)
    code = memory.stack_memory()
    _write_header(code, values.machine, 0, N_OPERANDS, 1)
    for slot, operand in enumerate(operands):
        programs.store(programs.leaf_address(code, slot), _leaf(values.rows[operand]))
    _write_instruction(programs.instruction_at(code, 0), op, (0, 1, 2, 3), False)
    _write_end(code, N_OPERANDS)
    return _add_leaf(values, interpreter.run(code, memory.stack_memory()))


@helper
def _require(values: _Values, row: int) -> None:
    """Make the program give up if this value is unknown."""
    if _is_constant(values.rows[row]) and values.rows[row, _B] & kinds.UNKNOWN:
        row = _add(values, _AFTER, row, row, row, row)
    values.rows[row, _IS_REQUIRED] = True


@helper
def _inline(values: _Values, template: Address, stack: Array, top: int, rows_of: Array) -> int:
    """Add a call whose arguments lie below `top`, the first on top. Returns its row.
    `rows_of` is room for the row of each of the template's slots."""
    header = record_at(template, HEADER)
    for slot in range(header.n_inputs):
        rows_of[slot] = stack[top - 1 - programs.input_at(template, slot).argument]
    for slot in range(header.n_inputs, header.n_leaves):
        rows_of[slot] = _add_leaf(values, programs.load(programs.leaf_address(template, slot)))
    for position in range(header.n_instructions):
        each = programs.instruction_at(template, position)
        operands = (
            rows_of[each.a // VALUE_BYTES],
            rows_of[each.b // VALUE_BYTES],
            rows_of[each.c // VALUE_BYTES],
            rows_of[each.d // VALUE_BYTES],
        )
        row = _add_instruction(values, np.int64(each.op), operands)  # type: ignore[arg-type]
        rows_of[header.n_leaves + position] = row
        if each.is_required:
            _require(values, row)
    end = programs.instruction_at(template, header.n_instructions)
    return int(rows_of[end.a // VALUE_BYTES])


@helper
def _add_tree(values: _Values, steps: Array, stack: Array, rows_of: Array) -> int:
    """Returns the root's row. The tree is read backwards, so that a call finds its arguments on
    the stack."""
    top = 0
    for position in range(len(steps) // _STEP_WORDS - 1, -1, -1):
        step = _step_at(steps, position)
        if step.template == _NO_TEMPLATE:
            row = _add_leaf(values, (step.number, step.kind))
        else:
            row = _inline(values, step.template, stack, top, rows_of)
            _require(values, row)
            top -= step.arity
        stack[top] = row
        top += 1
    return int(stack[0])


@helper
def _write_header(
    code: Address, machine: Address, n_inputs: int, n_leaves: int, n_instructions: int
) -> None:
    header = record_at(code, HEADER)
    header.machine = machine
    header.n_inputs = n_inputs
    header.n_leaves = n_leaves
    header.n_instructions = n_instructions


@helper
def _write_instruction(
    instruction: Any, op: Any, slots: tuple[Any, Any, Any, Any], is_required: Any
) -> None:
    instruction.handler = op
    instruction.a = slots[0] * VALUE_BYTES
    instruction.b = slots[1] * VALUE_BYTES
    instruction.c = slots[2] * VALUE_BYTES
    instruction.d = slots[3] * VALUE_BYTES
    instruction.op = op
    instruction.is_required = is_required


@helper
def _write_end(code: Address, result: Any) -> None:
    end = programs.instruction_at(code, record_at(code, HEADER).n_instructions)
    _write_instruction(end, END, (result, 0, 0, 0), False)


@helper
def _give_slots(rows: Array, result: int) -> tuple[int, int, int]:
    """Returns the numbers of inputs, leaves and slots. A leaf that nothing reads gets none."""
    rows[result, _SLOT] = _NONE
    for row in rows:
        if row[_OP] != _LEAF:
            for column in range(_A, _D + 1):
                rows[row[column], _SLOT] = _NONE
    n_slots = 0
    for row in rows:
        if row[_OP] == _LEAF and row[_SLOT] == _NONE and not _is_constant(row):
            row[_SLOT] = n_slots
            n_slots += 1
    n_inputs = n_slots
    for row in rows:
        if row[_OP] == _LEAF and row[_SLOT] == _NONE:
            row[_SLOT] = n_slots
            n_slots += 1
    n_leaves = n_slots
    for row in rows:
        if row[_OP] != _LEAF:
            row[_SLOT] = n_slots
            n_slots += 1
    return n_inputs, n_leaves, n_slots


@helper
def _write_program(code: Address, rows: Array, result: int, machine: Address) -> None:
    n_inputs, n_leaves, n_slots = _give_slots(rows, result)
    n_instructions = n_slots - n_leaves
    _write_header(code, machine, n_inputs, n_leaves, n_instructions)
    slots = rows[:, _SLOT]
    for row in rows:
        slot = row[_SLOT]
        if slot >= n_leaves:
            operands = slots[row[_A]], slots[row[_B]], slots[row[_C]], slots[row[_D]]
            instruction = programs.instruction_at(code, slot - n_leaves)
            _write_instruction(instruction, row[_OP], operands, row[_IS_REQUIRED])
        elif slot >= n_inputs:
            programs.store(programs.leaf_address(code, slot), _leaf(row))
        elif slot >= 0:
            source = programs.input_at(code, slot)
            source.argument = int(_leaf(row)[0])
            source.surely, source.maybe = NO_KINDS
    _write_end(code, slots[result])
