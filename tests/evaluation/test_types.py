"""NumericEvaluator carries each value's type from one primitive to the next, as Python does."""

import math
import operator
import random
import warnings

import numpy as np
import pytest
import written_primitives as written
from deap import gp
from hypothesis import given, settings
from support import make_pset, parse, run_source, seeds, trees

import deap_neat as dn
from deap_neat.evaluation.evaluator import scorer_of
from deap_neat.machine import tagged_constants

VALUES = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 3.0]


def is_int(x):
    return isinstance(x, int)


def guarded_power(a, b):
    return a**b if abs(b) <= 3 and abs(a) < 1000 and a > 0 and b % 1 == 0 else 1


def numpys_sign(a, b):
    """The sign of a NaN depends on the CPU."""
    return np.copysign(a, np.where(np.isnan(b), 1, b))


def pythons_sign(a, b):
    return a if math.isnan(b) else math.copysign(a, b)


def clipped(x):
    return np.clip(x, 0, 2)


# All of these are exact, so that a difference in a type is never hidden by a tolerance.
NUMPYS = [
    *((each, 2) for each in (np.add, np.subtract, np.multiply, np.divide, np.mod, np.floor_divide)),
    *((each, 2) for each in (np.greater, np.equal, np.logical_or, np.maximum, np.minimum, np.fmax)),
    *((each, 2) for each in (numpys_sign, np.fmod, written.deap_div, operator.add, operator.mul)),
    *((each, 1) for each in (np.negative, np.abs, np.sign, np.floor, np.sqrt, np.square, np.isnan)),
    *((each, 1) for each in (np.logical_not, np.nan_to_num, np.round, clipped, operator.neg)),
    (np.where, 3),
]
PYTHONS = [
    *((each, 2) for each in (operator.sub, operator.truediv, operator.mod, operator.floordiv)),
    *((each, 2) for each in (operator.lt, operator.eq, operator.and_, max, min, pythons_sign)),
    *((each, 2) for each in (written.try_div, dn.primitives.div, guarded_power)),
    *((each, 1) for each in (abs, operator.not_, math.floor, float, is_int, dn.primitives.inv)),
    (written.if_then_else, 3),
    (dn.primitives.if_then_else, 3),
]


def value_of(function, *arguments):
    """NaN where the function raises."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return np.asarray(function(*arguments), float)
    except ArithmeticError, ValueError, TypeError:
        return math.nan


def by_rows(tree, pset, X):
    function = gp.compile(tree, pset)
    return np.array([value_of(function, *row) for row in X.tolist()])


def by_columns(tree, pset, X):
    return np.broadcast_to(value_of(gp.compile(tree, pset), *X.T.copy()), len(X))


def random_set(*functions):
    pset = make_pset(2, *functions)
    pset.context["__builtins__"] = {"__import__": __import__}
    pset.addEphemeralConstant("c", lambda: random.choice([0, 1, -1, 2, 0.0, -1.5, True]))
    return pset


def random_rows(dtype):
    X = np.array(random.choices(VALUES, k=48)).reshape(-1, 2)
    return X.astype(dtype)


@settings(max_examples=150)
@given(seeds)
def test_mixed_sets_give_what_the_rows_do(seed):
    random.seed(seed)
    pset = random_set((max, 2), *random.sample(NUMPYS, 4), *random.sample(PYTHONS, 4))
    X = random_rows(random.choice([float, float, int, bool]))
    population = trees(pset, 30, 1, 3)
    values = dn.NumericEvaluator(pset, X).predict_many(population)
    for tree, ours in zip(population, values, strict=True):
        np.testing.assert_array_equal(ours, by_rows(tree, pset, X), err_msg=str(tree))


@settings(max_examples=150)
@given(seeds)
def test_numpys_sets_give_what_the_columns_do(seed):
    random.seed(seed)
    extra = random.choice([(np.cumsum, 1), (written.picked_div, 2), (np.cumsum, 1)])
    pset = random_set(extra, *random.sample(NUMPYS, 7))
    X = random_rows(random.choice([float, float, int, bool]))
    population = trees(pset, 30, 1, 3)
    values = dn.NumericEvaluator(pset, X).predict_many(population)
    for tree, ours in zip(population, values, strict=True):
        try:
            theirs = by_columns(tree, pset, X)
        except IndexError, AttributeError:  # code for columns, on a constant
            continue
        if not np.isnan(theirs).all():
            np.testing.assert_array_equal(ours, theirs, err_msg=str(tree))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add(greater(ARG0, ARG1), greater(ARG0, 0))", [1, 0]),
        ("f1(lt(ARG1, ARG0), lt(0, ARG0))", [2, 0]),
        ("add(lt(ARG1, ARG0), lt(0, ARG0))", [1, 0]),
        ("add(ARG0, remainder(5, 0))", [2, -1]),
        ("add(ARG0, remainder(5, 0.0))", [math.nan, math.nan]),
        ("divide(ARG0, multiply(-1, 0))", [math.inf, -math.inf]),
        ("divide(ARG0, multiply(-1, 0.0))", [-math.inf, math.inf]),
        ("try_div(ARG0, multiply(ARG1, 0))", [math.inf, -math.inf]),
        ("try_div(ARG0, f1(ARG1, -1))", [1, 1]),
    ],
)
def test_by_hand_and_on_the_machine(text, expected):
    functions = np.add, operator.add, np.greater, operator.lt, np.mod, np.divide, np.multiply
    pset = make_pset(2, *((each, 2) for each in (*functions, written.try_div)))
    X = np.array([[2.0, 1], [-1, 1]])
    tree = parse(text, pset)
    evaluator = dn.NumericEvaluator(pset, X)
    for values in evaluator.predict(tree), by_rows(tree, pset, X):
        np.testing.assert_array_equal(values, expected)
    np.testing.assert_array_equal(run_source(dn.to_numpy(tree, pset), X), expected)
    assert n_in_python(evaluator, [tree]) == 0


def n_in_python(evaluator, population):
    scorer = scorer_of(evaluator)
    expansion = scorer.expand(scorer.pack(population))
    return scorer.compiled().needs_python(expansion, scorer.columns).sum()


@pytest.mark.parametrize(
    ("functions", "most"),
    [
        ((operator.add, operator.sub, operator.mul, written.try_div, operator.neg, math.cos), 0),
        ((operator.add, operator.mul, written.try_div, guarded_power, max, math.floor), 0),
        ((np.add, np.subtract, np.multiply, written.deap_div, np.negative, np.cos), 25),
    ],
)
def test_usual_sets_stay_on_the_machine(functions, most):
    """The first and the last are those of DEAP's examples."""
    unary = operator.neg, math.cos, math.floor, np.negative, np.cos
    pset = make_pset(1, *((each, 1 if each in unary else 2) for each in functions))
    pset.addEphemeralConstant("c", lambda: random.randint(-1, 1))
    evaluator = dn.NumericEvaluator(pset, np.linspace(-1, 1, 21))
    assert n_in_python(evaluator, trees(pset, 500, 1, 3)) <= most


