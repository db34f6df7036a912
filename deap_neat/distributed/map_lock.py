"""Threads take turns at mapping, since the workers and the global random generators are shared."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType

# A mapped function that is inside one of these packages may be waiting for another thread.
_THREAD_PACKAGES = frozenset({"threading", "concurrent", "multiprocessing", "asyncio", "joblib"})
_RECHECK_SECONDS = 0.02

_changed = threading.Condition()
_mapping_threads: list[int] = []  # one entry for each map under way, the outermost first


@contextlib.contextmanager
def turn() -> Iterator[bool]:
    """Wait until no other thread is mapping. Yields whether this map is the outermost.

    A map that is called from a mapped function goes ahead at once, also from a thread that the
    function is waiting for.
    """
    thread = threading.get_ident()
    with _changed:
        while _mapping_threads and not _may_nest(thread, _mapping_threads[-1]):
            _changed.wait(_RECHECK_SECONDS)
        _mapping_threads.append(thread)
        is_outermost = len(_mapping_threads) == 1
    try:
        yield is_outermost
    finally:
        with _changed:
            if thread in _mapping_threads:
                _mapping_threads.reverse()
                _mapping_threads.remove(thread)
                _mapping_threads.reverse()
            _changed.notify_all()


def is_mapping() -> bool:
    """Whether this thread is inside a map."""
    return threading.get_ident() in _mapping_threads


def _may_nest(thread: int, mapping_thread: int) -> bool:
    if thread == mapping_thread:
        return True
    is_waiting = False
    frame: FrameType | None = sys._current_frames().get(mapping_thread)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(__package__):
            return is_waiting and module != __name__
        is_waiting |= module.partition(".")[0] in _THREAD_PACKAGES
        frame = frame.f_back
    return False


def _forget_other_threads() -> None:
    global _changed
    _changed = threading.Condition()
    _mapping_threads[:] = [each for each in _mapping_threads if each == threading.get_ident()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
