"""Lexicase selection against DEAP's selectors, and in runs."""

import collections
import itertools
import math
import random
import statistics
import tracemalloc

import numba
import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools
from hypothesis import given
from scipy import stats
from support import Bundle, arithmetic_pset, evolve, gate_pset, neat_toolbox, parse, seeds, trees

import deap_neat as dn
from deap_neat.neat import lexicase
from deap_neat.neat.lexicase import _median

PSET, TABLE = gate_pset(6), dn.problems.multiplexer(2)


def with_fitness(rows, weights):
    fitness = type("Cases", (base.Fitness,), {"weights": tuple(weights)})
    individuals = [gp.PrimitiveTree([]) for _ in rows]
    for individual, values in zip(individuals, rows, strict=True):
        individual.fitness = fitness(tuple(values))
    return individuals


def counts(individuals, chosen):
    by_id = collections.Counter(map(id, chosen))
    return np.array([by_id[id(individual)] for individual in individuals])


def survivors_of_every_order(errors):
    for cases in itertools.permutations(range(errors.shape[1])):
        kept = np.arange(len(errors))
        for case in cases:
            values = errors[kept, case]
            kept = kept[values <= values.min() + np.median(abs(values - np.median(values)))]
        yield kept


def assert_same_frequencies(ours, theirs):
    table = np.array([ours, theirs])[:, ours + theirs > 0]
    assert stats.chi2_contingency(table).pvalue > 1e-3
    assert (theirs[ours == 0] == 0).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_whole", [True, False])
def test_frequencies_on_fitness_values_are_deaps(seed, is_whole):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 4, (12, 6)) if is_whole else rng.normal(size=(12, 6))
    individuals = with_fitness([*rows.tolist(), rows[0].tolist()], [-1, 0.1, -3, 1, -0.7, -1])
    deaps = tools.selLexicase if is_whole else tools.selAutomaticEpsilonLexicase
    ours = counts(individuals, dn.selLexicase(individuals, 50_000))
    assert_same_frequencies(ours, counts(individuals, deaps(individuals, 3000)))


def test_the_odds_are_those_of_every_order_of_the_cases():
    errors = np.random.default_rng(0).normal(size=(60, 6))
    odds = np.zeros(len(errors))
    for kept in survivors_of_every_order(errors):
        odds[kept] += 1 / len(kept)
    winners = lexicase.select_by_errors(errors, 50_000, True, None, random.Random(0))
    observed = np.bincount(winners, minlength=len(errors))
    assert not observed[odds == 0].any()
    expected = odds / odds.sum() * len(winners)
    assert stats.chisquare(observed[odds > 0], expected[odds > 0]).pvalue > 1e-3
    is_commonest = winners == observed.argmax()
    assert stats.pearsonr(is_commonest[1:], is_commonest[:-1] * 1.0).pvalue > 1e-3


@pytest.mark.parametrize("kind", ["bits", "words", "floats", "classes"])
def test_frequencies_on_an_evaluators_cases_are_deaps(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7, 2))
    floats, lanes = arithmetic_pset(), dn.lanes.word_set(2, 4, constants=[5])
    evaluator = {
        "bits": lambda: dn.BitSlicedEvaluator(
            PSET, rng.random((70, 6)) < 0.5, rng.random(70) < 0.5
        ),
        "words": lambda: dn.WordEvaluator(
            lanes, rng.integers(16, size=(7, 2)), range(7), width=4, output_bits=range(4)
        ),
        "floats": lambda: dn.NumericEvaluator(floats, X, X[:, 0] ** 2),
        "classes": lambda: dn.NumericEvaluator(floats, X, X[:, 0] > X[:, 1], metric="error"),
    }[kind]()
    population = trees(evaluator.pset, 80 if kind == "bits" else 15, 1, 3)  # bits: past one word
    errors = evaluator.case_errors(population).tolist()
    stand_ins = with_fitness(errors, [-1] * evaluator.n_cases)
    deaps = tools.selAutomaticEpsilonLexicase if kind == "floats" else tools.selLexicase
    ours = counts(population, dn.selLexicase(population, 50_000, evaluator))
    assert_same_frequencies(ours, counts(stand_ins, deaps(stand_ins, 1500)))


@given(seeds)
def test_exactly_those_that_some_order_of_the_cases_keeps_are_chosen(seed):
    errors = np.random.default_rng(seed).choice([0.5, 1.25, 2, 7], (9, 4))
    possible = set().union(*survivors_of_every_order(errors))
    individuals = with_fitness(errors.tolist(), [-1] * 4)
    assert set(np.flatnonzero(counts(individuals, dn.selLexicase(individuals, 5000)))) == possible


def test_nan_and_infinity_lose():
    rows = [[math.nan, math.nan], [math.inf, 0.5], [math.inf, math.inf], [math.nan, 9.5]]
    individuals = with_fitness(rows, [-1, -1])
    assert counts(individuals, dn.selLexicase(individuals, 99)).tolist() == [0, 99, 0, 0]


