"""Offspring from real runs, with and without sharing, and strangers of their shapes."""

import collections
import random
from unittest import mock

from common import heading, ratio, row, seconds, stock_toolbox
from deap import algorithms, creator

import deap_neat as dn
from deap_neat.machine import shared_subtrees

POPULATION = 500
N_RUNS = 3
GENERATIONS = 20, 30, 40  # those that are timed
ALGORITHMS = {"eaSimple": algorithms.eaSimple, "eaNeat": dn.eaNeat}


def generations_of(algorithm, pset, evaluator):
    """The trees that a run with DEAP's usual operators evaluates, in some of its generations."""
    batches = []

    def recording_map(function, individuals):
        individuals = list(individuals)
        batches.append([creator.Individual(tree) for tree in individuals])
        return evaluator.evaluate_many(individuals)

    toolbox = stock_toolbox(pset, lambda individual: evaluator(individual))
    if algorithm is dn.eaNeat:
        dn.register(toolbox, pset)
    toolbox.register("map", recording_map)
    algorithm(toolbox.population(POPULATION), toolbox, 0.8, 0.1, max(GENERATIONS), verbose=False)
    assert len(batches) == max(GENERATIONS) + 1
    return [batches[generation] for generation in GENERATIONS]


def stranger(tree, pset):
    """A tree of the same shape, with random nodes."""

    def like(node):
        candidates = pset.primitives[object] if node.arity else pset.terminals[object]
        chosen = random.choice([each for each in candidates if arity_of(each) == node.arity])
        return chosen() if isinstance(chosen, type) else chosen

    return creator.Individual(map(like, tree))


def arity_of(node):
    return 0 if isinstance(node, type) else node.arity  # a class is an ephemeral constant's


def offspring_heading():
    heading(
        "Problem",
        "Run",
        "Mean size",
        "Offspring, G/s",
        "Without sharing",
        "Ratio",
        "Strangers, G/s",
        "Functions executed: offspring, without sharing, strangers",
    )


def offspring_rows(sample, evaluators):
    """Evolve trees on the evaluator of a sample, and time them on others, given by name."""
    for run, algorithm in ALGORITHMS.items():
        generations = [
            trees for _ in range(N_RUNS) for trees in generations_of(algorithm, sample.pset, sample)
        ]
        for name, evaluator in evaluators.items():
            row(name, run, *measured(evaluator, generations))


def measured(evaluator, generations):
    """The cells of a row. Speeds are in nodes x cases a second, over all the generations."""
    times = collections.Counter()
    executed = collections.Counter()

    def evaluate(contender, trees):
        before = evaluator.work.operations
        times[contender] += seconds(dn.batch_map, evaluator, trees)
        executed[contender] += evaluator.work.operations - before

    dn.batch_map(evaluator, generations[0])  # loads the kernels
    for trees in generations:
        evaluate("offspring", trees)
        with mock.patch.object(shared_subtrees, "is_promising", return_value=False):
            evaluate("without sharing", trees)
        evaluate("strangers", [stranger(tree, evaluator.pset) for tree in trees])
    everyone = [tree for trees in generations for tree in trees]
    nodes = sum(map(len, everyone))
    functions = sum(node.arity > 0 for tree in everyone for node in tree)
    work = nodes * evaluator.n_cases / 1e9
    return (
        round(nodes / len(everyone)),
        work / times["offspring"],
        work / times["without sharing"],
        ratio(times["without sharing"], times["offspring"]),
        work / times["strangers"],
        ", ".join(f"{count / functions:.0%}" for count in executed.values()),
    )
