"""Running one program of the vector machine on the user's own arrays.

The machine reads and writes whole blocks of doubles. Where an array has those, it works in place.
The end of an array, and arrays with gaps or of other types, go through buffers.
"""

import struct
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling import cpython, memory
from deap_neat.compiling.arrays.layout import ARRAY, element_class, is_fusable, lines_up, size_of
from deap_neat.compiling.cpython import NULL, Object, item
from deap_neat.compiling.known_objects import KNOWN, KNOWN_ADDRESS
from deap_neat.compiling.memory import WORD, Address, record_at, table_at
from deap_neat.compiling.scalars import boxing
from deap_neat.compiling.scalars.kinds import ARRAY as IS_ARRAY
from deap_neat.compiling.scalars.kinds import BOOL, FLOAT, INT
from deap_neat.evaluation.machine import inner_loop
from deap_neat.evaluation.machine.decoding import decode, point
from deap_neat.evaluation.machine.inner_loop import END, LABEL, STEP_WORDS
from deap_neat.evaluation.machine.instructions import CONSTANT, INSTRUCTION, UNUSED, opcodes
from deap_neat.evaluation.machine.programs import START, STOP, Programs
from deap_neat.evaluation.machine.vector import BLOCK_BYTES
from deap_neat.kernels.jit import Array, gil_kernel, helper

# A plan is a _HEADER, an _OPERAND for each of the program's inputs, and its instructions.
_FIELDS = (
    "known",
    "loop",
    "variants",
    "n_opcodes",
    "n_columns",
    "n_operands",
    "n_instructions",
    "n_slots",
)
_HEADER = np.dtype([(name, np.int64) for name in _FIELDS])
_OPERAND = np.dtype([("argument", np.int64), ("kind", np.int64)])
_HEADER_BYTES = _HEADER.itemsize
_OPERAND_BYTES = _OPERAND.itemsize
# Where the elements of an operand or of the result lie during a call. A number has no `data`.
_STREAM = np.dtype([*((n, np.int64) for n in ("data", "stride", "kind")), ("number", np.float64)])
_STREAM_BYTES = _STREAM.itemsize
_INSTRUCTION_BYTES = INSTRUCTION.itemsize

_LANES = BLOCK_BYTES // WORD
_TILE = 1024  # elements: the buffers of several operands fit in the L2 cache
_FEW_ELEMENTS = 4 * _LANES  # copying these takes less time than decoding the program twice
_WORTH_RELEASING = 2**14  # elements: fewer take less time than passing the GIL around
_ORIGIN = 2  # slot 0 is this row of the layout, after the spare one and the result's
_RESULT = -1
_STORE = opcodes(True)["store"]


class _Space(NamedTuple):
    """The working memory of one call."""

    streams: Address
    layout: Array
    blocks: Address  # one for each row of the layout, and then a buffer for each stream
    tile: int  # how many elements a buffer holds


def pack_plan(programs: Programs, operands: list[tuple[int, int]]) -> bytes:
    """The plan for one program. `operands` has an argument's number and kind for each input."""
    variants = inner_loop.variants(True)
    start = programs.spans.item(START)
    stop = programs.spans.item(STOP)
    store = np.array((_STORE, _RESULT, programs.results.item(), UNUSED, UNUSED, 1, 0), INSTRUCTION)
    sizes = len(operands), stop - start + 1, programs.n_slots
    words = [
        KNOWN_ADDRESS,
        inner_loop.address(np.dtype(float)),
        variants.ctypes.data,
        *variants.shape,
        *sizes,
    ]
    words += [field for operand in operands for field in operand]
    header = struct.pack(f"{len(words)}q", *words)
    return b"".join([header, programs.code[start:stop].tobytes(), store.tobytes()])


