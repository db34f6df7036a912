"""`compile` on every kind of primitive set and tree, and what can be done with its result."""

import copy
import enum
import functools
import gc
import importlib.util
import inspect
import itertools
import math
import operator
import pickle
import random
import sys
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cloudpickle
import numpy as np
import pytest
import written_primitives as written
from deap import base, gp
from hypothesis import given
from scipy.optimize import curve_fit
from support import arithmetic_pset, make_pset, parse, python, seeds, trees, typed_pset
from test_compile_scalars import able_to_warn, by_machine, outcome

import deap_neat as dn
from deap_neat.compiling.changeover import changeover
from deap_neat.compiling.machine_scope import MAX_CHANGES

N_CALLS = 3  # a function may take another route after its first call
pytestmark = pytest.mark.usefixtures("either_route")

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
    for x in range(2 * N_CALLS):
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
    assert by_machine(dn.compile("add(ARG0,2)", pset), 1) == 3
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
        dn.compile([x], "MAIN")
    with pytest.raises(TypeError, match="either a pset, or a list"):
        dn.compile([x])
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
    psets = list(map(able_to_warn, psets))
    individuals = [[trees(pset, 1, 1, 2)[0] for pset in psets] for _ in range(5)]
    functions = [dn.compileADF(individual, psets) for individual in individuals]
    loaded = pickle.loads(pickle.dumps(functions))  # before gp.compileADF spoils the sets
    columns = np.array([[0.5, 3.0], [2.0, 1.0]])
    for individual, ours, copy_ in zip(individuals, functions, loaded, strict=True):
        theirs = gp.compileADF(individual, psets)
        for row in (0.5, 1.5), (0, 2), (1, -3.0):
            assert outcome(ours, *row) == outcome(theirs, *row)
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
    for value in [1, 0.5, Fraction(1, 3)] * N_CALLS:
        assert compiled(value) == 701 * value
    with np.errstate(all="ignore"):
        assert compiled(np.ones(3)).tolist() == [701] * 3


def test_a_tree_that_is_called_often_stays_the_same():
    pset = make_pset(2, (operator.add, 2), (written.try_div, 2), (math.gamma, 1), (max, 2))
    for tree in trees(pset, 10, 2, 4):
        ours, theirs = dn.compile(tree, pset), gp.compile(tree, pset)
        for _ in range(2 * N_CALLS):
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
    signs = operator.add, operator.sub, operator.mul, operator.truediv
    pset = make_pset(1, *((each, 2) for each in signs), (written.halve, 1))
    for constant in -1, "a", (1, 2), Fraction(1, 2):
        pset.addTerminal(constant)
    population = trees(pset, 60, 1, 3)
    pairs = [(dn.compile(tree, pset), gp.compile(tree, pset)) for tree in population]
    for add in operator.add, max, operator.add:
        pset.context["add"] = add
        for (ours, theirs), x in itertools.product(pairs, range(N_CALLS + 2)):
            assert outcome(ours, x) == outcome(theirs, x)


def test_an_operator_that_keeps_being_replaced():
    pset = make_pset(1, (operator.add, 2), (written.halve, 1))
    for add in [operator.add, operator.mul] * MAX_CHANGES:
        pset.context["add"] = add
        function = dn.compile("add(halve(ARG0), 3)", pset)
        assert {function(1) for _ in range(N_CALLS + 1)} == {add(1, 3)}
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
            for value in [thing, array, number, np.float64(1)] * N_CALLS:
                with np.errstate(all="ignore"):
                    outcome(function, value, ARG1=value)
        gc.collect()
        return list(map(sys.getrefcount, (thing, array, number, fails, np.False_, NotImplemented)))

    assert counts() == counts()


RESULTS = [0.5, 2**40, np.float64(0.5), np.float32(0.5), np.int64(2**40)]


@pytest.mark.parametrize("text", ["add(ARG0, ARG0)", "where(ARG0, ARG0, ARG0)", "conjugate(ARG0)"])
@pytest.mark.parametrize("value", RESULTS, ids=repr)
def test_a_result_has_one_reference_and_its_class_no_more(text, value):
    pset = make_pset(1, (operator.add, 2), (np.where, 3), (np.conj, 1))
    ours, theirs = dn.compile(text, pset), gp.compile(text, pset)

    def counts(function):
        results = [function(value) for _ in range(2 * N_CALLS)]
        own = {sys.getrefcount(result) for result in results}
        del results
        return own, sys.getrefcount(value), sys.getrefcount(type(value))

    counts(ours)
    assert counts(ours) == counts(theirs)


