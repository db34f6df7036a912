"""Evolve even parity: the output is 1 where an even number of the inputs are."""

import argparse
import operator
import random

from deap import base, creator, gp, tools

import deap_neat as dn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--inputs", type=int, default=8)
parser.add_argument("--population", type=int, default=2000)
parser.add_argument("--generations", type=int, default=1000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--staged", action="store_true", help="bring the inputs in one at a time")
args = parser.parse_args()
random.seed(args.seed)

table = dn.problems.even_parity(args.inputs)

pset = gp.PrimitiveSet("MAIN", table.n_inputs, prefix="x")
pset.addPrimitive(operator.and_, 2)
pset.addPrimitive(operator.or_, 2)
pset.addPrimitive(operator.xor, 2)
pset.addPrimitive(operator.not_, 1)

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.FitnessMax)

# A tree that misses an input gets exactly half the cases right, so the search must cross a
# plateau. The dynamic depth limit would stop it, and stays off.
toolbox = base.Toolbox()
dn.register(toolbox, pset, crossover="subtree")
toolbox.register("map", dn.batch_map)

population = [creator.Individual(gp.genFull(pset, 2, 2)) for _ in range(args.population)]

# A stage has every case of the first k inputs, and a third of those with the next input set. So the
# last stage's solution is well ahead of chance and one step from perfect: there is no plateau.
for k in range(2, table.n_inputs) if args.staged else ():
    rows = [*range(2**k), *range(2**k, 2 ** (k + 1), 3)]
    stage = dn.BitSlicedEvaluator(pset, table.inputs[rows], table.outputs[rows], metric="hits")
    toolbox.register("evaluate", stage)
    dn.eaNeat(population, toolbox, 0.7, 0.3, args.generations, verbose=False, target=len(rows))
    solution = dn.simplify(tools.selBest(population, 1)[0], pset, boolean=True)
    population = [creator.Individual(solution) for _ in population]

toolbox.register("evaluate", dn.BitSlicedEvaluator(pset, table, metric="hits"))
best = tools.HallOfFame(1)
_, log = dn.eaNeat(
    population,
    toolbox,
    cxpb=0.7,
    mutpb=0.3,
    ngen=args.generations,
    halloffame=best,
    verbose=False,
    target=table.n_cases,
    progress=True,
)

hits = best[0].fitness.values[0]
print(best[0])
print(
    f"{'Solved' if hits == table.n_cases else 'Not solved'} at generation {log[-1]['gen']}: "
    f"{len(best[0])} nodes, {hits:.0f} of {table.n_cases} cases right"
)
