"""Size as a penalty or an objective, Pareto fronts, and the schemes of a run."""

import functools
import itertools
import math
import random

import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools
from hypothesis import given
from hypothesis import strategies as st
from support import Max, Min, arithmetic_pset, evolve, gate_pset, neat_toolbox, seeds, trees

import deap_neat as dn
from deap_neat.evolution import selection, survival
from deap_neat.evolution.population import Pool
from deap_neat.neat import behaviour, pareto
from deap_neat.neat.speciation import NO_SPECIES

creator.create("FitnessFront", base.Fitness, weights=(-1.0, -1.0))
creator.create("Front", gp.PrimitiveTree, fitness=creator.FitnessFront)
Front = creator.Front
PSET, TABLE = gate_pset(6), dn.problems.multiplexer(2)
X = np.linspace(-1, 1, 20)
FLOATS = arithmetic_pset(1)
EVALUATORS = {
    "bits": functools.partial(dn.BitSlicedEvaluator, PSET, TABLE),
    "words": functools.partial(
        dn.WordEvaluator,
        dn.lanes.word_set(1, 4, constants=[5]),
        range(9),
        [3] * 9,
        width=4,
        output_bits=[0, 1],
    ),
    "floats": functools.partial(dn.NumericEvaluator, FLOATS, X, X**3 - X + 1),
}


@pytest.mark.parametrize("make", EVALUATORS.values(), ids=EVALUATORS)
def test_parsimony_and_objectives(make):
    plain = make()
    population = trees(plain.pset, 30, cls=gp.PrimitiveTree)
    expected = [(t.height + 1, plain(t)[0] + 0.25 * len(t), len(t)) for t in population]
    evaluator = make(parsimony=0.25, objectives=("depth", "metric", "size"))
    assert evaluator.evaluate_many(population) == expected == list(map(evaluator, population))


def test_parsimony_lowers_what_is_maximised():
    [tree] = trees(FLOATS, 1, 2, 2, Max)
    for metric in "r2", lambda y, predictions: -abs(y - predictions).max():
        make = functools.partial(EVALUATORS["floats"], metric=metric)
        assert make(parsimony=0.5)(tree) == (make()(tree)[0] - 0.5 * len(tree),)


@pytest.mark.parametrize(
    "options",
    [
        {"objectives": ("size",)},
        {"objectives": ("metric", "height")},
        {"objectives": ("metric", "metric")},
        {"parsimony": -1},
        {"parsimony": math.nan},
        {"batch_size": 0},
        {"batch_size": 0.5},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        EVALUATORS["bits"](**options)


@pytest.mark.parametrize("map_", [map, dn.batch_map])
@pytest.mark.parametrize(("cls", "objectives"), [(Min, ("metric", "size")), (Front, ("metric",))])
def test_a_fitness_that_does_not_fit_the_weights_is_refused(map_, cls, objectives):
    toolbox = neat_toolbox(PSET, EVALUATORS["bits"](objectives=objectives))
    toolbox.register("map", map_)
    with pytest.raises(ValueError, match=f"gives {len(objectives)} values, but the fitness has"):
        evolve(toolbox, trees(PSET, 5, cls=cls))


def test_a_size_that_would_be_maximised_is_refused():
    tree = gp.PrimitiveTree(dn.genNeat(PSET))
    tree.fitness = type("Fitness", (base.Fitness,), {"weights": (-1, 1)})()
    with pytest.raises(ValueError, match="the size is to be minimised"):
        EVALUATORS["bits"](objectives=("metric", "size"))(tree)


def individuals_with(costs):
    fitness = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * costs.shape[1]})
    individuals = [gp.PrimitiveTree([]) for _ in costs]
    for number, (individual, values) in enumerate(zip(individuals, costs.tolist(), strict=True)):
        individual.fitness, individual.number = fitness(values), number
    return individuals


@given(seeds, st.integers(1, 5), st.integers(1, 40))
def test_fronts_are_deaps(seed, n_objectives, n):
    values = [-math.inf, -2, 0, 0.5, 1, 3, 1e300, math.inf]
    costs = np.random.default_rng(seed).choice(values, (n, n_objectives))
    expected = np.empty(n)
    for rank, front in enumerate(tools.sortNondominated(individuals_with(costs), n)):
        expected[[individual.number for individual in front]] = rank
    assert pareto.fronts_of(costs).tolist() == expected.tolist()


@given(seeds, st.integers(2, 3))
def test_crowding_is_deaps(seed, n_objectives):
    costs = np.random.default_rng(seed).normal(size=(30, n_objectives))
    individuals = individuals_with(costs)
    for front in tools.sortNondominated(individuals, 30):
        tools.emo.assignCrowdingDist(front)
    expected = [individual.fitness.crowding_dist for individual in individuals]
    assert pareto.crowding_distances(costs, pareto.fronts_of(costs)) == pytest.approx(expected)


