"""Evaluators use all that their data, trees and primitives say, or refuse them by name."""

import functools
import math
import operator
import pickle
import random
import types

import numpy as np
import pandas as pd
import pytest
from deap import creator, gp
from support import Bundle, Min, evolve, gate_pset, make_pset, neat_toolbox, parse, trees

import deap_neat as dn
from deap_neat.evaluation.evaluator import scorer_of

SUB = make_pset(2, (operator.sub, 2))
DIFFERENCE = parse("sub(ARG0, ARG1)", SUB)
PRICES = np.random.default_rng(0).lognormal(size=60)


def test_without_y_it_only_predicts():
    evaluator = dn.NumericEvaluator(SUB, [[5, 3], [1, 1]])
    assert evaluator.predict(DIFFERENCE).tolist() == [2, 0]
    features = Bundle([DIFFERENCE, parse("ARG1", SUB)])
    assert evaluator.predict(features).tolist() == [[2, 3], [0, 1]]
    assert evaluator.predict_many([features] * 3, [[9.0, 1.0]]).tolist() == [[[8, 1]]] * 3
    assert evaluator.with_cases([[4, 1]]).predict(DIFFERENCE).tolist() == [3]
    assert evaluator.with_cases([[4, 1]], [3])(DIFFERENCE) == (0,)
    for call in evaluator, evaluator.scaling, lambda tree: evaluator.case_errors([tree]):
        with pytest.raises(ValueError, match="without y"):
            call(DIFFERENCE)
    with pytest.raises(ValueError, match="need y"):
        dn.NumericEvaluator(SUB, [[5, 3]], linear_scaling=True)


def test_masked_values_are_refused():
    whole = np.ma.array([1.0, 0, 1])
    masked = np.ma.masked_equal(whole, 0)
    pset = make_pset(1, (operator.not_, 1))
    assert dn.NumericEvaluator(pset, whole, whole)(parse("ARG0", pset)) == (0,)
    for make in [
        lambda: dn.NumericEvaluator(pset, masked, whole),
        lambda: dn.NumericEvaluator(pset, list(masked[:, None]), whole),
        lambda: dn.NumericEvaluator(pset, whole, masked),
        lambda: dn.NumericEvaluator(pset, whole, masked.astype(int), metric="error"),
        lambda: dn.NumericEvaluator(pset, whole, whole, sample_weight=masked),
        lambda: dn.NumericEvaluator(pset, whole).predict(parse("ARG0", pset), masked),
        lambda: dn.BitSlicedEvaluator(pset, whole, masked),
        lambda: dn.WordEvaluator(pset, masked.astype(int), [1] * 3, width=1, output_bits=[0]),
    ]:
        with pytest.raises(ValueError, match="is masked in row 1"):
            make()


def test_later_data_frames_are_matched_by_name():
    first = pd.DataFrame({"price": [5.0], "cost": [3.0]})
    evaluator = dn.NumericEvaluator(SUB, first, [2])
    later = pd.DataFrame({"cost": [1.0], "note": ["text"], "price": [10.0]})
    by_arguments = pd.DataFrame({"ARG1": [1.0], "ARG0": [10.0]})
    for table in later, later[["cost", "price"]], by_arguments, pd.DataFrame([[10.0, 1.0]]):
        assert evaluator.predict(DIFFERENCE, table).tolist() == [9]
        assert evaluator.with_cases(table, [9])(DIFFERENCE) == (0,)
    with pytest.raises(ValueError, match="needs one column 'price'"):
        evaluator.predict(DIFFERENCE, later.rename(columns={"price": "value"})[["value", "cost"]])

    outputs = pd.DataFrame({"profit": [2.0], "spent": [3.0]})
    both = dn.NumericEvaluator(SUB, first, outputs).with_cases(first, outputs[["spent", "profit"]])
    assert both(Bundle([DIFFERENCE, parse("ARG1", SUB)])) == (0,)

    bits = pd.DataFrame({"a": [1], "b": [0]})
    gates = gate_pset(2)
    for other in [
        dn.BitSlicedEvaluator(gates, bits, [1]),
        dn.WordEvaluator(gates, bits, [1], width=1, output_bits=[0]),
    ]:
        assert other.predict(parse("ARG0", gates), bits[["b", "a"]]).tolist() == [1]


class Doubled(gp.PrimitiveTree):
    def __str__(self):
        return f"sub({super().__str__()}, sub(0, {super().__str__()}))"


def test_own_texts_are_refused():
    evaluator = dn.NumericEvaluator(SUB, [[5, 3]], [2])
    with pytest.raises(ValueError, match="'Doubled' has its own __str__"):
        evaluator(Doubled(DIFFERENCE))
    creator.create("DoubledMin", Doubled, fitness=creator.FitnessMin)
    with pytest.raises(ValueError, match="'DoubledMin' has its own __str__"):
        evolve(neat_toolbox(SUB, evaluator), trees(SUB, 10, cls=creator.DoubledMin))

    pset = make_pset(2, (operator.sub, 2))
    evaluator = dn.NumericEvaluator(pset, [[5, 3]], [2])
    tree = parse("sub(ARG0, ARG1)", pset)
    copy = pickle.loads(pickle.dumps(tree))
    copy[0].seq = "sub({1}, {0})"
    with pytest.raises(ValueError, match="'sub' has another `seq`"):
        evaluator(copy)
    tree[0].seq = "sub({1}, {0})"
    with pytest.raises(ValueError, match="'sub' has its own seq"):
        evaluator(tree)


