"""Rebuilding a function so that all it can reach is numbers and functions that take symbols.

This keeps tracing honest, and is no security measure. A function that might have state or side
effects is refused, since one trace could not stand for all its calls.
"""

import builtins
import functools
import math
import numbers
import operator
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from deap_neat.native.variables import N_ITEMS
from deap_neat.tracing import opcodes
from deap_neat.tracing.bindings import Binding, global_bindings, is_numpy, names_in
from deap_neat.tracing.explorer import Explorer, Symbol

Function = Callable[..., Any]
#: By the id of a library's function: its version for symbols. That takes the sandbox, the function
#: itself, and then the function's own arguments.
Library = Mapping[int, Function]

_MODULES = math, np, operator, functools, numbers, builtins
_FORBIDDEN = {
    "STORE_GLOBAL": "assigns to a global",
    "DELETE_GLOBAL": "deletes a global",
    "STORE_ATTR": "assigns to an attribute",
    "IMPORT_NAME": "imports a module",
    "IS_OP": "tests identity",
    "MATCH_CLASS": "matches on a class",
}
# These do all their work through their arguments' special methods.
_TRANSPARENT_BUILTINS = (
    "abs all any bool divmod enumerate len list map max min pow range reversed round sorted tuple "
    "zip sum"
)
_TRANSPARENT_OPERATORS = (
    "abs add and_ call eq floordiv ge getitem gt index inv invert le lshift lt mod mul ne neg not_ "
    "or_ pos pow rshift setitem sub truediv truth xor "
    "iadd iand ifloordiv ilshift imod imul ior ipow irshift isub itruediv ixor"
)
_TRANSPARENT = [
    functools.reduce,
    *(getattr(builtins, name) for name in _TRANSPARENT_BUILTINS.split()),
    *(getattr(operator, name) for name in _TRANSPARENT_OPERATORS.split()),
]
# A function may name these in `isinstance` or as a dtype, even if it may not call them.
_NAMEABLE_CLASSES = numbers.Number, np.generic, np.ndarray, str


class StandIn(Symbol):
    """Takes the place of a library's function or class. Calling it calls its version for symbols.
    Anything else that the real one might support is refused."""

    __slots__ = ("_original", "_version")

    def __init__(self, explorer: Explorer, original: Any, version: Function | None) -> None:
        self.explorer = explorer
        self._original = original
        self._version = version

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        name = self._original.__name__
        if self._version is None:
            self.explorer.refuse(f"it uses {name}")
        try:
            return self._version(*args, **keywords)  # type: ignore[misc]
        except TypeError:  # the function must not catch it: the original may take these arguments
            self.explorer.refuse(f"it calls {name} with unusual arguments")

    def __or__(self, other: Any) -> tuple[Any, Any]:
        """As in `isinstance(x, int | float)`."""
        return self, other

    __ror__ = __or__


def original(value: Any) -> Any:
    """The class or function behind a stand-in; for a tuple, behind each of its items."""
    if type(value) is tuple:
        return tuple(map(original, value))
    return value._original if type(value) is StandIn else value


def has_symbols(values: Iterable[Any]) -> bool:
    """Whether some of the values depend on the traced function's arguments."""
    return any(isinstance(value, Symbol) and type(value) is not StandIn for value in values)


class _Module(Symbol):
    """A module whose attributes are stand-ins."""

    __slots__ = ("_module", "_sandbox")

    def __init__(self, explorer: Explorer, module: types.ModuleType, sandbox: Sandbox) -> None:
        self.explorer = explorer
        self._module = module
        self._sandbox = sandbox

    def __getattr__(self, name: str) -> Any:
        binding = Binding.of(vars(self._module), name)
        return self._sandbox.read([binding], f"{self._module.__name__}.{name}")


class Sandbox:
    """Makes the versions of functions for one explorer's symbols."""

    def __init__(self, explorer: Explorer, library: Library) -> None:
        self.explorer = explorer
        self.bindings: list[Binding] = []  # the variables that the trace depends on
        self.uses_numpy = False
        self.has_handlers = False  # whether the code has an `except` or a `finally`
        self._library = library
        self._known: dict[int, Any] = {id(known): known for known in _TRANSPARENT}

    def function(self, function: Function) -> Any:
        """The function's version for symbols."""
        return self._stand_in(function, getattr(function, "__name__", "a callable object"))

    def read(self, bindings: list[Binding], name: str) -> Any:
        """A stand-in for the value of the last of these variables."""
        self.bindings += bindings
        return self._stand_in(bindings[-1].value, name)

    def _stand_in(self, value: Any, name: str) -> Any:
        self.uses_numpy |= is_numpy(value)
        if id(value) in self._library:
            version = functools.partial(self._library[id(value)], self, value)
            return StandIn(self.explorer, value, version)
        if id(value) in self._known:
            return self._known[id(value)]
        if value is None or isinstance(value, int | float | str | np.number | np.bool_):
            return value
        if isinstance(value, type) and issubclass(value, BaseException):
            return value
        if isinstance(value, type) and issubclass(value, _NAMEABLE_CLASSES):
            return StandIn(self.explorer, value, None)
        if type(value) is tuple:
            return tuple(self._stand_in(item, name) for item in value)
        if any(value is module for module in _MODULES):
            return _Module(self.explorer, value, self)
        if type(value) is functools.partial:
            function = self._stand_in(value.func, name)
            keywords = self._read_all(value.keywords)
            return functools.partial(function, *self._stand_in(value.args, name), **keywords)
        if isinstance(value, types.FunctionType) and not is_numpy(value):
            return self._rebuilt(value)
        self.explorer.refuse(f"it uses {name}")

    def _read_all(self, variables: dict[str, Any]) -> dict[str, Any]:
        self.bindings.append(Binding.of(variables, N_ITEMS))
        return {name: self.read([Binding.of(variables, name)], name) for name in variables}

    def _rebuilt(self, function: types.FunctionType) -> types.FunctionType:
        """The same code, with stand-ins for its globals, its closure and its defaults."""
        code = function.__code__
        self.bindings.append(Binding.of(function, "__code__"))
        if vars(function).keys() - {"__wrapped__"}:
            self.explorer.refuse(f"{function.__name__} has attributes")
        if objection := opcodes.objection_to(code):
            self.explorer.refuse(objection)
        self.has_handlers |= opcodes.has_handlers(code)
        self.explorer.may_compare_items |= opcodes.may_compare_items(code)
        namespace: dict[str, Any] = {"__builtins__": {}}
        cells = tuple(types.CellType() for _ in code.co_freevars)
        twin = self._known[id(function)] = types.FunctionType(code, namespace, closure=cells)
        for name in names_in(function, "LOAD_GLOBAL"):
            namespace[name] = self.read(global_bindings(function, name), name)
        for name, old, new in zip(code.co_freevars, function.__closure__ or (), cells, strict=True):
            new.cell_contents = self.read([Binding.of(old, "cell_contents")], name)
        if function.__defaults__:
            defaults = Binding.of(function, "__defaults__")
            twin.__defaults__ = self.read([defaults], "an object as a default argument")
        if function.__kwdefaults__:
            self.bindings.append(Binding.of(function, "__kwdefaults__"))
            twin.__kwdefaults__ = self._read_all(function.__kwdefaults__)
        return twin
