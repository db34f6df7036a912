"""The variables that a function reads from outside: globals, closure cells, attributes."""

import builtins
import contextlib
import dis
import functools
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from deap_neat.native.variables import MISSING, N_ITEMS


class Binding(NamedTuple):
    """A variable, and the value that it had. It is a key of `holder` if that is a dict, and else
    an attribute."""

    holder: Any
    name: Any
    value: Any

    @classmethod
    def of(cls, holder: Any, name: Any) -> Binding:
        """The variable with its present value."""
        return cls(holder, name, _read(holder, name))

    def holds(self) -> bool:
        """Whether the variable still has that value."""
        holder, name, value = self
        return bool(len(holder) == value) if name is N_ITEMS else _read(holder, name) is value


def _read(holder: Any, name: Any) -> Any:
    if isinstance(holder, dict):
        return len(holder) if name is N_ITEMS else holder.get(name, MISSING)
    try:
        return getattr(holder, name, MISSING)
    except ValueError:  # an empty cell
        return MISSING


def distinct(bindings: Iterable[Binding]) -> list[Binding]:
    """The bindings, with each variable once."""
    return list({(id(each.holder), each.name): each for each in bindings}.values())


def all_hold(bindings: Iterable[Binding]) -> bool:
    """Whether none of the variables has changed."""
    return all(map(Binding.holds, bindings))


def item_bindings(items: dict[Any, Any]) -> list[Binding]:
    """All that a dict holds, and that it holds nothing else."""
    return [Binding.of(items, name) for name in (N_ITEMS, *items)]


@functools.lru_cache(maxsize=1024)
def instructions(code: types.CodeType) -> tuple[dis.Instruction, ...]:
    """The bytecode of a function, and of the functions and generators that it defines."""
    nested = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return sum(map(instructions, nested), tuple(dis.get_instructions(code)))


def names_in(function: types.FunctionType, *opnames: str) -> list[Any]:
    """The names to which the function's bytecode applies some operations, such as LOAD_GLOBAL."""
    matches = (each for each in instructions(function.__code__) if each.opname in opnames)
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


def variables_read(function: Any) -> list[Binding]:
    """The variables that a callable, and the functions that it refers to, read and never set.

    Those are their code, defaults, globals and cells, and the attributes and keys that their code
    names on such values, as in `config.LAG` and `SETTINGS["lag"]`. No code is run to find them.
    """
    bindings: list[Binding] = []
    seen: set[tuple[int, int]] = set()
    pending: list[tuple[Any, Any]] = [(function, None)]  # each with the object that it is bound to
    while pending:
        thing, owner = pending.pop()
        if (id(thing), id(owner)) in seen or is_numpy(thing):
            continue
        seen.add((id(thing), id(owner)))
        if isinstance(thing, functools.partial):
            bindings += item_bindings(thing.keywords)
            parts = thing.func, *thing.args, *thing.keywords.values()
            pending += [(part, None) for part in parts]
        elif isinstance(thing, types.MethodType):
            pending.append((thing.__func__, thing.__self__))
        elif isinstance(thing, types.FunctionType):
            for binding, holder in _read_by(thing, owner):
                bindings.append(binding)
                pending.append((binding.value, holder))
        elif callable(thing):
            pending.append((type(thing).__call__, thing))
    return distinct(bindings)


def _read_by(function: types.FunctionType, owner: Any) -> Iterator[tuple[Binding, Any]]:
    """A function's own variables, each with the object of which it is a member, or None."""
    written = set(names_in(function, "STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"))
    parts = "__code__", "__defaults__", "__kwdefaults__"
    variables = [Binding.of(function, name) for name in parts]
    variables += item_bindings(function.__kwdefaults__) if function.__kwdefaults__ else []
    for name in names_in(function, "LOAD_GLOBAL"):
        if name not in written:
            variables += global_bindings(function, name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in written:
            variables.append(Binding.of(cell, "cell_contents"))
    yield from ((variable, None) for variable in variables)

    attributes = [name for name in names_in(function, "LOAD_ATTR") if name not in written]
    is_filling = bool(names_in(function, "STORE_SUBSCR"))
    keys = [] if is_filling else [each for each in function.__code__.co_consts if type(each) is str]
    objects = [owner, *(function.__defaults__ or ()), *(each.value for each in variables)]
    seen: set[int] = set()
    for thing in objects:  # which grows
        if id(thing) not in seen and not is_numpy(thing):
            seen.add(id(thing))
            for binding in _members(thing, attributes, keys):
                objects.append(binding.value)
                yield binding, thing


def _members(thing: Any, attributes: list[str], keys: list[str]) -> Iterator[Binding]:
    """Those of the attributes that an object or its class stores; of a dict, the keys."""
    if isinstance(thing, dict):
        yield from (Binding.of(thing, key) for key in keys)
        return
    with contextlib.suppress(AttributeError):
        own = object.__getattribute__(thing, "__dict__")
        if isinstance(own, dict):
            yield from (Binding.of(own, name) for name in attributes)
    class_ = thing if isinstance(thing, type) else type(thing)
    for name in attributes:
        binding = Binding.of(class_, name)
        if isinstance(binding.value, types.MemberDescriptorType) and thing is not class_:
            binding = Binding.of(thing, name)  # a slot
        if binding.value is not MISSING and binding.holds():  # a class's method is new each time
            yield binding
