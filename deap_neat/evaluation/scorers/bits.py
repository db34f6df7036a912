"""Sub-machine-code scoring of Boolean trees: each bit of a vector is one fitness case."""

import functools
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from deap_neat.evaluation.scorers.base import Compiled, Translation
from deap_neat.evaluation.scorers.comparing import BitComparer
from deap_neat.evaluation.tables import ColumnNames, as_matrix
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import (
    count_ones,
    input_words,
    n_words,
    pack_bits,
    unpack_bits,
)
from deap_neat.machine.columns import MAX_TILE_BYTES, Column, Columns, padded_bytes
from deap_neat.machine.vector import BLOCK_BYTES
from deap_neat.tracing.bindings import variables_read
from deap_neat.tracing.gates import gate_recipe, is_bit, learn_gate
from deap_neat.trees.deap_types import Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Vocabulary

_LARGE_BYTES = 2**20  # a column larger than this is not worth a second copy


@runtime_checkable
class FullTable(Protocol):
    """What is read of a `TruthTable`. Input k is bit k of a case's number."""

    @property
    def n_inputs(self) -> int: ...

    @property
    def n_cases(self) -> int: ...

    @property
    def words(self) -> Array:
        """Outputs x words, packed as in `bitvectors`."""

    @property
    def care_words(self) -> Array | None:
        """Likewise, with a 1 where an output matters; None if all do."""


class BitCases(NamedTuple):
    """Fitness cases as signals x words, packed as in `bitvectors`. This form suits any CPU."""

    n_cases: int
    inputs: Array | None  # None for a full truth table, where input k is bit k of a case's number
    targets: Array
    care: Array | None  # None if every bit of every word matters

    def take(self, cases: Array, n_inputs: int) -> BitCases:
        """The cases with these numbers."""
        shifts = (cases & 63).astype(np.uint64)

        def bits_of(words: Array) -> Array:
            return _packed(words[:, cases >> 6] >> shifts)

        if self.inputs is None:
            inputs = _packed(cases >> np.arange(n_inputs)[:, None])
        else:
            inputs = bits_of(self.inputs)
        care = None if self.care is None else bits_of(self.care)
        return BitCases(len(cases), inputs, bits_of(self.targets), care)


def _packed(numbers: Array) -> Array:
    """The lowest bits of signals x cases, as signals x words."""
    return pack_bits((numbers.astype(np.uint8) & 1).view(bool).T, "cases")


