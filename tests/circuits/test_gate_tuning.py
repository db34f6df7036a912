"""tuneGates: its parts against plain oracles, and what it promises."""

import copy
import functools
import itertools
import operator
import random
import tracemalloc

import numba
import numpy as np
import pytest
from deap import gp, tools
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    Bundle,
    Max,
    Min,
    gate_pset,
    if_then_else,
    is_well_typed,
    make_pset,
    neat_toolbox,
    parse,
    seeds,
    trees,
)

import deap_neat as dn
from deap_neat.circuits.gate_search import grammar as grammars
from deap_neat.circuits.gate_search import simulation
from deap_neat.circuits.gate_search.cases import cases_by_output
from deap_neat.circuits.gate_search.workspace import new_workspace
from deap_neat.evaluation.evaluator import scorer_of
from deap_neat.machine.bitvectors import unpack_bits
from deap_neat.trees.packing import unpack
from deap_neat.trees.vocabulary import vocabulary_of

AND, OR, XOR, NOT = (operator.and_, 2), (operator.or_, 2), (operator.xor, 2), (operator.not_, 1)
GATE_SETS = {
    "and or not": [AND, OR, NOT],
    "nand": [(lambda a, b: not (a and b), 2)],
    "and xor": [AND, XOR],
    "if": [(if_then_else, 3)],
    "nor of 4": [(lambda *bits: not any(bits), 4)],
    "choice of 4": [(lambda a, b, *lines: lines[a + 2 * b], 6)],
}


def errors_of(tree, pset, inputs, targets, care=1):
    """By DEAP's own compiler."""
    function = gp.compile(tree, pset)
    outputs = np.array([function(*case) for case in inputs.tolist()], int)
    return int(((outputs != np.ravel(targets)) & np.ravel(care)).sum())


def random_gates(n_inputs):
    """A set of arbitrary gates of up to 8 inputs, perhaps with each kind of constant."""
    gates = []
    for arity in random.choices([1, 2, 2, 3, 4, 8], [3, 5, 5, 4, 2, 0.5], k=random.randint(1, 3)):
        table = {row: random.getrandbits(1) for row in itertools.product((0, 1), repeat=arity)}
        gates.append((lambda *row, table=table: table[row], arity))
    pset = make_pset(n_inputs, *gates)
    if random.getrandbits(1):
        pset.addTerminal(True)
        pset.addTerminal(0, name="low")
        pset.addEphemeralConstant("bit", functools.partial(random.getrandbits, 1))
    return pset


def random_cases(n_inputs, n_cases):
    generator = np.random.default_rng(random.getrandbits(32))
    return generator.integers(2, size=(n_cases, n_inputs))


def multiplexer_cases(address_bits, n_cases):
    inputs = random_cases(address_bits + 2**address_bits, n_cases)
    addresses = inputs[:, :address_bits] @ 2 ** np.arange(address_bits)
    return inputs, inputs[np.arange(n_cases), address_bits + addresses]


def solve(pset, evaluator, **options):
    """A right tree, by a few calls."""
    tree = parse(pset.arguments[0], pset)
    for _ in range(10):
        dn.tuneGates([tree], evaluator, **options)
        if evaluator(tree) == (0,):
            return tree
    raise AssertionError(f"{tree} has {evaluator(tree)[0]} errors")


# The parts


@numba.njit
def find_demand(grammar, symbols, i, cases, tree, values, demand):
    simulation.measure(grammar, symbols, tree)
    return simulation.find_demand(grammar, tree, i, cases, values, demand)


@settings(max_examples=15)
@given(seeds)
def test_a_node_matters_where_flipping_it_flips_the_output(seed):
    random.seed(seed)
    pset = random_gates(5)
    [tree] = trees(pset, 1, 1, 2)
    inputs = random_cases(5, random.choice([1, 70, 200]))
    targets, care = random_cases(2, len(inputs)).T
    scorer = scorer_of(dn.BitSlicedEvaluator(pset, inputs, targets, care=care))
    grammar = grammars.grammar_of(vocabulary_of(pset), 0)
    [cases] = cases_by_output(scorer.cases, 5)
    [symbols] = grammars.symbols_of(scorer.pack([tree]))
    space = new_workspace(grammar, cases, len(tree), np.zeros(1, int))
    tiles = np.zeros((len(space.values), 3), np.int64)
    i = random.randrange(len(tree))

    errors = find_demand(grammar, symbols, i, cases, space.tree, tiles, space.demand)

    def outputs_with(bit):
        forced = copy.deepcopy(tree)
        forced[tree.searchSubtree(i)] = [gp.Terminal(bit, False, object)]
        return np.array([*itertools.starmap(gp.compile(forced, pset), inputs.tolist())])

    matters = (outputs_with(0) != outputs_with(1)) & care
    assert errors == errors_of(tree, pset, inputs, targets, care)
    assert unpack_bits(space.demand.care.view(np.uint64), len(inputs)).tolist() == matters.tolist()


