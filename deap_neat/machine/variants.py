"""Choosing each node's recipe by the types of its arguments, while trees are lowered.

What a primitive does may depend on those: `numpy.add` of two bools is a logical or. Its recipe for
some types is a *variant*. Variants are made when a tree first needs them.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.machine import lowering
from deap_neat.machine.graphs import Graphs, RecipeTable
from deap_neat.machine.lowering import (
    ADF,
    ARGUMENT,
    COMPUTES_INTS,
    INEXACT,
    MEANING,
    NO_RECIPE,
    NO_STATE,
    OUTCOME,
    RECIPE,
    VALUE,
    WRAPS_INTS,
    Language,
)
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.reduction import Encode
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Kind, Vocabulary

_KINDS = {Kind.ARGUMENT: ARGUMENT, Kind.ADF: ADF, Kind.LITERAL: VALUE, Kind.EPHEMERAL: VALUE}


class Variant(NamedTuple):
    """What a node does with arguments of certain types."""

    recipe: Recipe | None  # None if it has to be called in Python
    result: Hashable = None  # the type
    #: If not, the recipe is right only on most rows. It still serves derivatives and exports.
    is_exact: bool = True
    computes_ints: bool = False
    #: Whether some of those are numpy's, which wrap around.
    wraps_ints: bool = False


class Expansion(NamedTuple):
    """A graph for each individual, and the findings of `lowering` about each."""

    graphs: Graphs
    findings: Array


class VariantTable:
    """The variants of a vocabulary's nodes. Several threads may use it.

    `variant_of` takes a code, and a type for each argument. A type is anything hashable, and
    `constant_types` are those of constants, as `tagged_constants` numbers them. On words there is
    only one.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        variant_of: Callable[[int, tuple[Hashable, ...]], Variant],
        constant_types: Sequence[Hashable],
        encode: Encode,
    ) -> None:
        self._vocabulary = vocabulary
        self._variant_of = variant_of
        self._encode = encode
        self._is_float = len(constant_types) > 1
        self._lock = threading.Lock()
        self._types = {type_: number for number, type_ in enumerate(constant_types)}
        self._recipes: dict[Hashable, tuple[int, Recipe]] = {}  # by key, with their numbers
        self._transitions: dict[tuple[int, int], int] = {}
        self._outcomes = [(0, 0, 0)] * len(vocabulary.entries)  # for each state
        self._meanings = np.zeros(len(vocabulary.entries), MEANING)
        for code, entry in enumerate(vocabulary.entries):
            if entry.kind in _KINDS:
                self._meanings[code] = _KINDS[entry.kind], entry.meaning or 0, 1
            else:
                self._meanings[code] = RECIPE, 0, 1
                self._add(code, [0] * len(entry.args))
        self._table: RecipeTable | None = None
        self._language = self._as_arrays()

    def expand(
        self, forest: Forest, input_types: Sequence[Hashable], n_results: int, traceable: bool
    ) -> Expansion:
        """See `lowering.expand`."""
        with self._lock:
            inputs = np.array(list(map(self._number_of, input_types)), np.int64)
            if len(self._types) > self._language.transitions.shape[1]:
                self._language = self._as_arrays()
        while True:
            graphs, findings, misses = lowering.expand(
                self._language, forest, inputs, n_results, traceable
            )
            if not len(misses):
                return Expansion(graphs, findings)
            with self._lock:
                for code, *types in set(map(tuple, misses.tolist())):
                    self._add(code, types[: self._vocabulary.arities[code]])
                self._language = self._as_arrays()

    @property
    def operations(self) -> frozenset[str]:
        """The names of all that a graph from this table has had so far."""
        recipes = [recipe for _, recipe in list(self._recipes.values())]
        return frozenset({"poison"} | {step.op for each in recipes for step in each.steps.values()})

    def _number_of(self, type_: Hashable) -> int:
        return self._types.setdefault(type_, len(self._types))

    def _add(self, code: int, types: Sequence[int]) -> None:
        """Make a variant, and the path of states that leads to it."""
        known = list(self._types)
        variant = self._variant_of(code, tuple(known[number] for number in types))
        outcome = 0, 0, NO_RECIPE
        if (recipe := variant.recipe) is not None:
            number, _ = self._recipes.setdefault(recipe.key, (len(self._recipes), recipe))
            findings = INEXACT * (not variant.is_exact) | COMPUTES_INTS * variant.computes_ints
            findings |= WRAPS_INTS * variant.wraps_ints
            outcome = number, self._number_of(variant.result), findings
            most_steps = self._meanings["most_steps"]
            most_steps[code] = max(
                most_steps[code], len(recipe.needed(recipe.result, recipe.failed))
            )
        state = code
        for type_ in types:
            if (state, type_) not in self._transitions:
                self._outcomes.append((0, 0, NO_RECIPE))
                self._transitions[state, type_] = len(self._outcomes) - 1
            state = self._transitions[state, type_]
        self._outcomes[state] = outcome

    def _as_arrays(self) -> Language:
        if self._table is None or len(self._table.entries) < len(self._recipes):
            recipes = [recipe for _, recipe in self._recipes.values()]
            self._table = RecipeTable.of(recipes, self._is_float, self._encode)
        transitions = np.full((len(self._outcomes), len(self._types)), NO_STATE, np.int32)
        for place, state in self._transitions.items():
            transitions[place] = state
        return Language(
            meanings=self._meanings.copy(),
            transitions=transitions,
            outcomes=np.array(self._outcomes, OUTCOME),
            table=self._table,
            has_tags=self._is_float,
            most_arguments=int(self._vocabulary.arities.max()),
        )
