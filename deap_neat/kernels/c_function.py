"""Compiling a Python function into one that is called by its address."""

import ctypes
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.ccallback import CFunc

from deap_neat.kernels import disk_cache
from deap_neat.kernels.jit import source_stamp


def keep_for_ever(thing: object) -> None:
    """Never free something whose address machine code holds. That code may outlive every module,
    as when an object's `__del__` calls it at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


def address_of(function: Callable[..., Any], signature: Any = None) -> int:
    """Compile a function with C's calling convention, or load it from the disk cache. By default
    it takes and returns words. Its code stays for as long as the process.

    Kernels that call it through this address do not have it compiled into them.
    """
    signature = signature or types.intp(*[types.intp] * function.__code__.co_argcount)
    stamp = "_" + source_stamp(function.__module__)
    function.__qualname__ = function.__qualname__.removesuffix(stamp) + stamp
    options = {"error_model": "numpy", "_nrt": False}
    compiled = CFunc(function, (signature.args, signature.return_type), {}, options)
    disk_cache.enable(compiled, function)
    compiled.compile()
    keep_for_ever(compiled)
    return int(compiled.address)
