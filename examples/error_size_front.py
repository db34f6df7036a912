"""Evolve the whole trade-off between a formula's error and its size, and choose from it."""

import argparse
import random

import numpy as np
from deap import base, creator, gp, tools

import deap_neat as dn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--population", type=int, default=1000)
parser.add_argument("--generations", type=int, default=200)
parser.add_argument("--plot", metavar="FILE", help="draw the front; needs matplotlib")
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
random.seed(args.seed)

rng = np.random.default_rng(args.seed)
X = rng.uniform(-2, 2, (400, 2))
y = X[:, 0] * np.sin(X[:, 1]) + X[:, 1] ** 2 + rng.normal(0, 0.1, len(X))

pset = dn.primitives.koza_set(2, [1])
creator.create("ErrorAndSize", base.Fitness, weights=(-1.0, -1.0))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.ErrorAndSize)

training = dn.NumericEvaluator(pset, X[:300], y[:300], objectives=("metric", "size"))
validation = training.with_cases(X[300:], y[300:])

toolbox = base.Toolbox()
dn.register(toolbox, pset)  # with two objectives and no `select`, it goes by Pareto dominance
toolbox.register("evaluate", training)
toolbox.register("map", dn.batch_map)

population = [creator.Individual(dn.genNeat(pset)) for _ in range(args.population)]
front = tools.ParetoFront(similar=lambda a, b: True)  # one tree for each point
dn.eaNeat(population, toolbox, 0.7, 0.3, args.generations, halloffame=front, verbose=False)

print("Nodes  Training  Validation  Formula")
for tree in reversed(front):
    error, size = tree.fitness.values
    print(f"{size:5.0f}  {error:8.3f}  {validation(tree)[0]:10.3f}  {dn.to_infix(tree, pset)}")

least_error = min(validation(tree)[0] for tree in front)
chosen = min((tree for tree in front if validation(tree)[0] <= 1.05 * least_error), key=len)
print(f"\nThe smallest within 5% of the best validation error: {dn.to_infix(chosen, pset)}")

if args.plot:
    from deap_neat import plots

    plots.front([*front, *population], labels=("RMSE", "Nodes")).figure.savefig(args.plot)
