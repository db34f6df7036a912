"""Screening: what is recorded, what is evaluated, and that it works wherever a run does."""

import json
import math
import multiprocessing.pool
import operator
import random
import statistics

import numba
import numpy as np
import pytest
from deap import gp, tools
from hypothesis import given
from support import (
    ROOT,
    Bundle,
    Max,
    Min,
    Two,
    arithmetic_pset,
    evolve,
    gate_pset,
    make_pset,
    neat_toolbox,
    parse,
    python,
    seeds,
    trees,
)

import deap_neat as dn
from deap_neat.compiling.recording import MOST_ROWS, calls_during
from deap_neat.neat import surrogate
from deap_neat.toolbox.sampled_trees import SampledTrees
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import vocabulary_of

PSET = arithmetic_pset(2)
X = np.random.default_rng(0).uniform(-1, 1, (40, 2))
Y = X[:, 0] ** 2 - X[:, 0] * X[:, 1] + 0.5
ROWS = X.tolist()


def by_rows(tree):
    function = dn.compile(tree, PSET)
    return (sum(abs(function(*row) - y) for row, y in zip(ROWS, Y.tolist(), strict=True)),)


def by_columns(tree):
    return (float(abs(dn.compile(tree, PSET)(*X.T) - Y).sum()),)


@numba.njit
def _error(function, rows, targets):
    total = 0.0
    for k in range(len(rows)):
        total += abs(function(rows[k, 0], rows[k, 1]) - targets[k])
    return total


def in_numba(tree):
    return (_error(dn.compile(tree, PSET), X, Y),)


def noisy(tree):
    return (by_rows(tree)[0] + random.random(),)


def outcome(population):
    return [(list(map(str, packing.trees_of(each))), each.fitness.values) for each in population]


def run(evaluate, ngen=8, seed=0, cls=Min, map_=map, settings=None, **options):
    random.seed(seed)
    toolbox = neat_toolbox(PSET, evaluate, **{"screening": True, **(settings or {})})
    toolbox.register("map", map_)
    return evolve(toolbox, trees(PSET, 40, 1, 3, cls), ngen, **options)


# Recording


@numba.njit
def _count_up(function, n):
    total = 0.0
    for k in range(n):
        total += function(float(k), 1.0)
    return total


@numba.njit(parallel=True)
def _count_up_in_parallel(function, n):
    total = 0.0
    for k in numba.prange(n):
        total += function(float(k), 1.0)
    return total


def recorded(simulate, n):
    tree = parse("add(ARG0, ARG1)", PSET)
    results = []
    [runs] = calls_during(lambda: results.append(simulate(dn.compile(tree, PSET), n)), [tree], 8)
    assert results == [n * (n + 1) / 2]
    return runs


