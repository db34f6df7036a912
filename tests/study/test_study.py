"""Packed runs, the paper's methods and problems, its statistics, and the plots."""

import itertools
import math
import operator
import random

import matplotlib
import numpy as np
import pytest
from deap import algorithms, base, gp, tools
from hypothesis import given
from scipy import stats
from support import ROOT, Min, gate_pset, neat_toolbox, parse, python, seeds, trees

import deap_neat as dn
from deap_neat import plots, problems, study
from deap_neat.evaluation.evaluator import scorer_of
from deap_neat.evolution.methods import neat_gp
from deap_neat.evolution.scorer_run import ScorerRun
from deap_neat.evolution.settings import Settings
from deap_neat.neat.equalisation import Bins

matplotlib.use("agg")
VARIANTS = [
    {},
    {"crossover": "subtree"},
    {"mating": "any"},
    {"selection": "tournament"},
    {"sharing": False},
    {"crossover": "mixed"},
]


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize("is_boolean", [False, True])
def test_a_packed_run_is_the_toolboxs(options, is_boolean):
    if is_boolean:
        (pset := gate_pset(6)).addTerminal(1)
        evaluator = dn.BitSlicedEvaluator(pset, problems.multiplexer(2))
    else:
        _, pset, _, X, y, *_ = problems.load("Keijzer-6")
        evaluator = dn.NumericEvaluator(pset, X, y)
    options = {
        "crossover": "neat",
        "dynamic_depth": not is_boolean,
        "limit_size": is_boolean,
    } | options
    population, engine = trees(pset, 80, 2, 2), ScorerRun(scorer_of(evaluator), Settings(**options))
    random.seed(5)
    [last] = itertools.islice(
        neat_gp(engine, engine.population_of(engine.scorer.pack(population)), 0.7, 0.3), 15, 16
    )
    after, toolbox = random.getstate(), neat_toolbox(pset, lambda tree: evaluator(tree), **options)
    random.seed(5)
    dn.eaNeat(population, toolbox, 0.7, 0.3, 15, verbose=False)
    assert list(map(str, population)) == list(map(str, engine.trees(last.forest)))
    assert [(t.fitness.values[0], t.species) for t in population] == list(
        zip(last.costs[:, 0], last.species, strict=True)
    )
    assert random.getstate() == after


def test_the_methods_differ_and_repeat():
    def outcomes():
        return [
            study.run("Nguyen-7", m, 1, population=60, generations=12)[3:8] for m in study.METHODS
        ]

    assert (first := outcomes()) == outcomes()
    assert len(set(first)) == 7


@pytest.mark.parametrize("method", study.METHODS)
def test_the_best_survives_and_is_the_result(method):
    bests = []
    result = study.run(
        "Vladislavleva-1",
        method,
        0,
        population=50,
        generations=10,
        watch=lambda p: bests.append(p.costs.min()),
    )
    assert bests == sorted(bests, reverse=True)
    assert result.train_error == bests[-1] < bests[0]


@given(seeds)
def test_flat_bins(seed):
    rng = np.random.default_rng(seed)
    bins, members, last = Bins(30, 8, 3, 0.3, 1000), {3: [0.3]}, 8
    while n := bins.n_wanted:
        sizes, costs, expected = rng.integers(1, 14, n), rng.random(n), []
        for i, (size, cost) in enumerate(zip(sizes, costs, strict=True)):
            own = members.get(size, [])
            best_of_all = cost < min(map(min, members.values()))
            if best_of_all if size > last else len(own) < round(30 / 8) or cost < min(own):
                members[size], last = [*own, cost], max(last, size)
                expected.append(i)
        assert bins.admit(sizes, costs).tolist() == expected
    assert sum(map(len, members.values())) == 30


def plain_toolbox(pset, evaluate):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=5)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", dn.mutSubtree, pset=pset)
    return toolbox


def test_flat_oe_from_a_toolbox():
    pset, best = gate_pset(6), tools.HallOfFame(1)
    evaluator = dn.BitSlicedEvaluator(pset, problems.multiplexer(2))
    population, log = dn.eaFlatOE(
        trees(pset, 100, 1, 3),
        plain_toolbox(pset, evaluator),
        0.7,
        0.3,
        2000,
        plots.Recorder(),
        best,
        False,
    )
    assert sum(log.select("nevals")) == evaluator.work.individuals == 2100
    assert log[-1]["best"] == best[0].fitness.values[0] < log[0]["best"]
    assert len(population) <= 100
    assert np.count_nonzero(log[-2]["sizes"]) > 0.7 * len(log[-2]["sizes"])


@pytest.mark.parametrize(
    ("name", "shapes", "point", "value"),
    [
        ("Koza-1", (20, 20, 1), 0, lambda x: x * (1 + x) * (1 + x * x)),
        ("Nguyen-3", (20, 20, 1), 0, lambda x: (x**6 - x) / (x - 1)),
        ("Nguyen-5", (20, 20, 1), 0, lambda x: math.sin(x * x) * math.cos(x) - 1),
        ("Nguyen-7", (20, 20, 1), 0, lambda x: math.log((x + 1) * (x * x + 1))),
        ("Nguyen-10", (100, 100, 2), 0, lambda x, y: math.sin(x + y) + math.sin(x - y)),
        ("Keijzer-6", (50, 120, 1), 3, lambda x: 25 / 12),
        (
            "Korns-12",
            (10_000, 10_000, 5),
            0,
            lambda x, *r: 2 - 2.1 * math.cos(9.8 * x) * math.sin(1.3 * r[3]),
        ),
        ("Vladislavleva-1", (100, 45**2, 2), 0, lambda x, y: math.exp(-1.44) / (1.2 + 2.7**2)),
        ("Pagie-1", (26**2, 26**2, 2), 0, lambda x, y: 2 * 625 / 626),
    ],
)
def test_regression_problems(name, shapes, point, value):
    problem = problems.load(name, 3)
    assert (len(problem.y), *problem.X_test.shape) == shapes
    assert problem.y_test[point] == pytest.approx(value(*problem.X_test[point]))