@pytest.mark.parametrize("extreme", [np.maximum, np.minimum, np.fmax, np.fmin])
@pytest.mark.parametrize("n_rows", [1, 3, 100])
def test_the_zero_that_numpy_picks(extreme, n_rows):
    pset = make_pset(2, (extreme, 2), (np.negative, 1), (np.divide, 2))
    X = np.zeros((n_rows, 2))
    for arguments in "negative(ARG0), ARG1", "ARG0, negative(ARG1)", "negative(ARG0), 0":
        tree = parse(f"divide(1, {extreme.__name__}({arguments}))", pset)
        values = dn.NumericEvaluator(pset, X).predict(tree)
        np.testing.assert_array_equal(values, by_columns(tree, pset, X))


def test_a_nan_that_is_looked_for_by_identity():
    def div(a, b):
        return a / b if b else np.nan

    def fill_in(a):
        return 0.0 if a in (np.nan, np.inf) else a

    def fill_is(a):
        return 0.0 if a is np.nan else a

    pset = make_pset(2, (div, 2), (fill_in, 1), (fill_is, 1))
    population = [parse(f"{name}(div(ARG0, ARG1))", pset) for name in ("fill_in", "fill_is")]
    values = dn.NumericEvaluator(pset, [[1.0, 0.0], [1.0, 2.0]]).predict_many(population)
    assert values.tolist() == [[0, 0.5]] * 2


def test_types_that_the_machine_does_not_have():
    pset = make_pset(2, (np.sin, 1), (np.greater, 2), (np.subtract, 2), (np.add, 2))
    X = np.array([[2.0, 1], [-1, 1]])
    evaluator = dn.NumericEvaluator(pset, X, [0, 0])
    half = parse("add(sin(greater(ARG0, ARG1)), 0.1)", pset)  # a float16
    np.testing.assert_array_equal(evaluator.predict(half), by_columns(half, pset, X))
    refused = parse("subtract(greater(ARG0, 0), greater(ARG1, 0))", pset)
    assert evaluator(refused) == (math.inf,)
    with pytest.raises(ValueError, match="cannot be exported"):
        dn.to_numpy(half, pset)


def test_types_pass_through_adfs():
    main = make_pset(2, (np.greater, 2))
    adf = make_pset(2, (np.add, 2), name="ADF")
    main.addADF(adf)
    evaluator = dn.NumericEvaluator([main, adf], [[2.0, 1.0]])
    body = parse("add(ARG0, ARG1)", adf)
    for text, expected in ("ADF(greater(ARG0, 0), greater(ARG1, 0))", 1), ("ADF(ARG1, ARG1)", 2):
        assert evaluator.predict([parse(text, main), body]).tolist() == [expected]


def test_constants_keep_their_types_in_a_forest():
    limit = tagged_constants.LONG_INT
    constants = [0, -1, 1, True, False, 0.0, -0.0, 1.5, math.inf, -math.inf, limit - 1, 1 - limit]
    constants += [-math.nan, -5e-324]
    bits = tagged_constants.encode(constants)
    assert repr(tagged_constants.decode(bits)) == repr(constants)
    np.testing.assert_array_equal(tagged_constants.as_floats(bits), np.array(constants, float))
    others = tagged_constants.encode([np.int8(3), np.True_, np.float32(2), limit])
    assert repr(tagged_constants.decode(others)) == repr([3, True, 2.0, float(limit)])