@pytest.mark.parametrize("n", [3, 100, 1000, 123_456])
def test_runs_of_calls_are_few_and_spread_and_the_same_from_numba(n):
    runs = recorded(_count_up.py_func, n)
    assert runs == recorded(_count_up, n)
    for each in runs:
        assert each == [(each[0][0] + k, 1.0) for k in range(len(each))]
    assert min(n // 8, 8) <= len(runs) <= 16
    assert {len(each) for each in runs[:-1]} <= {8}
    assert np.diff([0, *(each[0][0] for each in runs), n]).max() <= max(n / 4, 8)


@pytest.mark.processes
def test_calls_under_prange_are_recorded_in_order():
    _count_up_in_parallel(dn.compile("ARG0", PSET), 1)
    n_threads = numba.get_num_threads()
    assert recorded(_count_up_in_parallel, 50_000) == recorded(_count_up, 50_000)
    assert numba.get_num_threads() == n_threads


def test_arrays_are_copied_and_cut_and_other_trees_and_objects_are_left_out():
    tree = parse("ARG0", PSET)
    long = np.arange(10.0 * MOST_ROWS)

    def evaluate():
        dn.compile("ARG1", PSET)(5, 6)
        function = dn.compile(str(tree), PSET)
        function("text", 1)
        function(long, ARG1=2)
        long[:] = 0

    [[[(array, number)]]] = calls_during(evaluate, [tree], 8)
    assert (array.tolist(), number) == (list(range(MOST_ROWS)), 2)


def test_arrays_of_different_shapes_are_cut_so_that_they_still_fit():
    tree = parse("mul(ARG0, ARG1)", PSET)
    arguments = np.ones((5, 3000)), np.ones(3000)
    [[[call]]] = calls_during(lambda: dn.compile(tree, PSET)(*arguments), [tree], 8)
    assert [array.shape for array in call] == [(5, 512), (512,)]


# Behaviours


@pytest.mark.parametrize("is_compiled", [True, False])
def test_outputs_on_a_sample_are_those_of_gp_compile(is_compiled):
    pset = arithmetic_pset(2)
    pset.addPrimitive(operator.truediv, 2)
    if not is_compiled:
        pset.addPrimitive(lambda x: float(str(x)), 1, name="opaque")
    calls = [(x, k % 3) for k, (x, _) in enumerate(ROWS)]
    population = trees(pset, 50)

    def plain(tree, call):
        try:
            return gp.compile(tree, pset)(*call)
        except ZeroDivisionError:
            return math.nan

    outputs = SampledTrees(pset, [calls])(packing.read(vocabulary_of(pset), population))
    expected = [[plain(tree, call) for call in calls] for tree in population]
    np.testing.assert_array_equal(outputs, expected)


@given(seeds)
def test_a_guess_is_the_weighted_mean_of_the_three_nearest(seed):
    generator = np.random.default_rng(seed)
    known, new = generator.integers(-3, 4, (2, 12, 19)).astype(float)
    standings = generator.random(len(known))
    model = surrogate.Surrogate.of(known, np.zeros((len(known), 1)))

    def score(value, others):
        return sum(2 if other < value else other == value for other in others)

    def description(row):
        ranks = [score(x, row[k - k % 8 :][:8]) for k, x in enumerate(row)]
        return ranks + [score(x, model.thresholds.tolist()) for x in row]

    descriptions = np.array([description(row) for row in [*known.tolist(), *new.tolist()]])
    ours = model.describe(np.vstack([known, new])).reshape(len(descriptions), -1)
    assert ours.tolist() == descriptions.tolist()
    nobody = np.full(len(new), -1)
    guesses, _ = surrogate._guesses(ours[len(known) :], nobody, ours[: len(known)], standings)
    for guess, row in zip(guesses, descriptions[len(known) :], strict=True):
        distances = abs(descriptions[: len(known)] - row).sum(axis=1)
        nearest = sorted(range(len(known)), key=lambda k: (distances[k], -k))[:3]
        weights = 1 / (distances[nearest] + 1) ** 2
        assert guess == pytest.approx(np.average(standings[nearest], weights=weights))


def test_where_only_ranks_count_a_multiple_of_a_known_tree_is_known():
    generator = np.random.default_rng(0)
    kinds = generator.normal(size=(10, 32))
    scales = 10.0 ** generator.uniform(-2, 2, (60, 1))
    outputs = np.tile(kinds, (6, 1)) * scales
    model = surrogate.Surrogate.of(outputs, np.zeros((60, 1)))
    candidates = np.array([3 * outputs[0], outputs[0], generator.normal(size=32)])
    by_kind = np.tile(np.arange(10) / 10, 6)
    by_scale = surrogate.standings_of(scales[:, 0])
    assert model.appraise(candidates, by_kind).is_known.tolist() == [True, True, False]
    assert model.appraise(candidates, by_scale).is_known.tolist() == [False, True, False]


def test_the_memory_is_bounded():
    model = surrogate.Surrogate.of(np.zeros((3, 8)), np.zeros((3, 1)))
    for k in range(30):
        model = model.with_more(np.full((50, 8), 1.0), np.full((50, 1), k))
    assert len(model.descriptions) == len(model.costs) == surrogate.CAPACITY
    assert model.costs[-1] == 29


# Runs


@pytest.mark.parametrize("evaluate", [by_rows, by_columns, in_numba])
def test_it_gets_further_on_the_same_evaluations(evaluate):
    def mean_error(screening):
        options = {"settings": {"screening": screening}, "max_evals": 400}
        runs = [run(evaluate, 1000, seed, **options)[0] for seed in range(9)]
        return statistics.fmean(min(each.fitness.values for each in last)[0] for last in runs)

    assert mean_error(screening=True) < 0.7 * mean_error(screening=False)


def test_every_fitness_is_real_every_evaluation_is_counted_and_few_behave_alike():
    seen = []

    def evaluate(tree):
        seen.append(str(tree))
        return by_rows(tree)

    population, log = run(evaluate, 1000, max_evals=200)
    assert 195 < len(seen) == sum(log.select("nevals")) <= 200
    assert set(log.select("nevals")[1:-1]) == {8, 8 + 3}
    assert all(tree.fitness.values == by_rows(tree) for tree in population)
    errors = [round(by_rows(text)[0], 6) for text in seen[40:]]
    assert len(set(errors)) >= len(errors) - 3 * log.select("nevals").count(8 + 3) - 5


@pytest.mark.parametrize("budget", [41, 44, 47, 60])
def test_recording_keeps_within_the_budget(budget):
    assert budget - 3 <= sum(run(by_rows, 1000, max_evals=budget)[1].select("nevals")) <= budget


def test_each_of_many_calls_on_short_arrays_shows_all_its_elements():
    calls = [(X[k : k + 3, 0], 1.0) for k in range(32)]
    forest = packing.read(vocabulary_of(PSET), [parse("ARG0", PSET)])
    [outputs] = SampledTrees(PSET, [calls])(forest)
    assert list(map(set, outputs.reshape(32, -1))) == [set(array) for array, _ in calls]


@pytest.mark.processes
def test_a_pool_of_processes_and_scoops_workers_give_the_serial_run():
    script = ROOT / "tests/scripts/screened.py"
    serial = python(script, "map").stdout
    assert "ARG0" in serial
    assert python(script, "pool").stdout == serial
    alone = python(script, "scoop").stdout
    assert python("-m", "deap_neat.launch", "-n", 2, script, "scoop").stdout == alone


def test_a_seed_gives_one_run_under_any_map_and_in_your_own_loop():
    expected = outcome(run(by_rows)[0])
    with multiprocessing.pool.ThreadPool(2) as pool:
        for map_ in dn.batch_map, pool.map:
            assert outcome(run(by_rows, map_=map_)[0]) == expected
    toolbox = neat_toolbox(PSET, by_rows, screening=True)
    for _ in range(2):
        random.seed(0)
        population = trees(PSET, 40, 1, 3)
        for tree in population:
            tree.fitness.values = by_rows(tree)
        toolbox.speciate(population)
        toolbox.share(population)
        for _ in range(8):
            offspring = toolbox.vary(toolbox.selectParents(population), 8, 0.7, 0.3)
            for tree in offspring:
                tree.fitness.values = by_rows(tree)
            population = toolbox.survive(population, offspring)
        assert outcome(population) == expected


@pytest.mark.parametrize(
    ("evaluate", "settings"),
    [
        (by_rows, {}),
        (by_columns, {}),
        (noisy, {}),
        (by_rows, {"behaviour": X}),
        (by_rows, {"behaviour": lambda tree: [len(tree), tree.height]}),
        (by_rows, {"speciation": "behaviour", "screening": False}),
        (in_numba, {"speciation": "behaviour"}),
        (dn.NumericEvaluator(PSET, np.tile(X, (20, 1)), np.tile(Y, 20)), {}),
    ],
)
@pytest.mark.parametrize("stop", [0, 3, 6])
def test_a_resumed_run_is_the_uninterrupted_one(evaluate, settings, stop, tmp_path):
    options = {"settings": settings, "checkpoint": tmp_path / "run"}
    run(evaluate, stop, **options)
    population, log = run(evaluate, 9, **options)
    expected, expected_log = run(evaluate, 9, settings=settings)
    assert outcome(population) == outcome(expected)
    assert log.select("nevals") == expected_log.select("nevals")


def test_a_checkpoint_with_damaged_experience_is_refused(tmp_path):
    path = tmp_path / "run"
    run(by_rows, 2, checkpoint=path)
    document = json.loads(path.read_text())
    document["experience"][0][2] = {"numpy": ["int64", [1], [0]]}
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="incomplete"):
        run(by_rows, 4, checkpoint=path)


