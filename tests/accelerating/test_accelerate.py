"""`accelerate` changes no tree, fitness or random number, under DEAP's algorithms or any loop."""

import copy
import functools
import math
import operator
import pickle
import random

import cloudpickle
import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    Bundle,
    Max,
    Min,
    Two,
    arithmetic_pset,
    evolve,
    make_pset,
    python,
    seeds,
    trees,
    typed_pset,
)

import deap_neat as dn

PSET = arithmetic_pset(1)
POINTS = [-1.0, -0.5, 0.25, 2.0]
HEIGHT = operator.attrgetter("height")
creator.create("FitnessOfCases", base.Fitness, weights=(-1.0, -2.0, 1.0, -0.1))
creator.create("OnCases", gp.PrimitiveTree, fitness=creator.FitnessOfCases)
pytestmark = pytest.mark.usefixtures("either_route")

SELECTIONS = [
    (Min, tools.selTournament, {"tournsize": 3}),
    (Max, tools.selTournament, {"tournsize": 1}),
    (Two, tools.selTournament, {"tournsize": 7}),
    (Two, tools.selNSGA2, {}),
    (creator.OnCases, tools.selNSGA2, {}),
    (creator.OnCases, tools.selLexicase, {}),
    (creator.OnCases, tools.selEpsilonLexicase, {"epsilon": 0.3}),
    (creator.OnCases, tools.selAutomaticEpsilonLexicase, {}),
]


def stock_toolbox(cls, select, options):
    toolbox = base.Toolbox()
    toolbox.register("compile", gp.compile, pset=PSET)

    def evaluate(tree):
        function = toolbox.compile(expr=tree)
        errors = [min(abs(function(x) - x**3), 9.0) + random.random() / 99 for x in POINTS]
        return {1: (sum(errors),), 2: (-sum(errors), len(tree)), 4: errors}[
            len(tree.fitness.weights)
        ]

    toolbox.register("evaluate", evaluate)
    toolbox.register("select", select, **options)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=functools.partial(gp.genFull, min_=0, max_=2), pset=PSET
    )
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(HEIGHT, 4), gp.staticLimit(len, 15))
    return toolbox


def own_loop(population, toolbox, best):
    for _ in range(4):
        for each in population:
            each.fitness.values = toolbox.evaluate(each)
            each.age = getattr(each, "age", 0) + 1
        best.update(population)
        population = list(map(toolbox.clone, toolbox.select(population, k=len(population))))
        population[0].history = [population[1].age]
        for k in range(0, len(population), 2):
            population[k : k + 2] = toolbox.mate(population[k], population[k + 1])
        [population[-1]] = toolbox.mutate(population[-1])
    return population


def deaps(algorithm, *sizes):
    def loop(population, toolbox, best):
        return algorithm(population, toolbox, *sizes, 0.6, 0.3, 4, None, best, False)[0]

    return loop


LOOPS = [
    own_loop,
    deaps(algorithms.eaSimple),
    deaps(algorithms.eaMuPlusLambda, 12, 20),
    deaps(algorithms.eaMuCommaLambda, 12, 20),
]


def state_of(individuals):
    """With which of them are one object."""
    ids = list(map(id, individuals))
    return [
        (type(each), str(each), repr(vars(each)), vars(each.fitness), ids.index(id(each)))
        for each in individuals
    ]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("selection", SELECTIONS, ids=lambda each: each[1].__name__)
