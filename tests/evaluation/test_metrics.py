"""Metrics, weights, scaling and data checks, against numpy."""

import math
import operator
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from support import Max, Min, arithmetic_pset, make_pset, parse, seeds, trees

import deap_neat as dn
from deap_neat.evaluation.evaluator import scorer_of

PSET = arithmetic_pset()
ORACLES = {
    "mse": lambda y, p, w: np.average((p - y) ** 2, weights=w),
    "rmse": lambda y, p, w: np.average((p - y) ** 2, weights=w) ** 0.5,
    "mae": lambda y, p, w: np.average(abs(p - y), weights=w),
    "r2": lambda y, p, w: (
        1 - ORACLES["mse"](y, p, w) / ORACLES["mse"](y, np.average(y, weights=w), w)
    ),
    "error": lambda y, p, w: np.average((p > 0.5) != y, weights=w),
    "accuracy": lambda y, p, w: np.average((p > 0.5) == y, weights=w),
    "log_loss": lambda y, p, w: np.average(np.logaddexp(0, p) - y * p, weights=w),
}


@pytest.mark.parametrize("metric", ORACLES)
@given(seeds, st.sampled_from([7, 32, 33, 64, 1000, 70_000]), st.booleans(), st.booleans())
def test_metrics(metric, seed, n, is_weighted, is_scaled):
    random.seed(seed)
    rng = np.random.default_rng(seed)
    X, w = rng.normal(size=(n, 2)), rng.random(n) if is_weighted else None
    y = X[:, 0] * X[:, 1] + rng.normal(size=n)
    if metric in ("error", "accuracy", "log_loss"):
        y = (y > np.quantile(y, 0.7)).astype(float)
    is_scaled &= metric != "log_loss"
    evaluator = dn.NumericEvaluator(
        PSET, X, y, metric=metric, sample_weight=w, linear_scaling=is_scaled
    )
    population = trees(PSET, 4, cls=gp.PrimitiveTree)
    for tree, (fitness,) in zip(population, evaluator.evaluate_many(population), strict=True):
        p = gp.compile(tree, PSET)(*X.T) + np.zeros(n)
        if is_scaled:
            root = np.ones(n) if w is None else np.sqrt(w)
            design = np.column_stack([np.ones(n), p])
            p = design @ np.linalg.lstsq(design * root[:, None], y * root, rcond=1e-12)[0]
        np.testing.assert_allclose(evaluator.predict(tree), p, rtol=1e-7, atol=1e-7)
        np.testing.assert_allclose(evaluator.predict(tree, X[:3]), p[:3], rtol=1e-7, atol=1e-7)
        assert fitness == pytest.approx(ORACLES[metric](y, p, w), rel=1e-7, abs=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-1)])
def test_scaling_survives_cancellation(dtype, tolerance):
    X = np.random.default_rng(0).normal(size=(500, 2))
    evaluator = dn.NumericEvaluator(PSET, X, 3 * X[:, 0] + 7, linear_scaling=True, dtype=dtype)
    tree = parse("add(ARG0, 100000.0)", PSET)
    assert evaluator(tree)[0] < tolerance
    assert evaluator.scaling(tree) == pytest.approx((7 - 3e5, 3), rel=1e-3)
    assert evaluator(parse("ARG0", PSET))[0] < 10 * np.finfo(dtype).eps
    assert evaluator.scaling(parse("0.1", PSET))[1] == 0


@pytest.mark.parametrize("metric", [*ORACLES, lambda y, p: abs(y - p).max()])
@pytest.mark.parametrize("text", ["truediv(1, truediv(1, ARG0))", "mul(1e300, mul(1e300, ARG0))"])
def test_errors_and_infinities_give_the_worst_fitness(metric, text):
    pset = make_pset(1, (operator.truediv, 2), (operator.mul, 2))
    for scaling in False, metric != "log_loss":
        evaluator = dn.NumericEvaluator(pset, [0, 1], [0, 1], metric=metric, linear_scaling=scaling)
        for cls in {True: [Max], False: [Min], None: [Min, Max]}[scorer_of(evaluator).maximised]:
            assert evaluator(parse(text, pset, cls)) == (math.inf if cls is Min else -math.inf,)
        assert evaluator.case_errors([parse(text, pset)]).max() == math.inf


