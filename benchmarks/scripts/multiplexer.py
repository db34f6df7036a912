"""The 11-multiplexer, case by case."""

import itertools
import operator

import stock

CASES = list(itertools.product((0, 1), repeat=11))
TARGETS = [case[3 + case[0] + 2 * case[1] + 4 * case[2]] for case in CASES]
GATES = (operator.and_, 2), (operator.or_, 2), (operator.not_, 1), (stock.if_then_else, 3)
pset = stock.pset_of(11, *GATES, has_constants=False)
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    function = toolbox.compile(expr=individual)
    return (sum(function(*case) != y for case, y in zip(CASES, TARGETS, strict=True)),)


toolbox.register("evaluate", evaluate)
stock.run(toolbox, pset, 100, evaluator=lambda dn: dn.BitSlicedEvaluator(pset, CASES, TARGETS))