@settings(max_examples=4)
@given(seeds)
def test_a_seed_gives_the_very_same_run(loop, selection, seed):
    outcomes = []
    for is_accelerated in False, True:
        toolbox = stock_toolbox(*selection)
        if is_accelerated:
            assert set(dn.accelerate(toolbox)) == {"clone", "compile", "select", "mate", "mutate"}
        random.seed(seed)
        best = tools.HallOfFame(3)
        population = loop(trees(PSET, 20, 1, 3, selection[0]), toolbox, best)
        outcomes.append((state_of(population), state_of(best), random.getstate()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("selection", SELECTIONS, ids=lambda each: each[1].__name__)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(seeds, st.integers(0, 40), st.sampled_from([0.5, math.inf, -math.inf, math.nan]))
def test_selections_with_ties_and_values_that_are_not_finite(selection, seed, k, odd):
    cls, select, options = selection
    if select is tools.selNSGA2 and math.isnan(odd):
        odd = -0.0  # DEAP's own sort may never end on NaN
    toolbox = stock_toolbox(*selection)
    dn.accelerate(toolbox)
    random.seed(seed)
    population = trees(PSET, random.randint(1, 30), 0, 0, cls)
    for each in population:
        each.fitness.values = random.choices([0, 1, 2.5, 4, odd], k=len(each.fitness.weights))

    def outcome(function):
        random.seed(seed)
        try:
            chosen = list(map(id, function(population, k)))
        except IndexError:  # no candidate is left
            chosen = None
        return chosen, repr([vars(each.fitness) for each in population]), random.getstate()

    assert outcome(toolbox.select) == outcome(functools.partial(select, **options))


class Contrary(base.Fitness):
    weights = (1.0,)

    def __gt__(self, other):
        return self.wvalues < other.wvalues


def test_a_fitness_that_compares_in_its_own_way_is_asked():
    toolbox = stock_toolbox(Min, tools.selTournament, {"tournsize": 50})
    dn.accelerate(toolbox)
    population = trees(PSET, 3)
    for k, each in enumerate(population):
        each.fitness = Contrary((k,))
    assert toolbox.select(population, 1)[0] is population[0]


class Noted(base.Fitness):
    weights = (1.0,)

    def __deepcopy__(self, memo):
        return "its own copy"


creator.create(
    "Drawing", gp.PrimitiveTree, fitness=creator.FitnessMin, own=random.Random, notes=list
)
creator.create("WithNoted", gp.PrimitiveTree, fitness=Noted)
creator.create("Vector", list, fitness=creator.FitnessMin)


def test_clones_are_deepcopys_and_share_nothing_that_can_change():
    toolbox = base.Toolbox()
    dn.accelerate(toolbox)
    tree, other = trees(PSET, 2, 2, 3)
    tree.fitness.values = (2.0,)
    tree.label = "first"
    bare = gp.PrimitiveTree(tree)
    for original in tree, Bundle([tree, other]), Bundle([bare, bare]), creator.Vector([1.5, [2]]):
        ours = toolbox.clone(original)
        assert (type(ours), ours) == (type(original), original)
        assert vars(ours) == vars(copy.deepcopy(original))
        assert ours.fitness is not original.fitness
        if original is not tree:
            assert ours[1] is not original[1]
            assert (ours[0] is ours[1]) == (original[0] is original[1])
    drawing = creator.Drawing(tree)
    assert toolbox.clone(drawing).notes is not drawing.notes
    assert toolbox.clone(creator.WithNoted(tree)).fitness == "its own copy"
    assert toolbox.clone(np.ones(2)).tolist() == [1, 1]


@given(seeds, st.integers(-1, 6))
def test_the_limit_on_height_is_deaps(seed, most):
    random.seed(seed)
    pset = typed_pset()
    pset.addTerminal("text", str)
    pset.addPrimitive(random.random, [], float)
    toolbox = base.Toolbox()
    toolbox.register("keep", lambda tree: (tree,))
    toolbox.decorate("keep", gp.staticLimit(HEIGHT, most))
    dn.accelerate(toolbox)
    for tree in trees(pset, 10, 0, 6):
        assert (toolbox.keep(tree)[0] is tree) == (tree.height <= most)


def test_adfs():
    adf = make_pset(2, (operator.sub, 2), name="ADF0")
    main = arithmetic_pset(1)
    main.addADF(adf)
    toolbox = base.Toolbox()
    toolbox.register("compile", gp.compileADF, psets=[main, adf])
    assert dn.accelerate(toolbox)["compile"] == "gp.compileADF"
    for individual in zip(trees(main, 20), trees(adf, 20), strict=True):
        assert toolbox.compile(individual)(1.5) == gp.compileADF(individual, [main, adf])(1.5)


def test_it_changes_that_toolbox_only_and_leaves_the_unknown_alone():
    toolbox = stock_toolbox(*SELECTIONS[0])
    toolbox.decorate("mate", tools.History().decorator)
    toolbox.data = [1, 2]
    before = dict(vars(toolbox))
    other = copy.copy(toolbox)
    assert set(dn.accelerate(toolbox)) == {"clone", "compile", "select", "mutate"}
    assert [name for name in before if getattr(toolbox, name) is before[name]] == [
        "map",
        "evaluate",
        "mate",
        "data",
    ]
    assert vars(other) == before and other.select.func is tools.selTournament
    assert (toolbox.select.__name__, toolbox.select.keywords) == ("select", {"tournsize": 3})
    assert dn.accelerate(toolbox) == {}
    with pytest.raises(TypeError, match="toolbox"):
        dn.accelerate(PSET)


def test_it_can_be_decorated_and_pickled_afterwards():
    toolbox = stock_toolbox(*SELECTIONS[0])
    dn.accelerate(toolbox)
    toolbox.decorate("mate", gp.staticLimit(len, 1))
    first, second = trees(PSET, 2, 2, 2)
    parents = {str(first), str(second)}
    assert {str(child) for child in toolbox.mate(first, second)} <= parents
    assert pickle.loads(pickle.dumps(toolbox.compile))("add(ARG0, 1)")(2) == 3
    assert len(cloudpickle.loads(cloudpickle.dumps(toolbox.mutate))(trees(PSET, 1)[0])) == 1


@pytest.mark.parametrize("selection", [SELECTIONS[0], SELECTIONS[3], SELECTIONS[5]])
def test_neat_gp_still_sees_the_limits_and_the_operators(selection):
    outcomes = []
    for is_accelerated in False, True:
        toolbox = stock_toolbox(*selection)
        if is_accelerated:
            dn.accelerate(toolbox)
        run = dn.register(toolbox, PSET)
        random.seed(0)
        population, _ = evolve(toolbox, trees(PSET, 30, 1, 2, selection[0]), 5)
        outcomes.append((state_of(population), run.explain(population[0])))
    assert outcomes[0] == outcomes[1]


@pytest.mark.processes
def test_a_short_script_never_imports_numba():
    script = """
import operator, sys, deap_neat as dn
from deap import base, gp
pset = gp.PrimitiveSet("MAIN", 1)
pset.addPrimitive(operator.add, 2)
toolbox = base.Toolbox()
toolbox.register("compile", gp.compile, pset=pset)
dn.accelerate(toolbox)
for _ in range(500):
    function = toolbox.compile(gp.PrimitiveTree(gp.genFull(pset, 3, 3)))
    assert sum(map(function, range(20))) == 8 * 190
print("numba" in sys.modules)
"""
    assert python("-c", script).stdout == "False\n"
