"""A quartic from 20 points, row by row."""

import math
import operator

import stock

POINTS = [k / 10 for k in range(-10, 10)]
TARGETS = [x**4 + x**3 + x**2 + x for x in POINTS]
pset = stock.pset_of(1, *stock.ARITHMETIC, (operator.neg, 1), (math.cos, 1), (math.sin, 1))
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    function = toolbox.compile(expr=individual)
    errors = [function(x) - y for x, y in zip(POINTS, TARGETS, strict=True)]
    return (math.fsum(error * error for error in errors) / len(errors),)


toolbox.register("evaluate", evaluate)
stock.run(
    toolbox,
    pset,
    300,
    evaluator=lambda dn: dn.NumericEvaluator(pset, POINTS, TARGETS, metric="mse"),
)
