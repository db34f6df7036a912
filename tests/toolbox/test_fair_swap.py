"""eaNeat in the place of eaSimple: what it spends, what it keeps, and what it puts up with."""

import gc
import operator
import random

import numpy as np
import pytest
from deap import gp, tools
from support import Min, arithmetic_pset, evolve, neat_toolbox, parse, trees

import deap_neat as dn
from deap_neat.neat import pareto

PSET, X = arithmetic_pset(1), np.linspace(-1, 1, 40)
EVALUATOR = dn.NumericEvaluator(PSET, X, X**3 + X)


def counting_mutation(calls):
    def mutate(tree):
        calls.append(tree)
        return (tree,)

    return mutate


@pytest.mark.parametrize(("cxpb", "mutpb"), [(0.5, 0.1), (0.0, 0.2), (0.7, 0.3), (0.9, 0.9)])
def test_the_sum_of_the_rates_is_the_share_that_is_varied(cxpb, mutpb):
    random.seed(0)
    toolbox, crossed, mutated = neat_toolbox(PSET, EVALUATOR), [], []
    toolbox.register("mate", lambda a, b: (crossed.append(a), (a, b))[1])
    toolbox.register("mutate", counting_mutation(mutated))
    dn.eaNeat(trees(PSET, 200), toolbox, cxpb, mutpb, 10, verbose=False)
    total = max(cxpb + mutpb, 1)
    assert len(crossed) / 2000 == pytest.approx(cxpb / total, abs=0.04)
    assert len(mutated) / 2000 == pytest.approx(mutpb / total, abs=0.04)


def test_copies_are_not_evaluated_and_lists_give_the_same_run():
    def run(through_lists):
        random.seed(0)
        toolbox, population = neat_toolbox(PSET, EVALUATOR), trees(PSET, 100)
        if through_lists:
            toolbox.decorate("vary", lambda vary: lambda *args, **named: vary(*args, **named))
        _, log = dn.eaNeat(population, toolbox, 0.2, 0.1, 10, verbose=False)
        assert [tree.fitness.values for tree in population] == list(map(EVALUATOR, population))
        assert sum(log.select("nevals")[1:]) < 350
        return list(map(str, population))

    assert run(through_lists=True) == run(through_lists=False)


@pytest.mark.parametrize("budget", [50, 51, 333])
def test_max_evals_is_spent_and_not_passed(budget, tmp_path):
    random.seed(0)
    calls = []
    toolbox = neat_toolbox(PSET, lambda tree: (calls.append(tree), EVALUATOR(tree))[1])
    population, log = evolve(toolbox, trees(PSET, 50), 1000, max_evals=budget)
    assert len(calls) == sum(log.select("nevals")) == budget
    assert len(population) == 50
    for total in budget, budget + 70:  # a resumed run counts what it has spent
        _, log = evolve(toolbox, population, 1000, max_evals=total, checkpoint=tmp_path / "run")
        assert sum(log.select("nevals")) == total


def test_max_evals_holds_with_batches():
    random.seed(0)
    toolbox = neat_toolbox(PSET, dn.NumericEvaluator(PSET, X, X**3, batch_size=9))
    _, log = evolve(toolbox, trees(PSET, 50), 1000, max_evals=777, halloffame=tools.HallOfFame(1))
    assert 700 < sum(log.select("nevals")) <= 777


def test_max_evals_is_checked():
    with pytest.raises(ValueError, match="max_evals must be at least 1"):
        evolve(neat_toolbox(PSET, EVALUATOR), trees(PSET, 5), max_evals=0)


def test_of_equally_fit_trees_the_hall_of_fame_keeps_the_smallest():
    random.seed(0)
    seen, hall = [], tools.HallOfFame(1)
    toolbox = neat_toolbox(PSET, lambda tree: (seen.append(len(tree)), (1.0,))[1])
    population = [parse("add(mul(ARG0, ARG0), neg(add(ARG0, ARG0)))", PSET) for _ in range(30)]
    evolve(toolbox, population, 10, halloffame=hall)
    assert len(hall[0]) == min(seen) < seen[0]


def test_statistics_may_sort_the_population():
    class Median(tools.Statistics):
        def compile(self, population):
            population.sort(key=len)
            return {"size": len(population[len(population) // 2])}

    random.seed(0)
    hall = tools.HallOfFame(3)
    toolbox = neat_toolbox(PSET, EVALUATOR)
    population, _ = evolve(toolbox, trees(PSET, 60), stats=Median(), halloffame=hall)
    everyone = [*population, *hall]
    assert [tree.fitness.values for tree in everyone] == list(map(EVALUATOR, everyone))


class Model:
    """What an `evaluate` may leave on an individual."""

    def __init__(self, text):
        self.text = text


def test_islands_carry_any_attribute():
    def evaluate(tree):
        tree.model = Model(str(tree))
        return EVALUATOR(tree)

    random.seed(0)
    islands = [trees(PSET, 20), trees(PSET, 20)]
    dn.eaIslands(islands, neat_toolbox(PSET, evaluate), 0.7, 0.3, 4, interval=2)
    assert all(tree.model.text == str(tree) for island in islands for tree in island)


def test_the_root_may_be_a_base_class():
    class Shape: ...

    class Box(Shape): ...

    pset = gp.PrimitiveSetTyped("MAIN", [float], Shape)
    pset.addPrimitive(lambda side: side * side, [float], Box, name="box")
    pset.addPrimitive(operator.add, [float, float], float)
    assert str(Min(dn.genNeat(pset))) == "box(add(ARG0, ARG0))"


def test_fronts_of_hundreds_of_objectives():
    costs = np.random.default_rng(0).integers(5, size=(60, 3)).astype(float)
    expected = pareto.fronts_of(costs)
    assert expected.max() > 2
    assert pareto.fronts_of(np.tile(costs, 100)).tolist() == expected.tolist()


def test_ctrl_c_leaves_the_collector_on():
    def interrupted_as_a_pause_begins(population, logbook):
        gc.disable()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evolve(
            neat_toolbox(PSET, EVALUATOR), trees(PSET, 5), callback=interrupted_as_a_pause_begins
        )
    was_on = gc.isenabled()
    gc.enable()
    assert was_on
