"""`compile` against `gp.compile` on single numbers: bits, types, exceptions and warnings."""

import contextlib
import dis
import itertools
import math
import operator
import random
import warnings

import numpy as np
import pytest
import written_primitives as written
from deap import gp
from hypothesis import given, settings
from support import make_pset, parse, seeds, trees

from deap_neat import compile, primitives
from deap_neat.compiling.program import program_of

FLOATS = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 0.1, 7.25, 800.0, -800.0, 1e200, -1e200, 1e-200]
FLOATS += [5e-324, 2.0**53, math.inf, -math.inf, math.nan]
INTS = [0, 1, -1, 2, -3, 7, 60, 1000]
LONG_INTS = [2**31, 2**53 - 1, -(2**53) - 1, 2**70]
NUMBERS = [*FLOATS, *INTS, True, False, *map(np.float64, FLOATS), *map(np.int64, INTS)]
NUMBERS += [np.True_, np.False_]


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


def able_to_warn(pset):
    """From Python 3.14, a warning under `gp.compile` fails for want of `__import__`."""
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
    values = NUMBERS + (
        [] if is_power(function) else [*LONG_INTS, np.int64(2**62), np.float32(0.1)]
    )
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
def test_ordinary_primitives_are_compiled(case):
    """Or the test above would compare Python with itself."""
    function = compile(*single_call(*case))
    outcome(function, *[3] * case[1])
    assert program_of(function).scalar_code


def makes_an_array(function, arity):
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        return np.ndim(function(*[np.float64(1)] * arity)) > 0
    return False


#: What follows an array is fused, and gives no warnings: that is for test_compile_arrays.py.
SAFE = [case for case in written.ALL if not is_power(case[0]) and not makes_an_array(*case)]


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
        if seed % 2:
            program_of(ours).split()  # as after many calls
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
            if compiler is compile and seed % 2:
                program_of(function).split()  # as after many calls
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
