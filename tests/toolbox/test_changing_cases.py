"""Batches, other cases, class labels, callbacks and Ctrl-C."""

import itertools
import json
import random
import signal

import numpy as np
import pytest
from deap import gp, tools
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from support import Bundle, arithmetic_pset, evolve, gate_pset, neat_toolbox, parse, seeds, trees

import deap_neat as dn
from deap_neat.evaluation.evaluator import scorer_of

PSET, TABLE = gate_pset(6), dn.problems.multiplexer(2)
FLOATS = arithmetic_pset()
X = np.random.default_rng(0).normal(size=(300, 2))


def outputs(tree, pset, rows):
    function = gp.compile(tree, pset)
    return [function(*row) for row in np.asarray(rows).tolist()]


def evaluators_and_cases(rng, **options):
    """For each kind: an evaluator, and a function that makes one for some of its cases."""
    table = dn.TruthTable.from_function(lambda *_: random.choice([0, 1, None]), 7)
    lanes, words = dn.lanes.word_set(2, 5, constants=[9]), rng.integers(32, size=(128, 4))
    weights = rng.random(128)
    makers = [
        lambda rows, **k: dn.BitSlicedEvaluator(
            gate_pset(7),
            table.inputs[rows],
            table.outputs[rows],
            care=table.care[rows],
            metric="hits",
            **k,
        ),
        lambda rows, **k: dn.WordEvaluator(
            lanes,
            words[rows, :2],
            words[rows, 2],
            care=words[rows, 3],
            width=5,
            output_bits=[1, 4],
            **k,
        ),
        lambda rows, **k: dn.NumericEvaluator(
            FLOATS, X[rows], X[rows, 0] ** 3, sample_weight=weights[rows], linear_scaling=True, **k
        ),
    ]
    yield from ((make(np.arange(128), **options), make) for make in makers)
    yield dn.BitSlicedEvaluator(gate_pset(7), table, metric="hits", **options), makers[0]


@given(seeds, st.sampled_from([2, 64, 100]))
def test_a_subset_scores_as_an_evaluator_on_those_cases(seed, n):
    random.seed(seed)
    rng = np.random.default_rng(seed)
    for evaluator, make in evaluators_and_cases(rng):
        scorer, population = scorer_of(evaluator), trees(evaluator.pset, 8, cls=gp.PrimitiveTree)
        before, rows = evaluator.evaluate_many(population), scorer.draw_cases(n, rng)
        assert len(set(rows)) == n
        expected = np.ravel(make(rows).evaluate_many(population))
        assert scorer.subset(rows).score(scorer.pack(population)).tolist() == expected.tolist()
        assert evaluator.evaluate_many(population) == before


def test_a_batchs_count_estimates_that_on_all_cases():
    evaluator = dn.BitSlicedEvaluator(PSET, TABLE, batch_size=10, parsimony=1)
    tree = parse("and_(ARG2, ARG0)", PSET)
    estimates = [evaluator.draw_batch()(tree)[0] for _ in range(500)]
    assert len(set(estimates)) > 3
    assert np.mean(estimates) == pytest.approx(evaluator(tree)[0], rel=0.05)


def test_batches_of_rows_without_weight_or_spread():
    y, weights = np.arange(300) == 0, np.arange(300) < 20
    evaluator = dn.NumericEvaluator(FLOATS, X, y, metric="r2", sample_weight=weights, batch_size=3)
    tree = parse("ARG0", FLOATS, gp.PrimitiveTree)
    assert np.isfinite([evaluator.draw_batch()(tree) for _ in range(50)]).all()


def test_with_cases_and_predict_many():
    population, options = trees(FLOATS, 9, cls=gp.PrimitiveTree), {"metric": "mae", "parsimony": 2}
    first = dn.NumericEvaluator(FLOATS, X[:9], X[:9, 0], sample_weight=range(9), **options)
    before = first.evaluate_many(population)
    second = first.with_cases(X, X[:, 1])
    expected = np.array([outputs(tree, FLOATS, X) for tree in population])
    assert np.array_equal(first.predict_many(population, X), expected)
    assert np.array_equal(second.predict_many(population), expected)
    errors = abs(expected - X[:, 1]).mean(axis=1) + [2 * len(tree) for tree in population]
    assert np.ravel(second.evaluate_many(population)) == pytest.approx(errors)
    assert first.evaluate_many(population) == before
    assert first.predict_many([]).shape == (0, 9)

    gates = trees(PSET, 9)
    bits = dn.BitSlicedEvaluator(PSET, [[0] * 6], [1]).with_cases(TABLE)
    assert bits.evaluate_many(gates) == dn.BitSlicedEvaluator(PSET, TABLE).evaluate_many(gates)
    assert bits.predict_many(gates).tolist() == [outputs(t, PSET, TABLE.inputs) for t in gates]


