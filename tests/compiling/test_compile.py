"""`compile` on every kind of primitive set and tree, and what can be done with its result."""

import copy
import enum
import functools
import gc
import itertools
import math
import operator
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cloudpickle
import numpy as np
import pytest
import written_primitives as written
from deap import base, gp
from hypothesis import given
from support import arithmetic_pset, make_pset, parse, python, seeds, trees, typed_pset
from test_compile_scalars import outcome

import deap_neat as dn
from deap_neat.compiling.entry import CALLS_BEFORE_BYTECODE, CALLS_BEFORE_SPLITTING
from deap_neat.compiling.program import program_of
from deap_neat.compiling.scope import MAX_CHANGES

OFFSET = 1


def shifted(x):
    return x + OFFSET


def test_the_ant_moves_alike():
    moves = []

    def progn(*steps):
        return lambda: [step() for step in steps]

    def if_food_ahead(yes, no):
        return lambda: yes() if len(moves) % 3 else no()

    pset = make_pset(0, (progn, 2), (progn, 3), (if_food_ahead, 2))
    for name in "left", "right", "forward":
        pset.addTerminal(functools.partial(moves.append, name), name=name)
    for tree in trees(pset, 100):
        trails = []
        for compiler in dn.compile, gp.compile:
            moves.clear()
            compiler(tree, pset)()
            trails.append(moves.copy())
        assert trails[0] == trails[1] != []


def test_a_set_without_arguments_gives_a_value():
    pset = gp.PrimitiveSetTyped("MAIN", [], float)
    pset.addPrimitive(operator.truediv, [float, float], float)
    pset.addPrimitive(lambda: 6, [], float, name="six")
    pset.addPrimitive(random.random, [], float)
    for text in "truediv(six(), 4.0)", "2.5", "truediv(1.0, 0.0)", "truediv(random(), random())":
        results = []
        for compiler in dn.compile, gp.compile:
            random.seed(1)
            results.append(outcome(compiler, parse(text, pset), pset))
        assert results[0] == results[1]


def test_strong_types_and_objects_as_values():
    pset = typed_pset()
    pset.addTerminal("it's", str)
    for tree in trees(pset, 200, 1, 4):
        ours, theirs = dn.compile(tree, pset), gp.compile(tree, pset)
        for row in (0.5, 2, "abc"), (Fraction(1, 3), 1j, ""), ([1], [2], "x"):
            assert outcome(ours, *row) == outcome(theirs, *row)


class Colour(enum.Enum):
    RED = 1

    def __repr__(self):
        return "Colour.RED"


@pytest.mark.parametrize(
    "value", [[1], (1, 2), None, "a b", 10**30, -0.0, 1j, math.inf, np.float64(2), Colour.RED, b"x"]
)
def test_a_terminal_means_what_its_text_does(value):
    """So a list is new in each call, and `inf` is an unknown name."""

    def grown(thing, x):
        return thing.__iadd__([x]) if isinstance(thing, list) else thing

    pset = make_pset(1, (grown, 2))
    pset.context["Colour"] = Colour
    pset.addTerminal(value)
    tree = gp.PrimitiveTree([pset.mapping["grown"], *pset.terminals[object][::-1]])
    ours, theirs = dn.compile(tree, pset), gp.compile(tree, pset)
    for x in range(2 * CALLS_BEFORE_BYTECODE):
        assert outcome(ours, x) == outcome(theirs, x)


def test_keywords_and_wrong_calls():
    pset = make_pset(3, (operator.sub, 2))
    pset.renameArguments(ARG0="x", ARG2="größe")
    tree = parse("sub(x, sub(größe, ARG1))", pset)
    ours, theirs = dn.compile(tree, pset), gp.compile(tree, pset)
    for args, keywords in [
        ((1,), {"größe": 2, "ARG1": 8}),
        ((), {"größe": 2.0, "ARG1": np.ones(2), "x": 1}),
        ((1, 2), {}),
        ((1, 2, 3, 4), {}),
        ((1, 2, 3), {"x": 1}),
        ((1, 2), {"y": 1}),
    ]:
        assert outcome(ours, *args, **keywords) == outcome(theirs, *args, **keywords)


def test_text_and_unusual_names():
    pset = make_pset(1, (operator.add, 2))
    pset.addPrimitive(abs, 1, name="-")
    pset.addTerminal(5, name="7")
    assert program_of(dn.compile("add(ARG0,2)", pset))
    assert dn.compile("ARG0 * 2 + add(1, 2)", pset)(4) == 11
    assert dn.compile(parse("-(add(ARG0, 7))", pset), pset)(1) == -8
    assert dn.compile(parse("add(ARG0, 7)", pset), pset)(1) == 8
    stranger = parse("mul(ARG0, ARG0)", make_pset(1, (operator.mul, 2)))
    assert outcome(dn.compile(stranger, pset), 3) == outcome(gp.compile(stranger, pset), 3)