@pytest.mark.parametrize("name", GATE_SETS)
def test_templates_compute_their_tables(name):
    pset = make_pset(3, *GATE_SETS[name])
    vocabulary = vocabulary_of(pset)
    grammar = grammars.grammar_of(vocabulary, 0)
    assert len(grammar.templates) > 20
    for template in grammar.templates:
        body = grammar.bodies[template["start"] :][: template["size"]]
        symbols = np.array([each if each >= 0 else grammar.leaves[~each] for each in body])
        [tree] = unpack(vocabulary, grammars.forest_of(vocabulary, [symbols], 1), list)
        function = gp.compile(tree, pset)
        outputs = [function(row & 1, row >> 1 & 1, row >> 2) for row in range(8)]
        assert outputs == template["outputs"].tolist()
        assert tree.height + 1 == template["height"]


# What it finds


@pytest.mark.parametrize("name", GATE_SETS)
def test_any_complete_enough_gates_make_a_multiplexer(name):
    pset = make_pset(6, *GATE_SETS[name])
    table = dn.problems.multiplexer(2)
    tree = solve(pset, dn.BitSlicedEvaluator(pset, table))
    assert errors_of(tree, pset, table.inputs, table.outputs) == 0


@pytest.mark.parametrize(
    ("function", "n_inputs"),
    [
        (lambda *bits: sum(bits) % 2, 14),  # no part of it is correlated with the whole
        (lambda *bits: all(bits), 10),  # a constant is wrong just once
        (lambda *bits: 3 <= sum(bits) <= 6, 9),
        (lambda *bits: bits[:5] > bits[5:], 10),
    ],
)
def test_functions_without_a_slope(function, n_inputs):
    pset = make_pset(n_inputs, AND, OR, NOT, XOR)
    table = dn.TruthTable.from_function(function, n_inputs)
    tree = solve(pset, dn.BitSlicedEvaluator(pset, table))
    assert errors_of(tree, pset, table.inputs, table.outputs) == 0


def test_rows_that_make_a_whole_table_are_no_sample():
    pset = make_pset(6, AND, OR, NOT)
    inputs = np.array(random.sample(list(itertools.product((0, 1), repeat=6)), 64))
    assert len(solve(pset, dn.BitSlicedEvaluator(pset, inputs, inputs.all(axis=1)))) == 11


def test_the_37_multiplexer_from_random_cases():
    pset = make_pset(37, AND, OR, NOT, (if_then_else, 3))
    evaluator = dn.BitSlicedEvaluator(pset, *multiplexer_cases(5, 2**16))
    tree = solve(pset, evaluator)
    assert errors_of(tree, pset, *multiplexer_cases(5, 20_000)) == 0


def test_more_inputs_than_a_step_looks_at():
    pset = gate_pset(300)
    inputs = random_cases(300, 2000)
    targets = np.where(inputs[:, 299], inputs[:, 63], inputs[:, 190])
    tree = solve(pset, dn.BitSlicedEvaluator(pset, inputs, targets))
    assert str(tree) == "if_then_else(ARG299, ARG63, ARG190)"


