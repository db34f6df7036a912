"""Pickling for other workers, without the side effects of DEAP's own.

Functions of the user's script travel by value, with the globals they use, so a worker computes
with the origin's data. A class made by `creator`, or an ephemeral's, is made once in each process.
"""

import functools
import hashlib
import io
import marshal
import pickle
import pkgutil
import random
import types
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import cloudpickle
import numpy as np
from deap import creator, gp

from deap_neat.distributed import memoized, seeding
from deap_neat.distributed.array_views import View
from deap_neat.distributed.code_names import names_in
from deap_neat.distributed.memoized import CachedFunction, Inputs, Memo, Memos
from deap_neat.distributed.ownership import import_path, is_script, is_users
from deap_neat.distributed.reachable_state import Survey, created_classes, is_library_executor
from deap_neat.distributed.resources import OwnHandle, Resource, resources_in
from deap_neat.distributed.stand_ins import StandInExecutor
from deap_neat.distributed.variables import Global, LazyGlobal, ProcessSettings

_STABLE_MARSHAL_VERSION = 2  # the last whose output does not depend on reference counts

#: Every chunk names the same few globals of these, and looking them up takes a good part of it.
_STABLE_MODULES = frozenset({"builtins", "deap.gp", __name__, seeding.__name__})

_found: dict[tuple[str, str], object] = {}
_ephemerals: dict[str, type] = {}
_tokens: dict[type, str] = {}
#: By id, the functions and classes that have been found to need only their names.
_named_by_libraries: dict[int, object] = {}
#: What numba had compiled of each function when it was last sent, and the digests of its data.
_last_sent: weakref.WeakKeyDictionary[Any, tuple[list[object], dict[str, str]]]
_last_sent = weakref.WeakKeyDictionary()


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes objects for an `Unpickler`.

    :param file: Where to write.
    :param common: By id, the positions of the objects in a list that the receiver has too.
    :param resources: By id, the objects that the receiver finds or builds for itself.
    :param buffer_callback: As for `pickle.Pickler`.
    :ivar met: The user's generators, classes and functions that were written in full or by name.
    """

    def __init__(
        self,
        file: io.BytesIO,
        common: Mapping[int, int] | None = None,
        resources: Mapping[int, Resource | View] | None = None,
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
        self._inputs: dict[object, Inputs] = {}

    def reducer_override(self, thing: Any) -> Any:
        """Called by pickle once for each object that is not a number, a text or a container."""
        if id(thing) in self._common:
            return _common_object, (self._common[id(thing)],)
        if id(thing) in _named_by_libraries:
            return NotImplemented
        if id(thing) in self.resources:
            resource = self.resources[id(thing)]
            return type(resource).find, (resource,)
        if type(thing) in self._plain_types:
            return NotImplemented
        if isinstance(thing, type | types.FunctionType):
            return self._reduce_definition(thing)
        if type(thing) is gp.Primitive:  # every chunk of trees holds the same few
            return _primitive, (thing.name, tuple(thing.args), thing.ret, thing.seq)
        if memoized.is_memoized(thing):
            return self._reduce_memoized(thing)
        if not isinstance(thing, _SPECIAL_TYPES) and not memoized.is_from_numba(thing):
            self._plain_types.add(type(thing))
            return NotImplemented
        if is_library_executor(thing):
            return StandInExecutor, (f"a {type(thing).__name__} cannot be sent to a worker",)
        if isinstance(thing, Memos):
            return self._reduce_memos(thing)
        if isinstance(thing, LazyGlobal):
            return self._reduce_lazy_global(thing)
        if isinstance(thing, seeding.Generator):
            return self._reduce_generator(thing)
        if isinstance(thing, types.CodeType):  # with its file's name, for tracebacks
            bare = marshal.dumps(thing.replace(co_consts=()), _STABLE_MARSHAL_VERSION)
            return _code, (bare, thing.co_consts)
        if isinstance(thing, types.ModuleType) and thing.__name__ == creator.__name__:
            return _creator, tuple(created_classes())
        if isinstance(thing, CachedFunction) and is_script(thing.__module__):
            return _reduce_cached(thing)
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
        if self.resources and isinstance(definition, types.FunctionType):
            self._leave_out_handles(reduced)
        return reduced

    def _leave_out_handles(self, reduced_function: Any) -> None:
        """In cloudpickle's copy of a function's globals, empty those that hold handles."""
        if reduced_function is NotImplemented:
            return
        _, _, (_, slots), *_ = reduced_function
        namespace = slots["__globals__"]
        for name, value in namespace.items():
            handle = self._handle(value)
            if handle and handle.path == (name,):
                namespace[name] = None

    def _handle(self, value: object) -> Resource | None:
        resource = self.resources.get(id(value))
        return resource if isinstance(resource, Resource) and resource.token else None

    def _reduce_lazy_global(self, variable: LazyGlobal) -> Any:
        if handle := self._handle(variable.present_value):
            return OwnHandle, (variable.owner, variable.name, handle)
        return Global, (variable.owner, variable.name, variable.present_value)

    def _reduce_memoized(self, function: Any) -> Any:
        self.met.append(function)
        if path := import_path(function):
            return pkgutil.resolve_name, (f"{function.__module__}:{path}",)
        if isinstance(function, CachedFunction):
            return _reduce_cached(function)
        # For a known uuid numba gives back the function that it has, with the globals of that time.
        states = function._reduce_states()
        states["uuid"] += self._inputs_of(function).digest
        return _jitted, (type(function), states)

    def _reduce_memos(self, variable: Any) -> Any:
        memos = [
            Memo(function, self._inputs_of(function), memoized.n_resets(function))
            for function in variable.value
        ]
        return Memos, (variable.owner, variable.name, memos)

    def _inputs_of(self, function: object) -> Inputs:
        if function not in self._inputs:
            self._inputs[function] = _inputs_of(function)
        return self._inputs[function]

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
    CachedFunction,
    Executor,
    LazyGlobal,
    Memos,
)


class _DigestPickler(Pickler):
    """Writes what is only to be compared. Memoized functions may reach each other in a cycle."""

    def _inputs_of(self, function: object) -> Inputs:
        return Inputs()


def _digest(thing: object, resources: Mapping[int, Resource | View]) -> str:
    digest = hashlib.sha256()

    def is_copied(buffer: pickle.PickleBuffer) -> bool:
        digest.update(buffer.raw())
        return False

    file = io.BytesIO()
    _DigestPickler(file, resources=resources, buffer_callback=is_copied).dump(thing)
    digest.update(file.getbuffer())
    return digest.hexdigest()


def _inputs_of(function: object) -> Inputs:
    """All that a memoized function reads at present."""
    survey = Survey(function)
    resources = resources_in(survey)
    has_variables = not all(callable(named.value) for named in survey.named)
    inputs: list[object] = [survey.definitions, survey.variables]
    arrays = []
    if not isinstance(function, CachedFunction):
        _refuse_outdated_code(function, survey, resources)
        arrays = list(filter(memoized.is_read_in_place, survey.arrays))
    elif has_variables:  # imports add warning filters all the time
        inputs.append(ProcessSettings.current()._replace(warning_filters=[]))
    return Inputs(_digest(inputs, resources), len(survey.memoized), has_variables, arrays)


def _refuse_outdated_code(
    jitted: Any, survey: Survey, resources: Mapping[int, Resource | View]
) -> None:
    """Raise a TypeError if numba has frozen other values of the globals than they have now."""
    functions = [each for each in survey.definitions if isinstance(each, types.FunctionType)]
    has_python_parts = any("objmode" in names_in(each.__code__).all for each in functions)
    if has_python_parts or jitted.targetoptions.get("forceobj"):
        return  # these read their globals as they run

    def frozen_part(value: object) -> str:
        return _digest(id(value) if memoized.is_read_in_place(value) else value, resources)

    digests = {
        ".".join((named.module, *named.path)): frozen_part(named.value)
        for named in survey.named
        if not callable(named.value)
    }
    compiled = list(jitted.overloads.values())
    compiled_before, digests_before = _last_sent.get(jitted, ([], {}))
    is_same_code = not set(map(id, compiled)).isdisjoint(map(id, compiled_before))
    frozen = digests_before if is_same_code else {}
    for name, value in memoized.frozen_globals(jitted):
        full_name = f"{jitted.py_func.__globals__['__name__']}.{name}"
        if full_name in digests and full_name not in frozen:
            frozen[full_name] = frozen_part(value)
    for full_name, digest in frozen.items():
        if digests.get(full_name, digest) != digest:
            raise TypeError(
                f"`{full_name.removeprefix('__main__.')}` has changed since numba compiled "
                f"`{jitted.__name__}`, which goes on using the old value. Pass it as an argument, "
                f"or call `{jitted.__name__}.recompile()`"
            )
    _last_sent[jitted] = compiled, digests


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


def _jitted(kind: Any, states: dict[str, Any]) -> Any:
    return kind._rebuild(**states)


def _reduce_cached(function: Any) -> Any:
    return _cached, (function.__wrapped__, function.cache_parameters())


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
