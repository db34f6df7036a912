"""Finding all that a function can reach: variables, random generators, and what cannot travel.

A survey is a pickling whose output is thrown away, so it follows just what a real one would send.
It goes further in one way: pickle names a function of the user's modules and stops there, and the
survey reads that function's code for the variables that it uses.
"""

import contextlib
import ctypes
import enum
import functools
import io
import pickle
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from deap import creator, gp

from deap_neat.distributed import memoized, seeding
from deap_neat.distributed.code_names import names_in
from deap_neat.distributed.ownership import is_importable, is_script, is_users, is_users_module
from deap_neat.distributed.variables import Global, LazyGlobal, Variable

# Code that uses one of these may read a variable whose name it does not spell out.
_ATTRIBUTE_REFLECTION = frozenset({"getattr", "vars", "attrgetter", "__dict__"})
_REFLECTION = _ATTRIBUTE_REFLECTION | {"globals", "eval", "exec"}
_SCALARS = (bool, int, float, complex, str, type(None))
_NOTHING = (tuple, ())  # what the survey writes in place of an object that it has dealt with


class Named(NamedTuple):
    """A value that was reached by name. `path` leads to it from the module, by attributes."""

    module: str
    path: tuple[str, ...]
    value: object
    is_optional: bool = False  # only `eval`, `exec` or `globals()` can lead to it


def closure_of(function: FunctionType) -> Iterator[tuple[int, object]]:
    """The position and the contents of each cell of a function's closure that has been filled."""
    for position, cell in enumerate(function.__closure__ or ()):
        with contextlib.suppress(ValueError):
            yield position, cell.cell_contents


def created_classes() -> list[type]:
    """The classes that DEAP's `creator` has made."""
    return [each for each in vars(creator).values() if isinstance(each, creator.MetaCreator)]


def is_library_executor(thing: object) -> bool:
    """Whether this is an executor whose class the user did not write. It never travels."""
    return isinstance(thing, Executor) and not is_users(type(thing).__module__)


class _ByteCounter:
    def __init__(self) -> None:
        self.total = 0

    def write(self, data: Any) -> None:
        self.total += memoryview(data).nbytes


