"""The size limit, against its plain reading, and under each scheme of selection."""

import math
import random
import statistics

import plain
import pytest
from deap import tools
from hypothesis import given
from support import Max, Min, Two, evolve, gate_pset, neat_toolbox, parse, seeds, trees

import deap_neat as dn
from deap_neat.toolbox.populations import ListedPopulation

PSET = gate_pset(3)


def scored(seed, cls, values):
    random.seed(seed)
    individuals = trees(PSET, 60, 0, 5, cls)
    for individual in individuals:
        individual.fitness.values = (random.choice(values) * random.uniform(1, 1.2),)
    return individuals


def plain_bargain(individuals):
    best = max(each.fitness.wvalues[0] for each in individuals)
    ideal = 1.1 * best if best > 0 else 0

    def price(each):
        return (ideal - each.fitness.wvalues[0]) * (len(each) + 200), len(each)

    return min(individuals, key=price)


@given(seeds)
def test_the_penalty(seed):
    individuals, toolbox = scored(seed, Min, [1, 3, math.inf]), neat_toolbox(PSET)
    toolbox.speciate(individuals)
    toolbox.share(individuals)
    limit, shared = len(plain_bargain(individuals)) + 30, plain.share(individuals)
    expected = [shared[id(each)] * max(len(each) / limit, 1) ** 2 for each in individuals]
    assert [each.shared_fitness for each in individuals] == pytest.approx(expected)


@pytest.mark.parametrize("survival", ["species", "generational"])
@pytest.mark.parametrize("cls", [Min, Max])
@given(seeds)
def test_the_bargain_and_the_fittest_survive(cls, survival, seed):
    everyone, toolbox = scored(seed, cls, [1, 3]), neat_toolbox(PSET, survival=survival)
    survivors = set(map(id, toolbox.survive(everyone[:30], everyone[30:])))
    assert len(survivors) == 30
    assert {id(plain_bargain(everyone)), id(tools.selBest(everyone, 1)[0])} <= survivors


def test_an_evaluators_hits_have_the_limit_of_its_errors():
    table = dn.problems.even_parity(3)
    excesses = []
    for metric, cls in ("errors", Min), ("hits", Max):
        toolbox = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, table, metric=metric))
        individuals = [parse("not_(" * n + "ARG0" + ")" * n, PSET, cls) for n in (0, 49)]
        for individual, errors in zip(individuals, [7, 6], strict=True):
            individual.fitness.values = (errors if cls is Min else 8 - errors,)
        run = toolbox.neat.refreshed(toolbox, individuals[0])
        excesses.append(run.size_limit(ListedPopulation(individuals, run)).excess.tolist())
    assert excesses == [[1, 50 / 31]] * 2


def test_the_papers_methods_have_no_limit():
    assert neat_toolbox(PSET).neat.settings.limit_size
    assert not neat_toolbox(PSET, dynamic_depth=True).neat.settings.limit_size


def tiny_gain(tree):
    """Each node lowers this error, by far less than it costs."""
    return 1 + 0.01 / len(tree)


@pytest.mark.parametrize(
    ("cls", "evaluate", "selection"),
    [
        (Min, lambda tree: (tiny_gain(tree),), "species"),
        (Max, lambda tree: (100 - tiny_gain(tree),), "species"),
        (Min, lambda tree: (tiny_gain(tree),), "tournament"),
        (Min, lambda tree: (tiny_gain(tree),), "keep"),
        (Two, lambda tree: [-w * tiny_gain(tree) for w in tree.fitness.weights], "pareto"),
        (Two, lambda tree: [-w * tiny_gain(tree) for w in tree.fitness.weights], "lexicase"),
    ],
)
def test_trees_do_not_grow_for_next_to_nothing(cls, evaluate, selection):
    def median_size(limit_size):
        random.seed(0)
        toolbox = neat_toolbox(PSET, evaluate, selection=selection, limit_size=limit_size)
        toolbox.register("select", tools.selTournament, tournsize=3)
        population, _ = evolve(toolbox, trees(PSET, 50, 0, 2, cls), 25)
        return statistics.median(map(len, population))

    assert median_size(limit_size=True) < 60 < median_size(limit_size=False)


def test_trees_grow_where_that_pays():
    random.seed(0)
    toolbox = neat_toolbox(PSET, lambda tree: (0.98 ** len(tree),))
    population, _ = evolve(toolbox, trees(PSET, 50, 0, 2), 15)
    assert max(map(len, population)) > 150