@gil_kernel
def run_plan(plan: Object, arguments: Object, out: Object) -> bool:
    """Fill the new array `out`, of doubles, int64 or bools. Returns False, having done nothing,
    unless the tuple of arguments is as the plan expects and its arrays line up with `out`."""
    header = record_at(cpython.data_of(plan), _HEADER)
    size = size_of(out)
    tile = min(_TILE, -(-size // _LANES) * _LANES)
    n_rows = _ORIGIN + header.n_slots
    stream_bytes = (header.n_operands + 1) * _STREAM_BYTES
    table_bytes = WORD * (3 * n_rows + STEP_WORDS * (header.n_instructions + 1))
    block_bytes = (n_rows + 1) * BLOCK_BYTES + (header.n_operands + 1) * tile * WORD
    on_stack = memory.stack_memory()
    streams = memory.reserve(stream_bytes + table_bytes + block_bytes, on_stack)
    if streams == NULL:
        return False
    fits = _find_streams(plan, cpython.items_of(arguments), out, streams)
    if fits:
        thread = cpython.release_gil() if size >= _WORTH_RELEASING else NULL
        blocks = (streams + stream_bytes + table_bytes + 63) & -64
        layout = table_at(streams + stream_bytes, n_rows, 3, np.int64)
        after_layout = streams + stream_bytes + 3 * WORD * n_rows
        steps = table_at(after_layout, header.n_instructions + 1, STEP_WORDS, np.int64)
        space = _Space(streams, layout, blocks, tile)
        longest = tile if _lay_out(header, space) else size
        start = 0
        while start < size:
            count = size - start
            if count > min(tile, _FEW_ELEMENTS):  # leave a last, partial block for another turn
                count = min(count, longest) // _LANES * _LANES
            _point_at_tile(header, space, start, count)
            n_steps = _decode_all(plan, layout, steps)
            inner_loop.execute(header.loop, steps.ctypes.data, n_steps, count * WORD, 0)
            if not _is_direct(_stream(streams, _RESULT), count):
                _scatter(_buffer(header, space, _RESULT), _stream(streams, _RESULT), start, count)
            start += count
        if thread != NULL:
            cpython.acquire_gil(thread)
    memory.release(streams, on_stack)
    return fits


@helper
def _stream(streams: Address, slot: int) -> Any:
    return record_at(streams + (slot - _RESULT) * _STREAM_BYTES, _STREAM)


@helper
def _describe(array: Object, stream: Any, known: Any) -> None:
    fields = record_at(array, ARRAY)
    is_bool = element_class(array) == known.numpy_bool
    stream.data = fields.data
    stream.kind = FLOAT if element_class(array) == known.numpy_float else BOOL if is_bool else INT
    stream.stride = item(fields.strides, 0) if fields.ndim == 1 else 1 if is_bool else WORD


@helper
def _find_streams(plan: Object, arguments: Address, out: Object, streams: Address) -> bool:
    header = record_at(cpython.data_of(plan), _HEADER)
    known = record_at(header.known, KNOWN)
    for slot in range(header.n_operands):
        operand = record_at(cpython.data_of(plan) + _HEADER_BYTES + slot * _OPERAND_BYTES, _OPERAND)
        argument = item(arguments, operand.argument)
        stream = _stream(streams, slot)
        if operand.kind & IS_ARRAY:
            if not (is_fusable(argument, known) and lines_up(argument, out)):
                return False
            _describe(argument, stream, known)
            kind = stream.kind | IS_ARRAY
        else:
            stream.number, kind = boxing.unbox(argument, known, streams)
            stream.data = NULL
        if kind != operand.kind:
            return False
    _describe(out, _stream(streams, _RESULT), known)
    return True


@helper
def _is_direct(stream: Any, count: int) -> bool:
    return stream.kind == FLOAT and stream.stride == WORD and count % _LANES == 0


@helper
def _gather(stream: Any, start: int, count: int, buffer: Address) -> None:
    """Fill the last block with copies of the last element, which takes no slower path than it."""
    stride = stream.stride
    source = stream.data + start * stride
    if stream.kind == BOOL:
        for k in range(count):
            memory.set_float(buffer + k * WORD, memory.byte_at(source + k * stride) != 0)
    else:
        for k in range(count):
            memory.set_float(buffer + k * WORD, memory.float_at(source + k * stride))
    last = memory.float_at(buffer + (count - 1) * WORD)
    for k in range(count, -(-count // _LANES) * _LANES):
        memory.set_float(buffer + k * WORD, last)


@helper
def _scatter(buffer: Address, stream: Any, start: int, count: int) -> None:
    target = stream.data + start * stream.stride
    if stream.kind == BOOL:
        for k in range(count):
            memory.set_byte(target + k, memory.float_at(buffer + k * WORD) != 0)
    elif stream.kind == FLOAT:
        for k in range(count):
            memory.set_float(target + k * WORD, memory.float_at(buffer + k * WORD))
    else:
        for k in range(count):
            memory.set_word(target + k * WORD, int(memory.float_at(buffer + k * WORD)))


@helper
def _buffer(header: Any, space: _Space, slot: int) -> Any:
    first = space.blocks + (_ORIGIN + header.n_slots) * BLOCK_BYTES
    return first + (slot - _RESULT) * space.tile * WORD


@helper
def _lay_out(header: Any, space: _Space) -> bool:
    """Give each slot a block, and fill those of numbers. Returns whether an array needs a buffer
    even for whole blocks."""
    layout = space.layout
    for row in range(len(layout)):
        point(layout, row, space.blocks + row * BLOCK_BYTES, 0, row)
    needs_buffers = False
    for slot in range(_RESULT, header.n_operands):
        stream = _stream(space.streams, slot)
        if stream.data == NULL:
            bits = np.float64(stream.number).view(np.int64)
            inner_loop.fill(layout[_ORIGIN + slot, 0], bits)
        elif not _is_direct(stream, 0):
            needs_buffers = True
    return needs_buffers


@helper
def _point_at_tile(header: Any, space: _Space, start: int, count: int) -> None:
    """Make the arrays' slots stand for some of their elements."""
    for slot in range(_RESULT, header.n_operands):
        stream = _stream(space.streams, slot)
        if stream.data != NULL:
            base = stream.data + start * WORD
            if not _is_direct(stream, count):
                base = _buffer(header, space, slot)
                if slot != _RESULT:
                    _gather(stream, start, count, base)
            point(space.layout, _ORIGIN + slot, base, -1, _ORIGIN + slot)


@helper
def _decode_all(plan: Object, layout: Any, steps: Any) -> int:
    """Fill in the constants and the steps, and return the number of steps."""
    header = record_at(cpython.data_of(plan), _HEADER)
    variants = table_at(header.variants, header.n_opcodes, header.n_columns, np.int64)
    first = cpython.data_of(plan) + _HEADER_BYTES + header.n_operands * _OPERAND_BYTES
    n_steps = 0
    held = 0
    for k in range(header.n_instructions):
        row = record_at(first + k * _INSTRUCTION_BYTES, INSTRUCTION)
        if row.op == CONSTANT:
            inner_loop.fill(layout[_ORIGIN + row.target, 0], row.bits)
        else:
            fields = row.op, row.target, row.a, row.b, row.c, row.last_uses
            held = decode(fields, variants, layout, _ORIGIN, held, steps[n_steps])
            n_steps += 1
    steps[n_steps, LABEL] = END
    return n_steps + 1
