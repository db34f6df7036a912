"""Writing a JSON document atomically, and opening one with care."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

VERSION = 1
MAX_BYTES = 2**30
StrPath = str | os.PathLike[str]


class Mismatch(ValueError):
    """The file is sound, but is not for this use."""


def write_atomically(path: StrPath, text: str) -> None:
    """The file holds either its old text or all of the new, wherever the process is killed."""
    path = Path(os.path.realpath(path))
    partial = path.with_name(f"{path.name}.partial")
    with open(partial, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(partial, path)


def write(path: StrPath, kind: str, content: dict[str, Any]) -> None:
    document = {"format": f"deap_neat {kind}", "version": VERSION, **content}
    text = json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise ValueError(f"{path} would be larger than the limit of {MAX_BYTES >> 20} MiB")
    write_atomically(path, text)


@contextlib.contextmanager
def opened(path: StrPath, kind: str) -> Iterator[dict[str, Any]]:
    """The document. Whatever it lacks, while the block takes it apart, is reported as damage."""
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(Path(path).read_bytes())
        if not isinstance(document, dict) or document.get("format") != f"deap_neat {kind}":
            raise Mismatch(f"it is not a deap_neat {kind}")
        if document["version"] != VERSION:
            raise Mismatch(f"it has format version {document['version']!r}; upgrade deap_neat")
        yield document
    except Mismatch as error:
        raise ValueError(f"{path} cannot be used: {error}") from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ValueError(
            f"{path} is truncated or damaged ({type(error).__name__}: {error})"
        ) from error
