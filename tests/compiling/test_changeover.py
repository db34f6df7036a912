"""The assembled plain route, and when trees change over from it to the scalar machine."""

import operator
import traceback

import pytest
from deap import gp
from support import make_pset

import deap_neat as dn
from deap_neat.compiling import changeover as policy
from deap_neat.kernels import helpers
from deap_neat.native.scalar_calls import _Call

PSET = make_pset(2, (operator.add, 2), (operator.truediv, 2))
TEXT = "add(" * 50 + "ARG0" + ", ARG1)" * 50


@pytest.fixture(autouse=True)
def started(monkeypatch, on_the_scalar_machine):
    """As in a new process. Gives the helpers that have been asked for."""
    for name, value in vars(policy.Changeover()).items():
        monkeypatch.setattr(policy.changeover, name, value)
    parts = []
    monkeypatch.setattr(helpers, "start", lambda part, outlives: parts.append(part))
    monkeypatch.setattr(helpers, "has_filled", lambda part: True)
    return parts


def run_trees(n_trees, n_calls):
    tree = gp.PrimitiveTree.from_string(TEXT, PSET)
    for _ in range(n_trees):
        function = dn.compile(tree, PSET)
        assert [function(k, 0.5) for k in range(n_calls)] == [k + 25 for k in range(n_calls)]
    return isinstance(function.func, _Call)


def test_trees_that_are_seldom_called_stay_plain():
    assert not run_trees(3000, 5)


def test_a_run_of_many_calls_changes_over_early():
    assert run_trees(40, 1000)


def test_the_nodes_of_adfs_count():
    adf = make_pset(2, (operator.add, 2), name="ADF0")
    main = make_pset(2)
    main.addADF(adf)
    for _ in range(40):
        function = dn.compileADF(["ADF0(ARG0, ARG1)", TEXT], [main, adf])
        assert sum(function(0, 1) for _ in range(1000)) == 50_000
    assert isinstance(function.func, _Call)


def test_one_function_changes_over_once_it_has_been_called_enough(monkeypatch):
    monkeypatch.setattr(policy, "_LOADING", 0.005)
    assert run_trees(1, 10_000)


def test_an_empty_cache_is_filled_by_a_helper_while_the_run_goes_on(monkeypatch, started):
    monkeypatch.setattr(helpers, "has_filled", lambda part: False)
    monkeypatch.setattr(policy, "_BETWEEN_LOOKS", 0)
    assert not run_trees(40, 1000)
    assert set(started) == {"compile"}
    monkeypatch.setattr(policy, "_COMPILING", 0.001)  # as if the helper had failed, long ago
    assert run_trees(40, 1000)


def test_a_function_keeps_its_meaning_if_the_pset_has_changed_by_the_changeover():
    pset = make_pset(2, (operator.sub, 2))
    function = dn.compile("sub(ARG0, ARG1)", pset)
    pset.arguments.reverse()
    policy.changeover.is_made = True
    assert [function(5, 1), function(5, 1)] == [4, 4]


def test_more_names_constants_and_operands_than_a_byte_can_number():
    n = 300
    pset = make_pset(n, (lambda *values: values, 3 * n))
    pset.context.update({f"name{k}": -k for k in range(n)})
    text = "f0(" + ", ".join(f"ARG{k}, {k}.5, name{k}" for k in range(n)) + ")"
    assert dn.compile(text, pset)(*range(n)) == gp.compile(text, pset)(*range(n))


def test_an_error_has_gp_compiles_traceback():
    def frame_of(compile):
        with pytest.raises(ZeroDivisionError) as caught:
            compile(f"truediv({TEXT}, ARG1)", PSET)(1, 0)
        frame = traceback.extract_tb(caught.tb)[-1]
        return frame.filename, frame.name, frame.lineno

    assert frame_of(dn.compile) == frame_of(gp.compile)
