"""The disk cache of compiled kernels, which can only ever cost a run the time of compiling.

numba's own cache numbers its files in an index. Two processes that compile at once can take the
same number, and leave one's code under the other's signature. Here an entry is one file, which is
named for its key and holds that key and a checksum.
"""

import contextlib
import hashlib
import pickle
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from deap_neat.kernels import helpers, waiting

_CHECKSUM_BYTES = 4
_NAME_BYTES = 8

#: The entries that this process has read or written.
used_entries: set[Path] = set()


class _Entries:
    """Stands in for numba's `IndexDataCacheFile`."""

    def __init__(self, stem: Path, source_stamp: object) -> None:
        self._stem = stem
        self._edition = numba.__version__, source_stamp

    def _path_of(self, key: object) -> Path:
        name = hashlib.blake2b(repr(key).encode(), digest_size=_NAME_BYTES).hexdigest()
        return Path(f"{self._stem}.{name}.nbc")

    def load(self, key: object) -> Any:
        """None if the entry is missing, damaged or outdated."""
        try:
            content = self._path_of(key).read_bytes()
        except OSError:
            return None
        checksum = content[:_CHECKSUM_BYTES]
        payload = content[_CHECKSUM_BYTES:]
        if not payload or checksum != _checksum_of(payload):
            return None
        edition, entry = pickle.loads(payload)
        if edition != self._edition:  # another numba's types might not unpickle
            return None
        stored_key, data = pickle.loads(entry)
        if stored_key != key:
            return None
        used_entries.add(self._path_of(key))
        return data

    def save(self, key: object, data: object) -> None:
        payload = pickle.dumps((self._edition, serialize.dumps((key, data))))
        draft = Path(f"{self._stem}.{uuid.uuid4().hex[: 2 * _NAME_BYTES]}.tmp")
        try:
            draft.write_bytes(_checksum_of(payload) + payload)
            used_entries.add(draft.replace(self._path_of(key)))
        finally:
            draft.unlink(missing_ok=True)


def _checksum_of(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_BYTES)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Entries(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports all that it needs to compile, which takes a quarter of a short
        run. Of that, loaded code could only need the runtime for arrays, which kernels go without.
        """
        result = self._load_overload(signature, context)
        if result is None:
            helpers.note_miss()
            waiting.show(self._py_func.__module__.partition(".")[2])
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        waiting.clear()
        with contextlib.suppress(OSError):  # as on a full disk
            super().save_overload(signature, result)


def enable(compiled: Any, function: Callable[..., Any]) -> None:
    """Have numba's dispatcher or C function use the cache, if there is a folder to write it in."""
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(function)
