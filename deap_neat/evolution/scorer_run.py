"""A run that has only a scorer and arrays, as the study and the estimators make."""

import functools
import operator
import random

import numpy as np
from deap import gp

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evolution.population import Population
from deap_neat.evolution.run import Run
from deap_neat.evolution.settings import Settings
from deap_neat.kernels.allocator import expect_large_buffers
from deap_neat.kernels.hashing import Rng
from deap_neat.kernels.jit import Array
from deap_neat.neat import variation
from deap_neat.neat.mating import Matings
from deap_neat.neat.mutation import grammar_of
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import vocabulary_of


class ScorerRun(Run):
    """Its forests hold constants, and no Python object is made for an individual."""

    scorer: Scorer
    reuses_costs = True

    def __init__(self, scorer: Scorer, settings: Settings, rng: Rng = random) -> None:
        if scorer.maximised is None or settings.crossover == "keep":
            raise ValueError("a packed run needs a built-in metric and a built-in crossover")
        expect_large_buffers()
        self.scorer = scorer
        self.settings = settings
        self.rng = rng
        self.vocabulary = vocabulary_of(scorer.pset)
        self.weights = np.array([1.0 if scorer.maximised else -1.0])
        self.n_scored = 0  # fewer than `n_evaluations`, as equal trees are scored once

    def costs_of(self, forest: Forest) -> Array:
        """Each tree's metric, with the sign that makes lower better."""
        self.n_scored += len(forest)
        scores = self.scorer.score_distinct(forest) if len(forest) else np.empty(0)
        return -scores if self.scorer.maximised else scores

    def score(self, population: Population, chosen: Array) -> None:
        population.set_costs(chosen, self.costs_of(population.forest.take(chosen))[:, None])

    def breed(self, parents: Population, matings: Matings) -> Population:
        crossover = variation.CROSSOVERS[self.settings.crossover]
        forest = variation.breed(
            self.vocabulary,
            parents.forest,
            matings,
            crossover,
            grammar_of(self.vocabulary),
            self.scorer.encode,
            self.rng,
        )
        return parents.children(forest, matings.first)

    def with_constants(self, population: Population) -> Forest:
        return population.forest

    def population_of(self, forest: Forest) -> Population:
        """The trees, evaluated."""
        return Population(forest, self.costs_of(forest)[:, None])

    def random_trees(self, n: int, depth: int = 3, full: bool = True) -> Forest:
        return variation.random_trees(self.vocabulary, n, depth, full, self.scorer.encode, self.rng)

    def ramped_trees(self, n: int, depth: int) -> Forest:
        """Ramped half-and-half, from 2 levels."""
        kinds = [(levels, full) for levels in range(depth, 1, -1) for full in (True, False)]
        forests = [
            self.random_trees(len(range(k, n, len(kinds))), levels, full)
            for k, (levels, full) in enumerate(kinds)
        ]
        return functools.reduce(operator.add, forests)

    def trees(self, forest: Forest) -> list[gp.PrimitiveTree]:
        """In a numeric run, constants come back as floats."""
        return packing.unpack(self.vocabulary, forest, self.scorer.decode)
