"""The state that a function finds on a worker."""

import json
import random

import numba
import numpy as np
import pytest
from launching import SCRIPTS
from support import python

import deap_neat as dn
from deap_neat.distributed.array_views import views_among
from deap_neat.distributed.code_names import names_in
from deap_neat.distributed.reachable_state import Survey


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return json.loads(python(SCRIPTS / "what_travels.py", tmp_path_factory.mktemp("data")).stdout)


@pytest.mark.processes
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("settings", ["0.666", 3000]),
        ("reflection", [106, 108, 110, 100, 100]),
        ("caches", [[[1, 1], [2, 2]], ["a", "b"], True, {"filled": "on import"}]),
        ("views", [[[0, 2, 0], [0, 1, 0]], [0, 2, 0], False]),
        ("compiled", [[200, 111], [400, 222], [222]]),
        ("handles", [[1, 2, 3, 1], [0, 1]]),
        ("executor", [5, 5]),
    ],
)
def test_a_worker_computes_with_the_origins_state(outcomes, case, expected):
    assert outcomes[case] == expected


@pytest.mark.processes
@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("lock in eval", "`LOCK` (a lock) cannot be sent"),
        ("iterator in eval", "`NUMBERS` (an iterator) cannot be sent"),
        ("executor", "`TOOLS['executor']` (a ThreadPoolExecutor) cannot be sent"),
        ("lock", "inside the function that uses it, or at the top level of a module of your own"),
        ("frozen global", "`simulation.GAIN` has changed since numba compiled `gain`"),
    ],
)
def test_state_that_cannot_travel_is_refused_by_name(outcomes, case, message):
    assert outcomes["refusals"][case].startswith("TypeError")
    assert message in outcomes["refusals"][case]


@pytest.mark.processes
def test_compiled_code_on_a_worker_follows_the_origins_seed(outcomes):
    first, again, other = outcomes["compiled_draws"]
    assert first == again != other


def test_numbas_generators_are_seeded_for_each_item():
    compiled = numba.njit(lambda: (random.random(), np.random.random()))

    def draws(seed):
        random.seed(seed)
        np.random.seed(seed)
        maps = [dn.scoop_map(lambda _: (*compiled(), np.random.rand()), range(4)) for _ in range(2)]
        return np.ravel(maps).tolist()

    assert draws(1) == draws(1)
    assert len(set(draws(1) + draws(2))) == 48


def test_the_packages_own_kernels_bring_no_generators():
    X = np.arange(3.0)
    assert Survey(dn.NumericEvaluator(dn.primitives.koza_set(1), X, X)).generators == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("eval(text)", True),
        ("eval(text.replace(a, b))", True),
        ("eval(text, None, names)", True),
        ("eval(text, locals=names)", True),
        ("map(eval, texts)", True),
        ("lambda: globals()[name]", True),
        ("eval(str(tree), context, {})", False),
        ("model.eval()", False),
    ],
)
def test_all_globals_travel_only_if_code_can_read_them(source, expected):
    assert names_in(compile(source, "", "eval")).reads_any_global is expected


def test_arrays_without_common_elements_travel_apart():
    table = np.zeros((4, 100))
    assert views_among([table[:, 0], table[:, 1], np.zeros(3)]) == {}
    assert views_among(list(table)) == {}
