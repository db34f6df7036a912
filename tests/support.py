"""Primitive sets, individuals and toolboxes for the tests."""

import functools
import operator
import random
import subprocess
import sys
from pathlib import Path

from deap import base, creator, gp
from hypothesis import strategies as st

import deap_neat as dn

ROOT = Path(__file__).parents[1]
seeds = st.integers(0, 2**32)

for name, weights in {"Min": (-1.0,), "Max": (1.0,), "Two": (1.0, -1.0)}.items():
    creator.create(f"Fitness{name}", base.Fitness, weights=weights)
    creator.create(name, gp.PrimitiveTree, fitness=getattr(creator, f"Fitness{name}"))
creator.create("Bundle", list, fitness=creator.FitnessMin)
Min, Max, Two, Bundle = creator.Min, creator.Max, creator.Two, creator.Bundle


def if_then_else(condition, yes, no):
    return yes if condition else no


def make_pset(n_inputs, *functions, name="MAIN"):
    """`functions` are (callable, arity) pairs."""
    pset = gp.PrimitiveSet(name, n_inputs)
    for k, (function, arity) in enumerate(functions):
        label = getattr(function, "__name__", "")
        is_usable = label.isidentifier() and label not in pset.context
        pset.addPrimitive(function, arity, name=label if is_usable else f"f{k}")
    return pset


def gate_pset(n_inputs, name="MAIN"):
    gates = (operator.and_, 2), (operator.or_, 2), (operator.xor, 2), (operator.not_, 1)
    return make_pset(n_inputs, *gates, (if_then_else, 3), name=name)


def arithmetic_pset(n_inputs=2):
    pset = make_pset(n_inputs, (operator.add, 2), (operator.mul, 2), (operator.neg, 1))
    pset.addEphemeralConstant("uniform", functools.partial(uniform, -1, 1))
    return pset


def uniform(low, high):
    return random.uniform(low, high)


def typed_pset():
    pset = gp.PrimitiveSetTyped("TYPED", [float, float, str], bool)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.and_, [bool, bool], bool)
    pset.addPrimitive(operator.add, [float, float], float)
    pset.addPrimitive(if_then_else, [bool, float, float], float)
    pset.addPrimitive(len, [str], float)
    pset.addPrimitive(operator.concat, [str, str], str)
    pset.addTerminal(True, bool)
    pset.addEphemeralConstant("number", random.random, float)
    return pset


def is_well_typed(tree, pset):
    expected = [pset.ret]
    for node in tree:
        if not issubclass(node.ret, expected.pop()):
            return False
        expected.extend(reversed(getattr(node, "args", ())))
    return not expected


def trees(pset, n, low=0, high=4, cls=Min):
    return [cls(gp.genHalfAndHalf(pset, low, high)) for _ in range(n)]


def parse(text, pset, cls=Min):
    return cls(gp.PrimitiveTree.from_string(text, pset))


def neat_toolbox(pset, evaluate=None, **options):
    toolbox = base.Toolbox()
    dn.register(toolbox, pset, **options)
    if evaluate:
        toolbox.register("evaluate", evaluate)
        toolbox.register("map", dn.batch_map)
    return toolbox


def evolve(toolbox, population, ngen=10, **options):
    return dn.eaNeat(population, toolbox, 0.7, 0.3, ngen, verbose=False, **options)


def python(*arguments, check=True, timeout=300, **options):
    """Run a new interpreter, and return the finished process."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def run_source(source, X):
    exec(source, namespace := {})
    return namespace["formula"](X)