class Survey(pickle.Pickler):
    """What can be reached from `roots`. With `follow_code` false, only what they hold as data.

    :ivar variables: What a worker must assign, since it imports their owners for itself.
    :ivar named: Every global and class attribute that was reached, the script's included.
    :ivar generators: The random generators, other than the two global ones.
    :ivar definitions: The user's functions and classes, and DEAP's primitives and made classes.
    :ivar arrays: The numpy arrays that hold no objects.
    :ivar memoized: The user's functions under `functools.cache` or `numba.jit`.
    :ivar unpicklable: The objects that pickle refuses, by id.
    :ivar error: What cut the survey short, if anything. It matters only if the roots must be sent.
    """

    def __init__(self, *roots: object, follow_code: bool = True) -> None:
        self._counter = _ByteCounter()
        super().__init__(self._counter, protocol=pickle.HIGHEST_PROTOCOL)
        self.variables: list[Variable] = []
        self.named: list[Named] = []
        self.generators: list[seeding.Generator] = []
        self.definitions: list[object] = []
        self.arrays: list[np.ndarray[Any, Any]] = []
        self.memoized: list[object] = []
        self.unpicklable: dict[int, object] = {}
        self.error: Exception | None = None
        self._follows_code = follow_code
        self._pending = list(roots)
        self._namespaces: list[ModuleType | type] = []
        self._names: set[str] = set()
        self._taken: set[tuple[int, str]] = set()
        self._readers: list[FunctionType] = []  # whose code has been read
        self._follow_pending()
        n_required = len(self.named)
        for function in self._readers:  # the list grows meanwhile
            if names_in(function.__code__).reads_any_global:
                self._take_all_globals(function)
                self._follow_pending()
        self.named[n_required:] = [
            each._replace(is_optional=True) for each in self.named[n_required:]
        ]
        self._take_lazy_globals()
        if self.memoized:
            self.variables.append(memoized.Memos(None, "", self.memoized))
        self.clear_memo()

    def _follow_pending(self) -> None:
        while self._pending:
            batch, self._pending = self._pending, []
            try:
                self.dump(batch)
            except Exception as error:
                self.error = error
            for namespace in self._namespaces:
                self._read_attributes(namespace)

    @property
    def n_bytes(self) -> int:
        """About how large the real pickle is."""
        return self._counter.total

    def reducer_override(self, thing: Any) -> Any:
        """Called by pickle once for each object that is not a number, a text or a container."""
        if thing is tuple:
            return NotImplemented
        if isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, type):
            self._visit_class(thing)
        elif isinstance(thing, gp.Primitive):
            self.definitions.append(thing)
        elif isinstance(thing, ModuleType):
            self._visit_module(thing)
        elif isinstance(thing, seeding.Generator):
            if seeding.is_users_generator(thing):
                self.generators.append(thing)
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            self._counter.total += thing.nbytes
            self.arrays.append(thing)
        elif memoized.is_memoized(thing):
            self.memoized.append(thing)
            self._visit_wrapper(thing)
        elif isinstance(thing, ctypes.CDLL) or is_library_executor(thing):
            # Pickle would take the one's address for a number, and may copy the other.
            self.unpicklable[id(thing)] = thing
        elif not _is_file_for_reading(thing):  # whose pickle would be all that it holds
            return self._reduce(thing)
        return _NOTHING

    def _visit_wrapper(self, wrapper: Any) -> None:
        self._pending.append(wrapper.__wrapped__)
        if memoized.is_from_numba(wrapper):
            self._pending += seeding.NumbaGenerator

    def _reduce(self, thing: Any) -> Any:
        if memoized.is_from_numba(thing) and memoized.wraps_users_function(thing):
            self._visit_wrapper(thing)  # numba's own pickle of a ufunc hides the function
            if not hasattr(thing, "_reduce_states"):  # a `cfunc`, which is an address
                self.unpicklable[id(thing)] = thing
                return _NOTHING
        reducer = cloudpickle.Pickler.dispatch_table.get(type(thing))
        try:
            reduced = reducer(thing) if reducer else thing.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:
            self.unpicklable[id(thing)] = thing
            self._pending.append(type(thing))
            return _NOTHING
        if isinstance(reduced, str):  # it goes by name, like a function under `functools.cache`
            self._pending.append(getattr(thing, "__wrapped__", None))
            return _NOTHING
        _, *contents = reduced
        arguments, state, items, pairs = [*contents, None, None, None][:4]
        return tuple, (), (reduced[0], arguments, state), items, pairs

    def _visit_function(self, function: FunctionType) -> None:
        module_name = function.__globals__.get("__name__")
        goes_by_name = is_importable(function)
        if is_users(module_name):
            self.definitions.append(function)
            if self._follows_code:
                self._read_code(function)
            if goes_by_name:
                self._take_defaults_and_closure(function)
        elif goes_by_name:
            self._pending.append(vars(function).get("__wrapped__"))
            return
        self._pending += [function.__defaults__, function.__kwdefaults__, vars(function)]
        self._pending += [contents for _, contents in closure_of(function)]

    def _read_code(self, function: FunctionType) -> None:
        self._readers.append(function)
        names = names_in(function.__code__)
        self._names |= names.all
        namespace = function.__globals__
        module_name = namespace.get("__name__", "")
        for name in names.globals:
            if name in namespace and self._is_new(namespace, name):
                self._take_global(module_name, name, namespace[name])
        if namespace.get(function.__name__) is function:
            self.named.append(Named(module_name, (function.__name__,), function))
        if not _ATTRIBUTE_REFLECTION.isdisjoint(names.globals) and not is_script(module_name):
            self._pending.append(sys.modules[module_name])
        for name in sorted(names.all):  # an import statement inside the function
            for imported in name, f"{namespace.get('__package__')}.{name}":
                if imported in sys.modules and is_users_module(sys.modules[imported]):
                    self._pending.append(sys.modules[imported])

    def _take_all_globals(self, function: FunctionType) -> None:
        namespace = function.__globals__
        goes_by_value = not is_importable(function)
        for name, value in list(namespace.items()):
            if _is_special(name):
                continue
            if self._is_new(namespace, name):
                self._take_global(namespace["__name__"], name, value)
            if goes_by_value and self._is_new(Global, f"{id(namespace)} {name}"):
                self.variables.append(Global(function, name, value))

    def _take_lazy_globals(self) -> None:
        """Those that the code both tests and assigns, as in `if handle is None: handle = ...`."""
        lazy: dict[tuple[int, str | int], LazyGlobal] = {}
        for function in self._readers:
            namespace = function.__globals__
            module_name = namespace["__name__"]
            owner = function if is_script(module_name) else sys.modules[module_name]
            for name in sorted(names_in(function.__code__).assigned):
                if name in namespace and self._is_tested(namespace, name):
                    lazy[id(namespace), name] = LazyGlobal(owner, name, namespace[name])
        if lazy:
            others = [each for each in self.variables if _place_of(each) not in lazy]
            self.variables = [*others, *lazy.values()]

    def _is_tested(self, namespace: dict[str, Any], name: str) -> bool:
        neighbours = (each for each in self._readers if each.__globals__ is namespace)
        return any(name in names_in(each.__code__).tested for each in neighbours)

    def _take_defaults_and_closure(self, function: FunctionType) -> None:
        for name in "__defaults__", "__kwdefaults__":
            if defaults := getattr(function, name):
                self.variables.append(Variable(function, name, defaults))
        for position, contents in closure_of(function):
            if not isinstance(contents, FunctionType | type):
                self.variables.append(Variable(function, position, contents))
        for name, value in vars(function).items():
            if not _is_special(name):
                self.variables.append(Variable(function, name, value))

    def _visit_class(self, class_: type) -> None:
        if isinstance(class_, gp.MetaEphemeral):
            self.definitions.append(class_)
            self._pending.append(vars(class_)["func"])
        elif isinstance(class_, creator.MetaCreator):
            self.definitions.append(class_)
            self._pending.append(vars(class_)["reduce_args"])
            self._namespaces.append(class_)
        elif jitted_class := _class_compiled_by_numba(class_):
            self._pending += [*seeding.NumbaGenerator, *_jitted_methods(jitted_class)]
        elif is_users(class_.__module__):
            self.definitions.append(class_)
            self._pending.append(class_.__bases__)
            if self._follows_code:
                self._pending += [_code_behind(member) for member in vars(class_).values()]
                self._namespaces.append(class_)

    def _visit_module(self, module: ModuleType) -> None:
        if module is creator:
            self._pending += created_classes()
        elif is_users_module(module) or not _is_standard(module):
            self._namespaces.append(module)

    def _read_attributes(self, owner: ModuleType | type) -> None:
        """Take the attributes that any code met so far names. Of a library, only the scalars."""
        attributes = vars(owner)
        is_library = isinstance(owner, ModuleType) and not is_users_module(owner)
        takes_all = not is_library and not _REFLECTION.isdisjoint(self._names)
        for name in sorted(attributes.keys() if takes_all else attributes.keys() & self._names):
            if _is_special(name):
                continue
            value = attributes[name]
            if isinstance(owner, type):
                if self._is_new(owner, name):
                    self._take_class_attribute(owner, name, value)
            elif (not is_library or type(value) in _SCALARS) and self._is_new(attributes, name):
                self._take_global(owner.__name__, name, value)

    def _is_new(self, namespace: object, name: str) -> bool:
        key = id(namespace), name
        is_new = key not in self._taken
        self._taken.add(key)
        return is_new

    def _take_global(self, module_name: str, name: str, value: object) -> None:
        self._pending.append(value)
        if _is_special(name):
            return
        self.named.append(Named(module_name, (name,), value))
        is_as_defined = is_importable(value) and getattr(value, "__name__", None) == name
        if not is_script(module_name) and not is_as_defined:
            self.variables.append(Variable(sys.modules[module_name], name, value))

    def _take_class_attribute(self, class_: type, name: str, value: object) -> None:
        is_method = hasattr(type(value), "__get__")
        if is_method and not is_script(getattr(_code_behind(value), "__module__", None)):
            return
        self._pending.append(value)
        self.named.append(Named(class_.__module__, (*class_.__qualname__.split("."), name), value))
        is_workers_own = is_importable(class_) or isinstance(class_, creator.MetaCreator)
        if is_workers_own and not isinstance(class_, enum.EnumType):
            self.variables.append(Variable(class_, name, value))


