"""Running a tree on the cases, to learn where one node matters and what is wanted of it."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from deap_neat.circuits.gate_search.cases import Cases
from deap_neat.circuits.gate_search.grammar import COMPUTED, Grammar
from deap_neat.kernels.hashing import count_bits
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.tracing.gates import MAX_GATE_INPUTS

#: A tree is an array of these in prefix order, with room to spare. Its size is its root's span.
#: `accepts` has the types that may stand in the node's place.
TREE_NODE = np.dtype(
    [(name, "i8") for name in ("symbol", "column", "span", "height", "parent", "accepts")]
)
NO_PARENT = -1


class Tile(NamedTuple):
    """The few words of some columns that are run at a time, so that they stay in the cache."""

    columns: Array
    start: int
    width: int
    values: Array  # a row for each node; and from the end, one for each step of a gate


class Demand(NamedTuple):
    """What the rest of a tree asks of one node, with a bit for each case."""

    care: Array  # where flipping the node flips an output that matters
    present: Array  # the node's value
    wrong: Array  # where the output is wrong
    hard: Array  # the cases that the walk pays special attention to
    changes: Array  # where the last replacement that was tried would change the output


def _view[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that returns a view of an array, which numba allows only if it is inlined early."""
    return cast(Function, numba.njit(inline="always")(function))


@helper
def measure(grammar: Grammar, symbols: Array, tree: Records) -> None:
    """Make `tree` the tree with these symbols."""
    for i in range(len(symbols) - 1, -1, -1):
        symbol = symbols[i]
        child = i + 1
        height = 0
        for k in range(grammar.symbols[symbol].arity):
            tree[child].parent = i
            tree[child].accepts = grammar.accepts[symbol, k]
            height = max(height, tree[child].height)
            child += tree[child].span
        tree[i].symbol = symbol
        tree[i].column = grammar.symbols[symbol].column
        tree[i].span = child - i
        tree[i].height = height + 1
    tree[0].parent = NO_PARENT
    tree[0].accepts = grammar.root_accepts


@helper
def level_of(tree: Records, i: int) -> int:
    """1 for the root, 2 for its children, and so on."""
    level = 0
    while i != NO_PARENT:
        level += 1
        i = tree[i].parent
    return level


@helper
def tile_at(columns: Array, start: int, n_words: int, values: Array) -> Tile:
    """The tile from word `start`, of columns that are in use up to `n_words`."""
    return Tile(columns, start, min(values.shape[1], n_words - start), values)


@_view
def part(words: Array, tile: Tile) -> Array:
    """The words of a whole column that lie in the tile."""
    return words[tile.start : tile.start + tile.width]


@_view
def value_of(tree: Records, i: int, tile: Tile) -> Array:
    """The words of node i, once the tree has been run on the tile."""
    if tree[i].column == COMPUTED:
        return tile.values[i][: tile.width]  # type: ignore[no-any-return]
    return part(tile.columns[tree[i].column], tile)


@_view
def _step_result(step: int, tile: Tile) -> Array:
    return tile.values[len(tile.values) - 1 - step][: tile.width]  # type: ignore[no-any-return]


@_view
def _operand(tree: Records, i: int, operand: int, tile: Tile) -> Array:
    if operand >= MAX_GATE_INPUTS:
        return _step_result(operand - MAX_GATE_INPUTS, tile)
    child = i + 1
    for _ in range(operand):
        child += tree[child].span
    return value_of(tree, child, tile)


@helper
def _run_gate(grammar: Grammar, tree: Records, i: int, tile: Tile) -> None:
    gate = grammar.symbols[tree[i].symbol]
    for k in range(gate.n_steps):
        step = grammar.steps[gate.first_step + k]
        selector = _operand(tree, i, step.selector, tile)
        high = _operand(tree, i, step.high, tile)
        low = _operand(tree, i, step.low, tile)
        flip_high = step.flip_high
        flip_low = step.flip_low
        out = value_of(tree, i, tile) if k == gate.n_steps - 1 else _step_result(k, tile)
        for w in range(len(out)):
            out[w] = selector[w] & (high[w] ^ flip_high) | ~selector[w] & (low[w] ^ flip_low)


@helper
def run(grammar: Grammar, tree: Records, tile: Tile) -> None:
    """Compute every node of the tree."""
    for i in range(tree[0].span - 1, -1, -1):
        if tree[i].column == COMPUTED:
            _run_gate(grammar, tree, i, tile)


@helper
def find_demand(
    grammar: Grammar, tree: Records, i: int, cases: Cases, values: Array, demand: Demand
) -> int:
    """Fill in the demand on node i, and return the number of the tree's errors."""
    n_words = len(cases.target)
    column = tree[i].column
    errors = 0
    for start in range(0, n_words, values.shape[1]):
        tile = tile_at(cases.columns, start, n_words, values)
        target = part(cases.target, tile)
        matters = part(cases.care, tile)
        care = part(demand.care, tile)
        present = part(demand.present, tile)
        run(grammar, tree, tile)
        output = value_of(tree, 0, tile)
        value = value_of(tree, i, tile)
        for w in range(len(output)):
            care[w] = output[w]
        for w in range(len(value)):
            present[w] = value[w]
        wrong = part(demand.wrong, tile)
        for w in range(len(wrong)):
            wrong[w] = (care[w] ^ target[w]) & matters[w]
            errors += count_bits(wrong[w])

        tree[i].column = COMPUTED  # so that a leaf can be flipped too
        flipped = value_of(tree, i, tile)
        for w in range(len(flipped)):
            flipped[w] = ~present[w]
        ancestor = tree[i].parent
        while ancestor != NO_PARENT:
            _run_gate(grammar, tree, ancestor, tile)
            ancestor = tree[ancestor].parent
        output = value_of(tree, 0, tile)
        for w in range(len(care)):
            care[w] = (care[w] ^ output[w]) & matters[w]
        tree[i].column = column
    return errors


@helper
def find_changes(
    grammar: Grammar, replacement: Records, cases: Cases, values: Array, demand: Demand
) -> None:
    """Fill in `changes`, for a replacement of the demand's node."""
    n_words = len(cases.target)
    for start in range(0, n_words, values.shape[1]):
        tile = tile_at(cases.columns, start, n_words, values)
        run(grammar, replacement, tile)
        value = value_of(replacement, 0, tile)
        care = part(demand.care, tile)
        present = part(demand.present, tile)
        changes = part(demand.changes, tile)
        for w in range(len(value)):
            changes[w] = (value[w] ^ present[w]) & care[w]


@helper
def count_changes(demand: Demand, among: Array) -> tuple[int, int]:
    """How many of some cases the changes fix, and how many they break."""
    fixed = 0
    changed = 0
    for w in range(len(among)):
        changes = demand.changes[w] & among[w]
        changed += count_bits(changes)
        fixed += count_bits(changes & demand.wrong[w])
    return fixed, changed - fixed
