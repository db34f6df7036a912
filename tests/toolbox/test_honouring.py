"""What the user registered is what runs, and the run says whether it stays packed."""

import copy
import gc
import itertools
import math
import operator
import pickle
import random

import numpy as np
import pytest
from deap import base, creator, gp, tools
from support import (
    ROOT,
    Bundle,
    Max,
    Min,
    arithmetic_pset,
    evolve,
    gate_pset,
    neat_toolbox,
    parse,
    trees,
)

import deap_neat as dn
from deap_neat.toolbox import individuals
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import vocabulary_of

TABLE, PSET = dn.problems.multiplexer(2), gate_pset(6)


def multiplexer_toolbox(**options):
    return neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE), **options)


def capped_crossover(a, b):
    children = gp.cxOnePoint(copy.deepcopy(a), copy.deepcopy(b))
    return tuple(c if len(c) <= 15 else p for c, p in zip(children, (a, b), strict=True))


def largest_under_crossover(toolbox):
    toolbox.register("evaluate", lambda tree: (len(tree),))  # growth is rewarded
    population, _ = dn.eaNeat(trees(PSET, 60, 1, 2, Max), toolbox, 1, 0, 12, verbose=False)
    return max(map(len, population))


def test_a_hand_written_mate_is_kept_and_deaps_is_replaced():
    toolbox = base.Toolbox()
    toolbox.register("mate", capped_crossover)
    dn.register(toolbox, PSET)
    assert largest_under_crossover(toolbox) == 15
    toolbox.register("mate", gp.cxOnePointLeafBiased, termpb=0.1)
    dn.register(toolbox, PSET)
    assert toolbox.mate.func is dn.cxMixed


def test_a_decorated_mate_of_deaps_is_kept():
    toolbox, calls = base.Toolbox(), []
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.decorate("mate", lambda mate: lambda a, b: calls.append(1) or mate(a, b))
    dn.register(toolbox, PSET)
    largest_under_crossover(toolbox)
    assert len(calls) == 60 * 12


@pytest.mark.parametrize("second", [{"crossover": "keep"}, {}])
def test_a_second_register_goes_back_to_the_users_mate(second):
    toolbox = base.Toolbox()
    toolbox.register("mate", capped_crossover)
    dn.register(toolbox, PSET, crossover="subtree")
    assert largest_under_crossover(toolbox) > 15
    toolbox.decorate("mate", gp.staticLimit(len, 14))
    dn.register(toolbox, PSET, **second)
    assert largest_under_crossover(toolbox) == 14
    assert "`mate` is not one of deap_neat's" in toolbox.neat.explain()


def test_there_must_be_a_mate_to_keep():
    with pytest.raises(ValueError, match="`mate` of its own"):
        dn.register(neat_toolbox(PSET), PSET, crossover="keep")


class Shifted(dn.BitSlicedEvaluator):
    def evaluate_many(self, individuals):
        return [(errors + 100,) for (errors,) in super().evaluate_many(individuals)]


@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.parametrize("map_", [map, dn.batch_map, dn.scoop_map])
def test_an_override_of_evaluate_many_is_used(map_, batch_size):
    toolbox = neat_toolbox(PSET, Shifted(PSET, TABLE, batch_size=batch_size))
    toolbox.register("map", map_)
    stats = tools.Statistics(lambda tree: tree.fitness.values[0])
    stats.register("min", min)
    assert min(evolve(toolbox, trees(PSET, 30), 3, stats=stats)[1].select("min")) >= 100


def test_an_edited_context_is_taken_up():
    pset = dn.primitives.koza_set(1)
    older, tree = dn.NumericEvaluator(pset, [0.0], [0.0]), parse("sin(x0)", pset)
    assert older(tree) == (0,)
    pset.context["sin"] = math.cos
    assert older(tree) == dn.NumericEvaluator(pset, [0.0], [0.0])(tree) == (1,)


def test_a_removed_primitive_is_not_generated_but_still_runs():
    pset = gate_pset(6)
    toolbox = neat_toolbox(pset, dn.BitSlicedEvaluator(pset, TABLE))
    old = parse("xor(ARG0, ARG1)", pset)
    expected = toolbox.evaluate(old)
    pset.primitives[object].remove(pset.mapping["xor"])
    population, _ = evolve(toolbox, [Min(dn.genNeat(pset)) for _ in range(100)])
    assert "xor" not in "".join(map(str, population))
    assert toolbox.evaluate(old) == expected