@pytest.mark.parametrize("labels", [("no", "yes"), (-1, 1), (False, True), (2.0, 4.0)])
@pytest.mark.parametrize("metric", ["error", "log_loss"])
def test_any_two_labels(labels, metric):
    is_second, population = X[:, 0] > X[:, 1], trees(FLOATS, 9)
    evaluator = dn.NumericEvaluator(
        FLOATS, X, np.take(labels, 1 * is_second).tolist(), metric=metric
    )
    expected = dn.NumericEvaluator(FLOATS, X, 1 * is_second, metric=metric)
    assert evaluator.evaluate_many(population) == expected.evaluate_many(population)
    assert evaluator.classes.tolist() == list(labels)
    tree = parse("ARG0", FLOATS)
    assert evaluator.classify(tree, [[-1, 0], [1, 0]]).tolist() == list(labels)
    only_the_second = evaluator.with_cases(X[:1], [labels[1]])
    assert only_the_second(tree) == expected.with_cases(X[:1], [1])(tree)
    with pytest.raises(ValueError, match="row 0 holds 7"):
        evaluator.with_cases(X[:1], [7])


@given(seeds, st.integers(3, 5))
def test_a_tree_for_each_class(seed, n_classes):
    random.seed(seed)
    numbers, names = np.arange(300) % n_classes, np.array(list("abcde"))
    individual = Bundle(trees(FLOATS, n_classes, 0, 2, gp.PrimitiveTree))
    logits = np.array([outputs(tree, FLOATS, X) for tree in individual], float).T
    is_wrong, weights = logits.argmax(axis=1) != numbers, np.arange(300)
    losses = -special.log_softmax(logits, axis=1)[np.arange(300), numbers]
    for metric, errors in ("error", is_wrong), ("log_loss", losses):
        evaluator = dn.NumericEvaluator(
            FLOATS, X, names[numbers], metric=metric, sample_weight=weights
        )
        assert evaluator(individual)[0] == pytest.approx(np.average(errors, weights=weights))
        assert evaluator.case_errors([individual])[0] == pytest.approx(1.0 * errors, abs=1e-12)
        assert evaluator.classify(individual).tolist() == names[logits.argmax(axis=1)].tolist()
    with pytest.raises(ValueError, match=f"{n_classes} classes .* needs {n_classes} trees"):
        evaluator(individual[0])


def test_parents_and_offspring_share_each_batch():
    batches = []

    class Spy(dn.NumericEvaluator):
        def evaluate_many(self, individuals):
            batches.append(self.predict(parse("ARG0", FLOATS)).tobytes())
            return super().evaluate_many(individuals)

    evolve(neat_toolbox(FLOATS, Spy(FLOATS, X, X[:, 0] ** 3, batch_size=10)), trees(FLOATS, 30), 4)
    assert [len(list(calls)) for _, calls in itertools.groupby(batches)] == [1, 2, 2, 2, 2, 1]
    assert [len(batch) // 8 for batch in batches] == [10] * 9 + [300]


def test_the_hall_of_fame_and_the_target_go_by_all_cases():
    whole, best = dn.BitSlicedEvaluator(PSET, TABLE), tools.HallOfFame(3)
    toolbox = neat_toolbox(
        PSET, dn.BitSlicedEvaluator(PSET, TABLE, batch_size=16), selection="lexicase"
    )
    perfect_on_a_batch = []

    def callback(population, _):
        perfect_on_a_batch.append(min(tree.fitness.values for tree in population) == (0,))
        assert [tree.fitness.values for tree in best] == whole.evaluate_many(best)

    _, log = evolve(toolbox, trees(PSET, 300), 500, halloffame=best, target=0, callback=callback)
    assert whole(best[0]) == (0,)
    assert sum(perfect_on_a_batch) > 1
    assert len(log) < 500


def test_a_callback_sees_each_record_and_ends_the_run():
    toolbox, seen = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE)), []
    population = trees(PSET, 20)

    def callback(given, logbook):
        seen.append((given is population, logbook[-1]["gen"]))
        return len(seen) == 3

    assert len(evolve(toolbox, population, callback=callback)[1]) == 3
    assert seen == [(True, 0), (True, 1), (True, 2)]


