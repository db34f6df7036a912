"""What cannot be sent to a worker, such as a lock or an open file. The worker uses its own."""

import argparse
import functools
import importlib
from collections.abc import Iterator
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from deap_neat.distributed.ownership import SCRIPT_NAMES, is_script, is_users
from deap_neat.distributed.reachable_state import Named, Survey, closure_of

_PLAIN_HOLDERS = (SimpleNamespace, argparse.Namespace)


class _Item(NamedTuple):
    """A step along a path that is a subscript. All other steps are the names of attributes."""

    key: object


Step = str | _Item


class Resource(NamedTuple):
    """Where a worker finds its own counterpart of an object."""

    module: str
    path: tuple[Step, ...]
    kind: str

    def __str__(self) -> str:
        steps = (f"[{step.key!r}]" if isinstance(step, _Item) else f".{step}" for step in self.path)
        module = "" if is_script(self.module) else self.module
        return (module + "".join(steps)).lstrip(".")

    def find(self) -> object:
        """On a worker: the counterpart, which must be of the same kind."""
        found: Any
        try:
            is_in_script = self.module in SCRIPT_NAMES
            found = importlib.import_module("SCOOP_WORKER" if is_in_script else self.module)
            for step in self.path:
                found = found[step.key] if isinstance(step, _Item) else getattr(found, step)
        except AttributeError, ImportError, LookupError, TypeError:
            found = None
        if _kind_of(found) != self.kind:
            raise TypeError(
                f"`{self}` ({self.kind}) cannot be sent to a worker, and the worker has none like "
                "it. Make it outside the main guard, or inside the function that uses it"
            )
        return found


def resources_in(survey: Survey) -> dict[int, Resource]:
    """By id, the objects that stay behind. The data around them travels as usual."""
    if survey.error:
        raise survey.error
    resources: dict[int, Resource] = {}
    seen: set[int] = set()

    def search(value: object, module: str, path: tuple[Step, ...]) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        if not Survey(value, follow_code=False).unpicklable:
            return
        parts = None if id(value) in survey.unpicklable else _parts_of(value)
        if parts is None:
            resources[id(value)] = Resource(module, path, _kind_of(value))
        for steps, part in parts or ():
            search(part, module, path + steps)

    for named in survey.named if survey.unpicklable else ():
        search(named.value, named.module, named.path)
    return resources


def refuse_iterators(survey: Survey) -> None:
    """Raise a TypeError if a variable holds an iterator, which each worker would start afresh."""
    for named in survey.named + _closure_variables(survey):
        kind = type(named.value).__module__
        is_plain = kind in ("builtins", "itertools") or is_users(kind)  # not a file or a cursor
        if isinstance(named.value, Iterator) and is_plain:
            name = Resource(named.module, named.path, "")
            raise TypeError(
                f"`{name}` is an iterator, and each worker would take the same values from it. "
                "Pass its values as items of the map"
            )


def _closure_variables(survey: Survey) -> list[Named]:
    return [
        Named("__main__", (function.__code__.co_freevars[position],), contents)
        for function in survey.definitions
        if isinstance(function, FunctionType)
        for position, contents in closure_of(function)
    ]


def _parts_of(value: object) -> list[tuple[tuple[Step, ...], object]] | None:
    """The steps to each part of a container. None for a library's object, which is left whole."""
    if isinstance(value, dict):
        return [((_Item(key),), part) for key, part in value.items()]
    if isinstance(value, list | tuple):
        return [((_Item(index),), part) for index, part in enumerate(value)]
    if isinstance(value, functools.partial):
        return [((name,), getattr(value, name)) for name in ("func", "args", "keywords")]
    if isinstance(value, FunctionType):
        parts: list[tuple[tuple[Step, ...], object]] = [
            (("__closure__", _Item(position), "cell_contents"), contents)
            for position, contents in closure_of(value)
        ]
        names = "__defaults__", "__kwdefaults__", "__dict__"
        return parts + [((name,), getattr(value, name)) for name in names]
    module_name = type(value).__module__
    is_open = is_users(module_name) or module_name.partition(".")[0] in ("deap", "deap_neat")
    if (is_open or isinstance(value, _PLAIN_HOLDERS)) and hasattr(value, "__dict__"):
        return [((name,), part) for name, part in vars(value).items()]
    return None


def _kind_of(value: object) -> str:
    return f"a {type(value).__name__}"
