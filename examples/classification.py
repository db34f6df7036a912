"""Strongly typed GP: evolve a rule, of comparisons and logic, that separates two classes."""

import argparse
import operator
import random

import numpy as np
from deap import base, creator, gp, tools

import deap_neat as dn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=2000)
parser.add_argument("--population", type=int, default=1000)
parser.add_argument("--generations", type=int, default=150)
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
random.seed(args.seed)

# The class depends on four of the six features, and 2% of the labels are wrong.
rng = np.random.default_rng(args.seed)
X = rng.normal(size=(2 * args.rows, 6))
y = ((X[:, 0] * X[:, 1] > 0) & (X[:, 2] < X[:, 3] + 1)) ^ (rng.random(len(X)) < 0.02)
train, test = slice(args.rows), slice(args.rows, None)


def if_then_else(condition, yes, no):
    return yes if condition else no


def constant():
    return round(random.uniform(-2, 2), 1)


pset = gp.PrimitiveSetTyped("MAIN", [float] * 6, bool, "x")
for function in operator.and_, operator.or_:
    pset.addPrimitive(function, [bool, bool], bool)
for function in operator.add, operator.sub, operator.mul:
    pset.addPrimitive(function, [float, float], float)
pset.addPrimitive(operator.not_, [bool], bool)
pset.addPrimitive(operator.lt, [float, float], bool)
pset.addPrimitive(if_then_else, [bool, float, float], float)
pset.addEphemeralConstant("constant", constant, float)

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.FitnessMax)

evaluator = dn.NumericEvaluator(pset, X[train], y[train], metric="accuracy")
toolbox = base.Toolbox()
dn.register(toolbox, pset, crossover="subtree", dynamic_depth=True)
toolbox.register("evaluate", evaluator)
toolbox.register("map", dn.batch_map)

# No terminal is a bool, which gp.genFull cannot cope with.
population = [creator.Individual(dn.genNeat(pset, depth=4)) for _ in range(args.population)]
hall = tools.HallOfFame(1)
dn.eaNeat(population, toolbox, 0.7, 0.3, args.generations, None, hall, False, progress=True)

best = hall[0]
print(best)
accuracy = np.mean(evaluator.predict(best, X[test]) == y[test])
print(f"Test accuracy {accuracy:.3f}, with {len(best)} nodes")
