"""Each operator against the plain reading of its rule."""

import copy
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plain
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from support import Max, Min, Two, gate_pset, neat_toolbox, parse, seeds, trees

import deap_neat as dn
from deap_neat.neat.ranking import errors_of

PSET = gate_pset(3)
fractions = st.sampled_from([0, 0.1, 0.15, 0.25, 0.5, 0.75, 1])


def population(seed, toolbox, n=40):
    """Evaluated and speciated, with ties, zeros and infinities."""
    random.seed(seed)
    individuals = trees(PSET, n, 0, 3)
    for individual in individuals:
        individual.fitness.values = (random.choice([0, 1, 2, 3, 5, 8, 40, math.inf]),)
    toolbox.speciate(individuals)
    toolbox.share(individuals)
    return individuals


def ids(individuals):
    return list(map(id, individuals))


@given(seeds, fractions)
def test_distance(seed, beta):
    random.seed(seed)
    a, b = trees(PSET, 2, 0, 5)
    assert dn.distance(a, b, beta) == plain.distance(a, b, beta) == dn.distance(b, a, beta)
    assert dn.distance(a, a, beta) == 0


def test_distance_by_hand():
    a, b = parse("and_(ARG0, not_(ARG1))", PSET), parse("or_(ARG2, ARG2)", PSET)
    assert dn.distance(a, b) == pytest.approx(0.5 * (7 - 6) / 5 + 0.5 * (5 - 4) / 3)


@given(seeds, fractions, fractions, st.booleans())
def test_speciation(seed, threshold, beta, mixed):
    random.seed(seed)
    individuals = trees(PSET, 25, 0, 4)
    for _ in range(55):  # relatives, so that many pairs lie near the threshold
        individuals += dn.mutSubtree(copy.deepcopy(random.choice(individuals)), PSET)
    for individual in random.sample(individuals, 30) if mixed else individuals[:30]:
        individual.species = random.randrange(12)
    before = [getattr(individual, "species", None) for individual in individuals]
    neat_toolbox(PSET, threshold=threshold, beta=beta).speciate(individuals)
    expected = plain.speciate(individuals, before, threshold, beta)
    assert [individual.species for individual in individuals] == expected


def test_clones_do_not_inherit_a_species():
    toolbox = neat_toolbox(PSET)
    individuals = population(1, toolbox)
    clone = toolbox.clone(individuals[-1])
    assert clone.species is None
    toolbox.speciate([*individuals, clone])
    assert clone.species is not None


@given(seeds)
def test_sharing(seed):
    individuals = population(seed, neat_toolbox(PSET, limit_size=False))
    assert {id(each): each.shared_fitness for each in individuals} == plain.share(individuals)


@given(seeds, st.sampled_from([0, 0.3, 0.5, 0.9]))
def test_parent_selection(seed, p_worst):
    toolbox = neat_toolbox(PSET, p_worst=p_worst)
    individuals = population(seed, toolbox)
    expected, budgets = plain.select_parents(individuals, p_worst)
    parents = toolbox.selectParents(individuals)
    assert (ids(parents), parents.budgets.tolist()) == (ids(expected), budgets)


@given(seeds, st.sampled_from(["neat", "subtree"]), fractions, st.sampled_from([4, 20]))
def test_variation(seed, crossover, mutpb, max_depth):
    toolbox = neat_toolbox(PSET, crossover=crossover, max_depth=max_depth)
    parents = toolbox.selectParents(population(seed, toolbox))
    before = list(map(str, parents))
    random.seed(seed)
    expected = plain.vary(parents, parents.budgets, 300, mutpb, PSET, crossover, max_depth)
    random.seed(seed)
    children = toolbox.vary(parents, 300, 1 - mutpb, mutpb)
    assert children == expected
    assert list(map(str, parents)) == before
    assert all(type(child) is Min and not hasattr(child, "species") for child in children)
    assert all(child in parents for child in children if child.fitness.valid)


@given(seeds)
def test_genetic_operators(seed):
    random.seed(seed)
    a, b = trees(PSET, 2)

    def outcome(operator, *arguments):
        random.seed(seed)
        return operator(*arguments)

    def neat(x, y):
        return plain.flat(plain.neat_crossover(plain.nested(x), plain.nested(y), plain.Stream()))

    pair = copy.deepcopy((a, b))
    assert ids(outcome(dn.cxNeat, *pair)) == ids(pair)
    assert pair == (outcome(neat, a, b), outcome(neat, b, a))
    expected = outcome(lambda: plain.subtree_crossover(a, b, plain.Stream()))
    assert outcome(dn.cxSubtree, *copy.deepcopy((a, b))) == expected
    expected = outcome(lambda: plain.mutation(a, PSET, plain.Stream()))
    assert outcome(dn.mutSubtree, copy.deepcopy(a), PSET) == (expected,)


@given(seeds, st.sampled_from([0.1, 0.5, 0.9]))
def test_survival(seed, p_worst):
    toolbox = neat_toolbox(PSET, p_worst=p_worst, limit_size=False)
    everyone = population(seed, toolbox, 60)
    expected = plain.survive(everyone[:30], everyone[30:], p_worst)
    survivors = toolbox.survive(everyone[:30], everyone[30:])
    assert ids(survivors) == ids(expected)
    assert {id(each): each.shared_fitness for each in survivors} == plain.share(survivors)


