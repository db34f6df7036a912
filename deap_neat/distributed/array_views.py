"""Arrays that share memory. Pickle would give each a copy, so their memory travels in one piece."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from numpy.lib.array_utils import byte_bounds

type _Array = npt.NDArray[Any]

#: A larger group of interleaved arrays is taken to share elements, without a look at each pair.
_MOST_COMPARED = 16
_MOST_WORK = 1000  # for `numpy.may_share_memory`, which answers yes when it gives up


class View(NamedTuple):
    """An array, as a part of some bytes that other arrays use too."""

    memory: _Array
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    kind: type[_Array]
    is_writeable: bool

    def find(self) -> _Array:
        """On a worker: the array."""
        array: _Array = np.ndarray(self.shape, self.dtype, self.memory, self.offset, self.strides)
        array.flags.writeable = self.is_writeable
        return array if self.kind is np.ndarray else array.view(self.kind)


def views_among(arrays: Iterable[_Array]) -> dict[int, View]:
    """By id, the arrays that can see what is written to another of them, or the reverse."""
    views = {}
    for group in _groups_with_overlapping_bounds(filter(_is_plain, arrays)):
        if not _are_linked(group):
            continue
        span = _Span(group)
        memory = np.asarray(span)
        for array in group:
            views[id(array)] = View(
                memory=memory,
                offset=array.ctypes.data - span.start,
                shape=array.shape,
                strides=array.strides,
                dtype=array.dtype,
                kind=type(array),
                is_writeable=array.flags.writeable,
            )
    return views


class _Span:
    """The bytes from the first to the last of some arrays, which it keeps alive."""

    def __init__(self, arrays: list[_Array]) -> None:
        starts, ends = zip(*map(byte_bounds, arrays), strict=True)
        self._arrays = arrays
        self.start: int = min(starts)
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (max(ends) - self.start,),
            "data": (self.start, False),
        }


def _is_plain(array: _Array) -> bool:
    """Whether it has elements, and its pickle holds nothing else."""
    return array.nbytes > 0 and type(array).__reduce__ is np.ndarray.__reduce__


def _groups_with_overlapping_bounds(arrays: Iterable[_Array]) -> Iterator[list[_Array]]:
    bounded = [(byte_bounds(array), array) for array in arrays]
    group: list[_Array] = []
    group_end = 0
    for (start, end), array in sorted(bounded, key=lambda pair: pair[0]):
        if group and start >= group_end:
            yield group
            group = []
        group.append(array)
        group_end = max(group_end, end)
    yield group


def _are_linked(group: list[_Array]) -> bool:
    """Columns of one table overlap in their bounds, yet have no element in common."""
    if not any(array.flags.writeable for array in group):
        return False
    if len(group) > _MOST_COMPARED:
        return True
    pairs = itertools.combinations(group, 2)
    return any(np.may_share_memory(*pair, _MOST_WORK) for pair in pairs)
