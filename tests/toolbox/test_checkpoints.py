"""Checkpoints and saved trees."""

import functools
import json
import math
import operator
import random
import shutil
from fractions import Fraction

import numpy as np
import pytest
from deap import base, gp, tools
from hypothesis import given, settings
from support import (
    ROOT,
    Bundle,
    Min,
    Two,
    arithmetic_pset,
    evolve,
    gate_pset,
    neat_toolbox,
    parse,
    python,
    seeds,
    trees,
)

import deap_neat as dn
from deap_neat.json_files import values

PSET, X = arithmetic_pset(1), np.arange(-4.0, 5)


def run(path, ngen, seed=1, pset=PSET, y=X**2 + 1, cxpb=0.7, n=12, **options):
    random.seed(seed)
    toolbox = neat_toolbox(
        pset, dn.NumericEvaluator(pset, X, y), **{"dynamic_depth": True} | options
    )
    stats = tools.MultiStatistics(
        size=tools.Statistics(len), fit=tools.Statistics(lambda t: t.fitness.values)
    )
    stats.register("max", np.max, axis=0)
    population, hall = trees(pset, n, 2, 2), tools.HallOfFame(3)
    _, log = dn.eaNeat(population, toolbox, cxpb, 0.3, ngen, stats, hall, False, checkpoint=path)
    individuals = [(str(t), t.fitness.values, t.species, t.shared_fitness) for t in population]
    return individuals, [(str(t), t.fitness) for t in hall], str(log), random.random()


def test_a_resumed_run_is_the_uninterrupted_one(tmp_path):
    path = tmp_path / "run.json"
    for seed, ngen in (1, 0), (7, 6), (8, 13):
        assert run(path, ngen, seed, n=60) == run(None, ngen, n=60)
    assert run(path, 5, n=60) == run(None, 13, n=60)
    assert [each.name for each in tmp_path.iterdir()] == ["run.json"]


def test_version_1_files_open_whole(tmp_path):
    shutil.copy(ROOT / "tests/data/checkpoint-v1.json", path := tmp_path / "run.json")
    stored = json.loads(path.read_text())
    individuals, hall, log, _ = run(path, 3, seed=99)
    saved = json.loads(path.read_text())
    assert saved["random"] == stored["random"]
    state = values.decode(saved["numpy_random"])["state"]
    key, position, *_ = values.decode(stored["numpy_random"])
    assert (state["key"].tolist(), state["pos"]) == (key.tolist(), position)
    assert saved["logbooks"] == [stored["logbook"]]
    assert saved["populations"][0].items() >= stored["population"].items()
    assert saved["halloffame"].items() >= stored["halloffame"].items()
    assert [-values[0] for _, values, *_ in individuals] == [
        w for (w,) in stored["population"]["wvalues"]
    ]
    assert (len(hall), len(log.splitlines())) == (3, 3 + 4)
    assert run(path, 6)[1][0][1] >= hall[0][1]
    tree = dn.load_tree(ROOT / "tests/data/tree-v1.json", PSET)
    assert str(tree) == "add(mul(ARG0, 0.30000000000000004), neg(2))"