def _place_of(variable: Variable) -> tuple[int, str | int] | None:
    """For a global, the id of its namespace and its name."""
    if isinstance(variable, Global):
        return id(variable.namespace), variable.name
    if isinstance(variable.owner, ModuleType):
        return id(vars(variable.owner)), variable.name
    return None


def _class_compiled_by_numba(class_: type) -> Any:
    """numba's description of a `jitclass`, or of the class that its instances have."""
    attributes = vars(class_)
    instance_type = attributes.get("_numba_type_")
    description = attributes.get("class_type") or getattr(instance_type, "class_type", None)
    return description if memoized.is_from_numba(description) else None


def _jitted_methods(description: Any) -> list[FunctionType]:
    return [method.py_func for method in description.jit_methods.values()]


def _code_behind(member: object) -> object:
    """The function that a member of a class runs, if it is any kind of method."""
    if isinstance(member, FunctionType) or memoized.is_memoized(member):
        return member
    if isinstance(member, property):
        return [member.fget, member.fset]
    if isinstance(member, functools.cached_property | functools.partialmethod):
        return member.func
    return getattr(member, "__wrapped__", None) if hasattr(type(member), "__get__") else None


def _is_special(name: str) -> bool:
    """Whether Python itself, `abc` or `enum` keeps this attribute."""
    return name == "_abc_impl" or (name.startswith("_") and name.endswith("_"))


def _is_standard(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in sys.stdlib_module_names


def _is_file_for_reading(thing: object) -> bool:
    if not isinstance(thing, io.TextIOWrapper) or thing.closed:
        return False
    return thing.readable() and not thing.writable() and thing.seekable()
