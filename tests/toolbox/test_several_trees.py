"""Individuals that are lists of trees: one for each output, or a main tree and its ADFs."""

import copy
import operator
import random

import numpy as np
import plain
import pytest
from deap import base, gp, tools
from hypothesis import given
from support import Bundle, arithmetic_pset, gate_pset, neat_toolbox, parse, seeds, trees

import deap_neat as dn

ROWS = dn.problems.even_parity(3).inputs.tolist()


def adf_psets(make):
    psets = [make(3), make(2), make(3)]
    for k, pset in enumerate(psets):
        pset.name = f"ADF{k}"
    for caller, callee in (0, 1), (0, 2), (1, 2):
        psets[caller].addADF(psets[callee])
    return psets


def bundles(psets, n):
    return [Bundle(trees(p, 1, 1, 3, gp.PrimitiveTree)[0] for p in psets) for _ in range(n)]


def with_adfs(individual, psets, rows):
    function = gp.compileADF(individual, psets)
    return [function(*row) for row in rows]


@given(seeds)
def test_adfs(seed):
    random.seed(seed)
    floats = np.random.default_rng(seed).normal(size=(8, 3)).tolist()

    def word_set(n):
        return dn.lanes.word_set(n, 5, ["xor", "rotate_left", "and_"], [9])

    for make, rows, evaluator, options in [
        (gate_pset, ROWS, dn.BitSlicedEvaluator, {}),
        (arithmetic_pset, floats, dn.NumericEvaluator, {}),
        (word_set, ROWS, dn.WordEvaluator, {"width": 5, "output_bits": range(5)}),
    ]:
        psets = adf_psets(make)
        population = bundles(psets, 3)
        for individual in population:
            expected = with_adfs(individual, psets, rows)
            evaluate = evaluator(psets, rows, expected, **options)
            assert evaluate.predict(individual).tolist() == expected
            assert evaluate.evaluate_many([*population, individual])[-1] == (0,)


@given(seeds)
def test_one_tree_for_each_output(seed):
    random.seed(seed)
    pset = gate_pset(3)
    rng = np.random.default_rng(seed)
    table = dn.TruthTable.from_function(lambda *_: random.choices([0, 1, None], k=4), 3)
    [individual] = bundles([pset] * 4, 1)
    individual[3] = individual[1]
    outputs = np.array([[gp.compile(t, pset)(*row) for t in individual] for row in ROWS])
    wrong = (outputs != table.outputs) * table.care
    for evaluator in dn.BitSlicedEvaluator(pset, table), dn.BitSlicedEvaluator([pset] * 4, table):
        assert evaluator(individual) == (wrong.sum(),)
        assert np.array_equal(evaluator.predict(individual), outputs)
        assert np.array_equal(evaluator.case_errors([individual])[0], wrong.sum(axis=1))

    pset = arithmetic_pset()
    X, y = rng.normal(size=(2, 50, 2))
    [individual] = bundles([pset] * 2, 1)
    outputs = np.column_stack([gp.compile(tree, pset)(*X.T) + np.zeros(50) for tree in individual])
    assert dn.NumericEvaluator(pset, X, y)(individual)[0] == pytest.approx(
        ((outputs - y) ** 2).mean() ** 0.5
    )
    scaled = dn.NumericEvaluator(pset, X, outputs * [2, -3] + [1, 5], linear_scaling=True)
    assert scaled(individual)[0] < 1e-9


@given(seeds)
def test_distance_and_neat_crossover_go_tree_by_tree(seed):
    random.seed(seed)
    a, b = bundles([gate_pset(3)] * 3, 2)
    pairs = [(plain.nested(x), plain.nested(y)) for x, y in zip(a, b, strict=True)]
    sizes, depths = zip(*(plain.shared_structure(*pair) for pair in pairs), strict=True)
    n = sum(map(len, a + b))
    d = sum(max(t.height for t in each) + 1 for each in (a, b))
    assert dn.distance(a, b) == pytest.approx(
        ((n - 2 * sum(sizes)) / (n - 6) + (d - 2 * max(depths)) / (d - 2)) / 2
    )
    assert dn.distance(a[:1], b[:1]) == dn.distance(a[0], b[0])
    random.seed(seed)
    stream = plain.Stream()
    expected = [plain.flat(plain.neat_crossover(*pair, stream)) for pair in pairs]
    random.seed(seed)
    assert dn.cxNeat(a, b)[0] == expected


