"""NumericEvaluator never guesses how to call a primitive, and keeps the data's ints exact."""

import itertools
import math
import operator
import pickle
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import written_primitives as written
from deap import gp
from hypothesis import given
from numeric_cases import EDGES, reference
from support import Min, make_pset, parse, seeds, trees

import deap_neat as dn
from deap_neat.evaluation.evaluator import scorer_of

SERIES = np.random.default_rng(0).normal(size=40)


def predict(function, X, **options):
    """The primitive's own values on the columns of X."""
    arity = np.shape(X)[1] if np.ndim(X) == 2 else 1
    pset = gp.PrimitiveSet("MAIN", arity)
    pset.addPrimitive(function, arity, name="f")
    evaluator = dn.NumericEvaluator(pset, X, np.zeros(len(X)), **options)
    return evaluator.predict(Min([pset.mapping["f"], *pset.terminals[object]]))


def values_or_nan(function, *arguments):
    """NaN unless the function gives real numbers."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            values = np.asarray(function(*arguments))
        is_fit = values.dtype.kind != "c" and values.shape in ((), np.shape(arguments[0]))
        return values.astype(float) if is_fit else math.nan
    except Exception:
        return math.nan


@pytest.mark.parametrize("case", written.ALL, ids=written.label)
def test_no_primitive_gives_a_silently_different_number(case):
    """Wherever `gp.compile` gives a number by rows, that is the value; and else that by columns."""
    function, arity = case
    X = np.array(list(itertools.product(EDGES, repeat=arity)))
    X = X[random.sample(range(len(X)), min(len(X), 400))]
    X = np.vstack([X, np.random.default_rng(0).normal(0, 3, (50, arity))])
    if case in written.ON_WHOLE_NUMBERS or function in (math.gcd, written.try_gcd):
        X = np.random.default_rng(0).integers(0, 40, (100, arity))
    by_rows = np.array([values_or_nan(function, *row) for row in X.tolist()])
    by_columns = values_or_nan(function, *X.T.copy()) + np.zeros(len(X))
    try:
        with warnings.catch_warnings(action="ignore"):
            values = predict(function, X)
    except ValueError as error:
        assert "calls=" in str(error)
        assert case in written.CALLED + written.ON_WHOLE_NUMBERS
        assert not np.allclose(by_rows, by_columns)
        return
    except AttributeError, TypeError:
        assert case in written.CALLED
        assert not np.isfinite([by_rows, by_columns]).any()
        return
    expected = np.where(np.isfinite(by_rows), by_rows, by_columns)
    is_given = np.isfinite(by_rows) | np.isfinite(values)
    np.testing.assert_allclose(values[is_given], expected[is_given], rtol=1e-13, atol=1e-300)
    assert is_given.any()


@pytest.mark.parametrize("case", written.COMPILED + written.ON_ARRAYS, ids=written.label)
def test_elementwise_primitives_are_compiled_whatever_calls_says(case):
    pset = make_pset(case[1], case)
    X = np.ones((1, case[1]))
    explanations = {
        dn.NumericEvaluator(pset, X, [0], calls=way).explain() for way in (None, "rows", "columns")
    }
    assert len(explanations) == 1
    assert "fast" in explanations.pop()[:40]


def try_roll(x):
    try:
        return np.roll(x, 1)
    except ValueError:
        return x


def winsorised(x):
    return np.clip(x, np.mean(x) - 2 * np.std(x), np.mean(x) + 2 * np.std(x))


@pytest.mark.parametrize(
    ("function", "X"),
    [
        (lambda a, b: np.mean([a, b]), np.array([[1.0, 3], [10, 20], [-4, 0]])),
        (written.try_centred, SERIES),
        (lambda x: x - np.mean(x), SERIES),
        (try_roll, SERIES),
        (winsorised, SERIES),
        (np.max, SERIES),
    ],
)
def test_two_readings_are_refused_until_one_is_chosen(function, X):
    with pytest.raises(ValueError, match=r"primitive 'f' .* calls="):
        predict(function, X)
    columns = X.reshape(len(X), -1).T
    expected = {
        "rows": [function(*row) for row in columns.T.tolist()],
        "columns": function(*columns) + np.zeros(len(X)),
    }
    for way, values in expected.items():
        np.testing.assert_allclose(predict(function, X, calls=way), values)
        np.testing.assert_allclose(predict(function, X, calls={"f": way}), values)


def test_a_draw_for_each_row_and_no_draw_by_the_trial():
    def noisy(a):
        return a + np.random.normal() + random.random()

    np.random.seed(1)
    state = random.getstate()
    with pytest.raises(ValueError, match="calls="):
        predict(noisy, np.zeros(30))
    assert (np.random.random(), random.getstate()) == (np.random.RandomState(1).random(), state)
    assert len(set(predict(noisy, np.zeros(30), calls="rows"))) == 30


def test_a_difference_that_only_the_data_shows_is_refused():
    def rescaled(x):
        return x / np.max(x) if 5000 < np.max(x) < 6000 else np.sinc(x)

    np.testing.assert_allclose(predict(rescaled, SERIES), np.sinc(SERIES))
    with pytest.raises(ValueError, match="calls="):
        predict(rescaled, [1.0, 5500.0, 3.0])


@pytest.mark.parametrize("is_typed", [True, False])
def test_a_window_is_passed_as_an_int(is_typed):
    def delta(x, n):
        return x - np.roll(x, n)

    def moving_mean(x, n):
        return pd.Series(x).rolling(n, min_periods=1).mean()

    series, window = (float, int) if is_typed else (object, object)
    pset = gp.PrimitiveSetTyped("MAIN", [series], series)
    pset.addPrimitive(delta, [series, window], series)
    pset.addPrimitive(moving_mean, [series, window], series)
    pset.addPrimitive(operator.add, [window, window], window)
    with pytest.raises(ValueError, match="'delta'"):
        dn.NumericEvaluator(pset, SERIES, SERIES)
    evaluator = dn.NumericEvaluator(pset, SERIES, SERIES, calls={"delta": "columns"})
    for text in "delta(ARG0, 2)", "moving_mean(delta(ARG0, add(1, 2)), 4)":
        tree = parse(text, pset)
        np.testing.assert_allclose(evaluator.predict(tree), gp.compile(tree, pset)(SERIES))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.convolve(x, np.ones(5) / 5, "same"),
        lambda x: np.concatenate([np.zeros(5), x[:-5]]),
        lambda x: pd.Series(x).rolling(3).mean(),
        lambda x: x - np.mean(x, axis=0),
        lambda x: np.diff(x, prepend=0),
        lambda x: x[::-1],
        np.cumsum,
    ],
)
def test_what_works_only_on_columns_gets_them(function):
    for calls in None, "rows":
        np.testing.assert_allclose(predict(function, SERIES, calls=calls), function(SERIES))


def test_what_works_in_neither_way_says_why():
    with pytest.raises(TypeError, match=r"'f' must return .* of 40 rows .* shape \(35,\)"):
        predict(lambda x: x[:-5], SERIES)
    for calls in None, {"f": "rows"}:
        with pytest.raises(np.exceptions.AxisError):
            predict(lambda x: np.mean(x, axis=1), SERIES, calls=calls)


def try_log(x):
    try:
        return np.log(x)
    except FloatingPointError:
        return -9.0


def log_without_warnings(x):
    with warnings.catch_warnings(action="error"):
        try:
            return np.log(x)
        except RuntimeWarning:
            return -9.0


def test_handlers_of_numpys_errors_run():
    assert predict(written.raising_log, [-1.0, 1.0]).tolist() == [-9, 0]
    assert predict(log_without_warnings, [-1.0, 1.0]).tolist() == [-9, 0]
    with np.errstate(all="raise"):
        assert predict(try_log, [-1.0, 1.0]).tolist() == [-9, 0]


def test_numpys_positional_arguments():
    assert predict(lambda x: np.nan_to_num(np.sqrt(x), True, 5.0), [-1.0]).tolist() == [5]


@pytest.mark.parametrize("calls", ["row", 1, {"f": "all"}, {"g": "rows"}, ["rows"]])
def test_calls_is_checked(calls):
    with pytest.raises(ValueError, match="calls"):
        predict(abs, [1.0], calls=calls)


# Integer data

INTEGER_SET = make_pset(
    2, (operator.add, 2), (operator.mul, 2), (operator.mod, 2), (operator.floordiv, 2)
)
CUBE_MOD = parse("mod(mul(ARG0, mul(ARG0, ARG0)), ARG1)", INTEGER_SET)


def test_ints_are_passed_as_ints():
    assert predict(written.try_gcd, [[12, 18]]).tolist() == [6]
    assert predict(np.gcd, pd.DataFrame({"a": [12], "b": [18]})).tolist() == [6]
    assert predict(written.try_gcd, [[12.0, 18.0]]).tolist() == [1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_remainders_of_long_products(dtype):
    evaluator = dn.NumericEvaluator(INTEGER_SET, [[1000003, 7], [2, 5]], [1, 3], dtype=dtype)
    small = dn.NumericEvaluator(INTEGER_SET, [[2, 5]], [3], dtype=dtype)
    copies = [pickle.loads(pickle.dumps(evaluator)), small.with_cases([[1000003, 7]], [1])]
    assert [each(CUBE_MOD) for each in (evaluator, small, *copies)] == [(0,)] * 4
    assert small.predict(CUBE_MOD, [[1000003, 7]]).tolist() == [1]
    batch = scorer_of(evaluator).subset(np.array([0]))
    assert batch.score(batch.pack([CUBE_MOD])).tolist() == [0]


@pytest.mark.parametrize(
    "text",
    [
        "mod(cumsum(mul(ARG0, mul(ARG0, ARG0))), ARG1)",
        "mod(cumprod(ARG0), ARG1)",
        "mod(lagged(mul(ARG0, mul(ARG0, ARG0)), 1), ARG1)",
    ],
)
def test_long_ints_through_whole_columns(text):
    """They are numpy's, which have 64 bits."""

    def lagged(x, n):
        return np.roll(x, n)

    functions = (operator.mul, 2), (operator.mod, 2), (np.cumsum, 1), (np.cumprod, 1), (lagged, 2)
    pset = make_pset(2, *functions)
    X = np.array([[1000003 + 2 * k, 997] for k in range(6)])
    tree = parse(text, pset)
    expected = gp.compile(tree, pset)(*X.T).tolist()
    assert dn.NumericEvaluator(pset, X, X[:, 0], calls="columns").predict(tree).tolist() == expected


