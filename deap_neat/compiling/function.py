"""The public `compile`."""

import numbers
from collections.abc import Sequence
from typing import Any

import numba
from deap import gp

from deap_neat.compiling.scope import NotATree
from deap_neat.compiling.source import compile_program, function_or_value
from deap_neat.trees.vocabulary import Individual, Pset


def compile(expr: Individual, pset: Pset | Sequence[Pset], *, cache: int = 0) -> Any:
    """Compile a tree as `gp.compile` does, for any primitive set, but faster.

    On numbers, the function gives the same bits, types and exceptions as that of `gp.compile`. On
    arrays it broadcasts as numpy does. Primitives that have effects or cannot be compiled are
    called as often and in the same order. The function may be called from several threads, pickled
    with its pset, and passed to a `numba.njit` function that calls it.

    :param expr: A tree. With ADFs, the list of trees that `gp.compileADF` takes.
    :param pset: The primitive set. With ADFs, the list of sets that `gp.compileADF` takes.
    :param cache: A budget in bytes for the results of subtrees on arrays, which all trees of the
        pset share. Giving one declares that the primitives are pure, and that the arrays which the
        trees are called on do not change.
    :return: A function of the pset's arguments. If the pset has none, the tree's value.

    >>> import numpy as np
    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> function = compile(gp.PrimitiveTree.from_string("add(mul(x0, x0), x1)", pset), pset)
    >>> function(3, 1)
    10
    >>> function(np.array([1.0, 2.0]), 0.5)
    array([1.5, 4.5])
    """
    if type(cache) is not int or cache < 0:
        cache = _checked_budget(cache)
    has_adfs = isinstance(pset, (list, tuple))
    psets = list(pset) if has_adfs else [pset]
    exprs = list(expr) if has_adfs else [expr]
    if len(exprs) != len(psets) or not psets:
        raise ValueError(
            f"expected a tree for each of {len(psets)} primitive sets, not {len(exprs)}"
        )
    try:
        # Users turn numba off to debug a simulator, which then takes a plain function.
        program = None if numba.config.DISABLE_JIT else compile_program(exprs, psets, cache)
    except NotATree:
        program = None
    if program is None:
        return gp.compileADF(exprs, psets) if has_adfs else gp.compile(expr, pset)
    return function_or_value(program)


def _checked_budget(cache: Any) -> int:
    is_number = isinstance(cache, numbers.Real) and not isinstance(cache, bool)
    if not (is_number and 0 <= cache < float("inf")):
        raise ValueError(f"cache must be a number of bytes, such as 2**30, not {cache!r}")
    return int(cache)
