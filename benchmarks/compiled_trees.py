"""`dn.compile` beside `gp.compile`, on trees of about 30 nodes.

"Compile" includes the first call, which does what compiling has put off.
"""

import argparse
import functools
import math
import operator
import random
import sys
import warnings
from pathlib import Path

import numpy as np
from common import heading, if_then_else, random_trees, ratio, row, side_by_side
from deap import gp

import deap_neat as dn
from deap_neat.compiling.changeover import changeover

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from written_primitives import deap_div, threshold_div, try_div, where_div

COMPILERS = {"gp": gp.compile, "dn": dn.compile}
SIZE = 30
N_BATCHES = 6
WARM_UP_CALLS = 50
N_SCALAR_CALLS = 500
N_ARRAY_CALLS = 20


def safe_log(x):
    return math.log(abs(x)) if x else 0.0


def noisy(x):
    return x + random.random()


def rounded_sum(a, b):
    return round(a + b, 3)


def pset_of(n_arguments, unary=(), binary=(), ternary=(), constants=None):
    pset = gp.PrimitiveSet("MAIN", n_arguments)
    for arity, functions in enumerate((unary, binary, ternary), start=1):
        for function in functions:
            pset.addPrimitive(function, arity)
    if constants:
        pset.addEphemeralConstant("constant", constants)
    return pset


SMALL_INTS = functools.partial(random.randint, -1, 1)
FRACTIONS = functools.partial(random.uniform, -1, 1)
OPERATORS = operator.add, operator.sub, operator.mul
UFUNCS = np.add, np.subtract, np.multiply
SYMBREG = pset_of(1, (operator.neg, math.cos, math.sin), (*OPERATORS, try_div), (), SMALL_INTS)
DISPATCHING = pset_of(6, (), (*OPERATORS, try_div, min, max))
CONTROLLER = pset_of(
    4, (math.tanh, safe_log), (*OPERATORS, threshold_div), (if_then_else,), FRACTIONS
)
SYMBREG_NUMPY = pset_of(1, (np.negative, np.cos, np.sin), (*UFUNCS, deap_div), (), SMALL_INTS)
FEATURES = pset_of(5, (np.abs, np.tanh), (*UFUNCS, where_div, np.maximum), (), FRACTIONS)

# A name, a set, and a function that draws one argument.
ON_NUMBERS = [
    ("DEAP's symbreg", SYMBREG, FRACTIONS),
    ("Dispatching rules", DISPATCHING, FRACTIONS),
    ("Dispatching rules, ints", DISPATCHING, functools.partial(random.randint, 1, 99)),
    ("Dispatching rules, numpy.float64", DISPATCHING, lambda: np.float64(FRACTIONS())),
    ("A controller", CONTROLLER, FRACTIONS),
    ("A controller, numpy.float32", CONTROLLER, lambda: np.float32(FRACTIONS())),
    ("+ - * alone", pset_of(3, (), OPERATORS), FRACTIONS),
    ("One primitive in 5 is random", pset_of(3, (noisy,), (*OPERATORS, try_div)), FRACTIONS),
    ("No primitive compiles", pset_of(3, (noisy,), (rounded_sum,)), FRACTIONS),
]
ON_ARRAYS = [
    ("DEAP's symbreg_numpy", SYMBREG_NUMPY),
    ("Features", FEATURES),
]


def call_in_a_loop(functions, rows):
    for function in functions:
        for arguments in rows:
            function(*arguments)


def compare(name, pset, rows, n_trees):
    """Print a row: compiling and one call; a call on each of the rows; and both together."""
    batches = [random_trees(pset, n_trees, SIZE) for _ in range(N_BATCHES)]
    batches = [[tree for tree in batch if runs(tree, pset, rows)] for batch in batches]
    n = sum(map(len, batches)) / N_BATCHES

    def compile_and_call(compiler, rows, batch):
        call_in_a_loop((compiler(tree, pset) for tree in batch), rows)

    def from_trees(rows):
        contenders = {k: functools.partial(compile_and_call, c, rows) for k, c in COMPILERS.items()}
        return side_by_side(contenders, batches)

    first = from_trees(rows[:1])
    whole = from_trees(rows)
    compiled = [
        {key: [each(tree, pset) for tree in batch] for key, each in COMPILERS.items()}
        for batch in batches
    ]
    for batch in compiled:
        call_in_a_loop(batch["gp"] + batch["dn"], rows[:WARM_UP_CALLS])
    later = side_by_side(
        {key: lambda batch, key=key: call_in_a_loop(batch[key], rows) for key in COMPILERS},
        compiled,
    )
    cells = []
    for times, count in (first, n), (later, n * len(rows)):
        cells += [1e6 * times["gp"] / count, 1e6 * times["dn"] / count, ratio(*times.values())]
    row(name, *cells, ratio(*whole.values()))


def runs(tree, pset, rows):
    try:
        call_in_a_loop([dn.compile(tree, pset)], rows)
    except ArithmeticError, ValueError:
        return False
    return True


def times_heading(title, n_calls):
    compiling = "Compile: gp, µs", "dn, µs", "Ratio"
    calling = "A call: gp, µs", "dn, µs", "Ratio"
    heading(title, *compiling, *calling, f"Compile and {n_calls} calls")


def numbers():
    times_heading("On numbers", N_SCALAR_CALLS)
    for name, pset, draw in ON_NUMBERS:
        compare(
            name, pset, [tuple(draw() for _ in pset.arguments) for _ in range(N_SCALAR_CALLS)], 30
        )


def arrays():
    generator = np.random.default_rng(0)
    for n_rows in 20, 5000:
        times_heading(f"On {n_rows:,} rows", N_ARRAY_CALLS)
        for name, pset in ON_ARRAYS:
            columns = generator.uniform(-1, 1, (len(pset.arguments), n_rows))
            compare(name, pset, [tuple(columns)] * N_ARRAY_CALLS, 40)


def ant():
    """A set without arguments, whose primitives make closures that a simulator then runs."""
    position = [0, 0]

    def in_turn(*actions):
        for action in actions:
            action()

    def sequence(*actions):
        return functools.partial(in_turn, *actions)

    def if_food_ahead(yes, no):
        return lambda: yes() if position[0] % 3 else no()

    def move():
        position[0] += 1

    def turn():
        position[1] += 1

    pset = pset_of(0, (), (sequence, if_food_ahead))
    pset.addTerminal(move)
    pset.addTerminal(turn)

    def evaluate(compiler, n_runs, batch):
        for tree in batch:
            routine = compiler(tree, pset)
            for _ in range(n_runs):
                routine()

    heading("The ant", "gp, µs", "dn, µs", "Ratio")
    batches = [random_trees(pset, 100, SIZE) for _ in range(N_BATCHES)]
    for name, n_runs in ("Compile", 0), ("Compile, and run the routine 100 times", 100):
        contenders = {k: functools.partial(evaluate, each, n_runs) for k, each in COMPILERS.items()}
        times = side_by_side(contenders, batches)
        row(name, 1e4 * times["gp"], 1e4 * times["dn"], ratio(*times.values()))


if __name__ == "__main__":
    changeover.is_made = True
    parts = {part.__name__: part for part in (numbers, arrays, ant)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random.seed(args.seed)
    warnings.simplefilter("ignore", RuntimeWarning)
    for name in args.parts:
        parts[name]()
