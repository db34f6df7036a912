"""From a pure tree to a program for the scalar machine, by inlining each call's template.

Unlike the vector machine's lowering, this drops no call: Python would raise also in a subtree whose
value is not used. What the tree computes twice is computed once, and what it computes from
constants is computed here.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling import cpython, memory, nodes
from deap_neat.compiling.cpython import NULL, Object
from deap_neat.compiling.memory import WORD, Address, record_at, table_at
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars import kinds, machine
from deap_neat.compiling.scalars.kinds import VALUE_BYTES
from deap_neat.compiling.scalars.machine import HEADER, HEADER_BYTES, INSTRUCTION_BYTES
from deap_neat.compiling.scalars.operations import Value, opcode
from deap_neat.kernels.hashing import combine
from deap_neat.kernels.jit import Array, gil_kernel, helper

MAX_VALUES = 2_000_000  # nested ADFs multiply their sizes

# A value of the program being made is a row: an operation and the rows of its four operands; or
# _LEAF, a number's bits, and its kind. _SLOT is where it will lie in the frame.
_OP, _A, _B, _C, _D, _SLOT, _N_COLUMNS = range(7)
_LEAF = -1
_NONE = -1
_UNUSED = 0  # the _SLOT of a leaf that nothing reads; the others' are negative
_AFTER = opcode("after")
# For each value: its row, two places in the hash table, and one on each of two stacks.
_WORDS_PER_VALUE = _N_COLUMNS + 4


def lower(steps: bytes) -> bytes:
    """The program for packed nodes. Empty if one of them cannot run on the scalar machine."""
    n_values = _count_values(id(steps))
    if not 0 < n_values <= MAX_VALUES:
        return b""
    space = np.empty((2, n_values * _WORDS_PER_VALUE), np.int64)
    n_bytes = _lower(id(steps), n_values, space)
    return space.data.cast("B")[:n_bytes].tobytes()


def obstacle(tree: Sequence[Node]) -> str:
    """Why `lower` gives no program for a tree."""
    for node in tree:
        if node.action == nodes.CALL_NAME and isinstance(node.template, str):
            return f"its primitive {node.target!r} needs Python, because {node.template}"
        if node.action == nodes.CALL_OBJECT and isinstance(node.template, str):
            return node.template
        if node.action < nodes.CALL_NAME and not node.is_pure:
            text = node.value if node.action == nodes.EXPRESSION else node.target
            return f"its terminal {text!r} is not a bool, a float, or an int below 2**53"
    return f"it takes more than {MAX_VALUES:,} steps, with its ADFs inlined"


@gil_kernel
def _count_values(steps: Object) -> int:
    """At least as many as lowering makes, and 0 if it is impossible."""
    count = 1
    for position in range(nodes.n_steps(steps)):
        step = nodes.step_at(steps, position)
        if not step.is_pure or (step.action >= nodes.CALL_NAME and step.template == NULL):
            return 0
        count += 2  # a leaf, and an "after" for the node's value
        if step.template != NULL:
            count += machine.frame_bytes(cpython.data_of(step.template)) // VALUE_BYTES
    return count


class _Values(NamedTuple):
    rows: Array
    seen: Array  # a hash table of rows; its last item is the number of rows


@helper
def _add(values: _Values, op: int, a: int, b: int, c: int, d: int) -> int:
    """The row with these fields, which is appended unless there is one."""
    return _find_or_append(values, op, a, b, c, d)  # which is then compiled once, and not inlined


@gil_kernel
def _find_or_append(values: _Values, op: int, a: int, b: int, c: int, d: int) -> int:
    rows, seen = values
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
    row[_SLOT] = _UNUSED
    return int(seen[place])


@helper
def _add_leaf(values: _Values, leaf: Value) -> int:
    return _add(values, _LEAF, np.float64(leaf[0]).view(np.int64), leaf[1], 0, 0)  # type: ignore[arg-type]


@helper
def _leaf(row: Array) -> Value:
    return np.int64(row[_A]).view(np.float64), row[_B]


@helper
def _add_instruction(values: _Values, op: int, operands: tuple[int, int, int, int]) -> int:
    """If all operands are constants, the machine runs the instruction now."""
    instruction_address = memory.stack_memory()
    frame = instruction_address + 8 * VALUE_BYTES
    for k in range(len(operands)):
        row = values.rows[operands[k]]
        if row[_OP] != _LEAF or row[_B] == kinds.ARGUMENT:
            return _add(values, op, *operands)
        machine.store(frame, ~k, _leaf(row))
    _write_instruction(instruction_address, op, (~0, ~1, ~2, ~3))
    _write_instruction(instruction_address + INSTRUCTION_BYTES, machine.END, (0, 0, 0, 0))
    machine.execute(instruction_address, frame)
    return _add_leaf(values, machine.load(frame, 0))


@helper
def _write_instruction(address: Address, op: Any, slots: tuple[Any, Any, Any, Any]) -> None:
    instruction = record_at(address, machine.INSTRUCTION)
    instruction.op = op
    instruction.a = slots[0] * VALUE_BYTES
    instruction.b = slots[1] * VALUE_BYTES
    instruction.c = slots[2] * VALUE_BYTES
    instruction.d = slots[3] * VALUE_BYTES


@helper
def _inline(values: _Values, template: Address, stack: Array, top: int, rows_of: Array) -> int:
    """Add a call whose arguments lie below `top`, the first on top. Returns its row.
    `rows_of` is room for the rows of the template's slots, which count back from its end."""
    header = record_at(template, HEADER)
    for k in range(header.n_leaves):
        leaf = machine.load(template + HEADER_BYTES, k)
        is_argument = leaf[1] == kinds.ARGUMENT
        rows_of[~k] = stack[top - 1 - int(leaf[0])] if is_argument else _add_leaf(values, leaf)
    first = machine.first_instruction(template)
    for k in range(header.n_instructions):
        each = record_at(first + k * INSTRUCTION_BYTES, machine.INSTRUCTION)
        operands = (
            rows_of[each.a // VALUE_BYTES],
            rows_of[each.b // VALUE_BYTES],
            rows_of[each.c // VALUE_BYTES],
            rows_of[each.d // VALUE_BYTES],
        )
        rows_of[k] = _add_instruction(values, np.int64(each.op), operands)  # type: ignore[arg-type]
    return int(rows_of[header.result])


@helper
def _may_be_unknown(row: Array) -> Any:
    return row[_OP] != _LEAF or (row[_B] != kinds.ARGUMENT and row[_B] & kinds.UNKNOWN != 0)


@gil_kernel
def _lower(steps: Object, n_values: int, space: Array) -> int:
    """Write the program into space[0], and return its size in bytes. The tree is read backwards,
    so that a call finds its arguments on the stack."""
    work = space[1]
    stack = work[:n_values]
    rows_of = work[n_values : 2 * n_values]
    seen = work[2 * n_values : 4 * n_values]
    rows = table_at(
        np.int64(work.ctypes.data) + 4 * n_values * WORD, n_values, _N_COLUMNS, np.int64
    )
    for place in range(len(seen) - 1):
        seen[place] = _NONE
    seen[-1] = 0
    values = _Values(rows, seen)
    top = 0
    guard = _NONE  # a value that is known only if all those are which the result may not depend on
    for position in range(nodes.n_steps(steps) - 1, -1, -1):
        step = nodes.step_at(steps, position)
        if step.template == NULL:
            result = _add_leaf(values, (step.number, step.kind))
        else:
            template = cpython.data_of(step.template)
            result = _inline(values, template, stack, top, rows_of)
            known_arguments = record_at(template, HEADER).known_arguments
            for k in range(step.arity):
                top -= 1
                row = stack[top]
                is_covered = k < machine.MASK_BITS and known_arguments >> k & 1
                if not is_covered and _may_be_unknown(rows[row]):
                    guard = row if guard == _NONE else _add(values, _AFTER, guard, row, row, row)
        stack[top] = result
        top += 1
    result = stack[0] if guard == _NONE else _add(values, _AFTER, stack[0], guard, guard, guard)
    return _write_program(rows[: seen[-1]], result, np.int64(space.ctypes.data))  # type: ignore[arg-type]


@helper
def _write_program(rows: Array, result: int, code: Address) -> int:
    """Give the rows their slots, leaving out the leaves that nothing reads."""
    header = record_at(code, HEADER)
    header.n_leaves = header.n_instructions = header.known_arguments = 0
    for row in rows:
        if row[_OP] != _LEAF:
            row[_SLOT] = header.n_instructions
            header.n_instructions += 1
            for column in range(_A, _D + 1):
                _place_leaf(rows[row[column]], code)
    _place_leaf(rows[result], code)
    header.result = rows[result, _SLOT]
    address = machine.first_instruction(code)
    for row in rows:
        if row[_OP] != _LEAF:
            slots = rows[:, _SLOT]
            operands = slots[row[_A]], slots[row[_B]], slots[row[_C]], slots[row[_D]]
            _write_instruction(address, row[_OP], operands)
            address += INSTRUCTION_BYTES
    _write_instruction(address, machine.END, (0, 0, 0, 0))
    return address + INSTRUCTION_BYTES - code


@helper
def _place_leaf(row: Array, code: Address) -> None:
    header = record_at(code, HEADER)
    if row[_OP] == _LEAF and row[_SLOT] == _UNUSED:
        machine.store(code + HEADER_BYTES, header.n_leaves, _leaf(row))
        row[_SLOT] = ~header.n_leaves
        header.n_leaves += 1
