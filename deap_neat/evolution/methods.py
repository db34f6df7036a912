"""neat-GP, and the methods that the paper compares it with.

Each yields its populations, from an evaluated first one on.
"""

from collections.abc import Callable, Iterator

from deap_neat.evolution import generation
from deap_neat.evolution.population import Population
from deap_neat.evolution.run import Run
from deap_neat.kernels.jit import Array
from deap_neat.neat import mating, selection
from deap_neat.neat.equalisation import Bins


def neat_gp(run: Run, population: Population, cxpb: float, mutpb: float) -> Iterator[Population]:
    generation.prepare(population, run)
    while True:
        yield population
        population, _ = generation.next_generation(population, run, cxpb, mutpb, run.evaluate)


def children_of_tournaments(
    run: Run, population: Population, order: Array, n: int, cxpb: float, mutpb: float
) -> Population:
    """n evaluated children of the winners of tournaments, given the order of merit."""
    winners = selection.tournaments(order, 2 * n, run.settings.tournsize, run.rng)
    pairs = mating.Matings(winners[:n], winners[n:])
    matings = mating.with_mutants(pairs, mating.mutation_rate(cxpb, mutpb), run.rng)
    children = run.offspring(population, matings)
    run.evaluate(population, children)
    return children


def standard_gp(
    run: Run, population: Population, cxpb: float, mutpb: float
) -> Iterator[Population]:
    """Generational GP with tournaments, in which the best individual survives."""
    while True:
        yield population
        order = population.costs[:, 0].argsort(kind="stable")  # size breaks no ties
        children = children_of_tournaments(run, population, order, len(population) - 1, cxpb, mutpb)
        run.limitDepth(population, children)
        population = population.take(order[:1]) + children


def flat_oe(
    population: Population, children_of: Callable[[Population, int], Population], budget: int
) -> Iterator[Population]:
    """Flat operator equalisation, until `budget` children have been tried.

    `children_of(population, n)` makes and evaluates n children. Only the first objective counts.
    """
    n = len(population)
    yield population
    while budget > 0 and n > 1:
        accepted = population.take(population.ranking.order[:1])
        bins = Bins(n, population.sizes.max(), accepted.sizes[0], accepted.costs[0, 0], budget)
        while bins.n_wanted:
            children = children_of(population, bins.n_wanted)
            admitted = bins.admit(children.sizes, children.costs[:, 0])
            if len(admitted):  # the last few places take many tries
                accepted += children.take(admitted)
        population = accepted
        budget -= bins.n_tried
        yield population
