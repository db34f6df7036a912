"""`compile` against `gp.compile` on arrays: values, dtypes, shapes, errors and the inputs."""

import copy
import gc
import itertools
import math
import operator
import pickle
import random
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import written_primitives as written
from deap import gp
from hypothesis import given, settings
from support import make_pset, parse, seeds, trees

from deap_neat import compile
from deap_neat.compiling import program
from deap_neat.compiling.arrays import kernel
from deap_neat.compiling.scope import scope_of
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.float_library import trace_on

EDGES = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -2.5, 1e-9, 7.25, 800.0, -800.0, 1e200, -1e200]
EDGES += [math.inf, -math.inf, math.nan]


@pytest.fixture(autouse=True)
def quiet():
    """The tests turn warnings into errors, under which nothing is fused."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def fused(monkeypatch):
    """A list that grows with each run of the vector machine. Regions of any size are fused."""
    runs = []
    as_function = kernel.as_function

    def counting(code):
        def plan(*arguments):
            result = as_function(code)(*arguments)
            runs.extend([1] * (result is not NotImplemented))
            return result

        return plan

    monkeypatch.setattr(kernel, "as_function", counting)
    monkeypatch.setattr(program, "SPLIT_COST", 0)
    monkeypatch.setattr(program, "PLAN_COST", 0)
    return runs


def is_view(value):
    return isinstance(value, np.ndarray) and not value.flags.owndata


def assert_same_call(ours, theirs, arguments, rtol=1e-13, rtol_of_singles=0):
    """Each gets copies of the arguments, which must end up alike. Views are passed as they are."""
    outcomes = []
    for function in ours, theirs:
        own = [each if is_view(each) else copy.copy(each) for each in arguments]
        try:
            result = function(*own)
        except Exception as error:
            result = error
        outcomes.append((result, own, [result is each for each in own if np.ndim(each)]))
    (result, own, aliases), (expected, expected_own, expected_aliases) = outcomes
    assert type(result) is type(expected)
    assert aliases == expected_aliases
    np.testing.assert_equal(list(map(np.asarray, own)), list(map(np.asarray, expected_own)))
    if isinstance(expected, Exception):
        assert str(result) == str(expected)
    else:
        has_singles = any(getattr(each, "dtype", None) == np.float32 for each in arguments)
        rtol = max(rtol, rtol_of_singles * has_singles)
        np.testing.assert_allclose(result, expected, rtol=rtol, atol=1e-300, strict=True)


def is_approximate(function, arity):
    """Whether it has an operation whose last digits may differ from numpy's."""
    try:
        recipe = trace_on(function, (float,) * arity, True).recipe
    except Untraceable:
        return False
    exact = "neg abs add sub mul div div_or div_or_keep sqrt fmod copysign floor ceil trunc rint"
    exact += " constant lt le eq ne and or select is_inf"
    return not {step.op for step in recipe.steps.values()} <= set(exact.split())


def single_call(function, arity):
    """Two calls, since a single ufunc is left to numpy."""
    pset = make_pset(arity, (function, arity), (lambda x: np.array(x), 1))
    return gp.PrimitiveTree([*pset.primitives[object][::-1], *pset.terminals[object]]), pset


@pytest.mark.parametrize("case", written.ALL, ids=written.label)
def test_each_primitive_on_every_kind_of_operand(case, fused):
    tree, pset = single_call(*case)
    ours, theirs = compile(tree, pset), gp.compile(tree, pset)
    arity = case[1]
    rtol = 1e-6 if is_approximate(*case) else 0
    rows = itertools.product(EDGES, repeat=min(arity, 2))
    columns = np.array([[*row, *random.choices(EDGES, k=arity - len(row))] for row in rows]).T
    assert_same_call(ours, theirs, [column.copy() for column in columns])
    square = np.array(random.choices(EDGES, k=16)).reshape(4, 4)
    others = [square.T.copy(), square > 0, square[0].copy(), square[:, :1].copy(), np.zeros(3)]
    others += [np.arange(16).reshape(4, 4).copy(), square.astype(np.float32), np.array(0.0)]
    others += [0, 2, -1.1, True, np.float64(0), np.float64(0.1), np.int64(3), np.True_]
    for other, position in itertools.product(others, range(arity)):
        for full in square.copy(), square < 1, (square / 3).astype(np.float32):
            arguments = [other if k == position else full for k in range(arity)]
            assert_same_call(ours, theirs, arguments, rtol_of_singles=rtol)


