"""The variables that a function reads from outside: globals, closure cells, module attributes."""

import builtins
import dis
import functools
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

MISSING = object()  # the value of a variable that is not set


class Binding(NamedTuple):
    """A variable, and the value that it had. It is a key of `holder` if that is a dict, and else
    an attribute."""

    holder: Any
    name: str
    value: Any

    @classmethod
    def of(cls, holder: Any, name: str) -> "Binding":
        """The variable with its present value."""
        return cls(holder, name, _read(holder, name))

    def holds(self) -> bool:
        """Whether the variable still has that value."""
        return _read(self.holder, self.name) is self.value


def _read(holder: Any, name: str) -> Any:
    if isinstance(holder, dict):
        return holder.get(name, MISSING)
    try:
        return getattr(holder, name)
    except ValueError:  # an empty cell
        return MISSING


class Dependent(Protocol):
    """Something that is right as long as some variables keep their values."""

    @property
    def bindings(self) -> list[Binding]: ...


Maker = TypeVar("Maker", bound=Callable[..., Dependent])


def kept_until_changed(make: Maker) -> Maker:
    """Like `lru_cache`, but a result is made again when one of its variables has changed."""

    @functools.lru_cache(maxsize=512)
    def place_for(*arguments: Hashable) -> list[Dependent]:
        return []

    @functools.wraps(make)
    def kept(*arguments: Any) -> Dependent:
        try:
            latest = place_for(*arguments)
        except TypeError:  # a callable object that cannot be hashed
            latest = []
        if not latest or not all(map(Binding.holds, latest[0].bindings)):
            latest[:] = [make(*arguments)]
        return latest[0]

    return cast(Maker, kept)


@functools.lru_cache(maxsize=1024)
def instructions(code: types.CodeType) -> tuple[dis.Instruction, ...]:
    """The bytecode of a function, and of the functions and generators that it defines."""
    nested = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return sum(map(instructions, nested), tuple(dis.get_instructions(code)))


def names_in(function: types.FunctionType, opname: str) -> list[str]:
    """The names to which the function's bytecode applies an operation, such as LOAD_GLOBAL."""
    matches = (each for each in instructions(function.__code__) if each.opname == opname)
    return list(dict.fromkeys(each.argval for each in matches))


def global_bindings(function: types.FunctionType, name: str) -> list[Binding]:
    """The places in which the function looks for a global. The last one has the value."""
    own = Binding.of(function.__globals__, name)
    return [own, Binding.of(vars(builtins), name)] if own.value is MISSING else [own]


def is_numpy(thing: Any) -> bool:
    """Whether this is a module, function or number of numpy, SciPy or pandas."""
    if isinstance(thing, np.ufunc | np.generic):
        return True
    is_module = isinstance(thing, types.ModuleType)
    origin = thing.__name__ if is_module else getattr(thing, "__module__", "")
    return str(origin).partition(".")[0] in ("numpy", "scipy", "pandas")


def variables_read(function: Any) -> Iterator[Binding]:
    """The globals and cells that a callable, and the functions that it refers to, only read."""
    seen: set[int] = set()
    pending = [function]
    while pending:
        thing = pending.pop()
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, functools.partial):
            pending.append(thing.func)
        elif isinstance(thing, types.MethodType):
            pending.append(thing.__func__)
        elif isinstance(thing, types.FunctionType) and not is_numpy(thing):
            for binding in _own_variables_read(thing):
                pending.append(binding.value)
                yield binding


def _own_variables_read(function: types.FunctionType) -> Iterator[Binding]:
    written = {*names_in(function, "STORE_GLOBAL"), *names_in(function, "STORE_DEREF")}
    for name in names_in(function, "LOAD_GLOBAL"):
        if name not in written:
            yield from global_bindings(function, name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in written:
            yield Binding.of(cell, "cell_contents")
