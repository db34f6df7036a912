"""Tuning the gates of a packed forest: which individuals, within which limits, on which threads."""

import math
import numbers
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from deap_neat.circuits.gate_search.cases import cases_by_output, is_whole_table, n_to_search
from deap_neat.circuits.gate_search.grammar import (
    forest_of,
    grammar_of,
    in_standard_order,
    symbols_of,
)
from deap_neat.circuits.gate_search.step import Rules
from deap_neat.circuits.gate_search.walk import Walk
from deap_neat.evaluation.objectives import SHAPE_OBJECTIVES
from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.kernels.hashing import Rng, new_generator, new_stream
from deap_neat.kernels.jit import Array
from deap_neat.kernels.threads import available_threads
from deap_neat.machine.bitvectors import WORD_BITS, unpack_bits
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Kind, Vocabulary

#: Without a limit on size, no tree grows past this. It bounds a walk's memory.
MAX_TREE_SIZE = 4096
#: Where the cases are too many to search on: the most rounds of drawing some, searching on them,
#: and adding those that the result gets wrong; and the most words of wrong cases that are added.
_MAX_ROUNDS = 4
_MAX_WRONG_WORDS = 256

#: The most work on one individual at an effort of 1: a few seconds, so that a run's time limit
#: and its callback get their turn.
_MAX_WORK = 3e9


@dataclass(frozen=True)
class GateSearch:
    """See `tuneGates`. `objectives` and `parsimony` are those of the scorer's evaluator."""

    scorer: BitScorer
    objectives: Sequence[str]
    parsimony: float
    effort: float
    max_depth: int
    max_size: int | None

    def __post_init__(self) -> None:
        if not (isinstance(self.effort, numbers.Real) and 0 < self.effort < math.inf):
            raise ValueError(f"effort must be a positive number, not {self.effort!r}")
        for entry in self._vocabulary.entries:
            if entry.kind == Kind.ADF:
                raise ValueError(
                    f"gates cannot be tuned in trees with ADFs, and {entry.name!r} is one"
                )

    @property
    def _vocabulary(self) -> Vocabulary:
        return self.scorer.compiled().vocabulary

    def improve(self, forest: Forest, n_best: int | None, rng: Rng) -> tuple[Array, Forest]:
        """Search from the `n_best` best distinct individuals, or from all.

        Returns the places of those that got better, and what they have become.
        """
        costs = self._costs(forest)
        order = np.lexsort(costs.T[::-1])
        if n_best is not None:
            order = order[forest.first_copies()[order] == order][:n_best]
        chosen = np.sort(order)
        start = forest.take(chosen)
        if n_to_search(self.scorer.cases, self.scorer.n_inputs) == self.scorer.n_cases:
            found = self.walk(start, self.scorer, rng)
        else:
            found = self._walk_on_samples(start, rng)
        better = np.flatnonzero(_is_less(self._costs(found), costs[chosen]))
        return chosen[better], found.take(better)

    def _costs(self, forest: Forest) -> Array:
        """Individuals x keys, by which they compare in turn: the objectives, and then the size."""
        scores = self.scorer.score(forest)
        metric = (-scores if self.scorer.maximised else scores) + self.parsimony * forest.sizes
        names = *self.objectives, "size"
        keys = [metric if name == "metric" else SHAPE_OBJECTIVES[name](forest) for name in names]
        return np.column_stack(keys)

    def _walk_on_samples(self, forest: Forest, rng: Rng) -> Forest:
        """Walk on random cases, and on those that the trees turn out to get wrong."""
        scorer = self.scorer
        generator = new_generator(rng)
        n_drawn = n_to_search(scorer.cases, scorer.n_inputs)
        drawn = generator.integers(scorer.n_cases, size=n_drawn)
        best = found = forest
        best_costs = self._costs(forest)
        for round_ in range(_MAX_ROUNDS):
            wrong = np.setdiff1d(self._some_wrong_cases(found, generator), drawn)
            if round_ and not len(wrong):
                break
            drawn = np.union1d(drawn, wrong)
            found = self.walk(found, scorer.subset(drawn), rng)
            costs = self._costs(found)
            better = np.flatnonzero(_is_less(costs, best_costs))
            best = best.with_replaced(better, found.take(better))
            best_costs[better] = costs[better]
        return best

    def _some_wrong_cases(self, forest: Forest, generator: np.random.Generator) -> Array:
        cases = []
        for i in range(len(forest)):  # one at a time, since each takes as much memory as the table
            for wrong in self.scorer.wrong_bits(forest.take(np.array([i])))[0]:
                words = np.flatnonzero(wrong)
                words = generator.choice(words, min(len(words), _MAX_WRONG_WORDS), replace=False)
                places, bits = np.nonzero(unpack_bits(wrong[words, None], WORD_BITS))
                cases.append(WORD_BITS * words[places] + bits)
        return np.concatenate(cases)

    def walk(self, forest: Forest, scorer: BitScorer, rng: Rng) -> Forest:
        """Take a walk from every tree, on the cases of `scorer`."""
        vocabulary = self._vocabulary
        grammars = {scope: grammar_of(vocabulary, scope) for scope in set(vocabulary.scopes)}
        cases = cases_by_output(scorer.cases, scorer.n_inputs)
        is_exact = self.scorer.cases.inputs is None or is_whole_table(cases[0], scorer.n_cases)
        parsimony = self.parsimony * scorer.n_cases / self.scorer.n_cases
        walks = []
        for k, symbols in enumerate(symbols_of(forest)):
            individual, output = divmod(k, forest.n_trees)
            growth, max_depth = self._room(forest, individual)
            rules = Rules(
                max_size=max(len(symbols), min(len(symbols) + growth, MAX_TREE_SIZE)),
                max_depth=max_depth,
                parsimony=float(parsimony),
                is_sample=not is_exact,
            )
            grammar = grammars[vocabulary.scopes[output % len(vocabulary.scopes)]]
            walks.append(Walk(symbols, grammar, cases[output], rules, new_stream(rng)))
        trees = self._run(walks, _MAX_WORK * self.effort / forest.n_trees)
        return forest_of(vocabulary, trees, forest.n_trees)

    def _run(self, walks: list[Walk], max_work: float) -> list[Array]:
        """The best tree of each walk. Each has its own stream, so the threads change nothing."""
        stop = threading.Event()

        def run(walk: Walk) -> Array:
            return in_standard_order(walk.grammar, walk.run(max_work, float(self.effort), stop))

        threads = min(self.scorer.threads or available_threads(), len(walks))
        if threads == 1:
            return list(map(run, walks))
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(run, walks))
            finally:
                stop.set()  # after an interrupt, the walks under way end too

    def _room(self, forest: Forest, individual: int) -> tuple[int, int]:
        """How many nodes each tree of an individual may gain, and how many levels it may have.

        An objective that comes before the metric may not get worse at all.
        """
        leading = self.objectives[: self.objectives.index("metric")]
        growth = MAX_TREE_SIZE
        if "size" in leading:
            growth = 0
        elif self.max_size is not None:
            growth = (self.max_size - int(forest.sizes[individual])) // forest.n_trees
        max_depth = min(self.max_depth, MAX_TREE_SIZE)
        if "depth" in leading:
            max_depth = min(max_depth, forest.depths[individual])
        return int(growth), int(max_depth)


def _is_less(costs: Array, others: Array) -> Array:
    """Whether each row comes before its counterpart, in lexicographic order."""
    return np.array([a < b for a, b in zip(costs.tolist(), others.tolist(), strict=True)], bool)
