"""How kernels are compiled: lazily, cached on disk, and without the GIL unless they need it."""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy.typing as npt
from numba.core.types import unliteral

Array = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _source_stamp(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py"))))


def _compile(function: Function, **options: Any) -> Function:
    # numba checks only a kernel's own file, but kernels inline code from their layer and from
    # this one. Naming the cache entry after both keeps an update from running stale code.
    base = Path(__file__).parent
    folders = base, base.parent / function.__module__.split(".")[1]
    function.__qualname__ += "_" + "".join(f"{_source_stamp(folder):x}" for folder in folders)
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a function over arrays. The caller allocates them, and checks their sizes."""
    return _compile(function, nogil=True, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    compiled: Any = _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)
    # numba would compile it once more for every literal that a caller's variable starts as.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(Function, compiled)


def summing_helper(function: Function) -> Function:
    """A helper whose additions may be reordered, so that they run in vector registers."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, fastmath={"reassoc", "contract"})


def gil_kernel(function: Function) -> Function:
    """Compile a kernel that touches Python objects, and so keeps the GIL."""
    return _compile(function, _nrt=False)
