"""Berkeley PLA files, as espresso reads them."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.truth_tables.bitvectors import LOW_INPUTS, n_words
from deap_neat.truth_tables.files import Header, Parsed, Source

_SPELLINGS = str.maketrans("234", "-~1", " \t|\N{NO-BREAK SPACE}")
_AXES = {"0": 0, "1": 1, "-": slice(None)}
_SYMBOLS = {"f": "1", "d": "-", "r": "0"}  # the ON, don't-care and OFF sets


def _cubes(header: Header) -> Iterator[tuple[str, str]]:
    """Inputs and outputs. A cube may be wrapped over lines, and ends with one."""
    source, pieces, length, first = header.source, list[str](), 0, 0
    for line in header.rows():
        n_inputs, n_outputs = header.shape
        first = first if pieces else source.number
        pieces.append(line.translate(_SPELLINGS))
        length += len(pieces[-1])
        if odd := re.search("[^-01~]", pieces[-1]):
            raise source.error(f"{odd[0]!r} cannot stand in a cube")
        if length > n_inputs + n_outputs:
            raise source.error(
                f"a cube needs exactly {n_inputs} inputs and {n_outputs} outputs", first
            )
        if length == n_inputs + n_outputs:
            cube, pieces, length = "".join(pieces), [], 0
            if "~" in cube[:n_inputs]:
                raise source.error("an input must be 0, 1 or -", first)
            header.n_rows += 1
            yield cube[:n_inputs], cube[n_inputs:]
    if pieces:
        raise source.error("the last cube is incomplete", first)


@functools.cache
def _bits(low_inputs: str) -> np.uint64:
    bits = 2**64 - 1
    for literal, pattern in zip(low_inputs, LOW_INPUTS, strict=False):
        bits &= {"1": pattern, "0": ~pattern, "-": -1}[literal]
    return np.uint64(bits)


def _cases(inputs: str) -> tuple[Iterator[Any], np.uint64]:
    """A cube's words, as an index with an axis for each high input, and its bits within them."""
    return map(_AXES.get, inputs[:5:-1]), _bits(inputs[:6])


def read_pla(source: Source) -> Parsed:
    header, sets = Header(source), dict[str, Array]()

    def words_of(kind: str) -> Array:
        if kind not in sets:
            n_inputs, n_outputs = header.shape
            sets[kind] = np.zeros((n_outputs, *[2] * (n_inputs - 6)), np.uint64)
        return sets[kind]

    @functools.lru_cache(maxsize=4096)
    def affected(outputs: str, kind: str) -> Any:
        """An index of the outputs that a cube puts in a set. numpy is far faster on a plain one."""
        columns = [k for k, symbol in enumerate(outputs) if symbol == _SYMBOLS[kind]]
        return columns[0] if len(columns) == 1 else np.array(columns)

    for inputs, outputs in _cubes(header):
        for kind in header.type:
            if _SYMBOLS[kind] in outputs:
                where, bits = _cases(inputs)
                index = affected(outputs, kind), *where
                words_of(kind)[index] |= bits
                opposite = {"f": "r", "r": "f"}.get(kind)
                if opposite in sets and (sets[opposite][index] & bits).any():
                    raise source.error("this cube contradicts an earlier one")
    on = words_of("f") if "f" in header.type else ~words_of("r")
    care = on | words_of("r") if {"f", "r"} <= set(header.type) else None
    if "d" in sets:  # a case that is also on or off is still a don't-care
        care = ~sets["d"] if care is None else care & ~sets["d"]
    shape = header.shape[1], n_words(2 ** header.shape[0])
    return header.parsed(on.reshape(shape), None if care is None else care.reshape(shape))
