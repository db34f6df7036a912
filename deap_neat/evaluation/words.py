"""Sub-machine-code programs: a tree acts on a word, each bit of which is a processor (a lane)."""

import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from deap import gp

from deap_neat.evaluation.comparing import BitComparer
from deap_neat.evaluation.data import word_columns
from deap_neat.evaluation.evaluator import Translation
from deap_neat.evaluation.machine.columns import Column, Columns
from deap_neat.evaluation.machine.interpreter import Programs
from deap_neat.evaluation.machine.stepwise import call_recipe
from deap_neat.evaluation.tracing.explorer import Untraceable
from deap_neat.evaluation.tracing.words import trace
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Individual, Kind, Pset, vocabulary_of
from deap_neat.truth_tables.bitvectors import count_ones
from deap_neat.truth_tables.truth_table import TruthTable

_LANEWISE = {"constant", "not", "and", "or", "xor"}


class WordEvaluator(BitComparer):
    """Counts the wrong or right output bits of a program on words (Poli and Langdon 1999, sections
    13.3 and 13.4). Primitives are functions of Python ints; each result is cut to `width` bits.

    :param inputs: Cases x arguments, of integers below 2**width.
    :param targets: An integer for each case, or cases x outputs.
    :param width: The bits in a word, from 1 to 64.
    :param output_bits: The positions that are compared; 0 is the least significant.
    :param metric: "errors", to minimise, or "hits", to maximise.
    :param parsimony: The penalty for each node. The chapter uses 0.001.
    :param care: Like `targets`, with a 0 bit where that output does not matter in that case.
    :param threads: The most threads to use. By default, the cores available to the process.
    :param check_direction: Refuse individuals whose fitness weight contradicts the metric.
    """

    width: int
    parsimony: float
    _bits: int  # of the machine's word
    _columns_of: Callable[..., tuple[list[Column], int]]

    def __init__(
        self,
        pset: Pset,
        inputs: Any,
        targets: Any,
        *,
        width: int,
        output_bits: Iterable[int],
        metric: str = "errors",
        parsimony: float = 0.0,
        care: Any = None,
        threads: int | None = None,
        check_direction: bool = True,
    ) -> None:
        super().__init__(pset, metric, threads, check_direction)
        if not isinstance(width, numbers.Integral) or not 1 <= int(width) <= 64:
            raise ValueError(f"width must be a whole number from 1 to 64, not {width!r}")
        bits = list(output_bits) if isinstance(output_bits, Iterable) else []
        if not bits or not all(bit in range(width) for bit in bits):
            raise ValueError(
                f"output_bits must list positions from 0 to {width - 1}, not {output_bits!r}"
            )
        if not 0 <= parsimony < np.inf:
            raise ValueError(f"parsimony must be 0 or more, not {parsimony!r}")
        self.width, self.parsimony = int(width), parsimony
        self._bits = self._narrowest_machine()
        self._columns_of = functools.partial(
            word_columns, width=self.width, dtype=f"u{self._bits // 8}"
        )
        columns, self.n_cases = self._columns_of(inputs, "inputs", self.n_inputs)
        wanted, _ = self._columns_of(targets, "targets", None, self.n_cases)
        if not self.n_cases or not wanted:
            raise ValueError("there are no cases")
        self.n_outputs = len(wanted)
        care = (
            np.full((self.n_cases, self.n_outputs), 2**self.width - 1, np.uint64)
            if care is None
            else care
        )
        cared, _ = self._columns_of(care, "care", self.n_outputs, self.n_cases)
        for column in cared:
            column.memory[:] &= sum({1 << int(bit) for bit in bits})
        self.max_hits = sum(count_ones(column.memory) for column in cared)
        self.columns = Columns(columns, wanted + cared, self.n_cases, wanted[0].memory.dtype)
        self.compiled()

    @classmethod
    def from_table(cls, pset: Pset, table: TruthTable, **options: Any) -> "WordEvaluator":
        """One tree for all of a table's outputs: every lane gets the same inputs, and lane k is
        to give output k. Only constants can make the lanes differ."""
        if (width := table.n_outputs) > 64:
            raise ValueError(f"a word has at most 64 lanes, but the table has {width} outputs")
        ones = np.min_scalar_type(2**width - 1).type(2**width - 1)
        places = np.ones(width, ones.dtype) << np.arange(width, dtype=ones.dtype)
        inputs, targets, care = table.inputs * ones, table.outputs @ places, table.care @ places
        return cls(
            pset, inputs, targets, width=width, output_bits=range(width), care=care, **options
        )

    def _narrowest_machine(self) -> int:
        """The size of word, in bits, on which the most primitives compile."""
        entries = [e for e in vocabulary_of(self.pset).entries if e.kind == Kind.FUNCTION]
        sizes = [bits for bits in (8, 16, 32, 64) if bits >= self.width]
        return min(
            sizes, key=lambda bits: sum(bool(self._translate(0, e, bits).call) for e in entries)
        )

    def encode(self, constants: list[Any]) -> Array:
        for type_ in set(map(type, constants)):
            if not issubclass(type_, numbers.Integral):
                odd = next(constant for constant in constants if type(constant) is type_)
                raise ValueError(f"a word's constants must be integers, not {odd!r}")
        mask = 2**self.width - 1
        return np.array([int(constant) & mask for constant in constants], np.uint64)

    def _translate(self, code: int, entry: Entry, bits: int = 0) -> Translation:
        try:
            recipe, is_current = trace(
                entry.meaning, len(entry.args), self.width, bits or self._bits
            )
        except Untraceable as reason:
            explanation = (
                f"slow, calls Python case by case, because {reason}. To make it fast, use only "
                "integers, bitwise operators, shifts, + - *, comparisons and if"
            )
            call = functools.partial(_call_on_words, entry.meaning, 2**self.width - 1)
            return Translation(call_recipe(len(entry.args), code, False), explanation, call=call)
        explanation = (
            f"fast, compiled to {recipe}, with {64 // (bits or self._bits)} cases in 64 bits"
        )
        return Translation(recipe, explanation, is_current)

    def _score(self, programs: Programs, forest: Forest) -> Array:
        penalties = self.parsimony * forest.sizes
        return super()._score(programs, forest) + (-penalties if self.maximised else penalties)

    def _predict(self, program: Programs, inputs: Any) -> Array:
        columns = self.columns
        if inputs is not None:
            others, n_cases = self._columns_of(inputs, "inputs", self.n_inputs)
            columns = Columns(others, [], n_cases, columns.dtype)
        return self.outputs(program, columns)[0].astype(np.uint64)  # type: ignore[no-any-return]

    def _case_errors(self, programs: Programs) -> Array:
        return np.bitwise_count(self._wrong_bits(programs)).sum(axis=1, dtype=np.int32)  # type: ignore[no-any-return]

    def lane_view(self, tree: Individual, lane: int) -> Any:
        """The tree as one lane sees it (the chapter's Figure 13.3): every constant is replaced by
        its bit in that lane. The lowest bit of the view's result, on inputs of 0 and 1, is the
        lane's output. Each of the tree's functions must treat all lanes alike and apart."""
        if lane not in range(self.width):
            raise ValueError(f"lane must be from 0 to {self.width - 1}, not {lane!r}")
        vocabulary, translations, *_ = self.compiled()
        view = gp.PrimitiveTree([])
        for node, packed in zip(tree, self.pack([tree]).nodes, strict=True):
            entry = vocabulary.entries[packed["code"]]
            if entry.kind == Kind.FUNCTION:
                recipe = translations[packed["code"]].recipe
                for op, _operands, value in recipe.needed(recipe.result).values():
                    if op not in _LANEWISE or self.encode([value or 0]).item() not in (
                        0,
                        2**self.width - 1,
                    ):
                        raise ValueError(
                            f"no lane sees {entry.name!r} by itself: it is not bitwise"
                        )
            elif entry.kind != Kind.ARGUMENT:
                value = entry.meaning if entry.kind == Kind.NAMED else node.value
                node = gp.Terminal(int(value) >> lane & 1, False, node.ret)
            view.append(node)
        return view


def _call_on_words(
    function: Callable[..., Any], mask: int, failed: Array, columns: list[Array]
) -> tuple[Array, Array]:
    results = map(function, *(column.tolist() for column in columns))
    return np.array([int(result & mask) for result in results], np.uint64), failed
