"""What cannot be sent to a worker, such as a lock or an open file. The worker uses its own."""

import argparse
import contextlib
import functools
import importlib
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from deap_neat.distributed.array_views import View, views_among
from deap_neat.distributed.ownership import SCRIPT_NAMES, is_script, is_users
from deap_neat.distributed.reachable_state import Named, Survey, closure_of
from deap_neat.distributed.stand_ins import StandIn, StandInExecutor
from deap_neat.distributed.variables import Global, LazyGlobal

_PLAIN_HOLDERS = (SimpleNamespace, argparse.Namespace)
_ITERATOR = "an iterator"  # the kind of no object, so that a worker never uses its own

#: By module and name, the handle that each lazy global last held in this process, and its token.
_sent_handles: dict[tuple[str, str], tuple[object, str]] = {}
#: The same for the handles that this process has opened as a worker, with the origin's tokens.
_own_handles: dict[tuple[str, str], tuple[object, str]] = {}


class _Item(NamedTuple):
    """A step along a path that is a subscript. All other steps are the names of attributes."""

    key: object


Step = str | _Item


class Resource(NamedTuple):
    """Where a worker finds its own counterpart of an object."""

    module: str
    path: tuple[Step, ...]
    kind: str
    stand_in: Callable[[str], object] | None = None  # if a worker may never come to use it
    token: str | None = None  # if it was opened on first use; a later handle has another

    def __str__(self) -> str:
        steps = (f"[{step.key!r}]" if isinstance(step, _Item) else f".{step}" for step in self.path)
        module = "" if is_script(self.module) else self.module
        return (module + "".join(steps)).lstrip(".")

    def find(self) -> object:
        """On a worker: the counterpart, which must be of the same kind."""
        found = self.counterpart()
        if found is not None:
            return found
        message = (
            f"`{self}` ({self.kind}) cannot be sent to a worker, and the worker has none like it. "
            "Make it inside the function that uses it, or at the top level of a module of your own"
        )
        if self.stand_in:
            return self.stand_in(message)
        raise TypeError(message)

    def counterpart(self) -> object:
        """What this process has in the same place, if that is of the same kind, and else None."""
        found: Any
        try:
            is_in_script = self.module in SCRIPT_NAMES
            found = importlib.import_module("SCOOP_WORKER" if is_in_script else self.module)
            for step in self.path:
                found = found[step.key] if isinstance(step, _Item) else getattr(found, step)
        except AttributeError, ImportError, LookupError, TypeError:
            return None
        return found if _kind_of(found) == self.kind else None


class OwnHandle(Global):
    """A lazy global in which the origin has a handle. Its value is that handle's `Resource`."""

    @contextlib.contextmanager
    def assigned(self) -> Iterator[None]:
        """Let the worker open its own, and keep it for as long as the origin keeps its handle."""
        resource: Any = self.value
        place = resource.module, str(self.name)
        handle, token = _own_handles.pop(place, (None, None))
        if token != resource.token:
            handle = resource.counterpart()
        with Global(self.owner, self.name, handle).assigned():
            try:
                yield
            finally:
                _own_handles[place] = self.namespace.get(self.name), resource.token


def resources_in(survey: Survey) -> dict[int, Resource | View]:
    """By id, the objects that are not simply pickled: those that stay behind, and arrays that
    share memory. The data around them travels as usual."""
    if survey.error:
        raise survey.error
    resources: dict[int, Resource | View] = {**views_among(survey.arrays), **_handles_in(survey)}
    seen = set(resources)

    def search(value: object, path: tuple[Step, ...], root: Named) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        if not Survey(value, follow_code=False).unpicklable:
            return
        parts = None if id(value) in survey.unpicklable else _parts_of(value)
        if parts is None:
            stand_in = _stand_in_for(value, root)
            resources[id(value)] = Resource(root.module, path, _kind_of(value), stand_in)
        for steps, part in parts or ():
            search(part, path + steps, root)

    for named in survey.named:
        if named.is_optional and _is_plain_iterator(named.value):
            resources[id(named.value)] = Resource(named.module, named.path, _ITERATOR, StandIn)
        elif survey.unpicklable:
            search(named.value, named.path, named)
    return resources


def _stand_in_for(value: object, root: Named) -> Callable[[str], object] | None:
    if isinstance(value, Executor):  # a toolbox holds it for its map, which a worker runs in place
        return StandInExecutor
    return StandIn if root.is_optional else None


def _handles_in(survey: Survey) -> dict[int, Resource]:
    """By id, the present values of lazy globals that cannot be pickled."""
    handles = {}
    for variable in survey.variables:
        if not isinstance(variable, LazyGlobal):
            continue
        handle = variable.present_value
        if not Survey(handle, follow_code=False).unpicklable:
            continue
        module = variable.namespace["__name__"]
        name = str(variable.name)
        known, token = _sent_handles.get((module, name), (None, ""))
        if known is not handle:
            token = uuid.uuid4().hex
            _sent_handles[module, name] = handle, token
        handles[id(handle)] = Resource(module, (name,), _kind_of(handle), token=token)
    return handles


def refuse_iterators(survey: Survey) -> None:
    """Raise a TypeError if a variable holds an iterator, which each worker would start afresh."""
    for named in survey.named + _closure_variables(survey):
        if not named.is_optional and _is_plain_iterator(named.value):
            name = Resource(named.module, named.path, "")
            raise TypeError(
                f"`{name}` is an iterator, and each worker would take the same values from it. "
                "Pass its values as items of the map"
            )


def _is_plain_iterator(value: object) -> bool:
    """Whether it is an iterator other than a library's, such as a file or a cursor."""
    kind = type(value).__module__
    return isinstance(value, Iterator) and (kind in ("builtins", "itertools") or is_users(kind))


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