def test_bundles_objectives_attributes_and_nan(tmp_path):
    pset = gate_pset(2)

    def advance(make, evaluate, ngen, path):
        random.seed(1)
        np.random.seed(1)
        population, front = [make() for _ in range(15)], tools.ParetoFront()
        for k, individual in enumerate(population):
            individual.family = {"founder": (k, np.float32(0.1))}
        dn.eaNeat(
            population,
            neat_toolbox(pset, evaluate),
            0.5,
            0.5,
            ngen,
            None,
            front,
            False,
            checkpoint=path,
        )
        return repr(
            [
                (list(map(str, dn.trees.packing.trees_of(t))), t.fitness, t.family)
                for t in [*population, *front]
            ]
        )

    for k, arguments in enumerate(
        [
            (
                lambda: Bundle(trees(pset, 2, cls=gp.PrimitiveTree)),
                lambda b: (len(b[1]) + np.random.rand(),),
            ),
            (
                lambda: Two(gp.genFull(pset, 1, 2)),
                lambda t: (t.height, random.choice([math.nan, math.inf, len(t)])),
            ),
        ]
    ):
        advance(*arguments, 3, tmp_path / str(k))
        assert advance(*arguments, 6, tmp_path / str(k)) == advance(*arguments, 6, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cxpb": 0.6}, "cxpb=0.7, and this one has 0.6"),
        ({"n": 13}, "population=12"),
        ({"threshold": 0.2}, "threshold=0.15"),
        ({"y": X + 50}, "the data or the metric differ"),
        ({"pset": dn.primitives.koza_set(1)}, "another primitive set.*'cos'"),
    ],
)
def test_another_run_is_refused_and_the_file_is_untouched(tmp_path, options, message):
    run(path := tmp_path / "run.json", 2)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        run(path, 4, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated or damaged"),
        (lambda data: b"", "truncated or damaged"),
        (lambda data: b"\x80\x04K\x01.", "truncated or damaged"),
        (lambda data: b"[" * 10**6, "truncated or damaged"),
        (lambda data: b"{}", "not a deap_neat checkpoint"),
        (lambda data: data.replace(b'"version":1', b'"version":4'), "format version 4"),
    ],
)
def test_bad_files_are_refused_and_untouched(tmp_path, damage, message):
    data = damage((ROOT / "tests/data/checkpoint-v1.json").read_bytes())
    (path := tmp_path / "run.json").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        run(path, 4)
    assert path.read_bytes() == data


@settings(max_examples=400)
@given(seeds)
def test_a_file_with_any_value_changed_resumes_or_is_refused(tmp_path_factory, seed):
    random.seed(seed)
    document = place = json.loads((ROOT / "tests/data/checkpoint-v1.json").read_text())
    while True:
        key = random.choice(list(place) if isinstance(place, dict) else range(len(place)))
        if not place[key] or not isinstance(place[key], dict | list) or random.random() < 0.15:
            break
        place = place[key]
    place[key] = random.choice([None, -1, 0, 3, 10**30, 1.5, "x", [], {}, [[]], {"float": "nan"}])
    (path := tmp_path_factory.getbasetemp() / "fuzz.json").write_text(text := json.dumps(document))
    random.seed(seed)
    toolbox = neat_toolbox(PSET, dn.NumericEvaluator(PSET, X, X**2 + 1), dynamic_depth=True)
    stats = tools.MultiStatistics(size=tools.Statistics(len), fit=tools.Statistics(len))
    try:
        _, log = dn.eaNeat(
            trees(PSET, 12),
            toolbox,
            0.7,
            0.3,
            5,
            stats,
            tools.HallOfFame(3),
            False,
            checkpoint=path,
        )
    except ValueError as error:
        assert str(path) in str(error)
        assert path.read_text() == text
    else:
        assert len(log) == 6


def test_what_cannot_be_saved_is_said_at_once(tmp_path):
    stats = tools.Statistics()
    stats.register("first", operator.itemgetter(0))
    with pytest.raises(TypeError, match="a Min cannot be saved"):
        toolbox = neat_toolbox(PSET, lambda _: (0,))
        dn.eaNeat(
            trees(PSET, 3), toolbox, 1, 0, 10**9, stats, verbose=False, checkpoint=tmp_path / "x"
        )


def test_values_are_exact():
    value = [
        0.1 + 0.2,
        -0.0,
        5e-324,
        math.nan,
        -math.inf,
        2**64 - 1,
        True,
        None,
        "\ud800'",
        (1, [2]),
        {3: {4}},
    ]
    value += [
        1j,
        Fraction(1, 3),
        np.float32(0.1),
        np.uint64(2**64 - 1),
        np.eye(2),
        np.empty((0, 3)),
    ]
    text = json.dumps(values.encode(value), allow_nan=False)
    assert repr(values.decode(json.loads(text))) == repr(value)


