"""Lexicase selection on a scorer's cases, or on fitness values, in bounded memory."""

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.kernels.hashing import Rng, new_generator
from deap_neat.kernels.jit import Array
from deap_neat.neat import lexicase
from deap_neat.trees.forest import Forest

# Beyond these limits, a selection looks at a random sample of the cases. That is how it would have
# begun in any case, and only trees that agree on the whole sample would have needed more.
MAX_CASES = 2**14
MAX_ERRORS = 2**22  # individuals x cases, as floats
MIN_CASES = 256  # whatever the number of individuals


def lexicase_on_cases(
    scorer: Scorer, forest: Forest, k: int, order: Array | None, rng: Rng
) -> Array:
    """The indices of k winners among a forest of constants. See `lexicase.select_by_errors`."""
    distinct, places = forest.distinct()
    n_cases = MAX_CASES
    if not isinstance(scorer, BitScorer):
        n_cases = min(max(MAX_ERRORS // len(forest), MIN_CASES), MAX_CASES)
    if scorer.n_cases > n_cases:
        scorer = scorer.subset(scorer.draw_cases(n_cases, new_generator(rng)))
    if isinstance(scorer, BitScorer):  # each output of each case is a case of its own
        wrong = scorer.wrong_bits(distinct).reshape(len(distinct), -1)
        return lexicase.select_by_bits(wrong[places], k, order, rng)
    errors = scorer.case_errors(distinct)
    has_epsilon = False
    if isinstance(scorer, FloatScorer):
        has_epsilon = scorer.metric not in ("error", "accuracy")
        if scorer.weights is not None:
            errors = errors[:, scorer.weights > 0]
    return lexicase.select_by_errors(errors[places], k, has_epsilon, order, rng)


def lexicase_on_costs(costs: Array, weights: Array, k: int, order: Array | None, rng: Rng) -> Array:
    """The same, where each objective is a case. It has an epsilon unless all values are whole."""
    with np.errstate(invalid="ignore", divide="ignore"):
        values = costs / weights
    values = values[np.isfinite(values)]
    are_whole = np.allclose(values, np.rint(values), rtol=1e-12, atol=0)  # weights may round
    return lexicase.select_by_errors(costs, k, not are_whole, order, rng)
