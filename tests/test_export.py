"""Simplified and exported trees compute what the trees do."""

import itertools
import math
import operator
import random

import numpy as np
import pytest
import sympy
from deap import gp
from hypothesis import given
from support import gate_pset, if_then_else, make_pset, parse, seeds, trees
from test_numeric import BINARY, EDGES, UNARY, reference, try_div

import deap_neat as dn
from deap_neat import primitives

ROWS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, -2.0], [0.5, 0.5], [-1.25, 0.75], [2.0, 3.0]])


def rich_pset():
    pset = primitives.function_set(
        2, [*primitives.KOZA, "sqrt", "square", "neg", "abs", "max", "inv"]
    )
    for function, arity in (try_div, 2), (if_then_else, 3), (operator.lt, 2), (operator.truediv, 2):
        pset.addPrimitive(function, arity)
    for constant in 0.0, 1, -1.5:
        pset.addTerminal(constant)
    pset.addTerminal(math.pi, name="pi")
    return pset


def run_source(source, X):
    exec(source, namespace := {})
    return namespace["formula"](X)


@given(seeds)
def test_numeric_simplification(seed):
    random.seed(seed)
    pset = rich_pset()
    for tree in trees(pset, 20, 1, 5):
        simple, merged = dn.simplify(tree, pset), dn.simplify(tree, pset, merge_constants=True)
        assert len(merged) <= len(simple) <= len(tree)
        np.testing.assert_array_equal(reference(simple, pset, ROWS), reference(tree, pset, ROWS))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add(mul(1, x0), sub(-1.5, -1.5))", "x0"),
        ("if_then_else(lt(0.0, pi), sin(x0), exp(x1))", "sin(x0)"),
        ("if_then_else(x0, neg(x1), neg(x1))", "neg(x1)"),
        ("add(sub(x0, x0), try_div(x1, 0.0))", "1.0"),
        ("mul(2.0, mul(x0, mul(3, x1)))", "mul(2.0, mul(x0, mul(3, x1)))"),
        ("mul(2.0, mul(mul(x0, 3), 4))", "mul(24.0, x0)"),
        ("if_then_else(1, x0, truediv(1, x1))", "if_then_else(1, x0, truediv(1, x1))"),
        ("mul(0.0, exp(x0))", "mul(0.0, exp(x0))"),
        ("exp(1000)", "exp(1000)"),
    ],
)
def test_what_is_simplified(text, expected):
    pset = rich_pset()
    assert str(dn.simplify(parse(text, pset), pset, merge_constants=True)) == expected


def test_impure_functions_are_not_folded():
    pset = make_pset(1, (lambda x: x + random.random(), 1))
    assert str(dn.simplify(parse("f0(1)", pset), pset)) == "f0(1)"


@given(seeds)
def test_boolean_simplification_and_export(seed):
    random.seed(seed)
    n = random.choice([2, 4, 10])
    pset, rows = gate_pset(n), dn.problems.even_parity(n).inputs[:: 1 + 6 * (n > 4)]
    pset.addTerminal(1)
    [tree] = trees(pset, 1, 2, 5)
    simple, expected = dn.simplify(tree, pset, boolean=True), reference(tree, pset, rows)
    assert len(simple) <= len(tree)
    np.testing.assert_array_equal(reference(simple, pset, rows), expected)
    np.testing.assert_array_equal(run_source(dn.to_numpy(tree, pset), rows), expected)
    symbols = sympy.symbols(pset.arguments)
    for row, value in list(zip(rows.tolist(), expected, strict=True))[:3]:
        assert (
            eval(dn.to_infix(tree, pset), pset.context, dict(zip(pset.arguments, row, strict=True)))
            == value
        )
        if len(tree) < 30:
            assert (
                bool(dn.to_sympy(tree, pset, boolean=True).subs(zip(symbols, row, strict=True)))
                == value
            )


def test_boolean_dead_branches():
    pset = gate_pset(3)
    tree = parse("or_(and_(ARG2, not_(ARG2)), xor(ARG0, not_(not_(xor(ARG1, ARG0)))))", pset)
    assert str(dn.simplify(tree, pset, boolean=True)) == "ARG1"


@pytest.mark.parametrize(("function", "arity"), [(f, 1) for f in UNARY] + [(f, 2) for f in BINARY])
def test_every_compiled_primitive_exports_to_numpy(function, arity):
    pset, rows = make_pset(arity, (function, arity)), list(itertools.product(EDGES, repeat=arity))
    tree = gp.PrimitiveTree([*pset.primitives[object], *pset.terminals[object]])
    np.testing.assert_allclose(
        run_source(dn.to_numpy(tree, pset), rows), reference(tree, pset, rows), rtol=1e-13
    )


@given(seeds)
def test_numeric_exports(seed):
    random.seed(seed)
    pset = rich_pset()
    [tree] = trees(pset, 1, 1, 3)
    expected = reference(tree, pset, ROWS)
    np.testing.assert_allclose(
        run_source(dn.to_numpy(tree, pset), ROWS), expected, rtol=1e-9, atol=1e-12
    )
    if np.isfinite(expected).all():
        text, expression = dn.to_infix(tree, pset), dn.to_sympy(tree, pset)
        for (x0, x1), value in zip(ROWS.tolist(), expected, strict=True):
            assert eval(text, pset.context, {"x0": x0, "x1": x1}) == pytest.approx(value)
            point = {sympy.Symbol("x0", real=True): x0, sympy.Symbol("x1", real=True): x1}
            assert float(
                expression.xreplace({k: sympy.Rational(v) for k, v in point.items()})
            ) == pytest.approx(value)


def test_infix_is_readable():
    pset = rich_pset()
    tree = parse(
        "sub(add(mul(x0, add(x1, 1)), mul(-1.23456, x1)), sub(square(neg(x0)), div(x0, x1)))", pset
    )
    assert (
        dn.to_infix(tree, pset, "ab", digits=3) == "a * (b + 1) - 1.23 * b - ((-a)**2 - div(a, b))"
    )


def test_names_stay_text():
    pset, names = rich_pset(), ["a`b\n_\\input{x}$%", "'\nraise SystemExit #é"]
    tree = parse("add(x0, x1)", pset)
    assert run_source(dn.to_numpy(tree, pset, names), [[1, 2]]) == 3
    assert {symbol.name for symbol in dn.to_sympy(tree, pset, names).free_symbols} == set(names)
    assert r"\text{a`b \_\textbackslash{}input\{x\}\$\%}" in dn.to_latex(tree, pset, names)
    assert dn.to_infix(tree, pset, ["a`b", "lambda"]) == "`a``b` + `lambda`"
    assert dn.to_latex(parse("mul(x0, sin(x1))", pset), pset) == r"x_{0} \sin{\left(x_{1} \right)}"


def test_what_cannot_be_exported_is_named():
    pset = make_pset(1, (math.gamma, 1))
    with pytest.raises(ValueError, match="'gamma' cannot be exported"):
        dn.to_numpy(parse("gamma(ARG0)", pset), pset)


def test_deep_trees():
    pset = rich_pset()
    tree = gp.PrimitiveTree([pset.mapping["add"], pset.mapping["x0"]] * 3000 + [pset.mapping["x1"]])
    assert run_source(dn.to_numpy(dn.simplify(tree, pset), pset), [[1, 2]]) == 3002
    assert dn.to_infix(tree, pset).count("+") == 3000
