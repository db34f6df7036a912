"""Scoring sub-machine-code programs, in which each bit of a word is a processor (a lane)."""

import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from deap import gp

from deap_neat.evaluation.plain_trees import PlainTrees
from deap_neat.evaluation.scorers.base import Compiled, Translation
from deap_neat.evaluation.scorers.comparing import BitComparer
from deap_neat.evaluation.tables import ColumnNames, word_columns
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import count_ones
from deap_neat.machine.columns import Column, Columns
from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.explorer import Untraceable
from deap_neat.tracing.word_symbols import trace
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Kind, Vocabulary, vocabulary_of

MAX_WIDTH = 64
_MACHINE_WIDTHS = 8, 16, 32, 64
_LANEWISE = {"constant", "not", "and", "or", "xor"}


class _CompiledWords(Compiled):
    """A tree with a primitive that is not compiled runs in Python, case by case."""

    def __init__(
        self, vocabulary: Vocabulary, translations: dict[int, Translation], all_ones: int
    ) -> None:
        super().__init__(vocabulary, translations)
        self._all_ones = all_ones

    @functools.cached_property
    def _trees(self) -> PlainTrees:
        meanings: dict[int, Any] = {}
        for code, entry in enumerate(self.vocabulary.entries):
            if entry.kind == Kind.FUNCTION:
                meanings[code] = functools.partial(_call_on_words, entry.meaning, self._all_ones)
            elif entry.kind == Kind.NAMED:
                meanings[code] = int(entry.meaning) & self._all_ones
        return PlainTrees(self.vocabulary, meanings, _decode)

    def outputs_in_python(self, individual: Forest, columns: Columns, n_outputs: int) -> Array:
        inputs = [column.memory[: columns.n_lanes].tolist() for column in columns.inputs]
        cases = list(zip(*inputs, strict=True)) if inputs else [()] * columns.n_lanes
        functions = self._trees.functions(individual, n_outputs)
        return np.array([[function(*case) for case in cases] for function in functions], np.uint64)


def _call_on_words(function: Callable[..., Any], all_ones: int, *words: int) -> int:
    return int(function(*words) & all_ones)


def _decode(values: Array) -> list[Any]:
    return list(values.view(np.uint64).tolist())


