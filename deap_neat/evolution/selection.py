"""The schemes for choosing parents. A new one is a function and a row of SELECTIONS."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evolution import cases
from deap_neat.evolution.population import Pool, Population
from deap_neat.evolution.run_view import RunView
from deap_neat.kernels.jit import Array
from deap_neat.neat import selection
from deap_neat.neat.ranking import Ranking, ranks_of


def every_value(run: RunView, costs: Array) -> Array:
    """Each value of the fitness is an objective."""
    return costs


def mean_over_cases(run: RunView, costs: Array) -> Array:
    """Where the fitness has a value for each case, the one objective is their mean."""
    if run.scorer is not None:
        return costs
    with np.errstate(all="ignore"):
        means: Array = costs.mean(axis=1, keepdims=True)
    return means


def as_deap_compares(run: RunView, population: Population) -> Ranking:
    """The first objective is the error, and later ones break ties."""
    return population.ranking


def by_fronts(run: RunView, population: Population) -> Ranking:
    """The error is the number of the Pareto front, and a little more for crowding."""
    return population.pareto_ranking


def by_mean_over_cases(run: RunView, population: Population) -> Ranking:
    """Where the fitness has a value for each case, the error is their mean."""
    if run.scorer is not None:
        return population.ranking
    return Ranking(mean_over_cases(run, population.costs), population.sizes)


def by_one_objective_or_none(run: RunView, population: Population) -> Ranking:
    """Only the user's `select` knows what several objectives mean, so every error is then 1."""
    if population.costs.shape[1] == 1:
        return population.ranking
    errors = np.where(np.isnan(population.costs).any(axis=1, keepdims=True), np.nan, 1.0)
    return Ranking(errors, population.sizes)


def best_of_each_species(run: RunView, population: Population) -> Pool:
    """Algorithm 2."""
    ranking = run.rank(population)
    order = ranking.order_by(population.shared)
    members = selection.best_of_each_species(order, population.species, run.settings.p_worst)
    return Pool(population, members, selection.budgets(ranking.errors)[members])


def tournament_winners(run: RunView, population: Population) -> Pool:
    """neat-GP-Sel: tournaments by shared fitness fill the pool."""
    ranking = run.rank(population)
    order = ranking.order_by(population.shared)
    winners = selection.tournaments(order, len(order), run.settings.tournsize, run.rng)
    members = order[np.sort(ranks_of(order)[winners])]
    return Pool(population, members, selection.budgets(ranking.errors)[members])


def lexicase_winners(run: RunView, population: Population) -> Pool:
    """Of trees that the cases cannot tell apart, the fittest wins, and then the smallest."""
    order = run.rank(population).order
    n = len(population)
    if run.scorer is None and population.costs.shape[1] == 1:
        raise ValueError(
            "selection='lexicase' needs cases: toolbox.evaluate must be one of deap_neat's "
            "evaluators, undecorated, or give a fitness value for each case"
        )
    if run.scorer is None:
        winners = cases.lexicase_on_costs(population.costs, run.weights, n, order, run.rng)
    else:
        forest = run.with_constants(population)
        winners = cases.lexicase_on_cases(run.scorer, forest, n, order, run.rng)
    return Pool(population, winners, None)


def sharing_tournaments(run: RunView, population: Population) -> Pool:
    """Each parent is the better of two by shared fitness."""
    order = run.rank(population).order_by(population.shared)
    return Pool(population, selection.tournaments(order, len(order), 2, run.rng), None)


def users_choice(run: RunView, population: Population) -> Pool:
    """The toolbox's `select`; but where that has chosen the survivors, sharing has its turn."""
    if run.settings.survival == "keep":
        return sharing_tournaments(run, population)
    n = len(population)
    return Pool(population, run.users_selection(population, np.arange(n), n), None)


class Selection(NamedTuple):
    """A scheme for choosing parents."""

    select: Callable[[RunView, Population], Pool]
    #: Gives the errors that sharing, budgets and survival go by.
    rank: Callable[[RunView, Population], Ranking] = as_deap_compares
    #: The scheme of survival that goes with it, unless the user names another.
    survival: str = "species"
    #: Gives the columns of costs that the size limit and screening go by.
    objectives: Callable[[RunView, Array], Array] = every_value


SELECTIONS = {
    "species": Selection(best_of_each_species),
    "tournament": Selection(tournament_winners),
    "lexicase": Selection(lexicase_winners, by_mean_over_cases, "generational", mean_over_cases),
    "pareto": Selection(sharing_tournaments, by_fronts, survival="pareto"),
    "keep": Selection(users_choice, by_one_objective_or_none),
}
