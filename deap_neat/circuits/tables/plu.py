"""The .plu files of the General Boolean Function Benchmark Suite (Kalkreuth et al. 2023)."""

import array
import re

import numpy as np

from deap_neat.circuits.tables.files import Header, Parsed, Source
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import WORD_BITS, n_words

_NUMBER_BITS = 32
_ROWS_AT_A_TIME = 4096  # bounds the memory for unpacked bits


def read_plu(source: Source) -> Parsed:
    """Each row has a 32-bit number for each input and output, and bit b of them all is one case.

    Cases may come in any order. Those that no row has are don't-cares.
    """
    header = Header(source)
    rows, line_numbers = _read_rows(header)
    n_inputs, n_outputs = header.shape
    cases_per_row = min(2**n_inputs, _NUMBER_BITS)
    ones = np.zeros((n_outputs, n_words(2**n_inputs)), np.uint64)
    zeros = np.zeros_like(ones)
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        columns = rows[start : start + _ROWS_AT_A_TIME].T
        cases = np.sum([_bits(columns[k], cases_per_row) << k for k in range(n_inputs)], axis=0)
        words, places = np.divmod(cases, WORD_BITS)
        masks = np.uint64(1) << places.astype(np.uint64)
        for k in range(n_outputs):
            is_one = _bits(columns[n_inputs + k], cases_per_row) == 1
            np.bitwise_or.at(ones[k], words[is_one], masks[is_one])
            np.bitwise_or.at(zeros[k], words[~is_one], masks[~is_one])
            if len(clashes := np.flatnonzero(ones[k, words] & zeros[k, words] & masks)):
                raise source.error(
                    "this row gives a case other outputs than it has elsewhere",
                    line_numbers[start + clashes[-1] // cases_per_row],
                )
    return header.parsed(ones, ones | zeros)


def _read_rows(header: Header) -> tuple[Array, array.array[int]]:
    """Rows x signals, and the line of each row."""
    source = header.source
    numbers = array.array("L")
    line_numbers = array.array("L")
    for line in header.rows():
        n_signals = sum(header.shape)
        fields = line.split(maxsplit=n_signals)
        if len(fields) != n_signals:
            raise source.error(f"a row needs exactly {n_signals} numbers")
        for field in fields:
            if not re.fullmatch("[0-9]{1,20}", field) or int(field) >= 2**_NUMBER_BITS:
                raise source.error(f"{field[:20]!r} is not an unsigned 32-bit number")
        numbers.extend(map(int, fields))
        line_numbers.append(source.number)
        header.n_rows += 1
    n_signals = sum(header.shape)
    if not line_numbers:
        raise source.error("the file has no rows")
    return np.array(numbers, np.uint32).reshape(-1, n_signals), line_numbers


def _bits(numbers: Array, n_bits: int) -> Array:
    """The lowest bits of each number, one after another."""
    bits: Array = numbers[:, None] >> np.arange(n_bits) & 1
    return bits.ravel()
