"""Scoring every template over the anchor and every pair of other operands.

A function's merit is the errors that it saves, against the constant 0. That is a sum over the rows
of its table. So the merits of the 8 rows, which come from two popcounts for each word of a pair,
give the merit of every template over that pair.
"""

import math
from typing import NamedTuple

import numpy as np

from deap_neat.circuits.gate_search.grammar import ANCHOR_ONLY, PAIRS, SINGLES, TRIPLES, Grammar
from deap_neat.circuits.gate_search.operands import ANCHOR, Operands
from deap_neat.circuits.gate_search.templates import N_ROWS, N_VARIABLES
from deap_neat.kernels.hashing import below, count_bits
from deap_neat.kernels.jit import Array, Records, helper

NO_TEMPLATE = -1
#: Quantiles of the Gumbel distribution, in a fixed random order. Adding one to each score, and
#: taking the best, draws from the Boltzmann distribution of the scores.
_N_QUANTILES = 4096
_GUMBEL = np.random.default_rng(0).permutation(
    [-math.log(-math.log((k + 0.5) / _N_QUANTILES)) for k in range(_N_QUANTILES)]
)


class Place(NamedTuple):
    """What may replace a node, and how replacements are compared."""

    accepts: int
    max_size: int
    max_height: int
    price: float  # of a node, in errors
    temperature: float  # in errors


class Choice(NamedTuple):
    """A template over the anchor and two more operands."""

    score: float  # its merit, less the price of its nodes, plus its luck
    luck: float
    template: int
    operands: tuple[int, int, int]


@helper
def draw_luck(place: Place, stream: Array) -> float:
    """A random addition to a score, by which the walk also takes replacements that are worse."""
    return place.temperature * _GUMBEL[below(stream, _N_QUANTILES)]  # type: ignore[no-any-return]


@helper
def _joint_merits(strata: Records, anchor: Array, a: Array, b: Array) -> tuple[float, float]:
    """The merits of `a & b` and of `anchor & a & b`."""
    merit = 0.0
    anchored_merit = 0.0
    for k in range(len(strata)):
        stratum = strata[k]
        count = 0
        anchored_count = 0
        for w in range(stratum.start, stratum.stop):
            both = a[w] & b[w]
            count += count_bits(both)
            anchored_count += count_bits(both & anchor[w])
        merit += stratum.weight * count
        anchored_merit += stratum.weight * anchored_count
    return merit, anchored_merit


@helper
def size_in(place: Place, template: Records, items: Records, chosen: tuple[int, int, int]) -> int:
    """The nodes of a template over three operands; 0 if types or limits forbid it in this place."""
    size = template.size
    type_ = template.type
    for k in range(N_VARIABLES):
        if template.uses[k]:
            item = items[chosen[k]]
            if not item.type & template.accepts[k]:
                return 0
            size += template.uses[k] * (item.size - 1)
            if template.size == 1:
                type_ = item.type
    fits = size <= place.max_size and height_of(template, items, chosen) <= place.max_height
    return size if fits and type_ & place.accepts else 0


@helper
def height_of(template: Records, items: Records, chosen: tuple[int, int, int]) -> int:
    """The levels of a template over three operands."""
    height: int = template.height
    for k in range(N_VARIABLES):
        if template.uses[k]:
            height = max(height, template.levels[k] + items[chosen[k]].height - 1)
    return height


@helper
def write(
    grammar: Grammar, template: Records, operands: Operands, chosen: tuple[int, int, int], at: int
) -> int:
    """Write a template over three operands into the text, and return where it ends."""
    text = operands.text
    for symbol in grammar.bodies[template.start : template.start + template.size]:
        if symbol >= 0:
            text[at] = symbol
            at += 1
        else:
            item = operands.items[chosen[~symbol]]
            for k in range(item.size):
                text[at + k] = text[item.start + k]
            at += item.size
    return at