def test_own_metric_and_case_errors():
    X = np.random.default_rng(0).normal(size=(100, 2))
    population, y, w = trees(PSET, 20), X[:, 0], np.arange(100)
    errors = np.array([abs(gp.compile(tree, PSET)(*X.T) - y) for tree in population])

    def metric(y, predictions, sample_weight):
        return (abs(y - predictions) * sample_weight).max()

    evaluator = dn.NumericEvaluator(PSET, X, y, metric=metric, sample_weight=w)
    assert (
        np.ravel(evaluator.evaluate_many(population)).tolist() == (errors * w).max(axis=1).tolist()
    )
    assert np.array_equal(dn.NumericEvaluator(PSET, X, y).case_errors(population), errors)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_results_do_not_depend_on_threads_or_batches_and_memory_is_constant(dtype):
    X = np.random.default_rng(0).normal(size=(600_001, 2))
    population = trees(PSET, 30, 3, 5)
    one, three = (dn.NumericEvaluator(PSET, X, X[:, 0], dtype=dtype, threads=n) for n in (1, 3))
    expected = list(map(one, population))
    three.evaluate_many(population)  # so that no kernel is still to be loaded
    tracemalloc.start()
    assert one.evaluate_many(population) == three.evaluate_many(population) == expected
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000  # a column alone is larger in float64


@pytest.mark.parametrize(("n", "n_inputs"), [(10_000, 20), (40_000, 3)])
def test_a_batch_that_shares_functions_of_inputs_and_has_failures(n, n_inputs):
    pset, X = (
        dn.primitives.koza_set(n_inputs),
        np.random.default_rng(0).uniform(-9, 9, (n, n_inputs)),
    )
    evaluator, population = dn.NumericEvaluator(pset, X, X[:, 0]), trees(pset, 300, 1, 5)
    alone, work = list(map(evaluator, population)), evaluator.work.operations
    assert evaluator.evaluate_many(population) == alone
    assert (math.inf,) in alone
    assert evaluator.work.operations - work < 0.95 * work


def test_data_frames_strided_and_read_only_arrays():
    frame = pd.DataFrame({"ARG1": [True, False], "ARG0": [2, 3]})
    tree = parse("add(ARG0, neg(ARG1))", PSET)
    evaluator = dn.NumericEvaluator(PSET, frame, pd.Series([1, 3]))
    assert evaluator(tree) == (0,)
    assert evaluator.predict(tree, frame[["ARG0", "ARG1"]]).tolist() == [1, 3]
    X = np.arange(24.0).reshape(4, 6)[::-2, ::3]
    X.flags.writeable = False
    assert evaluator.predict(tree, X).tolist() == [-3, -3]
    assert evaluator.predict(tree, np.empty((0, 2))).tolist() == []


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[1, 2], [3, math.nan]], [0, 1], {}, "X .* row 1, column 1 holds nan"),
        ([[1, 2], ["a", 4]], [0, 1], {}, "row 1, column 0 holds 'a'"),
        (
            pd.DataFrame({"a": [1, 2], "b c": [1, "?"]}),
            [0, 1],
            {},
            r"row 1, column 'b c' holds '\?'",
        ),
        ([[1, 2]], [None], {}, "y .* row 0, column 0 holds None"),
        ([[1, 1e300]], [0], {"dtype": np.float32}, "float32 .* holds 1e"),
        ([[1, 2, 3]], [0], {}, "2 columns"),
        ([[1, 2]], [0, 1], {}, "y has 2 rows"),
        (np.empty((0, 2)), [], {}, "no cases"),
        ([[1, 2]], [2], {"metric": "accuracy"}, "2 to 1000 classes, but has 1"),
        ([[1, 2]], [0.5], {"metric": "accuracy"}, "row 0 of y holds 0.5"),
        ([[1, 2]], [2], {"metric": "r2"}, "constant y"),
        ([[1, 2]], [2], {"metric": "nope"}, "metric must be"),
        ([[1, 2]], [2], {"sample_weight": [-1]}, "negative"),
        ([[1, 2]], [2], {"dtype": int}, "dtype"),
        ([[1, 2]], [2], {"threads": 0}, "threads"),
    ],
)
def test_bad_data(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        dn.NumericEvaluator(PSET, X, y, **options)
