"""One generation (Figure 3), for any form of population: lists of individuals, or packed."""

from collections.abc import Callable
from typing import Any

Population = Any  # has len(), and joins another with +
Operators = Any  # a toolbox, or an object with the same operators


def prepare(population: Population, operators: Operators) -> None:
    """Give an evaluated population its species and shared fitness."""
    operators.speciate(population)
    operators.share(population)


def next_generation(
    population: Population,
    operators: Operators,
    cxpb: float,
    mutpb: float,
    evaluate: Callable[[Population], object],
) -> tuple[Population, Population]:
    """The next population, and the offspring that competed for a place in it."""
    parents = operators.selectParents(population)
    offspring = operators.vary(parents, len(population), cxpb, mutpb)
    evaluate(offspring)
    return operators.survive(population, offspring), offspring


def survive(population: Population, offspring: Population, operators: Operators) -> Population:
    """Share over parents and evaluated offspring together, replace the worst parents, and share
    again. Returns the next population."""
    operators.limitDepth(population, offspring)
    everyone = population + offspring
    prepare(everyone, operators)
    population = operators.replaceWorst(everyone, len(population))
    operators.share(population)
    return population
