"""Work that the machine skips: subtrees that a batch shares, and blocks that repeat."""

import math
import operator
import random

import numpy as np
import pytest
from deap import gp
from hypothesis import given, settings
from support import Bundle, Min, gate_pset, make_pset, parse, seeds, trees

import deap_neat as dn
from deap_neat.machine import interpreter, shared_subtrees
from deap_neat.machine.bitvectors import pack_bits


def relatives(pset, n, n_parents=6):
    """Offspring of a few parents, after some rounds of crossover."""
    population = trees(pset, n_parents, 2, 4)
    while len(population) < n:
        population += gp.cxOnePoint(*map(Min, random.sample(population, 2)))
    return population


def koza_set():
    pset = dn.primitives.koza_set(3)
    pset.addEphemeralConstant("one_of_few", one_of_few)
    return pset


def one_of_few():
    return random.choice([0.0, -0.0, 0.5, 3, 800.0])


def on_columns(tree, pset, columns):
    """A plain oracle for Boolean trees."""
    numpy_gates = {"not_": np.logical_not, "if_then_else": np.where}
    stack = []
    for node in reversed(tree):
        if node.arity:
            gate = numpy_gates.get(node.name, pset.context[node.name])
            stack.append(gate(*(stack.pop() for _ in range(node.arity))))
        else:
            stack.append(columns[pset.arguments.index(node.value)])
    return stack[0]


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"MAX_PLACES": 3},
        {"_MOST_GROWTH": 0},
        {"_CALL_WORK": 2**18, "_CACHE_BYTES": 2**18},
        {"_MOST_SHARING": 100, "WORTH_A_THREAD": 2**10},
    ],
    ids=str,
)
@settings(max_examples=4)
@given(seed=seeds)
def test_sharing_changes_no_bit_of_a_result(limits, seed):
    random.seed(seed)
    pset = koza_set()
    X = np.random.default_rng(seed).uniform(-4, 4, (random.choice([33, 5001, 70_001]), 3))
    options = {
        "dtype": random.choice([np.float32, np.float64]),
        "linear_scaling": random.random() < 0.5,
        "threads": random.choice([1, 3]),
    }
    evaluator = dn.NumericEvaluator(pset, X, X[:, 0] * X[:, 1], **options)
    population = relatives(pset, 40)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shared_subtrees, "is_promising", lambda *_: False)
        fitnesses = evaluator.evaluate_many(population)
        predictions = evaluator.predict_many(population)
        patch.setattr(shared_subtrees, "is_promising", lambda *_: True)
        for name, value in limits.items():
            owner = shared_subtrees if hasattr(shared_subtrees, name) else interpreter
            patch.setattr(owner, name, value)
        assert evaluator.evaluate_many(population) == fitnesses
        np.testing.assert_array_equal(evaluator.predict_many(population), predictions)


def test_a_shared_subtree_is_counted_once_and_outlives_a_tree_that_fails():
    pset = koza_set()
    X = np.random.default_rng(0).uniform(1, 2, (600_000, 3))
    evaluator = dn.NumericEvaluator(pset, X, np.zeros(len(X)), metric="mae")
    shared = "sin(cos(mul(x0, x1)))"
    texts = [f"add({shared}, exp(800.0))", f"add({shared}, x2)", f"mul({shared}, x2)"]
    fitnesses = evaluator.evaluate_many([parse(text, pset) for text in texts])
    values = np.sin(np.cos(X[:, 0] * X[:, 1]))
    expected = math.inf, abs(values + X[:, 2]).mean(), abs(values * X[:, 2]).mean()
    assert [error for (error,) in fitnesses] == pytest.approx(expected)
    assert evaluator.work.operations == pytest.approx(3 + 1 + 1, abs=0.05)


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(13, 1), (16, 2), (19, 3), (21, 1)])
def test_full_tables_of_trees_that_ignore_some_inputs(n_inputs, n_outputs):
    random.seed(n_inputs)
    pset = gate_pset(n_inputs)
    targets = np.random.default_rng(0).integers(2, size=(n_outputs, 2**n_inputs), dtype=bool)
    columns = [np.arange(2**n_inputs) >> k & 1 == 1 for k in range(n_inputs)]
    evaluator = dn.BitSlicedEvaluator(
        pset, dn.TruthTable(n_inputs, pack_bits(targets.T, "targets"))
    )
    pool = [*relatives(pset, 16), parse("ARG0", pset), parse(f"not_(ARG{n_inputs - 1})", pset)]
    outputs = [on_columns(tree, pset, columns) for tree in pool]
    choices = [random.choices(range(len(pool)), k=n_outputs) for _ in range(200)]
    wrong = [[np.count_nonzero(output != target) for target in targets] for output in outputs]
    expected = [(sum(wrong[i][k] for k, i in enumerate(choice)),) for choice in choices]
    individuals = [Bundle(pool[i] for i in choice) for choice in choices]
    assert evaluator.evaluate_many(individuals) == expected
    assert list(map(evaluator, individuals)) == expected
    predicted = evaluator.predict(individuals[0]).reshape(-1, n_outputs).T
    assert (predicted == [outputs[i] for i in choices[0]]).all()


def test_only_the_distinct_blocks_of_a_full_table_count_as_executed():
    pset = make_pset(20, (operator.xor, 2))
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(20))
    text = "ARG0"
    for k in range(1, 17):
        text = f"xor({text}, ARG{k})"
    assert evaluator(parse(text, pset)) == (2**19,)
    assert evaluator.work.operations == 16 / 2**3  # three inputs are ignored


def test_sharing_among_words():
    random.seed(0)
    pset = dn.lanes.word_set(3, 16, [*dn.lanes.BITWISE, "shift_left"], [0x1234, 0xFFFF])
    words = np.random.default_rng(0).integers(2**16, size=(300_000, 3))
    evaluator = dn.WordEvaluator(pset, words, words[:, 0], width=16, output_bits=range(16))
    population = relatives(pset, 200)
    alone = list(map(evaluator, population))
    work = evaluator.work.operations
    assert evaluator.evaluate_many(population) == alone
    assert evaluator.work.operations - work < work / 2