@pytest.mark.parametrize(
    "function",
    [
        *(written.deap_div, written.masked_div, written.where_div, written.out_div),
        *(written.picked_div, written.try_div, written.cleans_in_place, written.copied_over),
        *(written.indexed_log, written.aliased, written.copies_first, written.by_type),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_masks_outs_and_type_tests_are_fused(function, dtype, fused):
    arity = function.__code__.co_argcount
    pset = make_pset(arity, (function, arity))
    tree = gp.PrimitiveTree([*pset.primitives[object], *pset.terminals[object]])
    arguments = [np.array(EDGES, dtype)] * arity
    assert_same_call(compile(tree, pset), gp.compile(tree, pset), arguments, rtol_of_singles=1e-6)
    assert fused == [1]


EXACT = [
    *((each, 2) for each in (np.add, operator.sub, np.multiply, np.maximum, np.less, operator.gt)),
    *((each, 2) for each in (written.deap_div, written.where_div, written.out_div, np.mod)),
    *((each, 2) for each in (written.try_div, written.accumulate, np.logical_and, np.power)),
    *((each, 1) for each in (np.negative, np.abs, np.sqrt, np.sign, written.overwrites, np.floor)),
    *((each, 1) for each in (np.mean, written.try_centred, written.aliased, np.asarray, np.isnan)),
    (np.where, 3),
    (lambda x: np.where(x > 0, 1, -1), 1),
    (lambda x: np.roll(x, 1), 1),
]


def random_arguments(generator):
    shape = random.choice([(0,), (1,), (20,), (32,), (129,), (1100,), (2500,), (5, 7), (3, 4, 9)])

    def one():
        values = generator.integers(-4, 5, shape) / 2
        values[generator.random(shape) < 0.05] = np.nan
        ways = [values] * 6 + [values > 0, np.asfortranarray(values), values[..., :1].copy()]
        return random.choice([*ways, values.astype(np.float32), 1.5, 2])

    return [one() for _ in range(3)]


@settings(max_examples=100)
@given(seeds)
def test_random_trees_of_random_sets(fused, seed):
    random.seed(seed)
    pset = make_pset(3, *random.sample(EXACT, 6))
    pset.addEphemeralConstant("constant", lambda: random.choice([0, 1, 2, -1.0, 2.5]))
    pset.addTerminal(0.25, name="quarter")
    for tree in trees(pset, 6, 0, 4):
        ours, theirs = compile(tree, pset), gp.compile(tree, pset)
        for _ in range(4):
            assert_same_call(ours, theirs, random_arguments(np.random.default_rng(seed)))


@given(seeds)
def test_float32_is_rounded_as_numpy_rounds_it(fused, seed):
    """Also where a constant or an argument of float64 widens a part of the tree."""
    random.seed(seed)
    pset = make_pset(3, *random.sample([case for case in EXACT if case[0] is not np.power], 6))
    pset.addEphemeralConstant("constant", lambda: random.choice([3, 0.1, -2.7]))
    X = np.random.default_rng(seed).normal(size=(3, 150))
    singles = X.astype(np.float32)
    for tree in trees(pset, 6, 1, 4):
        ours, theirs = compile(tree, pset), gp.compile(tree, pset)
        for last in singles[2].copy(), X[2].copy(), 0.3:
            assert_same_call(ours, theirs, [singles[0].copy(), singles[1].copy(), last], rtol=0)


ARITHMETIC = make_pset(2, (np.add, 2), (np.multiply, 2), (written.deap_div, 2), (np.less, 2))


@pytest.mark.parametrize("text", ["add(multiply(ARG0, ARG0), ARG1)", "less(add(ARG0, 1), ARG1)"])
@pytest.mark.parametrize("n", [1, 31, 32, 33, 128, 129, 1024, 1025, 40_001])
def test_views_of_any_length_and_layout(text, n, fused):
    tree = parse(text, ARITHMETIC)
    ours, theirs = compile(tree, ARITHMETIC), gp.compile(tree, ARITHMETIC)
    X = np.random.default_rng(n).normal(size=(n, 4))
    unaligned = np.frombuffer(b"." + X[:, 0].tobytes(), offset=1)
    pairs = [(X[:, 0], X[::-1, 1]), (X.T[2], X.T.copy()[1]), (unaligned, np.broadcast_to(2.0, n))]
    pairs += [(X[:, :2], X[:, 2:]), (X.T, X.T), (X.T, X.T.copy()), (X, X[0]), (X, X[:, :1])]
    pairs += [pickle.loads(pickle.dumps((X, X > 0)))]
    singles = X.astype(np.float32)
    pairs += [(singles[:, 0], singles.ravel()[1 : n + 1]), (singles, X > 0), (singles.T, X.T)]
    assert_same_call(ours, theirs, (X.astype(X.dtype.newbyteorder()),) * 2, rtol=0)
    for pair in pairs:
        assert_same_call(ours, theirs, pair, rtol=0)
        assert ours(*pair).flags.f_contiguous == theirs(*pair).flags.f_contiguous
    assert len(fused) == 2 * len(pairs)


def test_regions_around_other_calls_are_fused(fused):
    def rolling_mean(x, window):
        assert type(window) is int
        return pd.DataFrame(x).rolling(window).mean().to_numpy()

    pset = make_pset(2, (np.add, 2), (np.multiply, 2), (rolling_mean, 2))
    text = "add(multiply(rolling_mean(add(multiply(ARG0, ARG1), 1), 3), ARG1), ARG0)"
    panels = list(np.random.default_rng(0).normal(size=(2, 30, 5)))
    assert_same_call(compile(text, pset), gp.compile(text, pset), panels, rtol=0)
    assert len(fused) == 2
    assert_same_call(compile(text, pset), gp.compile(text, pset), list(map(pd.DataFrame, panels)))


def test_arrays_as_terminals(fused):
    pset = make_pset(0, (np.add, 2), (np.multiply, 2))
    pset.addTerminal(np.arange(3.0), name="close")
    tree = parse("add(multiply(close, close), 1)", pset)
    assert compile(tree, pset).tolist() == [1, 2, 5]
    pset.context["close"] = np.ones(2)
    assert compile(tree, pset).tolist() == [2, 2]
    assert len(fused) == 2


def test_errors_that_numpy_is_set_to_raise():
    pset = make_pset(1, (np.log, 1), (np.tanh, 1))
    function = compile(parse("tanh(log(ARG0))", pset), pset)
    assert function(np.zeros(2)).tolist() == [-1, -1]
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        function(np.zeros(2))
    with np.errstate(all="warn"), warnings.catch_warnings(action="error"):
        with pytest.raises(RuntimeWarning):
            function(np.zeros(2))
        warnings.simplefilter("ignore")
        assert function(np.zeros(2)).tolist() == [-1, -1]


# The cache

calls = []
SHIFT = 1


def shifted(x):
    calls.append("shifted")
    return np.roll(x, SHIFT, axis=0)


def ranked(x):
    calls.append("ranked")
    return np.argsort(np.argsort(x, axis=-1), axis=-1) * 1.0


def panel_pset():
    functions = (shifted, 1), (ranked, 1), (np.add, 2), (np.multiply, 2), (written.deap_div, 2)
    return make_pset(2, *functions)


def n_calls(function, *arguments):
    calls.clear()
    function(*arguments)
    return len(calls)


def test_offspring_reuse_subtrees(monkeypatch):
    pset = panel_pset()
    X = np.random.default_rng(0).normal(size=(2, 9, 4))
    parent = compile("ranked(shifted(add(ARG0, multiply(ARG1, 2))))", pset, cache=10**6)
    child = compile("shifted(shifted(add(ARG0, multiply(ARG1, 2))))", pset, cache=10**6)
    other = compile("shifted(shifted(add(ARG0, multiply(ARG1, 2.0))))", pset, cache=10**6)
    assert [n_calls(each, *X) for each in (parent, parent, child, other)] == [2, 0, 1, 2]
    assert [n_calls(parent, *X[::-1]), n_calls(parent, *X.copy()), n_calls(parent, *X)] == [2, 2, 0]
    before = parent(*X).copy()
    parent(*X)[:] = 0
    assert np.array_equal(parent(*X), before)
    monkeypatch.setitem(globals(), "SHIFT", 2)
    assert np.array_equal(parent(*X), np.roll(before, 1, axis=0))
    pset.context["ranked"] = np.zeros_like
    assert not parent(*X).any()


@given(seeds)
def test_the_cache_changes_no_result_and_keeps_its_budget(seed):
    random.seed(seed)
    pset = panel_pset()
    pset.addPrimitive(lambda x: written.overwrites(shifted(x)), 1, name="positive")
    budget = random.choice([1, 5000, 10**6])
    data = np.random.default_rng(seed).normal(size=(2, 2, 9, 4))
    for tree in trees(pset, 25, 0, 3) * 2:
        for X in *data, data[0] + random.random():
            assert_same_call(compile(tree, pset, cache=budget), gp.compile(tree, pset), X, rtol=0)
        assert scope_of(pset).cache.n_bytes <= budget


def test_equal_constants_share_their_results():
    pset = panel_pset()
    pset.addPrimitive(lambda x, n: shifted(x) * n, 2, name="f")
    x = np.ones((3, 3))
    texts = "f(ARG0, add(2, 3))", "f(ARG0, add(add(1, 1), 3))", "f(ARG0, add(2, 4))"
    assert [n_calls(compile(text, pset, cache=10**6), x, x) for text in texts] == [1, 0, 1]


def test_the_cache_keeps_no_input_alive():
    pset = panel_pset()
    x = np.ones((3, 3))
    reference = weakref.ref(x)
    compile("shifted(ARG0)", pset, cache=10**6)(x, x)
    del x
    gc.collect()
    assert reference() is None


def test_threads_share_functions_and_the_cache():
    pset = panel_pset()
    X = np.random.default_rng(0).normal(size=(2, 150, 120))
    population = trees(pset, 40, 1, 3)
    functions = [compile(tree, pset, cache=10**6) for tree in population]
    with ThreadPoolExecutor(4) as pool, warnings.catch_warnings(action="ignore"):
        results = list(pool.map(lambda function: function(*X), functions * 4))
    np.testing.assert_array_equal(results, [gp.compile(tree, pset)(*X) for tree in population] * 4)


@pytest.mark.parametrize("cache", [-1, True, "1 GB", None, math.nan])
def test_a_budget_is_a_number_of_bytes(cache):
    with pytest.raises(ValueError, match="number of bytes"):
        compile("ARG0", ARITHMETIC, cache=cache)
