"""Berkeley PLA files, as espresso reads them."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deap_neat.circuits.tables.files import Header, Parsed, Source
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import LOW_INPUTS, N_LOW_INPUTS, n_words

# As in espresso's read_cube, 2 is another spelling of -; and in an output, 3 is of 0 and 4 of 1.
_SPELLINGS = str.maketrans("234", "-01")
_SEPARATORS = str.maketrans("", "", " \t|\N{NO-BREAK SPACE}")
# The letters of a file's type name the sets of cases that its cubes give.
_ON, _DONT_CARE, _OFF = "f", "d", "r"
_SYMBOLS = {_ON: "1", _DONT_CARE: "-", _OFF: "0"}
_OPPOSITES = {_ON: _OFF, _OFF: _ON}
_AXES: dict[str, int | slice] = {"0": 0, "1": 1, "-": slice(None)}


class _Cube(NamedTuple):
    inputs: str  # of 0, 1 and -
    outputs: str  # of those and ~, which says nothing


def read_pla(source: Source) -> Parsed:
    """Expand the cubes into a table."""
    header = Header(source)
    sets = _CaseSets(header)
    for cube in _cubes(header):
        for kind in header.type:
            if _SYMBOLS[kind] in cube.outputs:
                sets.add(kind, cube)
    on = sets.words(_ON) if _ON in header.type else ~sets.words(_OFF)
    care = on | sets.words(_OFF) if {_ON, _OFF} <= set(header.type) else None
    if _DONT_CARE in sets.by_kind:  # a case that is also on or off is still a don't-care
        care = ~sets.words(_DONT_CARE) if care is None else care & ~sets.words(_DONT_CARE)
    return header.parsed(on, care)


def _cubes(header: Header) -> Iterator[_Cube]:
    """The file's cubes. One may be wrapped over lines, but it ends where a line does."""
    source = header.source
    pieces: list[str] = []
    length = 0
    first_line = 0
    for line in header.rows():
        n_inputs, n_outputs = header.shape
        if not pieces:
            text = line.replace(" ", "")
            if len(text) == n_inputs + n_outputs and not text.strip("01-"):  # the usual row
                header.n_rows += 1
                yield _Cube(text[:n_inputs], text[n_inputs:])
                continue
            first_line = source.number
        pieces.append(line.translate(_SEPARATORS))
        length += len(pieces[-1])
        if odd := re.search("[^-01234~]", pieces[-1]):
            raise source.error(f"{odd[0]!r} cannot stand in a cube")
        if length > n_inputs + n_outputs:
            raise source.error(
                f"a cube needs exactly {n_inputs} inputs and {n_outputs} outputs", first_line
            )
        if length == n_inputs + n_outputs:
            text = "".join(pieces)
            if odd := re.search("[34~]", text[:n_inputs]):
                raise source.error(f"an input must be 0, 1 or -, not {odd[0]!r}", first_line)
            text = text.translate(_SPELLINGS)
            header.n_rows += 1
            yield _Cube(text[:n_inputs], text[n_inputs:])
            pieces.clear()
            length = 0
    if pieces:
        raise source.error("the last cube is incomplete", first_line)


class _CaseSets:
    """The on, off and don't-care sets of each output.

    A set's words have an axis for the outputs, and one for each input that does not vary within a
    word, the last input first. So the words of a cube are one plain index.
    """

    def __init__(self, header: Header) -> None:
        self.header = header
        self.by_kind: dict[str, Array] = {}
        self._outputs_with = functools.lru_cache(maxsize=4096)(_outputs_with)

    def add(self, kind: str, cube: _Cube) -> None:
        """Add a cube's cases to one set of the outputs that have that set's symbol."""
        outputs = self._outputs_with(_SYMBOLS[kind], cube.outputs)
        high_inputs = reversed(cube.inputs[N_LOW_INPUTS:])
        index = outputs, *map(_AXES.__getitem__, high_inputs)
        bits = _bits_in_a_word(cube.inputs[:N_LOW_INPUTS])
        self._set(kind)[index] |= bits
        opposite = self.by_kind.get(_OPPOSITES.get(kind, ""))
        if opposite is not None and (opposite[index] & bits).any():
            raise self.header.source.error("this cube contradicts an earlier one")

    def words(self, kind: str) -> Array:
        """A set as outputs x words."""
        n_inputs, n_outputs = self.header.shape
        return self._set(kind).reshape(n_outputs, n_words(2**n_inputs))

    def _set(self, kind: str) -> Array:
        if kind not in self.by_kind:
            n_inputs, n_outputs = self.header.shape
            high_axes = [2] * (n_inputs - N_LOW_INPUTS)
            self.by_kind[kind] = np.zeros((n_outputs, *high_axes), np.uint64)
        return self.by_kind[kind]


def _outputs_with(symbol: str, outputs: str) -> int | Array:
    """An index of the outputs that have a symbol. numpy is far faster on a plain number."""
    places = [k for k, each in enumerate(outputs) if each == symbol]
    return places[0] if len(places) == 1 else np.array(places)


@functools.cache
def _bits_in_a_word(low_inputs: str) -> np.uint64:
    bits = 2**64 - 1
    for literal, pattern in zip(low_inputs, LOW_INPUTS, strict=False):
        bits &= {"1": pattern, "0": ~pattern, "-": -1}[literal]
    return np.uint64(bits)
