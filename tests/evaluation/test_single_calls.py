"""Calls on one individual, which must agree with batches."""

import functools
import math
import operator
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import gp
from support import Bundle, Max, Min, arithmetic_pset, gate_pset, make_pset, parse, trees

import deap_neat as dn

X = np.random.default_rng(0).uniform(-3, 3, (50, 2))
WORDS = np.random.default_rng(0).integers(256, size=(50, 2))
SHAPES = {"objectives": ("size", "metric", "depth"), "parsimony": 0.25}
GAIN = 2.0


def odd_constant():
    return random.choice([1, -2, 0.5, -0.0, True, np.float32(3), 2**40, math.inf, math.nan])


def numeric(y=X[:, 0], **options):
    pset = dn.primitives.koza_set(2)
    pset.addEphemeralConstant("odd_constant", odd_constant)
    return dn.NumericEvaluator(pset, X, y, check_direction=False, **options)


def with_adf():
    adf = gate_pset(2, "ADF")
    main = gate_pset(6)
    main.addADF(adf)
    for constant in 0, 1, True, 1.0:
        main.addTerminal(constant)
    return dn.BitSlicedEvaluator([main, adf], dn.problems.multiplexer(2), **SHAPES)


def with_odd_words(width):
    pset = dn.lanes.word_set(2, width)
    for constant in 5, True, -3, 2**63 + 1, 2**64 - 1, 2**64 + 9, np.uint8(7):
        pset.addTerminal(constant)
    return dn.WordEvaluator(pset, WORDS, WORDS[:, 0], width=width, output_bits=range(width))


EVALUATORS = {
    "rmse": numeric,
    "float32": lambda: numeric(dtype=np.float32, metric="mae", sample_weight=abs(X[:, 1])),
    "r2 of two outputs": lambda: numeric(X * [1, 5], metric="r2", **SHAPES),
    "scaled": lambda: numeric(X[:, 0] * X[:, 1], linear_scaling=True, sample_weight=abs(X[:, 1])),
    "scaled r2 of two outputs": lambda: numeric(X, metric="r2", linear_scaling=True),
    "scaled mae": lambda: numeric(X[:, 0] * X[:, 1], linear_scaling=True, metric="mae"),
    "scaled float32": lambda: numeric(linear_scaling=True, dtype=np.float32),
    "scaled classes": lambda: numeric(np.arange(50) % 3, metric="error", linear_scaling=True),
    "three classes": lambda: numeric(np.arange(50) % 3, metric="accuracy"),
    "hits": lambda: dn.BitSlicedEvaluator(
        gate_pset(6), dn.problems.multiplexer(2), metric="hits", check_direction=False
    ),
    "ADF": with_adf,
    "64 bits": functools.partial(with_odd_words, 64),
    "11 bits": functools.partial(with_odd_words, 11),
    "words": lambda: dn.WordEvaluator(
        dn.lanes.word_set(2, 8, constants=[3, 77]), WORDS, WORDS[:, 0], width=8, output_bits=[1, 7]
    ),
}


def population_for(evaluator, n):
    psets = evaluator.pset
    if not isinstance(psets, list):
        psets = [psets] * evaluator.n_outputs
    if len(psets) == 1:
        return trees(psets[0], n)
    return [Bundle(trees(pset, 1)[0] for pset in psets) for _ in range(n)]


@pytest.mark.parametrize("name", EVALUATORS)
def test_single_calls_agree_with_a_batch(name):
    random.seed(0)
    evaluator = EVALUATORS[name]()
    population = population_for(evaluator, 100)
    fitnesses = list(map(evaluator, population))
    assert fitnesses == evaluator.evaluate_many(population)
    assert {type(value) for fitness in fitnesses for value in fitness} == {float}
    predictions = list(map(evaluator.predict, population))
    expected = evaluator.predict_many(population)
    np.testing.assert_array_equal(np.array(predictions), expected, strict=True)


def test_several_threads_and_batches_of_cases():
    random.seed(0)
    evaluator = numeric(batch_size=7)
    unused = pickle.dumps(evaluator)
    population = population_for(evaluator, 2000)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(evaluator, population)) == evaluator.evaluate_many(population)
    for other in evaluator.draw_batch(), evaluator.with_cases(X[:9], X[:9, 1]):
        assert list(map(other, population[:50])) == other.evaluate_many(population[:50])
    assert pickle.dumps(evaluator) == unused


def test_changes_between_calls_are_noticed(monkeypatch):
    pset = make_pset(2, (lambda x: GAIN * x, 1))
    evaluator = dn.NumericEvaluator(pset, [[1, 0]], [0], metric="mae")
    tree = parse("f0(3.0)", pset)
    assert evaluator(tree) == (6,)
    tree[1].value = 4
    assert evaluator(tree) == (8,)
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert evaluator(tree) == (12,)
    pset.addPrimitive(operator.add, 2)
    assert evaluator(pickle.loads(pickle.dumps(parse("add(ARG0, 1.5)", pset)))) == (2.5,)
    assert evaluator.work.individuals == 4


def test_bad_individuals_are_refused_as_in_a_batch():
    pset = arithmetic_pset()
    evaluator = dn.NumericEvaluator(pset, X, X[:, 0])
    tree = parse("add(ARG0, ARG1)", pset)
    constants = [Min([gp.Terminal(value, False, object)]) for value in (None, 1j, 10**400)]
    stranger = parse("xor(ARG0, ARG1)", gate_pset(2))
    for bad in (
        Min(tree[:2]),
        Min([]),
        "x",
        [3],
        Bundle([tree, tree]),
        Max(tree),
        stranger,
        *constants,
    ):
        with pytest.raises((ValueError, TypeError, OverflowError)) as in_batch:
            evaluator.evaluate_many([bad, bad])
        with pytest.raises(in_batch.type) as alone:
            evaluator(bad)
        assert str(alone.value) == str(in_batch.value)
    assert [evaluator(tree)] * 2 == evaluator.evaluate_many([tree, tree])


@pytest.mark.parametrize("constant", [2, -1, 2**64, 0.5])
def test_a_boolean_tree_with_another_constant_is_refused(constant):
    evaluator = EVALUATORS["hits"]()
    with pytest.raises(ValueError, match="must be 0 or 1"):
        evaluator(Min([gp.Terminal(constant, False, object)]))
