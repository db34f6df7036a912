"""Constant tuning as a toolbox operator."""

import random
from collections.abc import Sequence

import numpy as np

from deap_neat.evaluation.evaluator import scorer_of
from deap_neat.evaluation.numeric import NumericEvaluator
from deap_neat.kernels.jit import Array
from deap_neat.local_search.constants import LocalSearch, Policy
from deap_neat.neat.packed import Population
from deap_neat.toolbox import individuals as marks
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Individual, vocabulary_of


def tuneConstants(
    individuals: Sequence[Individual],
    evaluator: NumericEvaluator,
    *,
    policy: Policy = "all",
    iterations: int = 5,
    p_factors: float = 0.0,
) -> list[Individual]:
    """Fit the individuals' real constants by Levenberg-Marquardt, in place and as new nodes.
    Returns those that the evaluator's metric finds improved; their fitness is deleted.

    Registered in a toolbox as `tuneConstants`, it is applied by `eaNeat` to evaluated offspring.

    :param policy: "all"; "size", with probability clip(1.5 - size / mean size, 0, 1); or
        "species", for the best of each among individuals that have been speciated.
    :param p_factors: The probability that a tree also tries new scale factors, which may take it
        past a limit on size or depth.
    """
    scorer = scorer_of(evaluator)
    search, vocabulary = (
        LocalSearch(scorer, policy, iterations, p_factors),
        vocabulary_of(evaluator.pset),
    )
    if not individuals:
        return []
    weights = getattr(getattr(individuals[0], "fitness", None), "weights", (0,))
    is_maximised = weights[0] > 0 if scorer.maximised is None else scorer.maximised

    def costs_of(forest: Forest) -> Array:
        return scorer.score(forest) * (-1 if is_maximised else 1)

    forest = scorer.pack(individuals)
    before, species = (
        costs_of(forest),
        marks.species_of(individuals) if policy == "species" else None,
    )
    population = Population(forest, before[:, None].copy(), species)
    search.improve(population, np.flatnonzero(search.choose(population, random)), costs_of, random)

    improved = np.flatnonzero(population.costs[:, 0] < before)
    changed = [individuals[i] for i in improved.tolist()]
    old_trees = [tree for individual in changed for tree in packing.trees_of(individual)]
    new_trees = packing.unpack(vocabulary, population.forest.take(improved), scorer.decode)
    for old, new in zip(old_trees, new_trees, strict=True):
        kept = {(node.ret, node.value): node for node in old if not node.arity}
        nodes = [n if n.arity else kept.get((n.ret, n.value), n) for n in new]
        list.__setitem__(old, slice(None), nodes)
    for individual in changed:
        if hasattr(individual, "fitness"):
            del individual.fitness.values
    return changed
