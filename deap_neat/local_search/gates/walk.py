"""A random walk over one tree, which replaces a node at each step and remembers the best tree."""

import math
import threading
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import below, uniform
from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.local_search.gates.candidates import (
    NO_TEMPLATE,
    Place,
    best_candidate,
    draw_luck,
    write,
)
from deap_neat.local_search.gates.cases import Cases
from deap_neat.local_search.gates.grammar import MAX_STEPS, Grammar
from deap_neat.local_search.gates.operands import (
    ANCHOR,
    MAX_OPERANDS,
    OPERAND,
    Operands,
    choose_operands,
    compute_operands,
    near_descendant,
)
from deap_neat.local_search.gates.parity import write_parity
from deap_neat.local_search.gates.simulation import (
    TREE_NODE,
    Demand,
    count_changes,
    find_demand,
    level_of,
    measure,
)
from deap_neat.local_search.gates.window import (
    N_STRATA,
    Window,
    count_strata,
    error_rate,
    fill,
    present_merit,
)
from deap_neat.local_search.gates.words import WORD_BITS

KNOBS = np.array(
    [0.35, 1.0, 0.25, 0.3, 8, 6, 10, 0.7, 50, 0.5, 1.0, 0.05, 4, 3e8, 0.25, 1, 0, 0, 0, 0]
)


class Rules(NamedTuple):
    max_size: int
    max_depth: int
    parsimony: float
    is_sample: bool
    effort: float


PROGRESS = np.dtype(
    [
        ("size", "i8"),
        ("errors", "i8"),
        ("best_size", "i8"),
        ("best_errors", "i8"),
        ("budget", "f8"),
        ("work", "f8"),
        ("idle_work", "f8"),
        ("idle_sweeps", "f8"),
        ("steps", "i8"),
    ]
)


class Walk(NamedTuple):
    tree: Records
    replacement: Records
    best: Array
    values: Array
    demand: Demand
    window: Window
    operands: Operands
    merits: Array
    terms: Array
    stream: Array
    progress: Records
    knobs: Array