def test_an_operator_may_edit_the_pset_in_the_middle_of_a_generation():
    pset, numbers = gate_pset(6), itertools.count()
    evaluator = dn.BitSlicedEvaluator(pset, TABLE)

    def mutate(tree):
        pset.addTerminal(1, name=f"one{next(numbers)}")  # which renumbers every function
        return gp.mutShrink(tree)

    toolbox = neat_toolbox(pset, evaluator)
    toolbox.register("mutate", mutate)
    population, _ = evolve(toolbox, trees(pset, 20), 3)
    assert [tree.fitness.values for tree in population] == evaluator.evaluate_many(population)


def test_a_replaced_vary_works_with_checkpoints_and_islands(tmp_path):
    toolbox, calls = multiplexer_toolbox(), []
    ours = toolbox.vary
    toolbox.register("vary", lambda *arguments: calls.append(1) or ours(*arguments))
    evolve(toolbox, trees(PSET, 20), 2, checkpoint=tmp_path / "run")
    dn.eaIslands([trees(PSET, 20), trees(PSET, 20)], toolbox, 0.7, 0.3, 2)
    assert len(calls) == 2 + 2 * 2


class OwnToolbox(base.Toolbox):
    pass


@pytest.mark.parametrize(
    "copier", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_copied_toolbox_has_its_own_mutate(copier):
    original, calls = multiplexer_toolbox(), []
    toolbox = copier(original)
    toolbox.register("mutate", lambda tree: calls.append(1) or (tree,))
    population, _ = dn.eaNeat(trees(PSET, 10), toolbox, 0, 1, 1, verbose=False)
    toolbox.vary(population, 5, 0, 1)
    original.vary(population, 7, 0, 1)
    assert len(calls) == 10 + 5


def test_a_copy_of_a_toolbox_subclass_has_its_own_mutate():
    original, calls = OwnToolbox(), []
    dn.register(original, PSET)
    original.register("evaluate", lambda tree: (len(tree),))
    original.decorate("vary", lambda vary: lambda *args, **keywords: vary(*args, **keywords))
    toolbox = copy.copy(original)
    toolbox.register("mutate", lambda tree: calls.append(1) or (tree,))
    dn.eaNeat(trees(PSET, 10), toolbox, 0, 1, 1, verbose=False)
    assert len(calls) == 10


def bundles(pset, n):
    return [Bundle(trees(pset, 2, 1, 3, gp.PrimitiveTree)) for _ in range(n)]


@pytest.mark.parametrize("mutate", [None, gp.mutNodeReplacement])
def test_a_shallow_clone_gives_the_same_run(mutate):
    pset, runs = arithmetic_pset(1), []
    for clone in copy.deepcopy, copy.copy:
        random.seed(1)
        toolbox = neat_toolbox(pset, dn.NumericEvaluator(pset, [1, 2], [[1, 2], [4, 3]]))
        toolbox.register("clone", clone)
        if mutate:
            toolbox.register("mutate", mutate, pset=pset)
        population, _ = evolve(toolbox, bundles(pset, 40))
        runs.append([(list(map(str, each)), each.fitness.values) for each in population])
    assert runs[0] == runs[1]


def test_a_clone_that_is_no_copy_is_refused():
    toolbox = multiplexer_toolbox()
    toolbox.register("clone", lambda individual: individual)
    with pytest.raises(ValueError, match="must return a new individual"):
        evolve(toolbox, trees(PSET, 10))


def test_a_forest_keeps_its_nodes_alive():
    pset = arithmetic_pset()
    population = trees(pset, 200, 3, 4)
    texts = list(map(str, population))
    forest = packing.read(vocabulary_of(pset), population).take(np.arange(200))
    del population
    gc.collect()
    filler = [pset.mapping["uniform"]() for _ in range(10_000)]  # would take freed addresses
    copies = [gp.PrimitiveTree([]) for _ in texts]
    packing.write(forest, copies)
    assert list(map(str, copies)) == texts
    assert not set(map(id, filler)) & set(map(id, itertools.chain(*copies)))
    with pytest.raises(TypeError, match="no node objects"):
        packing.write(packing.pack(vocabulary_of(pset), copies, np.array), copies)


def test_an_evaluate_that_edits_its_argument():
    def evaluate(tree):
        if len(tree) > 9:
            packing.set_nodes(tree, tree[tree.searchSubtree(1)])
        return (-len(tree),)

    population, _ = evolve(neat_toolbox(PSET, evaluate), trees(PSET, 40, 1, 2))
    assert all(tree.fitness.values == (-len(tree),) for tree in population)


class EndlessFitness(base.Fitness):
    weights = itertools.repeat(-1.0)

    def __init__(self):
        pass

    values = property(
        base.Fitness.getValues,
        lambda self, values: setattr(
            self, "wvalues", tuple(map(operator.mul, values, self.weights))
        ),
        base.Fitness.delValues,
    )


creator.create("Endless", gp.PrimitiveTree, fitness=EndlessFitness)
creator.create("FitnessConstrained", base.ConstrainedFitness, weights=(-1.0,))
creator.create("Constrained", gp.PrimitiveTree, fitness=creator.FitnessConstrained)
EVALUATOR = dn.BitSlicedEvaluator(PSET, TABLE)


@pytest.mark.parametrize(
    ("cls", "evaluate"),
    [
        (Min, lambda tree: (np.array(EVALUATOR(tree)),)),
        (Min, lambda tree: np.array([EVALUATOR(tree)])),
        (creator.Endless, EVALUATOR),
        (creator.Constrained, EVALUATOR),
    ],
)
def test_other_kinds_of_fitness_give_the_same_run(cls, evaluate, tmp_path):
    def run(cls, evaluate, ngen, **options):
        random.seed(1)
        best = tools.HallOfFame(2)
        population = trees(PSET, 30, cls=cls)
        evolve(neat_toolbox(PSET, evaluate), population, ngen, halloffame=best, target=0, **options)
        return list(map(str, [*population, *best]))

    run(cls, evaluate, 3, checkpoint=tmp_path / "run")
    assert run(cls, evaluate, 6, checkpoint=tmp_path / "run") == run(Min, EVALUATOR, 6)


def test_individuals_that_violate_constraints_lose():
    def evaluate(tree):
        tree.fitness.constraint_violation = [len(tree) > 9]
        return () if len(tree) > 9 else (-len(tree),)

    best, population = tools.HallOfFame(3), trees(PSET, 40, 1, 3, creator.Constrained)
    evolve(neat_toolbox(PSET, evaluate), population, halloffame=best)
    assert list(map(len, best)) == [9, 9, 9]
    assert all((tree.shared_fitness == math.inf) == (len(tree) > 9) for tree in population)


@pytest.mark.parametrize(
    "mutate",
    [
        lambda tree: gp.mutUniform(tree, lambda pset, type_: gp.genFull(pset, 0, 1), PSET),
        lambda tree: gp.mutNodeReplacement(tree, PSET),
        lambda tree: gp.mutShrink(tree),
        lambda tree: gp.mutEphemeral(tree, "one") and (tree[0],),
    ],
)
def test_a_one_tree_mutate_on_a_list_of_trees_is_explained(mutate):
    toolbox = neat_toolbox(PSET, lambda _: (0,))
    toolbox.register("mutate", mutate)
    population = [Bundle(trees(PSET, 3, 2, 3, gp.PrimitiveTree)) for _ in range(20)]
    with pytest.raises(TypeError, match=r"toolbox\.mutate .* Have it choose a tree"):
        evolve(toolbox, population)


@pytest.mark.parametrize("is_packed", [True, False])
def test_the_id_of_an_extinct_species_is_never_used_again(is_packed):
    toolbox, seen = multiplexer_toolbox(), []
    if not is_packed:
        toolbox.decorate("vary", lambda vary: lambda *args, **keywords: vary(*args, **keywords))
    evolve(toolbox, trees(PSET, 12), 80, callback=lambda p, _: seen.append({t.species for t in p}))
    for before, after in itertools.pairwise(range(len(seen))):
        assert not (seen[after] - seen[before]) & set().union(*seen[:after])


def count_objects(monkeypatch, toolbox, cls=Min):
    """How many children of a generation of 200 become objects."""
    made, original = [], individuals.empty_clones
    monkeypatch.setattr(
        individuals,
        "empty_clones",
        lambda parents, clone: made.extend(parents) or original(parents, clone),
    )
    evolve(toolbox, trees(PSET, 200, cls=cls), 1)
    return len(made)


@pytest.mark.parametrize("map_", [dn.batch_map, dn.scoop_map])
@pytest.mark.parametrize(
    "options", [{}, {"crossover": "neat", "dynamic_depth": True}, {"speciation": "behaviour"}]
)
def test_the_packed_path_is_taken(monkeypatch, map_, options):
    toolbox = neat_toolbox(PSET, dn.BitSlicedEvaluator(PSET, TABLE, parsimony=0.1), **options)
    toolbox.register("map", map_)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 17))
    toolbox.decorate("mutate", gp.staticLimit(len, 99))
    assert toolbox.neat.stays_packed(Min([]))
    assert toolbox.neat.explain().startswith("The run stays packed")
    assert count_objects(monkeypatch, toolbox) == 100  # the survivors


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda t: t.register("map", map), "`map`"),
        (lambda t: t.register("evaluate", lambda tree: (0,)), "`evaluate`"),
        (lambda t: t.register("evaluate", Shifted(PSET, TABLE)), "`evaluate_many`"),
        (lambda t: t.register("evaluate", dn.BitSlicedEvaluator(gate_pset(6), TABLE)), "another"),
        (lambda t: t.register("mate", gp.cxOnePoint), "`mate`"),
        (lambda t: t.register("mutate", gp.mutShrink), "`mutate`"),
        (lambda t: t.decorate("mate", gp.staticLimit(lambda tree: 0, 1)), "static limit"),
        (lambda t: t.decorate("share", lambda f: lambda p, **k: f(p, **k)), "`share`"),
        (lambda t: t.register("tuneGates", lambda new: []), "`tuneGates`"),
    ],
)
def test_the_run_says_why_it_is_not_packed(monkeypatch, change, reason):
    toolbox = multiplexer_toolbox()
    change(toolbox)
    [_, line] = toolbox.neat.explain().splitlines()
    assert reason in line
    assert not toolbox.neat.stays_packed()
    assert count_objects(monkeypatch, toolbox) > 100