def test_what_was_learnt_goes_with_the_evaluate():
    toolbox = neat_toolbox(PSET, by_rows, screening=True)

    def change(population, log):
        if len(log) == 3:
            toolbox.register("evaluate", lambda tree: by_rows(tree))

    _, log = evolve(toolbox, trees(PSET, 40, 1, 3), 3, callback=change)
    assert log.select("nevals") == [40, 8 + 3, 8 + 40, 8 + 3]


@pytest.mark.parametrize(
    ("cls", "evaluate", "settings"),
    [
        (Max, lambda tree: (-by_rows(tree)[0],), {"selection": "tournament"}),
        (Two, lambda tree: (-by_rows(tree)[0], len(tree)), {}),
        (Two, lambda tree: (-by_rows(tree)[0], by_columns(tree)[0]), {"selection": "lexicase"}),
        (Min, noisy, {"dynamic_depth": True}),
    ],
)
def test_scores_objectives_and_noise(cls, evaluate, settings):
    def least_error(ngen):
        runs = [run(evaluate, ngen, seed, cls, map, settings)[0] for seed in range(4)]
        return statistics.fmean(min(map(by_rows, population))[0] for population in runs)

    assert least_error(25) < 0.7 * least_error(0)


@pytest.mark.parametrize("kind", ["one pset", "two psets", "ADF"])
def test_several_trees(kind):
    first = arithmetic_pset(2)
    second = first if kind == "one pset" else make_pset(1, (operator.mul, 2), name="ADF0")
    if kind == "ADF":
        first.addADF(second)

    def evaluate(individual):
        if kind == "ADF":
            outputs = dn.compileADF(individual, [first, second])(*X.T)
        else:
            outputs = dn.compile(individual[0], first)(*X.T)
            outputs = outputs + dn.compile(individual[1], second)(*X.T[: len(second.arguments)])
        return (float(abs(outputs - Y).sum()),)

    toolbox = neat_toolbox(
        first if kind == "one pset" else [first, second], evaluate, screening=True
    )
    population = [Bundle(trees(first, 1, 1, 2) + trees(second, 1, 1, 2)) for _ in range(40)]
    at_first = min(map(evaluate, population))[0]
    evolve(toolbox, population, 25)
    assert min(map(evaluate, population))[0] < 0.5 * at_first


