"""One tree that computes every output bit of an adder at once (Poli and Langdon, 13.4.1).

Each bit of the word is a lane with an output of its own. All lanes get the same inputs and run
the same tree; only the constants tell them apart.
"""

import argparse
import random

from deap import base, creator, gp, tools

import deap_neat as dn

PROBLEMS = {"1-bit": (1, 2), "2-bit": (2, 2), "2-bit-carry": (2, 3)}  # operand bits, output bits

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--problem", choices=PROBLEMS, nargs="+", default=list(PROBLEMS))
parser.add_argument("--population", type=int, default=1000)
parser.add_argument("--generations", type=int, default=500)
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.FitnessMax)


def evolve(name, n_bits, n_outputs):
    def add(*bits):
        total = sum(bit << k % n_bits for k, bit in enumerate(bits))
        return [total >> k & 1 for k in range(n_outputs)]

    table = dn.TruthTable.from_function(add, 2 * n_bits)
    pset = dn.lanes.word_set(table.n_inputs, n_outputs, constants=range(2**n_outputs))
    evaluator = dn.WordEvaluator.from_table(pset, table, metric="hits", parsimony=0.001)

    toolbox = base.Toolbox()
    dn.register(toolbox, pset, crossover="subtree")
    toolbox.register("evaluate", evaluator)
    toolbox.register("map", dn.batch_map)

    random.seed(args.seed)
    population = [creator.Individual(dn.genNeat(pset)) for _ in range(args.population)]
    hall, nearly_all = tools.HallOfFame(1), evaluator.max_hits - 0.5
    _, log = dn.eaNeat(
        population, toolbox, 0.7, 0.3, args.generations, None, hall, False, target=nearly_all
    )

    best = hall[0]
    hits = evaluator.max_hits - evaluator.case_errors([best]).sum()
    verdict = "Solved" if hits == evaluator.max_hits else "Not solved"
    print(f"{best}\n  lane 0 sees: {evaluator.lane_view(best, 0)}")
    print(
        f"{verdict} the {name} adder at generation {log[-1]['gen']}: "
        f"{len(best)} nodes, {hits} of {evaluator.max_hits} bits right\n"
    )


for problem in args.problem:
    evolve(problem, *PROBLEMS[problem])
