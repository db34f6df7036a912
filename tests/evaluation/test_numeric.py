"""NumericEvaluator's values against gp.compile, for the ways in which users write primitives."""

import functools
import itertools
import math
import operator
import pickle
import random
import warnings

import numpy as np
import pytest
from deap import algorithms, gp, tools
from numeric_cases import BINARY, EDGES, UNARY, reference
from support import Min, if_then_else, make_pset, neat_toolbox, parse, trees
from written_primitives import (
    try_div,
)

import deap_neat as dn
from deap_neat import primitives

EPSILON = 1e-3


@pytest.mark.parametrize(("function", "arity"), [(f, 1) for f in UNARY] + [(f, 2) for f in BINARY])
def test_compiled_primitives(function, arity):
    """Inside atan, so that an error which IEEE would turn into infinity must still show."""
    pset = make_pset(arity, (function, arity), (math.atan, 1))
    rows = list(itertools.product(EDGES, repeat=arity))
    evaluator = dn.NumericEvaluator(pset, rows, np.zeros(len(rows)))
    assert "slow" not in evaluator.explain()
    tree = Min([pset.primitives[object][0], *pset.terminals[object]])
    for each in tree, Min([pset.primitives[object][1], *tree]):
        np.testing.assert_allclose(evaluator.predict(each), reference(each, pset, rows), rtol=1e-14)


calls = []


def counted(x):
    calls.append(x)
    return x + 1


def halve(x):
    while abs(x) > 1:
        x /= 2
    return x


def swallows(x):
    try:
        return x.hex().count("1")
    except BaseException:
        return 0


class Scale:
    factor = 3

    def __call__(self, x):
        return self.factor / x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (counted, "uses calls"),
        (halve, "loops"),
        (swallows, ".hex"),
        (math.gamma, "gamma"),
        (Scale(), "callable object"),
        (lambda x: round(x, 1), "digits"),
        (lambda x: {1.0: 5}.get(x, 0), "__hash__"),
        (lambda x: 1 if type(x) is float else 2, "identity"),
        (lambda x: abs(x**0.5), "__abs__"),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_what_cannot_be_compiled_is_still_right(function, reason, dtype):
    pset = make_pset(1, (function, 1), (operator.add, 2), (operator.truediv, 2))
    pset.addTerminal(0.5)
    rows = np.array([0, 1, -1, 2, -3, 0.5, 7.25] * 20)[:, None]
    evaluator = dn.NumericEvaluator(pset, rows, np.zeros(len(rows)), metric="mae", dtype=dtype)
    lines = evaluator.explain().splitlines()
    assert "row by row" in lines[0]
    assert reason in lines[0]
    assert "fast, compiled" in lines[1]
    population = trees(pset, 25, 0, 3) if dtype is np.float64 else trees(pset, 25, 1, 1)
    expected = np.array([reference(tree, pset, rows) for tree in population])
    for tree, values in zip(population, expected, strict=True):
        np.testing.assert_allclose(evaluator.predict(tree), values, rtol=1e-6)
    fitnesses = np.nan_to_num(abs(expected).mean(axis=1), nan=np.inf, posinf=np.inf)
    np.testing.assert_allclose(np.ravel(evaluator.evaluate_many(population)), fitnesses, rtol=1e-6)


def test_random_primitives_are_not_frozen_and_bugs_are_not_hidden():
    pset = make_pset(1, (lambda x: x + random.random(), 1), (lambda x: x.no_such_thing, 1))
    evaluator = dn.NumericEvaluator(pset, np.zeros(50), np.zeros(50), calls="rows")
    assert len(set(evaluator.predict(parse("f0(ARG0)", pset)))) == 50
    with pytest.raises(AttributeError, match="no_such_thing"):
        evaluator(parse("f1(ARG0)", pset))


def test_array_primitives_get_whole_columns_and_cannot_overwrite_them():
    def vandal(x):
        x[x < 0] = 0
        return x[:]

    def centred(x):
        return x - np.mean(x)

    pset = make_pset(1, (vandal, 1), (centred, 1), (operator.sub, 2))
    X = np.linspace(-1, 2, 1000)
    evaluator = dn.NumericEvaluator(pset, X, X, calls="columns")
    assert evaluator.explain().count("whole columns") == 2
    values = evaluator.predict(parse("sub(vandal(ARG0), centred(ARG0))", pset))
    np.testing.assert_allclose(values, np.maximum(X, 0) - X + 0.5)
    assert evaluator(parse("ARG0", pset)) == (0,)


def test_changed_variables_and_constants_are_noticed(monkeypatch):
    pset = make_pset(1, (lambda x: x + EPSILON, 1), (operator.mul, 2))
    pset.addEphemeralConstant("c", lambda: 2.0)
    pset.addTerminal(math.e, name="e")
    pset.renameArguments(ARG0="x")
    evaluator = dn.NumericEvaluator(pset, [1.0], [0.0])
    tree = parse("mul(f0(x), mul(e, 0))", pset)
    tree[-1] = pset.mapping["c"]()
    assert evaluator.predict(tree) == pytest.approx(1.001 * 2 * math.e)
    monkeypatch.setitem(globals(), "EPSILON", 1.0)
    tree[-1].value = 5
    pset.context["e"] = 3
    assert evaluator.predict(tree) == 30


def symbreg_pset():
    pset = make_pset(1, (operator.add, 2), (operator.sub, 2), (operator.mul, 2), (try_div, 2))
    for function in operator.neg, math.cos, math.sin:
        pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("rand101", functools.partial(random.randint, -1, 1))
    return pset


