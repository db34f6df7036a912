"""All the memory of one walk. Beside five columns of cases, it is at most some tens of MiB."""

from typing import NamedTuple

import numpy as np

from deap_neat.circuits.gate_search.cases import Cases
from deap_neat.circuits.gate_search.grammar import MAX_STEPS, Grammar
from deap_neat.circuits.gate_search.operands import MAX_OPERANDS, OPERAND, Operands
from deap_neat.circuits.gate_search.simulation import TREE_NODE, Demand
from deap_neat.circuits.gate_search.window import MAX_STRATA, STRATUM, Window
from deap_neat.kernels.jit import Array, Records
from deap_neat.machine.bitvectors import WORD_BITS

_MAX_TILE_WORDS = 128  # the tiles of a few hundred nodes stay in the second-level cache
_MAX_STRATUM_WORDS = 2048
_MAX_VALUE_WORDS = 2**20  # tiles narrow to keep to this, for a very large tree
_MAX_WINDOW_WORDS = 2**22  # and windows to this, for very many inputs
_ROOM_FOR_PARTS = 6  # in replacements of the greatest size: a parity is put together from parts


class Workspace(NamedTuple):
    """The arrays of a walk."""

    tree: Records
    best: Array  # the symbols of the best tree so far
    replacement: Records
    values: Array  # as in `Tile`
    demand: Demand
    window: Window
    operands: Operands
    merits: Array  # for `best_candidate`
    terms: Array  # for `write_parity`
    stream: Array


def new_workspace(grammar: Grammar, cases: Cases, max_size: int, stream: Array) -> Workspace:
    """Room for a walk over trees of up to `max_size` nodes."""
    n_signals, n_words = cases.columns.shape
    n_values = max_size + MAX_STEPS
    tile_words = min(n_words, _MAX_TILE_WORDS, max(_MAX_VALUE_WORDS // n_values, 1))
    fitting_words = max(_MAX_WINDOW_WORDS // (MAX_STRATA * n_signals), 1)
    stratum_words = min(n_words, _MAX_STRATUM_WORDS, fitting_words)
    window_words = MAX_STRATA * stratum_words
    text = _words(len(grammar.leaves) + (1 + _ROOM_FOR_PARTS) * max_size)
    text[: len(grammar.leaves)] = grammar.leaves
    return Workspace(
        tree=np.zeros(max_size, TREE_NODE),
        best=_words(max_size),
        replacement=np.zeros(max_size, TREE_NODE),
        values=_words(n_values, tile_words),
        demand=Demand(*_words(len(Demand._fields), n_words)),
        window=Window(
            columns=_words(n_signals, window_words),
            used=_words(window_words),
            strata=np.zeros(MAX_STRATA, STRATUM),
            block=_words(WORD_BITS),
            chosen=_words(stratum_words * WORD_BITS),
        ),
        operands=Operands(
            items=np.zeros(MAX_OPERANDS, OPERAND),
            values=_words(MAX_OPERANDS + 1, window_words),
            text=text,
        ),
        merits=np.zeros((MAX_OPERANDS, 2)),
        terms=np.zeros((MAX_OPERANDS + 1, MAX_OPERANDS + 1), np.uint8),
        stream=stream,
    )


def _words(*shape: int) -> Array:
    return np.zeros(shape, np.int64)