def test_islands():
    def result():
        random.seed(0)
        toolbox = neat_toolbox(PSET, by_rows, screening=True)
        islands = [trees(PSET, 20, 1, 3) for _ in range(2)]
        _, logs = dn.eaIslands(islands, toolbox, 0.7, 0.3, 4, interval=2, migrants=2)
        return list(map(outcome, islands)), logs[0].select("nevals")

    assert result() == result()
    assert result()[1] == [20, 4 + 3, 4, 4 + 3, 4]


def test_trees_stay_within_the_size_limit():
    population, _ = run(lambda tree: (1 + 0.01 / len(tree) + 0 * by_rows(tree)[0],), 40)
    assert max(map(len, population)) < 70


@pytest.mark.parametrize("is_boolean", [False, True])
def test_an_evaluator_scores_candidates_on_a_sample_and_offspring_on_all(is_boolean):
    pset = gate_pset(20) if is_boolean else PSET
    if is_boolean:
        evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(4))
    else:
        evaluator = dn.NumericEvaluator(pset, np.tile(X, (50, 1)), np.tile(Y, 50))

    def least_error(screening):
        random.seed(0)
        toolbox = neat_toolbox(pset, evaluator, screening=screening)
        population, log = evolve(toolbox, trees(pset, 50, 1, 3), 1000, max_evals=250)
        assert [tree.fitness.values for tree in population] == evaluator.evaluate_many(population)
        assert log[1]["nevals"] == 10 or not screening
        return tools.selBest(population, 1)[0].fitness.values[0]

    assert least_error(screening=True) < 0.95 * least_error(screening=False)


def test_species_by_recorded_behaviour_group_equal_functions():
    toolbox = neat_toolbox(PSET, by_rows, speciation="behaviour")
    texts = "ARG0", "neg(neg(ARG0))", "ARG1", "add(ARG1, 0.0001)", "neg(ARG0)"
    population = [parse(text, PSET) for text in texts]
    for tree in population:
        tree.fitness.values = by_rows(tree)
    toolbox.speciate(population)
    assert [tree.species for tree in population] == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("evaluate", "settings", "message"),
    [
        (lambda tree: (gp.compile(tree, PSET)(1, 2),), {}, "could be recorded.*behaviour="),
        (by_rows, {"behaviour": [(1, 2, 3)]}, "which take 2"),
        (by_rows, {"behaviour": []}, "rows"),
        (by_rows, {"behaviour": 5}, "rows"),
        (by_rows, {"behaviour": lambda tree: math.nan}, "no tree gives a number"),
        (by_rows, {"behaviour": lambda tree: range(len(tree))}, "as many numbers"),
        (by_rows, {"behaviour": X, "screening": False}, "only with screening"),
    ],
)
def test_refusals(evaluate, settings, message):
    with pytest.raises(ValueError, match=message):
        run(evaluate, settings=settings)
