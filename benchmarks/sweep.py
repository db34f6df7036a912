"""Every public entry point on a small and a large input, and single calls beside DEAP's."""

import copy
import functools
import itertools
import logging
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import creator, gate_pset, heading, random_trees, ratio, row
from deap import base, gp, tools

import deap_neat as dn
from deap_neat.estimators import NeatGPClassifier, NeatGPRegressor

KOZA = dn.primitives.koza_set(4, [0.5])
# A row takes so many seconds; or longer, up to a limit, if it has not yet had so many calls.
SECONDS = 0.2
MOST_SECONDS = 1.0
CALLS = 7
N_TREES = 200
GENERATIONS = 30
creator.create("TwoMinimised", base.Fitness, weights=(-1.0, -1.0))
creator.create("TwoObjectives", gp.PrimitiveTree, fitness=creator.TwoMinimised)


class Scale(NamedTuple):
    population: int
    nodes: int
    n_inputs: int  # of a truth table; other data has as many cases as that


SMALL = Scale(100, 15, 6)
LARGE = Scale(5000, 150, 16)


def typical(function, prepare=tuple):
    """Median seconds of some calls. `prepare` makes fresh arguments for each."""
    times = []
    started = time.monotonic()
    while time.monotonic() - started < (SECONDS if len(times) >= CALLS else MOST_SECONDS):
        arguments = prepare()
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def data(n_rows):
    X = np.random.default_rng(0).uniform(-2, 2, (n_rows, 4))
    return X, np.sin(X[:, 0] * X[:, 1]) / (1 + X[:, 2] ** 2) + 0.3 * X[:, 3]


def clones(trees, n=1):
    """A `prepare` that gives n of the trees."""
    return lambda: copy.deepcopy(random.sample(trees, n))


def toolbox_for(evaluator, **options):
    toolbox = base.Toolbox()
    dn.register(toolbox, evaluator.pset, crossover="subtree", **options)
    toolbox.register("evaluate", evaluator)
    toolbox.register("map", dn.batch_map)
    return toolbox


def first_population(evaluator, n):
    random.seed(1)
    class_ = creator.Individual if len(evaluator.objectives) == 1 else creator.TwoObjectives
    return [class_(dn.genNeat(evaluator.pset)) for _ in range(n)]


def evolve(evaluator, n, ngen, callback=None, **options):
    toolbox = toolbox_for(evaluator, **options)
    population = first_population(evaluator, n)
    dn.eaNeat(population, toolbox, 0.7, 0.3, ngen, verbose=False, callback=callback)
    return population