def front_of(population):
    return {each.fitness.values for each in tools.sortNondominated(population, len(population))[0]}


@pytest.mark.parametrize("select", [None, tools.selNSGA2, tools.selSPEA2])
def test_a_run_keeps_the_front(select):
    toolbox = neat_toolbox(
        FLOATS, dn.NumericEvaluator(FLOATS, X, 3 * X**2 + X, objectives=("metric", "size"))
    )
    if select:
        toolbox.register("select", select)
    archive, population = tools.ParetoFront(), trees(FLOATS, 30, 0, 3, Front)
    evolve(toolbox, population, 12, halloffame=archive)
    assert front_of(population) == {each.fitness.values for each in archive}
    assert len(front_of(population)) >= 3
    assert toolbox.neat.stays_packed(population[0]) == (select is not tools.selSPEA2)


def test_objectives_under_deaps_algorithm():
    toolbox = neat_toolbox(FLOATS, EVALUATORS["floats"](objectives=("metric", "size")))
    toolbox.register("select", tools.selNSGA2)
    population = trees(FLOATS, 30, 0, 3, Front)
    algorithms.eaMuPlusLambda(population, toolbox, 30, 30, 0.7, 0.3, 5, verbose=False)
    assert all(tree.fitness.values[1] == len(tree) for tree in population)


@pytest.mark.parametrize("cls", [Min, Front])
def test_the_toolboxs_select_is_followed(cls):
    def largest(individuals, k):
        return [max(individuals, key=len)] * k

    def mean_size(**options):
        toolbox = neat_toolbox(
            PSET, lambda t: (random.random(),) * len(t.fitness.weights), **options
        )
        toolbox.register("select", largest)
        return np.mean(list(map(len, evolve(toolbox, trees(PSET, 30, 1, 2, cls))[0])))

    keep = {"selection": "keep"} if cls is Min else {}
    assert mean_size(**keep) > 2 * mean_size(selection="species")


def test_a_select_that_is_missing_or_copies_is_refused():
    toolbox = neat_toolbox(PSET, EVALUATORS["bits"](), selection="keep")
    with pytest.raises(ValueError, match="has a `select`"):
        evolve(toolbox, trees(PSET, 5))
    toolbox.register("select", lambda individuals, k: list(map(toolbox.clone, individuals)))
    with pytest.raises(ValueError, match="not copies"):
        evolve(toolbox, trees(PSET, 5))


SCHEMES = {
    "pareto": (Front, {"objectives": ("metric", "size")}, {}),
    "own select, two objectives": (
        Front,
        {"objectives": ("metric", "size")},
        {"selection": "keep"},
    ),
    "own select": (Min, {}, {"selection": "keep"}),
    "lexicase": (Min, {}, {"selection": "lexicase", "dynamic_depth": True}),
    "batches": (Min, {"batch_size": 9}, {}),
    "down-sampled lexicase": (Min, {"batch_size": 9}, {"selection": "lexicase"}),
    "behaviour": (Min, {"parsimony": 0.01}, {"speciation": "behaviour"}),
}


def scheme_toolbox(name, kind):
    cls, evaluator_options, options = SCHEMES[name]
    evaluator = EVALUATORS[kind](**evaluator_options)
    toolbox = neat_toolbox(evaluator.pset, evaluator, **options)
    if options.get("selection") == "keep":
        toolbox.register("select", tools.selTournament, tournsize=3)
    random.seed(4)
    return toolbox, [trees(evaluator.pset, 24, 1, 3, cls) for _ in range(2)]


def outcome(population, archive):
    members = [(str(t), t.fitness.values, t.species, t.shared_fitness) for t in population]
    return members, [(str(tree), tree.fitness.values) for tree in archive]


@pytest.mark.parametrize("kind", EVALUATORS)
@pytest.mark.parametrize("name", SCHEMES)
def test_each_scheme_gives_one_run_by_every_way(name, kind, tmp_path):
    def run(ngen=8, change=lambda toolbox: None, **options):
        toolbox, (population, _) = scheme_toolbox(name, kind)
        change(toolbox)
        archive = tools.ParetoFront() if type(population[0]) is Front else tools.HallOfFame(2)
        _, log = evolve(toolbox, population, ngen, halloffame=archive, **options)
        everyone = [*population, *archive]
        assert [each.fitness.values for each in everyone] == list(map(toolbox.evaluate, everyone))
        return outcome(population, archive), log

    def through_lists(toolbox):
        toolbox.decorate("vary", lambda vary: lambda *args, **keywords: vary(*args, **keywords))

    expected = run()
    assert run(change=lambda toolbox: toolbox.register("map", map)) == expected
    assert run(change=lambda toolbox: toolbox.register("map", dn.scoop_map)) == expected
    assert run(change=through_lists) == expected
    run(3, checkpoint=tmp_path / "run")
    assert run(checkpoint=tmp_path / "run") == expected