def test_bad_input():
    pset = arithmetic_pset()
    add, x = pset.mapping["add"], pset.mapping["ARG0"]
    for nodes in [], [add, x], [x, x], [x, add, x]:
        with pytest.raises(ValueError, match="malformed"):
            dn.compile(gp.PrimitiveTree(nodes), pset)
    with pytest.raises(TypeError, match="not a DEAP primitive or terminal"):
        dn.compile([add, x, 2], pset)
    with pytest.raises(TypeError, match="primitive set"):
        dn.compile([x], None)
    with pytest.raises(ValueError, match="each of 2 primitive sets"):
        dn.compile([[x]], [pset, pset])


def adf_psets(*extra):
    functions = (operator.add, 2), (operator.mul, 2), (written.if_then_else, 3), *extra
    psets = [make_pset(2, *functions, name=name) for name in ("MAIN", "ADF0", "ADF1")]
    psets[2].addPrimitive(operator.truediv, 2)
    for k, pset in enumerate(psets):
        pset.addEphemeralConstant("c", functools.partial(random.randint, -1, 2))
        for callee in psets[k + 1 :]:
            pset.addADF(callee)
    return psets


@given(seeds)
def test_adfs(seed):
    random.seed(seed)
    psets = adf_psets(*[(math.gamma, 1)] * (seed % 2))
    individuals = [[trees(pset, 1, 1, 2)[0] for pset in psets] for _ in range(5)]
    functions = [dn.compile(individual, psets) for individual in individuals]
    loaded = pickle.loads(pickle.dumps(functions))  # before gp.compileADF spoils the sets
    columns = np.array([[0.5, 3.0], [2.0, 1.0]])
    for individual, ours, copy_ in zip(individuals, functions, loaded, strict=True):
        theirs = gp.compileADF(individual, psets)
        for row in (0.5, 1.5), (0, 2), (1, -3.0):
            assert outcome(ours, *row) == outcome(theirs, *row)
        with np.errstate(all="ignore"):  # fused primitives print no RuntimeWarning
            assert outcome(ours, *columns) == outcome(theirs, *columns)
        assert outcome(copy_, 2, 3) == outcome(theirs, 2, 3)


def test_adfs_that_multiply_to_an_enormous_tree_still_compile():
    psets = [make_pset(1, (operator.add, 2), name=f"F{k}") for k in range(40)]
    for pset, callee in itertools.pairwise(psets):
        pset.addADF(callee)
    texts = [f"F{k + 1}(F{k + 1}(ARG0))" for k in range(39)] + ["add(ARG0, 1)"]
    individual = list(map(parse, texts, psets))
    assert callable(dn.compile(individual, psets))
    assert dn.compile(individual[-11:], psets[-11:])(0) == 2**10


@pytest.mark.parametrize("function", [operator.neg, lambda x: -np.conj(x)])
@pytest.mark.parametrize("cache", [0, 10**6])
def test_trees_deeper_than_python_can_parse(function, cache):
    pset = make_pset(1, (operator.add, 2), (function, 1))
    add, negate, x = *pset.primitives[object], pset.mapping["ARG0"]
    compiled = dn.compile([add, x, negate, negate] * 700 + [x], pset, cache=cache)
    for value in [1, 0.5, Fraction(1, 3)] * CALLS_BEFORE_BYTECODE:
        assert compiled(value) == 701 * value
    with np.errstate(all="ignore"):
        assert compiled(np.ones(3)).tolist() == [701] * 3


def test_a_tree_that_is_called_often_stays_the_same():
    pset = make_pset(2, (operator.add, 2), (written.try_div, 2), (math.gamma, 1), (max, 2))
    for tree in trees(pset, 10, 2, 4):
        ours, theirs = dn.compile(tree, pset), gp.compile(tree, pset)
        for _ in range(CALLS_BEFORE_SPLITTING + 2 * CALLS_BEFORE_BYTECODE):
            row = random.random(), random.randint(0, 2)
            assert outcome(ours, *row) == outcome(theirs, *row)


def test_changes_are_noticed_by_old_and_new_functions(monkeypatch):
    factor = 2

    def scaled(x, extra=0):
        return factor * math.fabs(x) + extra

    pset = make_pset(1, (shifted, 1), (scaled, 1), (operator.add, 2))
    pset.addTerminal(10, name="ten")
    pset.addTerminal(100)
    tree = parse("add(add(shifted(scaled(ARG0)), ten), 100)", pset)

    def set_factor(value):
        nonlocal factor
        factor = value

    changes = [
        lambda k: monkeypatch.setitem(globals(), "OFFSET", k),
        lambda k: pset.context.update(ten=k / 2),
        lambda k: pset.context.update(add=[operator.sub, operator.mul][k % 2]),
        lambda k: monkeypatch.setattr(math, "fabs", lambda x: -k),
        set_factor,
    ]
    for k in range(20):
        for change in changes:
            old = dn.compile(tree, pset)
            before = old(3.0)
            change(k + 3)
            expected = gp.compile(tree, pset)(3.0)
            assert old(3.0) == dn.compile(tree, pset)(3.0) == expected
            assert k or expected != before