def test_a_large_table_is_sampled_in_bounded_memory_and_its_rare_cases_are_found():
    def function(*x):
        return x[25] & x[3] ^ x[11]

    pset = gate_pset(26)
    evaluator = dn.BitSlicedEvaluator(pset, dn.TruthTable.from_bitwise(function, 26))
    solve(gate_pset(2), dn.BitSlicedEvaluator(gate_pset(2), dn.problems.even_parity(2)))  # compiles
    tracemalloc.start()
    tree = solve(pset, evaluator, effort=0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(tree) == 5
    assert peak < 150 * 2**20  # the inputs alone, as columns, would take 208 MiB

    needle = dn.TruthTable.from_bitwise(lambda *x: functools.reduce(operator.and_, x), 22)
    pset = make_pset(22, AND, OR, NOT)
    text = functools.reduce("and_({}, {})".format, [*pset.arguments, "ARG0"])
    tree = parse(text, pset)
    evaluator = dn.BitSlicedEvaluator(pset, needle)
    dn.tuneGates([tree], evaluator, effort=0.05, max_depth=30)
    assert evaluator(tree) == (0,)


def test_a_right_tree_shrinks():
    pset = gate_pset(3)
    tree = parse("or_(and_(ARG0, not_(not_(ARG1))), and_(not_(ARG0), or_(ARG2, ARG0)))", pset)
    evaluator = dn.BitSlicedEvaluator(
        pset, dn.problems.multiplexer(1).inputs, [0, 0, 0, 1, 1, 0, 1, 1]
    )
    assert evaluator(tree) == (0,)
    assert dn.tuneGates([tree], evaluator) == [tree]
    assert str(tree) == "if_then_else(ARG0, ARG1, ARG2)"
    assert dn.tuneGates([tree], evaluator) == []


def test_several_outputs_with_their_own_sets_and_dont_cares():
    def function(a, b, c):
        return a ^ b ^ c, None if a != b else a  # a or b will do for the second

    psets = [make_pset(3, XOR), make_pset(3, AND, NOT)]
    evaluator = dn.BitSlicedEvaluator(psets, dn.TruthTable.from_function(function, 3))
    individual = Bundle(parse("ARG2", pset, gp.PrimitiveTree) for pset in psets)
    dn.tuneGates([individual], evaluator)
    assert evaluator(individual) == (0,)
    assert list(map(len, individual)) == [5, 1]


class Address:
    pass


class Data:
    pass


class Output(Data):
    pass


def test_strong_types():
    pset = gp.PrimitiveSetTyped("MAIN", [Address] * 2 + [Data] * 4, Output)
    pset.addPrimitive(if_then_else, [Address, Data, Data], Output)
    pset.addPrimitive(operator.not_, [Address], Address)
    pset.addPrimitive(operator.xor, [Address, Address], Address)
    for table in dn.problems.multiplexer(2), dn.problems.even_parity(6):
        evaluator = dn.BitSlicedEvaluator(pset, table)
        tree = parse("if_then_else(not_(ARG0), ARG2, ARG2)", pset)
        assert dn.tuneGates([tree], evaluator)
        assert is_well_typed(tree, pset)
    tree = parse("if_then_else(ARG0, ARG2, ARG2)", pset)
    dn.tuneGates([tree], dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(2)))
    assert len(tree) == 10


def test_a_primitive_that_was_withdrawn_is_not_used():
    pset = gate_pset(3)
    pset.primitives[object].remove(pset.mapping["if_then_else"])
    tree = solve(pset, dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(1)))
    assert "if_then_else" not in str(tree)


# What it promises


