"""Every row of the tables of operations agrees with itself. A new row needs no new test."""

import dataclasses
import functools
import itertools
import math
import re

import numpy as np
import pytest
import sympy
from deap import gp
from support import make_pset, python

import deap_neat as dn
from deap_neat.export.reals import Real
from deap_neat.local_search import derivatives
from deap_neat.machine import interpreter, lowering
from deap_neat.machine.columns import Column, Columns
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.graphs import ROW
from deap_neat.machine.operation import FloatOperation, Lacking, WordOperation
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.reduction import Reduction
from deap_neat.machine.variants import Variant, VariantTable
from deap_neat.machine.word_operations import WORD_OPERATIONS
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import vocabulary_of

SMOOTH = [-2.3, -0.6, 0.35, 1.7]  # no operation jumps near any two different ones
POINTS = [-2.5, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 3.0]
EDGES = [*POINTS, 2000.0, -2000.0, math.inf, -math.inf, math.nan]
FAILURE_FLAGS = {"fail_if", "fail_if_zero", "fail_if_inf", "poison"}  # which SymPy ignores
float_rows = pytest.mark.parametrize(
    ("name", "row"), FLOAT_OPERATIONS.items(), ids=FLOAT_OPERATIONS
)


def grid(values, arity):
    return np.array(list(itertools.product(values, repeat=arity)))


def run_machine(name, operands):
    """The operation on cases x operands."""
    n_cases, arity = operands.shape
    reduction = Reduction(0, arity, operands.dtype.kind == "f", np.array)
    reduction.store(reduction.emit(name, *reduction.extras))
    columns = Columns([], [Column.of(x, x.dtype) for x in operands.T], n_cases, operands.dtype)
    nothing = lowering.Graphs(np.empty(0, ROW), np.zeros((1, 2), int), np.empty((1, 0), int), 0, 0)
    return interpreter.run(lowering.allocate(nothing), reduction, columns).stores[0, 0]


def machine_derivatives(name, point):
    """The derivative by each operand, of a tree that is the operation on constants."""
    pset = make_pset(0, (print, len(point)))
    vocabulary = vocabulary_of(pset)
    tree = gp.PrimitiveTree(
        [pset.mapping["print"], *(gp.Terminal(x, False, object) for x in point)]
    )
    recipe = Recipe(len(point))
    recipe.result = recipe.emit(name, *recipe.args)
    encode = functools.partial(np.array, dtype=float)
    table = VariantTable(vocabulary, lambda *_: Variant(recipe), [float, int, bool], encode)
    forest = packing.pack(vocabulary, [tree], encode)
    graphs = table.expand(forest, [], 1, traceable=True).graphs
    graphs, positions = derivatives.differentiate(graphs, np.ones(len(tree), bool))
    reduction = Reduction(graphs.results.shape[1], 0, True, encode)
    for result in reduction.results:
        reduction.store(result)
    stores = interpreter.run(lowering.allocate(graphs), reduction, Columns([], [], 1, float)).stores
    slopes = np.zeros(len(point))
    slopes[positions[0] - 1] = stores[0, 1:, 0]
    return slopes


