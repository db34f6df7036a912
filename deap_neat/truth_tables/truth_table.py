"""A Boolean function, given for every combination of its inputs."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.truth_tables.bitvectors import (
    check_size,
    count_ones,
    input_words,
    n_words,
    pack_bits,
    unpack_bits,
)
from deap_neat.truth_tables.files import Source
from deap_neat.truth_tables.iwls import read_truth
from deap_neat.truth_tables.pla import read_pla
from deap_neat.truth_tables.plu import read_plu

_READERS = {".pla": read_pla, ".plu": read_plu, ".truth": read_truth}
_WORDS_AT_A_TIME = 2**13


class TruthTable:
    """In case i, input k is bit k of i. Only the outputs are stored, one bit each.

    `words` has a row for each output, packed as in `bitvectors`. `care_words` is like it, with
    0 where the output does not matter, or None if all do. The table takes both over.
    """

    def __init__(
        self,
        n_inputs: int,
        words: Array,
        care_words: Array | None = None,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
    ) -> None:
        check_size(n_inputs, len(words))
        self.n_inputs, self.n_outputs, self.n_cases = n_inputs, len(words), 2 ** int(n_inputs)
        self.words = self._frozen(words)
        self.care_words = None if care_words is None else self._frozen(care_words)
        if self.care_words is not None and count_ones(self.care_words) == self.n_cases * len(words):
            self.care_words = None
        self.input_names = tuple(input_names or (f"x{k}" for k in range(n_inputs)))
        self.output_names = tuple(output_names or (f"y{k}" for k in range(self.n_outputs)))
        if (len(self.input_names), len(self.output_names)) != (n_inputs, self.n_outputs):
            raise ValueError("there must be one name for each input and each output")

    def _frozen(self, words: Array) -> Array:
        shape = max(self.n_outputs, 1), n_words(self.n_cases)
        if words.dtype != np.uint64 or words.shape != shape:
            raise ValueError(f"expected uint64 words of the shape {shape}, not {words.shape}")
        if self.n_cases < 64:
            words = words & np.uint64(2**self.n_cases - 1)
        words = np.ascontiguousarray(words)
        words.flags.writeable = False
        return words

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "TruthTable":
        """Read a Berkeley .pla, an IWLS .truth or a benchmark suite's .plu file."""
        if (reader := _READERS.get(Path(path).suffix.lower())) is None:
            raise ValueError(f"{path}: the name must end in one of {', '.join(_READERS)}")
        return cls(*reader(Source(path)))

    @classmethod
    def from_function(cls, function: Callable[..., Any], n_inputs: int) -> "TruthTable":
        """Call `function` with each case's inputs as arguments. It returns 0, 1, or None for
        don't-care; or a sequence of these, one for each output."""
        check_size(n_inputs)
        words, cares = [], []
        for start in range(0, n_words(2**n_inputs), _WORDS_AT_A_TIME // 8):
            cases = np.arange(64 * start, min(64 * start + 8 * _WORDS_AT_A_TIME, 2**n_inputs))
            rows = (cases[:, None] >> np.arange(n_inputs) & 1).tolist()
            outputs = np.array([function(*row) for row in rows], object).reshape(len(rows), -1)
            care = np.not_equal(outputs, None)  # type: ignore[call-overload]
            words.append(pack_bits(np.where(care, outputs, 0), "the function's results"))
            cares.append(pack_bits(care, "care"))
        return cls(n_inputs, np.hstack(words), np.hstack(cares))

    @classmethod
    def from_bitwise(cls, function: Callable[..., Array], n_inputs: int) -> "TruthTable":
        """Like `from_function` for one output, and far faster: `function` gets an array of words
        for each input, and must use only `&`, `|`, `^` and `~`."""
        check_size(n_inputs)
        words = np.empty((1, n_words(2**n_inputs)), np.uint64)
        step = min(_WORDS_AT_A_TIME, words.shape[1])
        n_repeating = min(n_inputs, (64 * step).bit_length() - 1)
        repeating = [input_words(k, 0, step) for k in range(n_repeating)]
        steady = np.zeros(step, np.uint64), ~np.zeros(step, np.uint64)
        for column in (*repeating, *steady):
            column.flags.writeable = False
        for start in range(0, words.shape[1], step):
            high = [steady[64 * start >> k & 1] for k in range(n_repeating, n_inputs)]
            words[0, start : start + step] = function(*repeating, *high)
        return cls(n_inputs, words)

    def output(self, k: int) -> "TruthTable":
        """The table of output k alone."""
        if not -self.n_outputs <= k < self.n_outputs:
            raise IndexError(f"there is no output {k}: the table has {self.n_outputs}")
        care = None if self.care_words is None else self.care_words[k][None]
        name = [self.output_names[k]]
        return TruthTable(self.n_inputs, self.words[k][None], care, self.input_names, name)

    @property
    def inputs(self) -> Array:
        """Cases x inputs, a byte each. Evaluators never need this."""
        words = [input_words(k, 0, n_words(self.n_cases)) for k in range(self.n_inputs)]
        return unpack_bits(np.reshape(words, (-1, n_words(self.n_cases))), self.n_cases).T

    @property
    def outputs(self) -> Array:
        """Cases x outputs, a byte each."""
        return unpack_bits(self.words, self.n_cases).T

    @property
    def care(self) -> Array:
        """Cases x outputs: 0 where the output does not matter."""
        words = ~np.zeros_like(self.words) if self.care_words is None else self.care_words
        return unpack_bits(words, self.n_cases).T

    def __repr__(self) -> str:
        return f"<TruthTable of {self.n_inputs} inputs and {self.n_outputs} outputs>"
