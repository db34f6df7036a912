"""What the scorers of bits and of words share: counting the output bits that are wrong."""

import abc
import functools

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer, Translation, check_metric
from deap_neat.kernels.jit import Array
from deap_neat.machine.metric_summary import Summary
from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.machine.reduction import Reduction
from deap_neat.trees.deap_types import Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Kind, Vocabulary


class BitComparer(Scorer):
    """The extra columns are each output's target and then, if there are any, their care masks."""

    is_count = True
    #: The hits of a perfect program.
    max_hits: int

    def __init__(self, pset: Pset, metric: str, threads: int | None) -> None:
        check_metric(metric, ("errors", "hits"))
        super().__init__(pset, metric, metric == "hits", threads)

    def _translations(self, vocabulary: Vocabulary) -> dict[int, Translation]:
        translations = {}
        for code, entry in enumerate(vocabulary.entries):
            if entry.kind == Kind.FUNCTION:
                translations[code] = self._translate(entry)
            elif entry.kind == Kind.NAMED:
                recipe = Recipe.of_constant(self.encode([entry.meaning]).item())
                translations[code] = Translation(recipe, "constant")
        return translations

    @abc.abstractmethod
    def _translate(self, entry: Entry) -> Translation: ...

    def _comparisons(self, reduction: Reduction) -> list[tuple[Ref, ...]]:
        """For each output: its result, its target and, if there is one, its care mask."""
        return [
            (result, *reduction.extras[k :: self.n_outputs])
            for k, result in enumerate(reduction.results)
        ]

    @functools.cached_property
    def _loss_reduction(self) -> Reduction:
        reduction = self.new_reduction(len(self.columns.extras))
        for result, target, *care in self._comparisons(reduction):
            reduction.total(
                "count_differing_in" if care else "count_differing", result, target, *care
            )
        return reduction

    @functools.cached_property
    def _marking_reduction(self) -> Reduction:
        reduction = self.new_reduction(len(self.columns.extras))
        for result, target, *care in self._comparisons(reduction):
            wrong = reduction.emit("xor", result, target)
            reduction.store(reduction.emit("and", wrong, *care) if care else wrong)
        return reduction

    @functools.cached_property
    def _summary(self) -> Summary:
        scales = np.ones(self.n_outputs)
        return Summary(1.0, scales, maximised=bool(self.maximised), best=float(self.max_hits))

    def wrong_bits(self, forest: Forest) -> Array:
        """Individuals x outputs x words, with a 1 for each bit that matters and is wrong."""
        return self.stores(self._marking_reduction, forest)

    def residuals(self, forest: Forest) -> Array:
        words = np.ascontiguousarray(self.wrong_bits(forest))
        bits = np.unpackbits(words.view(np.uint8).reshape(len(words), -1), axis=1)
        return bits.compress(bits.any(axis=0), axis=1)
