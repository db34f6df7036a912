"""Every public name documents its parameters and result, and has an example that runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import matplotlib
import pytest

import deap_neat as dn
from deap_neat import estimators, plots, study

matplotlib.use("agg")
EVALUATORS = dn.BitSlicedEvaluator, dn.WordEvaluator, dn.NumericEvaluator
WITH_EXAMPLES = [
    module.name
    for module in pkgutil.walk_packages(dn.__path__, "deap_neat.")
    if not module.ispkg
    and ">>>" in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("deap_neat")


def public_things():
    for module in dn, dn.problems, dn.primitives, dn.lanes, plots, study, estimators:
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", [name for name in own if not name.startswith("_")]):
            thing = getattr(module, name)
            if (inspect.isroutine(thing) and is_ours(thing)) or (
                inspect.isclass(thing)
                and not issubclass(thing, tuple)
                and "__init__" in vars(thing)
            ):
                yield thing
    for cls in *EVALUATORS, dn.TruthTable:
        methods = inspect.getmembers(cls, inspect.isroutine)
        yield from (method for name, method in methods if not name.startswith("_"))
    yield from (estimators.NeatGPRegressor, estimators.NeatGPClassifier)


@pytest.mark.parametrize(
    "thing", dict.fromkeys(public_things()), ids=lambda thing: thing.__qualname__
)
def test_a_public_name_is_documented(thing):
    text = inspect.getdoc(thing)
    parameters = set(inspect.signature(thing).parameters) - {"self"}
    assert (
        parameters - set(re.findall(r":param (\w+):", text) + re.findall(r"(?m)^(\w+) : ", text))
        == set()
    )
    assert inspect.isclass(thing) or ":return:" in text
    assert ">>>" in text


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name))
    matplotlib.pyplot.close("all")
    assert failed == 0 < attempted


@pytest.mark.parametrize("cls", EVALUATORS)
def test_help_on_an_evaluator_shows_only_what_users_call(cls):
    common = {"evaluate_many", "predict", "predict_many", "case_errors", "explain", "with_cases"}
    common |= {"draw_batch", "work", "threads", "parsimony"}
    own = {
        dn.WordEvaluator: {"from_table", "lane_view"},
        dn.NumericEvaluator: {"scaling", "classify"},
    }
    assert {name for name in dir(cls) if not name.startswith("_")} == common | own.get(cls, set())
