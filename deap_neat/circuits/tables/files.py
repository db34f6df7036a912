"""What the readers of truth-table files share."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import check_size

MAX_FILE_BYTES = 2**28
_PLA_TYPES = ("f", "fd", "fr", "fdr", "r", "dr")
_IGNORED_DIRECTIVES = (".phase", ".pair", ".model")  # these do not change the function
_MAX_COUNT_DIGITS = 12  # far past every limit, and short of what `int` refuses


class Parsed(NamedTuple):
    """The arguments of a TruthTable."""

    n_inputs: int
    words: Array
    care_words: Array | None = None
    input_names: list[str] | None = None
    output_names: list[str] | None = None


class Source:
    """Iterates once over a file's lines, without comments and blank ones, and knows where it is."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.number = 1  # of the line that was read last
        if self.path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        data = self.path.read_bytes()
        self._lines = enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace"), 1)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        for number, line in self._lines:
            self.number = number
            if text := line.partition("#")[0].strip():
                return text
        raise StopIteration

    def error(self, message: str, number: int | None = None) -> ValueError:
        """An error to raise about a line: by default, the one that was read last."""
        return ValueError(f"{self.path}, line {number or self.number}: {message}")

    def check_size(self, n_inputs: int, n_outputs: int) -> None:
        """Refuse, at the present line, a table that is too large to hold."""
        try:
            check_size(n_inputs, n_outputs)
        except ValueError as error:
            raise self.error(str(error)) from None


def _is_row(line: str) -> bool:
    """Whether a line has only the characters of a cube, and so is not a title or a name."""
    return not line.strip("01234-~| \t")


class Header:
    """The directives of .pla and .plu files."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.counts: dict[str, int] = {}
        self.names: dict[str, list[str]] = {}
        self.type = "fd"
        self.n_rows = 0
        self.has_ended = False

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""
        if ".i" not in self.counts or ".o" not in self.counts:
            raise self.source.error(
                "expected .i and .o, the numbers of inputs and outputs, by here"
            )
        return self.counts[".i"], self.counts[".o"]

    def rows(self) -> Iterator[str]:
        """The lines that are not directives, up to `.e`. The caller counts `n_rows`."""
        for line in self.source:
            if line.startswith("."):
                self._directive(*line.split())
                if self.has_ended:
                    break
            elif self.counts or _is_row(line):  # other text before the directives is a title
                yield line

    def _directive(self, key: str, *values: str) -> None:
        key = ".p" if key.lower() == ".t" else key.lower()
        if key in (".e", ".end"):
            self.has_ended = True
        elif key in (".i", ".o", ".p"):
            self._count(key, values)
        elif key in (".ilb", ".ob"):
            self._names(key, list(values))
        elif key == ".type":
            if " ".join(values) not in _PLA_TYPES or self.n_rows:
                raise self.source.error(".type must be f, fd, fr, fdr, r or dr, before the rows")
            self.type = values[0]
        elif key not in _IGNORED_DIRECTIVES:
            raise self.source.error(f"the directive {key[:20]!r} is not supported")

    def _count(self, key: str, values: tuple[str, ...]) -> None:
        if len(values) != 1 or not values[0].isdecimal() or len(values[0]) > _MAX_COUNT_DIGITS:
            raise self.source.error(f"{key} needs one whole number")
        count = int(values[0])
        if key != ".p" and not count:
            raise self.source.error(f"{key} must be at least 1")
        if self.counts.setdefault(key, count) != count:
            raise self.source.error(f"{key} was already given as {self.counts[key]}")
        self.source.check_size(self.counts.get(".i", 0), self.counts.get(".o", 1))

    def _names(self, key: str, names: list[str]) -> None:
        size = ".i" if key == ".ilb" else ".o"
        number = self.source.number
        if size not in self.counts:
            raise self.source.error(f"{key} must come after {size}")
        while len(names) < self.counts[size]:  # the list may be wrapped over lines
            line = next(self.source, ".")
            if line.startswith(".") or _is_row(line):
                break
            names += line.split()
        if len(names) != self.counts[size]:
            raise self.source.error(
                f"{key} has {len(names)} names, for {self.counts[size]} signals", number
            )
        self.names[key] = names

    def parsed(self, words: Array, care: Array | None) -> Parsed:
        """The table of these words, once all rows are read. A truncated file is refused."""
        if not self.has_ended and self.n_rows < self.counts.get(".p", 0):
            raise self.source.error(
                f"the file ends after {self.n_rows} of its {self.counts['.p']} rows"
            )
        return Parsed(self.shape[0], words, care, self.names.get(".ilb"), self.names.get(".ob"))
