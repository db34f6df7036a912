"""Regression under DEAP's automatic epsilon lexicase, with a fitness value for each of 50 cases."""

import stock
from deap import tools

ROWS = stock.generator.uniform(-2, 2, (50, 2)).tolist()
TARGETS = [a * a * b - b / (1 + a * a) for a, b in ROWS]
pset = stock.pset_of(2, *stock.ARITHMETIC)
toolbox = stock.toolbox_of(pset, weights=(-1.0,) * (1 + len(ROWS)))


def evaluate(individual):
    """The mean error, and then each case's."""
    function = toolbox.compile(expr=individual)
    errors = [min(abs(function(*row) - y), 1e9) for row, y in zip(ROWS, TARGETS, strict=True)]
    return sum(errors) / len(errors), *errors


toolbox.register("evaluate", evaluate)
toolbox.register("select", tools.selAutomaticEpsilonLexicase)
stock.run(toolbox, pset, 200, selection="lexicase")
