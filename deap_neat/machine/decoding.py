"""Turning instructions into the steps that `inner_loop.execute` runs.

An instruction names slots; a step holds addresses. A *layout* says where each slot lies: slot s has
the row `origin + s`, so that a reduction's negative slots have rows too. Row NOTHING is scratch
space.
"""

import numpy as np

from deap_neat.kernels.jit import Array, helper
from deap_neat.machine.inner_loop import (
    FROM_MEMORY,
    LABEL,
    MAKES_VALUE,
    N_SHORTCUTS,
    SPILL,
    TARGET,
    A,
    B,
    C,
)
from deap_neat.machine.instructions import MAX_OPERANDS

# The columns of a layout. The block at some offset lies at BASE + (offset & MASK). IDENTITY is the
# row's own number, or that of the row of which it is an alias.
BASE, MASK, IDENTITY = range(3)
LAYOUT_COLUMNS = 3
ONE_BLOCK = 0  # the mask of a slot that has the same block at every offset
WHOLE_COLUMN = -1  # and of one that has a block for each
NOTHING = 0  # the row that the accumulator holds when its content does not matter

#: An instruction's op, target, a, b, c and last_uses, each an int32.
Fields = tuple[np.int32, np.int32, np.int32, np.int32, np.int32, np.int32]


@helper
def point(layout: Array, row: int, base: int | np.int64, mask: int, identity: int) -> None:
    """Set a row of the layout."""
    index = np.uint64(row)  # an unsigned index saves numba's test for a negative one
    layout[index, BASE] = base
    layout[index, MASK] = mask
    layout[index, IDENTITY] = identity


@helper
def _set_address(step: Array, word: int, layout: Array, row: np.uint64) -> None:
    step[word] = layout[row, BASE]
    step[word + 1] = layout[row, MASK]


@helper
def decode(
    fields: Fields, variants: Array, layout: Array, origin: int, held: int, step: Array
) -> int:
    """Fill in `step` for an instruction. `held` is the row of the layout whose value is in the
    accumulator before it; the result is the row whose value is there after it."""
    op, target, a, b, c, last_uses = fields
    variant = np.uint64(op)
    row_a = np.uint64(origin + a)
    row_b = np.uint64(origin + b)
    row_c = np.uint64(origin + c)
    _set_address(step, A, layout, row_a)
    _set_address(step, B, layout, row_b)
    _set_address(step, C, layout, row_c)
    _set_address(step, TARGET, layout, np.uint64(origin + target))
    step[SPILL] = layout[np.uint64(held), BASE]

    # The accumulator may stand in for one operand, if its value is not needed again.
    uses = 1 * (layout[row_a, IDENTITY] == held)
    uses += 2 * (layout[row_b, IDENTITY] == held)
    uses += 4 * (layout[row_c, IDENTITY] == held)
    uses &= (1 << variants[variant, N_SHORTCUTS]) - 1
    has_shortcut = (uses & (uses - 1) == 0) & (uses & last_uses != 0)
    shortcut = min(uses, MAX_OPERANDS) if has_shortcut else 0  # the bits 1, 2, 4 give 1, 2, 3
    step[LABEL] = variants[variant, FROM_MEMORY] + (shortcut if held != NOTHING else -1)
    return int(origin + target) if variants[variant, MAKES_VALUE] else NOTHING
