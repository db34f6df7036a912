"""register and eaNeat inside the kinds of script that users have."""

import copy
import functools
import itertools
import math
import operator
import pickle
import random

import pytest
from deap import algorithms, base, gp, tools
from hypothesis import given
from support import (
    Max,
    Min,
    Two,
    arithmetic_pset,
    evolve,
    gate_pset,
    is_well_typed,
    neat_toolbox,
    seeds,
    trees,
    typed_pset,
)

import deap_neat as dn

TABLE, PSET = dn.problems.multiplexer(2), gate_pset(6)


def multiplexer_run(seed, metric="errors", ngen=15, run_options=None, **options):
    random.seed(seed)
    toolbox = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE, metric=metric), **options)
    population = trees(PSET, 150, 2, 2, Min if metric == "errors" else Max)
    return evolve(toolbox, population, ngen, **(run_options or {}))


@pytest.mark.parametrize("dynamic_depth", [False, True])
def test_one_seed_gives_one_run(dynamic_depth):
    runs = [multiplexer_run(seed, dynamic_depth=dynamic_depth) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]
    evaluator = dn.BitSlicedEvaluator(PSET, TABLE)
    assert [each.fitness.values for each in runs[0][0]] == evaluator.evaluate_many(runs[0][0])


def test_the_operators_in_a_users_loop_are_eaNeat():
    random.seed(1)
    toolbox = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE))
    population = trees(PSET, 150, 2, 2)
    for individual in population:
        individual.fitness.values = toolbox.evaluate(individual)
    toolbox.speciate(population)
    toolbox.share(population)
    for _ in range(15):
        offspring = toolbox.vary(toolbox.selectParents(population), len(population), 0.7, 0.3)
        for child in offspring:
            child.fitness.values = toolbox.evaluate(child)
        population = toolbox.survive(population, offspring)
    assert population == multiplexer_run(1)[0]


@pytest.mark.parametrize("archive", [functools.partial(tools.HallOfFame, 9), tools.ParetoFront])
@pytest.mark.parametrize("options", [{}, {"dynamic_depth": True, "crossover": "subtree"}])
def test_the_map_changes_nothing(archive, options):
    """With batch_map, most offspring never become objects."""
    pset, runs = arithmetic_pset(1), []
    for map_ in map, dn.batch_map:
        random.seed(3)
        evaluator = dn.NumericEvaluator(pset, range(9), [x**3 - 4 for x in range(9)], metric="r2")
        toolbox, best = neat_toolbox(pset, evaluator, max_depth=6, **options), archive()
        toolbox.register("map", map_)
        toolbox.register("mutate", gp.mutNodeReplacement, pset=pset)
        toolbox.decorate("mutate", gp.staticLimit(lambda tree: len(str(tree)), 120))
        population, log = evolve(toolbox, trees(pset, 60, 1, 2, Max), 20, halloffame=best)
        marks = [(str(each), sorted(vars(each).items())) for each in population]
        runs.append((marks, log, [(str(each), each.fitness) for each in best]))
    assert runs[0] == runs[1]


def test_a_replaced_operator_is_used():
    toolbox, sizes = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE)), []
    toolbox.decorate("share", lambda f: lambda pop, **kw: (sizes.append(len(pop)), f(pop, **kw)))
    evolve(toolbox, trees(PSET, 10), 1)
    assert sizes == [10, 20, 10]


def test_maximising_hits_searches_as_well_as_minimising_errors():
    def errors(metric, seed):
        best = tools.selBest(multiplexer_run(seed, metric, 30)[0], 1)[0].fitness.values[0]
        return best if metric == "errors" else 64 - best

    hits, baseline = (sum(errors(m, seed) for seed in range(12)) for m in ("hits", "errors"))
    assert hits <= 1.25 * baseline


def test_target_and_time_limit():
    options = {"target": 64, "halloffame": (best := tools.HallOfFame(1))}
    _, log = multiplexer_run(1, "hits", 500, options, crossover="subtree")
    assert best[0].fitness.values == (64,)
    assert log[-1]["gen"] < 500
    assert len(multiplexer_run(1, run_options={"time_limit": 0})[1]) == 1


def test_statistics_logbook_and_progress(capsys):
    calls = itertools.count()
    toolbox = neat_toolbox(PSET, lambda tree: (next(calls) * 0 + len(tree),))
    stats = tools.MultiStatistics(size=tools.Statistics(len))
    stats.register("max", max)
    population = trees(PSET, 30)
    result, log = dn.eaNeat(population, toolbox, 0.5, 0.1, 4, stats, progress=True)
    assert result is population
    assert log.select("gen") == [0, 1, 2, 3, 4]
    assert sum(log.select("nevals")) == next(calls)
    assert log[-1]["nspecies"] == len({individual.species for individual in population})
    assert log.chapters["size"][-1]["max"] == max(map(len, population))
    printed = capsys.readouterr()
    assert "nspecies" in printed.out
    assert "4/4" in printed.err


