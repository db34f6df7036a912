"""The vectorised elementary functions, against numpy in extended precision."""

import math

import numpy as np
import pytest
from support import make_pset, parse

import deap_neat as dn


def arguments(dtype):
    rng = np.random.default_rng(0)
    form = np.finfo(dtype)
    anything = rng.integers(0, 256, 200_000 * form.dtype.itemsize, np.uint8).view(dtype)
    scales = [rng.uniform(-s, s, 50_000) for s in (1e-3, 1, 4, 20, 110, 760, 1e5, 1e9, 2e13)]
    multiples = np.concatenate([np.arange(70_000), rng.integers(0, 2**43, 50_000)]) * (math.pi / 2)
    edges = [0, -0.0, 1, form.max, -form.max, form.smallest_subnormal, form.smallest_normal]
    edges += [6381956970095103 * 2.0**797] * (dtype is np.float64)  # the nearest to k pi / 2
    rest = np.concatenate([*scales, 1 + scales[0], multiples, edges]).astype(dtype)
    return np.concatenate([anything[np.isfinite(anything)], rest])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "ulps"),
    [(np.sin, 4), (np.cos, 4), (np.exp, 2), (np.log, 3), (np.tanh, 4), (np.tan, 7)],
)
def test_accuracy_over_the_whole_range(function, ulps, dtype):
    pset = make_pset(1, (function, 1), (np.divide, 2))
    x = arguments(dtype)
    evaluator = dn.NumericEvaluator(pset, x, x * 0, dtype=dtype)
    name = function.__name__
    actual = evaluator.predict(parse(f"{name}(ARG0)", pset))
    with np.errstate(all="ignore"):
        exact = function(x.astype(np.longdouble))
        rounded = exact.astype(dtype)
        special = function(np.array([np.inf, np.nan, -np.inf], dtype))
        finite = np.isfinite(rounded)
        errors = abs(actual[finite] - exact[finite]) / np.spacing(abs(rounded[finite]))
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    assert errors.max() <= ulps
    assert (np.signbit(actual) == np.signbit(rounded))[finite].all()
    of_specials = evaluator.predict(parse(f"{name}(divide(ARG0, 0))", pset), [1, 0, -1])
    np.testing.assert_array_equal(of_specials, special)
