"""Columns of 0 and 1, packed so that case i is bit i % 64 of word i // 64."""

import numpy as np

from deap_neat.kernels.jit import Array

WORD_BITS = 64
MAX_INPUTS = 32
MAX_BITS = 2**32  # cases x outputs: 512 MiB
_MIN_OUTPUT_BITS = 2**12  # what an output costs however few its cases are: its name, for one
#: The inputs of a full table that vary within a word, and the word of each.
N_LOW_INPUTS = 6
LOW_INPUTS = [
    sum(1 << case for case in range(WORD_BITS) if case >> k & 1) for k in range(N_LOW_INPUTS)
]


def check_size(n_inputs: int, n_outputs: int = 1) -> None:
    """Refuse a table that is too large to hold."""
    if not isinstance(n_inputs, int | np.integer) or n_inputs < 0:
        raise ValueError(f"the number of inputs must be a whole number, not {n_inputs!r}")
    if n_inputs > MAX_INPUTS or n_outputs * max(2 ** int(n_inputs), _MIN_OUTPUT_BITS) > MAX_BITS:
        raise ValueError(
            f"a table of {n_inputs} inputs and {n_outputs} outputs is too large to expand: the "
            f"limit is {MAX_INPUTS} inputs, and 2**32 cases x outputs"
        )


def n_words(n_cases: int) -> int:
    """The words that hold a bit for each case."""
    return -(-n_cases // WORD_BITS)


def input_words(k: int, start: int, stop: int) -> Array:
    """Words start to stop of input k in a full table, where it is bit k of the case's number."""
    if k < N_LOW_INPUTS:
        return np.full(stop - start, LOW_INPUTS[k], np.uint64)
    return (-(np.arange(start, stop) >> (k - N_LOW_INPUTS) & 1)).view(np.uint64)


def pack_bits(matrix: Array, name: str) -> Array:
    """Cases x columns of 0 and 1, as columns x words. `name` is the matrix's, for an error."""
    if matrix.dtype != bool:
        ones = matrix == 1
        if not (valid := ones | (matrix == 0)).all():
            row, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"{name} must hold only 0 and 1, but row {row}, column {column} holds "
                f"{matrix[row].tolist()[column]!r}"
            )
        matrix = ones
    octets = np.packbits(np.ascontiguousarray(matrix.T), axis=1, bitorder="little")
    words = np.zeros((matrix.shape[1], n_words(len(matrix))), "<u8")
    words.view(np.uint8)[:, : octets.shape[1]] = octets
    return words.astype(np.uint64, copy=False)


def unpack_bits(words: Array, n_cases: int) -> Array:
    """The reverse of `pack_bits` along the last axis, without the transposition."""
    octets = np.ascontiguousarray(words, "<u8").view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n_cases, bitorder="little")


def count_ones(words: Array) -> int:
    """The number of 1 bits in all the words."""
    return int(np.bitwise_count(words).sum(dtype=np.int64))
