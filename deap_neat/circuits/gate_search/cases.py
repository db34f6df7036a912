"""An evaluator's cases, in the form that a walk reads."""

from typing import NamedTuple

import numpy as np

from deap_neat.circuits.gate_search.grammar import FIRST_INPUT
from deap_neat.circuits.gate_search.words import transpose
from deap_neat.evaluation.scorers.bits import BitCases
from deap_neat.kernels.jit import Array, kernel
from deap_neat.machine.bitvectors import WORD_BITS, input_words, n_words

_MAX_BITS = 2**31  # of the columns and rows together: 256 MiB
_MAX_TABLE_CASES = 2**20  # each step runs the tree on every case, so a larger table is sampled
_TABLE_SAMPLE = 2**18


class Cases(NamedTuple):
    """The cases of one output, packed as in `bitvectors`."""

    columns: Array  # signals x words: 0, 1 and the inputs
    rows: Array  # cases x words: the same bits, transposed
    target: Array
    care: Array


def cases_by_output(cases: BitCases, n_inputs: int) -> list[Cases]:
    """The cases of each output. They share their columns and rows."""
    width = n_words(cases.n_cases)
    columns = np.zeros((FIRST_INPUT + n_inputs, width), np.int64)
    columns[1] = -1
    for k in range(n_inputs):
        words = input_words(k, 0, width) if cases.inputs is None else cases.inputs[k]
        columns[FIRST_INPUT + k] = words.view(np.int64)
    rows = np.empty((width * WORD_BITS, n_words(len(columns))), np.int64)
    _fill_rows(columns, rows, np.empty(WORD_BITS, np.int64))
    cares = [columns[1]] * len(cases.targets) if cases.care is None else list(cases.care)
    return [
        Cases(columns, rows, target.astype(np.int64), care.astype(np.int64))
        for target, care in zip(cases.targets, cares, strict=True)
    ]


def n_to_search(cases: BitCases, n_inputs: int) -> int:
    """On how many of the cases to search."""
    if cases.inputs is None:
        return cases.n_cases if cases.n_cases <= _MAX_TABLE_CASES else _TABLE_SAMPLE
    n_signals = FIRST_INPUT + n_inputs
    return min(cases.n_cases, _MAX_BITS // (n_signals + WORD_BITS * n_words(n_signals)))


def is_whole_table(cases: Cases, n_cases: int) -> bool:
    """Whether the first `n_cases` have each combination of the inputs exactly once."""
    if n_cases != 2 ** (len(cases.columns) - FIRST_INPUT):
        return False
    return bool(np.bincount(cases.rows[:n_cases, 0] >> FIRST_INPUT).max() == 1)


@kernel
def _fill_rows(columns: Array, rows: Array, block: Array) -> None:
    for word in range(columns.shape[1]):
        for chunk in range(rows.shape[1]):
            for k in range(WORD_BITS):
                signal = chunk * WORD_BITS + k
                block[k] = columns[signal, word] if signal < len(columns) else 0
            transpose(block)
            for k in range(WORD_BITS):
                rows[word * WORD_BITS + k, chunk] = block[k]
