"""Compiled trees inside the user's numba functions, against `gp.compile` in Python."""

import gc
import math
import operator
import os
import random
import signal

import numba
import numpy as np
import pytest
import written_primitives as written
from deap import gp
from hypothesis import given
from support import make_pset, python, seeds, trees
from test_compile import adf_psets
from test_compile_scalars import FLOATS, INTS, LONG_INTS, able_to_warn, is_power

import deap_neat as dn

SCALE = 2.0


@numba.njit
def call(function, a, b):
    return function(a, b)


@numba.njit(nogil=True)
def over_rows(function, X):
    return np.array([function(row[0], row[1]) for row in X])


def result(function, *args):
    """A float, or the class of the error."""
    try:
        with np.errstate(all="ignore"):
            return repr(float(function(*args)))
    except (ArithmeticError, ValueError, TypeError) as error:
        return TypeError if isinstance(error, TypeError) else type(error)


@given(seeds)
def test_random_trees_give_pythons_bits_and_errors(seed):
    random.seed(seed)
    cases = [case for case in written.COMPILED if not is_power(case[0])]
    pset = make_pset(2, *random.sample(cases, 6), (operator.mul, 2))
    pset.addEphemeralConstant("constant", lambda: random.choice([0, 1, -2, 2.5]))
    for tree in trees(pset, 8, 0, 3):
        ours, theirs = dn.compile(tree, pset), gp.compile(tree, pset)
        for _ in range(6):
            row = random.choice(FLOATS), random.choice(INTS + LONG_INTS[:3])
            assert result(call, ours, *row) == result(theirs, *row), (str(tree), row)


def test_another_tree_needs_no_compilation():
    X = np.random.default_rng(0).normal(size=(20, 2))
    for pset in dn.primitives.koza_set(2), dn.primitives.classification_set(2):
        for tree in trees(pset, 50):
            expected = [gp.compile(tree, pset)(*row) for row in X.tolist()]
            np.testing.assert_array_equal(over_rows(dn.compile(tree, pset), X), expected)
    assert len(over_rows.signatures) == 1


def test_adfs_are_inlined():
    psets = adf_psets()
    for _ in range(100):
        individual = [trees(pset, 1, 1, 2)[0] for pset in psets]
        ours = dn.compile(individual, psets)
        assert result(call, ours, 1.5, 0) == result(gp.compileADF(individual, psets), 1.5, 0)


def test_what_cannot_run_natively_is_refused_by_name():
    pset = make_pset(2, (lambda x: x + random.random(), 1), (written.picked_div, 2), (max, 2))
    pset.addTerminal("text")
    assert call(dn.compile("max(ARG0, ARG1)", pset), 1.5, 0) == 1.5
    for text, name in [
        ("max(f0(ARG0), ARG1)", "'f0' needs Python, because it uses random"),
        ("picked_div(ARG0, ARG1)", "'picked_div'"),
        ("max(ARG0, 'text')", "terminal 'text'"),
    ]:
        with pytest.raises(TypeError, match=name):
            call(dn.compile(text, pset), 1.5, 0)
    psets = adf_psets((math.gamma, 1))
    with pytest.raises(TypeError, match="in ADF1, its primitive 'gamma'"):
        call(dn.compile(["ADF1(ARG0, 1)", "ARG0", "gamma(ARG0)"], psets), 1.5, 0)
    with pytest.raises(numba.TypingError, match="takes floats, bools and ints"):
        call(dn.compile("ARG0", pset), np.ones(2), 0)


def test_the_sets_type_is_the_results():
    pset = gp.PrimitiveSetTyped("MAIN", [int, int], int)
    pset.addPrimitive(operator.mul, [int, int], int)
    pset.addPrimitive(operator.truediv, [int, int], int)
    product = dn.compile("mul(ARG0, ARG1)", pset)
    assert repr(call(product, 3, 2)) == "6"
    assert call(product, 2**31 + 1, 2**31 + 1) == (2**31 + 1) ** 2
    with pytest.raises(OverflowError):
        call(product, 2**40, 2**40)
    with pytest.raises(TypeError, match="wrong type"):
        call(dn.compile("truediv(ARG0, ARG1)", pset), 1, 2)
    tests = gp.PrimitiveSetTyped("MAIN", [float, bool], bool)
    tests.addPrimitive(operator.lt, [float, bool], bool)
    assert call(dn.compile("lt(ARG0, ARG1)", tests), 0.5, True) is True


