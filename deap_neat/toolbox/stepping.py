"""Taking a list of individuals through generations, with whatever the toolbox holds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from deap import tools

from deap_neat.evaluation.evaluator import (
    Evaluator,
    evaluator_behind,
    fitness_columns,
    overrides,
    scorer_of,
)
from deap_neat.neat import generation
from deap_neat.neat.packed import Population
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox.maps import score_map_of
from deap_neat.toolbox.register import has_stock_operators
from deap_neat.toolbox.variation import Breeder
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, vocabulary_of

# Replaces the population by its next generation, updates an archive, and counts the evaluations.
Step = Callable[[float, float, Any], int]


def evaluate_invalid(individuals: Sequence[Individual], toolbox: Any) -> int:
    """Evaluate the individuals that have no fitness, and count them."""
    invalid = [individual for individual in individuals if not individual.fitness.valid]
    for individual, values in zip(invalid, toolbox.map(toolbox.evaluate, invalid), strict=True):
        individual.fitness.values = values
    return len(invalid)


def update_archive(archive: Any, individuals: list[Individual]) -> None:
    """DEAP counts a NaN as better than anything, so its archives must never see one."""
    if archive is not None:
        sound = ~np.isnan(marks.costs_of(individuals)).any(axis=1)
        archive.update([individuals[i] for i in np.flatnonzero(sound).tolist()])


def stepper(population: list[Individual], toolbox: Any) -> Step:
    """For a population that has fitness, species and shared fitness. Either way gives one run."""
    evaluator = evaluator_behind(toolbox.evaluate)
    if (
        evaluator
        and (score := score_map_of(toolbox.map))
        and not overrides(evaluator, "__call__")
        and has_stock_operators(toolbox)
        and not hasattr(toolbox, "tuneConstants")
        and vocabulary_of(evaluator.pset) is vocabulary_of(toolbox.vary.keywords["pset"])
        and marks.is_bare(population[0].fitness)
    ):
        return _PackedSteps(population, toolbox, evaluator, score)
    return functools.partial(_step, population, toolbox)


def _step(
    population: list[Individual], toolbox: Any, cxpb: float, mutpb: float, archive: Any
) -> int:
    counts = []

    def evaluate(offspring: list[Individual]) -> None:
        new = [child for child in offspring if not child.fitness.valid]
        counts.append(evaluate_invalid(new, toolbox))
        if tune := getattr(toolbox, "tuneConstants", None):
            if getattr(tune, "keywords", {}).get("policy") == "species":
                toolbox.speciate(population + offspring)
            tune(new)
            counts.append(evaluate_invalid(new, toolbox))

    population[:], offspring = generation.next_generation(
        population, toolbox, cxpb, mutpb, evaluate
    )
    update_archive(archive, offspring)
    return sum(counts)


class _PackedSteps:
    """When no code of the user's is to see the offspring, only the survivors become objects."""

    def __init__(
        self, individuals: list[Individual], toolbox: Any, evaluator: Evaluator[Any], score: Any
    ) -> None:
        self.score = score
        self.individuals, self.toolbox, self.evaluator = individuals, toolbox, evaluator
        forest = packing.read(vocabulary_of(evaluator.pset), individuals)
        self.population = Population(
            forest, marks.costs_of(individuals), marks.species_of(individuals)
        )
        self.population.shared = marks.shared_of(individuals)
        self.population.depth_limit = marks.depth_limit_of(individuals)

    def __call__(self, cxpb: float, mutpb: float, archive: Any) -> int:
        individuals, evaluator, n = self.individuals, self.evaluator, len(self.individuals)
        breeder = Breeder(individuals, **self.toolbox.vary.keywords)
        self.population.forest = packing.read(breeder.vocabulary, individuals)  # live addresses
        weights, counts = individuals[0].fitness.weights, []

        def evaluate(offspring: Population) -> None:
            new = np.flatnonzero(~offspring.is_copy)
            forest = packing.valued(
                breeder.vocabulary, offspring.forest.take(new), scorer_of(evaluator).encode
            )
            offspring.costs[new, 0] = (
                -weights[0] * fitness_columns(evaluator, forest, weights, self.score)[0]
            )
            counts.append(len(new))

        survivors, offspring = generation.next_generation(
            self.population, breeder, cxpb, mutpb, evaluate
        )
        entrants = survivors.origins[survivors.origins >= n] - n
        is_needed = _may_enter(archive, offspring.costs[:, 0])
        is_needed[entrants] = True
        needed = np.flatnonzero(is_needed)
        children = breeder.individuals(offspring, needed)
        for child, value in zip(children, (-offspring.costs[needed, 0]).tolist(), strict=True):
            child.fitness.wvalues = (value,)
        update_archive(archive, children)

        everyone = individuals + children
        places = np.concatenate((np.arange(n), n - 1 + np.cumsum(is_needed)))[survivors.origins]
        individuals[:] = [everyone[i] for i in places.tolist()]
        n_old = n - len(entrants)
        marks.set_species(individuals[n_old:], survivors.species[n_old:])
        marks.set_all(individuals, "shared_fitness", survivors.shared.tolist())
        if survivors.depth_limit:
            marks.set_all(individuals, "depth_limit", [survivors.depth_limit] * n)
        self.population = survivors
        return sum(counts)


def _may_enter(archive: Any, costs: Any) -> Any:
    if type(archive) is tools.HallOfFame and len(archive) >= max(archive.maxsize, 1):
        return costs < -archive[-1].fitness.wvalues[0]
    return np.full(len(costs), archive is not None)
