"""Lexicase selection as a toolbox's `select`."""

import random
from collections.abc import Sequence
from typing import Any

from deap_neat.evaluation.evaluator import batch_of, evaluator_behind, scorer_of
from deap_neat.evolution import cases
from deap_neat.toolbox import fitness
from deap_neat.trees.deap_types import Individual


def selLexicase(
    individuals: Sequence[Individual], k: int, evaluator: Any = None
) -> list[Individual]:
    """Select by lexicase, with an automatic epsilon for floats.

    Each selection takes the cases in a new random order, and keeps at each the candidates that do
    best on it. Where errors are not whole numbers, those within the candidates' median absolute
    deviation of the best stay too, as in DEAP's `selAutomaticEpsilonLexicase`.

    :param individuals: Those to choose from.
    :param k: How many to choose, with replacement.
    :param evaluator: One of our evaluators, whose cases are used; if it has a `batch_size`, a new
        batch of them in each call. Without one, each of `fitness.values` is a case.
    :return: References to the chosen individuals.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> trees = [gp.PrimitiveTree.from_string(text, pset) for text in ("x0", "mul(x0, x0)")]
    >>> squares = dn.NumericEvaluator(pset, [2, 3], [4, 9])
    >>> [str(tree) for tree in dn.selLexicase(trees, 2, squares)]
    ['mul(x0, x0)', 'mul(x0, x0)']
    """
    if k < 0 or (k and not len(individuals)):
        raise ValueError(f"{k} individuals cannot be chosen from {len(individuals)}")
    if not k:
        return []
    if evaluator is None:
        weights = fitness.weights_of(individuals[0].fitness)
        winners = cases.lexicase_on_costs(fitness.costs_of(individuals), weights, k, None, random)
    elif (ours := evaluator_behind(evaluator)) is not None:
        scorer = scorer_of(batch_of(ours, random))
        winners = cases.lexicase_on_cases(scorer, scorer.pack(individuals), k, None, random)
    else:
        raise TypeError(f"evaluator must be one of deap_neat's evaluators, not {evaluator!r}")
    return [individuals[i] for i in winners.tolist()]
