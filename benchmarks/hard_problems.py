"""Multiplexers and circuits, with and without tuneGates, on one core and beside ABC.

Each run shuffles the inputs. It counts as solved only once it is proved: on the whole table, or by
ABC where there is none. Gates are counted after sharing equal subtrees.
"""

import argparse
import functools
import operator
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import creator, gate_pset, heading, if_then_else, row
from deap import base, gp, tools

import deap_neat as dn
from deap_neat.machine.bitvectors import pack_bits

CIRCUIT_GATES = operator.and_, operator.or_, operator.not_, operator.xor
MULTIPLEXER_GATES = operator.and_, operator.or_, operator.not_, if_then_else
#: Evolution alone does best with a large population; the search needs none.
POPULATIONS = {True: 200, False: 2000}
SECONDS = {True: 60, False: 10}
FEWER_SEEDS = {"multiplexer-135": 4}

FILES = {
    "add3": "gbfs/add3.plu",
    "mul3": "gbfs/mul3.plu",
    "demux8": "gbfs/demux8.plu",
    "epar8": "gbfs/epar8.plu",
    "rd53": "espresso/rd53.pla",
    "con1": "espresso/con1.pla",
    "9sym": "espresso/9sym.pla",
    "5xp1": "espresso/5xp1.pla",
    "dekoder": "espresso/dekoder.pla",
    "xor5": "espresso/xor5.pla",
}
#: The search's settings were chosen without these.
HELD_OUT = {
    "ex00": "iwls2022/ex00.truth",
    "ex16": "iwls2022/ex16.truth",
    "ex07": "iwls2023/ex07.truth",
    "ex12": "iwls2023/ex12.truth",
    "ex13": "iwls2023/ex13.truth",
}

# ABC's cell library, in which every gate has the area 1, and its scripts. The best result counts.
ABC_CELLS = {
    operator.and_: "y=a*b",
    operator.or_: "y=a+b",
    operator.not_: "y=!a",
    operator.xor: "y=a*!b+!a*b",
    if_then_else: "y=a*b+!a*c",
}
ABC_STARTS = ["strash", "collapse; strash", "collapse; sop; fx; strash", "collapse; muxes; strash"]
ABC_ROUND = "dc2; resub -K 8 -N 2; refactor -z; rewrite -z"


class Run(NamedTuple):
    is_solved: bool
    seconds: float
    gates: int


class Multiplexer:
    """Evolved on random cases, as in examples/multiplexer.py."""

    gates = MULTIPLEXER_GATES
    abc_starts = ABC_STARTS[:1]  # collapsing a wide function does not end

    def __init__(self, address_bits):
        self.address_bits = address_bits
        self.n_inputs = address_bits + 2**address_bits
        self.order = random.sample(range(self.n_inputs), self.n_inputs)
        self.specification = dn.Specification(self._output, self.n_inputs)

    def _output(self, *shuffled):
        inputs = [shuffled[k] for k in self.order]
        lines = inputs[self.address_bits :]
        for bit in inputs[: self.address_bits]:
            pairs = zip(lines[::2], lines[1::2], strict=True)
            lines = [low & ~bit | high & bit for low, high in pairs]
        return lines[0]

    def evaluators(self, pset):
        cases = self.specification.random_cases(64 * 4**self.address_bits)
        return [dn.BitSlicedEvaluator(pset, *cases, threads=1)]

    def is_proved(self, trees, pset):
        return self.specification.counterexample(trees, pset) is None

    def write(self, folder):
        (folder / "function.blif").write_text(self.specification.to_blif())
        return "function.blif"


class Circuit:
    """Evolved on a whole table, an output at a time."""

    gates = CIRCUIT_GATES
    abc_starts = ABC_STARTS

    def __init__(self, table):
        self.n_inputs = table.n_inputs
        order = random.sample(range(table.n_inputs), table.n_inputs)
        sources = table.inputs @ 2 ** np.array(order)
        words = pack_bits(table.outputs[sources], "outputs")
        self.table = dn.TruthTable(table.n_inputs, words, pack_bits(table.care[sources], "care"))

    def evaluators(self, pset):
        outputs = map(self.table.output, range(self.table.n_outputs))
        return [dn.BitSlicedEvaluator(pset, output, threads=1) for output in outputs]

    def is_proved(self, trees, pset):
        """By DEAP's own compiler, on every case."""
        functions = [gp.compile(tree, pset) for tree in trees]
        outputs = [[each(*case) for each in functions] for case in self.table.inputs.tolist()]
        return not ((np.array(outputs) != self.table.outputs) & self.table.care).any()

    def write(self, folder):
        """ABC is given 0 for a don't-care."""
        lines = [f".i {self.n_inputs}", f".o {self.table.n_outputs}"]
        cases = zip(self.table.inputs, self.table.outputs & self.table.care, strict=True)
        for inputs, outputs in cases:
            if outputs.any():
                lines.append(" ".join("".join(map(str, bits)) for bits in (inputs, outputs)))
        (folder / "function.pla").write_text("\n".join([*lines, ".e\n"]))
        return "function.pla"