@settings(max_examples=40)
@given(seeds, st.permutations(["metric", "size", "depth"]), st.integers(1, 3))
def test_it_never_worsens_and_keeps_to_its_limits(seed, objectives, n_objectives):
    random.seed(seed)
    n_inputs = random.randint(1, 7)
    pset = random_gates(n_inputs)
    objectives = [name for k, name in enumerate(objectives) if k < n_objectives or name == "metric"]
    inputs = random.choice([dn.problems.even_parity(n_inputs).inputs, random_cases(n_inputs, 300)])
    targets = inputs[:, 0] ^ inputs[:, -1] & inputs[:, n_inputs // 2]
    targets ^= random_cases(2, len(inputs)).all(axis=1)
    care = random_cases(3, len(inputs)).any(axis=1)
    parsimony = random.choice([0, 0.5])
    evaluator = dn.BitSlicedEvaluator(
        pset, inputs, targets, care=care, objectives=objectives, parsimony=parsimony
    )
    max_depth = random.randint(1, 6)
    max_size = random.randint(1, 40)

    def rank(tree):
        metric = errors_of(tree, pset, inputs, targets, care) + parsimony * len(tree)
        values = {"metric": metric, "size": len(tree), "depth": tree.height}
        return [values[name] for name in (*objectives, "size")]

    before = trees(pset, 4, 0, 2, gp.PrimitiveTree)
    after = copy.deepcopy(before)
    changed = dn.tuneGates(
        after, evaluator, n_best=None, effort=0.2, max_depth=max_depth, max_size=max_size
    )
    for old, new in zip(before, after, strict=True):
        if any(new is each for each in changed):
            assert rank(new) < rank(old)
            assert len(new) <= max(max_size, len(old))
            assert new.height <= max(max_depth - 1, old.height)
        else:
            assert new == old


def test_outputs_share_the_limit_on_size():
    pset = gate_pset(5)
    table = dn.TruthTable.from_function(lambda *bits: [sum(bits) >> k & 1 for k in range(3)], 5)
    individual = Bundle(trees(pset, 3, 0, 0, gp.PrimitiveTree))
    assert dn.tuneGates([individual], dn.BitSlicedEvaluator(pset, table), max_size=20)
    assert sum(map(len, individual)) <= 20


@pytest.mark.parametrize(("noise", "most_nodes"), [(0.02, 30), (0.2, 30), (0.5, 7)])
def test_noise_is_not_fitted(noise, most_nodes):
    pset = gate_pset(11)
    inputs, targets = multiplexer_cases(3, 6000)
    targets ^= np.random.default_rng(0).random(len(targets)) < noise
    evaluator = dn.BitSlicedEvaluator(pset, inputs, targets)
    tree = parse("ARG0", pset)
    for _ in range(5):
        dn.tuneGates([tree], evaluator)
    assert len(tree) <= most_nodes
    if noise < 0.5:
        assert evaluator.with_cases(dn.problems.multiplexer(3))(tree) == (0,)


def test_a_seed_gives_one_result_whatever_the_threads():
    pset = gate_pset(11)
    results = []
    for seed, threads in (1, 1), (1, 3), (2, 1):
        random.seed(0)
        population = trees(pset, 8)
        evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(3), threads=threads)
        random.seed(seed)
        dn.tuneGates(population, evaluator, n_best=4, effort=0.1)
        results.append(list(map(str, population)))
    assert results[0] == results[1] != results[2]


def test_the_best_distinct_individuals_are_tuned_and_lose_their_fitness():
    pset = gate_pset(3)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(1), metric="hits")
    population = [parse(text, pset, Max) for text in ("ARG0", "ARG1", "ARG1", "ARG2")]
    for individual in population:
        individual.fitness.values = evaluator(individual)
    changed = dn.tuneGates(population, evaluator)
    assert [each.fitness.valid for each in population] == [True, False, True, False]
    assert list(map(id, changed)) == [id(population[1]), id(population[3])]
    assert evaluator.evaluate_many(changed) == [(8,), (8,)]
    assert dn.tuneGates([], evaluator) == []


def test_a_tree_far_past_the_limits():
    pset = gate_pset(2)
    tree = Min([pset.mapping["not_"]] * 5000 + [pset.mapping["ARG0"]])
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(2))
    dn.tuneGates([tree], evaluator)
    assert (evaluator(tree), len(tree)) == ((0,), 4)


def test_in_a_run_it_solves_within_the_runs_limits():
    pset = gate_pset(11)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(3))
    toolbox = neat_toolbox(pset, evaluator, max_depth=5)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(len, 40))
    toolbox.register("tuneGates", dn.tuneGates, evaluator=toolbox.evaluate)
    best = tools.HallOfFame(1)
    population, _ = dn.eaNeat(
        trees(pset, 50, 1, 2), toolbox, 0.7, 0.3, 20, None, best, False, target=0
    )
    assert best[0].fitness.values == evaluator(best[0]) == (0,)
    assert all(len(each) <= 40 and each.height < 5 for each in population)


def test_what_is_refused():
    pset = gate_pset(2)
    table = dn.problems.even_parity(2)
    evaluator = dn.BitSlicedEvaluator(pset, table)
    for name in "n_best", "effort", "max_depth", "max_size":
        for value in 0, -1, "2", float("nan"):
            with pytest.raises(ValueError, match=f"{name} must be a positive"):
                dn.tuneGates(trees(pset, 1), evaluator, **{name: value})
    with pytest.raises(ValueError, match="with a BitSlicedEvaluator"):
        dn.tuneGates(trees(pset, 1), lambda individual: (0,))
    helper = gate_pset(2, "HELPER")
    pset.addADF(helper)
    with pytest.raises(ValueError, match="ADFs, and 'HELPER' is one"):
        dn.tuneGates([], dn.BitSlicedEvaluator([pset, helper], table))