def test_a_global_that_keeps_changing_is_followed(monkeypatch):
    pset = make_pset(2, (lambda a, b: SCALE * a + b, 2))
    old = dn.compile("f0(ARG0, ARG1)", pset)
    for scale in range(20):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert (
            call(old, 1.5, 1) == call(dn.compile("f0(ARG0, ARG1)", pset), 1.5, 1) == 1.5 * scale + 1
        )


def test_keywords_tuples_inner_functions_and_try():
    @numba.njit
    def simulate(first, second):
        try:
            quotient = first(1.0, 0)
        except Exception:
            quotient = -1.0
        return quotient, first(ARG1=2, ARG0=1.0), second(*(3, 2.0)), call(second, 1.5, 1)

    pset = make_pset(2, (operator.truediv, 2), (operator.sub, 2))
    functions = [dn.compile(f"{name}(ARG0, ARG1)", pset) for name in ("truediv", "sub")]
    assert simulate(*functions) == (-1, 0.5, 1, 0.5)


def test_a_tree_that_numba_keeps_stays_alive():
    @numba.njit
    def keep(function):
        kept = numba.typed.List()
        kept.append(function)
        return kept

    pset = make_pset(2, (operator.mul, 2))
    kept = keep(dn.compile("mul(ARG0, ARG1)", pset))
    gc.collect()
    assert numba.njit(lambda kept: kept[0](2**60, 2.0) + kept[0](3, 2.0))(kept) == 2.0**61


@pytest.mark.processes
def test_a_cached_parallel_simulator(tmp_path):
    (tmp_path / "simulator.py").write_text(
        """
import numba
import deap_neat as dn

@numba.njit(cache=True, parallel=True)
def total(rule):
    result = 0.0
    for i in numba.prange(1000):
        result += rule(i << 50)  # from 8 on, Python is asked
    return result

print(total(dn.compile("div(x0, x0)", dn.primitives.koza_set(1))), len(total.stats.cache_hits))
"""
    )
    runs = [python("simulator.py", cwd=tmp_path).stdout for _ in range(2)]
    assert runs == ["999.0 0\n", "999.0 1\n"]


@pytest.mark.processes
def test_with_numba_turned_off():
    script = "import deap_neat as dn; print(dn.compile('add(x0, 1)', dn.primitives.koza_set(1))(2))"
    assert python("-c", script, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}).stdout == "3\n"


@pytest.mark.processes
@pytest.mark.parametrize("place", [0, 3])
def test_an_error_on_any_thread_of_a_prange_reaches_the_caller(place):
    script = f"""
import operator, numba, numpy as np, deap_neat as dn
pset = dn.primitives.function_set(1, [])
pset.addPrimitive(operator.truediv, 2)

@numba.njit(parallel=True)
def simulate(rule, x):
    out = np.zeros(len(x))
    for i in numba.prange(len(x)):
        out[i] = rule(x[i])
    return out

rule = dn.compile("truediv(1, x0)", pset)
try:
    simulate(rule, 1.0 * (np.arange(4) != {place}))
except ZeroDivisionError:
    print("raised", simulate(rule, np.ones(4)).sum())
"""
    assert (
        python("-c", script, env=os.environ | {"NUMBA_NUM_THREADS": "2"}).stdout == "raised 4.0\n"
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_ctrl_c_or_an_alarm_stops_a_simulator(error):
    def handler(*_):
        raise error

    @numba.njit
    def endless(rule):
        while rule(-1.0, 5.0) == 5:  # sqrt warns, so Python is asked
            pass

    pset = able_to_warn(make_pset(2, (np.sqrt, 1), (np.fmax, 2)))
    endless(dn.compile("sqrt(ARG1)", pset))
    rule = dn.compile("fmax(sqrt(ARG0), ARG1)", pset)
    assert call(rule, -1.0, 5.0) == 5
    previous = signal.signal(signal.SIGVTALRM, handler)
    try:
        for _ in range(10):
            with pytest.raises(error):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01 + random.random() / 100)
                endless(rule)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
