"""Finding the machine code with which numpy computes a ufunc."""

import numpy as np

from deap_neat.kernels.memory import WORD, Address
from deap_neat.native.layout import UFUNC_DATA, UFUNC_LOOPS, word_at


def loop_of(ufunc: np.ufunc, element: type[np.floating]) -> tuple[Address, Address]:
    """The addresses of a ufunc's loop over floats of one type, and of the data that it takes.
    Both are 0 if this numpy does not show such a loop."""
    letter = np.dtype(element).char
    signature = f"{letter * ufunc.nin}->{letter}"
    loops = word_at(id(ufunc) + UFUNC_LOOPS)
    data = word_at(id(ufunc) + UFUNC_DATA)
    if not loops or signature not in ufunc.types:
        return 0, 0
    offset = ufunc.types.index(signature) * WORD
    return word_at(loops + offset), word_at(data + offset) if data else 0
