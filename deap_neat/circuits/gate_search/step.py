"""One step of a walk: propose a replacement for a random node, and take it or leave it."""

import math
from typing import NamedTuple

from deap_neat.circuits.gate_search.candidates import (
    NO_TEMPLATE,
    Place,
    best_candidate,
    draw_luck,
    write,
)
from deap_neat.circuits.gate_search.cases import Cases
from deap_neat.circuits.gate_search.evidence import is_significant
from deap_neat.circuits.gate_search.grammar import Grammar
from deap_neat.circuits.gate_search.operands import (
    choose_operands,
    compute_operands,
    near_descendant,
)
from deap_neat.circuits.gate_search.parity import write_parity
from deap_neat.circuits.gate_search.simulation import (
    count_changes,
    find_changes,
    find_demand,
    level_of,
    measure,
)
from deap_neat.circuits.gate_search.templates import N_VARIABLES
from deap_neat.circuits.gate_search.window import Contents, fill
from deap_neat.circuits.gate_search.workspace import Workspace
from deap_neat.kernels.hashing import below, uniform
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.machine.bitvectors import WORD_BITS

# Of the steps: those whose anchor is a descendant, which restructure a subtree where the others
# build on it; those that look for a parity; and at a wide gate, those that try another gate.
_P_DESCENDANT_ANCHOR = 0.6
_P_PARITY = 0.05
_P_OTHER_GATE = 0.3
_N_SINGLES = 8  # about as many candidates as there are without any pair of operands

# A stratum's words are drawn from a Pareto distribution. Most gains show on a few cases, and the
# faint ones still get their turn.
_MIN_STRATUM_WORDS = 4.0
_WINDOW_TAIL = 0.7
_USUAL_STRATA = 4

# Work is counted, and not timed, so that a seed gives one result. A unit is about a nanosecond.
_STEP_WORK = 2000.0
_NODE_WORK = 30.0
_NODE_WORD_WORK = 0.2
_DEMAND_NODES = 40  # the passes over a demand cost as much as this many nodes
_PAIR_WORK = 16.0
_PAIR_WORD_WORK = 0.8
_TRANSPOSE_WORK = 300.0


class Rules(NamedTuple):
    """What holds for a whole walk."""

    max_size: int
    max_depth: int
    parsimony: float  # the least price of a node, in errors
    is_sample: bool  # whether the cases may hold noise, or leave others out


class Terms(NamedTuple):
    """How one step weighs replacements."""

    price: float  # of a node, in errors
    heat: float  # about how many nodes the luckiest of all the candidates is forgiven
    hard_weight: float  # how many times a hard case counts


class Outcome(NamedTuple):
    """The tree's errors after a step, and what the step cost."""

    errors: int
    work: float


class _Proposal(NamedTuple):
    """A replacement in the text, which is empty if there is none."""

    start: int
    end: int
    advantage: float  # its luck, less that of the node that it would replace
    is_template: bool


@helper
def take_step(
    grammar: Grammar, cases: Cases, rules: Rules, terms: Terms, space: Workspace
) -> Outcome:
    """Perhaps replace one node of the workspace's tree."""
    tree = space.tree
    size = tree[0].span
    i = below(space.stream, size)
    errors = find_demand(grammar, tree, i, cases, space.values, space.demand)
    work = _STEP_WORK + _NODE_WORK * size
    work += _NODE_WORD_WORK * (size + _DEMAND_NODES) * len(cases.target)

    anchor = i
    if uniform(space.stream) < _P_DESCENDANT_ANCHOR:
        anchor = near_descendant(grammar, tree, i, space.stream)
    n_operands = choose_operands(grammar, tree, i, anchor, space.operands, space.stream)
    n_pairs = n_operands * n_operands / 2
    word_work = _PAIR_WORD_WORK * n_pairs + _NODE_WORD_WORK * size
    word_work += _TRANSPOSE_WORK * cases.rows.shape[1]
    max_words = _draw_stratum_words(work / word_work, space)
    contents = fill(space.window, cases, space.demand, terms.hard_weight, max_words, space.stream)
    compute_operands(
        grammar, tree, space.window, contents, space.values, space.operands, n_operands
    )
    work += word_work * contents.n_words + _PAIR_WORK * n_pairs

    place = _place_of(tree, i, rules, terms, n_pairs)
    proposal = _propose(grammar, i, place, contents, n_operands, space)
    symbols = space.operands.text[proposal.start : proposal.end]
    if not len(symbols):
        return Outcome(errors, work)

    measure(grammar, symbols, space.replacement)
    find_changes(grammar, space.replacement, cases, space.values, space.demand)
    work += _NODE_WORD_WORK * len(symbols) * len(cases.target)
    fixed, broken = count_changes(space.demand, cases.care)
    hard_fixed, hard_broken = count_changes(space.demand, space.demand.hard)
    gain = fixed - broken + (terms.hard_weight - 1) * (hard_fixed - hard_broken)
    added = len(symbols) - tree[i].span
    if gain + proposal.advantage < place.price * added:
        return Outcome(errors, work)
    if rules.is_sample and errors and added > 0:
        bits = _bits_to_describe(grammar, proposal, added) + math.log2(size)
        if not is_significant(fixed, broken, contents.n_wrong / max(contents.n_cases, 1), bits):
            return Outcome(errors, work)
    _replace(grammar, i, symbols, space)
    return Outcome(errors - fixed + broken, work)


