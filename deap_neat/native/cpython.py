"""CPython's C interface for kernels, in which an object is its address. It needs the GIL.

A function that returns an object gives a new reference, or NULL with an exception set, unless its
comment says that the reference is borrowed.
"""

from typing import Any

from numba import types

from deap_neat.kernels.jit import helper
from deap_neat.kernels.memory import WORD, Address, word_at
from deap_neat.native.layout import BYTES_DATA, LENGTH, LIST_ITEMS, TUPLE_ITEMS, TYPE

Object = int
NULL = 0

_LIST_SUBCLASS = 1 << 25  # among the flags of a class


def _function(name: str, n_arguments: int, result: Any = types.intp) -> Any:
    return types.ExternalFunction(name, result(*[types.intp] * n_arguments))


retain = _function("Py_IncRef", 1, types.void)
discard = _function("Py_DecRef", 1, types.void)
#: Borrowed. NULL without an exception if the key is missing.
dict_item = _function("PyDict_GetItemWithError", 2)
attribute = _function("PyObject_GetAttr", 2)
code_of = _function("PyFunction_GetCode", 1)  # borrowed
pending_error = _function("PyErr_Occurred", 0)  # borrowed; NULL if there is none
clear_error = _function("PyErr_Clear", 0, types.void)
vectorcall = _function("PyObject_Vectorcall", 4)  # function, arguments, their number, keywords
new_int = _function("PyLong_FromLongLong", 1)
int_value = _function("PyLong_AsLongLongAndOverflow", 2)  # the int, where to note an overflow
_flags_of = _function("PyType_GetFlags", 1, types.ulong)
append = _function("PyList_Append", 2, types.intc)  # 0 if it succeeds
new_instance = _function("PyType_GenericAlloc", 2)
new_float = types.ExternalFunction("PyFloat_FromDouble", types.intp(types.float64))


@helper
def type_of(thing: Object) -> Object:
    """Borrowed."""
    return word_at(thing + TYPE)  # type: ignore[no-any-return]


@helper
def is_list(thing: Object) -> bool:
    return bool(_flags_of(type_of(thing)) & _LIST_SUBCLASS)


@helper
def length_of(sized: Object) -> int:
    """Of a list or a dict."""
    return word_at(sized + LENGTH)  # type: ignore[no-any-return]


@helper
def data_of(bytes_: Object) -> Address:
    return bytes_ + BYTES_DATA


@helper
def items_of(tuple_: Object) -> Address:
    return tuple_ + TUPLE_ITEMS


@helper
def item(items: Address, index: int) -> Object:
    """Borrowed, from an array of objects."""
    return word_at(items + index * WORD)  # type: ignore[no-any-return]


@helper
def list_item(list_: Object, index: int) -> Object:
    """Borrowed. The index is not checked."""
    return item(word_at(list_ + LIST_ITEMS), index)
