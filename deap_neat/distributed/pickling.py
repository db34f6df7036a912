"""Pickling for other workers, without the side effects of DEAP's own.

Functions of the user's script travel by value, with the globals they use, so a worker computes
with the origin's data. A class made by `creator`, or an ephemeral's, is made once in each process.
"""

import io
import marshal
import pickle
import random
import sys
import types
import uuid
from typing import Any

import cloudpickle
from deap import creator, gp

_ephemerals: dict[str, type] = {}
_tokens: dict[type, str] = {}


def _created(name: str, base: type, attributes: dict[str, Any]) -> Any:
    known = getattr(creator, name, None)
    weights = attributes.get("weights", getattr(base, "weights", None))
    same_classes = all(
        known.reduce_args[2].get(key) is value
        for key, value in attributes.items()
        if known and isinstance(value, creator.MetaCreator)
    )
    if (
        known
        and same_classes
        and known.__base__ is base
        and getattr(known, "weights", None) == weights
    ):
        return known
    return creator.meta_create(name, base, attributes)


def _creator(*classes: type) -> types.ModuleType:
    """Unpickling the arguments has given the module what the sender's had."""
    return creator  # type: ignore[no-any-return]


def _ephemeral(token: str, name: str, function: Any, ret: type) -> type:
    if token not in _ephemerals:
        class_ = _ephemerals[token] = gp.MetaEphemeral(name, _Generator(function), ret)
        _tokens[class_] = token
    return _ephemerals[token]


class _Generator:
    """Hides a lambda from DEAP, which would warn in every worker that it cannot be pickled."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self) -> Any:
        return self.function()


def _of_random(name: str) -> Any:
    return getattr(random, name)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    by_value = True

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, creator.MetaCreator):
            return _created, thing.reduce_args
        if thing is creator:
            return _creator, tuple(
                c for c in vars(creator).values() if isinstance(c, creator.MetaCreator)
            )
        if isinstance(thing, types.CodeType):  # with its file's name, for tracebacks
            return marshal.loads, (marshal.dumps(thing, 2),)
        if isinstance(thing, gp.MetaEphemeral):
            token = _tokens.setdefault(thing, uuid.uuid4().hex)
            _ephemerals[token] = thing
            return _ephemeral, (token, thing.name, thing.func, thing.ret)
        if callable(thing) and getattr(thing, "__self__", None) is random.random.__self__:  # type: ignore[attr-defined]
            return _of_random, (thing.__name__,)  # rather than a frozen copy of the generator
        name = getattr(thing, "__qualname__", "") if not self.by_value and callable(thing) else ""
        if name and getattr(sys.modules["__main__"], name, None) is thing:
            return NotImplemented
        return super().reducer_override(thing)


def dumps(thing: Any) -> bytes:
    """If the script's globals cannot travel (an open file, say), its functions go by name."""
    try:
        return _dumps(thing, True)
    except (TypeError, pickle.PicklingError):
        return _dumps(thing, False)


def _dumps(thing: Any, by_value: bool) -> bytes:
    pickler = _Pickler(file := io.BytesIO())
    pickler.by_value = by_value
    pickler.dump(thing)
    return file.getvalue()
