"""Sub-machine-code evaluation of Boolean trees: each bit of a vector is one fitness case."""

from typing import Any

import numpy as np

from deap_neat.evaluation.comparing import BitComparer
from deap_neat.evaluation.data import as_matrix
from deap_neat.evaluation.evaluator import Translation
from deap_neat.evaluation.gates import gate_recipe, is_bit, learn_gate
from deap_neat.evaluation.machine.columns import MAX_TILE_BYTES, Column, Columns, padded_bytes
from deap_neat.evaluation.machine.interpreter import Programs
from deap_neat.evaluation.machine.vector import BLOCK_BYTES
from deap_neat.kernels.jit import Array
from deap_neat.trees.vocabulary import Entry, Pset
from deap_neat.truth_tables.bitvectors import count_ones, input_words, pack_bits, unpack_bits
from deap_neat.truth_tables.truth_table import TruthTable


class BitSlicedEvaluator(BitComparer):
    """Counts a Boolean program's wrong or right outputs (Poli and Langdon 1999, section 13.5).

    :param pset: Its functions may be any pure Boolean functions of up to 8 inputs.
    :param inputs: Cases x arguments of 0 and 1; or a `TruthTable`, without `targets`.
    :param targets: 0 or 1 for each case, or cases x outputs.
    :param metric: "errors", to minimise, or "hits", to maximise.
    :param care: Like `targets`, with 0 where the output does not matter. Those count neither as
        errors nor as hits.
    :param threads: The most threads to use. By default, the cores available to the process.
    :param check_direction: Refuse individuals whose fitness weight contradicts the metric.
    """

    def __init__(
        self,
        pset: Pset,
        inputs: Any,
        targets: Any = None,
        *,
        metric: str = "errors",
        care: Any = None,
        threads: int | None = None,
        check_direction: bool = True,
    ) -> None:
        super().__init__(pset, metric, threads, check_direction)
        if isinstance(inputs, TruthTable) != (targets is None) or (
            targets is None and care is not None
        ):
            raise ValueError("pass either a TruthTable alone, or inputs and targets")
        columns, self.n_cases = self._inputs(inputs)
        if not self.n_cases:
            raise ValueError("there are no cases")
        if targets is None:
            wanted, cared = inputs.words, inputs.care_words
        else:
            wanted = pack_bits(as_matrix(targets, "targets", n_rows=self.n_cases), "targets")
            cared = None
            if care is not None:
                cared = pack_bits(as_matrix(care, "care", len(wanted), self.n_cases), "care")
        self.n_outputs = len(wanted)
        if cared is None and self.n_cases % 64:
            cared = pack_bits(np.ones((self.n_cases, self.n_outputs), bool), "care")
        self.max_hits = self.n_cases * self.n_outputs if cared is None else count_ones(cared)
        extras = [_column(words) for words in (*wanted, *(() if cared is None else cared))]
        self.columns = Columns(columns, extras, wanted.shape[1], np.uint64)
        self.compiled()

    def _inputs(self, inputs: Any) -> tuple[list[Column], int]:
        if not isinstance(inputs, TruthTable):
            matrix = as_matrix(inputs, "inputs", self.n_inputs)
            return [_column(words) for words in pack_bits(matrix, "inputs")], len(matrix)
        if inputs.n_inputs != self.n_inputs:
            raise ValueError(
                f"the table has {inputs.n_inputs} inputs, but the pset takes {self.n_inputs}"
            )
        return [_counting_column(k) for k in range(self.n_inputs)], inputs.n_cases

    def encode(self, constants: list[Any]) -> Array:
        for constant in constants:
            if not is_bit(constant):
                raise ValueError(f"a Boolean tree's constants must be 0 or 1, not {constant!r}")
        return -np.array(constants, np.int64)

    def decode(self, values: Array) -> list[Any]:
        return (-values).tolist()  # type: ignore[no-any-return]

    def _translate(self, code: int, entry: Entry) -> Translation:
        table = learn_gate(entry.name, entry.meaning, len(entry.args))
        recipe = gate_recipe(table)
        return Translation(
            recipe, f"bit-sliced as {recipe} (truth table {''.join(map(str, table))})"
        )

    def _predict(self, program: Programs, inputs: Any) -> Array:
        columns, n_cases = self.columns, self.n_cases
        if inputs is not None:
            others, n_cases = self._inputs(inputs)
            columns = Columns(others, [], -(-n_cases // 64), np.uint64)
        return unpack_bits(self.outputs(program, columns)[0], n_cases)

    def _case_errors(self, programs: Programs) -> Array:
        errors = unpack_bits(self._wrong_bits(programs), self.n_cases)
        return errors[:, 0] if self.n_outputs == 1 else errors.sum(axis=1, dtype=np.int32)


def _column(words: Array) -> Column:
    """A table's words never change, so a large column is used where it lies."""
    if not words.flags.writeable and words.nbytes == padded_bytes(len(words), np.uint64) > 2**20:
        return Column(words)
    return Column.of(words, np.uint64)


def _counting_column(k: int) -> Column:
    """Input k of a full table: the same in every block, or runs of all 0 and all 1 blocks."""
    run = 2**k // 8  # bytes
    if run < BLOCK_BYTES:
        return Column.of(input_words(k, 0, BLOCK_BYTES // 8), np.uint64, mask=0)
    shift = (run // BLOCK_BYTES).bit_length() - 1 if run >= MAX_TILE_BYTES else 0
    words = input_words(k - shift, 0, ((run >> shift) + BLOCK_BYTES) // 8)
    return Column.of(words, np.uint64, shift, mask=run >> shift)