def test_speciation_of_bundles():
    pset = gate_pset(3)
    population = bundles([pset] * 2, 10)
    for _ in range(60):
        population += dn.mutSubtree(copy.deepcopy(random.choice(population)), pset)
    neat_toolbox(pset).speciate(population)
    for i, each in enumerate(population):
        near = [other.species for other in population[:i] if dn.distance(each, other) <= 0.15]
        assert (
            each.species == near[0]
            if near
            else each.species not in [o.species for o in population[:i]]
        )


@pytest.mark.parametrize("crossover", ["neat", "subtree", "keep"])
@pytest.mark.parametrize("map_", [map, dn.batch_map])
def test_evolving_adfs_in_a_toolbox_like_deaps_example(crossover, map_):
    psets = adf_psets(gate_pset)
    table = dn.problems.even_parity(3)
    toolbox = base.Toolbox()
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("expr", gp.genFull, min_=1, max_=2)
    toolbox.register("mutate", gp.mutUniform, expr=toolbox.expr)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 4))
    dn.register(toolbox, psets, crossover=crossover)
    toolbox.register("evaluate", dn.BitSlicedEvaluator(psets, table))
    toolbox.register("map", map_)
    population, _ = dn.eaNeat(bundles(psets, 60), toolbox, 0.6, 0.4, 8, verbose=False)
    for individual in population:
        errors = (with_adfs(individual, psets, ROWS) != table.outputs[:, 0]).sum()
        assert individual.fitness.values == (errors,)
        assert max(tree.height for tree in individual) <= 4
    dn.cxSubtree(*population[:2])
    assert len(toolbox.evaluate.func.evaluate_many(population)) == 60  # nodes stayed in their psets


def test_evolving_a_half_adder():
    pset = gate_pset(2)
    best = tools.HallOfFame(1)
    table = dn.TruthTable.from_function(lambda a, b: (a ^ b, a & b), 2)
    toolbox = neat_toolbox(pset, dn.BitSlicedEvaluator(pset, table))
    dn.eaNeat(bundles([pset] * 2, 100), toolbox, 0.7, 0.3, 99, None, best, False, target=0)
    assert [
        [gp.compile(t, pset)(*row) for t in best[0]] for row in table.inputs.tolist()
    ] == table.outputs.tolist()


def test_mismatches_are_named():
    psets = adf_psets(gate_pset)
    table = dn.problems.even_parity(3)
    with pytest.raises(ValueError, match="'ADF1' is an ADF"):
        dn.BitSlicedEvaluator(psets[0], table)
    with pytest.raises(ValueError, match="2 trees, for 3 primitive sets"):
        dn.BitSlicedEvaluator(psets, table)(bundles(psets[:2], 1)[0])
    with pytest.raises(ValueError, match="needs 1 trees, not 2"):
        dn.BitSlicedEvaluator(psets[2], table)(bundles(psets[2:] * 2, 1)[0])
    with pytest.raises(ValueError, match="as many trees"):
        dn.distance(bundles(psets, 1)[0], bundles(psets[:2], 1)[0])


def test_adfs_that_would_explode_are_refused():
    psets = [gate_pset(1, f"F{k}") for k in range(40)]
    for caller, callee in zip(psets, psets[1:], strict=False):  # noqa: RUF007
        caller.addADF(callee)
    texts = [f"F{k}(F{k}(ARG0))" for k in range(1, 40)] + ["not_(ARG0)"]
    with pytest.raises(ValueError, match="more than 50,000,000 steps"):
        dn.BitSlicedEvaluator(psets, [0], [0])(list(map(parse, texts, psets)))
