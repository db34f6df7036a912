"""Functions too large for a table: their random cases, and proofs by ABC."""

import functools
import operator
import random
import shutil

import pytest
from support import gate_pset, parse, trees

import deap_neat as dn

needs_abc = pytest.mark.skipif(
    not shutil.which("berkeley-abc"), reason="berkeley-abc is not installed"
)


def full_adder(a, b, c):
    return a ^ b ^ c, a & b | c & ~(~a & ~b)


@pytest.mark.parametrize("n_cases", [1, 64, 1000])
def test_random_cases_are_seeded_and_right(n_cases):
    adder = dn.Specification(full_adder, 3)
    inputs, targets = adder.random_cases(n_cases)
    assert inputs.shape == (n_cases, 3)
    assert (targets @ [1, 2] == inputs.sum(axis=1)).all()
    random.seed(0)
    assert (adder.random_cases(n_cases)[0] == inputs).all()
    assert len(set(map(tuple, adder.random_cases(1000)[0]))) == 8


@needs_abc
@pytest.mark.processes
def test_one_wrong_case_among_2_to_the_100_is_found():
    pset = gate_pset(100)
    text = functools.reduce("and_({}, {})".format, [*pset.arguments[:-1], "not_(ARG99)"])
    tree = parse(text, pset)
    same = dn.Specification(lambda *x: functools.reduce(operator.and_, x[-2::-1], ~x[-1]), 100)
    never = dn.Specification(lambda *x: x[0] & ~x[0], 100)
    assert same.counterexample(tree, pset) is None
    assert never.counterexample(tree, pset) == [1] * 99 + [0]


@needs_abc
@pytest.mark.processes
def test_counterexamples_are_wrong_cases():
    pset = gate_pset(3)
    adder = dn.Specification(full_adder, 3)
    evaluator = dn.BitSlicedEvaluator(pset, *adder.random_cases(10))
    right = ["xor(ARG0, xor(ARG1, ARG2))", "if_then_else(xor(ARG0, ARG1), ARG2, ARG0)"]
    right = [parse(text, pset) for text in right]
    assert adder.counterexample(right, pset) is None
    for k, tree in enumerate([*trees(pset, 6, 0, 2), parse("xor(ARG0, ARG0)", pset)]):
        individual = [tree, right[1]] if k % 2 else [right[0], tree]
        case = adder.counterexample(individual, pset)
        assert evaluator.predict(individual, [case])[0] @ [1, 2] != sum(case)
    with pytest.raises(TimeoutError, match="within 0 seconds"):
        adder.counterexample(right, pset, time_limit=0)


def test_without_abc(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    pset = gate_pset(1)
    with pytest.raises(FileNotFoundError, match="needs Berkeley's ABC"):
        dn.Specification(lambda a: a, 1).counterexample(parse("ARG0", pset), pset)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a and b,
        lambda a, b: a if b else ~a,
        lambda a, b: a == b,
        lambda a, b: a != b,
        lambda a, b: a ^ 1,
        lambda a, b: 1 ^ a,
        lambda a, b: (a, 0),
        lambda a, b: None,
    ],
)
def test_only_bitwise_operators(function):
    with pytest.raises(TypeError, match=r"with &, \|, \^ and ~ alone"):
        dn.Specification(function, 2)


def test_sizes_are_checked():
    adder = dn.Specification(full_adder, 3)
    with pytest.raises(ValueError, match="n_cases must be a positive integer"):
        adder.random_cases(0)
    with pytest.raises(ValueError, match="n_inputs must be a positive integer"):
        dn.Specification(full_adder, 3.0)
    with pytest.raises(
        ValueError, match="3 inputs and 1 outputs, but the specification has 3 and 2"
    ):
        adder.counterexample(parse("ARG0", gate_pset(3)), gate_pset(3))
