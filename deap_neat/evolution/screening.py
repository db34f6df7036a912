"""Screening: many candidates are bred, and only new and promising ones become offspring."""

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evolution.population import Population
from deap_neat.kernels.hashing import Rng, new_generator
from deap_neat.kernels.jit import Array
from deap_neat.neat.pareto import pareto_errors
from deap_neat.neat.surrogate import Appraisal, standings_of

#: A generation has this share of the population's number as offspring.
OFFSPRING_SHARE = 0.2
#: The candidates that are bred for each child.
N_CANDIDATES = 25
_SAMPLE_BYTES = 2048  # of a column: 256 rows of doubles, or 16,384 Boolean cases


def most_promising(
    candidates: Population, appraisal: Appraisal, most_nodes: float, n: int
) -> Array:
    """The indices of n candidates. Of several that behave alike, the smallest stands for all.

    Those that are not new, and those that are too large, are taken only if others are lacking.
    """
    sizes = candidates.sizes
    by_size = sizes.argsort(kind="stable")
    _, firsts = np.unique(appraisal.fingerprints[by_size], return_index=True)
    is_stale = np.ones(len(sizes), bool)
    is_stale[by_size[firsts]] = appraisal.is_known[by_size[firsts]]
    keys = sizes, appraisal.promise, is_stale, sizes > most_nodes, candidates.is_copy
    return np.sort(np.lexsort(keys)[:n])


def standings(costs: Array) -> Array:
    """From 0 for the best row to 1: by the one objective, or else by Pareto fronts."""
    if costs.shape[1] == 1:
        return standings_of(costs[:, 0])
    return standings_of(pareto_errors(costs, np.zeros(len(costs), np.int64)))


def sample_of(scorer: Scorer, rng: Rng) -> Scorer:
    """The scorer on a few of its cases, drawn afresh."""
    n_cases = scorer.n_cases * _SAMPLE_BYTES // scorer.columns.n_bytes
    if n_cases >= scorer.n_cases:
        return scorer
    return scorer.subset(scorer.draw_cases(n_cases, new_generator(rng)))