@pytest.mark.parametrize("is_on_words", [False, True])
def test_primitives_with_state_are_called_in_deaps_order(is_on_words):
    log = []

    def write(x):
        log.append(int(x))
        return x

    def read(x):
        return (int(x) + len(log) + sum(log[-2:])) % 8

    pset = make_pset(2, (write, 1), (read, 1), (operator.xor, 2), (operator.and_, 2))
    X = np.random.default_rng(0).integers(8, size=(5, 2))
    evaluator = dn.NumericEvaluator(pset, X)
    if is_on_words:
        evaluator = dn.WordEvaluator(pset, X, X[:, 0], width=3, output_bits=[0])
    for tree in trees(pset, 60, 1, 4):
        log.clear()
        expected = [gp.compile(tree, pset)(*row) for row in X.tolist()], log.copy()
        log.clear()
        assert (evaluator.predict(tree).tolist(), log) == expected, str(tree)


def lag(x, n):
    return np.roll(x, n)


def test_lags_in_a_batch_look_at_the_rows_of_the_whole_data():
    pset = make_pset(1, (lag, 2), (operator.sub, 2), (math.log, 1))
    tree = parse("sub(log(ARG0), lag(log(ARG0), 1))", pset)
    returns = np.log(PRICES) - np.roll(np.log(PRICES), 1)
    evaluator = dn.NumericEvaluator(pset, PRICES, returns, calls="columns", batch_size=20)
    batch = evaluator.draw_batch()
    for each in evaluator, batch, pickle.loads(pickle.dumps(batch)):
        assert each(tree) == pytest.approx((0,), abs=1e-14)
    smaller = scorer_of(batch).subset(np.array([3, 5]))
    assert smaller.score(smaller.pack([tree])) == pytest.approx([0], abs=1e-14)


def test_a_function_of_columns_gets_a_constant_as_deap_gives_it():
    pset = make_pset(1, (np.add, 2), (np.cumsum, 1), (lambda x: x[::-1], 1))
    evaluator = dn.NumericEvaluator(pset, [0.0, 2.0, 5.0])
    assert evaluator.predict(parse("add(ARG0, cumsum(1))", pset)).tolist() == [1, 3, 6]
    assert evaluator.predict(parse("cumsum(f2(2))", pset)).tolist() == [2, 4, 6]


def test_primitives_of_series():
    pset = gp.PrimitiveSetTyped("MAIN", [pd.Series], pd.Series)
    functions = {
        "smooth": (lambda s, n: s.rolling(n, min_periods=1).mean(), [pd.Series, int]),
        "monthly": (lambda s: s.groupby(s.index.month).transform("max"), [pd.Series]),
        "ranked": (lambda s: s.rank(pct=True), [pd.Series]),
        "sub": (operator.sub, [pd.Series, pd.Series]),
    }
    for name, (function, arguments) in functions.items():
        pset.addPrimitive(function, arguments, pd.Series, name=name)
    pset.addEphemeralConstant("n", functools.partial(random.randint, 1, 5), int)
    prices = pd.Series(PRICES, pd.date_range("2020-01-10", periods=len(PRICES)))
    population = [Min(dn.genNeat(pset, 4)) for _ in range(30)]
    expected = [gp.compile(tree, pset)(prices) for tree in population]
    for X in prices, prices.to_frame():
        values = dn.NumericEvaluator(pset, X).predict_many(population)
        np.testing.assert_array_equal(values, expected)


INVERTS = False


def test_what_a_gate_reads_is_watched(monkeypatch):
    settings = types.SimpleNamespace(is_or=False)

    def gate(a, b):
        return bool(a or b if settings.is_or else a and b) != INVERTS

    pset = make_pset(2, (gate, 2))
    evaluator = dn.BitSlicedEvaluator(pset, [[1, 0]], [1])
    tree = parse("gate(ARG0, ARG1)", pset)
    assert evaluator(tree) == (1,)
    monkeypatch.setitem(globals(), "INVERTS", True)
    assert evaluator(tree) == (0,)
    settings.is_or = True
    assert evaluator(tree) == (1,)
    gate.__code__ = (lambda a, b: a or settings).__code__
    with pytest.raises(ValueError, match="'gate' is not a pure Boolean function"):
        evaluator(tree)


def test_edits_in_place_to_a_numeric_primitive_are_noticed():
    def scaled(x, factor=2):
        return x * factor

    partial = functools.partial(scaled)
    pset = make_pset(1, (partial, 1))
    evaluator = dn.NumericEvaluator(pset, [3.0])
    tree = parse("f0(ARG0)", pset)
    assert evaluator.predict(tree) == 6
    partial.keywords["factor"] = 7
    assert evaluator.predict(tree) == 21
    scaled.__code__ = (lambda x, factor: x + factor).__code__
    assert evaluator.predict(tree) == 10