def test_trees_save_and_load_alone(tmp_path):
    path, later = tmp_path / "tree.json", arithmetic_pset(1)
    later.addPrimitive(functools.partial(max, 0), 1, name="relu")
    for tree in [*trees(PSET, 20), parse("add(1e-320, neg(True))", PSET)]:
        dn.save_tree(tree, PSET, path)
        assert dn.load_tree(path, PSET) == tree
        assert str(dn.load_tree(path, later)) == str(tree)
    dn.save_tree(bundle := trees(PSET, 2, cls=Min), PSET, path)
    assert dn.load_tree(path, PSET) == bundle
    dn.save_tree(parse("relu(ARG0)", later), later, path)
    with pytest.raises(ValueError, match="no function 'relu'"):
        dn.load_tree(path, PSET)


def resume(path, ngen, evaluate, **options):
    random.seed(1)
    np.random.seed(1)
    population, best = trees(PSET, 20, 2, 2), tools.HallOfFame(2)
    _, log = evolve(
        neat_toolbox(PSET, evaluate), population, ngen, halloffame=best, checkpoint=path, **options
    )
    return [(str(tree), tree.fitness.values[0]) for tree in [*population, *best]], log


@pytest.mark.parametrize("noise", [lambda: 0, random.random, np.random.rand])
def test_an_edited_evaluate_never_gives_a_stale_fitness(tmp_path, caplog, noise):
    evaluator = dn.NumericEvaluator(PSET, X, X**2)
    resume(tmp_path / "run", 3, lambda tree: (evaluator(tree)[0] + noise(),))
    individuals, log = resume(
        tmp_path / "run", 3, lambda tree: (evaluator(tree)[0] + noise() + 100,)
    )
    assert min(value for _, value in individuals) >= 100
    assert len(log) == 4
    assert "found again" in caplog.text


def test_an_edit_that_touches_few_trees_is_noticed(tmp_path):
    before, _ = resume(tmp_path / "run", 3, lambda tree: (len(tree),))
    text = before[-1][0]
    after, _ = resume(tmp_path / "run", 3, lambda tree: (len(tree) + 1e-9 * (str(tree) == text),))
    assert {value % 1 > 0 for tree, value in after if tree == text} == {True}


@pytest.mark.parametrize("batch_size", [None, 4])
def test_other_data_is_refused_however_small_its_errors(tmp_path, batch_size):
    def evaluator(y):
        return dn.NumericEvaluator(PSET, 1e-4 * X, y, metric="mse", batch_size=batch_size)

    resume(tmp_path / "run", 9, evaluator(1e-4 * X))
    with pytest.raises(ValueError, match="the data or the metric differ"):
        resume(tmp_path / "run", 9, evaluator(1e-4 * np.cos(X)))


def test_data_that_differs_by_rounding_resumes(tmp_path):
    resume(tmp_path / "run", 3, dn.NumericEvaluator(PSET, X, np.exp(X)))
    assert (
        len(resume(tmp_path / "run", 5, dn.NumericEvaluator(PSET, X, np.exp(X) * (1 + 1e-15)))[1])
        == 6
    )


@pytest.mark.parametrize("draw", [random.random, np.random.rand])
@pytest.mark.parametrize("map_", [dn.batch_map, dn.scoop_map])
@pytest.mark.parametrize("place", ["metric", "primitive"])
def test_an_evaluator_that_draws_resumes_its_own_run(tmp_path, caplog, draw, map_, place):
    pset = arithmetic_pset(1)
    if place == "primitive":
        pset.addPrimitive(lambda x: float(x) + draw(), 1, name="noisy")
    metric = "mae" if place == "primitive" else lambda y, p: abs(y - p).mean() + draw()

    def run(path, ngen):
        toolbox = neat_toolbox(pset, dn.NumericEvaluator(pset, X, X**2, metric=metric))
        toolbox.register("map", map_)
        random.seed(1)
        np.random.seed(1)
        population, _ = evolve(toolbox, trees(pset, 20, 2, 2), ngen, checkpoint=path)
        return [(str(tree), tree.fitness.values) for tree in population]

    run(tmp_path / "run", 3)
    assert run(tmp_path / "run", 5) == run(None, 5)
    assert caplog.messages == [f"Resuming the run in {tmp_path / 'run'} after generation 3."]


