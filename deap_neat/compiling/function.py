"""The public `compile`, `compileADF` and `explain`."""

import numbers
from collections.abc import Sequence
from typing import Any

from deap_neat.compiling.changeover import changeover
from deap_neat.compiling.compiled_tree import function_or_value
from deap_neat.compiling.scope import scope_of
from deap_neat.trees.deap_types import Individual, Pset


def compile(
    expr: Individual, pset: Pset = None, *, cache: int = 0, psets: Sequence[Pset] | None = None
) -> Any:
    """Compile a tree as `gp.compile` does, for any primitive set, but faster.

    The function gives the same bits, types and exceptions as that of `gp.compile`, on numbers and
    on arrays. Primitives that have effects or cannot be compiled are called as often and in the
    same order. The function may be called from several threads, pickled with its pset, and passed
    to a `numba.njit` function that calls it.

    :param expr: A tree. With ADFs, the list of trees that `gp.compileADF` takes.
    :param pset: The primitive set. With ADFs, the list of sets that `gp.compileADF` takes.
    :param cache: A budget in bytes for the results of subtrees on arrays, which all trees of the
        pset share. Giving one declares that the primitives are pure, and that the arrays which the
        trees are called on do not change.
    :param psets: In the place of `pset`, for a toolbox that registered `gp.compileADF`.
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
    if (pset is None) == (psets is None):
        raise TypeError("compile takes either a pset, or a list of psets")
    if psets is not None or isinstance(pset, list | tuple):
        return compileADF(expr, pset if psets is None else psets, cache=cache)
    return function_or_value([expr], [pset], _checked_budget(cache))


def compileADF(expr: Sequence[Individual], psets: Sequence[Pset], *, cache: int = 0) -> Any:
    """Compile a tree and its ADFs as `gp.compileADF` does, but faster. See `compile`.

    :param expr: The main tree, and then its ADFs. A tree may call those that come after it.
    :param psets: The primitive set of each tree.
    :param cache: As for `compile`.
    :return: A function of the first pset's arguments. If that has none, the tree's value.

    >>> import deap_neat as dn
    >>> square = dn.primitives.function_set(1, ["mul"])
    >>> square.name = "square"
    >>> main = dn.primitives.function_set(1, ["add"])
    >>> main.addADF(square)
    >>> compileADF(["add(square(x0), 1)", "mul(x0, x0)"], [main, square])(3)
    10
    """
    exprs = list(expr)
    psets = list(psets)
    if len(exprs) != len(psets) or not psets:
        raise ValueError(
            f"expected a tree for each of {len(psets)} primitive sets, not {len(exprs)}"
        )
    return function_or_value(exprs, psets, _checked_budget(cache))


def explain(pset: Pset) -> str:
    """Say how each primitive runs under `compile`, when a tree is called on numbers.

    A tree runs without Python if all its primitives are compiled. On arrays and other objects, the
    primitives are always called.

    :param pset: The primitive set, or the list of sets that `compileADF` takes.
    :return: A line for each primitive, with the reason if it is called in Python.

    >>> import deap_neat as dn
    >>> pset = dn.primitives.function_set(1, ["add"])
    >>> pset.addPrimitive(print, 1)
    >>> print(explain(pset))
    add: compiled
    print: called in Python, because it uses print
    """
    psets = list(pset) if isinstance(pset, list | tuple) else [pset]
    lines = []
    for position, each in enumerate(psets):
        scope = scope_of(each, changeover.scope_class(needs_machine=True))
        adfs = [later.name for later in psets[position + 1 :]]
        for primitive in (node for group in each.primitives.values() for node in group):
            node = scope.call(primitive.name, primitive.arity)
            way = "compiled" if node.step else f"called in Python, because {node.template}"
            lines.append(f"{node.text}: {'ADF, inlined' if node.text in adfs else way}")
    return "\n".join(dict.fromkeys(lines))


def _checked_budget(cache: Any) -> int:
    if type(cache) is int and cache >= 0:
        return cache
    is_number = isinstance(cache, numbers.Real) and not isinstance(cache, bool)
    if not (is_number and 0 <= cache < float("inf")):
        raise ValueError(f"cache must be a number of bytes, such as 2**30, not {cache!r}")
    return int(cache)
