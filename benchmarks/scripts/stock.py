"""What the plain DEAP scripts of this folder share: the usual toolbox, and the ways to run them.

Usage: SCRIPT GENERATIONS [plain | accelerated | converted]
"""

import functools
import operator
import random
import sys

import numpy as np
from deap import algorithms, base, creator, gp, tools

random.seed(1)
generator = np.random.default_rng(1)


def div(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def array_div(left, right):
    with np.errstate(all="ignore"):
        return np.where(np.abs(right) > 1e-6, np.divide(left, right), 1.0)


def if_then_else(condition, yes, no):
    return yes if condition else no


ARITHMETIC = (operator.add, 2), (operator.sub, 2), (operator.mul, 2), (div, 2)
ON_ARRAYS = (np.add, 2), (np.subtract, 2), (np.multiply, 2), (array_div, 2)


def pset_of(n_arguments, *primitives, name="MAIN", has_constants=True):
    pset = gp.PrimitiveSet(name, n_arguments)
    for function, arity in primitives:
        pset.addPrimitive(function, arity)
    if has_constants:
        pset.addEphemeralConstant(f"{name}_constant", functools.partial(random.uniform, -1, 1))
    return pset


def toolbox_of(pset, weights=(-1.0,)):
    """For individuals of one tree; or, given a list of psets, of a tree from each."""
    creator.create("Fitness", base.Fitness, weights=weights)
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("expr_mut", gp.genFull, min_=0, max_=2)
    toolbox.register("mutate", gp.mutUniform, expr=toolbox.expr_mut, pset=pset)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 17))
    toolbox.register("compile", gp.compile, pset=pset)

    def tree_of(each):
        return gp.PrimitiveTree(gp.genHalfAndHalf(each, 2, 4))

    if isinstance(pset, list):
        creator.create("Individual", list, fitness=creator.Fitness)
        toolbox.register("individual", lambda: creator.Individual(map(tree_of, pset)))
    else:
        creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)
        toolbox.register("individual", lambda: creator.Individual(tree_of(pset)))
    return toolbox


def simple(population, toolbox, pset, ngen, stats, best):
    algorithms.eaSimple(population, toolbox, 0.7, 0.2, ngen, stats, best, verbose=False)


def mu_plus_lambda(population, toolbox, pset, ngen, stats, best):
    n = len(population)
    algorithms.eaMuPlusLambda(population, toolbox, n, n, 0.7, 0.2, ngen, stats, best, False)


def tree_by_tree(population, toolbox, psets, ngen, stats, best):
    """A loop of the script's own, for individuals of several trees."""
    for _ in range(ngen + 1):
        for individual in population:
            if not individual.fitness.valid:
                individual.fitness.values = toolbox.evaluate(individual)
        best.update(population)
        stats.compile(population)
        population = list(map(toolbox.clone, toolbox.select(population, len(population))))
        for first, second in zip(population[::2], population[1::2], strict=True):
            for k, pset in enumerate(psets):
                if random.random() < 0.4:
                    first[k], second[k] = toolbox.mate(first[k], second[k])
                    del first.fitness.values, second.fitness.values
                if random.random() < 0.2:
                    [first[k]] = toolbox.mutate(first[k], pset=pset)
                    del first.fitness.values


def run(toolbox, pset, n, loop=simple, evaluator=None, cache=0, **settings):
    """Prints the best first objective, and the next random number.

    A converted script runs eaNeat with these settings of `register`. `evaluator` takes the module
    deap_neat, and gives one of its evaluators, where one can stand in for `evaluate`. `cache` is
    that of `deap_neat.compile`.
    """
    ngen = int(sys.argv[1])
    way = sys.argv[2] if sys.argv[2:] else "plain"
    population = [toolbox.individual() for _ in range(n)]
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("min", np.min)
    stats.register("mean", np.mean)
    best = tools.HallOfFame(1)
    if way != "plain":
        import deap_neat as dn

        dn.accelerate(toolbox)
    if way == "converted":
        if evaluator:
            toolbox.register("evaluate", evaluator(dn))
            toolbox.register("map", dn.batch_map)
        if cache:
            toolbox.register("compile", dn.compile, pset=pset, cache=cache)
        dn.register(toolbox, pset, **settings)
        dn.eaNeat(population, toolbox, 0.7, 0.2, ngen, stats, best, verbose=False)
    else:
        loop(population, toolbox, pset, ngen, stats, best)
    print(f"{best[0].fitness.values[0]:.3g}", random.random())