def test_ints_that_no_double_holds_are_refused_where_it_matters():
    with pytest.raises(ValueError, match=r"column 0 .* 'add'"):
        dn.NumericEvaluator(INTEGER_SET, [[2**53 + 1, 7]], [0])
    with pytest.raises(ValueError, match=r"column 1 .* 'f'"):
        predict(operator.sub, [[0, 2**60]])
    evaluator = dn.NumericEvaluator(INTEGER_SET, [[1, 7]], [0])
    with pytest.raises(ValueError, match="a tree on integer data has an int"):
        evaluator(parse(f"add(ARG0, {2**53 + 1})", INTEGER_SET))
    assert predict(operator.neg, [2**60]).tolist() == [-(2.0**60)]


@given(seeds)
def test_random_trees_give_pythons_remainders(seed):
    random.seed(seed)
    functions = operator.add, operator.sub, operator.mul, operator.mul, written.safe_mod
    extras = operator.xor, operator.eq, math.gcd, operator.floordiv, max, operator.and_
    pset = make_pset(2, *((each, 2) for each in (*functions, *random.sample(extras, 2))))
    pset.addEphemeralConstant("c", lambda: random.randint(-3, 1000))
    X = np.random.default_rng(seed).integers(-2, 10 ** random.randint(1, 9), (8, 2))
    evaluator = dn.NumericEvaluator(pset, X, np.zeros(8))
    modulo = [pset.mapping["safe_mod"]], [gp.Terminal(97, False, object)]
    population = [Min(modulo[0] + tree + modulo[1]) for tree in trees(pset, 20, 0, 3)]
    expected = [reference(tree, pset, X) for tree in population]
    np.testing.assert_array_equal(evaluator.predict_many(population), expected)


