"""Functions on words for `WordEvaluator`. They stay within `width` under `gp.compile` too."""

import functools
import operator
from collections.abc import Iterable

from deap import gp

from deap_neat.trees.deap_types import Pset


def not_(x: int, width: int) -> int:
    """Invert every bit of a word.

    :param x: A word.
    :param width: Its number of bits.
    :return: The inverted word.

    >>> from deap_neat.lanes import not_
    >>> format(not_(0b0011, width=4), "04b")
    '1100'
    """
    return x ^ ((1 << width) - 1)


def shift_left(x: int, width: int) -> int:
    """Move the bits of a word one place up.

    :param x: A word.
    :param width: Its number of bits.
    :return: The word without its highest bit, and with 0 as its lowest.

    >>> from deap_neat.lanes import shift_left
    >>> format(shift_left(0b1001, width=4), "04b")
    '0010'
    """
    return x << 1 & ((1 << width) - 1)


def shift_right(x: int, width: int) -> int:
    """Move the bits of a word one place down.

    :param x: A word.
    :param width: Its number of bits.
    :return: The word without its lowest bit, and with 0 as its highest.

    >>> from deap_neat.lanes import shift_right
    >>> format(shift_right(0b1001, width=4), "04b")
    '0100'
    """
    return x >> 1


def rotate_left(x: int, width: int) -> int:
    """Turn the bits of a word one place up.

    :param x: A word.
    :param width: Its number of bits.
    :return: The word with its highest bit come round to the lowest place.

    >>> from deap_neat.lanes import rotate_left
    >>> format(rotate_left(0b1001, width=4), "04b")
    '0011'
    """
    return shift_left(x, width) | x >> (width - 1)


def rotate_right(x: int, width: int) -> int:
    """Turn the bits of a word one place down.

    :param x: A word.
    :param width: Its number of bits.
    :return: The word with its lowest bit come round to the highest place.

    >>> from deap_neat.lanes import rotate_right
    >>> format(rotate_right(0b1001, width=4), "04b")
    '1100'
    """
    return x >> 1 | (x & 1) << (width - 1)


#: The names of the functions that treat every lane alike.
BITWISE = ("and_", "or_", "xor", "not_")
_UNARY = {f.__name__: f for f in (not_, shift_left, shift_right, rotate_left, rotate_right)}


def word_set(
    n_inputs: int, width: int, names: Iterable[str] = BITWISE, constants: Iterable[int] = ()
) -> Pset:
    """A primitive set of functions on words, chosen by name.

    :param n_inputs: The number of arguments, which are named x0, x1 and so on.
    :param width: The number of bits in a word.
    :param names: From and_, or_, xor and the functions of this module.
    :param constants: Words to add as terminals.
    :return: An untyped set.

    >>> from deap import gp
    >>> from deap_neat.lanes import word_set
    >>> pset = word_set(2, width=4, names=["xor", "rotate_left"])
    >>> gp.compile("xor(rotate_left(x0), x1)", pset)(0b1000, 0b0110)
    7
    """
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
