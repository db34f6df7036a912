"""From a tree's metric to its fitness: a penalty for size, and further objectives."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest

#: The objectives beside "metric". All of them are minimised.
SHAPE_OBJECTIVES: dict[str, Callable[[Forest], Array]] = {
    "size": lambda forest: forest.sizes,
    "depth": lambda forest: forest.depths,
}


@dataclass(frozen=True)
class Objectives:
    """What an evaluator's fitness tuple holds. See `Evaluator` for the fields."""

    names: tuple[str, ...] = ("metric",)
    parsimony: float = 0.0
    check_direction: bool = True
    scale: float = 1.0  # turns a count on a batch of cases into an estimate for all of them

    def __post_init__(self) -> None:
        known = "metric", *SHAPE_OBJECTIVES
        if "metric" not in self.names or not all(name in known for name in self.names):
            raise ValueError(
                f"objectives must be a tuple of names from {known}, with 'metric' among them, "
                f"not {self.names!r}"
            )
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"objectives has a name twice: {self.names!r}")
        if not (isinstance(self.parsimony, numbers.Real) and 0 <= self.parsimony < np.inf):
            raise ValueError(f"parsimony must be 0 or more, not {self.parsimony!r}")

    def columns(
        self, scorer: Scorer, scores: Array, forest: Forest, weights: Sequence[float]
    ) -> list[Array]:
        """Each objective's values, given the scorer's scores for a forest.

        `weights` are those of the individuals' fitness, and empty if they have none.
        """
        metric = self._metric(scorer, scores, forest.sizes if self.parsimony else 0, weights)
        return [
            metric if name == "metric" else SHAPE_OBJECTIVES[name](forest).astype(float)
            for name in self.names
        ]

    def _metric(self, scorer: Scorer, scores: Array, sizes: Any, weights: Sequence[float]) -> Array:
        """The objective "metric"."""
        maximised = scorer.maximised
        if self.check_direction and len(weights) == len(self.names):
            self._check_directions(scorer, weights)
        if maximised is None:  # a user's metric goes the way of its weight
            position = self.names.index("metric")
            maximised = position < len(weights) and weights[position] > 0
            scores[~np.isfinite(scores)] = -np.inf if maximised else np.inf
        if self.scale != 1:
            scores = scores * self.scale
        if self.parsimony:
            penalty = float(self.parsimony) * sizes
            scores = scores - penalty if maximised else scores + penalty
        return scores

    def _check_directions(self, scorer: Scorer, weights: Sequence[float]) -> None:
        for name, weight in zip(self.names, weights, strict=True):
            maximised = scorer.maximised if name == "metric" else False
            if maximised is not None and weight and (weight > 0) != maximised:
                subject = f"the metric {scorer.metric!r}" if name == "metric" else f"the {name}"
                raise ValueError(
                    f"{subject} is to be {'maximised' if maximised else 'minimised'}, but the "
                    f"fitness weights are {weights}. Change one of the two; or, if your own "
                    "function transforms the result, pass check_direction=False"
                )
