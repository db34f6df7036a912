"""BitSlicedEvaluator against gp.compile, and truth tables."""

import itertools
import operator
import pickle
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from support import Max, Min, gate_pset, make_pset, parse, seeds, trees

import deap_neat as dn


def reference(tree, pset, inputs):
    function = gp.compile(tree, pset)
    return np.array([int(function(*row)) for row in np.asarray(inputs).tolist()])


def gate(table):
    return lambda *bits: table[sum(bit << k for k, bit in enumerate(bits))]


@given(seeds, st.sampled_from([1, 5, 63, 64, 65, 700, 2048, 2049, 4500]), st.booleans())
def test_random_gates_trees_and_cases(seed, n_cases, with_care):
    random.seed(seed)
    rng = np.random.default_rng(seed)
    arities = 1, 2, 2, 3, random.randint(4, 8)
    pset = make_pset(5, *((gate(random.choices((0, 1), k=2**n)), n) for n in arities))
    pset.addTerminal(1)
    pset.addTerminal(False, name="off")
    pset.addEphemeralConstant("coin", lambda: random.random() < 0.5)
    pset.renameArguments(ARG0="first")
    inputs = rng.integers(2, size=(n_cases, 5))
    targets = rng.integers(2, size=n_cases)
    care = rng.integers(2, size=n_cases) if with_care else None
    population = trees(pset, 4, 0, 2)
    outputs = np.array([reference(tree, pset, inputs) for tree in population])
    counted = np.ones(n_cases, int) if care is None else care
    wrong = (outputs != targets) * counted

    errors = dn.BitSlicedEvaluator(pset, inputs, targets, care=care)
    hits = dn.BitSlicedEvaluator(pset, inputs, targets, care=care, metric="hits")
    assert errors.evaluate_many(population) == [(n,) for n in wrong.sum(axis=1)]
    assert hits(Max(population[0])) == (counted.sum() - wrong[0].sum(),)
    assert (errors.case_errors(population) == wrong).all()
    assert (errors.predict(population[0]) == outputs[0]).all()
    assert (errors.predict(population[1], inputs[::-2]) == outputs[1][::-2]).all()


@pytest.mark.parametrize("arity", [1, 2, 3])
def test_every_small_gate(arity):
    tables = list(itertools.product((0, 1), repeat=2**arity))
    pset = make_pset(arity, *((gate(table), arity) for table in tables))
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(arity))
    for function, table in zip(pset.primitives[object], tables, strict=True):
        assert tuple(evaluator.predict(Min([function, *pset.terminals[object]]))) == table
    if arity == 2:
        assert all("," not in line for line in evaluator.explain().splitlines())  # one step each


@pytest.mark.parametrize("n", [1, 5, 6, 11, 12, 14, 22])
@pytest.mark.parametrize("threads", [1, 3])
def test_full_tables(n, threads):
    """The oracle is gp.compile on whole columns."""
    pset = make_pset(n, (operator.and_, 2), (operator.or_, 2), (operator.xor, 2))
    columns = [(np.arange(2**n, dtype=np.uint32) >> k & 1).astype(bool) for k in range(n)]
    parity = ~np.bitwise_xor.reduce(columns)
    population = trees(pset, 24, 3, 5) + [Min([leaf]) for leaf in pset.terminals[object]]
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(n), threads=threads)
    outputs = [gp.compile(tree, pset)(*columns) for tree in population]
    assert evaluator.evaluate_many(population) == [((out != parity).sum(),) for out in outputs]
    for tree, output in zip(population, outputs, strict=True):
        assert np.array_equal(evaluator.predict(tree), output)


def test_a_table_stores_no_inputs():
    pset = gate_pset(28)
    solution = "ARG0"
    for k in range(1, 28):
        solution = f"xor(ARG{k}, {solution})"
    tracemalloc.start()
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(28))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert evaluator(parse(f"not_({solution})", pset)) == (0,)
    assert evaluator(parse(solution, pset)) == (2**28,)
    assert peak < 1.5 * 2**28 / 8


@pytest.mark.parametrize("left", [True, False])
def test_a_million_nodes(left):
    pset = gate_pset(2)
    xor, not_, x, y = (pset.mapping[name] for name in ("xor", "not_", "ARG0", "ARG1"))
    n = 333_333
    tree = Min([xor] * n + [x] + [not_, y] * n if left else [xor, not_, y] * n + [x])
    assert dn.BitSlicedEvaluator(pset, dn.problems.even_parity(2))(tree) == (0,)
    assert dn.distance(tree, Min([x])) == 1


def test_python_threads_and_pickles_agree():
    pset = gate_pset(14)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(14))
    population = trees(pset, 200, 3, 5)
    expected = [(evaluator.case_errors([tree]).sum(),) for tree in population]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(evaluator, population)) == expected
    copy = pickle.loads(pickle.dumps(evaluator))
    copies = pickle.loads(pickle.dumps(population))
    assert copy.evaluate_many(copies) == expected


