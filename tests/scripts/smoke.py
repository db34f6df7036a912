"""Each of the machines against `gp.compile`, and a run. It is short enough for an emulated CPU."""

import math
import operator
import platform
import random

import numpy as np
from deap import base, creator, gp, tools

import deap_neat as dn

random.seed(0)
creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Error)


def random_trees(pset):
    return [creator.Individual(gp.genHalfAndHalf(pset, 1, 4)) for _ in range(100)]


def plain_outputs(tree, pset, rows):
    function = gp.compile(tree, pset)
    return [function(*row) for row in rows.tolist()]


gates = gp.PrimitiveSet("GATES", 11)
for gate, arity in (operator.and_, 2), (operator.xor, 2), (operator.not_, 1):
    gates.addPrimitive(gate, arity)
table = dn.problems.multiplexer(3)
bits = dn.BitSlicedEvaluator(gates, table)
for tree in random_trees(gates):
    assert bits(tree) == ((plain_outputs(tree, gates, table.inputs) != table.outputs[:, 0]).sum(),)

reals = gp.PrimitiveSet("REALS", 2)
for function, arity in (operator.add, 2), (operator.mul, 2), (math.sin, 1), (math.hypot, 2):
    reals.addPrimitive(function, arity)
X = np.random.default_rng(0).uniform(-1, 1, (100, 2))
floats = dn.NumericEvaluator(reals, X, X[:, 0])
for tree in random_trees(reals):
    expected = plain_outputs(tree, reals, X)
    np.testing.assert_allclose(floats.predict(tree), expected, rtol=1e-9, atol=1e-12)
    compiled = dn.compile(tree, reals)
    assert [compiled(*row) for row in X.tolist()] == expected

toolbox = base.Toolbox()
dn.register(toolbox, gates)
toolbox.register("evaluate", dn.BitSlicedEvaluator(gates, table.inputs, table.inputs[:, :4].all(1)))
toolbox.register("map", dn.batch_map)
best = tools.HallOfFame(1)
dn.eaNeat(random_trees(gates), toolbox, 0.7, 0.3, 200, halloffame=best, verbose=False, target=0)
assert plain_outputs(best[0], gates, table.inputs) == table.inputs[:, :4].all(1).tolist()
print("Passed on", platform.machine())