@pytest.mark.parametrize("cls", [Min, Max, Two])
@pytest.mark.parametrize("archive", [functools.partial(tools.HallOfFame, 3), tools.ParetoFront])
def test_nan_never_wins(cls, archive):
    seen = []

    def evaluate(tree):
        weights = tree.fitness.weights
        choices = [math.nan, math.nan, 0, random.gauss(0, 5), -weights[0] * math.inf]
        seen.append(type(tree.fitness)([random.choice(choices) for _ in weights]))
        return seen[-1].values

    best = archive()
    population, _ = evolve(neat_toolbox(PSET, evaluate), trees(PSET, 40, cls=cls), halloffame=best)
    fitnesses = [fitness for fitness in seen if not any(map(math.isnan, fitness.values))]
    assert best[0].fitness == max(fitnesses)
    assert any(individual.fitness == max(fitnesses) for individual in population)
    assert not any(math.isnan(value) for each in best for value in each.fitness.values)


def test_a_run_in_which_everything_is_nan():
    best = tools.HallOfFame(1)
    toolbox = neat_toolbox(PSET, lambda _: (math.nan,))
    assert len(evolve(toolbox, trees(PSET, 9), halloffame=best, target=0)[1]) == 11
    assert len(best) == 0


def opaque(function):
    return lambda *individuals, **options: function(*individuals, **options)


@pytest.mark.parametrize("crossover", ["neat", "subtree", "keep"])
@pytest.mark.parametrize(
    ("key", "limit"), [(operator.attrgetter("height"), 3), (len, 12), (lambda t: len(str(t)), 90)]
)
def test_static_limits_hold(crossover, key, limit):
    toolbox = base.Toolbox()
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("grow", gp.genFull, min_=0, max_=2)
    toolbox.register("mutate", gp.mutUniform, expr=toolbox.grow, pset=PSET)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(key, limit))
    dn.register(toolbox, PSET, crossover=crossover)
    toolbox.register("evaluate", lambda tree: (key(tree),))  # growth is rewarded
    population, _ = evolve(toolbox, trees(PSET, 60, 1, 1, Max), 15)
    assert 0.9 * limit <= max(map(key, population)) <= limit
    assert max(map(key, algorithms.varAnd(population, toolbox, 1, 0))) <= limit


def test_a_limit_under_another_decorator_is_kept_and_the_loss_is_reported():
    toolbox = base.Toolbox()
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.decorate("mate", gp.staticLimit(len, 9), opaque)
    with pytest.warns(UserWarning, match="other decorators"):
        dn.register(toolbox, PSET, crossover="subtree")
    toolbox.register("evaluate", lambda tree: (len(tree),))
    population, _ = dn.eaNeat(trees(PSET, 50, 1, 1, Max), toolbox, 1, 0, 10, verbose=False)
    assert max(map(len, population)) == 9


def test_register_leaves_the_rest_alone():
    toolbox = base.Toolbox()
    for name in "select", "evaluate", "mutate":
        toolbox.register(name, len)
    before = dict(vars(toolbox))
    dn.register(toolbox, PSET)
    assert all(getattr(toolbox, name) is function for name, function in before.items())
    assert len(pickle.loads(pickle.dumps(toolbox)).mate(*trees(PSET, 2))) == 2


@pytest.mark.parametrize(
    "options", [{"crossover": "x"}, {"threshold": -1}, {"p_worst": math.nan}, {"max_depth": 0}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        neat_toolbox(PSET, **options)


def test_bad_runs_are_refused():
    with pytest.raises(ValueError, match="register first"):
        evolve(base.Toolbox(), trees(PSET, 2))
    with pytest.raises(ValueError, match="empty"):
        evolve(neat_toolbox(PSET, len), [])
    with pytest.raises(ValueError, match="cxpb and mutpb"):
        dn.eaNeat(trees(PSET, 2), neat_toolbox(PSET, len), 0, 0, 1)


def test_a_population_of_one():
    toolbox = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE))
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("min", min)
    errors = evolve(toolbox, trees(PSET, 1), 100, stats=stats)[1].select("min")
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0]