def test_calls_that_raise_keep_no_reference():
    pset = make_pset(2, (operator.truediv, 2))
    function = dn.compile("truediv(ARG0, ARG1)", pset)
    number, zero = float("1.5"), float("0")
    assert by_machine(function, number, number) == 1
    calls = [((number, zero), {}), ((number,), {"ARG1": zero}), ((number,), {"y": zero})]
    calls += [((number, zero, zero), {}), ((number, "text"), {})]

    def counts():
        for args, keywords in calls * 20:
            assert issubclass(outcome(function, *args, **keywords)[0], Exception)
        gc.collect()
        return sys.getrefcount(number), sys.getrefcount(zero), sys.getrefcount(function)

    assert counts() == counts()


def test_it_has_what_a_function_has():
    pset = make_pset(2, (operator.mul, 2))
    pset.renameArguments(ARG1="slope")
    ours, theirs = (each("mul(ARG0, slope)", pset) for each in (dn.compile, gp.compile))
    assert inspect.signature(ours) == inspect.signature(theirs)
    assert ours.__code__.co_argcount == 2 and ours.__code__.co_varnames == ("ARG0", "slope")
    assert ours.__name__ == theirs.__name__
    assert ours(0, 1) == 0
    x = np.arange(5.0)
    y = 3 * x + [0, 0.1, 0, 0, 0]
    assert curve_fit(ours, x, y)[0] == curve_fit(theirs, x, y)[0]

    class Three(int):
        times = ours

    assert Three(3).times(2) == Three.times(3, 2) == 6
    assert by_machine(ours, 2, 3) == ours.__call__(2, slope=3) == 6
    ours.label = "kept"
    assert (ours(2, 4), ours.label, pickle.loads(pickle.dumps(ours)).label) == (8, "kept", "kept")
    toolbox = base.Toolbox()
    toolbox.register("twice", ours, 2)
    assert toolbox.twice(5) == pickle.loads(pickle.dumps(toolbox.twice))(5) == 10


def test_deaps_adf_example_needs_only_another_function():
    psets = adf_psets()
    for compiler in gp.compileADF, dn.compileADF, dn.compile:
        toolbox = base.Toolbox()
        toolbox.register("compile", compiler, psets=psets)
        texts = "add(ADF0(ARG0, ARG0), 1)", "mul(ARG0, ARG1)", "ARG0"
        assert toolbox.compile(list(map(parse, texts, psets)))(3, 0) == 10


def test_a_projects_own_copy_of_deap_and_other_look_alikes():
    spec = importlib.util.spec_from_file_location("deap.own_gp", gp.__file__)
    own = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(own)
    pset = own.PrimitiveSet("MAIN", 2)
    pset.addPrimitive(operator.sub, 2)
    pset.addTerminal(-1.5)
    bare = types.SimpleNamespace(context=pset.context, arguments=pset.arguments)
    for _ in range(20):
        nodes = own.genFull(pset, 0, 3)
        expected = gp.compile(own.PrimitiveTree(nodes), pset)(1, 2.5)
        for tree, its_set in itertools.product((own.PrimitiveTree, gp.PrimitiveTree), (pset, bare)):
            assert by_machine(dn.compile(tree(nodes), its_set), 1, 2.5) == expected


def test_own_texts_of_trees_and_nodes():
    class Doubled(gp.PrimitiveTree):
        def __str__(self):
            return f"mul(2, {super().__str__()})"

    pset = make_pset(2, (operator.sub, 2), (operator.mul, 2))
    assert by_machine(dn.compile(parse("sub(ARG0, 1)", pset, Doubled), pset), 4, 0) == 6
    tree = parse("mul(sub(ARG0, ARG1), 2)", pset)
    for seq in "sub({1}, {0})", "({0} ** {1})", "sub(*[{0}, {1}])", "(z := {0}) * z * {1}":
        pset.mapping["sub"].seq = seq
        assert outcome(dn.compile(tree, pset), 3, 2) == outcome(gp.compile(tree, pset), 3, 2)


def test_explain():
    def noisy(x):
        return x + random.random()

    psets = adf_psets((noisy, 1))
    lines = dn.explain(psets).splitlines()
    assert {"add: compiled", "truediv: compiled", "ADF0: ADF, inlined"} < set(lines)
    assert "noisy: called in Python, because it uses random" in lines