@helper
def _best_of_group(
    grammar: Grammar,
    group: int,
    place: Place,
    items: Records,
    rows: tuple[float, ...],
    offer: Choice,
    best: Choice,
) -> Choice:
    """The better of `best` and a group's templates over the operands of `offer`.

    No template over them can score more than the offer's score less the price of its own nodes.
    """
    for t in range(grammar.groups[group], grammar.groups[group + 1]):
        template = grammar.templates[t]
        if offer.score - place.price * template.size <= best.score:
            break
        score = offer.luck
        for row in range(N_ROWS):
            score += template.outputs[row] * rows[row]
        if score - place.price * template.size > best.score:
            size = size_in(place, template, items, offer.operands)
            score -= place.price * size
            if size and score > best.score:
                best = Choice(score, offer.luck, t, offer.operands)
    return best


@helper
def best_candidate(
    grammar: Grammar,
    place: Place,
    strata: Records,
    used: Array,
    operands: Operands,
    merits: Array,
    score_to_beat: float,
    stream: Array,
) -> Choice:
    """The best template over the first `len(merits)` operands, if any beats the given score.

    `merits` is room for two numbers for each operand.
    """
    items = operands.items
    anchor = operands.values[ANCHOR]
    for a in range(len(merits)):
        value = operands.values[a]
        merits[a, 0], merits[a, 1] = _joint_merits(strata, anchor, value, value)
    # Below, "on" is the cases in which the anchor is 1, and "off" the others.
    all_merit, on = _joint_merits(strata, anchor, used, used)
    off = all_merit - on
    best = Choice(score_to_beat, 0.0, NO_TEMPLATE, (ANCHOR, ANCHOR, ANCHOR))
    rows = (off, on, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    luck = draw_luck(place, stream)
    offer = Choice(_most(rows) + luck, luck, NO_TEMPLATE, (ANCHOR, ANCHOR, ANCHOR))
    best = _best_of_group(grammar, ANCHOR_ONLY, place, items, rows, offer, best)
    quantile = below(stream, _N_QUANTILES)
    for a in range(1, len(merits)):
        a_on = merits[a, 1]
        a_off = merits[a, 0] - a_on
        rows = (off - a_off, on - a_on, a_off, a_on, 0.0, 0.0, 0.0, 0.0)
        luck = draw_luck(place, stream)
        offer = Choice(_most(rows) + luck, luck, NO_TEMPLATE, (ANCHOR, a, a))
        best = _best_of_group(grammar, SINGLES, place, items, rows, offer, best)
    for a in range(1, len(merits)):
        a_on = merits[a, 1]
        a_off = merits[a, 0] - a_on
        for b in range(1, a):
            b_on = merits[b, 1]
            b_off = merits[b, 0] - b_on
            both, both_on = _joint_merits(strata, anchor, operands.values[a], operands.values[b])
            both_off = both - both_on
            rows = (
                off - a_off - b_off + both_off,
                on - a_on - b_on + both_on,
                a_off - both_off,
                a_on - both_on,
                b_off - both_off,
                b_on - both_on,
                both_off,
                both_on,
            )
            quantile = (quantile + 1) & (_N_QUANTILES - 1)
            luck = place.temperature * _GUMBEL[quantile]
            margin = luck - place.price * (items[a].size + items[b].size - 2)
            offer = Choice(_most_without_anchor(rows) + margin, luck, NO_TEMPLATE, (ANCHOR, a, b))
            best = _best_of_group(grammar, PAIRS, place, items, rows, offer, best)
            margin -= place.price * (items[ANCHOR].size - 1)
            offer = Choice(_most(rows) + margin, luck, NO_TEMPLATE, (ANCHOR, a, b))
            best = _best_of_group(grammar, TRIPLES, place, items, rows, offer, best)
    return best


@helper
def _most(rows: tuple[float, ...]) -> float:
    """The merit of the best of all functions."""
    merit = 0.0
    for row in range(N_ROWS):
        merit += max(rows[row], 0.0)
    return merit


@helper
def _most_without_anchor(rows: tuple[float, ...]) -> float:
    merit = 0.0
    for row in range(0, N_ROWS, 2):
        merit += max(rows[row] + rows[row + 1], 0.0)
    return merit
