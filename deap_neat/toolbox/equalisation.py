"""Flat-OE on a toolbox."""

import random
from typing import Any

from deap import tools

from deap_neat.neat.equalisation import Bins
from deap_neat.neat.selection import mutation_rate
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox.stepping import evaluate_invalid, update_archive
from deap_neat.trees.vocabulary import Individual


def eaFlatOE(
    population: list[Individual],
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    max_evals: int,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = __debug__,
) -> tuple[list[Individual], Any]:
    """Flat operator equalisation, with the toolbox's `select`, `mate` and `mutate`; it needs no
    `register`. It stops after `max_evals` children, rejected ones included. A generation may end
    short of the first one's size. Only the first objective counts."""
    p_mutation, n = mutation_rate(cxpb, mutpb), len(population)
    if n < 2:
        raise ValueError("the population needs at least 2 individuals")
    logbook = tools.Logbook()
    logbook.header = ["gen", "nevals", *(stats.fields if stats else [])]

    def record(nevals: int) -> None:
        logbook.record(
            gen=len(logbook), nevals=nevals, **(stats.compile(population) if stats else {})
        )
        if verbose:
            print(logbook.stream)

    def child() -> Individual:
        is_mutant = random.random() < p_mutation
        parents = marks.newborns(toolbox.select(population, 2 - is_mutant), toolbox.clone)
        result = (toolbox.mutate if is_mutant else toolbox.mate)(*parents)[0]
        marks.forget(result)
        return result

    record(evaluate_invalid(population, toolbox))
    update_archive(halloffame, population)
    while max_evals > 0:
        sizes, best = marks.sizes_of(population), marks.ranking_of(population).order[0]
        bins = Bins(n, sizes.max(), sizes[best], marks.costs_of(population)[best, 0], max_evals)
        accepted = [population[best]]
        while bins.n_wanted:
            children = [child() for _ in range(bins.n_wanted)]
            evaluate_invalid(children, toolbox)
            update_archive(halloffame, children)
            admitted = bins.admit(marks.sizes_of(children), marks.costs_of(children)[:, 0])
            accepted += [children[i] for i in admitted]
        population[:], max_evals = accepted, max_evals - bins.n_tried
        record(bins.n_tried)
    return population, logbook
