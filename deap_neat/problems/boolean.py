"""The classic Boolean benchmarks."""

import functools
import operator

from deap_neat.circuits.tables.truth_table import TruthTable
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import check_size


def even_parity(n: int) -> TruthTable:
    """The even-parity problem.

    :param n: The number of inputs.
    :return: A table whose output is 1 where an even number of the inputs are 1.

    >>> from deap_neat import problems
    >>> problems.even_parity(2).outputs[:, 0].tolist()
    [1, 0, 0, 1]
    """
    if n < 1:
        raise ValueError(f"parity needs at least 1 input, not {n}")
    return TruthTable.from_bitwise(lambda *inputs: ~functools.reduce(operator.xor, inputs), n)


def multiplexer(address_bits: int) -> TruthTable:
    """The multiplexer problem.

    :param address_bits: The number of address inputs; 3 make the 11-multiplexer.
    :return: A table whose first inputs are the address, least significant bit first. Its output
        is the one that the address chooses of the 2**address_bits data inputs that follow.

    >>> from deap_neat import problems
    >>> problems.multiplexer(3)
    <TruthTable of 11 inputs and 1 outputs>
    """
    if address_bits < 1:
        raise ValueError(f"a multiplexer needs at least 1 address bit, not {address_bits}")
    check_size(address_bits)

    def choose(*inputs: Array) -> Array:
        lines = inputs[address_bits:]
        for bit in inputs[:address_bits]:
            pairs = zip(lines[::2], lines[1::2], strict=True)
            lines = tuple(low & ~bit | high & bit for low, high in pairs)
        return lines[0]

    return TruthTable.from_bitwise(choose, address_bits + 2**address_bits)
