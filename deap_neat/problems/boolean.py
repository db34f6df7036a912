"""The classic Boolean benchmarks."""

import functools
import operator

from deap_neat.kernels.jit import Array
from deap_neat.truth_tables.bitvectors import check_size
from deap_neat.truth_tables.truth_table import TruthTable


def even_parity(n: int) -> TruthTable:
    """1 where an even number of the n inputs are 1."""
    if n < 1:
        raise ValueError(f"parity needs at least 1 input, not {n}")
    return TruthTable.from_bitwise(lambda *inputs: ~functools.reduce(operator.xor, inputs), n)


def multiplexer(address_bits: int) -> TruthTable:
    """The address inputs come first, least significant first. They choose one of the
    2**address_bits data inputs that follow: 3 address bits make the 11-multiplexer."""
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