@pytest.mark.parametrize("kind", [FloatOperation, WordOperation])
def test_a_row_cannot_leave_out_a_derivative_or_an_export(kind):
    row = (FLOAT_OPERATIONS if kind is FloatOperation else WORD_OPERATIONS)["and"]
    fields = {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    for left_out in fields.keys() & {"derivative", "numpy", "sympy", "circuit"}:
        with pytest.raises(TypeError, match=left_out):
            kind(**{name: value for name, value in fields.items() if name != left_out})


@float_rows
def test_derivatives_match_finite_differences(name, row):
    n_checked = 0
    for point in itertools.permutations([*SMOOTH, 0.0], row.arity):
        for k in np.flatnonzero(point):  # many operations jump at 0, so a 0 is held fixed
            step = 1e-6 * np.eye(row.arity)[k]
            above, below = run_machine(name, np.array([point + step, point - step]))
            if np.isfinite([above, below]).all():
                slope = machine_derivatives(name, point)[k]
                assert slope == pytest.approx((above - below) / 2e-6, rel=1e-6, abs=1e-8), point
                n_checked += 1
    assert n_checked


@float_rows
def test_numpy_forms_match_the_machine(name, row):
    is_bitwise = name.startswith("bit_")
    operands = grid(POINTS if is_bitwise else EDGES, row.arity)
    expected = run_machine(name, operands)
    with np.errstate(all="ignore"):
        variables = {"np": np, "math": math, **dict(zip("abc", operands.T, strict=False))}
        np.testing.assert_allclose(eval(row.numpy.format(*"abc"), variables), expected, rtol=1e-14)
        if row.numpy_function:
            np.testing.assert_allclose(row.numpy_function(*operands.T), expected, rtol=1e-14)


@float_rows
def test_sympy_forms_match_the_machine(name, row):
    symbols = sympy.symbols("a b c", real=True)[: row.arity]
    first, *others = map(Real, symbols)
    if isinstance(row.sympy, Lacking):
        with pytest.raises(ValueError, match=f"needs the operation '{name}'"):
            first.apply(name, *others)
        return
    result = first.apply(name, *others)
    operands = grid(POINTS if row.arity < 3 else [-2.0, 0.0, 1.5], row.arity)
    if name in FAILURE_FLAGS:
        assert result is first
        return
    for point, expected in zip(operands, run_machine(name, operands), strict=True):
        values = dict(zip(symbols, map(sympy.Rational, point), strict=True))
        assert bool(result.nan.xreplace(values)) == math.isnan(expected), point
        assert bool(result.pole.xreplace(values)) == math.isinf(expected), point
        everywhere = float(result.everywhere.xreplace(values))
        assert math.isfinite(everywhere)
        if math.isfinite(expected):
            assert everywhere == pytest.approx(expected), point
            assert float(result.plain.xreplace(values)) == pytest.approx(expected), point
        elif math.isinf(expected):
            assert everywhere * expected > 0, point


@float_rows
def test_the_functions_that_a_row_names_are_compiled(name, row):
    operands = grid(EDGES, row.arity)
    for function in filter(None, [row.math_function, row.numpy_function]):

        def or_what_it_raises(*arguments, function=function):
            try:
                return function(*arguments)
            except ValueError:
                return 1234.0
            except OverflowError:
                return 5678.0

        pset = make_pset(row.arity, (or_what_it_raises, row.arity))
        tree = gp.PrimitiveTree([*pset.primitives[object], *pset.terminals[object]])
        evaluator = dn.NumericEvaluator(pset, np.zeros((1, row.arity)), [0])
        assert "fast" in evaluator.explain()
        is_finite = np.isfinite(operands).all(axis=1)
        with np.errstate(all="ignore"):
            expected = [or_what_it_raises(*point) for point in operands[is_finite].tolist()]
        actual = evaluator.predict(tree, operands[is_finite])
        np.testing.assert_allclose(actual, expected, rtol=1e-14)


@pytest.mark.parametrize(("name", "row"), WORD_OPERATIONS.items(), ids=WORD_OPERATIONS)
def test_gates_match_the_machine(name, row):
    bits = grid([0, 1], row.arity)
    if isinstance(row.circuit, Lacking):  # then its places are not independent
        assert isinstance(row.sympy, Lacking)
        words = np.random.default_rng(0).integers(0, 4, (200, row.arity)).astype(np.uint8)
        bit_by_bit = run_machine(name, words & 1) & 1 | run_machine(name, words >> 1) << 1
        assert (run_machine(name, words) & 3 != bit_by_bit & 3).any()
        return
    outputs = run_machine(name, (255 * bits).astype(np.uint8))
    for inputs, word in zip(bits.tolist(), outputs.tolist(), strict=True):
        assert word in (0, 255)
        assert bool(row.sympy(sympy, *(sympy.S(bool(bit)) for bit in inputs))) == bool(word)
        is_covered = any(
            all(wanted in ("-", str(bit)) for wanted, bit in zip(pattern, inputs, strict=True))
            for pattern in row.circuit.cover
        )
        assert is_covered == bool(word)
        verilog = re.sub(
            r"(.) \? (.) : (.)", r"\2 if \1 else \3", row.circuit.verilog.format(*inputs)
        )
        assert eval(verilog) & 1 == bool(word)


@pytest.mark.processes
def test_the_tables_do_not_import_sympy():
    python("-c", "import sys, deap_neat; assert 'sympy' not in sys.modules")
