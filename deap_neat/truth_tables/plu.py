"""The .plu files of the General Boolean Function Benchmark Suite (Kalkreuth et al. 2023)."""

import array
import re

import numpy as np

from deap_neat.truth_tables.bitvectors import n_words
from deap_neat.truth_tables.files import Header, Parsed, Source

_ROWS_AT_A_TIME = 4096


def read_plu(source: Source) -> Parsed:
    """Each row has a 32-bit word for each input and output, and bit b of them all is one case.
    Cases may come in any order. Those that no row has are don't-cares."""
    header, numbers, lines = Header(source), array.array("L"), array.array("L")
    for line in header.rows():
        if len(fields := line.split(None, sum(header.shape))) != sum(header.shape):
            raise source.error(f"a row needs exactly {sum(header.shape)} numbers")
        for field in fields:
            if not re.fullmatch("[0-9]{1,20}", field) or int(field) >= 2**32:
                raise source.error(f"{field[:20]!r} is not an unsigned 32-bit number")
        numbers.extend(map(int, fields))
        lines.append(source.number)
        header.n_rows += 1
    n_inputs, n_outputs = header.shape
    if not lines:
        raise source.error("the file has no rows")
    rows = np.array(numbers, np.uint32).reshape(len(lines), -1)
    per_row, shape = min(2**n_inputs, 32), (n_outputs, n_words(2**n_inputs))
    ones, zeros = np.zeros(shape, np.uint64), np.zeros(shape, np.uint64)
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        columns = rows[start : start + _ROWS_AT_A_TIME].T
        bits = ((column[:, None] >> np.arange(per_row) & 1).ravel() for column in columns)
        cases = np.sum([next(bits) << k for k in range(n_inputs)], axis=0)
        words, masks = cases >> 6, np.uint64(1) << (cases & 63).astype(np.uint64)
        for k, values in enumerate(bits):
            for table, value in (zeros, 0), (ones, 1):
                np.bitwise_or.at(table[k], words[values == value], masks[values == value])
            if len(clashes := np.flatnonzero(ones[k, words] & zeros[k, words] & masks)):
                number = lines[start + clashes[-1] // per_row]
                raise source.error(
                    "this row gives a case other outputs than it has elsewhere", number
                )
    return header.parsed(ones, ones | zeros)
