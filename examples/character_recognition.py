"""Tell three 5 x 5 letters apart with a 25-bit word (Poli and Langdon, 13.4.2).

The answer is read from bits 11 to 13, where A and C look the same, so lanes must communicate.
"""

import argparse
import random

from deap import base, creator, gp, tools

import deap_neat as dn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--population", type=int, default=1000)
parser.add_argument("--generations", type=int, default=50)
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
random.seed(args.seed)

LETTERS = {
    "A": 0b00100_01010_10001_11111_10001,
    "B": 0b11110_10001_11110_10001_11110,
    "C": 0b01110_10001_10000_10001_01110,
}
ANSWERS = [0b100 << 11, 0b010 << 11, 0b001 << 11]


def random_word():
    return random.getrandbits(25)


pset = dn.lanes.word_set(1, 25, [*dn.lanes.BITWISE, "shift_left", "shift_right"])
pset.addEphemeralConstant("word", random_word)

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.FitnessMax)

evaluator = dn.WordEvaluator(
    pset,
    list(LETTERS.values()),
    ANSWERS,
    width=25,
    output_bits=(11, 12, 13),
    metric="hits",
    parsimony=0.001,
)
toolbox = base.Toolbox()
dn.register(toolbox, pset, crossover="subtree")
toolbox.register("evaluate", evaluator)
toolbox.register("map", dn.batch_map)

population = [creator.Individual(dn.genNeat(pset)) for _ in range(args.population)]
hall = tools.HallOfFame(1)
dn.eaNeat(population, toolbox, 0.7, 0.3, args.generations, halloffame=hall, verbose=False)

best = hall[0]
print(best)
for letter, output in zip(LETTERS, evaluator.predict(best).tolist(), strict=True):
    print(f"  {letter} gives {output >> 11 & 0b111:03b}")
hits = 9 - evaluator.case_errors([best]).sum()
print(f"{'Solved' if hits == 9 else 'Not solved'}: {len(best)} nodes, {hits} of 9 bits right")