def test_saving_calls_a_deterministic_evaluate_no_more_often(tmp_path):
    calls = []
    _, log = resume(tmp_path / "run", 5, lambda tree: calls.append(1) or (len(tree),))
    assert len(calls) == sum(log.select("nevals"))


def test_a_second_run_on_a_path_is_refused_at_its_start(tmp_path):
    path, calls = tmp_path / "run", []

    def start_another(*_):
        with pytest.raises(ValueError, match="another run is using it"):
            resume(path, 2, calls.append)

    assert len(resume(path, 2, lambda tree: (len(tree),), callback=start_another)[1]) == 3
    assert not calls


def test_the_folder_is_made_and_holds_only_the_checkpoint(tmp_path):
    resume(tmp_path / "new" / "run", 2, lambda tree: (len(tree),))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["run"]


WATCHING_HOOKS = """
import sys
hooks = []
sys.addaudithook = hooks.append
import deap_neat as dn
from deap import base, creator, gp
creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Tree", gp.PrimitiveTree, fitness=creator.Error)
pset = dn.primitives.koza_set(1)
toolbox = base.Toolbox()
toolbox.register("evaluate", lambda tree: (len(tree),))
dn.register(toolbox, pset)
population = [creator.Tree(dn.genNeat(pset)) for _ in range(9)]
dn.eaNeat(population, toolbox, 0.7, 0.3, 0, verbose=False, checkpoint=sys.argv[1])
print(hooks)
"""


def test_a_checkpoint_leaves_no_audit_hook_to_slow_the_process(tmp_path):
    assert python("-c", WATCHING_HOOKS, tmp_path / "run").stdout.strip() == "[]"


def test_statistics_may_change_between_resumptions(tmp_path, capsys):
    def run(ngen, **keys):
        stats = tools.MultiStatistics({name: tools.Statistics(key) for name, key in keys.items()})
        stats.register("max", max)
        toolbox = neat_toolbox(PSET, lambda tree: (len(tree),))
        return dn.eaNeat(
            trees(PSET, 9), toolbox, 0.7, 0.3, ngen, stats, checkpoint=tmp_path / "run"
        )[1]

    run(1, size=len)
    run(2, size=len, one=lambda _: 1)
    log = run(3, one=lambda _: 1)
    assert log.chapters["one"].select("max") == [None, None, 1, 1]
    assert log.chapters["size"].select("gen") == [0, 1, 2, 3]
    assert "one" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "cls"), [("one", Min), ("two", Two)])
def test_a_version_1_run_goes_on_under_the_defaults_that_it_had(tmp_path, name, cls):
    """The ends are those of the first release's uninterrupted runs."""
    shutil.copy(ROOT / f"tests/data/checkpoint-v1-defaults-{name}.json", path := tmp_path / "run")
    ends = json.loads((ROOT / "tests/data/checkpoint-v1-defaults-ends.json").read_text())
    pset = gate_pset(6)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(2))

    def run(ngen, **options):
        toolbox = base.Toolbox()
        toolbox.register("select", tools.selTournament, tournsize=3)
        toolbox.register("mate", lambda a, b: (a, b))
        dn.register(toolbox, pset, **options)
        toolbox.register(
            "evaluate", evaluator if cls is Min else lambda t: (64 - evaluator(t)[0], len(t))
        )
        return list(map(str, evolve(toolbox, trees(pset, 10, cls=cls), ngen, checkpoint=path)[0]))

    run(5)
    assert run(9) == ends[name]
    with pytest.raises(ValueError, match="crossover='neat', and this one has 'subtree'"):
        run(9, crossover="subtree")