def test_uci_from_a_folder(tmp_path):
    rows = [f"{1000 + k},{','.join([str(k)] * 9)},{2 + 2 * (k % 2)}" for k in range(10)]
    text = "\ufeff" + "\r\n".join([*rows, "", rows[0].replace(",0,", ",?,", 1)])
    (tmp_path / "breast-cancer-wisconsin.data").write_bytes(text.encode())
    X, y = problems.load_uci("breast-cancer", tmp_path)
    assert (X.tolist(), y.tolist()) == ([[k] * 9 for k in range(10)], [0, 1] * 5)
    with pytest.raises(FileNotFoundError, match=r"sonar\.csv"):
        problems.load_uci("sonar", tmp_path)
    (tmp_path / "sonar.csv").write_text("\n1;2\n")
    with pytest.raises(ValueError, match="line 2: expected 61"):
        problems.load_uci("sonar", tmp_path)


def test_public_uci_sets(public_data):
    loaded = [problems.load(name, 0, public_data / "uci") for name in problems.CLASSIFICATION]
    assert [p.X_test.shape for p in loaded] == [(204, 9), (105, 34), (58, 22), (230, 8), (62, 60)]
    assert [p.y.sum() + p.y_test.sum() for p in loaded] == [239, 225, 147, 268, 97]


def test_statistics():
    samples = np.tile([[2.0, 1, 3], [3, 1, 2]], (6, 1))  # mean ranks of 2.5, 1 and 2.5
    friedman, pairwise = study.compare(samples)
    assert friedman == pytest.approx(stats.chi2.sf(18, 2))
    assert pairwise == pytest.approx([2 * math.erfc(1.5 * math.sqrt(6) / math.sqrt(2)), 1])
    assert study.compare(np.zeros((5, 3)))[0] == 1


@pytest.mark.processes
def test_an_interrupted_study_resumes(tmp_path):
    command = (
        ROOT / "examples/paper_study.py",
        "--problems",
        "Nguyen-10",
        "--methods",
        "neat-GP",
        "GP",
        "--runs",
        2,
    )
    first, path = python(*command, cwd=tmp_path).stdout, tmp_path / "study/runs.csv"
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines[:3], lines[3][:30]]))
    assert python("-m", "deap_neat.launch", "-n", 2, *command, cwd=tmp_path).stdout == first
    assert path.read_text().splitlines()[:3] == lines[:3]
    assert len(path.read_text().splitlines()) == 5
    assert "(9.2)" in first  # the paper's mean size


def test_plots(tmp_path):
    pset = gate_pset(6)
    evaluator = dn.BitSlicedEvaluator(pset, problems.multiplexer(2))
    population, log = dn.eaNeat(
        trees(pset, 50, 2, 2),
        neat_toolbox(pset, evaluator),
        0.7,
        0.3,
        6,
        plots.Recorder(),
        verbose=False,
        checkpoint=tmp_path / "run",
    )
    _, other = algorithms.eaSimple(
        trees(pset, 50),
        plain_toolbox(pset, evaluator),
        0.5,
        0.2,
        3,
        plots.Recorder(),
        verbose=False,
    )
    shares = plots.size_distribution(log).images[0].get_array()
    assert shares[:, -1].tolist()[: max(map(len, population)) + 1] == list(
        np.bincount(list(map(len, population))) / 50
    )
    assert plots.species(log).images[0].get_array().shape == (50, 7, 4)
    fitness, _ = plots.curves({"neat-GP": log, "both": [log, other]})
    assert list(fitness.lines[0].get_ydata()) == log.select("best")
    boxes = plots.box_plots({"a": [1, 2, math.inf], "b": [3]})
    assert [label.get_text() for label in boxes.get_xticklabels()] == ["a (1 not finite)", "b"]

    points = plots.front(population).lines[0].get_xydata().tolist()
    pairs = {(len(tree), tree.fitness.values[0]) for tree in population}
    best = [p for p in pairs if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in pairs)]
    assert sorted(set(map(tuple, points))) == sorted(best)

    pset.addTerminal(0, name=r"$\frac$")
    a, b = parse("and_(not_(ARG0), ARG1)", pset), parse(r"or_(ARG2, $\frac$)", pset, Min)
    left, right = plots.shared_structure(a, b)
    colours = [text.get_bbox_patch().get_facecolor() for text in left.texts]
    assert list(map(operator.eq, colours, [colours[0]] * 4)) == [
        True,
        True,
        False,
        True,
    ]
    right.figure.savefig(tmp_path / "trees.png")
    with pytest.raises(ValueError, match="Recorder"):
        plots.species(tools.Logbook())
    matplotlib.pyplot.close("all")
