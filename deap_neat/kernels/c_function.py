"""Compiling a Python function into one that is called by its address."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from deap_neat.kernels.jit import source_stamp


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function with C's calling convention, or load it from the disk cache. The result's
    `address` is valid for as long as the result lives."""
    stamp = "_" + source_stamp(function.__module__)
    function.__qualname__ = function.__qualname__.removesuffix(stamp) + stamp
    compile_ = functools.partial(numba.cfunc, signature, error_model="numpy", _nrt=False)
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # there is no folder to cache it in
        return compile_()(function)
