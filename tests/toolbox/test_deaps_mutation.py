"""`gp.mutUniform` over one of DEAP's generators runs packed, and makes DEAP's mutants."""

import collections
import copy
import functools
import operator
import random

import pytest
from deap import base, gp
from scipy import stats
from support import arithmetic_pset, is_well_typed, parse, typed_pset

import deap_neat as dn

N_MUTANTS = 4000


def fully_typed_pset():
    pset = typed_pset()
    pset.addTerminal("text", str)
    return pset


def toolbox_with(pset, expr):
    toolbox = base.Toolbox()
    toolbox.register("mutate", gp.mutUniform, expr=expr, pset=pset)
    dn.register(toolbox, pset)
    toolbox.register("evaluate", dn.NumericEvaluator(arithmetic_pset(), [[0, 1]], [1]))
    return toolbox


def mutants(toolbox, parent):
    parent.fitness.values = (1.0,)
    toolbox.speciate([parent])
    toolbox.share([parent])
    return toolbox.vary(toolbox.selectParents([parent]), N_MUTANTS, 0.0, 1.0)


@pytest.mark.parametrize("generator", [gp.genFull, gp.genGrow, gp.genHalfAndHalf])
@pytest.mark.parametrize("heights", [(0, 2), (1, 3), (2, 2)])
@pytest.mark.parametrize(
    ("pset", "text"),
    [(arithmetic_pset(), "add(ARG0, neg(ARG1))"), (fully_typed_pset(), "lt(ARG0, len(ARG2))")],
)
def test_the_mutants_are_distributed_as_deaps(generator, heights, pset, text):
    random.seed(0)
    low, high = heights
    toolbox = toolbox_with(pset, functools.partial(generator, min_=low, max_=high))
    assert "`mutate`" not in toolbox.neat.explain()
    parent = parse(text, pset)
    ours = mutants(toolbox, parent)
    deaps = [toolbox.mutate(copy.deepcopy(parent))[0] for _ in range(N_MUTANTS)]
    assert all(is_well_typed(tree, pset) for tree in ours)
    features = [
        lambda tree: (len(tree), tree.height),
        lambda tree: (tree[0].name, tree[-1].name),
    ]
    for feature in features:
        counts = [collections.Counter(map(feature, trees)) for trees in (ours, deaps)]
        table = [[each[key] for key in counts[0] + counts[1]] for each in counts]
        assert stats.chi2_contingency(table).pvalue > 1e-4


def test_a_generator_of_the_users_is_called():
    pset = arithmetic_pset()
    toolbox = toolbox_with(pset, lambda pset, type_: [pset.mapping["ARG1"]])
    assert "`mutate`" in toolbox.neat.explain()
    assert set(map(str, mutants(toolbox, parse("ARG0", pset)))) == {"ARG1"}


def test_deaps_error_for_a_type_without_terminals_is_raised():
    pset = gp.PrimitiveSetTyped("MAIN", [float], bool)
    pset.addPrimitive(operator.lt, [float, float], bool)
    toolbox = toolbox_with(pset, functools.partial(gp.genFull, min_=0, max_=0))
    with pytest.raises(IndexError, match="terminal of type"):
        mutants(toolbox, parse("lt(ARG0, ARG0)", pset))
