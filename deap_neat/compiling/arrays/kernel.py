"""Running one program of the vector machine on the user's own arrays.

The machine reads and writes whole blocks of *lanes*, which are doubles, or float32 for a tree that
needs no doubles. Where an array has those, it works in place. The ends of an array, and arrays with
gaps or of other types, go through buffers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling.arrays.elements import bytes_of, convert, in_every_lane
from deap_neat.compiling.arrays.layout import ARRAY, SINGLE, is_fusable, lines_up, size_of
from deap_neat.compiling.arrays.operands import PART, operand_of
from deap_neat.compiling.known_objects import KNOWN
from deap_neat.compiling.scalars import boxing
from deap_neat.compiling.scalars.kinds import FLOAT, INT
from deap_neat.kernels import cpython, memory
from deap_neat.kernels.cpython import NULL, Object, item
from deap_neat.kernels.jit import Array, helper
from deap_neat.kernels.memory import WORD, Address, record_at, table_at
from deap_neat.machine import inner_loop
from deap_neat.machine.decoding import decode, point
from deap_neat.machine.inner_loop import END, LABEL, STEP_WORDS
from deap_neat.machine.instructions import CONSTANT, INSTRUCTION
from deap_neat.machine.vector import BLOCK_BYTES

#: A function of a tree's arguments. It returns NotImplemented, having done nothing, unless they
#: have the operands that it was made for, their arrays line up, and numpy's errors are harmless.
Plan = Callable[..., Any]

# A plan's code is a HEADER, an INPUT for each of the program's inputs, and its instructions.
HEADER = np.dtype(
    [
        ("known", np.int64),
        ("loop", np.int64),  # the address of the machine for these lanes
        ("lane_kind", np.int64),
        ("variants", np.int64),  # the address of `inner_loop.variants`, whose shape follows
        ("n_opcodes", np.int64),
        ("n_columns", np.int64),
        ("model", np.int64),  # as in a signature
        ("result", np.int64),  # its operand
        ("n_inputs", np.int64),
        ("n_instructions", np.int64),
        ("n_slots", np.int64),
    ]
)
INPUT = np.dtype([("argument", np.int64), ("operand", np.int64)])
HEADER_BYTES = HEADER.itemsize
_INPUT_BYTES = INPUT.itemsize
# Where the elements of an input or of the result lie during a call. A number has no `data`.
_STREAM = np.dtype([*((n, np.int64) for n in ("data", "stride", "kind")), ("number", np.float64)])
_STREAM_BYTES = _STREAM.itemsize
_INSTRUCTION_BYTES = INSTRUCTION.itemsize
_KEEP_ORDER = 2  # NPY_KEEPORDER

_MOST_LANES = BLOCK_BYTES // np.dtype(np.float32).itemsize
_VECTOR_BYTES = BLOCK_BYTES // 8  # a block fills eight registers
_TILE = 1024  # elements: the buffers of several operands fit in the L2 cache
_FEW_ELEMENTS = 2 * _MOST_LANES  # copying these takes less time than decoding the program twice
_WORTH_ALIGNING = 2048  # elements: on fewer, another turn costs more than loads across cache lines
_WORTH_RELEASING = 2**14  # elements: fewer take less time than passing the GIL around
_ORIGIN = 2  # slot 0 is this row of the layout, after the spare one and the result's
RESULT = -1  # the slot of the result


class _Space(NamedTuple):
    """The working memory of one call."""

    streams: Address
    layout: Array
    blocks: Address  # one for each row of the layout, and then a buffer for each stream
    tile: int  # how many elements a buffer holds


def as_function(code: bytes) -> Plan:
    plan: Plan = cpython.built_in(_call).__get__(code)
    return plan


@helper
def input_address(code: Address, slot: int) -> Address:
    return code + HEADER_BYTES + slot * _INPUT_BYTES


@helper
def instruction_address(code: Address, position: int) -> Address:
    return input_address(code, record_at(code, HEADER).n_inputs) + position * _INSTRUCTION_BYTES


@helper
def plan_bytes(header: Any) -> int:
    return input_address(0, header.n_inputs) + header.n_instructions * _INSTRUCTION_BYTES  # type: ignore[no-any-return]


def _call(plan: Object, arguments: Address, n_arguments: int, keywords: Object) -> Object:
    """A `Plan`, bound to its code."""
    code = cpython.data_of(plan)
    header = record_at(code, HEADER)
    known = record_at(header.known, KNOWN)
    if not _has_operands(code, arguments):
        return cpython.retained(known.not_implemented)
    are_harmless = cpython.vectorcall(known.errors_are_harmless, NULL, 0, NULL)
    cpython.discard(are_harmless)  # a bool lives for ever
    if are_harmless != known.true:
        return NULL if are_harmless == NULL else cpython.retained(known.not_implemented)
    out = _new_result(item(arguments, header.model), header.result & (FLOAT | SINGLE), known)
    if out == NULL or _run(code, arguments, out):
        return out
    cpython.discard(out)
    return cpython.retained(known.not_implemented)


@helper
def _has_operands(code: Address, arguments: Address) -> bool:
    header = record_at(code, HEADER)
    known = record_at(header.known, KNOWN)
    model = item(arguments, header.model)
    if not is_fusable(model, known):
        return False
    scratch = memory.stack_memory()
    for slot in range(header.n_inputs):
        source = record_at(input_address(code, slot), INPUT)
        if operand_of(item(arguments, source.argument), model, known, scratch) != source.operand:
            return False
    return True


@helper
def _new_result(model: Object, kind: int, known: Any) -> Object:
    """As `numpy.empty_like`, in a fifth of its time. numpy takes over a reference to the dtype."""
    floats = known.single_dtype if kind & SINGLE else known.float_dtype
    others = known.int_dtype if kind == INT else known.bool_dtype
    dtype = cpython.retained(floats if kind & FLOAT == FLOAT else others)
    given = model, np.int32(_KEEP_ORDER), dtype, np.int32(False)  # the last is `subok`
    return memory.call_at(known.new_like_array, given, np.int64)  # type: ignore[no-any-return]


@helper
def _run(code: Address, arguments: Address, out: Object) -> bool:
    """Fill the new array `out`. Returns False, having done nothing, unless the arrays line up."""
    header = record_at(code, HEADER)
    size = size_of(out)
    lane_bytes = bytes_of(header.lane_kind)
    tile = min(_TILE, -(-size // _MOST_LANES) * _MOST_LANES)
    n_rows = _ORIGIN + header.n_slots
    stream_bytes = (header.n_inputs + 1) * _STREAM_BYTES
    table_bytes = WORD * (3 * n_rows + STEP_WORDS * (header.n_instructions + 1))
    block_bytes = (n_rows + 1) * BLOCK_BYTES + (header.n_inputs + 1) * tile * WORD
    on_stack = memory.stack_memory()
    streams = memory.reserve(stream_bytes + table_bytes + block_bytes, on_stack)
    if streams == NULL:
        return False
    fits = _find_streams(code, arguments, out, streams)
    if fits:
        thread = cpython.release_gil() if size >= _WORTH_RELEASING else NULL
        blocks = (streams + stream_bytes + table_bytes + 63) & -64
        layout = table_at(streams + stream_bytes, n_rows, 3, np.int64)
        after_layout = streams + stream_bytes + 3 * WORD * n_rows
        steps = table_at(after_layout, header.n_instructions + 1, STEP_WORDS, np.int64)
        space = _Space(streams, layout, blocks, tile)
        longest = tile if _lay_out(header, space) else size
        head = _unaligned_head(header, streams) if size >= _WORTH_ALIGNING else 0
        start = 0
        while start < size:
            count = size - start
            if start < head:
                count = head
            elif count > min(tile, _FEW_ELEMENTS):  # leave a last, partial block for another turn
                count = min(count, longest) & -(BLOCK_BYTES // lane_bytes)
            _point_at_tile(header, space, start, count)
            n_steps = _decode_all(code, layout, steps)
            inner_loop.execute(header.loop, steps.ctypes.data, n_steps, count * lane_bytes, 0)
            _scatter(header, space, start, count)
            start += count
        if thread != NULL:
            cpython.acquire_gil(thread)
    memory.release(streams, on_stack)
    return fits


@helper
def _stream(streams: Address, slot: int) -> Any:
    return record_at(streams + (slot - RESULT) * _STREAM_BYTES, _STREAM)


@helper
def _describe(array: Object, operand: int, stream: Any) -> None:
    fields = record_at(array, ARRAY)
    stream.data = fields.data
    stream.kind = operand & (FLOAT | SINGLE)
    stream.stride = item(fields.strides, 0) if fields.ndim == 1 else bytes_of(stream.kind)


@helper
def _find_streams(code: Address, arguments: Address, out: Object, streams: Address) -> bool:
    header = record_at(code, HEADER)
    for slot in range(header.n_inputs):
        source = record_at(input_address(code, slot), INPUT)
        argument = item(arguments, source.argument)
        stream = _stream(streams, slot)
        if not source.operand & PART:
            stream.number, _ = boxing.unbox(argument, record_at(header.known, KNOWN), streams)
            stream.data = NULL
        elif lines_up(argument, out):
            _describe(argument, source.operand, stream)
        else:
            return False
    _describe(out, header.result, _stream(streams, RESULT))
    return True


@helper
def _is_direct(header: Any, stream: Any, count: int) -> bool:
    """Whether the machine can work on so many of an array's elements in place."""
    has_lanes = stream.kind == header.lane_kind and stream.stride == bytes_of(stream.kind)
    return bool(has_lanes and count * stream.stride % BLOCK_BYTES == 0)


