"""Holding Ctrl-C back for the moments in which a run's state is half written."""

import contextlib
import gc
import signal
import threading
from collections.abc import Iterator


class _Guard(threading.local):
    """Python raises KeyboardInterrupt in the main thread only, so each thread has its own state."""

    depth = 0
    is_pending = False

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if self.is_pending and not self.depth:
            self.is_pending = False
            raise KeyboardInterrupt

    def handle(self, *_: object) -> None:
        if not self.depth:
            raise KeyboardInterrupt
        self.is_pending = True


#: A context at whose end a Ctrl-C is raised that came within it, during `guarding_interrupts`.
uninterrupted = _Guard()


@contextlib.contextmanager
def guarding_interrupts() -> Iterator[None]:
    """Put `uninterrupted` in force, unless the program has a handler of its own for Ctrl-C."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    is_ours = is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    handler = uninterrupted.handle
    was_collecting = gc.isenabled()
    if is_ours:
        signal.signal(signal.SIGINT, handler)
    try:
        yield
    except KeyboardInterrupt:
        if was_collecting:  # it may have come just as a pause of the collector began or ended
            gc.enable()
        raise
    finally:
        if is_ours and signal.getsignal(signal.SIGINT) is handler:  # a callback may set another
            signal.signal(signal.SIGINT, signal.default_int_handler)
