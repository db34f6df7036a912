"""`compile` against `gp.compile` on arrays: values, dtypes, shapes, errors and the inputs."""

import copy
import functools
import gc
import math
import operator
import random
import types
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
from deap_neat.compiling.machine_scope import MachineScope
from deap_neat.compiling.scope import scope_of


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def is_view(value):
    return isinstance(value, np.ndarray) and not value.flags.owndata


def assert_same_call(ours, theirs, arguments):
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
        assert np.asarray(result).dtype == np.asarray(expected).dtype
        assert np.asarray(result).tobytes() == np.asarray(expected).tobytes()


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
def test_random_trees_of_random_sets(seed):
    random.seed(seed)
    pset = make_pset(3, *random.sample(EXACT, 6))
    pset.addEphemeralConstant("constant", lambda: random.choice([0, 1, 2, -1.0, 2.5]))
    pset.addTerminal(0.25, name="quarter")
    for tree in trees(pset, 6, 0, 4):
        ours, theirs = compile(tree, pset), gp.compile(tree, pset)
        for _ in range(4):
            assert_same_call(ours, theirs, random_arguments(np.random.default_rng(seed)))


def test_every_call_gives_numpys_bits():
    """A difference in the last digit would break the ties between a value and its own maximum."""

    def recent_max(x):
        return np.max([np.roll(x, k, 0) for k in range(5)], axis=0)

    pset = make_pset(1, (np.subtract, 2), (np.sign, 1), (np.tanh, 1), (recent_max, 1))
    text = "sign(subtract(recent_max(tanh(ARG0)), tanh(ARG0)))"
    ours, theirs = compile(text, pset), gp.compile(text, pset)
    x = np.random.default_rng(0).lognormal(0, 0.5, (400, 100))
    for panel in [x, x.astype(np.float32), x[:250, :4].copy()] * 20:
        assert_same_call(ours, theirs, [panel])


def test_pandas_objects():
    pset = make_pset(2, (np.add, 2), (lambda x, window: x.rolling(window).mean(), 2))
    panels = list(map(pd.DataFrame, np.random.default_rng(0).normal(size=(2, 30, 5))))
    for cache in 0, 10**6, 10**6:
        text = "add(f1(add(ARG0, 1), 3), ARG1)"
        assert_same_call(compile(text, pset, cache=cache), gp.compile(text, pset), panels)


def test_arrays_as_terminals():
    pset = make_pset(0, (np.add, 2), (np.multiply, 2))
    pset.addTerminal(np.arange(3.0), name="close")
    tree = parse("add(multiply(close, close), 1)", pset)
    assert compile(tree, pset).tolist() == [1, 2, 5]
    pset.context["close"] = np.ones(2)
    assert compile(tree, pset).tolist() == [2, 2]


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
            assert_same_call(compile(tree, pset, cache=budget), gp.compile(tree, pset), X)
        assert scope_of(pset, MachineScope).cache.n_bytes <= budget


config = types.ModuleType("config")
SETTINGS = {"lag": 1}


class Lagger:
    LAG = 0

    def __init__(self):
        self.lag = 0
        self.n_calls = 0

    def __call__(self, x):
        self.n_calls += 1
        return np.roll(x, self.lag + self.LAG)


def test_the_cache_notices_what_a_primitive_reads(monkeypatch):
    def lagged(x, more=0):
        calls.append("lagged")
        return np.roll(lagger(x), config.LAG + config.section.lag + SETTINGS["lag"] + more)

    lagger = Lagger()
    partial = functools.partial(lagged)
    config.LAG = 0
    config.section = types.SimpleNamespace(lag=0)
    function = compile("f0(ARG0)", make_pset(1, (partial, 1)), cache=10**6)
    x = np.arange(20.0)
    edits = [
        lambda: setattr(config, "LAG", 1),
        lambda: setattr(config.section, "lag", 1),
        lambda: monkeypatch.setitem(SETTINGS, "lag", 2),
        lambda: setattr(lagger, "lag", 1),
        lambda: monkeypatch.setattr(Lagger, "LAG", 1),
        lambda: partial.keywords.update(more=1),
    ]
    for n_edits, edit in enumerate(edits, 1):
        function(x)
        assert n_calls(function, x) == 0
        edit()
        assert np.array_equal(function(x), np.roll(x, 1 + n_edits))


def test_the_cache_tells_adfs_apart():
    main, adf = panel_pset(), make_pset(1, (shifted, 1), (ranked, 1), name="ADF")
    main.addADF(adf)
    x = np.array([[3.0, 1.0], [0.0, 2.0]])
    for body in ["shifted(ARG0)", "ranked(ARG0)"] * 2:
        function = compile(["shifted(ADF(ARG1))", body], [main, adf], cache=10**6)
        assert np.array_equal(function(x, x), shifted(gp.compile(body, adf)(x)))
    assert n_calls(function, x, x) == 0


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
        compile("ARG0", panel_pset(), cache=cache)