@given(seeds, st.sampled_from([0, 0.5, 1]), st.integers(1, 6))
def test_the_best_always_survives(seed, p_worst, n):
    toolbox = neat_toolbox(PSET, p_worst=p_worst, limit_size=False)
    everyone = population(seed, toolbox, 2 * n)
    survivors = toolbox.survive(everyone[:n], everyone[n:])
    assert len(survivors) == n
    assert min(map(plain.error, survivors)) == min(map(plain.error, everyone))


@given(seeds)
def test_dynamic_depth(seed):
    random.seed(seed)
    parents, offspring = trees(PSET, 20, 1, 2), trees(PSET, 20, 1, 5)
    for individual in parents + offspring:
        individual.fitness.values = (random.randrange(40),)
    limit, best = max(p.height for p in parents) + 1, min(map(plain.error, parents))
    expected = []
    for parent, child in zip(parents, offspring, strict=True):
        if plain.error(child) < best:
            best, limit = plain.error(child), max(limit, child.height + 1)
        expected.append(child if child.height < limit else parent)
    dn.limitDepth(parents, offspring, parents, pset=PSET)
    assert offspring == expected
    assert list(map(plain.error, offspring)) == list(map(plain.error, expected))
    assert {individual.depth_limit for individual in offspring} == {limit}


@given(st.lists(st.floats(), min_size=1, max_size=8))
def test_errors_are_non_negative_and_keep_the_order(costs):
    errors = errors_of(np.array(costs))
    assert (errors >= 0).all()
    ordered = errors[np.argsort(costs)]
    assert (ordered[1:] >= ordered[:-1]).all()
    if all(cost >= 0 for cost in costs):
        assert errors.tolist() == costs


@pytest.mark.parametrize(
    ("cls", "values", "winner"),
    [
        (Min, [(math.nan,), (math.inf,), (math.nan,)], 1),
        (Max, [(math.nan,), (-3,), (-math.inf,), (-2,)], 3),
        (Max, [(5,), (math.inf,), (math.nan,)], 1),
        (Min, [(0,), (-1e308,), (1e308,)], 1),
        (Two, [(9, math.nan), (3, 2), (3, 1), (2, 0)], 2),
    ],
)
def test_the_first_parent_is_the_fittest(cls, values, winner):
    individuals, toolbox = [cls(gp.genFull(PSET, 0, 0)) for _ in values], neat_toolbox(PSET)
    for individual, value in zip(individuals, values, strict=True):
        individual.fitness.values = value
    toolbox.speciate(individuals)
    toolbox.share(individuals)
    assert toolbox.selectParents(individuals)[0] is individuals[winner]


def test_operators_name_the_missing_step():
    toolbox, individuals = neat_toolbox(PSET), trees(PSET, 3)
    with pytest.raises(ValueError, match="evaluate it first"):
        toolbox.share(individuals)
    for individual in individuals:
        individual.fitness.values = (1,)
    with pytest.raises(ValueError, match="call speciate first"):
        toolbox.share(individuals)
    toolbox.speciate(individuals)
    with pytest.raises(ValueError, match="call share first"):
        toolbox.selectParents(individuals)


def test_empty_populations():
    toolbox = neat_toolbox(PSET)
    toolbox.speciate([])
    toolbox.share([])
    assert toolbox.selectParents([]) == toolbox.vary([], 0, 1, 0) == toolbox.survive([], []) == []
    with pytest.raises(ValueError, match="no parents"):
        toolbox.vary([], 1, 1, 0)


def test_mixed_crossover_seldom_repeats_a_tree():
    def n_new(crossover):
        toolbox = neat_toolbox(PSET, crossover=crossover)
        parents = toolbox.selectParents(population(1, toolbox))
        return len(set(map(str, toolbox.vary(parents, 300, 1, 0))) - set(map(str, parents)))

    assert n_new("mixed") > 1.2 * max(n_new("neat"), n_new("subtree"))


def test_operators_on_more_node_objects_than_their_tables_hold():
    pset = dn.primitives.koza_set(1)
    texts = (f"add({k}.5, mul(x0, {k}.25))" for k in range(3000))
    individuals = [parse(text, pset) for text in texts]
    for seed, (a, b) in enumerate(zip(individuals[::2], individuals[1::2], strict=True)):
        random.seed(seed)
        expected = plain.subtree_crossover(a, b, plain.Stream())
        random.seed(seed)
        assert list(map(ids, dn.cxSubtree(a, b))) == list(map(ids, expected))


def test_operators_from_several_threads():
    def vary(seed):
        a, b = pickle.loads(pickle.dumps(pairs[seed]))  # with node objects of their own
        size = len(a) + len(b)
        for _ in range(50):
            dn.cxNeat(a, b)
            dn.cxSubtree(a, b, PSET)
        return len(a) + len(b) == size and len(plain.flat(plain.nested(a))) == len(a)

    pairs = [trees(PSET, 2, 3, 6) for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(vary, range(200)))