def test_operators_in_a_tree_that_is_called_often():
    """Its bytecode has signs for them, until one is replaced."""
    signs = operator.add, operator.sub, operator.mul, operator.truediv
    pset = make_pset(1, *((each, 2) for each in signs), (written.halve, 1))
    for constant in -1, "a", (1, 2), Fraction(1, 2):
        pset.addTerminal(constant)
    population = trees(pset, 60, 1, 3)
    pairs = [(dn.compile(tree, pset), gp.compile(tree, pset)) for tree in population]
    for add in operator.add, max, operator.add:
        pset.context["add"] = add
        for (ours, theirs), x in itertools.product(pairs, range(CALLS_BEFORE_BYTECODE + 2)):
            assert outcome(ours, x) == outcome(theirs, x)


def test_an_operator_that_keeps_being_replaced():
    pset = make_pset(1, (operator.add, 2), (written.halve, 1))
    for add in [operator.add, operator.mul] * MAX_CHANGES:
        pset.context["add"] = add
        function = dn.compile("add(halve(ARG0), 3)", pset)
        assert {function(1) for _ in range(CALLS_BEFORE_BYTECODE + 1)} == {add(1, 3)}
    pset.context["add"] = operator.sub
    assert function(1) == -2


def test_edits_to_trees_sets_and_functions_count_from_the_next_compilation():
    def plus(x, amount=1):
        return x + amount

    pset = make_pset(1, (plus, 1), (operator.mul, 2))
    pset.addTerminal(2)
    pset.addEphemeralConstant("c", lambda: 3.0)
    tree = parse("mul(plus(ARG0), mul(2, 0))", pset)
    tree[-1] = pset.mapping["c"]()
    old = dn.compile(tree, pset)
    tree[-1].value = 5
    tree[-2].value = 7
    assert (old(0), pickle.loads(cloudpickle.dumps(old))(0), dn.compile(tree, pset)(0)) == (
        6,
        6,
        35,
    )
    plus.__defaults__ = (2,)
    pset.renameArguments(ARG0="x")
    assert dn.compile(tree, pset)(x=0) == 70
    pset.addPrimitive(operator.neg, 1)
    assert dn.compile("neg(x)", pset)(1) == -1


def test_pickles_and_copies():
    pset = arithmetic_pset()
    toolbox = base.Toolbox()
    toolbox.register("compile", dn.compile, pset=pset)
    for tree in trees(pset, 20):
        function = toolbox.compile(expr=tree)
        copies = [pickle.loads(each.dumps(function)) for each in (pickle, cloudpickle)]
        copies += [copy.deepcopy(function), toolbox.compile(pickle.loads(pickle.dumps(tree)))]
        assert {each(0.3, 2) for each in copies} == {gp.compile(tree, pset)(0.3, 2)}


@pytest.mark.processes
def test_a_pickle_opens_in_another_process(tmp_path):
    function = dn.compile("add(mul(x0, x0), sin(0.0))", dn.primitives.koza_set(1))
    (tmp_path / "tree").write_bytes(pickle.dumps(function))
    script = "import pickle; print(pickle.load(open('tree', 'rb'))(3))"
    assert python("-c", script, cwd=tmp_path).stdout == "9.0\n"


def test_threads_share_new_functions():
    pset = make_pset(2, (operator.add, 2), (written.try_div, 2), (written.halve, 1), (max, 2))
    population = trees(pset, 30, 2, 4)
    rows = [(random.uniform(-9, 9), random.randint(0, 3)) for _ in range(600)]

    def run(function):
        return [function(*row) for row in rows]

    functions = [function for tree in population for function in [dn.compile(tree, pset)] * 4]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(run, functions))
    finally:
        sys.setswitchinterval(interval)
    assert results == [each for tree in population for each in [run(gp.compile(tree, pset))] * 4]


def test_no_reference_is_leaked_or_lost():
    def fails(a, b):
        raise KeyError

    thing, array, number = object(), np.ones(3), 1e100
    pset = make_pset(2, (written.if_then_else, 3), (fails, 2), (operator.add, 2), (operator.lt, 2))
    texts = ["if_then_else(1, ARG0, ARG1)", "add(ARG0, fails(ARG0, ARG1))", "lt(ARG0, ARG1)"]
    texts += ["add(add(ARG0, 1), ARG1)", "ARG0"]

    def counts():
        for text in texts:
            function = dn.compile(text, pset)
            for value in [thing, array, number, np.float64(1)] * CALLS_BEFORE_BYTECODE:
                with np.errstate(all="ignore"):
                    outcome(function, value, ARG1=value)
        gc.collect()
        return list(map(sys.getrefcount, (thing, array, number, fails, np.False_, NotImplemented)))

    assert counts() == counts()
