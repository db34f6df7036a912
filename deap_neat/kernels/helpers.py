"""Helper processes, which fill the cache of kernels while a first run goes on.

Each runs a part of `deap_neat.precompile`, at the lowest priority. Nothing waits for one, so if it
fails, the run only has more to compile itself.
"""

import atexit
import contextlib
import hashlib
import importlib.util
import os
import platform
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

#: If this variable is set, no helper is started.
DISABLING_VARIABLE = "DEAP_NEAT_NO_HELPERS"

_started: set[str] = set()
_expected: dict[str, None] = {}  # in order
_has_missed = False


def start(part: str, outlives: bool = False) -> None:
    """Start the helper for a part, unless this process has done so before. Unless it `outlives`
    this process, it is killed when that exits."""
    if part in _started or os.environ.get(DISABLING_VARIABLE) or getattr(sys, "frozen", False):
        return
    _started.add(part)
    command = [sys.executable, "-P", "-m", "deap_neat.precompile", "--helper", part]
    paths = os.pathsep.join(os.path.abspath(each) for each in sys.path if isinstance(each, str))
    environment = os.environ | {DISABLING_VARIABLE: "1", "PYTHONPATH": paths}
    nowhere = subprocess.DEVNULL
    with contextlib.suppress(OSError):
        helper = subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, env=environment
        )
        atexit.register(_leave if outlives else _end, helper)


def _leave(helper: subprocess.Popen[bytes]) -> None:
    helper.returncode = 0  # or `Popen` would warn that it is still running


def _end(helper: subprocess.Popen[bytes]) -> None:
    helper.kill()
    helper.wait()


def expect(part: str) -> None:
    """Say that this process will need a part. If it has anything to compile, a helper does that."""
    _expected[part] = None
    if _has_missed:
        note_miss()


def note_miss() -> None:
    """Say that the cache lacks a kernel."""
    global _has_missed
    _has_missed = True
    if (os.process_cpu_count() or 1) > 1:
        for part in _expected:
            start(part)


# Without importing numba, only a receipt can tell that a part is in the cache.


def receipt_of(part: str) -> Path:
    """The file that lists a part's entries. It is named for all that decides which those are."""
    import platformdirs

    numba = importlib.util.find_spec("numba")
    origins = [__file__, numba.origin if numba else None]
    settings = sorted(each for each in os.environ.items() if each[0].startswith("NUMBA_C"))
    installs = [(each, os.stat(each).st_mtime) for each in origins if each]
    name = hashlib.sha256(repr((installs, settings, sys.version, platform.node())).encode())
    folder = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("deap_neat")
    return Path(folder, f"{part}.{name.hexdigest()[:16]}.txt")


def write_receipt(part: str, entries: Iterable[Path]) -> None:
    """Record which files of the cache hold a part's kernels, if that can be written."""
    with contextlib.suppress(OSError):
        receipt_of(part).parent.mkdir(parents=True, exist_ok=True)
        receipt_of(part).write_bytes(b"\n".join(map(os.fsencode, entries)))


def has_filled(part: str) -> bool:
    """Whether the part's kernels are most likely in the cache."""
    try:
        entries = receipt_of(part).read_bytes().splitlines()
    except OSError:
        return False
    return bool(entries) and all(map(os.path.exists, entries))