def new_walk(grammar: Grammar, cases: Cases, rules: Rules, symbols: Array, stream: Array) -> Walk:
    n_signals, n_words = cases.columns.shape
    capacity = rules.max_size
    tile_words = int(np.clip(2**20 // (capacity + MAX_STEPS), 1, min(n_words, 128)))
    stratum_words = int(np.clip(2**21 // (N_STRATA * n_signals), 1, min(n_words, 2048)))
    window_words = N_STRATA * stratum_words + 8
    n_leaves = len(grammar.leaves)
    text = np.zeros(n_leaves + 9 * capacity, np.int64)
    text[:n_leaves] = grammar.leaves
    text[n_leaves : n_leaves + len(symbols)] = symbols
    best = np.zeros(capacity, np.int64)
    best[: len(symbols)] = symbols
    progress = np.zeros(1, PROGRESS)
    progress["size"] = progress["best_size"] = len(symbols)
    progress["best_errors"] = -1
    progress["budget"] = KNOBS[4] + KNOBS[1] * len(symbols)
    return Walk(
        tree=np.zeros(capacity, TREE_NODE),
        replacement=np.zeros(capacity, TREE_NODE),
        best=best,
        values=np.zeros((capacity + MAX_STEPS, tile_words), np.int64),
        demand=Demand(*np.zeros((3, n_words), np.int64)),
        window=Window(
            columns=np.zeros((n_signals, window_words), np.int64),
            used=np.zeros(window_words, np.int64),
            starts=np.zeros(N_STRATA + 1, np.int64),
            counts=np.zeros(N_STRATA, np.int64),
            weights=np.zeros(N_STRATA),
            block=np.zeros(WORD_BITS, np.int64),
            chosen=np.zeros(stratum_words * WORD_BITS, np.int64),
        ),
        operands=Operands(
            np.zeros(MAX_OPERANDS + 64, OPERAND),
            np.zeros((MAX_OPERANDS + 65, window_words), np.int64),
            text,
        ),
        merits=np.zeros((MAX_OPERANDS + 64, 2)),
        terms=np.zeros((MAX_OPERANDS + 65, MAX_OPERANDS + 65), np.uint8),
        stream=stream,
        progress=progress,
        knobs=KNOBS,
    )


def walk_from(
    symbols: Array,
    grammar: Grammar,
    cases: Cases,
    rules: Rules,
    stream: Array,
    stop: threading.Event,
) -> Array:
    walk = new_walk(grammar, cases, rules, symbols, stream)
    progress = walk.progress[0]
    while progress["work"] < 3e9 * rules.effort and not stop.is_set():
        if advance(grammar, cases, rules, walk, progress["work"] + 5e7):
            break
    return walk.best[: progress["best_size"]].copy()


@kernel
def advance(grammar: Grammar, cases: Cases, rules: Rules, walk: Walk, until: float) -> bool:
    progress = walk.progress[0]
    knobs = walk.knobs
    text = walk.operands.text[len(grammar.leaves) :]
    measure(grammar, text[: progress.size], walk.tree)
    while progress.work < until:
        work = _step(grammar, cases, rules, walk)
        sweeps = 1 / (progress.size + 10)
        progress.steps += 1
        progress.work += work
        progress.idle_work += work
        progress.idle_sweeps += sweeps
        if progress.errors:
            progress.budget = min(progress.budget * math.exp(knobs[2] * sweeps), 1e9)
        else:
            progress.budget = max(progress.budget * math.exp(-knobs[14] * sweeps), 1.0)
        change = progress.errors - progress.best_errors
        change_in_size = progress.size - progress.best_size
        cost = change + rules.parsimony * change_in_size
        if cost < 0 or (cost == 0 and change_in_size <= 0):
            if cost < 0 or change_in_size < 0:
                progress.idle_work = 0
                progress.idle_sweeps = 0
            progress.best_errors = progress.errors
            progress.best_size = progress.size
            for k in range(progress.size):
                walk.best[k] = text[k]
        if progress.idle_sweeps > knobs[8] * rules.effort:
            return True
        if (
            progress.idle_sweeps > knobs[12] * rules.effort
            and progress.idle_work > knobs[13] * rules.effort
        ):
            return True
    return False


@helper
def _evidence(fixed: int, broken: int, rate: float) -> float:
    if not broken:
        return -fixed * math.log2(min(rate, 0.5))
    n = fixed + broken
    return n + fixed * math.log2(fixed / n) + broken * math.log2(broken / n)


@helper
def _step(grammar: Grammar, cases: Cases, rules: Rules, walk: Walk) -> float:
    progress = walk.progress[0]
    knobs = walk.knobs
    tree = walk.tree
    window = walk.window
    operands = walk.operands
    stream = walk.stream
    size = tree[0].span
    i = below(stream, size)
    span = tree[i].span
    progress.errors = find_demand(grammar, tree, i, cases, walk.values, walk.demand)
    if progress.best_errors < 0:
        progress.best_errors = progress.errors
    count_strata(walk.demand, window)
    work: float = 2000 + size * 30 + (size + 40) * 0.2 * len(cases.target)
    rate = error_rate(window)
    price = max((progress.errors + knobs[15]) / progress.budget, rules.parsimony)
    if rules.is_sample:
        n_wrong = window.counts[1] + window.counts[2]
        price = min(price, knobs[9] * math.sqrt(n_wrong + 1))
        price = max(price, knobs[16] * math.sqrt(n_wrong), rules.parsimony)
    place = Place(
        tree[i].accepts,
        rules.max_size - size + span,
        max(rules.max_depth - level_of(tree, i) + 1, tree[i].height),
        price,
        price * knobs[0] * (0.1 if rules.is_sample and progress.errors else 1.0),
    )
    anchor = near_descendant(grammar, tree, i, stream) if uniform(stream) < knobs[3] else i
    n = choose_operands(grammar, tree, i, anchor, operands, stream, knobs)
    word_work = 0.4 * n * n + 300 * cases.rows.shape[1] + 0.2 * size
    n_words = (
        max(4.0, knobs[10] * work / (N_STRATA * word_work)) * (1 - uniform(stream)) ** -knobs[7]
    )
    fill(window, cases, walk.demand, int(min(n_words, len(window.chosen) // WORD_BITS)), stream)
    compute_operands(grammar, tree, window, walk.values, operands, n)
    work += word_work * window.starts[N_STRATA] + 8 * n * n

    start = len(grammar.leaves) + rules.max_size
    own_luck = draw_luck(place, stream)
    luck = own_luck
    if uniform(stream) < knobs[11]:
        start, end = write_parity(grammar, place, window, operands, walk.terms[: n + 1], start)
    else:
        to_beat = present_merit(window) - price * span + own_luck
        choice = best_candidate(grammar, place, window, operands, walk.merits[:n], to_beat, stream)
        if choice.template == NO_TEMPLATE:
            return work
        luck = choice.luck
        chosen = (ANCHOR + 0 * n, choice.second, choice.third)
        end = write(grammar, grammar.templates[choice.template], operands, chosen, start)
    if end == start:
        return work
    symbols = operands.text[start:end]
    measure(grammar, symbols, walk.replacement)
    fixed, broken = count_changes(grammar, walk.replacement, cases, walk.values, walk.demand)
    work += (len(symbols) + 10) * 0.2 * len(cases.target)
    added = len(symbols) - span
    if fixed - broken - price * added + luck < own_luck:
        return work
    if rules.is_sample and progress.errors and added > 0:
        bits = added * math.log2(len(grammar.symbols) / 2) + math.log2(size)
        if fixed <= broken or _evidence(fixed, broken, rate) < bits:
            return work
    text = operands.text[len(grammar.leaves) :]
    for k in range(len(symbols)):
        text[i + k] = symbols[k]
    for k in range(i + span, size):
        text[k + added] = tree[k].symbol
    progress.size = size + added
    progress.errors += broken - fixed
    measure(grammar, text[: progress.size], tree)
    return work
