"""Prints the end of a screened run with a memo, under the map that the argument names."""

import multiprocessing
import operator
import random
import sys
import time

from deap import base, creator, gp

import deap_neat as dn

pset = gp.PrimitiveSet("MAIN", 1)
for function in operator.add, operator.sub, operator.mul:
    pset.addPrimitive(function, 2)
creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Tree", gp.PrimitiveTree, fitness=creator.Error)


def evaluate(tree):
    time.sleep(0.01)  # so that it is worth sharing out
    function = dn.compile(tree, pset)
    return (sum(abs(function(k / 10) - (k / 10) ** 5 - 1) for k in range(20)),)


if __name__ == "__main__":
    random.seed(0)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.decorate("evaluate", dn.memoize)
    dn.register(toolbox, pset, screening=True)
    population = [creator.Tree(gp.genFull(pset, 1, 3)) for _ in range(40)]
    if sys.argv[1] == "pool":
        pool = multiprocessing.Pool(2)
        toolbox.register("map", pool.map)
    elif sys.argv[1] == "scoop":
        toolbox.register("map", dn.scoop_map)
    dn.eaNeat(population, toolbox, 0.7, 0.3, 8, verbose=False)
    print(*population, toolbox.evaluate.memo.misses)
    if sys.argv[1] == "pool":
        pool.terminate()
