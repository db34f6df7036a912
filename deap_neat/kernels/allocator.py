"""Keeping the C library's allocator and Python's garbage collector from undoing a run's work."""

import contextlib
import functools
import gc
from collections.abc import Iterator

import numpy as np

_LARGE_BYTES = 24 << 20  # glibc adapts to blocks of up to 32 MiB


@functools.cache
def expect_large_buffers() -> None:
    """Have glibc keep the buffers of one generation for the next.

    It returns freed memory to the system, and faults it in again, in pieces larger than the largest
    that it has seen freed. Freeing one large block halves the cost of a generation's buffers, and
    does nothing under other allocators.
    """
    np.empty(_LARGE_BYTES, np.uint8)


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """Hold the cyclic garbage collector back, for a block that leaves no cycles behind.

    Making thousands of lists would set it off again and again, to search all of them in vain.
    """
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
