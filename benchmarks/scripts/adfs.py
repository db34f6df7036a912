"""Regression with an ADF, in a loop of the script's own."""

import stock
from deap import gp

POINTS = [k / 25 for k in range(-25, 25)]
TARGETS = [x**6 - 2 * x**4 + x**2 for x in POINTS]
adf = stock.pset_of(2, *stock.ARITHMETIC, name="ADF0")
main = stock.pset_of(1, *stock.ARITHMETIC)
main.addADF(adf)
psets = [main, adf]
toolbox = stock.toolbox_of(psets)


def evaluate(individual):
    function = toolbox.compile(individual)
    errors = [min(abs(function(x) - y), 1e9) for x, y in zip(POINTS, TARGETS, strict=True)]
    return (sum(errors) / len(errors),)


def evaluator(dn):
    return dn.NumericEvaluator(psets, POINTS, TARGETS, metric="mae")


toolbox.register("compile", gp.compileADF, psets=psets)
toolbox.register("evaluate", evaluate)
stock.run(toolbox, psets, 200, stock.tree_by_tree, evaluator)