RING = (operator.add, 2), (operator.sub, 2), (operator.mul, 2)
CUBE = "mul(ARG0, mul(ARG0, ARG0))"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "text",
    [
        "sub(add(CUBE, 1), CUBE)",
        "mul(sub(add(CUBE, ARG1), CUBE), 0.5)",
        "lt(CUBE, add(CUBE, 1))",
        "try_div(1, sub(add(CUBE, 2), CUBE))",
        "if_then_else(sub(add(CUBE, 1), CUBE), 3, 4)",
        "sin(mul(CUBE, CUBE))",
        "pow(-1, CUBE)",
        "sub(add(pow(ARG0, 3), 1), CUBE)",
        "try_div(pow(ARG0, 200), pow(ARG0, 199))",
        "sub(max(add(CUBE, 1), CUBE), CUBE)",
        "cancels(ARG0)",
    ],
)
def test_the_digits_of_long_sums_and_products_are_kept(text, dtype):
    def cancels(a):
        return a * a * a + 1 - a * a * a

    binary = operator.lt, written.try_div, operator.pow, max
    others = (math.sin, 1), (written.if_then_else, 3), (cancels, 1)
    pset = make_pset(2, *RING, *((each, 2) for each in binary), *others)
    tree = parse(text.replace("CUBE", CUBE), pset)
    X = [[3, 5], [1000003, 7], [-999999, 2]]
    expected = reference(tree, pset, X).astype(dtype)
    for own_rows in X, X[:1], [[0.5, 1.5]]:
        evaluator = dn.NumericEvaluator(pset, own_rows, [0] * len(own_rows), dtype=dtype)
        values = evaluator.predict(tree, None if own_rows is X else X)
        np.testing.assert_allclose(values, expected, rtol=4 * np.finfo(dtype).eps)


