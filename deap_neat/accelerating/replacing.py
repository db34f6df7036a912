"""Putting faster equals in the place of a toolbox's functions."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

from deap import gp, tools

from deap_neat.accelerating import cloning, selection
from deap_neat.compiling.compiled_tree import CompiledTree
from deap_neat.compiling.function import compile, compileADF

Function = Callable[..., Any]

#: What every wrapper of `gp.staticLimit` runs. On a worker, a wrapper has an equal copy.
LIMIT_CODE = gp.staticLimit(len, 0)(len).__code__


def _barest(result: Any) -> Any:
    return result.barest() if type(result) is CompiledTree else result


def _compile(expr: Any, pset: Any) -> Any:
    return _barest(compile(expr, pset))


def _compile_adf(expr: Any, psets: Any) -> Any:
    return _barest(compileADF(expr, psets))


#: By each function that is replaced: its name, and its equal.
_EQUALS: dict[Function, tuple[str, Function]] = {
    copy.deepcopy: ("copy.deepcopy", cloning.clone),
    gp.compile: ("gp.compile", _compile),
    gp.compileADF: ("gp.compileADF", _compile_adf),
    tools.selTournament: ("tools.selTournament", selection.tournaments),
    tools.selLexicase: ("tools.selLexicase", selection.lexicase),
    tools.selEpsilonLexicase: ("tools.selEpsilonLexicase", selection.epsilon_lexicase),
    tools.selAutomaticEpsilonLexicase: (
        "tools.selAutomaticEpsilonLexicase",
        selection.automatic_epsilon_lexicase,
    ),
    tools.selNSGA2: ("tools.selNSGA2", selection.nsga2),
}


class Faster(functools.partial[Any]):
    """An equal of one of DEAP's functions. neat-GP's operators go by the `original`."""

    __slots__ = ("original",)
    original: Function

    @classmethod
    def of(cls, original: Function, equal: Function) -> Faster:
        faster = cls(equal)
        faster.original = original
        vars(faster).update(__name__=original.__name__, __doc__=original.__doc__)
        return faster

    def __reduce__(self) -> tuple[Any, ...]:
        return _faster_or_same, (self.original,)


def original_of(function: Any) -> Any:
    """The function that this one has replaced, or else itself."""
    return function.original if isinstance(function, Faster) else function


def _equal_of(function: Function) -> tuple[str, Function] | None:
    """The name of what a function is, and its equal; None if it is not known."""
    if not inspect.isfunction(function):
        return None
    if function.__code__ != LIMIT_CODE:
        return _EQUALS.get(function)
    cells = inspect.getclosurevars(function).nonlocals
    inner = _faster_or_same(cells["func"])
    return "gp.staticLimit", cloning.limited(inner, cells["key"], cells["max_value"])


def _faster_or_same(function: Function) -> Function:
    found = _equal_of(function)
    return Faster.of(function, found[1]) if found else function


def accelerate(toolbox: Any) -> dict[str, str]:
    """Replace the functions of a toolbox that are recognised by faster equals.

    Every tree, fitness and random number stays the same for a seed, under any algorithm or loop.
    Call it once the toolbox is complete. It knows `gp.compile` and `gp.compileADF`, the default
    `clone`, `gp.staticLimit`, tournaments, DEAP's lexicase selections and `selNSGA2`.

    :param toolbox: A DEAP toolbox. No other object is changed.
    :return: By their names in the toolbox, the functions that it has replaced.

    >>> import deap_neat as dn
    >>> from deap import base, gp
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("compile", gp.compile, pset=dn.primitives.koza_set(1))
    >>> dn.accelerate(toolbox)
    {'clone': 'copy.deepcopy', 'compile': 'gp.compile'}
    """
    if not hasattr(toolbox, "register"):
        raise TypeError(f"expected a DEAP toolbox, not {toolbox!r}")
    replaced = {}
    for alias, registered in list(vars(toolbox).items()):
        is_partial = type(registered) is functools.partial
        function = registered.func if is_partial else registered
        if found := _equal_of(function):
            replaced[alias], equal = found
            faster = Faster.of(function, equal)
            setattr(toolbox, alias, _rebound(registered, faster) if is_partial else faster)
    return replaced


def _rebound(registered: functools.partial[Any], function: Function) -> functools.partial[Any]:
    """The same arguments and attributes, on another function."""
    rebound = functools.partial(function, *registered.args, **registered.keywords)
    vars(rebound).update(vars(registered))
    return rebound
