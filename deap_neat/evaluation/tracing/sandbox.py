"""Rebuilding a function so that all it can reach is numbers and functions that take symbols.

This keeps tracing honest, and is no security measure. A function that might have state or side
effects is refused, since one trace could not stand for all its calls.
"""

import builtins
import dis
import functools
import math
import operator
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from deap_neat.evaluation.tracing.explorer import Explorer

_MISSING = object()
_MODULES = math, np, operator, functools, builtins
_FORBIDDEN = {
    "STORE_GLOBAL": "assigns to a global",
    "DELETE_GLOBAL": "deletes a global",
    "STORE_ATTR": "assigns to an attribute",
    "IMPORT_NAME": "imports a module",
    "IS_OP": "tests identity",
    "MATCH_CLASS": "matches on a class",
}
# These do all their work through their arguments' special methods.
_TRANSPARENT = (
    *(abs, all, any, bool, enumerate, len, map, max, min, pow, range, round, sum, tuple, zip),
    functools.reduce,
    *(getattr(operator, name) for name in operator.__all__ if not name.startswith("is_")),
)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _bindings(function: Any) -> dict[str, Callable[[], Any]]:
    """A getter for each global that the function's code names."""

    def getter(name: str) -> Any:
        return function.__globals__.get(name, vars(builtins).get(name, _MISSING))

    loads = (i for i in _instructions(function.__code__) if i.opname == "LOAD_GLOBAL")
    return {load.argval: functools.partial(getter, load.argval) for load in loads}


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _reachable(function: Any) -> list[Any]:
    """The function, and what it and the functions of its module refer to."""
    found, pending = {}, [function]
    while pending:
        if id(thing := pending.pop()) not in found:
            found[id(thing)] = thing
            if isinstance(thing, functools.partial):
                pending.append(thing.func)
            elif isinstance(thing, types.MethodType):
                pending.append(thing.__func__)
            elif isinstance(thing, types.FunctionType) and not _is_numpy(thing):
                pending += [get() for get in _bindings(thing).values()]
                pending += map(_contents, thing.__closure__ or ())
    return list(found.values())


def _is_numpy(thing: Any) -> bool:
    origin = (
        thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", "")
    )
    return isinstance(thing, np.ufunc) or str(origin).startswith(("numpy", "scipy"))


def seems_written_for_arrays(function: Any) -> bool:
    """It uses numpy and has no `try`, which would be there for the errors of Python's floats."""
    reachable = _reachable(function)
    for thing in reachable:
        if isinstance(thing, types.FunctionType) and not _is_numpy(thing):
            names = [instruction.opname for instruction in _instructions(thing.__code__)]
            if names.count("PUSH_EXC_INFO") > names.count("WITH_EXCEPT_START"):
                return False
    return any(map(_is_numpy, reachable))


class _Module:
    def __init__(self, module: types.ModuleType, sandbox: "Sandbox") -> None:
        self._module, self._sandbox = module, sandbox

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name, _MISSING)
        return self._sandbox.stand_in(value, f"{self._module.__name__}.{name}")


class Sandbox:
    """`library` maps known callables, by identity, to their versions for symbols."""

    def __init__(self, explorer: Explorer, library: Mapping[Any, Any]) -> None:
        self._explorer = explorer
        self._known = {id(known): known for known in _TRANSPARENT}
        self._known |= {id(known): version for known, version in library.items()}
        self._reads: list[tuple[Callable[[], Any], Any]] = []

    def checker(self) -> Callable[[], bool] | None:
        """Tells whether every variable that was read still has its value."""
        reads = self._reads
        return (lambda: all(get() is value for get, value in reads)) if reads else None

    def function(self, function: Callable[..., Any]) -> Any:
        return self.stand_in(function, getattr(function, "__name__", "a callable object"))

    def stand_in(self, value: Any, name: str) -> Any:
        if id(value) in self._known:
            return self._known[id(value)]
        if value is None or isinstance(value, int | float | str | np.number | np.bool_):
            return value
        if isinstance(value, type) and issubclass(value, BaseException):
            return value
        if type(value) is tuple:
            return tuple(self.stand_in(item, name) for item in value)
        if any(value is module for module in _MODULES):
            return _Module(value, self)
        if type(value) is functools.partial:
            keywords = {key: self.stand_in(item, key) for key, item in value.keywords.items()}
            return functools.partial(*self.stand_in((value.func, *value.args), name), **keywords)
        if isinstance(value, types.FunctionType) and not _is_numpy(value):
            return self._rebuilt(value)
        self._explorer.refuse(f"it uses {name}")

    def _read(self, get: Callable[[], Any], name: str) -> Any:
        self._reads.append((get, get()))
        return self.stand_in(get(), name)

    def _rebuilt(self, function: types.FunctionType) -> types.FunctionType:
        code = function.__code__
        for instruction in _instructions(code):
            if instruction.opname in _FORBIDDEN:
                self._explorer.refuse(f"it {_FORBIDDEN[instruction.opname]}")
            if instruction.opname == "STORE_DEREF" and instruction.argval in code.co_freevars:
                self._explorer.refuse("it assigns to a nonlocal")
        namespace: dict[str, Any] = {"__builtins__": {}}
        cells = tuple(types.CellType() for _ in code.co_freevars)
        twin = self._known[id(function)] = types.FunctionType(code, namespace, closure=cells)
        for name, get in _bindings(function).items():
            namespace[name] = self._read(get, name)
        for name, old, new in zip(code.co_freevars, function.__closure__ or (), cells, strict=True):
            new.cell_contents = self._read(functools.partial(_contents, old), name)
        twin.__defaults__ = self.stand_in(function.__defaults__, "an object as a default argument")
        keywords = function.__kwdefaults__ or {}
        twin.__kwdefaults__ = {key: self.stand_in(value, key) for key, value in keywords.items()}
        return twin
