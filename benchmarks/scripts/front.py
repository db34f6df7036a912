"""Error against size under NSGA-II, on numpy columns."""

import numpy as np
import stock
from deap import tools

X = stock.generator.uniform(-2, 2, (3, 200))
y = X[0] * np.sin(X[1]) + X[2] ** 2 + stock.generator.normal(0, 0.1, 200)
pset = stock.pset_of(3, *stock.ON_ARRAYS, (np.sin, 1))
toolbox = stock.toolbox_of(pset, weights=(-1.0, -1.0))


def evaluate(individual):
    outputs = toolbox.compile(expr=individual)(*X)
    return float(np.sqrt(np.mean((outputs - y) ** 2))), len(individual)


def evaluator(dn):
    return dn.NumericEvaluator(pset, X.T, y, objectives=("metric", "size"))


toolbox.register("evaluate", evaluate)
toolbox.register("select", tools.selNSGA2)
stock.run(toolbox, pset, 300, stock.mu_plus_lambda, evaluator)
