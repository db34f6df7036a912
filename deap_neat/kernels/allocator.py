"""Keeping the C library's allocator from undoing a run's work."""

import functools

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