class BitScorer(BitComparer):
    """See `BitSlicedEvaluator`."""

    def __init__(
        self,
        pset: Pset,
        inputs: Any,
        targets: Any = None,
        care: Any = None,
        metric: str = "errors",
        threads: int | None = None,
    ) -> None:
        super().__init__(pset, metric, threads)
        self._input_names = ColumnNames.of(inputs)
        self._target_names = ColumnNames.of(targets)
        self._set_cases(self._read_cases(inputs, targets, care))
        self.compiled()

    def with_cases(self, inputs: Any, targets: Any, care: Any) -> Self:
        sibling = self._sibling()
        sibling._set_cases(self._read_cases(inputs, targets, care))
        return sibling

    def _read_cases(self, inputs: Any, targets: Any, care: Any) -> BitCases:
        is_table = isinstance(inputs, FullTable)
        if is_table != (targets is None) or (is_table and care is not None):
            raise ValueError("pass either a TruthTable alone, or inputs and targets")
        words, n_cases = self._read_inputs(inputs)
        if is_table:
            return BitCases(n_cases, words, inputs.words, inputs.care_words)
        if not n_cases:
            raise ValueError("there are no cases")
        targets = self._target_names.arranged(targets, "targets")
        targets = pack_bits(as_matrix(targets, "targets", n_rows=n_cases), "targets")
        if care is not None:
            care = self._target_names.arranged(care, "care")
            care = pack_bits(as_matrix(care, "care", len(targets), n_cases), "care")
        return BitCases(n_cases, words, targets, care)

    def _read_inputs(self, inputs: Any) -> tuple[Array | None, int]:
        """The inputs as `BitCases` has them, and the number of cases."""
        if not isinstance(inputs, FullTable):
            matrix = as_matrix(
                self._input_names.arranged(inputs, "inputs"), "inputs", self.n_inputs
            )
            return pack_bits(matrix, "inputs"), len(matrix)
        if inputs.n_inputs != self.n_inputs:
            raise ValueError(
                f"the table has {inputs.n_inputs} inputs, but the pset takes {self.n_inputs}"
            )
        return None, inputs.n_cases

    def _set_cases(self, cases: BitCases) -> None:
        self.n_cases = cases.n_cases
        self.n_outputs = len(cases.targets)
        if cases.care is None and cases.n_cases % 64:  # the rest of the last word does not matter
            everything = np.ones((self.n_cases, self.n_outputs), bool)
            cases = cases._replace(care=pack_bits(everything, "care"))
        if cases.care is None:
            self.max_hits = self.n_cases * self.n_outputs
        else:
            self.max_hits = count_ones(cases.care)
        self.cases = cases

    def _keep_cases(self, cases: Array) -> None:
        self._set_cases(self.cases.take(cases, self.n_inputs))
        for name in "columns", "_loss_reduction", "_marking_reduction":  # a care mask may have come
            vars(self).pop(name, None)

    def _case_arrays(self) -> list[Array]:
        return [words for words in self.cases[1:] if words is not None]

    @functools.cached_property
    def columns(self) -> Columns:  # type: ignore[override]
        """The cases in the layout of this CPU, which is never pickled."""
        care = () if self.cases.care is None else self.cases.care
        extras = [_column(words) for words in (*self.cases.targets, *care)]
        return self._columns_of(self.cases.inputs, self.n_cases, extras)

    def _columns_of(self, inputs: Array | None, n_cases: int, extras: list[Column]) -> Columns:
        if inputs is None:
            columns = [_counting_column(k) for k in range(self.n_inputs)]
        else:
            columns = [_column(words) for words in inputs]
        return Columns(columns, extras, n_words(n_cases), np.uint64)

    def encode(self, constants: list[Any]) -> Array:
        for constant in constants:
            if not is_bit(constant):
                raise ValueError(f"a Boolean tree's constants must be 0 or 1, not {constant!r}")
        return -np.array(constants, np.int64)  # 1 is a word of all ones

    def decode(self, values: Array) -> list[Any]:
        return list((-values).tolist())

    def _compile(self, vocabulary: Vocabulary) -> Compiled:
        return Compiled(vocabulary, self._translations(vocabulary))

    def _translate(self, entry: Entry) -> Translation:
        bindings = variables_read(entry.meaning)
        table = learn_gate(entry.name, entry.meaning, len(entry.args))
        recipe = gate_recipe(table)
        digits = "".join(map(str, table))
        return Translation(recipe, f"bit-sliced as {recipe} (truth table {digits})", bindings)

    def predict(self, forest: Forest, inputs: Any) -> Array:
        if inputs is None:
            return unpack_bits(self.outputs(forest), self.n_cases)
        words, n_cases = self._read_inputs(inputs)
        return unpack_bits(self.outputs(forest, self._columns_of(words, n_cases, [])), n_cases)

    def case_errors(self, forest: Forest) -> Array:
        errors = unpack_bits(self.wrong_bits(forest), self.n_cases)
        return errors[:, 0] if self.n_outputs == 1 else errors.sum(axis=1, dtype=np.int32)


def _column(words: Array) -> Column:
    """A scorer's words never change, so a large column is used where it lies."""
    if words.nbytes > _LARGE_BYTES and words.nbytes == padded_bytes(len(words), np.uint64):
        return Column(words)
    return Column.of(words, np.uint64)


def _counting_column(k: int) -> Column:
    """Input k of a full table: the same in every block, or runs of all 0 and all 1 blocks."""
    run_bytes = 2**k // 8
    if run_bytes < BLOCK_BYTES:
        return Column.of(input_words(k, 0, BLOCK_BYTES // 8), np.uint64, mask=0)
    shift = (run_bytes // BLOCK_BYTES).bit_length() - 1 if run_bytes >= MAX_TILE_BYTES else 0
    stored_run_bytes = run_bytes >> shift
    words = input_words(k - shift, 0, (stored_run_bytes + BLOCK_BYTES) // 8)
    return Column.of(words, np.uint64, shift, mask=stored_run_bytes)
