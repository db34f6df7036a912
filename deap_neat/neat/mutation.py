"""Random trees, and subtree mutation."""

import functools
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.hashing import below
from deap_neat.kernels.jit import Array, helper
from deap_neat.trees.forest import copy_nodes, offsets_of
from deap_neat.trees.vocabulary import Vocabulary

MUTATION_DEPTH = 3


class Grammar(NamedTuple):
    """What may grow where. The codes that can root a tree of type t within d levels are
    choices[choice_offsets[r]:choice_offsets[r + 1]], for r = t * depth + d - 1."""

    depth: int
    choices: Array
    choice_offsets: Array
    arg_offsets: Array
    arg_types: Array


@functools.lru_cache(maxsize=64)
def grammar_of(vocabulary: Vocabulary, depth: int, full: bool = False) -> Grammar:
    """Choices among all that fit; with `full`, among functions wherever one fits."""
    rows = []
    for codes in vocabulary.choices:
        for levels in range(1, depth + 1):
            fitting = [code for code in codes if vocabulary.min_depths[code] <= levels]
            rows.append([code for code in fitting if full and vocabulary.arities[code]] or fitting)
    choices = np.array([code for row in rows for code in row], np.int64)
    offsets = offsets_of(np.array([len(row) for row in rows]))
    return Grammar(depth, choices, offsets, vocabulary.arg_offsets, vocabulary.arg_types)


def largest_tree(vocabulary: Vocabulary, depth: int) -> int:
    """An upper bound on the size of a grown tree."""
    return sum(int(vocabulary.arities.max()) ** level for level in range(depth))


@helper
def grow(stream: Array, grammar: Grammar, type_: int, pending: Array, out: Any, at: int) -> int:
    """Append a random tree of a type, or nothing if none fits the grammar's depth. Its codes are
    complemented, which marks the nodes as new: they have no values yet."""
    pending[0], top = type_ * grammar.depth + grammar.depth - 1, 1
    while top:
        top -= 1
        row = pending[top]
        start, stop = grammar.choice_offsets[row], grammar.choice_offsets[row + 1]
        if start == stop:  # only at the root: a choice is offered only if its arguments fit
            break
        code = grammar.choices[start + below(stream, stop - start)]
        first, last = grammar.arg_offsets[code], grammar.arg_offsets[code + 1]
        out[at].code, out[at].arity = ~code, last - first
        at += 1
        for k in range(last - 1, first - 1, -1):
            pending[top] = grammar.arg_types[k] * grammar.depth + row % grammar.depth - 1
            top += 1
    return at


@helper
def subtree_mutation(
    stream: Array,
    nodes: Any,
    offsets: Array,
    i: int,
    returns: Array,
    grammar: Grammar,
    pending: Array,
    out: Any,
    at: int,
) -> int:
    """Append individual i, with a uniform node replaced by a grown tree."""
    cut = offsets[i] + below(stream, offsets[i + 1] - offsets[i])
    at = copy_nodes(nodes, offsets[i], cut, out, at)
    end = grow(stream, grammar, returns[nodes[cut].code], pending, out, at)
    return copy_nodes(nodes, cut + nodes[cut].span if end > at else cut, offsets[i + 1], out, end)
