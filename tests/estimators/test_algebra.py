"""The algebra behind the estimators, against plain numpy."""

import random

import numpy as np
import pytest
from hypothesis import given
from support import seeds

from deap_neat.estimators.algebra import prefix
from deap_neat.estimators.algebra.fitting import Effort, Fitter
from deap_neat.estimators.algebra.normal_form import NormalForm, UndefinedError
from deap_neat.estimators.algebra.program import decode, encode
from deap_neat.estimators.algebra.rounding import Prices, round_numbers
from deap_neat.estimators.functions import DEFAULT_FUNCTIONS, FunctionSet, primitive_set, tree_of
from deap_neat.estimators.parsing import parse
from deap_neat.estimators.printing import PlainPrinter

NUMPY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "power": np.power,
    "square": np.square,
    "inv": np.reciprocal,
    "neg": np.negative,
} | {name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")}
FUNCTIONS = FunctionSet(DEFAULT_FUNCTIONS)
# Two positive columns, one of both signs, and a negative one.
X = np.random.default_rng(0).uniform([0.5, 1, -2, -3], [2, 3, 2, -1], (150, 4))
NORMAL_FORM = NormalForm(X, FUNCTIONS.names)


def values_of(tokens, X=X):
    """NaN throughout if any part is undefined or huge on some row."""
    stack = []
    for token in reversed(tokens):
        if isinstance(token, str):
            with np.errstate(all="ignore"):
                stack.append(NUMPY[token](*[stack.pop() for _ in range(NUMPY[token].nin)]))
        else:
            stack.append(X[:, token] if isinstance(token, int) else np.full(len(X), token))
        if not (abs(stack[-1]) < 1e100).all():
            return np.full(len(X), np.nan)
    return stack[0]


def random_tokens(rng, depth):
    if not depth or rng.random() < 0.15:
        return [rng.choice([0, 1, 2, 3, 0, 1, 2.0, -1.0, 0.5, rng.gauss(0, 2)])]
    name = rng.choice([*NUMPY, "add", "sub", "mul", "mul", "div"])
    if name == "power":
        return [name, *random_tokens(rng, depth - 1), rng.choice([3.0, -2.0, 1.5, 0.37])]
    return [name, *(t for _ in range(NUMPY[name].nin) for t in random_tokens(rng, depth - 1))]


def tame_trees(seed):
    """Random trees whose values do not hang on rounding errors, with those values."""
    rng = random.Random(seed)
    for _ in range(30):
        tokens = random_tokens(rng, 4)
        values = values_of(tokens)
        if np.allclose(values, values_of(tokens, X * (1 + 1e-11)), rtol=1e-7, atol=1e-10):
            yield tokens, values


def formula_of(text):
    return prefix.read(parse(text, ["x0", "x1", "x2", "x3"], FUNCTIONS), FUNCTIONS.arities)


def printed(formula):
    pset = primitive_set(4, FUNCTIONS.all)
    tokens = prefix.Writer(FUNCTIONS.names).write(NORMAL_FORM(formula))
    return PlainPrinter(pset, None).to_infix(tree_of(tokens, pset), digits=9)


@pytest.mark.parametrize("seed", range(30))
def test_the_normal_form_keeps_the_values_under_any_functions(seed):
    fitter = Fitter(X, X[:, 0], np.ones(len(X)), 1e-12)
    for tokens, values in tame_trees(seed):
        formula = NORMAL_FORM(prefix.read(tokens, FUNCTIONS.arities))
        results = [
            values_of(prefix.Writer(names).write(formula))
            for names in (FUNCTIONS.names, FUNCTIONS.names - {"power", "sub", "square"})
        ]
        for result in *results, fitter.values(formula), fitter.values(decode(encode(formula))):
            np.testing.assert_allclose(result, values, rtol=1e-6, atol=1e-7, err_msg=str(tokens))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(0.1 * x0) / (0.1 * x1)", "x0 / x1"),
        ("1e-108 * (x2 / (x3 / (5e106 / x1))) / (x0 * x1)", "0.05 * x2 / (x0 * x1**2 * x3)"),
        ("1368 * x0 / (1368 * (x2 * x1) + 1368 * x1)", "x0 / (x1 * (x2 + 1))"),
        ("x0 + x1 - x0 + 2 * x1", "3 * x1"),
        ("exp(2 * log(x0)) * exp(x1) / exp(x1)", "x0**2"),
        ("sqrt(x0**2) + sqrt(x2**2)", "x0 + sqrt(x2**2)"),
        ("sin(pi / 2 - x0)", "cos(x0)"),
        ("1 / (1 + 4 / x0)", "x0 / (x0 + 4)"),
        ("(1 - x0 / 4)**2 * 16", "(x0 - 4)**2"),
        ("exp(0 - x0 * x1)", "exp(-x0 * x1)"),
        ("x0 * x1 / 9.81", "x0 * x1 / 9.81"),
    ],
)
def test_terms_cancel_and_collect(text, expected):
    assert printed(formula_of(text)) == expected


@pytest.mark.parametrize("text", ["x0 / (x1 - x1)", "log(0 * x0)", "sqrt(-x0)", "exp(1000)"])
def test_formulas_without_a_value(text):
    with pytest.raises(UndefinedError):
        NORMAL_FORM(formula_of(text))


@given(seeds)
def test_a_fit_finds_coefficients_and_exponents_in_any_units(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(0.7, 1.3, 3).tolist()
    unit = 10.0 ** int(rng.integers(-200, 200))
    x0, x1, x2, _ = X.T
    y = unit * (a * x0**b * np.sqrt(x1 + c) + np.sin(c * x2) * np.exp(-a * x0) + np.log(x1))
    start = formula_of(f"{unit} * (x0 * sqrt(x1 + 1) + sin(x2) * exp(-x0) + log(x1))")
    program = encode(NORMAL_FORM(start))
    fitter = Fitter(X, y, rng.uniform(0.5, 2, len(X)), 1e-12 * unit)
    fitter.fit(program, Effort(200, 1e-9))
    np.testing.assert_allclose(fitter.outputs(program) / unit, y / unit, atol=1e-6)


def test_rounding_goes_as_far_as_the_noise_allows():
    noise = 1e-3 * np.random.default_rng(1).normal(size=len(X))
    fitter = Fitter(X, 2.5 * X[:, 0] + 1.02 * X[:, 1] + noise, np.ones(len(X)), 1e-12)
    program = encode(NORMAL_FORM(formula_of("x0 + x1 + x2 + 1")))
    program.is_free[program.is_exponent] = False
    rounded, _ = round_numbers(fitter, program, Prices(1.6 / len(X), 4, 4))
    first, second = NORMAL_FORM(decode(rounded))
    assert first.coefficient == 2.5
    assert second.coefficient == pytest.approx(1.02, abs=1e-3)