class WordScorer(BitComparer):
    """See `WordEvaluator`."""

    width: int
    _output_mask: int
    _machine_width: int
    _input_names: ColumnNames
    _target_names: ColumnNames

    def __init__(
        self,
        pset: Pset,
        inputs: Any,
        targets: Any,
        care: Any = None,
        *,
        width: int,
        output_bits: Iterable[int],
        metric: str = "errors",
        threads: int | None = None,
    ) -> None:
        super().__init__(pset, metric, threads)
        if not isinstance(width, numbers.Integral) or not 1 <= int(width) <= MAX_WIDTH:
            raise ValueError(f"width must be a whole number from 1 to {MAX_WIDTH}, not {width!r}")
        positions = list(output_bits) if isinstance(output_bits, Iterable) else []
        if not positions or not all(position in range(width) for position in positions):
            raise ValueError(
                f"output_bits must list positions from 0 to {width - 1}, not {output_bits!r}"
            )
        self.width = int(width)
        self._all_ones: int = 2**self.width - 1
        self._output_mask = sum({1 << int(position) for position in positions})
        self._machine_width = self._narrowest_machine()
        self._input_names = ColumnNames.of(inputs)
        self._target_names = ColumnNames.of(targets)
        self._set_cases(inputs, targets, care)
        self.compiled()

    def with_cases(self, inputs: Any, targets: Any, care: Any) -> Self:
        sibling = self._sibling()
        sibling._set_cases(inputs, targets, care)
        return sibling

    def _read(
        self, table: Any, name: str, n_columns: int | None, n_rows: int | None = None
    ) -> tuple[list[Column], int]:
        names = self._input_names if name == "inputs" else self._target_names
        table = names.arranged(table, name)
        dtype = f"u{self._machine_width // 8}"
        return word_columns(table, name, n_columns, n_rows, width=self.width, dtype=dtype)

    def _set_cases(self, inputs: Any, targets: Any, care: Any) -> None:
        input_columns, self.n_cases = self._read(inputs, "inputs", self.n_inputs)
        target_columns, _ = self._read(targets, "targets", None, self.n_cases)
        if not self.n_cases or not target_columns:
            raise ValueError("there are no cases")
        self.n_outputs = len(target_columns)
        if care is None:
            care = np.full((self.n_cases, self.n_outputs), self._all_ones, np.uint64)
        care_columns, _ = self._read(care, "care", self.n_outputs, self.n_cases)
        for column in care_columns:
            column.memory[:] &= self._output_mask
        dtype = target_columns[0].memory.dtype
        self.columns = Columns(input_columns, target_columns + care_columns, self.n_cases, dtype)
        self._count_hits()

    def _keep_cases(self, cases: Array) -> None:
        super()._keep_cases(cases)
        self._count_hits()

    def _count_hits(self) -> None:
        care_columns = self.columns.extras[self.n_outputs :]
        self.max_hits = sum(count_ones(column.memory) for column in care_columns)

    def _narrowest_machine(self) -> int:
        """The size of word, in bits, on which the most primitives compile."""
        entries = vocabulary_of(self.pset).entries
        functions = [entry for entry in entries if entry.kind == Kind.FUNCTION]

        def n_slow(bits: int) -> int:
            return sum(self._translate_for(bits, entry).recipe is None for entry in functions)

        return min((bits for bits in _MACHINE_WIDTHS if bits >= self.width), key=n_slow)

    def encode(self, constants: list[Any]) -> Array:
        for type_ in set(map(type, constants)) - {int}:
            if not issubclass(type_, numbers.Integral):
                odd = next(constant for constant in constants if type(constant) is type_)
                raise ValueError(f"a word's constants must be integers, not {odd!r}")
        return np.array([int(constant) & self._all_ones for constant in constants], np.uint64)

    def decode(self, values: Array) -> list[Any]:
        return _decode(values)

    def _compile(self, vocabulary: Vocabulary) -> Compiled:
        return _CompiledWords(vocabulary, self._translations(vocabulary), self._all_ones)

    def _translate(self, entry: Entry) -> Translation:
        return self._translate_for(self._machine_width, entry)

    def _translate_for(self, bits: int, entry: Entry) -> Translation:
        arity = len(entry.args)
        try:
            recipe, bindings = trace(entry.meaning, arity, self.width, bits)
        except Untraceable as reason:
            explanation = (
                f"slow, calls Python case by case, because {reason}. To make it fast, use only "
                "integers, bitwise operators, shifts, + - *, comparisons and if"
            )
            return Translation(None, explanation)
        explanation = f"fast, compiled to {recipe}, with {64 // bits} cases in 64 bits"
        return Translation(recipe, explanation, bindings)

    def predict(self, forest: Forest, inputs: Any) -> Array:
        columns = self.columns
        if inputs is not None:
            input_columns, n_cases = self._read(inputs, "inputs", self.n_inputs)
            columns = Columns(input_columns, [], n_cases, columns.dtype)
        return self.outputs(forest, columns).astype(np.uint64)

    def case_errors(self, forest: Forest) -> Array:
        errors: Array = np.bitwise_count(self.wrong_bits(forest)).sum(axis=1, dtype=np.int32)
        return errors

    def lane_view(self, tree: Individual, lane: int) -> gp.PrimitiveTree:
        """See `WordEvaluator.lane_view`."""
        if lane not in range(self.width):
            raise ValueError(f"lane must be from 0 to {self.width - 1}, not {lane!r}")
        compiled = self.compiled()
        view = gp.PrimitiveTree([])
        for node, code in zip(tree, self.pack([tree]).nodes["code"], strict=True):
            entry = compiled.vocabulary.entries[code]
            if entry.kind == Kind.FUNCTION:
                if not self._is_lanewise(compiled.translations[code].recipe):
                    raise ValueError(f"no lane sees {entry.name!r} by itself: it is not bitwise")
            elif entry.kind != Kind.ARGUMENT:
                value = entry.meaning if entry.kind == Kind.NAMED else node.value
                node = gp.Terminal(int(value) >> lane & 1, False, node.ret)
            view.append(node)
        return view

    def _is_lanewise(self, recipe: Recipe | None) -> bool:
        """Whether a recipe treats all lanes alike, and apart from each other."""
        return recipe is not None and all(
            step.op in _LANEWISE and (step.value or 0) & self._all_ones in (0, self._all_ones)
            for step in recipe.needed(recipe.result).values()
        )
