"""CPython's C interface for kernels, in which an object is its address. It needs the GIL.

A function that returns an object gives a new reference, or NULL with an exception set, unless its
comment says that the reference is borrowed.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from numba import types

from deap_neat.kernels.c_function import c_function
from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import WORD, Address, word_at

Object = int
NULL = 0

_BYTES_DATA = bytes.__basicsize__ - 1  # which counts the closing zero
_TUPLE_ITEMS = tuple.__basicsize__
_SIZE = object.__basicsize__  # a tuple, a list and a bytes object all start with their length
_LIST_ITEMS = _SIZE + WORD  # where a list holds the address of its items
_TYPE = object.__basicsize__ - WORD
#: Where a float, a numpy.float64 and a numpy.int64 hold their number.
NUMBER = object.__basicsize__
_FASTCALL_WITH_KEYWORDS = 0x82
_LIST_SUBCLASS = 1 << 25  # among the flags of a class


def _function(name: str, n_arguments: int, result: Any = types.intp) -> Any:
    return types.ExternalFunction(name, result(*[types.intp] * n_arguments))


retain = _function("Py_IncRef", 1, types.void)
discard = _function("Py_DecRef", 1, types.void)
#: Borrowed. NULL without an exception if the key is missing.
dict_item = _function("PyDict_GetItemWithError", 2)
attribute = _function("PyObject_GetAttr", 2)
pending_error = _function("PyErr_Occurred", 0)  # borrowed; NULL if there is none
clear_error = _function("PyErr_Clear", 0, types.void)
no_memory = _function("PyErr_NoMemory", 0)
vectorcall = _function("PyObject_Vectorcall", 4)  # function, arguments, their number, keywords
new_int = _function("PyLong_FromLongLong", 1)
int_value = _function("PyLong_AsLongLongAndOverflow", 2)
unsigned_value = _function("PyLong_AsUnsignedLongLong", 1, types.uint64)
float_value = _function("PyFloat_AsDouble", 1, types.float64)
_flags_of = _function("PyType_GetFlags", 1, types.ulong)
_as_word = _function("PyLong_AsLongLong", 1)
new_bytes = _function("PyBytes_FromStringAndSize", 2)  # their address, their number
subscript = _function("PyObject_GetItem", 2)
append = _function("PyList_Append", 2, types.intc)  # 0 if it succeeds
new_list = _function("PyList_New", 1)
new_instance = _function("PyType_GenericAlloc", 2)
new_float = types.ExternalFunction("PyFloat_FromDouble", types.intp(types.float64))
release_gil = _function("PyEval_SaveThread", 0)
acquire_gil = _function("PyEval_RestoreThread", 1, types.void)


@helper
def type_of(thing: Object) -> Object:
    """Borrowed."""
    return word_at(thing + _TYPE)  # type: ignore[no-any-return]


@helper
def is_list(thing: Object) -> bool:
    return bool(_flags_of(type_of(thing)) & _LIST_SUBCLASS)


@helper
def length_of(sequence: Object) -> int:
    """Of a tuple, a list or a bytes object."""
    return word_at(sequence + _SIZE)  # type: ignore[no-any-return]


@helper
def data_of(bytes_: Object) -> Address:
    return bytes_ + _BYTES_DATA


@helper
def items_of(tuple_: Object) -> Address:
    return tuple_ + _TUPLE_ITEMS


@helper
def item(items: Address, index: int) -> Object:
    """Borrowed, from an array of objects."""
    return word_at(items + index * WORD)  # type: ignore[no-any-return]


@helper
def list_item(list_: Object, index: int) -> Object:
    """Borrowed. The index is not checked."""
    return item(word_at(list_ + _LIST_ITEMS), index)


@helper
def retained(thing: Object) -> Object:
    """A new reference to a borrowed object, or NULL."""
    retain(thing)
    return thing


@helper
def discard_all(start: Address, stop: Address) -> None:
    """Discard the references that lie between two addresses."""
    while start < stop:
        discard(word_at(start))
        start += WORD


@helper
def give_to(list_: Object, thing: Object) -> bool:
    """Hand a new reference, or NULL, over to a list. False if an exception is set."""
    has_worked = thing != NULL and append(list_, thing) == 0
    discard(thing)
    return bool(has_worked)


@helper
def small_int(number: Object) -> int:
    """The value of an int that fits in a word."""
    return _as_word(number)  # type: ignore[no-any-return]


@helper
def call_method(owner: Object, name: Object, arguments: Address, n_arguments: int) -> Object:
    method = attribute(owner, name)
    if method == NULL:
        return NULL
    result: Object = vectorcall(method, arguments, n_arguments, NULL)
    discard(method)
    return result


class _MethodDefinition(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def address_of(function: Callable[..., int]) -> Address:
    """Compile a function of words. Kernels that call it through this address do not have it
    compiled into them. The code stays for as long as the process."""
    compiled = c_function(function, types.intp(*[types.intp] * function.__code__.co_argcount))
    _keep_for_ever(compiled)
    return int(compiled.address)


def _keep_for_ever(thing: object) -> None:
    """For what built-in functions point at without owning it. They may outlive this module."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


def native_method(owner: type, name: str, function: Callable[..., Object]) -> Any:
    """Compile `function(self, arguments, n_arguments, keywords)` into a method of the class.
    Bound to an instance, it is a built-in function, the fastest thing for Python to call."""
    address = address_of(function)
    definition = _MethodDefinition(name.encode(), address, _FASTCALL_WITH_KEYWORDS, None)
    _keep_for_ever(definition)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)
    return prototype(("PyDescr_NewMethod", ctypes.pythonapi))(owner, ctypes.addressof(definition))


@functools.cache
def built_in(function: Callable[..., Object]) -> Any:
    """A `native_method` of all objects. Unlike a kernel, it takes and returns objects. Its first
    argument is `self`, which `__get__` binds."""
    return native_method(object, function.__name__, function)