def evaluator_rows(name, make, cases, scale):
    evaluator = make(*cases, threads=1)
    trees = random_trees(evaluator.pset, N_TREES, scale.nodes)
    some = trees[:50]
    batched = make(*cases, batch_size=evaluator.n_cases // 4)
    evaluator(trees[0])
    times = {
        "construction": typical(lambda: make(*cases)),
        "with_cases": typical(lambda: evaluator.with_cases(*cases)),
        "draw_batch, of a quarter": typical(batched.draw_batch),
        "one call": typical(evaluator, lambda: [random.choice(trees)]),
        "batch_map, each": typical(lambda: dn.batch_map(evaluator, trees)) / len(trees),
        "scoop_map alone, each": typical(lambda: dn.scoop_map(evaluator, trees)) / len(trees),
        "predict": typical(evaluator.predict, lambda: [random.choice(trees)]),
        "predict_many, each": typical(lambda: evaluator.predict_many(some)) / len(some),
        "case_errors, each": typical(lambda: evaluator.case_errors(some)) / len(some),
        "selLexicase, each": typical(lambda: dn.selLexicase(some, 50, evaluator)) / len(some),
    }
    return {f"{name}: {call}": value for call, value in times.items()}


def evaluators(scale, folder):
    X, y = data(2**scale.n_inputs)
    words = (X * 9999).astype(np.uint16, casting="unsafe")
    bits = functools.partial(dn.BitSlicedEvaluator, gate_pset(scale.n_inputs))
    lanes = functools.partial(
        dn.WordEvaluator, dn.lanes.word_set(4, 16), width=16, output_bits=range(16)
    )
    floats = functools.partial(dn.NumericEvaluator, KOZA)
    return (
        evaluator_rows("BitSlicedEvaluator", bits, [dn.problems.even_parity(scale.n_inputs)], scale)
        | evaluator_rows("WordEvaluator", lanes, [words, words[:, 0]], scale)
        | evaluator_rows("NumericEvaluator", floats, [X, y], scale)
    )


def single_trees(scale, folder):
    X, y = data(2**scale.n_inputs)
    columns = list(X.T.copy())
    trees = random_trees(KOZA, N_TREES, scale.nodes)
    gates = gate_pset(scale.n_inputs)
    circuits = random_trees(gates, N_TREES, scale.nodes)
    floats = dn.NumericEvaluator(KOZA, X, y, threads=1)
    bits = dn.BitSlicedEvaluator(gates, dn.problems.even_parity(scale.n_inputs), threads=1)
    formula = random_trees(KOZA, 1, scale.nodes // 5)[0]

    def with_fitness():
        [circuit] = clones(circuits)()
        circuit.fitness.values = bits(circuit)
        return [circuit], bits

    def compiled():
        return [dn.compile(random.choice(trees), KOZA)]

    times = {
        "tuneConstants, each": typical(dn.tuneConstants, lambda: (clones(trees, 20)(), floats))
        / 20,
        "tuneGates, one tree": typical(dn.tuneGates, with_fitness),
        "compile": typical(compiled),
        "its first call, on numbers": typical(lambda tree: tree(0.1, 0.2, 0.3, 0.4), compiled),
        "distance": typical(dn.distance, clones(trees, 2)),
        "cxMixed": typical(dn.cxMixed, clones(trees, 2)),
    }
    with np.errstate(all="ignore"):
        times["its first call, on arrays"] = typical(lambda tree: tree(*columns), compiled)
    for export in dn.simplify, dn.to_infix, dn.to_numpy:
        times[export.__name__] = typical(functools.partial(export, pset=KOZA), clones(trees))
    for export in dn.to_sympy, dn.to_latex:
        name = f"{export.__name__}, of a fifth of the nodes"
        times[name] = typical(functools.partial(export, formula, KOZA))
    for export in dn.to_verilog, dn.to_blif:
        times[export.__name__] = typical(functools.partial(export, pset=gates), clones(circuits))
    times["save_tree"] = typical(lambda: dn.save_tree(trees[0], KOZA, folder / "tree"))
    times["load_tree"] = typical(lambda: dn.load_tree(folder / "tree", KOZA))
    return times


def operators(scale, folder):
    n = scale.population
    few_rows = dn.NumericEvaluator(KOZA, *data(20))
    toolbox = toolbox_for(few_rows)
    population = evolve(few_rows, n, GENERATIONS)
    parents = toolbox.selectParents(population)
    new_names = map(str, itertools.count())

    def offspring():
        children = toolbox.vary(parents, n, 0.7, 0.3)
        for child, fitness in zip(children, few_rows.evaluate_many(children), strict=True):
            child.fitness.values = fitness
        return population, children

    def checkpointed(name):
        dn.eaNeat(list(population), toolbox, 0.7, 0.3, 0, verbose=False, checkpoint=folder / name)

    times = {
        "speciate": typical(lambda old, new: toolbox.speciate(old + new), offspring),
        "share": typical(lambda: toolbox.share(population)),
        "selectParents": typical(lambda: toolbox.selectParents(population)),
        "vary": typical(lambda: toolbox.vary(parents, n, 0.7, 0.3)),
        "survive": typical(toolbox.survive, offspring),
        "a new checkpoint": typical(checkpointed, lambda: [next(new_names)]),
        "resuming and saving": typical(checkpointed, lambda: ["0"]),
    }
    return {f"{name}, each": value / n for name, value in times.items()}


def runs(scale, folder):
    n = scale.population
    cases = data(20)
    plain = dn.NumericEvaluator(KOZA, *cases)
    with_size = dn.NumericEvaluator(KOZA, *cases, objectives=("metric", "size"))
    batched = dn.NumericEvaluator(KOZA, *data(2000), batch_size=20)

    def on_islands():
        population = first_population(plain, n)
        islands = [population[k::4] for k in range(4)]
        dn.eaIslands(islands, toolbox_for(plain), 0.7, 0.3, GENERATIONS)

    def equalised():
        population = first_population(plain, n)
        toolbox = toolbox_for(plain)
        toolbox.register("select", tools.selTournament, tournsize=3)
        dn.eaFlatOE(population, toolbox, 0.7, 0.3, n * GENERATIONS, verbose=False)

    run = functools.partial(evolve, n=n, ngen=GENERATIONS)
    algorithms = {
        "eaNeat on 20 rows": lambda: run(plain),
        "with a callback": lambda: run(plain, callback=lambda *_: None),
        "with two objectives": lambda: run(with_size),
        "with lexicase": lambda: run(plain, selection="lexicase"),
        "with species by behaviour": lambda: run(plain, speciation="behaviour"),
        "on batches of 20 rows": lambda: run(batched),
        "eaIslands, on 4": on_islands,
        "eaFlatOE": equalised,
    }
    return {f"{name}, each": typical(each) / (n * GENERATIONS) for name, each in algorithms.items()}


def tables(scale, folder):
    table = dn.problems.even_parity(scale.n_inputs)
    rows = np.hstack([table.inputs, table.outputs])
    header = f".i {scale.n_inputs}\n.o 1\n"
    words = [2 ** np.arange(32) @ part for part in rows.reshape(-1, 32, scale.n_inputs + 1)]
    texts = {
        "truth": "".join(map(str, table.outputs[::-1, 0])),
        "pla": header + "\n".join("".join(map(str, case)) for case in rows.tolist()),
        "plu": header + "\n".join(" ".join(map(str, line)) for line in words),
    }
    times = {}
    for suffix, text in texts.items():
        path = folder / f"table.{suffix}"
        path.write_text(text)
        times[f"TruthTable.read, .{suffix}"] = typical(functools.partial(dn.TruthTable.read, path))
    specification = dn.Specification(lambda *bits: bits[0] ^ bits[-1], 64)
    times["Specification.random_cases"] = typical(lambda: specification.random_cases(len(rows)))
    return times


def estimators(scale, folder):
    X, y = data(2**scale.n_inputs)
    times = {}
    for class_, target in (NeatGPRegressor, y), (NeatGPClassifier, y > 0):
        model = class_(generations=5, random_state=0)
        times[f"{class_.__name__}: fit, 500 x 5"] = typical(functools.partial(model.fit, X, target))
        times[f"{class_.__name__}: predict"] = typical(functools.partial(model.predict, X))
    return times


def entry_points(scale):
    """Seconds, by name."""
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for part in evaluators, single_trees, operators, runs, tables, estimators:
            random.seed(7)
            times |= part(scale, Path(folder))
    return times


def beside_deap():
    heading("One call", "DEAP's", "Nodes", "DEAP, µs", "Ours, µs", "Ratio")
    grow = functools.partial(gp.genGrow, min_=0, max_=2)
    uniform = functools.partial(gp.mutUniform, expr=grow, pset=KOZA)
    subtree = functools.partial(dn.mutSubtree, pset=KOZA)

    def compare(ours, deaps, nodes, prepare):
        names = [getattr(each, "func", each).__name__ for each in (ours, deaps)]
        theirs, our_time = (typical(each, prepare) * 1e6 for each in (deaps, ours))
        row(*names, nodes, theirs, our_time, ratio(theirs, our_time))

    for nodes in SMALL.nodes, LARGE.nodes:
        trees = random_trees(KOZA, N_TREES, nodes)
        for ours in dn.cxNeat, dn.cxSubtree:
            compare(ours, gp.cxOnePoint, nodes, clones(trees, 2))
        compare(subtree, uniform, nodes, clones(trees))
    compare(dn.genNeat, functools.partial(gp.genFull, min_=2, max_=2), "", lambda: [KOZA])


def main():
    logging.getLogger("deap_neat").setLevel(logging.ERROR)  # each resumption would be announced
    entry_points(SMALL)  # loads the kernels
    small, large = entry_points(SMALL), entry_points(LARGE)
    heading("Entry point", "Small, µs", "Large, µs")
    for name in small:
        row(name, small[name] * 1e6, large[name] * 1e6)
    beside_deap()


if __name__ == "__main__":
    main()