@pytest.mark.parametrize("name", SCHEMES)
def test_each_scheme_on_islands_that_resume(name, tmp_path):
    def run(ngen, path):
        (toolbox, islands), best = scheme_toolbox(name, "floats"), tools.HallOfFame(2)
        _, logs = dn.eaIslands(
            islands, toolbox, 0.7, 0.3, ngen, None, best, interval=2, checkpoint=path
        )
        assert all(
            t.fitness.values == toolbox.evaluate(t) for t in [*islands[0], *islands[1], *best]
        )
        return [outcome(island, best) for island in islands], logs

    run(2, tmp_path / "run")
    assert run(6, tmp_path / "run") == run(6, None)


def test_a_scheme_is_one_row_of_its_table(monkeypatch):
    def smallest(run, population):
        return Pool(population, population.sizes.argsort()[:1], None)

    monkeypatch.setitem(selection.SELECTIONS, "smallest", selection.Selection(smallest))
    monkeypatch.setitem(survival.SURVIVALS, "young", lambda run, everyone, n: np.arange(n, 2 * n))
    toolbox = neat_toolbox(PSET, EVALUATORS["bits"](), selection="smallest", survival="young")
    population, _ = dn.eaNeat(trees(PSET, 50, 0, 4), toolbox, 1, 0, 1, verbose=False)
    assert set(map(len, population)) == {1}


@given(seeds, st.sampled_from(["bits", "floats"]), st.sampled_from([0, 0.15, 0.4]))
def test_species_by_behaviour(seed, kind, threshold):
    random.seed(seed)
    evaluator = EVALUATORS[kind]()
    population = trees(evaluator.pset, 40, 0, 3)
    toolbox = neat_toolbox(evaluator.pset, evaluator, speciation="behaviour", threshold=threshold)
    toolbox.speciate(population)
    inputs, targets = (
        (TABLE.inputs, TABLE.outputs[:, 0]) if kind == "bits" else (X[:, None], X**3 - X + 1)
    )
    functions = [gp.compile(tree, evaluator.pset) for tree in population]
    residuals = np.array([[f(*row) for row in inputs.tolist()] for f in functions], float) - targets
    expected = []
    for i, a in enumerate(residuals):
        allowed = threshold * abs(a).sum() + threshold * abs(residuals[:i]).sum(axis=1)
        near = np.flatnonzero(abs(a - residuals[:i]).sum(axis=1) <= allowed)
        expected.append(expected[near[0]] if len(near) else max(expected, default=-1) + 1)
    assert [tree.species for tree in population] == expected


@given(seeds, st.sampled_from([1, 7, 20]), st.sampled_from([0, 0.15, 0.25]))
def test_behaviours_of_old_and_new_trees_are_matched(seed, n_cases, threshold):
    rng = np.random.default_rng(seed)
    models = rng.integers(-4, 5, (20, n_cases))
    residuals = models[rng.integers(20, size=200)] + (rng.random((200, n_cases)) < 0.3)
    residuals = residuals * 2.0 ** rng.choice([-1070, 0, 0, 1000], (200, 1))  # sums stay exact
    residuals[rng.integers(200, size=4), 0] = math.nan, math.inf, -math.inf, math.nan
    species = np.where(rng.random(200) < 0.3, rng.integers(50, size=200), NO_SPECIES)
    is_finite = np.isfinite(residuals).all(axis=1)
    finite = np.where(is_finite[:, None], residuals, 0)
    allowances = threshold * abs(finite).sum(axis=1)
    expected = species.copy()
    unused_ids = itertools.count(50)
    for i in np.flatnonzero(species == NO_SPECIES):
        is_near = abs(finite[i] - finite).sum(axis=1) <= allowances[i] + allowances
        near = np.flatnonzero(is_near & (is_finite == is_finite[i]) & (expected != NO_SPECIES))
        expected[i] = expected[near[0]] if len(near) else next(unused_ids)
    assert behaviour.speciate(residuals, species, 50, threshold).tolist() == expected.tolist()


def test_species_by_behaviour_need_a_behaviour():
    with pytest.raises(ValueError, match="behaviour="):
        evolve(neat_toolbox(PSET, lambda _: (0,), speciation="behaviour"), trees(PSET, 3))
