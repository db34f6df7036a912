"""`compile` against `gp.compile` on single numbers: bits, types, exceptions and warnings."""

import dis
import itertools
import math
import operator
import random
import warnings
from unittest import mock

import numpy as np
import pytest
import written_primitives as written
from deap import gp
from hypothesis import given, settings
from support import make_pset, parse, seeds, trees

from deap_neat import compile, explain, primitives
from deap_neat.compiling.changeover import changeover
from deap_neat.compiling.linking import Tree
from deap_neat.native.scalar_calls import _Call

FLOATS = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 0.1, 7.25, 800.0, -800.0, 1e200, -1e200, 1e-200]
FLOATS += [5e-324, 2.0**53, math.inf, -math.inf, math.nan]
INTS = [0, 1, -1, 2, -3, 7, 60, 1000]
LONG_INTS = [2**31, 2**53 - 1, -(2**53) - 1, 2**70]
NUMBERS = [*FLOATS, *INTS, True, False, *map(np.float64, FLOATS), *map(np.int64, INTS)]
SINGLES = [0.0, -0.0, 1.0, -2.5, 0.1, 800.0, 3e38, 1e-38, 1e-45, math.inf, math.nan]
NUMBERS += [np.True_, np.False_, *map(np.float32, SINGLES)]


def is_power(function):
    """These would take for ever on a long exponent."""
    code = dis.get_instructions(function) if hasattr(function, "__code__") else ()
    return function in (operator.pow, pow) or any(each.argrepr == "**" for each in code)


