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
from numeric_cases import BINARY, EDGES, UNARY, reference
from support import gate_pset, if_then_else, make_pset, parse, run_source, seeds, trees
from written_primitives import try_div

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


def try_pow(a, b):
    try:
        return math.pow(a, b)
    except ValueError, OverflowError:
        return 1.0


def try_exp(x):
    try:
        return math.exp(x)
    except OverflowError:
        return -1.0


def try_log(x):
    try:
        return math.log(x)
    except ValueError:
        return -3.0


def where_div(a, b):
    with np.errstate(all="ignore"):
        return np.where(np.abs(b) > 0.001, np.divide(a, b), 1.0)


def finite_div(a, b):
    with np.errstate(all="ignore"):
        quotient = np.divide(a, b)
    return np.where(np.isfinite(quotient), quotient, 2.0)


def protected_pset():
    pset = primitives.function_set(2, ["add", "sub", "mul", "div", "power", "sqrt", "inv", "max"])
    for function in try_pow, where_div, finite_div, operator.lt:
        pset.addPrimitive(function, 2)
    for function in try_exp, try_log:
        pset.addPrimitive(function, 1)
    for constant in 0.0, -2.0, 0.5:
        pset.addTerminal(constant)
    return pset


def sympy_values(tree, pset, rows):
    expression = dn.to_sympy(tree, pset)
    symbols = sympy.symbols("x0 x1", real=True)
    points = [dict(zip(symbols, map(sympy.Rational, row), strict=True)) for row in rows]
    return [float(expression.xreplace(point)) for point in points]


@pytest.mark.parametrize(
    "text",
    [
        "power(x0, x1)",
        "power(-2.0, 0.5)",
        "power(0.0, -2.0)",
        "try_pow(x0, x1)",
        "try_exp(x1)",
        "try_log(x0)",
        "finite_div(x0, x1)",
        "lt(power(x0, x1), x1)",
        "sqrt(power(sub(x0, x0), -2.0))",
        "max(where_div(x0, sub(x1, x1)), x1)",
        "lt(try_log(sub(x0, x0)), finite_div(x1, 0.0))",
        "power(try_pow(x0, x1), x0)",
    ],
)
def test_sympy_keeps_protections(text):
    pset = protected_pset()
    tree = parse(text, pset)
    rows = [[-2.0, 0.5], [-2.0, 3.0], [0.0, -1.0], [0.0, 0.0], [1.0, 0.0], [4.0, 0.5], [3.0, 800.0]]
    assert sympy_values(tree, pset, rows) == pytest.approx(reference(tree, pset, np.array(rows)))


def test_protections_survive_lambdify():
    pset = protected_pset()
    tree = parse("power(power(x0, x1), x1)", pset)
    function = sympy.lambdify(sympy.symbols("x0 x1", real=True), dn.to_sympy(tree, pset), "numpy")
    with np.errstate(all="ignore"):
        assert function(*ROWS.T) == pytest.approx(reference(tree, pset, ROWS))


def test_sympy_keeps_nested_protections():
    pset = protected_pset()
    for tree in trees(pset, 30, 2, 2):
        assert sympy_values(tree, pset, ROWS) == pytest.approx(reference(tree, pset, ROWS)), tree


def test_simplification_writes_plain_numbers():
    pset = protected_pset()
    simple = dn.simplify(parse("add(x0, where_div(1.0, 2.0))", pset), pset)
    assert str(simple) == "add(x0, 0.5)"
    assert type(simple[-1].value) is float


@pytest.mark.parametrize("zero", ["sub(ARG1, ARG1)", "mul(0, ARG1)", "floor_or_zero(ARG1, 0)"])
@pytest.mark.parametrize("outer", ["{}", "or_(ARG0, {})", "mul(0.5, lshift(ARG0, {}))"])
def test_an_integer_tree_stays_one(outer, zero):
    def floor_or_zero(a, b):
        return a // b if b else 0

    functions = operator.sub, operator.mul, operator.or_, operator.lshift, floor_or_zero
    pset = make_pset(2, *((function, 2) for function in functions))
    tree = parse(outer.format(zero), pset)
    simple = dn.simplify(tree, pset)
    assert str(simple) == outer.format(0)
    assert repr(gp.compile(simple, pset)(3, 5)) == repr(gp.compile(tree, pset)(3, 5))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float64(2), "x0 + 2.0"),
        (np.float32(-0.5), "x0 - 0.5"),
        (np.int64(3), "x0 + 3"),
        (math.inf, "x0 + float('inf')"),
    ],
)
def test_infix_writes_plain_numbers(value, text):
    pset = rich_pset()
    tree = parse("add(x0, x1)", pset)
    tree[2] = gp.Terminal(value, False, object)
    assert dn.to_infix(tree, pset) == text


def test_latex_rounds_to_digits():
    pset = rich_pset()
    tree = parse("add(mul(1.23456789e-9, x0), mul(12345, sin(add(x1, 0.987654))))", pset)
    expected = r"1.23 \cdot 10^{-9} x_{0} + 12345 \sin{\left(x_{1} + 0.988 \right)}"
    assert dn.to_latex(tree, pset, digits=3) == expected
    with pytest.raises(ValueError, match="digits must be a positive integer"):
        dn.to_latex(tree, pset, digits=0)


def test_floor_divisions_and_remainders_are_short_in_sympy():
    pset = make_pset(2, (operator.floordiv, 2), (operator.mod, 2))
    for name in "floordiv", "mod":
        tree = parse(f"{name}(" * 8 + "ARG0" + ", ARG1)" * 8, pset)
        formula = dn.to_sympy(tree, pset, names=["a", "b"])
        assert len(str(formula)) < 200
        for row in (10**7 + 47, 5), (-(10**7), 3), (10**7, -4):
            values = {symbol: row["ab".index(symbol.name)] for symbol in formula.free_symbols}
            assert formula.subs(values) == gp.compile(tree, pset)(*row)


def nested_adfs(depth):
    functions = (operator.add, 2), (operator.sub, 2), (operator.mul, 2)
    psets = [make_pset(2, *functions, name=f"F{k}") for k in range(depth)]
    for k in range(depth - 1):
        psets[k].addADF(psets[k + 1])
    return psets


@given(seeds)
def test_infix_text_has_its_adfs_written_out(seed):
    random.seed(seed)
    psets = nested_adfs(3)
    individual = [trees(pset, 1, 1, 2)[0] for pset in psets]
    text = dn.to_infix(individual, psets, names=["a", "b"])
    assert eval(text, {"a": 3, "b": -7}) == gp.compileADF(individual, psets)(3, -7)


def test_infix_text_of_several_outputs_of_a_lone_main_tree_and_of_too_much():
    psets = nested_adfs(40)
    trees_ = [parse(f"F{k + 1}(F{k + 1}(ARG0, ARG1), ARG0)", psets[k]) for k in range(39)]
    trees_.append(parse("mul(ARG0, ARG1)", psets[-1]))
    assert dn.to_infix(trees_[-1:] * 2, psets[-1]) == ["ARG0 * ARG1"] * 2
    assert dn.to_infix(trees_[0], psets[0]) == "F1(F1(ARG0, ARG1), ARG0)"
    with pytest.raises(ValueError, match="more than 10,000,000 characters"):
        dn.to_infix(trees_, psets)
