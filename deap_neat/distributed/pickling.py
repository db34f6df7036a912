"""Pickling for other workers, without the side effects of DEAP's own.

Functions of the user's script travel by value, with the globals they use, so a worker computes
with the origin's data. A class made by `creator`, or an ephemeral's, is made once in each process.
"""

import functools
import io
import marshal
import pickle
import random
import types
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np
from deap import creator, gp

from deap_neat.distributed import seeding
from deap_neat.distributed.ownership import is_script, is_users
from deap_neat.distributed.reachable_state import created_classes
from deap_neat.distributed.resources import Resource

_CACHED_FUNCTION = type(functools.cache(abs))
_STABLE_MARSHAL_VERSION = 2  # the last whose output does not depend on reference counts

#: Every chunk names the same few globals of these, and looking them up takes a good part of it.
_STABLE_MODULES = frozenset({"builtins", "deap.gp", __name__, seeding.__name__})

_found: dict[tuple[str, str], object] = {}
_ephemerals: dict[str, type] = {}
_tokens: dict[type, str] = {}
#: By id, the functions and classes that have been found to need only their names.
_named_by_libraries: dict[int, object] = {}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes objects for an `Unpickler`.

    :param file: Where to write.
    :param common: By id, the positions of the objects in a list that the receiver has too.
    :param resources: By id, the objects for which the receiver uses its own.
    :param buffer_callback: As for `pickle.Pickler`.
    :ivar met: The user's generators, classes and functions that were written in full or by name.
    """

    def __init__(
        self,
        file: io.BytesIO,
        common: Mapping[int, int] | None = None,
        resources: Mapping[int, Resource] | None = None,
        buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None,
    ) -> None:
        # One dict is much quicker than cloudpickle's chain of two, whose misses run in Python.
        own_table, registered = cloudpickle.Pickler.dispatch_table.maps
        self.dispatch_table = registered | own_table
        super().__init__(file, pickle.HIGHEST_PROTOCOL, buffer_callback)
        self._common = common or {}
        self.resources = resources or {}
        self.met: list[object] = []
        self._plain_types: set[type] = set()  # whose instances have been found to need no help

    def reducer_override(self, thing: Any) -> Any:
        """Called by pickle once for each object that is not a number, a text or a container."""
        if id(thing) in self._common:
            return _common_object, (self._common[id(thing)],)
        if id(thing) in _named_by_libraries:
            return NotImplemented
        if id(thing) in self.resources:
            return Resource.find, (self.resources[id(thing)],)
        if type(thing) in self._plain_types:
            return NotImplemented
        if isinstance(thing, type | types.FunctionType):
            return self._reduce_definition(thing)
        if type(thing) is gp.Primitive:  # every chunk of trees holds the same few
            return _primitive, (thing.name, tuple(thing.args), thing.ret, thing.seq)
        if not isinstance(thing, _SPECIAL_TYPES):
            self._plain_types.add(type(thing))
            return NotImplemented
        if isinstance(thing, seeding.Generator):
            return self._reduce_generator(thing)
        if isinstance(thing, types.CodeType):  # with its file's name, for tracebacks
            bare = marshal.dumps(thing.replace(co_consts=()), _STABLE_MARSHAL_VERSION)
            return _code, (bare, thing.co_consts)
        if isinstance(thing, types.ModuleType) and thing.__name__ == creator.__name__:
            return _creator, tuple(created_classes())
        if isinstance(thing, _CACHED_FUNCTION) and is_script(thing.__module__):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        if isinstance(thing, types.MethodType) and thing.__self__ is seeding.NUMPY_GLOBAL:
            return getattr, (thing.__self__, thing.__name__)
        return NotImplemented

    def _reduce_definition(self, definition: Any) -> Any:
        if isinstance(definition, creator.MetaCreator):
            return _created, definition.reduce_args
        if isinstance(definition, gp.MetaEphemeral):
            token = _tokens.setdefault(definition, uuid.uuid4().hex)
            _ephemerals[token] = definition
            return _ephemeral, (token, definition.name, definition.func, definition.ret)
        reduced = super().reducer_override(definition)
        if is_users(definition.__module__):
            self.met.append(definition)
        elif reduced is NotImplemented:
            _named_by_libraries[id(definition)] = definition
        return reduced

    def _reduce_generator(self, generator: seeding.Generator) -> Any:
        """A global generator stands for the receiver's, so methods bound to it stay alive."""
        if generator is seeding.PYTHON_GLOBAL:
            return getattr, (seeding, "PYTHON_GLOBAL")
        if generator is seeding.NUMPY_GLOBAL:
            return getattr, (seeding, "NUMPY_GLOBAL")
        if isinstance(generator, random.SystemRandom):
            return random.SystemRandom, ()
        self.met.append(generator)
        return NotImplemented