@helper
def _unaligned_head(header: Any, streams: Address) -> int:
    """How many elements come before the first whole vector of an input that is read in place."""
    for slot in range(header.n_inputs):
        stream = _stream(streams, slot)
        if stream.data != NULL and _is_direct(header, stream, 0):
            return -stream.data % _VECTOR_BYTES // stream.stride  # type: ignore[no-any-return]
    return 0


@helper
def _gather(stream: Any, start: int, count: int, buffer: Address, kind: int) -> None:
    """Fill the last block with copies of the last element, which takes no slower path than it."""
    convert(stream.data + start * stream.stride, stream.kind, stream.stride, buffer, kind, count)
    end = buffer + count * bytes_of(kind)
    n_missing = (buffer - end) % BLOCK_BYTES // bytes_of(kind)
    last = stream.data + (start + count - 1) * stream.stride
    convert(last, stream.kind, 0, end, kind, n_missing)


@helper
def _scatter(header: Any, space: _Space, start: int, count: int) -> None:
    """Move some results out of their buffer, if they went there."""
    out = _stream(space.streams, RESULT)
    if not _is_direct(header, out, count):
        kind = header.lane_kind
        target = out.data + start * out.stride
        convert(_buffer(header, space, RESULT), kind, bytes_of(kind), target, out.kind, count)


