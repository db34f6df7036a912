"""Packed populations joined to an evaluator: neat-GP, and the methods it is compared with."""

import functools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.kernels.hashing import Rng, new_stream
from deap_neat.kernels.jit import Array
from deap_neat.local_search.constants import LocalSearch
from deap_neat.neat import generation, selection, variation
from deap_neat.neat.equalisation import Bins
from deap_neat.neat.packed import Operators, Population
from deap_neat.neat.selection import NO_MATE, Matings
from deap_neat.neat.settings import Settings
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Kind, Node, vocabulary_of


class Engine:
    """Each method yields its populations, from the first generation on. With `random` as the
    `rng`, `neat` is the run that `eaNeat` makes from the same seed."""

    def __init__(self, evaluator: Scorer, settings: Settings, rng: Rng = random) -> None:
        if evaluator.maximised is None or settings.crossover == "keep":
            raise ValueError("a packed run needs a built-in metric and a built-in crossover")
        self.evaluator, self.settings, self.rng = evaluator, settings, rng
        self.vocabulary = vocabulary_of(evaluator.pset)
        entries = self.vocabulary.entries
        literals = [e.node.value if e.kind == Kind.LITERAL and e.node else 0 for e in entries]
        self._literals = evaluator.encode(literals).view(np.int64)
        self.operators = Operators(self.vocabulary, settings, self._values_of, rng)
        self.n_evaluations = 0
        self.local_search: LocalSearch | None = None  # applied to new offspring, if it is set

    def _values_of(self, codes: Array, drawn: Array, instances: list[Node]) -> Array:
        values = self._literals[codes]
        values[drawn] = self.evaluator.encode([each.value for each in instances]).view(np.int64)
        return values

    def full_trees(self, n: int, depth: int = 3) -> Forest:
        return variation.random_trees(self.vocabulary, n, depth, True, self._values_of, self.rng)

    def ramped_trees(self, n: int, depth: int) -> Forest:
        """Ramped half-and-half, from 2 levels."""
        kinds = [(levels, full) for levels in range(depth, 1, -1) for full in (True, False)]
        forests = [
            variation.random_trees(
                self.vocabulary, len(range(k, n, len(kinds))), *kind, self._values_of, self.rng
            )
            for k, kind in enumerate(kinds)
        ]
        return sum(forests[1:], forests[0])

    def trees(self, forest: Forest) -> list[Any]:
        """`PrimitiveTree`s. In a numeric run, constants come back as floats."""
        return packing.unpack(self.vocabulary, forest, self.evaluator.decode)

    def costs(self, forest: Forest) -> Array:
        self.n_evaluations += len(forest)
        scores = self.evaluator.score_distinct(forest) if len(forest) else np.empty(0)
        return -scores if self.evaluator.maximised else scores

    def evaluate(self, population: Population, offspring: Population) -> None:
        """A child that equals a parent, or an earlier child, takes its cost."""
        n, firsts = len(population), (population.forest + offspring.forest).first_copies()
        new = np.flatnonzero(firsts[n:] == np.arange(n, len(firsts)))
        costs = np.concatenate((population.costs, offspring.costs))
        costs[n + new, 0] = self.costs(offspring.forest.take(new))
        offspring.costs = costs[firsts[n:]]
        if self.local_search and len(new):
            if self.local_search.policy == "species":
                self.operators.speciate(everyone := population + offspring)
                offspring.species = everyone.species[n:]
            chosen = new[self.local_search.choose(offspring, self.rng)[new]]
            self.local_search.improve(offspring, chosen, self.costs, self.rng)

    def neat(self, forest: Forest, cxpb: float, mutpb: float) -> Iterator[Population]:
        population = Population(forest, self.costs(forest)[:, None])
        generation.prepare(population, self.operators)
        while True:
            yield population
            population, _ = generation.next_generation(
                population,
                self.operators,
                cxpb,
                mutpb,
                functools.partial(self.evaluate, population),
            )

    def _children(
        self, population: Population, order: Array, n: int, cxpb: float, mutpb: float
    ) -> Population:
        """Evaluated children of the winners of tournaments, given the order of merit."""
        first, second = selection.tournaments(
            order, 2 * n, self.settings.tournsize, self.rng
        ).reshape(2, n)
        draws = np.random.default_rng(new_stream(self.rng)).random(n)
        second[draws < selection.mutation_rate(cxpb, mutpb)] = NO_MATE
        children = self.operators.offspring(population, Matings(first, second))
        self.evaluate(population, children)
        return children

    def standard(self, forest: Forest, cxpb: float, mutpb: float) -> Iterator[Population]:
        """Generational GP with tournaments, in which the best individual survives."""
        population = Population(forest, self.costs(forest)[:, None])
        while True:
            yield population
            order = population.costs[:, 0].argsort(kind="stable")  # size breaks no ties
            children = self._children(population, order, len(population) - 1, cxpb, mutpb)
            self.operators.limitDepth(population, children)
            population = population.take(order[:1]) + children

    def flat(self, forest: Forest, cxpb: float, mutpb: float, budget: int) -> Iterator[Population]:
        """Flat-OE, until `budget` children have been tried."""
        population = Population(forest, self.costs(forest)[:, None])
        yield population
        while budget > 0 and len(forest) > 1:
            accepted = population.take(population.ranking.order[:1])
            largest, size = population.forest.sizes.max(), accepted.forest.sizes[0]
            bins = Bins(len(forest), largest, size, accepted.costs[0, 0], budget)
            while bins.n_wanted:
                children = self._children(
                    population, population.ranking.order, bins.n_wanted, cxpb, mutpb
                )
                accepted += children.take(bins.admit(children.forest.sizes, children.costs[:, 0]))
            population, budget = accepted, budget - bins.n_tried
            yield population