def outcome(function, *args, **keywords):
    """All that a caller can see. `repr` tells every two floats apart, and shows numpy's types."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            value = function(*args, **keywords)
        except Exception as error:
            value = error
    text = hex(value) if type(value) is int else repr(value)
    return type(value), text, [str(warning.message) for warning in caught]


def by_machine(function, *args):
    """The result of a compiled tree, which must not come from calls of its primitives."""
    if not changeover.is_made:  # in a test that runs on either route
        return function(*args)
    refusal = mock.PropertyMock(side_effect=AssertionError("by Python"))
    with mock.patch.object(Tree, "plain", refusal):
        result = function(*args)
    assert isinstance(function.func, _Call)
    return result


def able_to_warn(pset):
    """A warning under `gp.compile` fails for want of `__import__`."""
    pset.context["__builtins__"] = {"__import__": __import__}
    return pset


def single_call(function, arity):
    pset = able_to_warn(make_pset(arity, (function, arity)))
    return gp.PrimitiveTree([*pset.primitives[object], *pset.terminals[object]]), pset


@pytest.mark.parametrize("case", written.ALL, ids=written.label)
def test_each_primitive_on_every_kind_of_number(case):
    function, arity = case
    tree, pset = single_call(*case)
    ours, theirs = compile(tree, pset), gp.compile(tree, pset)
    values = NUMBERS + ([] if is_power(function) else [*LONG_INTS, np.int64(2**62)])
    rows = list(itertools.product(values, repeat=min(arity, 2)))
    rows = [(*row, *random.choices(values, k=arity - len(row))) for row in rows]
    rows = random.sample(rows, min(len(rows), 700))
    rows += [[random.uniform(-4, 4) for _ in range(arity)] for _ in range(100)]
    for row in rows:
        assert outcome(ours, *row) == outcome(theirs, *row), row
    with np.errstate(all="raise"):
        for row in rows[:150]:
            assert outcome(ours, *row) == outcome(theirs, *row), row


@pytest.mark.parametrize("case", written.COMPILED + written.ON_WHOLE_NUMBERS, ids=written.label)
def test_the_machine_itself_answers_ordinary_calls(case):
    """Or the test above would compare Python with itself."""
    tree, pset = single_call(*case)
    theirs = gp.compile(tree, pset)
    classes = [int] if case in written.ON_WHOLE_NUMBERS else [float, np.float64]
    n_answered = 0
    for class_, start in itertools.product(classes, (0.25, 0.5, 1.5, 3)):
        row = [class_(start + k / 8 + (k if class_ is int else 0)) for k in range(case[1])]
        expected = outcome(theirs, *row)
        if "nan" not in expected[1] and not issubclass(expected[0], Exception) and not expected[2]:
            n_answered += outcome(by_machine, compile(tree, pset), *row) == expected
    assert n_answered >= 2


@pytest.mark.parametrize("class_", [float, int, np.float64, np.float32, np.int64])
def test_the_machine_answers_whole_trees_on_each_type(class_):
    functions = (operator.add, 2), (operator.sub, 2), (max, 2), (written.if_then_else, 3)
    pset = make_pset(2, *functions, (primitives.div, 2), (math.atan, 1), (np.multiply, 2))
    pset.addEphemeralConstant("constant", lambda: random.choice([1, -2, 0.1]))
    for tree in trees(pset, 100, 0, 3):
        row = class_(random.uniform(1, 9)), class_(-3.3)
        assert outcome(by_machine, compile(tree, pset), *row) == outcome(
            gp.compile(tree, pset), *row
        ), (str(tree), row)


def test_a_nan_keeps_its_identity():
    def div(a, b):
        return a / b if b else np.nan

    def fill_in(a):
        return 0.0 if a in (np.nan, np.inf) else a

    def fill_is(a):
        return 0.0 if a is np.nan else a

    def fill_listed(a):
        return 0.0 if [a] == [np.nan] else a

    pset = make_pset(2, (div, 2), (fill_in, 1), (fill_is, 1), (fill_listed, 1))
    for name in "fill_in", "fill_is", "fill_listed":
        function = compile(f"{name}(div(ARG0, ARG1))", pset)
        assert {function(1.0, 0.0) for _ in range(50)} == {0.0}
    assert compile("div(ARG0, ARG1)", pset)(1.0, 0.0) is np.nan


def test_code_that_is_not_known_to_be_harmless_is_not_traced():
    def identity(c, a, b):
        return a if c is True else b

    def matching(c, a, b):
        match c:
            case True:
                return a
        return b

    def importing(c, a, b):
        import math

        return math.fabs(a)

    def generating(c, a, b):
        return a if any(x > 0 for x in (c, a)) else tuple(x for x in (a, b))[1]

    for function in identity, matching, importing, generating:
        tree, pset = single_call(function, 3)
        assert (explain(pset) == f"{function.__name__}: compiled") == (function is generating)
        for row in (True, 1.0, 2.0), (1, 1.0, 2.0), (0, -1.0, 2.0):
            assert compile(tree, pset)(*row) == function(*row)


SAFE = [case for case in written.ALL if not is_power(case[0])]


@settings(max_examples=150)
@given(seeds)
def test_random_trees_of_random_sets(seed):
    random.seed(seed)
    pset = make_pset(3, *random.sample(SAFE, 6), (operator.add, 2), (written.if_then_else, 3))
    pset.addEphemeralConstant("constant", lambda: random.choice([0, 1, -2, 0.0, 2.5, True]))
    pset.addTerminal(math.pi, name="pi")
    pset.addTerminal(np.float64(0), name="zero")
    able_to_warn(pset)
    pools = FLOATS, INTS + LONG_INTS, NUMBERS, [random.uniform(-3, 3) for _ in range(9)]
    for tree in trees(pset, 12, 0, 4):
        ours, theirs = compile(tree, pset), gp.compile(tree, pset)
        for pool in pools * 3:
            row = random.choices(pool, k=3)
            assert outcome(ours, *row) == outcome(theirs, *row), (str(tree), row)


@given(seeds)
def test_effects_come_as_often_and_in_the_same_order(seed):
    """Also with errors between them, and with a pure primitive reading what another has stored."""
    random.seed(seed)
    log = []
    stored = 0.0

    def noisy(x):
        log.append(x)
        return x + random.random()

    def store(a, b):
        nonlocal stored
        stored = a
        return b

    def bump(x):
        pset.context["count"] += 1
        return x

    pure = (operator.add, 2), (operator.truediv, 2), (math.log, 1), (written.if_then_else, 3)
    pset = make_pset(2, (noisy, 1), (store, 2), (bump, 1), (lambda x: x - stored, 1), *pure * 2)
    pset.addTerminal(0, name="count")
    pset.addTerminal(0)
    for tree in trees(pset, 8, 1, 5):
        runs = []
        for compiler in compile, gp.compile:
            stored = pset.context["count"] = 0
            function = compiler(tree, pset)
            random.seed(seed)
            log.clear()
            results = [outcome(function, *row) for row in [(1.5, 2), (0, 3.0), (4, 4)] * 12]
            runs.append((results, log.copy(), random.random(), stored, pset.context["count"]))
        for ours, theirs in zip(*runs, strict=True):
            assert ours == theirs, str(tree)


def test_ints_stay_exact():
    pset = make_pset(2, (operator.mul, 2), (operator.mod, 2))
    function = compile(parse("mod(mul(ARG0, mul(ARG0, ARG0)), ARG1)", pset), pset)
    assert [function(1000003, 7), function(10**30 + 1, 10**40), function(3, 5)] == [
        1,
        3 * 10**30 + 1,
        2,
    ]


@given(seeds)
def test_common_primitives_while_the_types_of_the_arguments_change(seed):
    """These have code for each type, which is chosen again whenever a call brings a new one."""
    random.seed(seed)
    binary = operator.add, operator.sub, operator.mul, min, max, written.try_div, primitives.div
    others = (operator.neg, 1), (abs, 1), (written.safe_log, 1), (written.if_less, 4)
    pset = make_pset(3, *((each, 2) for each in binary), *random.sample(others, seed % 3))
    pset.addEphemeralConstant("constant", lambda: random.choice([0, 1, -2, 0.0, 2.5]))
    able_to_warn(pset)
    pools = [FLOATS, INTS + LONG_INTS[:2], list(map(np.float64, FLOATS)), NUMBERS]
    for tree in trees(pset, 8, 2, 4):
        ours, theirs = compile(tree, pset), gp.compile(tree, pset)
        for pool in random.sample(pools, 3):
            for row in (random.choices(pool, k=3) for _ in range(6)):
                assert outcome(ours, *row) == outcome(theirs, *row), (str(tree), row)