def test_numpys_primitives_have_numpys_ints():
    ufuncs = (np.add, 2), (np.subtract, 2), (np.multiply, 2), (np.mod, 2), (np.power, 2)
    pset = make_pset(2, *ufuncs, (written.deap_div, 2), (np.floor_divide, 2), (np.fmod, 2))
    cube = CUBE.replace("mul", "multiply")
    texts = [f"subtract(add({cube}, 5), {cube})", f"remainder({cube}, 10)", "power(10, 30)"]
    texts += [f"deap_div({cube}, ARG1)", "add(ARG0, remainder(power(7, 21), 10))"]
    texts += [f"{name}(5, ARG1)" for name in ("remainder", "floor_divide", "fmod")]
    for X, text in itertools.product(([[10**7 + 1, 0]], [[1e7, 0.0]]), texts):
        with np.errstate(all="ignore"):
            expected = [float(gp.compile(text, pset)(*X[0]))]
        values = dn.NumericEvaluator(pset, X).predict(parse(text, pset))
        np.testing.assert_array_equal(values, expected, err_msg=text)


def test_a_tower_of_powers_overflows_at_once():
    pset = make_pset(1, (operator.pow, 2))
    tower = parse("pow(ARG0, pow(ARG0, ARG0))", pset)
    assert dn.NumericEvaluator(pset, [2, 99], [0, 0])(tower) == (math.inf,)


@given(seeds)
def test_random_trees_give_pythons_sums_and_products(seed):
    """Ints that a float can hold are exact. Other results keep 12 digits."""
    random.seed(seed)
    binary = max, operator.le, written.try_div, operator.floordiv, dn.primitives.div
    extras = [*((each, 2) for each in binary), (abs, 1), (written.if_then_else, 3)]
    pset = make_pset(2, *RING, (operator.mul, 2), *random.sample(extras, seed % 3))
    pset.addEphemeralConstant("c", lambda: random.randint(-2, 2))
    X = 10 ** random.randint(2, 9) + np.random.default_rng(seed).integers(-2, 3, (6, 2))
    population = trees(pset, 40, 2, 5)
    values = dn.NumericEvaluator(pset, X, np.zeros(6)).predict_many(population)
    for tree, ours in zip(population, values.tolist(), strict=True):
        theirs = reference(tree, pset, X)
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, err_msg=str(tree))
        if "div" not in str(tree):
            assert (ours == theirs)[abs(theirs) < 2**53].all(), str(tree)


def test_ordinary_arithmetic_and_small_ints_stay_on_the_machine():
    pset = make_pset(2, *RING, (written.try_div, 2), (operator.mod, 2), (math.log, 1), (max, 2))
    scorer = scorer_of(dn.NumericEvaluator(pset, [[10**6, 7], [0, 0], [3, -8]], [0, 0, 0]))
    power = "mul(mul(ARG0, ARG0), mul(ARG0, ARG0))"
    needs_python = {
        f"try_div({power}, ARG1)": False,
        f"sub(add({power}, 1), mul({power}, ARG1))": False,
        f"log(max({power}, 2))": False,
        "mod(mul(ARG0, ARG0), ARG1)": False,
        f"mod({power}, ARG1)": True,
        f"sub(add({power}, 1), {power})": True,
    }
    for text, expected in needs_python.items():
        expansion = scorer.expand(scorer.pack([parse(text, pset)]))
        assert scorer.compiled().needs_python(expansion, scorer.columns) == expected, text
