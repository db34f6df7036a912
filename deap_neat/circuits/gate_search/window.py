"""Packing the cases on which a node matters side by side, so that no popcount is wasted.

The cases fall into strata, by whether they are hard, whether they are wrong, and the value that is
wanted. Each stratum starts at a new word. A large one is sampled, and then each of its cases has
the weight of several. So rare errors are all seen, however many right cases there are.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.circuits.gate_search.cases import Cases
from deap_neat.circuits.gate_search.simulation import Demand
from deap_neat.circuits.gate_search.words import transpose
from deap_neat.kernels.hashing import count_bits, lowest_bit, uniform
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.machine.bitvectors import WORD_BITS

# The bits of a stratum's kind.
_WANTS_ONE, _IS_WRONG, _IS_HARD = 1, 2, 4
MAX_STRATA = 8
#: It has the window's words from `start` to `stop`. `weight` is the errors that are saved by giving
#: 1 and not 0 in one of its cases.
STRATUM = np.dtype([("start", "u8"), ("stop", "u8"), ("weight", "f8")])


class Window(NamedTuple):
    """Room for some of the cases of a demand."""

    columns: Array  # as in `Cases`
    used: Array  # the bits that hold a case
    strata: Records
    block: Array  # 64 words
    chosen: Array  # the numbers of one stratum's cases


class Contents(NamedTuple):
    """What a window has been filled with. The other fields describe the whole demand."""

    n_strata: int
    n_words: int
    n_cases: int
    n_wrong: int
    present_merit: float  # the errors that the node saves, against one that always gives 0


@helper
def fill(
    window: Window, cases: Cases, demand: Demand, hard_weight: float, max_words: int, stream: Array
) -> Contents:
    """Fill at most `max_words` words for each stratum. A hard case counts `hard_weight` times."""
    n_strata = 0
    n_words = 0
    n_cases = 0
    n_wrong = 0
    present_merit = 0.0
    for kind in range(MAX_STRATA):
        count = 0
        for w in range(len(demand.care)):
            count += count_bits(_members(demand, kind, w))
        if not count:
            continue
        chosen = window.chosen[: min(count, max_words * WORD_BITS)]
        _choose(demand, kind, count, chosen, stream)
        merit = count * (1.0 if kind & _WANTS_ONE else -1.0)
        merit *= hard_weight if kind & _IS_HARD else 1.0
        stratum = window.strata[n_strata]
        stratum.weight = merit / len(chosen)
        stratum.start = n_words
        for first in range(0, len(chosen), WORD_BITS):
            _fill_word(window, n_words, cases.rows, chosen[first : first + WORD_BITS])
            n_words += 1
        stratum.stop = n_words
        n_strata += 1
        n_cases += count
        n_wrong += count if kind & _IS_WRONG else 0
        gives_one = bool(kind & _WANTS_ONE) != bool(kind & _IS_WRONG)
        present_merit += merit if gives_one else 0.0
    return Contents(n_strata, n_words, n_cases, n_wrong, present_merit)


@helper
def _members(demand: Demand, kind: int, w: int) -> int:
    members = demand.care[w]
    members &= demand.present[w] ^ demand.wrong[w] ^ (0 if kind & _WANTS_ONE else -1)
    members &= demand.wrong[w] ^ (0 if kind & _IS_WRONG else -1)
    members &= demand.hard[w] ^ (0 if kind & _IS_HARD else -1)
    return int(members)


@helper
def _choose(demand: Demand, kind: int, count: int, chosen: Array, stream: Array) -> None:
    """Cut a stratum into as many runs as there is room for, and choose a case from each."""
    run_length = count / max(len(chosen), 1)
    w = -1
    members = 0  # those of word w that have not been passed
    n_passed = 0
    for k in range(len(chosen)):
        rank = k
        if len(chosen) < count:
            rank = min(int((k + uniform(stream)) * run_length), count - 1)
        while n_passed + count_bits(members) <= rank:
            n_passed += count_bits(members)
            w += 1
            members = _members(demand, kind, w)
        while n_passed < rank:
            members &= members - 1
            n_passed += 1
        chosen[k] = w * WORD_BITS + lowest_bit(members)


@helper
def _fill_word(window: Window, word: int, rows: Array, chosen: Array) -> None:
    block = window.block
    window.used[word] = -1 if len(chosen) == WORD_BITS else ~(-1 << len(chosen))
    for chunk in range(rows.shape[1]):
        for k in range(len(chosen)):
            block[k] = rows[chosen[k], chunk]
        transpose(block)
        first = chunk * WORD_BITS
        for k in range(min(WORD_BITS, len(window.columns) - first)):
            window.columns[first + k, word] = block[k]
