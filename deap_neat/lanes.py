"""Functions on words for `WordEvaluator`. They stay within `width` under `gp.compile` too."""

import functools
import operator
from collections.abc import Iterable

from deap import gp

from deap_neat.trees.vocabulary import Pset


def not_(x: int, width: int) -> int:
    return x ^ ((1 << width) - 1)


def shift_left(x: int, width: int) -> int:
    return x << 1 & ((1 << width) - 1)


def shift_right(x: int, width: int) -> int:
    return x >> 1


def rotate_left(x: int, width: int) -> int:
    return shift_left(x, width) | x >> (width - 1)


def rotate_right(x: int, width: int) -> int:
    return x >> 1 | (x & 1) << (width - 1)


BITWISE = ("and_", "or_", "xor", "not_")
_UNARY = {f.__name__: f for f in (not_, shift_left, shift_right, rotate_left, rotate_right)}


def word_set(
    n_inputs: int, width: int, names: Iterable[str] = BITWISE, constants: Iterable[int] = ()
) -> Pset:
    """A primitive set of and_, or_, xor and this module's functions, by name, with arguments x0,
    x1 and so on. Shifts and rotations move one place."""
    pset = gp.PrimitiveSet("MAIN", n_inputs, prefix="x")
    for name in names:
        if name in _UNARY:
            pset.addPrimitive(functools.partial(_UNARY[name], width=width), 1, name=name)
        elif name in BITWISE:
            pset.addPrimitive(getattr(operator, name), 2)
        else:
            raise ValueError(
                f"there is no function {name!r}; choose from {sorted({*BITWISE, *_UNARY})}"
            )
    for constant in constants:
        pset.addTerminal(constant)
    return pset
