"""Transposing bits. The search's words are signed: -1 is all ones."""

from deap_neat.kernels.jit import Array, helper
from deap_neat.machine.bitvectors import WORD_BITS


@helper
def transpose(block: Array) -> None:
    """Mirror 64 words as a square of bits, by swapping ever smaller off-diagonal squares."""
    _swap_squares(block, 32, 0x00000000FFFFFFFF)
    _swap_squares(block, 16, 0x0000FFFF0000FFFF)
    _swap_squares(block, 8, 0x00FF00FF00FF00FF)
    _swap_squares(block, 4, 0x0F0F0F0F0F0F0F0F)
    _swap_squares(block, 2, 0x3333333333333333)
    _swap_squares(block, 1, 0x5555555555555555)


@helper
def _swap_squares(block: Array, side: int, low_bits: int) -> None:
    for square in range(WORD_BITS // (2 * side)):
        for row in range(side):
            upper = 2 * side * square + row
            difference = ((block[upper] >> side) ^ block[upper + side]) & low_bits
            block[upper] ^= difference << side
            block[upper + side] ^= difference
