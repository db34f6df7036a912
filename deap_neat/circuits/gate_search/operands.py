"""What a replacement may be made from: inputs, constants and subtrees.

All symbols lie in one array, the text: first the grammar's leaves, then the tree, and then the
replacements that are being put together.
"""

from typing import NamedTuple

import numpy as np

from deap_neat.circuits.gate_search.grammar import Grammar
from deap_neat.circuits.gate_search.simulation import part, run, tile_at, value_of
from deap_neat.circuits.gate_search.window import Contents, Window
from deap_neat.kernels.hashing import below
from deap_neat.kernels.jit import Array, Records, helper

#: Its symbols are `text[start : start + size]`.
OPERAND = np.dtype([(name, "i8") for name in ("start", "size", "height", "type")])
#: The first operand, which stands for the first variable of every template.
ANCHOR = 0

# The time of a step grows with the square of the operands, so larger sets are sampled.
MAX_LEAVES = 160
MAX_DESCENDANTS = 10
MAX_OTHERS = 4
MAX_OPERANDS = 1 + MAX_LEAVES + MAX_DESCENDANTS + MAX_OTHERS


class Operands(NamedTuple):
    """The operands of one step. There is room for more than are in use."""

    items: Records
    values: Array  # operands x the window's words, with 0 in the unused bits
    text: Array


@helper
def choose_operands(
    grammar: Grammar,
    tree: Records,
    i: int,
    anchor: int,
    operands: Operands,
    stream: Array,
) -> int:
    """List the subtree `anchor`, the leaves, and some subtrees below and beside node i.

    Returns their number.
    """
    items = operands.items
    _describe_subtree(grammar, tree, anchor, items[ANCHOR])
    n = 1
    n_leaves = len(grammar.leaves)
    for leaf in range(n_leaves):
        if n_leaves <= MAX_LEAVES or below(stream, n_leaves - leaf) <= MAX_LEAVES - n:
            items[n].start = leaf
            items[n].size = 1
            items[n].height = 1
            items[n].type = grammar.symbols[grammar.leaves[leaf]].type
            n += 1
    for _ in range(MAX_DESCENDANTS):
        n = _add_subtree(grammar, tree, near_descendant(grammar, tree, i, stream), items, n)
    for _ in range(MAX_OTHERS):
        n = _add_subtree(grammar, tree, below(stream, tree[0].span), items, n)
    return n


@helper
def near_descendant(grammar: Grammar, tree: Records, i: int, stream: Array) -> int:
    """A random child of node i, or with odds that halve at each level a node further down."""
    while tree[i].span > 1:
        n_skipped = below(stream, grammar.symbols[tree[i].symbol].arity)
        i += 1
        for _ in range(n_skipped):
            i += tree[i].span
        if below(stream, 2):
            break
    return i


@helper
def _describe_subtree(grammar: Grammar, tree: Records, i: int, item: Records) -> None:
    item.start = len(grammar.leaves) + i
    item.size = tree[i].span
    item.height = tree[i].height
    item.type = grammar.symbols[tree[i].symbol].type


@helper
def _add_subtree(grammar: Grammar, tree: Records, i: int, items: Records, n: int) -> int:
    """List subtree i after the first n operands, unless it is among them. Returns their number."""
    if tree[i].span == 1 and len(grammar.leaves) <= MAX_LEAVES:
        return n
    for k in range(n):
        if items[k].start == len(grammar.leaves) + i:
            return n
    _describe_subtree(grammar, tree, i, items[n])
    return n + 1


@helper
def compute_operands(
    grammar: Grammar,
    tree: Records,
    window: Window,
    contents: Contents,
    values: Array,
    operands: Operands,
    n: int,
) -> None:
    """Fill in the values of the first n operands."""
    n_words = contents.n_words
    for start in range(0, n_words, values.shape[1]):
        tile = tile_at(window.columns, start, n_words, values)
        used = part(window.used, tile)
        run(grammar, tree, tile)
        for k in range(n):
            position = operands.items[k].start
            if position < len(grammar.leaves):
                column = grammar.symbols[operands.text[position]].column
                value = part(window.columns[column], tile)
            else:
                value = value_of(tree, position - len(grammar.leaves), tile)
            out = part(operands.values[k], tile)
            for w in range(len(out)):
                out[w] = value[w] & used[w]