@helper
def _buffer(header: Any, space: _Space, slot: int) -> Any:
    first = space.blocks + (_ORIGIN + header.n_slots) * BLOCK_BYTES
    return first + (slot - RESULT) * space.tile * WORD


@helper
def _lay_out(header: Any, space: _Space) -> bool:
    """Give each slot a block, and fill those of numbers. Returns whether an array needs a buffer
    even for whole blocks."""
    layout = space.layout
    for row in range(len(layout)):
        point(layout, row, space.blocks + row * BLOCK_BYTES, 0, row)
    needs_buffers = False
    for slot in range(RESULT, header.n_inputs):
        stream = _stream(space.streams, slot)
        if stream.data == NULL:
            bits = in_every_lane(stream.number, header.lane_kind)
            inner_loop.fill(layout[_ORIGIN + slot, 0], bits)
        elif not _is_direct(header, stream, 0):
            needs_buffers = True
    return needs_buffers


@helper
def _point_at_tile(header: Any, space: _Space, start: int, count: int) -> None:
    """Make the arrays' slots stand for some of their elements."""
    for slot in range(RESULT, header.n_inputs):
        stream = _stream(space.streams, slot)
        if stream.data != NULL:
            base = stream.data + start * stream.stride
            if not _is_direct(header, stream, count):
                base = _buffer(header, space, slot)
                if slot != RESULT:
                    _gather(stream, start, count, base, header.lane_kind)
            point(space.layout, _ORIGIN + slot, base, -1, _ORIGIN + slot)


@helper
def _decode_all(code: Address, layout: Any, steps: Any) -> int:
    """Fill in the constants and the steps, and return the number of steps."""
    header = record_at(code, HEADER)
    variants = table_at(header.variants, header.n_opcodes, header.n_columns, np.int64)
    n_steps = 0
    held = 0
    for k in range(header.n_instructions):
        row = record_at(instruction_address(code, k), INSTRUCTION)
        if row.op == CONSTANT:
            bits = in_every_lane(np.int64(row.bits).view(np.float64), header.lane_kind)
            inner_loop.fill(layout[_ORIGIN + row.target, 0], bits)
        else:
            fields = row.op, row.target, row.a, row.b, row.c, row.last_uses
            held = decode(fields, variants, layout, _ORIGIN, held, steps[n_steps])
            n_steps += 1
    steps[n_steps, LABEL] = END
    return n_steps + 1
