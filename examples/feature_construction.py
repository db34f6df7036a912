"""A plain DEAP script that evolves features for a scikit-learn model.

An individual is a list of trees, each of which makes one column. Its fitness is the error of a
ridge regression on those columns. The lines for deap_neat are marked. With --predict, an evaluator
computes the columns, faster than numpy does.
"""

import argparse
import operator
import random

import numpy as np
from deap import algorithms, base, creator, gp, tools
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

import deap_neat as dn  # added

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=10_000)
parser.add_argument("--features", type=int, default=6)
parser.add_argument("--population", type=int, default=100)
parser.add_argument("--generations", type=int, default=20)
parser.add_argument("--predict", action="store_true")
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
random.seed(args.seed)

X, y = make_friedman1(args.rows, n_features=6, noise=0.5, random_state=args.seed)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=args.seed)


def div(left, right):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.abs(right) > 0.001, np.divide(left, right), 1.0)


pset = gp.PrimitiveSet("FEATURE", X.shape[1], prefix="x")
for function in np.add, np.subtract, np.multiply, div:
    pset.addPrimitive(function, 2)
for function in np.sin, np.cos:
    pset.addPrimitive(function, 1)
table = dn.NumericEvaluator(pset, X_train)  # added

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", list, fitness=creator.FitnessMin)


def features_of(individual, rows):
    """Each tree's column, squashed so that an outlier cannot upset the model."""
    if args.predict:  # added
        columns = table.predict_many(individual, None if rows is X_train else rows)
    else:
        columns = [toolbox.compile(tree)(*rows.T) for tree in individual]
    return np.clip(np.transpose(columns), -100, 100)


def evaluate(individual):
    features = features_of(individual, X_train)
    half = len(features) // 2
    model = Ridge().fit(features[:half], y_train[:half])
    return (np.sqrt(np.mean((model.predict(features[half:]) - y_train[half:]) ** 2)),)


def mate(first, second):
    k = random.randrange(args.features)
    first[k], second[k] = toolbox.mate_trees(first[k], second[k])
    return first, second


def mutate(individual):
    k = random.randrange(args.features)
    (individual[k],) = toolbox.mutate_tree(individual[k])
    return (individual,)


toolbox = base.Toolbox()
toolbox.register("expr", gp.genHalfAndHalf, pset=pset, min_=2, max_=5)
toolbox.register("tree", tools.initIterate, gp.PrimitiveTree, toolbox.expr)
toolbox.register("individual", tools.initRepeat, creator.Individual, toolbox.tree, args.features)
toolbox.register("population", tools.initRepeat, list, toolbox.individual)
toolbox.register("compile", dn.compile, pset=pset)  # was gp.compile
toolbox.register("evaluate", evaluate)
toolbox.register("select", tools.selTournament, tournsize=3)
toolbox.register("mate_trees", gp.cxOnePoint)
toolbox.register("expr_mut", gp.genGrow, min_=0, max_=2)
toolbox.register("mutate_tree", gp.mutUniform, expr=toolbox.expr_mut, pset=pset)
toolbox.decorate("mate_trees", gp.staticLimit(operator.attrgetter("height"), 7))
toolbox.decorate("mutate_tree", gp.staticLimit(operator.attrgetter("height"), 7))
toolbox.register("mate", mate)
toolbox.register("mutate", mutate)

stats = tools.Statistics()
stats.register("rmse", lambda population: min(each.fitness.values[0] for each in population))
stats.register("size", lambda population: np.mean([sum(map(len, each)) for each in population]))
population = toolbox.population(n=args.population)
best = tools.HallOfFame(1)
population, log = algorithms.eaSimple(population, toolbox, 0.7, 0.3, args.generations, stats, best)

print("", *best[0], sep="\n")
model = Ridge().fit(features_of(best[0], X_train), y_train)
print(f"Test R2: {model.score(features_of(best[0], X_test), y_test):.3f}")
print(f"On the plain columns: {Ridge().fit(X_train, y_train).score(X_test, y_test):.3f}")
