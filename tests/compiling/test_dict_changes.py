"""A compiled tree sees every change to a dict that it reads, however Python makes it."""

import functools

import pytest
from support import make_pset

import deap_neat as dn
from deap_neat.native import dict_changes

GAIN = 0.0


def _shifted(x, key):
    return x + GAIN + key


shifted = functools.partial(_shifted, key=0.0)
TABLE = shifted.keywords


def set_global(value):
    global GAIN
    GAIN = value


def set_item(value):
    TABLE["key"] = value


def refill(value):
    TABLE.clear()
    TABLE.update(key=value)


@pytest.mark.parametrize("has_watcher", [True, False])
@pytest.mark.parametrize("assign", [set_global, set_item, refill])
def test_a_change_is_seen_also_once_python_has_specialised_it(assign, has_watcher, monkeypatch):
    if not has_watcher:
        monkeypatch.setattr(dict_changes, "_watcher", lambda: None)
    pset = make_pset(1, (shifted, 1))
    assert dn.explain(pset) == "f0: compiled"
    zero = 0.0
    assign(zero)
    function = dn.compile("f0(ARG0)", pset)
    for _ in range(300):
        assert (function(1.0), function(2.0)) == (1, 2)
        assign(5.0)
        assert function(1.0) == 6
        assign(zero)
