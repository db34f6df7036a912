"""Calling a kernel many times with the same arrays, at the least cost."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numba

Result = TypeVar("Result")


def bound(kernel: Callable[..., Result], *fixed: Any, n_integers: int) -> Callable[..., Result]:
    """A kernel with its first arguments fixed. The others must be `n_integers` ints.

    Most of a short call's time goes to finding the types of its arguments. Here that is done once.
    """
    if not numba.config.DISABLE_JIT:
        types = *map(numba.typeof, fixed), *[numba.int64] * n_integers
        kernel = kernel.compile(types)  # type: ignore[attr-defined]
    return functools.partial(kernel, *fixed)