@pytest.mark.parametrize("is_packed", [True, False])
def test_a_local_search_cannot_break_a_limit(is_packed):
    seen = []

    def search(new, *, max_depth=None, max_size=None):
        seen.append((max_depth, max_size))
        for tree in new:  # negates it, or else makes it too large
            packing.set_nodes(tree, [PSET.mapping["not_"]] * random.choice([1, 30]) + list(tree))

    toolbox = multiplexer_toolbox(max_depth=9, dynamic_depth=True)
    toolbox.decorate("mate", gp.staticLimit(len, 25))
    toolbox.register("tuneGates", search)
    if not is_packed:
        toolbox.decorate("vary", lambda vary: lambda *args, **keywords: vary(*args, **keywords))
    population, _ = evolve(toolbox, trees(PSET, 40, 1, 2))
    assert set(seen) == {(9, 25)}
    assert max(map(len, population)) <= 25
    assert [tree.fitness.values for tree in population] == EVALUATOR.evaluate_many(population)


def test_a_local_search_that_only_does_harm_is_undone():
    def spoil(new):
        for tree in new:
            packing.set_nodes(tree, [PSET.mapping["not_"], *tree])

    toolbox, runs = neat_toolbox(PSET, lambda tree: (len(tree),)), []
    for search in spoil, len:
        random.seed(1)
        toolbox.register("tuneConstants", search)
        runs.append([(str(t), t.fitness.values) for t in evolve(toolbox, trees(PSET, 30), 1)[0]])
    assert runs[0] == runs[1]


def test_a_population_pickled_by_the_first_release_opens_and_runs():
    population, expected = pickle.loads((ROOT / "tests/data/population-0.1.pickle").read_bytes())
    assert [(str(tree), tree.fitness.values, tree.species) for tree in population] == expected
    pset, X = dn.primitives.keijzer_set(1), np.arange(1.0, 9)
    evaluator = dn.NumericEvaluator(pset, X, X * X)
    evolve(neat_toolbox(pset, evaluator, dynamic_depth=True), population)
    values = np.ravel([tree.fitness.values for tree in population])
    assert values == pytest.approx(np.ravel(evaluator.evaluate_many(population)))
