"""The pieces of code that the scalar machine can jump to, and their numbers.

Each operation has a general handler, whose number is its opcode. The most common operations have
more: for each usual kind of operand, which test no kinds, and for an operand that is still in a
register. And since a jump takes longer than an addition, some handlers run two instructions.
"""

import itertools
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.scalar_machine.kinds import FLOAT, INT, NUMPY, UNKNOWN
from deap_neat.scalar_machine.operations import OPERATIONS, opcode

_JOINED_OPS = "add", "sub", "mul", "least", "greatest", "div_or"  # on floats
_COMMON_OPS = *_JOINED_OPS, "div_if", "div", "neg", "abs"
_USUAL_KINDS = FLOAT, FLOAT | NUMPY, INT
ANY_KIND = UNKNOWN
_HELD = A, B, NEITHER = range(3)
NO_HANDLER = -1


class Action(NamedTuple):
    """What a handler does with one instruction."""

    op: str
    kind: int = ANY_KIND  # that it takes the operands a and b to have
    held: int = NEITHER  # the operand that is the previous result, and so still in a register


_SINGLES = [
    *map(Action, OPERATIONS),
    *(Action(op, ANY_KIND, held) for op in _COMMON_OPS for held in (A, B)),
    *map(Action._make, itertools.product(_COMMON_OPS, _USUAL_KINDS, _HELD)),
]
_JOINABLE = [each for each in _SINGLES if each.op in _JOINED_OPS and each.kind == FLOAT]
HANDLERS: list[tuple[Action, ...]] = [*zip(_SINGLES), *itertools.product(_JOINABLE, repeat=2)]
END = len(HANDLERS)  # the handler of a program's last instruction


def _singles_table() -> Array:
    table = np.empty((len(OPERATIONS), ANY_KIND + 1, len(_HELD)), np.int16)
    for number, (op, kind, held) in enumerate(_SINGLES):  # the more special ones come later
        kinds = slice(None) if kind == ANY_KIND else kind
        table[opcode(op), kinds, slice(None) if number < len(OPERATIONS) else held] = number
    return table


def _pairs_table() -> Array:
    table = np.full((len(_SINGLES), len(_SINGLES)), NO_HANDLER, np.int16)
    joinable = list(map(_SINGLES.index, _JOINABLE))
    for number, pair in enumerate(itertools.product(joinable, repeat=2), start=len(_SINGLES)):
        table[pair] = number
    return table


#: The best handler for one instruction, by the fields of its Action, with the opcode for the name.
ALONE = _singles_table()
#: By two such handlers: the one that does the work of both, or NO_HANDLER.
JOINED = _pairs_table()
