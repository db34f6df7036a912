"""How kernels are compiled: lazily, cached on disk, and without the GIL unless they need it."""

import functools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy.typing as npt
from numba.core.types import unliteral

from deap_neat.kernels import disk_cache

Array = npt.NDArray[Any]
#: A structured array. Inside a kernel, the fields of its items are attributes.
Records = Any

_PACKAGE_PARENT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (deap_neat[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _source(module: str) -> bytes:
    """The text of one of this package's modules; empty if the name is that of something else."""
    path = _PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@functools.cache
def _imported_by(module: str) -> frozenset[str]:
    """The module, and every module of this package that it imports, directly or not."""
    modules = {module}
    for origin, names in _OWN_IMPORT.findall(_source(module)):
        if _source(origin.decode()):
            modules |= _imported_by(origin.decode())
            continue
        for name in re.findall(rb"\w+", names):  # the origin is a folder, and these are its files
            modules |= _imported_by(f"{origin.decode()}.{name.decode()}")
    return frozenset(modules)


@functools.cache
def source_stamp(module: str) -> str:
    """A checksum of all the source from which a module's kernels can inline code or constants."""
    sources = map(_source, sorted(_imported_by(module)))
    return f"{zlib.crc32(b''.join(sources)):x}"


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # numba checks only a kernel's own file before it uses its cache. With the stamp in the entry's
    # name, a change to any file that the kernel draws on gives a new entry.
    function.__qualname__ += "_" + source_stamp(function.__module__)
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    disk_cache.enable(compiled, function)
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function over arrays. The caller allocates them, and checks their sizes."""
    return _compile(function, nogil=True, _nrt=False)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    compiled: Any = _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)
    if numba.config.DISABLE_JIT:
        return function
    # numba would compile it once more for every literal that a caller's variable starts as.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(Function, compiled)


def summing_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper whose additions may be reordered, so that they run in vector registers."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, fastmath={"reassoc", "contract"})


def gil_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that keeps the GIL: it touches Python objects, or is over at once."""
    return _compile(function, _nrt=False)
