"""`memoize` spares evaluations, and changes nothing else."""

import copy
import multiprocessing.pool
import pickle
import random

import pytest
from deap import algorithms, gp, tools
from support import Bundle, Min, arithmetic_pset, evolve, neat_toolbox, parse, trees

import deap_neat as dn
from deap_neat.toolbox import memo

PSET = arithmetic_pset(1)


def error(tree, target=3.0):
    return (abs(dn.compile(tree, PSET)(1.5) - target),)


def toolbox_of(is_memoized, **settings):
    """With a list of the trees that reach `evaluate`."""
    seen = []

    def evaluate(tree, target):
        seen.append(str(tree))
        return error(tree, target)

    toolbox = neat_toolbox(PSET, **settings)
    toolbox.register("evaluate", evaluate, target=2.0)
    toolbox.register("select", tools.selTournament, tournsize=3)
    if is_memoized:
        toolbox.decorate("evaluate", dn.memoize)
    return toolbox, seen


def simple(toolbox, population, ngen):
    return algorithms.eaSimple(population, toolbox, 0.7, 0.3, ngen, verbose=False)


@pytest.mark.parametrize("loop", [simple, evolve])
@pytest.mark.parametrize("map_", [map, dn.batch_map])
def test_the_same_run_with_each_tree_evaluated_once(loop, map_):
    runs = []
    for is_memoized in False, True:
        random.seed(0)
        toolbox, seen = toolbox_of(is_memoized)
        toolbox.register("map", map_)
        population, _ = loop(toolbox, trees(PSET, 40, 0, 2), 8)
        runs.append(([(str(each), each.fitness.values) for each in population], seen))
    (plain, everything), (memoized, distinct) = runs
    assert memoized == plain
    assert sorted(distinct) == sorted(set(everything))
    counts = toolbox.evaluate.memo
    assert (counts.misses, counts.hits) == (len(distinct), len(everything) - len(distinct))
    assert counts.hits


@pytest.mark.parametrize("loop", [simple, evolve])
def test_a_map_that_pickles_gets_only_unknown_trees(loop):
    sent = []

    def remote_map(function, items):
        sent.extend(map(str, items))
        return list(map(pickle.loads(pickle.dumps(function)), items))

    toolbox, _ = toolbox_of(is_memoized=False)
    toolbox.register("evaluate", error, target=2.0)
    toolbox.decorate("evaluate", dn.memoize)
    toolbox.register("map", remote_map)
    if loop is simple:
        toolbox.decorate("map", toolbox.evaluate.memo.before)
        assert toolbox.map(abs, [-1]) == [1]
    population, log = loop(toolbox, trees(PSET, 40, 0, 2), 8)
    assert len(set(sent)) == len(sent) < sum(log.select("nevals"))
    assert all(tree.fitness.values == error(tree, 2.0) for tree in population)


def test_scoop_map_and_threads():
    toolbox, seen = toolbox_of(is_memoized=True)
    population = trees(PSET, 30, 0, 1) * 3
    expected = [error(tree, 2.0) for tree in population]
    assert dn.scoop_map(toolbox.evaluate, population) == expected
    with multiprocessing.pool.ThreadPool(3) as pool:
        assert pool.map(toolbox.evaluate, population) == expected
    assert len(seen) == len(set(seen))


def test_other_arguments_edits_and_several_trees_are_told_apart():
    memoized = dn.memoize(error)
    tree = Min([gp.Terminal(1.0, False, object)])
    assert [memoized(tree), memoized(tree, 5.0), memoized(tree, target=0.0)] == [(2,), (4,), (1,)]
    tree[0].value = 2.0
    assert memoized(tree, target=0.0) == (2,)
    first_size = dn.memoize(lambda individual: (len(individual[0]),))
    pair = [parse("ARG0", PSET), parse("neg(ARG0)", PSET)]
    assert [first_size(Bundle(pair)), first_size(Bundle(pair[::-1]))] == [(1,), (2,)]
    with pytest.raises(TypeError, match="by position"):
        memoized(tree=tree)


def test_it_is_bounded_keeps_what_was_used_last_and_is_not_copied(monkeypatch):
    monkeypatch.setattr(memo, "CAPACITY", 2)
    toolbox, seen = toolbox_of(is_memoized=True)
    for text in "1", "2", "1", "3", "1", "2":
        toolbox.evaluate(parse(text, PSET))
    assert seen == ["1", "2", "3", "2"]
    assert (len(toolbox.evaluate.memo), len(copy.deepcopy(toolbox.evaluate).func.memo)) == (2, 0)


def test_an_error_is_not_kept_and_screening_still_records():
    memoized = dn.memoize(lambda tree: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            memoized(parse("ARG0", PSET))
    toolbox, _ = toolbox_of(is_memoized=True, screening=True)
    assert len(evolve(toolbox, trees(PSET, 20, 1, 2), 3)[1]) == 4
