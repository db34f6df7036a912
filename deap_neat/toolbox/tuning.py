"""Constant tuning as a toolbox operator."""

import random
from collections.abc import Sequence

import numpy as np

from deap_neat.evaluation.evaluator import evaluator_behind, known_weights, scorer_of
from deap_neat.evaluation.numeric import NumericEvaluator
from deap_neat.evolution.population import Population
from deap_neat.kernels.jit import Array
from deap_neat.local_search.constants import ConstantSearch, Policy
from deap_neat.local_search.rewriting import rewrite
from deap_neat.toolbox.individuals import check_speciated, species_of
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.forest import Forest


def tuneConstants(
    individuals: Sequence[Individual],
    evaluator: NumericEvaluator,
    *,
    policy: Policy = "all",
    iterations: int = 5,
    p_factors: float = 0.0,
) -> list[Individual]:
    """Fit the individuals' real constants by Levenberg-Marquardt, in place and as new nodes.

    Registered in a toolbox as `tuneConstants`, it is applied by `eaNeat` to new offspring.

    :param individuals: Trees, or lists of a tree and its ADFs.
    :param evaluator: A `NumericEvaluator` with one output.
    :param policy: Which to tune: "all"; "size", with probability clip(1.5 - size / mean size, 0,
        1); or "species", for the best of each among individuals that have been speciated.
    :param iterations: The most steps for a tree.
    :param p_factors: The probability that a tree also tries new scale factors, which adds nodes.
    :return: Those that the evaluator's metric finds improved. Their fitness is deleted.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> tree = gp.PrimitiveTree.from_string("mul(1.0, x0)", pset)
    >>> [tuned] = dn.tuneConstants([tree], dn.NumericEvaluator(pset, [1, 2], [3, 6]))
    >>> round(tuned[1].value, 6)
    3.0
    """
    ours = evaluator_behind(evaluator)
    if not isinstance(ours, NumericEvaluator):
        raise ValueError("constants are tuned with a NumericEvaluator that has one output")
    scorer = scorer_of(ours)
    search = ConstantSearch(scorer, policy, iterations, p_factors)
    if not individuals:
        return []
    maximised = scorer.maximised
    if maximised is None:  # a user's metric goes the way of its weight
        weights = dict(zip(ours.objectives, known_weights(individuals[0]), strict=False))
        maximised = weights.get("metric", 0) > 0

    def costs_of(forest: Forest) -> Array:
        scores = scorer.score(forest)
        return -scores if maximised else scores

    forest = scorer.pack(individuals)
    before = costs_of(forest)
    population = Population(forest, before[:, None].copy())
    if policy == "species":
        population.species = species_of(individuals)
        check_speciated(population.species)
    search.improve(population, np.flatnonzero(search.choose(population, random)), costs_of, random)

    improved = np.flatnonzero(population.costs[:, 0] < before)
    changed = [individuals[i] for i in improved.tolist()]
    rewrite(changed, population.forest.take(improved), scorer)
    return changed
