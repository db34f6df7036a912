"""Keeping a second run from using the same checkpoint."""

import logging
import os
import weakref

import portalocker

from deap_neat.json_files import documents
from deap_neat.json_files.documents import StrPath

_logger = logging.getLogger("deap_neat")
_held: weakref.WeakSet[RunLock] = weakref.WeakSet()


class RunLock:
    """A context that holds the file `path.lock`. The lock ends with the process that took it."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        # Not filelock, whose audit hook would slow every `id` and `deepcopy` in the process.
        self._lock = portalocker.TemporaryFileLock(f"{os.path.realpath(path)}.lock", timeout=0)

    def __enter__(self) -> None:
        os.makedirs(os.path.dirname(self._lock.filename), exist_ok=True)
        try:
            self._lock.acquire()
        except portalocker.AlreadyLocked:
            raise documents.refusal(self._path, "another run is using it") from None
        except portalocker.LockException as error:
            _logger.warning(
                f"{self._path} cannot be locked ({error}), so a second run on it is not noticed."
            )
        _held.add(self)

    def __exit__(self, *_: object) -> None:
        _held.discard(self)
        self._lock.release()

    def leave_to_parent(self) -> None:
        """In a forked child: close its copy of the file, which would keep the lock alive."""
        if self._lock.fh is not None:
            self._lock.fh.close()
            self._lock.fh = None


def _after_fork() -> None:
    for lock in list(_held):
        lock.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
