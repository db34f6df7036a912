"""Random trees, and subtree mutation."""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.hashing import below, uniform
from deap_neat.kernels.jit import Array, Records, helper
from deap_neat.neat.crossover import Trees
from deap_neat.trees.forest import copy_nodes, offsets_of
from deap_neat.trees.vocabulary import Vocabulary, kept_on_vocabulary

MUTATION_DEPTH = 3


class Grammar(NamedTuple):
    """What may grow where.

    A tree grows in *stages*: its root in one of `first_stages`, and a function's arguments in the
    stage before the function's. Stage 0 has only terminals. Rule t * n_stages + s is for a node of
    type t in stage s, and offers choices[choice_offsets[rule]:choice_offsets[rule + 1]].
    """

    n_stages: int
    first_stages: Array
    p_leaf: Array  # for each stage: the probability that stage 0's rule applies in its place
    choices: Array
    choice_offsets: Array
    largest: int  # no tree has more nodes
    # The rest is the vocabulary's.
    arg_offsets: Array
    arg_types: Array
    returns: Array
    signatures: Array


def new_grammar(
    vocabulary: Vocabulary,
    rules: list[list[int]],
    first_stages: list[int],
    p_leaf: list[float],
    depth: int,
) -> Grammar:
    """A grammar for trees of at most `depth` levels."""
    return Grammar(
        n_stages=len(p_leaf),
        first_stages=np.array(first_stages, np.int64),
        p_leaf=np.array(p_leaf, float),
        choices=np.array([code for rule in rules for code in rule], np.int64),
        choice_offsets=offsets_of(np.array([len(rule) for rule in rules])),
        largest=largest_tree(vocabulary, depth),
        arg_offsets=vocabulary.arg_offsets,
        arg_types=vocabulary.arg_types,
        returns=vocabulary.returns,
        signatures=vocabulary.signatures,
    )


@kept_on_vocabulary
def grammar_of(vocabulary: Vocabulary, depth: int = MUTATION_DEPTH, full: bool = False) -> Grammar:
    """The paper's: choices among all that fit; with `full`, among functions wherever one fits."""
    rules = []
    for codes in vocabulary.choices:
        for levels in range(1, depth + 1):
            fitting = [code for code in codes if vocabulary.min_depths[code] <= levels]
            functions = [code for code in fitting if vocabulary.arities[code]]
            rules.append(functions if full and functions else fitting)
    return new_grammar(vocabulary, rules, [depth - 1], [0.0] * depth, depth)


def check_depth(vocabulary: Vocabulary, depth: int) -> None:
    """Refuse a depth within which the first pset has no whole tree."""
    roots = vocabulary.choices[vocabulary.root_type]
    if vocabulary.min_depths[roots].min(initial=depth + 1) > depth:
        raise ValueError(f"the primitive set cannot make a tree of {depth} levels or fewer")


def largest_tree(vocabulary: Vocabulary, depth: int) -> int:
    """An upper bound on the size of a grown tree."""
    return sum(int(vocabulary.arities.max()) ** level for level in range(depth))


@helper
def grow(stream: Array, grammar: Grammar, type_: int, pending: Array, out: Records, at: int) -> int:
    """Append a random tree of a type, or nothing if none fits the grammar.

    Its codes are complemented, which marks the nodes as new: they have no values yet. `pending` is
    room for a stack of the rules that are yet to be applied.
    """
    n_first = len(grammar.first_stages)
    first_stage = grammar.first_stages[below(stream, n_first) if n_first > 1 else 0]
    pending[0] = type_ * grammar.n_stages + first_stage
    n_pending = 1
    while n_pending:
        n_pending -= 1
        rule = pending[n_pending]
        stage = rule % grammar.n_stages
        if grammar.p_leaf[stage] and uniform(stream) < grammar.p_leaf[stage]:
            rule -= stage
        start = grammar.choice_offsets[rule]
        n_choices = grammar.choice_offsets[rule + 1] - start
        if not n_choices:  # only at the root: a choice is offered only if its arguments fit
            break
        code = grammar.choices[start + below(stream, n_choices)]
        first_arg = grammar.arg_offsets[code]
        arity = grammar.arg_offsets[code + 1] - first_arg
        out[at].code = ~code
        out[at].arity = arity
        at += 1
        for k in range(first_arg + arity - 1, first_arg - 1, -1):
            pending[n_pending] = grammar.arg_types[k] * grammar.n_stages + stage - 1
            n_pending += 1
    return at


@helper
def mutation_point(stream: Array, start: int, stop: int) -> int:
    """The node to replace, in an individual whose nodes lie between these positions."""
    return start + below(stream, stop - start)


@helper
def subtree_mutation(
    stream: Array, trees: Trees, i: int, grammar: Grammar, pending: Array, out: Records, at: int
) -> int:
    """Append individual i, with a uniform node replaced by a grown tree."""
    nodes, offsets = trees
    cut = mutation_point(stream, offsets[i], offsets[i + 1])
    at = copy_nodes(nodes, offsets[i], cut, out, at)
    end = grow(stream, grammar, grammar.returns[nodes[cut].code], pending, out, at)
    rest = cut + nodes[cut].span if end > at else cut  # if nothing grew, the old subtree stays
    return copy_nodes(nodes, rest, offsets[i + 1], out, end)