_SPECIAL_TYPES = (
    random.Random,
    np.random.RandomState,
    np.random.BitGenerator,
    types.CodeType,
    types.MethodType,
    types.ModuleType,
    _CACHED_FUNCTION,
)


class Unpickler(pickle.Unpickler):
    """Reads what a `Pickler` wrote. `common` holds the objects that it referred to by position."""

    def __init__(self, payload: bytes, common: Sequence[object]) -> None:
        super().__init__(io.BytesIO(payload))
        self._common = common

    def find_class(self, module: str, name: str) -> Any:
        """Look up a global, as pickle does."""
        if name == _common_object.__name__ and module == __name__:
            return self._common.__getitem__
        if module not in _STABLE_MODULES:
            return super().find_class(module, name)
        if (module, name) not in _found:
            _found[module, name] = super().find_class(module, name)
        return _found[module, name]


def dumps(thing: object, common: Mapping[int, int] | None = None) -> bytes:
    """One object, as a `Pickler` with these common objects writes it."""
    file = io.BytesIO()
    Pickler(file, common).dump(thing)
    return file.getvalue()


def _common_object(position: int) -> object:
    """Stands in a pickle for the look-up that an `Unpickler` provides."""
    raise pickle.UnpicklingError(f"common object {position} is known only to an Unpickler")


@functools.lru_cache(maxsize=1024)
def _primitive(name: str, args: tuple[type, ...], ret: type, seq: str) -> Any:
    primitive = gp.Primitive(name, list(args), ret)
    primitive.seq = seq
    return primitive


def _code(bare: bytes, constants: tuple[Any, ...]) -> types.CodeType:
    """The constants travel apart, since the stable version of `marshal` cannot write a slice."""
    code: types.CodeType = marshal.loads(bare)
    return code.replace(co_consts=constants)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _created(name: str, base: type, attributes: dict[str, Any]) -> Any:
    """The class that `creator` has under this name, if it is made alike, and else a new one."""
    known = getattr(creator, name, None)
    if known is None or known.__base__ is not base:
        return creator.meta_create(name, base, attributes)
    weights = attributes.get("weights", getattr(base, "weights", None))
    has_same_classes = all(
        known.reduce_args[2].get(key) is value
        for key, value in attributes.items()
        if isinstance(value, creator.MetaCreator)
    )
    if has_same_classes and getattr(known, "weights", None) == weights:
        return known
    return creator.meta_create(name, base, attributes)


def _creator(*classes: type) -> types.ModuleType:
    """Unpickling the arguments has given the module what the sender's had."""
    return creator  # type: ignore[no-any-return]


def _ephemeral(token: str, name: str, function: Callable[[], Any], ret: type) -> type:
    """The class is made once. Its function is the latest, whose globals may have changed."""
    if token not in _ephemerals:
        _ephemerals[token] = gp.MetaEphemeral(name, _Generator(function), ret)
        _tokens[_ephemerals[token]] = token
    generator = _ephemerals[token].func  # type: ignore[attr-defined]
    if isinstance(generator, _Generator) and not isinstance(function, _Generator):
        generator.function = function
    return _ephemerals[token]


class _Generator:
    """Hides a lambda from DEAP, which would warn in every worker that it cannot be pickled."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function

    def __call__(self) -> Any:
        return self.function()