def array_div(left, right):
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.divide(left, right)
    if not isinstance(quotient, np.ndarray):
        return quotient if np.isfinite(quotient) else 1
    quotient[~np.isfinite(quotient)] = 1
    return quotient


def assert_mostly_close(actual, expected):
    """A last-digit difference in sin or cos is magnified without bound by a few random trees."""
    close = np.isclose(actual, expected, rtol=1e-9, atol=1e-12, equal_nan=True)
    assert close.mean() > 0.999
    assert close.all(axis=1).mean() > 0.99


def test_the_primitives_of_deaps_symbreg():
    pset = symbreg_pset()
    X = np.arange(-10, 10)[:, None] / 10
    evaluator = dn.NumericEvaluator(pset, X, X)
    population = trees(pset, 3000, 1, 5)
    assert "slow" not in evaluator.explain()
    expected = [reference(tree, pset, X) for tree in population]
    assert_mostly_close(list(map(evaluator.predict, population)), expected)


def test_the_primitives_of_deaps_symbreg_numpy():
    pset = make_pset(1, (np.add, 2), (np.subtract, 2), (np.multiply, 2), (array_div, 2))
    for function in np.negative, np.cos, np.sin:
        pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("rand101", functools.partial(random.randint, -1, 1))
    X = np.linspace(-1, 1, 101)
    evaluator = dn.NumericEvaluator(pset, X, X)
    population = trees(pset, 2000, 1, 5)
    expected = [gp.compile(tree, pset)(X) + 0 * X for tree in population]
    assert_mostly_close(list(map(evaluator.predict, population)), expected)


@pytest.mark.parametrize("is_public", [False, True])
def test_the_primitives_of_deaps_spambase(is_public, request):
    if is_public:
        data = np.loadtxt(
            request.getfixturevalue("public_data") / "uci/spambase.csv", delimiter=","
        )
        data = data[::46]
    else:
        data = np.random.default_rng(0).poisson(0.7, (100, 58)).astype(float)
    X = data[:, :57]
    y = data[:, 57] > 0
    pset = gp.PrimitiveSetTyped("MAIN", itertools.repeat(float, 57), bool, "IN")
    for functions, args, ret in [
        ((operator.and_, operator.or_), [bool, bool], bool),
        ((operator.not_,), [bool], bool),
        ((operator.add, operator.sub, operator.mul, try_div), [float, float], float),
        ((operator.lt, operator.eq), [float, float], bool),
        ((if_then_else,), [bool, float, float], float),
    ]:
        for function in functions:
            pset.addPrimitive(function, args, ret)
    pset.addEphemeralConstant("rand100", lambda: random.random() * 100, float)
    pset.addTerminal(False, bool)
    pset.addTerminal(True, bool)
    evaluator = dn.NumericEvaluator(pset, X, y, metric="error")
    population = trees(pset, 2000, 1, 5)
    assert "slow" not in evaluator.explain()
    expected = np.array([reference(tree, pset, X) for tree in population])
    assert np.array_equal(list(map(evaluator.predict, population)), expected)
    assert np.array_equal(
        np.ravel(evaluator.evaluate_many(population)), (expected != y).mean(axis=1)
    )


@pytest.mark.parametrize("name", ["koza", "keijzer", "korns", "vladislavleva", "classification"])
def test_ready_made_sets(name):
    pset = getattr(primitives, f"{name}_set")(2)
    X = np.random.default_rng(0).uniform(-2, 2, (30, 2)).round(1)
    evaluator = pickle.loads(pickle.dumps(dn.NumericEvaluator(pset, X, X[:, 0])))
    assert "slow" not in evaluator.explain()
    population = [Min(dn.genNeat(pset, 3)) for _ in range(400)]
    assert {tree.height for tree in population} == {2}
    expected = [reference(tree, pset, X) for tree in population]
    assert_mostly_close(list(map(evaluator.predict, population)), expected)
    with np.errstate(all="ignore"):
        on_arrays = [gp.compile(tree, pset)(*X.T) + np.zeros(30) for tree in population]
    np.testing.assert_allclose(on_arrays, expected)


def test_protected_operators():
    assert (primitives.div(3.0, 0.0), primitives.inv(0.0), primitives.sqrt(-4.0)) == (3, 1, 0)
    assert (primitives.log(0.0), primitives.log(-math.e)) == (0, 1)
    assert [primitives.power(*pair) for pair in [(-1, 0.5), (0, -1), (9, 999), (2, 3)]] == [
        0,
        0,
        0,
        8,
    ]


def test_under_stock_ea_simple():
    """Changing only `evaluate` and `map` gives the same run."""
    pset = make_pset(1, (operator.add, 2), (operator.mul, 2), (operator.sub, 2))
    X = np.arange(-4.0, 4)

    def evaluate(tree):
        return (abs(reference(tree, pset, X[:, None]) - X**3 - 1).mean(),)

    runs = []
    for function in evaluate, dn.NumericEvaluator(pset, X, X**3 + 1, metric="mae"):
        random.seed(1)
        toolbox = neat_toolbox(pset, function)
        toolbox.register("select", tools.selTournament, tournsize=3)
        toolbox.register("mate", gp.cxOnePoint)
        with warnings.catch_warnings(action="error"):
            runs.append(
                algorithms.eaSimple(trees(pset, 60, 1, 2), toolbox, 0.5, 0.2, 8, verbose=False)
            )
    assert runs[0] == runs[1]
