"""Writing a JSON document atomically, and opening one with care."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

#: The latest format version of each kind of document. All earlier ones are read too.
VERSIONS = {"tree": 1, "checkpoint": 3}
MAX_BYTES = 2**30
StrPath = str | os.PathLike[str]
# What taking a damaged document apart can raise.
_DAMAGE = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError


class Mismatch(ValueError):
    """The file is sound, but is not for this use."""


def write_atomically(path: StrPath, text: str, *, is_only_writer: bool = False) -> None:
    """The file holds either its old text or all of the new, wherever the process is killed.

    The only writer uses one name for its unfinished files, so those of killed runs do not pile up.
    """
    path = Path(os.path.realpath(path))
    writer = "" if is_only_writer else f".{uuid.uuid4().hex}"
    unfinished = path.with_name(f"{path.name}{writer}.partial")
    try:
        with open(unfinished, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def write(
    path: StrPath, kind: str, content: dict[str, Any], *, is_only_writer: bool = False
) -> None:
    document = {"format": f"deap_neat {kind}", "version": VERSIONS[kind], **content}
    text = json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise ValueError(f"{path} would be larger than the limit of {MAX_BYTES >> 20} MiB")
    write_atomically(path, text, is_only_writer=is_only_writer)


@contextlib.contextmanager
def opened(path: StrPath, kind: str) -> Iterator[dict[str, Any]]:
    """The document. Whatever it lacks, while the block takes it apart, is reported as damage."""
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(Path(path).read_bytes())
        if not isinstance(document, dict) or document.get("format") != f"deap_neat {kind}":
            raise Mismatch(f"it is not a deap_neat {kind}")
        if document["version"] not in range(1, VERSIONS[kind] + 1):
            raise Mismatch(f"it has format version {document['version']!r}; upgrade deap_neat")
        yield document
    except Mismatch as error:
        raise refusal(path, error) from None
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{path} is truncated or damaged ({cause})") from error


def refusal(path: StrPath, reason: object) -> ValueError:
    return ValueError(f"{path} cannot be used: {reason}")