@helper
def _bits_to_describe(grammar: Grammar, proposal: _Proposal, n_added: int) -> float:
    """By naming each added node, or if that is shorter, the template and its operands."""
    node_bits = math.log2(grammar.n_choices)
    template_bits = math.log2(len(grammar.templates)) + N_VARIABLES * node_bits
    return min(n_added * node_bits, template_bits if proposal.is_template else math.inf)


@helper
def _draw_stratum_words(balanced_words: float, space: Workspace) -> int:
    """`balanced_words` is the window that would cost as much as running the tree did."""
    least = max(_MIN_STRATUM_WORDS, balanced_words / _USUAL_STRATA)
    words = least * (1 - uniform(space.stream)) ** -_WINDOW_TAIL
    return int(min(words, len(space.window.chosen) // WORD_BITS))


@helper
def _place_of(tree: Records, i: int, rules: Rules, terms: Terms, n_pairs: float) -> Place:
    price = max(terms.price, rules.parsimony)
    return Place(
        accepts=tree[i].accepts,
        max_size=rules.max_size - tree[0].span + tree[i].span,
        max_height=max(rules.max_depth - level_of(tree, i) + 1, tree[i].height),
        price=price,
        temperature=price * terms.heat / math.log(n_pairs + _N_SINGLES),
    )


@helper
def _propose(
    grammar: Grammar, i: int, place: Place, contents: Contents, n_operands: int, space: Workspace
) -> _Proposal:
    operands = space.operands
    strata = space.window.strata[: contents.n_strata]
    used = space.window.used[: contents.n_words]
    start = len(grammar.leaves) + len(space.tree)
    if uniform(space.stream) < _P_PARITY:
        terms = space.terms[: n_operands + 1]
        start, end = write_parity(grammar, place, strata, used, operands, terms, start)
        return _Proposal(start, end, 0.0, False)
    is_wide = grammar.symbols[space.tree[i].symbol].arity > N_VARIABLES
    if is_wide and uniform(space.stream) < _P_OTHER_GATE:
        return _Proposal(start, _write_other_gate(grammar, i, space, start), 0.0, False)

    own_luck = draw_luck(place, space.stream)
    own_score = contents.present_merit - place.price * space.tree[i].span + own_luck
    merits = space.merits[:n_operands]
    choice = best_candidate(grammar, place, strata, used, operands, merits, own_score, space.stream)
    if choice.template == NO_TEMPLATE:
        return _Proposal(start, start, 0.0, False)
    end = write(grammar, grammar.templates[choice.template], operands, choice.operands, start)
    return _Proposal(start, end, choice.luck - own_luck, True)


@helper
def _write_other_gate(grammar: Grammar, i: int, space: Workspace, at: int) -> int:
    """Write a random wide gate over node i's children, if it takes them. Returns the end."""
    tree = space.tree
    if not len(grammar.wide_gates):
        return at
    symbol = grammar.wide_gates[below(space.stream, len(grammar.wide_gates))]
    gate = grammar.symbols[symbol]
    if gate.arity != grammar.symbols[tree[i].symbol].arity or not gate.type & tree[i].accepts:
        return at
    child = i + 1
    for k in range(gate.arity):
        if not grammar.symbols[tree[child].symbol].type & grammar.accepts[symbol, k]:
            return at
        child += tree[child].span
    space.operands.text[at] = symbol
    for k in range(1, tree[i].span):
        space.operands.text[at + k] = tree[i + k].symbol
    return int(at + tree[i].span)


@helper
def _replace(grammar: Grammar, i: int, symbols: Array, space: Workspace) -> None:
    tree = space.tree
    text = space.operands.text[len(grammar.leaves) :]
    added = len(symbols) - tree[i].span
    for k in range(len(symbols)):
        text[i + k] = symbols[k]
    for k in range(i + tree[i].span, tree[0].span):
        text[k + added] = tree[k].symbol
    measure(grammar, text[: tree[0].span + added], tree)
