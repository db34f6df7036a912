"""A Boolean function, given for every combination of its inputs."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deap_neat.circuits.tables.files import Source
from deap_neat.circuits.tables.iwls import read_truth
from deap_neat.circuits.tables.pla import read_pla
from deap_neat.circuits.tables.plu import read_plu
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import (
    WORD_BITS,
    check_size,
    count_ones,
    input_words,
    n_words,
    pack_bits,
    unpack_bits,
)

_READERS = {"pla": read_pla, "plu": read_plu, "truth": read_truth}
# How much of a table is computed at a time: a column of words stays in the cache, and the rows of
# the cases take a few megabytes.
_WORDS_AT_A_TIME = 2**13
_CASES_AT_A_TIME = 2**16


class TruthTable:
    """A function of up to 32 inputs. In case i, input k is bit k of i.

    Only the outputs are stored, one bit each. Most tables come from `read`, `from_function` or
    `from_bitwise`. The attributes `n_inputs`, `n_outputs` and `n_cases`, and those named like the
    parameters, are for reading.

    :param n_inputs: The number of inputs.
    :param words: Outputs x words of `numpy.uint64`, in which case i is bit i % 64 of word i // 64.
        The table takes the array over, and makes it read-only.
    :param care_words: Like `words`, with 0 where the output does not matter; None if all do.
    :param input_names: By default x0, x1 and so on.
    :param output_names: By default y0, y1 and so on.

    >>> import numpy as np
    >>> import deap_neat as dn
    >>> dn.TruthTable(2, np.array([[0b1000]], np.uint64)).outputs.tolist()
    [[0], [0], [0], [1]]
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
        self.n_inputs = n_inputs
        self.n_outputs = len(words)
        self.n_cases = 2 ** int(n_inputs)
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
        if self.n_cases < WORD_BITS:
            words = words & np.uint64(2**self.n_cases - 1)
        words = np.ascontiguousarray(words)
        words.flags.writeable = False
        return words

    @classmethod
    def read(cls, path: str | os.PathLike[str], format: str | None = None) -> TruthTable:
        r"""Read a file. A broken one is refused with the number of the line.

        :param path: A UTF-8 file of at most 256 MiB.
        :param format: "pla" for Berkeley PLA, "truth" for the IWLS contests' files, or "plu" for
            the General Boolean Function Benchmark Suite's. By default, the name's suffix.
        :return: The table, with the file's names for the signals if it has any.

        >>> import pathlib, tempfile
        >>> import deap_neat as dn
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "either")
        ...     _ = path.write_text(".i 2\n.o 1\n1- 1\n-1 1\n.e\n")
        ...     dn.TruthTable.read(path, format="pla").outputs.tolist()
        [[0], [1], [1], [1]]
        """
        choices = ", ".join(map(repr, _READERS))
        if format is None:
            format = Path(path).suffix.lower().removeprefix(".")
            if format not in _READERS:
                raise ValueError(
                    f"{path}: cannot tell the format from the name; give the format, "
                    f"as one of {choices}"
                )
        elif format not in list(_READERS):
            raise ValueError(f"format must be one of {choices}, not {format!r}")
        return cls(*_READERS[format](Source(path)))

    @classmethod
    def from_function(cls, function: Callable[..., Any], n_inputs: int) -> TruthTable:
        """Call a function on every case.

        :param function: Takes a case's inputs as arguments. It returns 0, 1, or None for
            don't-care; or a sequence of these, with one for each output.
        :param n_inputs: The number of its arguments.
        :return: Its table.

        >>> import deap_neat as dn
        >>> dn.TruthTable.from_function(lambda a, b: (a ^ b, a & b), 2).outputs.tolist()
        [[0, 0], [1, 0], [1, 0], [0, 1]]
        """
        check_size(n_inputs)
        words = []
        care_words = []
        for start in range(0, 2**n_inputs, _CASES_AT_A_TIME):
            cases = np.arange(start, min(start + _CASES_AT_A_TIME, 2**n_inputs))
            rows = (cases[:, None] >> np.arange(n_inputs) & 1).tolist()
            outputs = np.array([function(*row) for row in rows], object).reshape(len(rows), -1)
            care = np.not_equal(outputs, None)  # type: ignore[call-overload]
            words.append(pack_bits(np.where(care, outputs, 0), "the function's results"))
            care_words.append(pack_bits(care, "care"))
        return cls(n_inputs, np.hstack(words), np.hstack(care_words))

    @classmethod
    def from_bitwise(cls, function: Callable[..., Array], n_inputs: int) -> TruthTable:
        """Like `from_function` for one output, and far faster.

        :param function: Takes an array of words for each input, and combines them with `&`, `|`,
            `^` and `~` alone.
        :param n_inputs: The number of its arguments.
        :return: Its table.

        >>> import deap_neat as dn
        >>> dn.TruthTable.from_bitwise(lambda a, b: a & ~b, 2).outputs.tolist()
        [[0], [1], [0], [0]]
        """
        check_size(n_inputs)
        words = np.empty((1, n_words(2**n_inputs)), np.uint64)
        step = min(_WORDS_AT_A_TIME, words.shape[1])
        # The low inputs are the same in every step. Each of the others is constant within a step.
        n_low = min(n_inputs, (WORD_BITS * step).bit_length() - 1)
        low = [input_words(k, 0, step) for k in range(n_low)]
        constants = np.zeros(step, np.uint64), ~np.zeros(step, np.uint64)
        for column in (*low, *constants):
            column.flags.writeable = False
        for start in range(0, words.shape[1], step):
            high = [constants[WORD_BITS * start >> k & 1] for k in range(n_low, n_inputs)]
            words[0, start : start + step] = function(*low, *high)
        return cls(n_inputs, words)

    def output(self, k: int) -> TruthTable:
        """Take one output.

        :param k: Its number.
        :return: The table of that output alone.

        >>> import deap_neat as dn
        >>> dn.TruthTable.from_function(lambda a, b: (a ^ b, a & b), 2).output(1).output_names
        ('y1',)
        """
        if not -self.n_outputs <= k < self.n_outputs:
            raise IndexError(f"there is no output {k}: the table has {self.n_outputs}")
        care = None if self.care_words is None else self.care_words[k][None]
        names = [self.output_names[k]]
        return TruthTable(self.n_inputs, self.words[k][None], care, self.input_names, names)

    @property
    def inputs(self) -> Array:
        """Cases x inputs, a byte each. Evaluators never need this.

        >>> import deap_neat as dn
        >>> dn.problems.even_parity(2).inputs.tolist()
        [[0, 0], [1, 0], [0, 1], [1, 1]]
        """
        words = [input_words(k, 0, n_words(self.n_cases)) for k in range(self.n_inputs)]
        return unpack_bits(np.reshape(words, (-1, n_words(self.n_cases))), self.n_cases).T

    @property
    def outputs(self) -> Array:
        """Cases x outputs, a byte each.

        >>> import deap_neat as dn
        >>> dn.problems.even_parity(2).outputs.tolist()
        [[1], [0], [0], [1]]
        """
        return unpack_bits(self.words, self.n_cases).T

    @property
    def care(self) -> Array:
        """Cases x outputs, a byte each: 0 where the output does not matter.

        >>> import deap_neat as dn
        >>> dn.TruthTable.from_function(lambda a: 1 if a else None, 1).care.tolist()
        [[0], [1]]
        """
        words = ~np.zeros_like(self.words) if self.care_words is None else self.care_words
        return unpack_bits(words, self.n_cases).T

    def __repr__(self) -> str:
        return f"<TruthTable of {self.n_inputs} inputs and {self.n_outputs} outputs>"
