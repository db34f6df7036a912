"""Finding operands whose exclusive or is the wanted value, by Gaussian elimination.

No part of a parity is correlated with the whole, so no series of small improvements leads to one.
"""

from deap_neat.circuits.gate_search.candidates import Place, height_of, size_in, write
from deap_neat.circuits.gate_search.grammar import PAIRS, Grammar
from deap_neat.circuits.gate_search.operands import ANCHOR, Operands
from deap_neat.circuits.gate_search.templates import ALL_ROWS, ANY_TYPE, VARIABLE_TABLES
from deap_neat.kernels.jit import Array, Records, helper

_XOR = VARIABLE_TABLES[1] ^ VARIABLE_TABLES[2]


@helper
def write_parity(
    grammar: Grammar,
    place: Place,
    strata: Records,
    used: Array,
    operands: Operands,
    terms: Array,
    at: int,
) -> tuple[int, int]:
    """Write a balanced xor of operands that is right on the whole window, if there is one.

    `terms` is room for a square of flags, with a row for each operand and one more. The text needs
    room for two replacements from `at`. Returns where the xor starts and ends there, which is the
    same place if there is none. The operands are used up.
    """
    n = len(terms) - 1
    if not _solve(strata, used, operands.values, terms):
        return at, at
    items = operands.items
    is_inverted = terms[n, ANCHOR]
    n_terms = 0
    for k in range(1, n):
        if terms[n, k]:
            items[n_terms] = items[k]
            n_terms += 1
    inner = Place(ANY_TYPE, place.max_size, place.max_height, place.price, place.temperature)
    start = end = at
    while n_terms > 1:  # each round joins the terms in pairs
        for pair in range(n_terms // 2):
            is_last = n_terms == 2
            table = _XOR ^ ALL_ROWS if is_last and is_inverted else _XOR
            start = end
            end = _join(grammar, place if is_last else inner, table, operands, pair, start)
            if end == start:
                return at, at
        items[n_terms // 2] = items[n_terms - 1]
        n_terms = (n_terms + 1) // 2
    return start, end


@helper
def _solve(strata: Records, used: Array, values: Array, terms: Array) -> bool:
    """Flag in the last row of `terms` the operands whose xor is wanted, if there are such.

    The anchor's place is given to the constant 1. Earlier operands are preferred: the leaves.
    """
    n = len(terms) - 1
    n_words = len(used)
    for k in range(len(strata)):
        for w in range(strata[k].start, strata[k].stop):
            values[ANCHOR, w] = used[w]
            values[n, w] = used[w] if strata[k].weight > 0 else 0
    for row in range(n + 1):
        for k in range(n + 1):
            terms[row, k] = row == k
    for row in range(n):
        pivot = values[row][:n_words]
        word = _first_nonzero(pivot)
        if word == n_words:
            continue
        bit = pivot[word] & -pivot[word]
        for later in range(row + 1, n + 1):
            if values[later, word] & bit:
                _xor_into(values[later], pivot)
                for k in range(row + 1):
                    terms[later, k] ^= terms[row, k]
    return bool(_first_nonzero(values[n][:n_words]) == n_words)


@helper
def _xor_into(words: Array, others: Array) -> None:
    for w in range(len(others)):
        words[w] ^= others[w]


@helper
def _first_nonzero(words: Array) -> int:
    w = 0
    while w < len(words) and not words[w]:
        w += 1
    return w


@helper
def _join(
    grammar: Grammar, place: Place, table: int, operands: Operands, pair: int, at: int
) -> int:
    """Write a function of the operands 2 * pair and 2 * pair + 1, and list it as operand `pair`.

    Returns where it ends in the text: at `at` if it cannot be made.
    """
    items = operands.items
    chosen = (pair, 2 * pair, 2 * pair + 1)
    for t in range(grammar.groups[PAIRS], grammar.groups[PAIRS + 1]):
        template = grammar.templates[t]
        size = size_in(place, template, items, chosen) if template.table == table else 0
        if size and at + size <= len(operands.text):
            end = write(grammar, template, operands, chosen, at)
            items[pair].height = height_of(template, items, chosen)
            items[pair].start = at
            items[pair].size = size
            items[pair].type = template.type
            return end
    return at
