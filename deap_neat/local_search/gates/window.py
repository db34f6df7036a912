"""Packing the cases on which a node matters side by side, so that no popcount is wasted.

The cases fall into four strata, by the node's present value and the wanted one. Each stratum starts
at a new word. A large one is sampled, and then each of its cases has the weight of several. So
rare errors are all seen, however many right cases there are.
"""

from typing import NamedTuple

from deap_neat.kernels.hashing import count_bits, lowest_bit, uniform
from deap_neat.kernels.jit import Array, helper
from deap_neat.local_search.gates.cases import Cases
from deap_neat.local_search.gates.simulation import Demand
from deap_neat.local_search.gates.words import WORD_BITS, transpose

#: Bit 0 of a stratum's number is the present value, and bit 1 the wanted one.
N_STRATA = 4


class Window(NamedTuple):
    """Some of the cases of a demand."""

    columns: Array  # as in `Cases`
    used: Array  # the bits that hold a case
    starts: Array  # the first word of each stratum, and the end of the last
    counts: Array  # the cases of each stratum in the whole demand
    weights: Array  # for each stratum, the errors that giving 1 and not 0 in one case saves
    block: Array  # room for 64 words
    chosen: Array  # room for the numbers of the cases


@helper
def _members(demand: Demand, stratum: int, w: int) -> int:
    present = demand.present[w] ^ ((stratum & 1) - 1)
    wanted = demand.wanted[w] ^ ((stratum >> 1) - 1)
    return demand.care[w] & present & wanted  # type: ignore[no-any-return]


@helper
def count_strata(demand: Demand, window: Window) -> None:
    """Fill in `counts`."""
    for stratum in range(N_STRATA):
        count = 0
        for w in range(len(demand.care)):
            count += count_bits(_members(demand, stratum, w))
        window.counts[stratum] = count


@helper
def present_merit(window: Window) -> int:
    """The errors that the node saves, against one that always gives 0."""
    return window.counts[0b11] - window.counts[0b01]  # type: ignore[no-any-return]


@helper
def error_rate(window: Window) -> float:
    """The share of errors among the cases on which the node matters."""
    errors = window.counts[0b01] + window.counts[0b10]
    return errors / max(errors + window.counts[0b00] + window.counts[0b11], 1)  # type: ignore[no-any-return]


@helper
def fill(window: Window, cases: Cases, demand: Demand, n_words: int, stream: Array) -> None:
    """Fill at most `n_words` words for each stratum, once they have been counted."""
    word = 0
    for stratum in range(N_STRATA):
        count = window.counts[stratum]
        chosen = window.chosen[: min(count, n_words * WORD_BITS)]
        _choose(demand, stratum, count, chosen, stream)
        window.starts[stratum] = word
        window.weights[stratum] = (1 if stratum >> 1 else -1) * count / max(len(chosen), 1)
        for first in range(0, len(chosen), WORD_BITS):
            _fill_word(window, word, cases.rows, chosen[first : first + WORD_BITS])
            word += 1
    window.starts[N_STRATA] = word


@helper
def _choose(demand: Demand, stratum: int, count: int, chosen: Array, stream: Array) -> None:
    """Cut the stratum into as many runs as there is room for, and choose a case from each."""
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
            members = _members(demand, stratum, w)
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