@given(seeds)
def test_typed_trees_stay_typed(seed):
    random.seed(seed)
    pset = typed_pset()
    toolbox = neat_toolbox(pset, crossover=random.choice(["neat", "subtree"]))
    toolbox.register("evaluate", lambda t: (gp.compile(t, pset)(0.5, 0.1, "ab") + 1 / len(t),))
    population, _ = evolve(toolbox, trees(pset, 20, 1, 3), 3)
    for a, b in itertools.pairwise(population):
        dn.cxNeat(a, b)
        dn.cxSubtree(a, b)
        dn.mutSubtree(a, pset)
    assert all(is_well_typed(tree, pset) for tree in population)


def test_types_with_only_terminals_or_only_functions():
    pset = gp.PrimitiveSetTyped("MAIN", [str], bool)
    pset.addPrimitive(str.isalpha, [str], bool)
    pset.addPrimitive(operator.or_, [bool, bool], bool)
    tree = Min(gp.PrimitiveTree.from_string("isalpha(ARG0)", pset))
    for _ in range(200):
        assert is_well_typed(dn.mutSubtree(tree, pset)[0], pset)
    assert len(tree) > 2


def test_side_effect_primitives():
    """As in the artificial ant: terminals are actions, and functions sequence them."""
    trail = []
    pset = gp.PrimitiveSet("ANT", 0)
    pset.addPrimitive(lambda a, b: lambda: (a(), b()), 2, name="prog2")
    for move in "LRF":
        pset.addTerminal(functools.partial(trail.append, move), name=move)

    def evaluate(tree):
        trail.clear()
        gp.compile(tree, pset)()
        return (sum(a == b for a, b in zip(trail, "FFLFFRFF", strict=False)),)

    best = tools.HallOfFame(1)
    evolve(neat_toolbox(pset, evaluate), trees(pset, 100, 2, 2, Max), 60, halloffame=best, target=8)
    assert evaluate(best[0]) == (8,)


def test_a_mutation_that_edits_constants_in_place_leaves_the_parents_alone():
    pset = arithmetic_pset(1)

    def nudge(tree):
        for node in tree:
            if node.name == "uniform":
                node.value += random.gauss(0, 1)
        return (tree,)

    def evaluate(tree):
        return (abs(gp.compile(tree, pset)(1.0) - 3),)

    toolbox = neat_toolbox(pset, evaluate)
    toolbox.register("mutate", nudge)
    population, _ = evolve(toolbox, trees(pset, 50, 2, 2))
    assert all(tree.fitness.values == evaluate(tree) for tree in population)


def test_ephemerals_are_drawn_afresh_and_attributes_are_cloned():
    pset = arithmetic_pset()
    population = trees(pset, 50, 2, 2)
    before = {node.value for tree in population for node in tree if node.name == "uniform"}
    for tree in population:
        tree.notes = ["mine"]
    evolve(neat_toolbox(pset, lambda tree: (1 / len(tree),)), population)
    assert {node.value for tree in population for node in tree if node.name == "uniform"} - before
    assert len({id(tree.notes) for tree in population}) == 50


def test_unpickled_populations_run_like_the_originals():
    original = multiplexer_run(1)[0]
    toolbox, results = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE)), []
    for population in pickle.loads(pickle.dumps(original)), copy.copy(original):
        random.seed(2)
        results.append(list(map(str, evolve(toolbox, population)[0])))
    assert results[0] == results[1]


def test_a_pset_may_grow_after_register():
    pset = gate_pset(2)
    toolbox = neat_toolbox(pset, dn.BitSlicedEvaluator(pset, dn.problems.even_parity(2)))
    pset.addPrimitive(operator.eq, 2)
    assert toolbox.evaluate(gp.PrimitiveTree.from_string("eq(ARG0, ARG1)", pset)) == (0,)
    assert "eq(" in "".join(map(str, evolve(toolbox, trees(pset, 50))[0]))


def test_batch_map():
    evaluator, toolbox = dn.BitSlicedEvaluator(PSET, TABLE), base.Toolbox()
    population = trees(PSET, 20) * 2
    expected = list(map(evaluator, population))
    toolbox.register("evaluate", evaluator)
    assert dn.batch_map(toolbox.evaluate, iter(population)) == expected
    assert evaluator.work.duplicates >= 20  # so they went in one call
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda tree: len(tree) < 5, 99))
    penalised = [f if len(t) < 5 else (99,) for t, f in zip(population, expected, strict=True)]
    assert dn.batch_map(toolbox.evaluate, population) == penalised != expected
    assert dn.batch_map(pow, [2, 3], [3, 2]) == [8, 9]
