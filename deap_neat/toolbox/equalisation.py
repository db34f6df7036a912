"""Flat-OE on a toolbox."""

import random
from typing import Any

from deap import tools

from deap_neat.evolution.methods import flat_oe
from deap_neat.evolution.population import Population
from deap_neat.neat.mating import mutation_rate
from deap_neat.toolbox import archives, fitness, individuals, logbooks
from deap_neat.toolbox.archives import Archive
from deap_neat.toolbox.logbooks import Stats
from deap_neat.toolbox.populations import ListedPopulation, all_individuals
from deap_neat.trees.deap_types import Individual


def eaFlatOE(
    population: list[Individual],
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    max_evals: int,
    stats: Stats = None,
    halloffame: Archive = None,
    verbose: bool = __debug__,
) -> tuple[list[Individual], tools.Logbook]:
    """Run flat operator equalisation. Only the first objective counts.

    :param population: The first generation. The list is updated in place, and a later generation
        may fall short of its size.
    :param toolbox: One with `evaluate`, `select`, `mate` and `mutate`. It needs no `register`.
    :param cxpb: With `mutpb`, the odds of crossover to mutation; each child has exactly one.
    :param mutpb: See `cxpb`.
    :param max_evals: Stop after this many children, rejected ones included.
    :param stats: Statistics to record in each generation.
    :param halloffame: A `HallOfFame` or a `ParetoFront` to update.
    :param verbose: Print each record.
    :return: The population, and a logbook of `gen`, `nevals` and the statistics.

    >>> import deap_neat as dn
    >>> from deap import base, creator, gp, tools
    >>> creator.create("FlatError", base.Fitness, weights=(-1.0,))
    >>> creator.create("FlatTree", gp.PrimitiveTree, fitness=creator.FlatError)
    >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
    >>> toolbox.register("evaluate", dn.NumericEvaluator(pset, [1, 2, 3], [2, 6, 12]))
    >>> toolbox.register("select", tools.selTournament, tournsize=10)
    >>> toolbox.register("mate", gp.cxOnePoint)
    >>> toolbox.register("mutate", dn.mutSubtree, pset=pset)
    >>> population = [creator.FlatTree(dn.genNeat(pset)) for _ in range(20)]
    >>> population, logbook = dn.eaFlatOE(population, toolbox, 0.7, 0.3, 100, verbose=False)
    >>> sum(logbook.select("nevals"))
    120
    """
    p_mutation = mutation_rate(cxpb, mutpb)
    if len(population) < 2:
        raise ValueError("the population needs at least 2 individuals")
    logbook = tools.Logbook()
    logbook.header = logbooks.header_for(stats, "nevals")
    n_evaluations = fitness.evaluate_invalid(population, toolbox)
    archives.update(halloffame, population)

    def new_child() -> Individual:
        is_mutant = random.random() < p_mutation
        operator = toolbox.mutate if is_mutant else toolbox.mate
        parents = toolbox.select(population, 1 if is_mutant else 2)
        child = operator(*individuals.fresh_clones(parents, toolbox.clone))[0]
        individuals.reset(child)
        return child

    def children_of(_: Population, n: int) -> Population:
        nonlocal n_evaluations
        children = [new_child() for _ in range(n)]
        n_evaluations += fitness.evaluate_invalid(children, toolbox)
        archives.update(halloffame, children)
        return ListedPopulation(children)

    for generation in flat_oe(ListedPopulation(population), children_of, max_evals):
        population[:] = all_individuals(generation, toolbox.clone)
        logbook.record(**logbooks.record(logbook, stats, population, nevals=n_evaluations))
        n_evaluations = 0
        if verbose:
            logbooks.show(logbook, progress=False)
    return population, logbook
