"""Derivatives against finite differences, and constant tuning against known optima."""

import copy
import math
import operator
import random

import numpy as np
import pytest
from deap import gp, tools
from scipy import optimize
from support import Max, Min, if_then_else, make_pset, neat_toolbox, parse, trees
from written_primitives import try_div

import deap_neat as dn
from deap_neat import primitives
from deap_neat.evaluation.evaluator import scorer_of
from deap_neat.evaluation.scorers.base import Batch
from deap_neat.local_search import derivatives
from deap_neat.local_search.marquardt import _storing
from deap_neat.machine import lowering

X = np.random.default_rng(0).uniform(0.2, 0.9, (200, 2))
PSET = primitives.koza_set(2)
UNARY = "sin cos tan exp log sqrt tanh asin acos atan sinh cosh asinh atanh"
UNARY += " log2 log10 log1p expm1 exp2 cbrt erf erfc"
FUNCTIONS = [
    *((getattr(math, name), 1) for name in UNARY.split()),
    *((f, 2) for f in (operator.truediv, math.pow, math.hypot, math.atan2, math.fmod, try_div)),
    *((f, 2) for f in (lambda a, b: math.acosh(1 + a + b), lambda a, b: math.copysign(a, -b))),
    *primitives.FUNCTIONS.values(),
]


@pytest.mark.parametrize(("function", "arity"), FUNCTIONS)
def test_derivatives(function, arity):
    pset = make_pset(2, (function, arity), (lambda a, b: a * b, 2))
    name, evaluator = pset.primitives[object][0].name, dn.NumericEvaluator(pset, X, X[:, 0])

    def tree(c):
        arguments = [f"f1({c[k]}, ARG{k % 2})" for k in range(arity)]
        return parse(f"f1({c[3]}, {name}({', '.join(arguments)}))", pset)

    scorer = scorer_of(evaluator)
    constants = np.array([0.7, 0.9, 0.7, 1.5])
    forest = scorer.pack([tree(constants)])
    graphs, [positions] = derivatives.differentiate(
        scorer.expand(forest, traceable=True).graphs, np.ones(99, bool)
    )
    batch = Batch(lowering.allocate(graphs), scorer.columns)
    [outputs] = scorer.run(batch, _storing(len(positions) + 1)).stores
    by_position = dict(zip(positions.tolist(), outputs[1:], strict=True))
    for k, position in {3: 1, **{k: 4 + 3 * k for k in range(arity)}}.items():
        up, down = (
            evaluator.predict(tree(constants + step * np.eye(4)[k])) for step in (1e-7, -1e-7)
        )
        np.testing.assert_allclose(
            by_position.get(position, 0), (up - down) / 2e-7, rtol=1e-5, atol=1e-6
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_optimum_is_scipys(dtype, is_scaled, is_weighted):
    rng = np.random.default_rng(1)
    y = 3 * np.exp(-2 * X[:, 0]) + np.sin(4 * X[:, 1]) + rng.normal(0, 0.05, len(X))
    w = rng.random(len(X)) if is_weighted else np.ones(len(X))

    def residuals(c):
        p = c[0] * np.exp(c[1] * X[:, 0]) + np.sin(c[2] * X[:, 1])
        return np.sqrt(w / w.sum()) * ((c[3] + c[4] * p if is_scaled else p) - y)

    best = np.linalg.norm(optimize.least_squares(residuals, [2, -1, 3.5, 0, 1]).fun)
    options = {
        "sample_weight": w if is_weighted else None,
        "linear_scaling": is_scaled,
        "dtype": dtype,
    }
    evaluator = dn.NumericEvaluator(PSET, X, y, **options)
    tree = parse("add(mul(2.0, exp(mul(-1.0, x0))), sin(mul(3.5, x1)))", PSET)
    dn.tuneConstants([*trees(PSET, 5), tree, parse("mul(x0, 2.0)", PSET)], evaluator, iterations=25)
    assert evaluator(tree)[0] == pytest.approx(best, rel=1e-4)


def test_tuning_makes_new_nodes_and_never_does_harm():
    pset = primitives.koza_set(2, [0.5])
    pset.addEphemeralConstant("c", random.random)
    evaluator = dn.NumericEvaluator(pset, X, 5 * X[:, 0] - 3 * X[:, 1] ** 2, metric="r2")
    population = trees(pset, 200, 1, 4, Max)
    for tree in population:
        tree.fitness.values = evaluator(tree)
    clones, texts = copy.deepcopy(population), list(map(str, population))
    changed = dn.tuneConstants(population, evaluator, p_factors=1)
    assert list(map(str, clones)) == texts
    assert len(changed) > 100
    assert any(len(tree) > len(clone) for tree, clone in zip(population, clones, strict=True))
    for tree, clone in zip(population, clones, strict=True):
        assert tree == clone if tree.fitness.valid else evaluator(tree) > clone.fitness.values
    for tree in changed:
        assert gp.compile(tree, pset)(*X[0].tolist()) == pytest.approx(
            evaluator.predict(tree)[0], rel=1e-6
        )


def test_only_real_constants_are_tuned():
    pset = gp.PrimitiveSetTyped("MAIN", [float, float], float)
    pset.addPrimitive(if_then_else, [bool, float, float], float)
    pset.addPrimitive(operator.mul, [float, int], float)
    tree = parse("if_then_else(True, mul(1.0, 2), ARG0)", pset)
    dn.tuneConstants([tree], dn.NumericEvaluator(pset, X, np.full(len(X), 5)), iterations=9)
    assert str(tree) == "if_then_else(True, mul(2.5, 2), ARG0)"


@pytest.mark.parametrize("policy", ["all", "size", "species"])
def test_in_a_toolbox(policy):
    pset = primitives.function_set(2, ["add", "mul"])
    pset.addEphemeralConstant("c", random.random)
    evaluator, best = (
        dn.NumericEvaluator(pset, X, 37.5 * X[:, 0] * X[:, 1] - 112),
        tools.HallOfFame(1),
    )
    toolbox = neat_toolbox(pset, evaluator, crossover="subtree")
    toolbox.register("tuneConstants", dn.tuneConstants, evaluator=evaluator, policy=policy)
    population, _ = dn.eaNeat(trees(pset, 100, 2, 2, Min), toolbox, 0.7, 0.3, 25, None, best, False)
    assert best[0].fitness.values[0] < 1e-6
    assert [tree.fitness.values for tree in population] == evaluator.evaluate_many(population)