def test_each_output_counts_and_dont_cares_do_not():
    pset = gate_pset(1)
    evaluator = dn.BitSlicedEvaluator(pset, [0, 1], [[0, 0], [1, 1]], care=[[1, 1], [0, 1]])
    right, wrong = (parse(text, pset, gp.PrimitiveTree) for text in ("ARG0", "not_(ARG0)"))
    zero = parse("xor(ARG0, ARG0)", pset, gp.PrimitiveTree)
    population = [Bundle(pair) for pair in ([right, right], [zero, right], [right, wrong])]
    chosen = counts(population, dn.selLexicase(population, 1000, evaluator))
    assert min(chosen[:2]) > 400
    assert chosen[2] == 0


@pytest.mark.parametrize("is_boolean", [True, False])
def test_memory_is_bounded_on_a_million_cases(is_boolean):
    if is_boolean:
        evaluator = dn.BitSlicedEvaluator(gate_pset(20), dn.problems.multiplexer(4))
    else:
        X = np.random.default_rng(0).normal(size=(10**6, 2))
        evaluator = dn.NumericEvaluator(arithmetic_pset(), X, X[:, 0] ** 3)
    population = trees(evaluator.pset, 1000)
    dn.selLexicase(population[:2], 1, evaluator)
    tracemalloc.start()
    assert len(dn.selLexicase(population, 1000, evaluator)) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (16 if is_boolean else 200) * 2**20  # all the errors are 120 MiB, or 7.5 GiB


def test_bad_calls():
    assert dn.selLexicase([], 0) == []
    with pytest.raises(ValueError, match="cannot be chosen from 0"):
        dn.selLexicase([], 1)
    with pytest.raises(ValueError, match="evaluate it first"):
        dn.selLexicase(trees(PSET, 2), 1)
    with pytest.raises(TypeError, match="one of deap_neat's evaluators"):
        dn.selLexicase(trees(PSET, 2), 1, len)


def test_a_run_without_cases_is_refused():
    with pytest.raises(ValueError, match="needs cases"):
        evolve(neat_toolbox(PSET, lambda tree: (len(tree),), selection="lexicase"), trees(PSET, 5))


def test_down_sampled_lexicase_under_eaSimple():
    evaluator, toolbox = dn.BitSlicedEvaluator(PSET, TABLE, batch_size=32), base.Toolbox()
    toolbox.register("evaluate", evaluator)
    toolbox.register("map", dn.batch_map)
    toolbox.register("select", dn.selLexicase, evaluator=evaluator)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", dn.mutSubtree, pset=PSET)
    best = tools.HallOfFame(1)
    algorithms.eaSimple(trees(PSET, 200), toolbox, 0.7, 0.2, 30, halloffame=best, verbose=False)
    assert best[0].fitness.values == evaluator(best[0]) <= (4,)


def test_lexicase_solves_the_11_multiplexer():
    pset, table, best = gate_pset(11), dn.problems.multiplexer(3), tools.HallOfFame(1)
    toolbox = neat_toolbox(pset, dn.BitSlicedEvaluator(pset, table), selection="lexicase")
    evolve(toolbox, trees(pset, 500, 2, 2), 150, halloffame=best, target=0)
    function = gp.compile(best[0], pset)
    assert [function(*case) for case in table.inputs.tolist()] == table.outputs[:, 0].tolist()


X = np.linspace(-1, 1, 12)
creator.create("FitnessCases", base.Fitness, weights=(-1.0,) * len(X))
creator.create("Cases", gp.PrimitiveTree, fitness=creator.FitnessCases)


@pytest.mark.parametrize(
    ("select", "options"),
    [
        (tools.selAutomaticEpsilonLexicase, {}),
        (tools.selLexicase, {}),
        (dn.selLexicase, {}),
        (None, {"selection": "lexicase"}),
    ],
)
def test_a_script_with_a_value_for_each_case_optimises_all_of_them(select, options):
    pset = dn.primitives.koza_set(1)
    evaluator = dn.NumericEvaluator(pset, X, X**4 + X**3 + X**2 + X)

    def least_mean_error(seed, **options):
        random.seed(seed)
        toolbox = neat_toolbox(
            pset, lambda tree: evaluator.case_errors([tree])[0].tolist(), **options
        )
        if select:
            toolbox.register("select", select)
        population, _ = evolve(toolbox, trees(pset, 60, 1, 3, creator.Cases), 15)
        assert len(set(map(id, population))) == 60
        return min(statistics.fmean(tree.fitness.values) for tree in population)

    on_all = statistics.fmean(least_mean_error(seed, **options) for seed in range(3))
    on_the_first = statistics.fmean(
        least_mean_error(seed, selection="species") for seed in range(3)
    )
    assert on_all < 0.7 * on_the_first


def test_the_median_is_numpys():
    median = numba.njit(lambda values: _median(values, len(values)))
    rng = np.random.default_rng(0)
    for n in range(1, 200):
        for values in rng.normal(size=n), rng.integers(-2, 3, n).astype(float), np.arange(n) / 4:
            assert median(values.copy()) == np.median(values)
