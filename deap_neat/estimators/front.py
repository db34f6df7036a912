"""The finished formulas: the best of each size, and the choice among them."""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple, Self, TypedDict

import numpy as np
from deap import gp

from deap_neat.estimators import poles
from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.prefix import Tokens
from deap_neat.estimators.algebra.terms import Sum
from deap_neat.estimators.description import DescriptionCosts
from deap_neat.estimators.functions import primitive_set, tree_of, unprotected
from deap_neat.estimators.losses import Loss
from deap_neat.estimators.options import Options
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest

_NEGLIGIBLE_ERROR = 0.045  # of a constant's error: 0.002 in R2
_NODE_GAIN = 1.01  # by which each node must divide an error that is negligible already


class FrontEntry(TypedDict):
    """An entry of `pareto_front_`."""

    program: gp.PrimitiveTree
    formula: str
    size: int
    loss: float
    rmse: float
    description_length: float


class Candidate(NamedTuple):
    """One formula, as a sum and as a tree."""

    formula: Sum
    tokens: Tokens


class Judged(NamedTuple):
    formula: Sum
    tokens: Tokens
    #: See `Loss.error`. It is never below the floor.
    error: float
    #: In nats for each row: of what the formula leaves unexplained, and of the formula itself.
    description_length: float

    @property
    def size(self) -> int:
        return len(self.tokens)


class Front:
    """Judges formulas on all rows, as plain mathematics. One that needs a protection is refused.

    :param n_rows: How many observations the rows stand for.
    """

    def __init__(
        self, X: Array, loss: Loss, n_rows: float, probes: poles.Probes, options: Options
    ) -> None:
        self.loss = loss
        self.costs = DescriptionCosts(n_rows, X.shape[1], loss.is_regression)
        self._pset = primitive_set(X.shape[1], unprotected(options.functions.all))
        settings = FloatOptions(threads=options.threads, calls="rows")
        self._scorer = FloatScorer(self._pset, X, options=settings)
        self._probes = self._scorer.columns_of(np.vstack(probes))
        self._n_within = len(probes.within)
        self._constant_error = max(loss.error(np.full(len(X), loss.first_guess())), loss.floor)
        self._by_size: dict[int, Judged] = {}

    def copy(self) -> Self:
        other = copy.copy(self)
        other._by_size = dict(self._by_size)
        return other

    def _packed(self, trees: Iterable[Tokens]) -> Forest:
        return self._scorer.pack(tree_of(tokens, self._pset) for tokens in trees)

    def outputs(self, trees: Iterable[Tokens]) -> Array:
        """Trees x rows, with NaN where one is undefined."""
        return self._scorer.outputs(self._packed(trees))[:, 0]

    def offer(self, candidates: list[Candidate]) -> None:
        if not candidates:
            return
        forest = self._packed(candidate.tokens for candidate in candidates)
        outputs = self._scorer.outputs(forest)[:, 0]
        errors = np.array([self._error(values) for values in outputs])
        on_probes = self._scorer.outputs(forest, self._probes)[:, 0]
        within, beyond = np.hsplit(on_probes, [self._n_within])
        has_pole = poles.has_unseen_pole(within, outputs.shape[1], errors / self._constant_error)
        lengths = np.log(errors) + math.log(poles.POLE_PENALTY) * has_pole
        lengths += self.costs.of_running_away * poles.runs_away(beyond, outputs)
        for (formula, tokens), error, length in zip(candidates, errors, lengths, strict=True):
            length += self.costs.of(formula, len(tokens))
            judged = Judged(formula, tokens, float(error), float(length))
            known = self._by_size.get(judged.size)
            if judged.description_length < (known.description_length if known else math.inf):
                self._by_size[judged.size] = judged

    def _error(self, predictions: Array) -> float:
        if not np.isfinite(predictions).all():
            return math.inf
        error = self.loss.error(predictions)
        return max(error, self.loss.floor) if error < math.inf else math.inf

    def __len__(self) -> int:
        return len(self._by_size)

    def least_error(self, size: int) -> float:
        """Among the formulas of at most this size."""
        errors = (judged.error for judged in self._by_size.values() if judged.size <= size)
        return min(errors, default=math.inf)

    def may_choose(self, formula: Sum, error: float) -> bool:
        """Whether a formula with this error looks shorter to describe than all so far."""
        length = math.log(error) + self.costs.of(formula, terms.size_of(formula))
        return all(length < judged.description_length for judged in self._by_size.values())

    @property
    def relative_error(self) -> float:
        """The chosen formula's, over that of a constant."""
        return self.chosen().error / self._constant_error

    @property
    def is_exact(self) -> bool:
        return self.chosen().error <= self.loss.floor

    def chosen(self) -> Judged:
        """The shortest description guards against overfitting. Among the formulas that explain
        nearly as much, a further node must then cut the error noticeably."""
        best = min(self._by_size.values(), key=lambda judged: judged.description_length)
        good_enough = math.hypot(best.error, _NEGLIGIBLE_ERROR * self._constant_error)
        if not self.loss.is_regression:
            return best
        close = [
            judged
            for judged in self._by_size.values()
            if judged.size <= best.size and judged.error <= good_enough
        ]
        return min(close, key=lambda j: j.description_length + j.size * math.log(_NODE_GAIN))

    def members(self) -> list[Judged]:
        """The chosen formula, and those that no other beats in both size and error; the smallest
        first."""
        chosen = self.chosen()
        members: list[Judged] = []
        for _, judged in sorted(self._by_size.items()):
            if judged.size < chosen.size and judged.error <= chosen.error:
                continue  # it has a pole, or takes longer to describe
            if not members or judged.error < members[-1].error:
                members.append(judged)
        return members