def number(bits):
    return sum(bit << k for k, bit in enumerate(bits))


def comparator(*bits):
    return number(bits[:8]) > number(bits[8:])


def adder(*bits):
    total = number(bits[:6]) + number(bits[6:])
    return [total >> k & 1 for k in range(7)]


def problem_makers(folder):
    """By name, a function that makes the problem with its inputs in a new order."""
    tables = {
        "comparator-8": functools.partial(dn.TruthTable.from_function, comparator, 16),
        "adder-6": functools.partial(dn.TruthTable.from_function, adder, 12),
    }
    for name, path in (FILES | HELD_OUT).items():
        tables[name] = functools.partial(dn.TruthTable.read, folder / path)
    makers = {f"multiplexer-{k + 2**k}": functools.partial(Multiplexer, k) for k in range(5, 8)}
    return makers | {name: lambda make=make: Circuit(make()) for name, make in tables.items()}


def evolve(pset, evaluator, has_search, deadline):
    toolbox = base.Toolbox()
    dn.register(toolbox, pset)
    toolbox.register("evaluate", evaluator)
    toolbox.register("map", dn.batch_map)
    if has_search:
        toolbox.register("tuneGates", dn.tuneGates, evaluator=evaluator)
    population = [creator.Individual(dn.genNeat(pset)) for _ in range(POPULATIONS[has_search])]
    best = tools.HallOfFame(1)
    limit = max(deadline - time.monotonic(), 0)
    dn.eaNeat(population, toolbox, 0.7, 0.3, 10**9, None, best, False, target=0, time_limit=limit)
    return best[0]


def run(problem, has_search, seconds):
    """The time is that of making the cases and evolving every output, without the proof."""
    pset = gate_pset(problem.n_inputs, *problem.gates)
    start = time.monotonic()
    trees = [evolve(pset, each, has_search, start + seconds) for each in problem.evaluators(pset)]
    elapsed = time.monotonic() - start
    is_solved = elapsed <= seconds and not any(tree.fitness.values[0] for tree in trees)
    gates = {
        str(gp.PrimitiveTree(tree[tree.searchSubtree(i)]))
        for tree in trees
        for i, node in enumerate(tree)
        if node.arity
    }
    return Run(is_solved and problem.is_proved(trees, pset), elapsed, len(gates))


def abc_gates(problem):
    """The fewest of the same gates to which ABC maps the function."""
    cells = ["GATE zero 0 y=CONST0;", "GATE one 0 y=CONST1;"]
    formulas = [
        ("wire", 0, "y=a"),
        *((gate.__name__, 1, ABC_CELLS[gate]) for gate in problem.gates),
    ]
    for name, area, formula in formulas:
        cells.append(f"GATE {name} {area} {formula}; PIN * UNKNOWN 1 999 1 0 1 0")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "gates.genlib").write_text("\n".join([*cells, ""]))
        file = problem.write(folder)
        script = ["read_library gates.genlib"]
        for start in problem.abc_starts:
            for rounds in [], [ABC_ROUND] * 10:
                for mapper in "map -a", "amap -m -x":
                    script += [f"read {file}", start, *rounds, "dch", mapper, "print_stats"]
        command = ["berkeley-abc", "-s", "-c", "; ".join(script)]
        report = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return round(min(map(float, re.findall(r"area =\s*([\d.]+)", report))))


def summary(make, has_search, n_seeds):
    """The cells of a row: runs solved; and of those, median and longest time, and median gates."""
    solved = []
    for seed in range(1, n_seeds + 1):
        random.seed(seed)
        result = run(make(), has_search, SECONDS[has_search])
        if result.is_solved:
            solved.append(result)
    if not solved:
        return f"0 of {n_seeds}", "", "", ""
    times = [result.seconds for result in solved]
    gates = statistics.median_high(result.gates for result in solved)
    return f"{len(solved)} of {n_seeds}", statistics.median(times), max(times), gates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the table files")
    names = list(problem_makers(Path()))
    parser.add_argument("--problems", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()

    for has_search in True, False:  # compile or load the kernels
        run(Multiplexer(2), has_search, 60)
    heading(
        "Problem", "Solved", "Median s", "Longest s", "Gates", "Without: s", "Gates", "ABC's gates"
    )
    makers = problem_makers(args.folder)
    for name in args.problems:
        n_seeds = min(args.seeds, FEWER_SEEDS.get(name, args.seeds))
        with_search = summary(makers[name], True, n_seeds)
        _, seconds, _, gates = summary(makers[name], False, 1)
        random.seed(1)
        row(name, *with_search, seconds or "unsolved", gates, abc_gates(makers[name]()))


if __name__ == "__main__":
    main()