def test_a_primitive_that_calls_its_own_tree_goes_as_deep_as_under_deap():
    def recurse(n):
        return program(n) if n > 0 else 0

    pset = make_pset(1, (operator.add, 2), (operator.sub, 2), (recurse, 1))
    depth = (sys.getrecursionlimit() - len(inspect.stack(0))) // 2 - 50
    for compiler in gp.compile, dn.compile:
        program = compiler("add(ARG0, recurse(sub(ARG0, 1)))", pset)
        assert program(depth) == depth * (depth + 1) // 2
        program = compiler("add(1, recurse(ARG0))", pset)
        with pytest.raises(RecursionError):
            program(1)


@pytest.mark.processes
def test_a_call_after_the_modules_have_gone_does_not_crash():
    script = f"""
import os, sys, numpy, deap_neat as dn
from deap_neat.compiling.changeover import changeover
changeover.is_made = {changeover.is_made}
class Report:
    def __init__(self):
        self.function = dn.compile("add(mul(x0, x0), 1)", dn.primitives.koza_set(1))
        self.array = numpy.ones(1)
        self.function(1.0)
    def __del__(self, write=os.write):
        write(1, b"%d" % self.function(3.0))
        self.function(self.array)
sys.report = Report()
"""
    assert python("-c", script).stdout == "10"


@pytest.mark.parametrize(
    "use",
    [
        lambda tree, pset: dn.compile(tree, pset)(1.0),
        lambda tree, pset: dn.compile(tree, pset, cache=10**6)(np.ones(1)),
        lambda tree, pset: dn.NumericEvaluator(pset, [1.0], [1.0])(tree),
        lambda tree, pset: dn.mutSubtree(dn.cxSubtree(tree, copy.copy(tree), pset)[0], pset),
        lambda tree, pset: dn.simplify(tree, pset),
    ],
)
def test_a_set_that_holds_a_bound_method_is_freed(use):
    class Model:
        def __init__(self):
            self.pset = make_pset(1, (operator.add, 2), (self.div, 2))
            use(parse("div(add(ARG0, 1), 2)", self.pset), self.pset)

        def div(self, a, b):
            return a / b

    reference = weakref.ref(Model())
    gc.collect()
    assert reference() is None


def test_a_set_pickles_and_copies_as_before_it_was_used():
    pset = dn.primitives.koza_set(1)
    assert by_machine(dn.compile("add(x0, 1)", pset), 1) == 2
    for twin in pickle.loads(pickle.dumps(pset)), copy.deepcopy(pset), copy.copy(pset):
        twin.context = twin.context | {"add": operator.sub}
        assert by_machine(dn.compile("add(x0, 1)", twin), 1) == 0


def test_edits_in_place_are_noticed_by_old_functions():
    def scaled(x, factor=2, *, extra=0):
        return x * factor + extra

    partial = functools.partial(scaled)
    pset = make_pset(1, (partial, 1), (operator.neg, 1))
    edits = [
        lambda: setattr(scaled, "__defaults__", (3,)),
        lambda: scaled.__kwdefaults__.update(extra=1),
        lambda: partial.keywords.update(factor=7),
        lambda: partial.keywords.update(factor=8),
        lambda: setattr(scaled, "__kwdefaults__", {"extra": 5}),
        lambda: setattr(scaled, "__code__", (lambda x, factor, *, extra: x - factor).__code__),
    ]
    for edit in edits:
        old = dn.compile("neg(f0(ARG0))", pset)
        before = by_machine(old, 1)
        edit()
        assert old(1) == gp.compile("neg(f0(ARG0))", pset)(1) != before


@pytest.mark.processes
def test_on_an_unknown_python_it_calls_the_primitives_and_the_rest_refuses():
    script = """
import sysconfig
sysconfig.get_config_vars()["Py_GIL_DISABLED"] = 1
import deap_neat as dn
pset = dn.primitives.function_set(1, ["add"])
print(dn.compile("add(x0, 1)", pset)(2), dn.explain(pset))
dn.NumericEvaluator(pset, [1], [1])(dn.genNeat(pset))
"""
    done = python("-c", script, check=False)
    assert done.stdout.startswith("3 add: called in Python, because this Python is not known")
    assert "RuntimeError: deap_neat cannot read trees on this Python" in done.stderr
    assert "free-threaded" in done.stderr