def flaky(a, state=itertools.count()):  # noqa: B008
    return next(state) % 3 == 0


@pytest.mark.parametrize(
    ("function", "arity", "message"),
    [
        (operator.invert, 1, "'invert'.*gives -1"),
        (operator.add, 2, "'add'.*gives 2"),
        (operator.floordiv, 2, "'floordiv'.*ZeroDivisionError"),
        (print, 1, "'print'.*gives None"),
        (flaky, 1, "'flaky'.*different results"),
        (lambda a: a is True, 1, "different results"),
        (lambda a: a or random.random() < 1e-9, 1, "random numbers"),
        (max, 9, "'max' has 9 inputs"),
    ],
)
def test_impure_primitives_are_refused_by_name(function, arity, message):
    with pytest.raises(ValueError, match=message):
        dn.BitSlicedEvaluator(make_pset(1, (function, arity)), [0, 1], [0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [1, 2]], [0, 1]), "row 1, column 1 holds 2"),
        (([[0, 1], [1, 1]], [0, np.nan]), "targets.*row 1.*nan"),
        (([["0", "1"]], [0]), "holds '0'"),
        (([[0, 1, 1]], [0]), "2 columns"),
        (([[0, 1], [1]], [0, 0]), "different lengths"),
        (([[0, 1]], [0, 1]), "2 rows, but there are 1"),
        ((np.empty((0, 2)), []), "no cases"),
        (([[0, 1]],), "inputs and targets"),
        ((dn.problems.even_parity(3),), "3 inputs, but the pset takes 2"),
    ],
)
def test_bad_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        dn.BitSlicedEvaluator(gate_pset(2), *arguments)


def test_bad_trees():
    pset = gate_pset(2)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(2))
    for text in "and_(ARG0)", "not_(ARG0, ARG1)", "ARG0 ARG1", "":
        with pytest.raises(ValueError, match="individual 1 is malformed"):
            evaluator.evaluate_many([parse("ARG0", pset), parse(text, pset)])
    with pytest.raises(ValueError, match=r"'ARG2'.*not in the primitive set"):
        evaluator(parse("not_(ARG2)", gate_pset(3)))
    with pytest.raises(ValueError, match=r"'xor' \(arity 1\)"):
        evaluator(parse("xor(ARG0)", make_pset(2, (operator.xor, 1))))
    with pytest.raises(ValueError, match="0 or 1, not 2"):
        evaluator(parse("not_(2)", pset))
    for nonsense in "not_(ARG0)", None, [3], [[None]], [pset.mapping["not_"], []]:
        with pytest.raises(TypeError):
            evaluator(nonsense)
    assert evaluator(parse("and_(1, not_(False))", pset)) == (2,)
    assert evaluator.evaluate_many([]) == []
    assert evaluator.case_errors([]).shape == (0, 4)


def test_the_metric_must_agree_with_the_weights():
    pset = gate_pset(2)
    table = dn.problems.even_parity(2)
    with pytest.raises(ValueError, match="'errors' is to be minimised"):
        dn.BitSlicedEvaluator(pset, table)(parse("ARG0", pset, Max))
    with pytest.raises(ValueError, match="'hits' is to be maximised"):
        dn.BitSlicedEvaluator(pset, table, metric="hits")(parse("ARG0", pset))
    assert dn.BitSlicedEvaluator(pset, table, check_direction=False)(parse("ARG0", pset, Max)) == (
        2,
    )


@pytest.mark.parametrize("bits", [1, 2, 3])
def test_multiplexer_table(bits):
    def choose(*inputs):
        return inputs[bits + sum(bit << k for k, bit in enumerate(inputs[:bits]))]

    table = dn.problems.multiplexer(bits)
    assert table.outputs[:, 0].tolist() == [choose(*row) for row in table.inputs.tolist()]
    assert (dn.TruthTable.from_function(choose, table.n_inputs).words == table.words).all()


def test_tables_with_several_outputs_and_dont_cares():
    table = dn.TruthTable.from_function(lambda a, b: (a ^ b, None if a else b), 2)
    assert (table.n_inputs, table.n_outputs) == (2, 2)
    assert table.care.tolist() == [[1, 1], [1, 0], [1, 1], [1, 0]]
    pset = gate_pset(2)
    assert dn.BitSlicedEvaluator(pset, table.output(1))(parse("ARG1", pset)) == (0,)
    assert dn.BitSlicedEvaluator(pset, table.output(1), metric="hits").max_hits == 2
    with pytest.raises(ValueError, match="limit is 32 inputs"):
        dn.problems.multiplexer(5)
