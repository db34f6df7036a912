"""DEAP's `genFull`, `genGrow` and `genHalfAndHalf` as grammars, so that `mutUniform` runs packed.

A grammar gives each tree with the probability that DEAP's generator does.
"""

import functools
from typing import Any

from deap import gp

from deap_neat.neat.mutation import Grammar, largest_tree, new_grammar
from deap_neat.toolbox.limits import peel
from deap_neat.trees.vocabulary import Vocabulary, kept_on_vocabulary

# For each generator: whether a branch may end early, in each of its equally likely methods.
_ENDS_EARLY = {gp.genFull: (False,), gp.genGrow: (True,), gp.genHalfAndHalf: (False, True)}
_MAX_NODES = 4096  # each mutant is given room for the largest tree
_MAX_HEIGHT = 16


def grammar_like(expr: Any, vocabulary: Vocabulary) -> Grammar | None:
    """The grammar of a `mutUniform`'s `expr`; None if that has to be called."""
    if not isinstance(expr, functools.partial) or len(vocabulary.psets) > 1:
        return None
    generator = peel(expr).bound
    keywords = generator.keywords
    heights: tuple[Any, Any] = keywords.get("min_"), keywords.get("max_")
    is_stock = (
        any(generator.func is known for known in _ENDS_EARLY)
        and not generator.args
        and keywords.keys() <= {"min_", "max_", "pset", "type_"}  # mutUniform sets the last two
        and all(type(height) is int for height in heights)
    )
    if not is_stock:
        return None
    terminal_ratio = vocabulary.psets[0].terminalRatio
    return _grammar(vocabulary, _ENDS_EARLY[generator.func], *heights, terminal_ratio)


@kept_on_vocabulary
def _grammar(
    vocabulary: Vocabulary, methods: tuple[bool, ...], low: int, high: int, terminal_ratio: float
) -> Grammar | None:
    """Each method and height has a run of stages, from its deepest level up to its root."""
    if not 0 <= low <= high <= _MAX_HEIGHT or largest_tree(vocabulary, high + 1) > _MAX_NODES:
        return None
    is_deepest = []
    p_leaf = []
    first_stages = []
    for ends_early in methods:
        for height in range(low, high + 1):
            for level in range(height, -1, -1):
                is_deepest.append(level == height)
                p_leaf.append(terminal_ratio if ends_early and low <= level < height else 0.0)
            first_stages.append(len(p_leaf) - 1)
    rules = []
    for codes in vocabulary.choices:
        terminals = [code for code in codes if not vocabulary.arities[code]]
        functions = [code for code in codes if vocabulary.arities[code]]
        if not terminals or not functions:
            return None  # DEAP's generator may raise an error, which is for the user to see
        rules += [terminals if deepest else functions for deepest in is_deepest]
    return new_grammar(vocabulary, rules, first_stages, p_leaf, high + 1)