def test_a_callback_that_changes_nothing_changes_nothing():
    def run(**options):
        random.seed(1)
        return evolve(
            neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE)), trees(PSET, 30), **options
        )

    assert run(callback=lambda *_: None) == run()


@pytest.mark.parametrize("on_islands", [False, True])
@pytest.mark.parametrize("how", ["register", "delete"])
def test_a_callback_changes_the_cases(how, on_islands):
    evaluators = [dn.NumericEvaluator(FLOATS, X, X[:, 0] + shift) for shift in (0, 50)]
    current, best = evaluators[:1], tools.HallOfFame(3)
    toolbox = neat_toolbox(FLOATS, evaluators[0] if how == "register" else lambda t: current[0](t))
    islands = [trees(FLOATS, 20), trees(FLOATS, 20)][: 1 + on_islands]

    def callback(*_):
        if current[0] is evaluators[0]:
            current[0] = evaluators[1]
            if how == "register":
                toolbox.register("evaluate", evaluators[1])
            for tree in itertools.chain(*islands) if how == "delete" else ():
                del tree.fitness.values

    if on_islands:
        dn.eaIslands(islands, toolbox, 0.7, 0.3, 4, None, best, interval=2, callback=callback)
    else:
        evolve(toolbox, islands[0], 3, halloffame=best, callback=callback)
    everyone = [*itertools.chain(*islands), *best]
    assert [tree.fitness.values for tree in everyone] == evaluators[1].evaluate_many(everyone)


def test_a_callback_changes_operators_and_members():
    toolbox, calls = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE)), []
    perfect = "if_then_else(ARG1, if_then_else(ARG0, ARG5, ARG4), if_then_else(ARG0, ARG3, ARG2))"

    def callback(population, logbook):
        if len(logbook) == 2:
            toolbox.register("mutate", lambda tree: calls.append(1) or (tree,))
        if len(logbook) == 3:
            population.append(parse(perfect, PSET))

    population, log = dn.eaNeat(
        trees(PSET, 10), toolbox, 0, 1, 9, verbose=False, target=0, callback=callback
    )
    assert (len(calls), len(log), len(population)) == (10, 3, 11)


def test_islands_stop_and_show_progress(capsys):
    toolbox = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE))

    def generations(**options):
        islands = [trees(PSET, 10), trees(PSET, 10)]
        return len(dn.eaIslands(islands, toolbox, 0.7, 0.3, 7, interval=3, **options)[1][0]) - 1

    assert generations(time_limit=0) == 3
    assert generations(callback=lambda _, logs: len(logs[1]) > 4) == 6
    assert generations(progress=True) == 7
    assert "7/7" in capsys.readouterr().err


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("place", ["evaluate", "clone", "similar"])
@pytest.mark.parametrize("calls", [3, 35])
def test_ctrl_c_leaves_everything_whole(ctrl_c, tmp_path, place, calls):
    evaluator, counter = dn.BitSlicedEvaluator(PSET, TABLE), itertools.count()

    def run(path, interrupt_at, best):
        def watched(name, function):
            def call(*arguments):
                if name == place and (tmp_path / "run").exists() and next(counter) == interrupt_at:
                    ctrl_c()
                return function(*arguments)

            return call

        random.seed(1)
        toolbox = neat_toolbox(PSET, watched("evaluate", evaluator))
        toolbox.register("clone", watched("clone", toolbox.clone))
        best.similar, population[:] = watched("similar", best.similar), trees(PSET, 30)
        evolve(toolbox, population, 12, halloffame=best, checkpoint=path)
        return list(map(str, [*population, *best]))

    population, best, path = [], tools.HallOfFame(8), tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        run(path, calls, best)
    everyone = [*population, *best]
    assert [tree.fitness.values for tree in everyone] == evaluator.evaluate_many(everyone)
    assert (len(population), len(best), len(best.keys)) == (30, 8, 8)
    assert best[0].fitness >= max(tree.fitness for tree in population)
    assert json.loads(path.read_text())["version"] == 3
    assert run(path, None, tools.HallOfFame(8)) == run(None, None, tools.HallOfFame(8))
