"""Telling a real gain on a sample of cases from the best of many chance ones."""

import math

from deap_neat.kernels.jit import helper


@helper
def is_significant(fixed: int, broken: int, error_rate: float, bits: float) -> bool:
    """Whether the odds of doing this well by chance are below 2**-bits.

    With `bits` the length of a change's description, that allows for all the changes as long.

    :param error_rate: The share of errors among the cases that the change could have touched.
    """
    if fixed <= broken:
        return False
    if not broken:  # the odds of hitting nothing but errors
        return -fixed * math.log2(min(error_rate, 0.5)) >= bits
    # Chernoff's bound on the odds of so many heads from a fair coin
    n = fixed + broken
    return n + fixed * math.log2(fixed / n) + broken * math.log2(broken / n) >= bits
